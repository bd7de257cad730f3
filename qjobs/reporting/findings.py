"""The model and the kernels that a report shows, from as much of a run as there is."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from qjobs.analysis.fit import Fit
from qjobs.analysis.matrices import Measured, TableKernel
from qjobs.analysis.saved_models import DEFAULT_MODEL, load_model, model_path, model_standing
from qjobs.api.fit import analyse
from qjobs.arrays import Array, Floats, Ints, State
from qjobs.errors import InputError, NotMeasuredError
from qjobs.jobs.status import Status, read_status
from qjobs.models.fitting import Model
from qjobs.plan.screening import exact_kernel
from qjobs.reporting.kernels import Kernels
from qjobs.simulate import Noise
from qjobs.store.run import StoredRun
from qjobs.store.staleness import EXPLANATIONS
from qjobs.strategies.fitted import FittedKernel, KernelOptions

# A heat map on the page is about this many pixels wide.
MOST_ROWS = 300


@dataclass(frozen=True)
class ShownModel:
    """A model, the kernel that it was given, and its predictions for the test rows."""

    fit: Fit
    kernel: TableKernel
    model: Model
    predictions: Array


@dataclass(frozen=True)
class Findings:
    """What a report is made from.

    Attributes:
        options: Those of `fit`.
        outcome: None without a table, or while too little is measured for a model.
        kernels: None while nothing is measured.
        notes: What a reader should know before trusting the rest.
    """

    run: StoredRun
    status: Status
    options: dict[str, Any]
    outcome: ShownModel | None
    kernels: Kernels | None
    notes: list[str]


def examine(run: StoredRun, model_name: str | None) -> Findings:
    status, name, notes = read_status(run), model_name or DEFAULT_MODEL, []
    saved = load_model(run, name) if model_name or model_path(run, name).exists() else None
    options, outcome = saved["options"] if saved else {}, None
    if status.state != "complete":
        notes.append(
            f"This run is unfinished ({status.state}): {status.done:,} of {status.total:,} "
            "circuits are measured."
        )
    if run.manifest.table is None:
        notes.append("A QuantumKernel made this run. It holds no targets, so there is no model.")
    else:
        standing = model_standing(run, saved) if saved else None
        if standing and standing != "current":
            notes.append(
                f"The saved model is {standing}: {EXPLANATIONS[standing]}. Any scores here are "
                "those of a model fitted again with its options, which is not kept."
            )
        try:
            outcome = _restored(run, saved) if saved and standing == "current" else None
            if outcome is None:
                made = analyse(run, name, options | {"partial": True})
                outcome = ShownModel(made.fit, made.kernel, made.model, made.predictions)
            notes += outcome.fit.notes
        except NotMeasuredError:
            notes.append("Too little is measured to fit a model.")
        except InputError as error:
            notes.append(f"No model could be fitted. {error}")
    return Findings(run, status, options, outcome, _kernels(run, outcome), notes)


def _restored(run: StoredRun, saved: State) -> ShownModel | None:
    """A current model with its kernel. None if a writer has just changed the rows."""
    fit, model = Fit(**saved["fit"]), Model.from_state(saved["model"])
    fitted = FittedKernel.from_state(saved["kernel"])
    kernel = replace(TableKernel.of(run, fitted.recipe, partial=True), fitted=fitted)
    if (len(kernel.train), len(kernel.test)) != (fit.train_rows, fit.test_rows):
        return None
    return ShownModel(fit, kernel, model, model.predict(kernel.test_matrix(model.support)))


def _kernels(run: StoredRun, outcome: ShownModel | None) -> Kernels | None:
    measured = outcome.kernel.measured if outcome else Measured(run)
    angles, targets, classes = run.angles(), None, tuple[str, ...]()
    samples: Ints = np.arange(len(angles))
    rows = _thinned(samples)
    if run.manifest.table:
        train, classes = run.splits()[0], run.target.classes
        samples, rows = train.samples, _thinned(np.argsort(train.targets, kind="stable"))
        targets = train.targets[rows]
    shown = samples[rows]
    estimate: Floats | None
    if outcome:
        estimate = _block(outcome.kernel.train_matrix, outcome.kernel.train.samples, shown)
    else:
        estimate = _estimate(measured, shown)
    if measured.plan.bases:
        plain, repaired = estimate, None
    else:
        distinct = np.unique(shown)
        plain = _block(measured.counts.pairs(distinct, distinct).values, distinct, shown)
        repaired = estimate
    if plain is None or (np.isnan(plain).all() and repaired is None):
        return None
    projected = (
        outcome.fit.kernel if outcome else measured.resolved(KernelOptions()).kernel
    ) == "projected"
    noiseless = None
    with suppress(InputError):  # Imported, or too wide to simulate.
        noiseless = exact_kernel(run.feature_map, Noise(), angles[shown], None, projected)
    if projected:
        gamma = outcome.model.params["gamma"] if outcome else 1.0
        plain = np.exp(-gamma * plain)
        noiseless = None if noiseless is None else np.exp(-gamma * noiseless)
    return Kernels(plain, repaired, noiseless, targets, classes, len(samples))


def _estimate(measured: Measured, shown: Ints) -> Floats | None:
    """The strategy's own estimate, for when no model has one. That of `pairs` is its counts."""
    if measured.plan.strategy == "pairs":
        return None
    landmarks = np.array(measured.plan.landmarks, int)
    wanted = np.union1d(shown, landmarks)
    reached = wanted[measured.coverage(wanted, wanted).all(axis=1)]
    if not len(reached) or not np.isin(landmarks, reached).all():
        return None
    return _block(measured.fit(KernelOptions(), reached)[0], reached, shown)


def _thinned(rows: Ints) -> Ints:
    picks = np.linspace(0, len(rows) - 1, min(len(rows), MOST_ROWS)).round()
    kept: Ints = rows[picks.astype(int)]
    return kept


def _block(matrix: Floats, held: Ints, wanted: Ints) -> Floats:
    """The samples `wanted` from a square `matrix` of the samples `held`; NaN for any not there."""
    position = np.full(max(held.max(), wanted.max()) + 1, -1)
    position[held] = np.arange(len(held))
    at = position[wanted]
    return np.where((at[:, None] >= 0) & (at >= 0), matrix[np.ix_(at, at)], np.nan)
