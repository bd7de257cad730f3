"""The model and the kernels that a report shows, from as much of a run as there is."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from qjobs.analysis.fit import Analysis, Fit, analyse
from qjobs.analysis.matrices import Snapshot, kind_of, noiseless_states
from qjobs.analysis.saved_models import (
    DEFAULT_MODEL,
    chosen_model,
    model_standing,
    saved_kernel,
)
from qjobs.arrays import Floats, Ints
from qjobs.errors import InputError, NotMeasuredError
from qjobs.jobs.status import Status, read_status
from qjobs.kernels import kernel_kind
from qjobs.keywords import read_options
from qjobs.options import AnalysisOptions, GammaOption, KernelOptions
from qjobs.reporting.kernels import Kernels
from qjobs.store.counts import positions
from qjobs.store.run import StoredRun
from qjobs.store.schema import SavedModel
from qjobs.store.staleness import EXPLANATIONS
from qjobs.strategies.fitted import TrainingKernel
from qjobs.text import counted

# A heat map on the page is about this many pixels wide.
MOST_ROWS = 300


@dataclass(frozen=True)
class Findings:
    """What a report is made from.

    Attributes:
        options: Those of `fit`.
        analysis: None without a table, or while too little is measured for a model.
        kernels: None while nothing is measured.
        notes: What a reader should know before trusting the rest.
    """

    run: StoredRun
    status: Status
    options: dict[str, Any]
    analysis: Analysis | None
    kernels: Kernels | None
    notes: list[str]


def examine(run: StoredRun, model_name: str | None) -> Findings:
    status, name, notes = read_status(run), model_name or DEFAULT_MODEL, []
    saved = chosen_model(run, model_name)
    options, analysis = saved["options"] if saved else {}, None
    if status.state != "complete":
        notes.append(
            f"This run is unfinished ({status.state}): {status.done:,} of "
            f"{counted(status.total, 'circuit')} measured."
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
            analysis = _restored(run, saved) if saved and standing == "current" else None
            if analysis is None:
                again = read_options(AnalysisOptions, options | {"partial": True})
                analysis = analyse(run, name, again)
            notes += analysis.fit.notes
        except NotMeasuredError:
            notes.append("Too little is measured to fit a model.")
        except InputError as error:
            notes.append(f"No model could be fitted. {error}")
    return Findings(run, status, options, analysis, _kernels(run, analysis), notes)


def _restored(run: StoredRun, saved: SavedModel) -> Analysis | None:
    """A current model with its kernel. None if a writer has just changed the rows."""
    fit, (kernel, model) = Fit(**saved["fit"]), saved_kernel(run, saved)
    if (len(kernel.train), len(kernel.test)) != (fit.train_rows, fit.test_rows):
        return None
    return Analysis(fit, kernel, model, model.predict(kernel.test_matrix(model.support)))


def _kernels(run: StoredRun, analysis: Analysis | None) -> Kernels | None:
    snapshot = analysis.kernel.snapshot if analysis else Snapshot(run)
    angles, targets, classes = run.angles(), None, tuple[str, ...]()
    samples: Ints = np.arange(len(angles))
    rows = _thinned(samples)
    if run.manifest.table:
        train, classes = run.splits()[0], run.target.classes
        samples, rows = train.samples, _thinned(np.argsort(train.targets, kind="stable"))
        targets = None if run.manifest.unlabelled else train.targets[rows]
    shown = samples[rows]
    own = analysis.kernel.estimate if analysis else _estimate(snapshot, shown)
    rows_shown = np.flatnonzero(np.isin(own.samples, shown)) if own else rows[:0]
    own = own.take(rows_shown) if own and len(rows_shown) else None
    mitigated = own is not None and own.fitted.estimator.removed_noise is not None
    plain = repaired = _block(own, shown) if own else None
    if not run.plan.bases:
        plain = snapshot.entries(shown, shown)
    elif own and mitigated:
        plain = _block(own.unmitigated(), shown)
    else:
        repaired = None
    if plain is None or (np.isnan(plain).all() and repaired is None):
        return None

    kind = analysis.fit.kernel if analysis else kind_of(run, KernelOptions())
    gamma = analysis.model.params.get("gamma") if analysis else GammaOption.gamma
    entries, noiseless = partial(kernel_kind(kind).similarity, gamma=gamma), None
    with suppress(InputError):  # Imported, or too wide to simulate.
        ideal, inputs = noiseless_states(run)
        noiseless = entries(ideal.values(kind, inputs[shown]))
    return Kernels(entries(plain), repaired, noiseless, targets, classes, len(samples), mitigated)


def _estimate(snapshot: Snapshot, shown: Ints) -> TrainingKernel | None:
    """The strategy's own estimate, for when no model has one. None if that is just its counts."""
    strategy, plan = snapshot.strategy, snapshot.run.plan
    if strategy.measures_entries:
        return None
    wanted = np.union1d(shown, np.array(plan.landmarks, int))
    reached = wanted
    if snapshot.run.manifest.source != "imported":  # There each sample may have its own bases.
        covered = strategy.coverage(snapshot.data, wanted, wanted)
        reached = wanted[strategy.usable(plan, covered, wanted, wanted, gaps=False)]
    if not len(reached):
        return None
    return snapshot.fit(KernelOptions(), reached)


def _thinned(rows: Ints) -> Ints:
    picks = np.linspace(0, len(rows) - 1, min(len(rows), MOST_ROWS)).round()
    kept: Ints = rows[picks.astype(int)]
    return kept


def _block(kernel: TrainingKernel, wanted: Ints) -> Floats:
    """The kernel among the samples `wanted`; NaN for any that it lacks."""
    matrix, at = kernel.matrix, positions(wanted, kernel.samples)
    return np.where((at[:, None] >= 0) & (at >= 0), matrix[np.ix_(at, at)], np.nan)
