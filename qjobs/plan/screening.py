"""Scoring a feature map on training rows and the free simulator, before any money is spent."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from qjobs.arrays import Floats
from qjobs.data.rows import Rows
from qjobs.kernels.diagnostics import target_alignment
from qjobs.models.baselines import fit_classical
from qjobs.models.fitting import Model, Tuning, fit_model
from qjobs.models.goal import goal_of
from qjobs.models.metrics import METRICS
from qjobs.models.tuning import MANY_ROWS, Refolded
from qjobs.options import ExperimentOptions, KernelOptions
from qjobs.plan.exact import SimulatedStates
from qjobs.plan.setup import Setup
from qjobs.plan.simulated_counts import Hardware, SimulatedDevice
from qjobs.store.samples import identify
from qjobs.strategies import free_plan
from qjobs.strategies.fitted import TrainingKernel
from qjobs.strategies.strategy import Problem
from qjobs.threads import in_parallel

if TYPE_CHECKING:
    from qjobs.data.prepare import Dataset

BANDWIDTHS = (0.1, 0.25, 0.5, 1.0, 1.5, 2.0)
SCREENING_ROWS = 400  # Keeps a candidate to about half a second.


def default_tuning(options: ExperimentOptions) -> Tuning:
    return Tuning(ordered=options.split == "ordered", seed=options.seed)


def metric_title(dataset: "Dataset") -> str:
    """What the default tuning scores this dataset by."""
    return METRICS[goal_of(dataset.train.targets, dataset.target.task, Tuning()).metric].title


def tuned_model(
    kernel: TrainingKernel,
    targets: Floats,
    task: str,
    tuning: Tuning,
    refolded: Refolded | None = None,
) -> Model:
    """The model of an estimated kernel, cross-validated as its new rows will be estimated."""
    kind, groups = kernel.fitted.kind, kernel.samples
    return fit_model(
        kernel.values,
        targets,
        task,
        tuning,
        kernel=kind,
        groups=groups,
        as_new=kernel.as_new,
        refolded=refolded,
    )


def screening_rows(train: Rows) -> tuple[Floats, Floats]:
    """Angles and targets of at most `SCREENING_ROWS` training rows, evenly spread and in order."""
    count = len(train.targets)
    picks = np.linspace(0, count - 1, min(count, SCREENING_ROWS)).astype(int)
    return train.angles[picks], train.targets[picks]


def screen(dataset: "Dataset", setup: Setup, bandwidth: float) -> tuple[float | None, float]:
    """The cross-validated score and the target alignment, with angles times `bandwidth`.

    The kernel is the one that a free run with these options would estimate.
    """
    widened = dataset.preprocessor.widened(bandwidth, dataset.train.angles)[1]
    angles, targets = screening_rows(replace(dataset.train, angles=widened))
    options = setup.options
    feature_map, task = setup.circuit(angles.shape[1]), dataset.target.task
    samples, distinct = identify(angles[:0], angles)
    everyone, tuning = np.arange(len(distinct)), default_tuning(options)
    plan = free_plan(Problem(feature_map, distinct, everyone, options))
    if plan.shots is None:
        values = SimulatedStates(feature_map, setup.noise).values(options.kernel, distinct[samples])
        model = fit_model(values, targets, task, tuning, kernel=options.kernel, groups=samples)
    else:
        device = SimulatedDevice(feature_map, setup.noise, distinct, Hardware.NONE)
        data = device.measure(plan, everyone, everyone, np.random.default_rng(options.seed))
        kernel = TrainingKernel.fit(data, options.kernel, KernelOptions(), samples)
        values, model = kernel.matrix, tuned_model(kernel, targets, task, tuning)
    return model.cv_score, target_alignment(model.similarity(values), targets, task)


def screen_each(
    dataset: "Dataset", setup: Setup, bandwidths: Sequence[float]
) -> dict[float, tuple[float | None, float]]:
    """What `screen` gives at each bandwidth."""
    each = partial(screen, dataset, setup)
    is_large = len(dataset.train.targets) >= MANY_ROWS
    found = in_parallel(each, bandwidths, only_if=is_large)
    return dict(zip(bandwidths, found, strict=True))


def classical_score(angles: Floats, targets: Floats, task: str, setup: Setup) -> float | None:
    return fit_classical(angles, targets, angles[:0], task, default_tuning(setup.options))[2]


def with_best_bandwidth(dataset: "Dataset", setup: Setup) -> "Dataset":
    """Rescale a dataset of bandwidth 1 to the bandwidth that cross-validates best."""
    scores = screen_each(dataset, setup, BANDWIDTHS)
    # Of equal scores the widest wins: its entries spread most, so it needs the fewest shots.
    scored = [(score, bandwidth) for bandwidth, (score, _) in scores.items() if score is not None]
    best = max(scored)[1] if scored else 1.0
    preprocessor = dataset.preprocessor.widened(best, dataset.train.angles)[0]
    rows, size = dataset.train.joined(dataset.test), len(dataset.train)
    unknown = np.full(len(dataset.features[0].values), np.nan)
    angles = preprocessor.apply(dataset.features, unknown, rows.positions)[0].angles
    return replace(
        dataset,
        train=replace(dataset.train, angles=angles[:size]),
        test=replace(dataset.test, angles=angles[size:]),
        preprocessor=preprocessor,
        notes=[*dataset.notes, f"Bandwidth {best:g} cross-validated best on the training rows."],
    )
