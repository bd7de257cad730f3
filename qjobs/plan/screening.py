"""Scoring a feature map on training rows and the free simulator, before any money is spent."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from qjobs.arrays import Floats, Ints
from qjobs.circuits import FeatureMap
from qjobs.data.rows import Rows
from qjobs.kernels.diagnostics import target_alignment
from qjobs.kernels.evidence import PairCounts
from qjobs.kernels.projected import squared_distances
from qjobs.kernels.repair import fit_repair
from qjobs.models.baselines import fit_classical
from qjobs.models.fitting import ModelOptions, fit_model
from qjobs.plan.setup import Setup
from qjobs.simulate import Noise, Simulator, kernel_matrix
from qjobs.store.samples import first_matches

if TYPE_CHECKING:
    from qjobs.data.prepare import Dataset

BANDWIDTHS = (0.1, 0.25, 0.5, 1.0, 1.5, 2.0)
SCREENING_ROWS = 400
SCREENING_SHOTS = 500


def exact_kernel(
    feature_map: FeatureMap, noise: Noise, rows: Floats, columns: Floats | None, projected: bool
) -> Floats:
    """The fidelity kernel, or the projected kernel's squared distances, with no shot noise."""
    if not projected:
        return kernel_matrix(feature_map, noise, rows, columns)

    def bloch_vectors(angles: Floats) -> Floats:
        simulator, everyone = Simulator(feature_map, noise, angles), np.arange(len(angles))
        ones = [simulator.marginals(everyone, axis * feature_map.qubits) for axis in "XYZ"]
        return 1 - 2 * np.stack(ones, axis=2)

    vectors = bloch_vectors(rows)
    return squared_distances(vectors, vectors if columns is None else bloch_vectors(columns))


def model_options(options: Setup) -> ModelOptions:
    return ModelOptions(ordered=options.data.split == "ordered", seed=options.data.seed)


def screening_rows(train: Rows) -> tuple[Floats, Floats]:
    """Angles and targets of at most `SCREENING_ROWS` training rows, evenly spread and in order."""
    count = len(train.targets)
    picks = np.linspace(0, count - 1, min(count, SCREENING_ROWS)).astype(int)
    return train.angles[picks], train.targets[picks]


def screen(
    dataset: "Dataset", options: Setup, bandwidth: float, shots: int | str | None
) -> tuple[float | None, float]:
    """The cross-validated score and the target alignment, with angles times `bandwidth`.

    With a number of `shots`, a fidelity kernel is sampled and repaired as a run's would be.
    """
    angles, targets = screening_rows(dataset.train)
    task, projected = dataset.target.task, options.wishes.kernel == "projected"
    feature_map = options.circuit(angles.shape[1])
    matrix = exact_kernel(feature_map, options.noise, angles * bandwidth, None, projected)
    as_new = None
    if isinstance(shots, int) and not projected:
        matrix, as_new = _sampled(matrix, shots, feature_map, options)
    tuning, groups = model_options(options), first_matches(angles)
    model = fit_model(
        matrix, targets, task, tuning, distances=projected, groups=groups, as_new=as_new
    )
    kernel = np.exp(-model.params["gamma"] * matrix) if projected else matrix
    return model.cv_score, target_alignment(kernel, targets, task)


def _sampled(
    exact: Floats, shots: int, feature_map: FeatureMap, options: Setup
) -> tuple[Floats, Callable[[Ints], Floats]]:
    """The repaired kernel of simulated counts, and the same rows estimated as new ones."""
    upper = np.triu(np.random.default_rng(options.data.seed).binomial(shots, exact)) / shots
    counts = PairCounts(upper + np.triu(upper, 1).T, np.full(exact.shape, float(shots)))
    matrix, repair = fit_repair(
        counts, qubits=feature_map.qubits, inputs=feature_map.features, trust_diagonal=True
    )
    as_new = repair.apply(counts, np.arange(len(exact)))
    return matrix, lambda rows: as_new[np.ix_(rows, rows)]


def classical_score(angles: Floats, targets: Floats, task: str, options: Setup) -> float | None:
    return fit_classical(angles, targets, angles[:0], task, model_options(options))[2]


def with_best_bandwidth(dataset: "Dataset", options: Setup) -> "Dataset":
    """Rescale a dataset of bandwidth 1 to the bandwidth that cross-validates best."""
    shots = options.wishes.shots or SCREENING_SHOTS
    scores = {bandwidth: screen(dataset, options, bandwidth, shots)[0] for bandwidth in BANDWIDTHS}
    # Of equal scores the widest wins: its entries spread most, so it needs the fewest shots.
    scored = [(score, bandwidth) for bandwidth, score in scores.items() if score is not None]
    best = max(scored)[1] if scored else 1.0
    train, test = (replace(r, angles=r.angles * best) for r in (dataset.train, dataset.test))
    return replace(
        dataset,
        train=train,
        test=test,
        preprocessor=dataset.preprocessor.with_bandwidth(best),
        notes=[*dataset.notes, f"Bandwidth {best:g} cross-validated best on the training rows."],
    )
