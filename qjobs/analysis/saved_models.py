"""A run's saved models, and how each stands with the run as it is now."""

import math
from dataclasses import replace
from pathlib import Path
from typing import cast

import numpy as np

from qjobs.analysis.fit import Analysis
from qjobs.analysis.matrices import TableKernel
from qjobs.arrays import Array, Floats, State
from qjobs.errors import InputError
from qjobs.jobs.status import DEFAULT_MODEL as DEFAULT_MODEL
from qjobs.jobs.status import command
from qjobs.models.fitting import Answers, Model
from qjobs.models.scaling import fit_scale
from qjobs.store import staleness
from qjobs.store.rows import StoredRows
from qjobs.store.run import StoredRun, checked_name
from qjobs.store.schema import Extent, SavedKernel, SavedModel
from qjobs.store.states import load_state, save_state
from qjobs.strategies.fitted import FittedKernel


def model_path(run: StoredRun, model_name: str) -> Path:
    return run.path / "models" / f"{checked_name(model_name, 'model')}.npz"


def fit_command(run: StoredRun, model_name: str) -> str:
    return command(run, "fit", "" if model_name == DEFAULT_MODEL else f"--name {model_name}")


def save_model(run: StoredRun, analysis: Analysis, given: State, extent: Extent) -> None:
    """Keep a model, with the options that were `given` and the `extent` of the run before it."""
    fit, estimate, model = analysis.fit, analysis.kernel.estimate, analysis.model
    learnt_from = staleness.learnt_from(run, int(estimate.fitted.train.max()))
    own = model.answers(estimate.own_rows(estimate.fitted.train, model.support))
    saved: SavedModel = {
        "options": given,
        "contents": {"learnt_from": learnt_from, "extent": extent},
        "fit": fit.to_dict(),
        "model": model.state(),
        "kernel": cast(SavedKernel, estimate.fitted.state()),
        "support": estimate.samples[model.support],
        "shots": fit.shots,
        "train_predictions": own.predictions,
        "train_intervals": own.intervals,
        "train_probabilities": own.probabilities,
        "test_predictions": on_test_rows(analysis.kernel, analysis.predictions),
    }
    save_state(model_path(run, fit.model_name), saved)


def restore(saved: SavedModel) -> tuple[FittedKernel, Model]:
    kind, kernel = saved["fit"]["kernel"], dict(saved["kernel"])
    return FittedKernel.from_state(kernel, kind), Model.from_state(saved["model"], kind)


def saved_kernel(run: StoredRun, saved: SavedModel) -> tuple[TableKernel, Model]:
    """A current model, with the kernel of the run's table as it estimated that."""
    fitted, model = restore(saved)
    kernel = TableKernel.of(run, replace(fitted.options, kernel=fitted.kind), partial=True)
    return replace(kernel, estimate=replace(kernel.estimate, fitted=fitted)), model


def on_test_rows(kernel: TableKernel, predictions: Array) -> Floats:
    """Predictions for the kernel's test rows among all the run's, with NaN for the others."""
    every = np.full(len(kernel.selection.test), np.nan)
    every[kernel.selection.test] = predictions
    return every


def saved_predictions(run: StoredRun, saved: SavedModel) -> Floats:
    """What a current model says of the test rows, as `on_test_rows` gives it."""
    if "test_predictions" in saved:
        return saved["test_predictions"]
    kernel, model = saved_kernel(run, saved)
    return on_test_rows(kernel, model.predict(kernel.test_matrix(model.support)))


def chosen_model(run: StoredRun, model_name: str | None) -> SavedModel | None:
    """The model of this name, or without one the run's own if it has one."""
    name = model_name or DEFAULT_MODEL
    return load_model(run, name) if model_name or model_path(run, name).exists() else None


def load_model(run: StoredRun, model_name: str) -> SavedModel:
    if not model_path(run, model_name).exists():
        held = ", ".join(sorted(path.stem for path in run.path.glob("models/*.npz"))) or "none"
        raise InputError(
            f"{run.name!r} has no model {model_name!r} (it has: {held}). "
            f"Make it with: {fit_command(run, model_name)}"
        )
    saved: SavedModel = load_state(model_path(run, model_name))
    return saved


def usable_model(run: StoredRun, model_name: str) -> tuple[SavedModel, list[str]]:
    """A model that still answers rightly, with a note if the run has grown since."""
    saved = load_model(run, model_name)
    standing = model_standing(run, saved)
    if standing == "invalid":
        raise InputError(
            f"The model {model_name!r} cannot be used: {staleness.EXPLANATIONS[standing]}, as "
            "happens when an older ledger is put back. Nothing was measured or spent. "
            f"Fit it again with: {fit_command(run, model_name)}"
        )
    note = (
        f"The model {model_name!r} is outdated: {staleness.EXPLANATIONS['outdated']}. It still "
        "answers rightly; fit it again to use the run as it is now."
    )
    return saved, [note] if standing == "outdated" else []


def training_answers(saved: SavedModel) -> Answers:
    """What the model says of its distinct training samples, in the order of their ids."""
    return Answers(
        saved["train_predictions"], saved.get("train_intervals"), saved.get("train_probabilities")
    )


def table_extent(run: StoredRun) -> Extent:
    """How far the table is measured. Orders for predicted rows do not count."""
    samples = np.concatenate([split.samples for split in run.splits()])
    orders = (order for order in run.orders() if order.kind != "controls")
    return staleness.extent(run, [each.key for each in orders if np.isin(each.rows, samples).all()])


def model_standing(run: StoredRun, saved: SavedModel) -> staleness.Standing:
    """The shared rule. A model that recorded no contents must also agree with the rows."""
    found = staleness.standing(run, saved)
    if found == "invalid" or "contents" in saved or run.manifest.source == "imported":
        return found
    return found if _agrees_with_rows(run, saved) else "invalid"


def _agrees_with_rows(run: StoredRun, saved: SavedModel) -> bool:
    """Whether the sample ids and the traces of targets in a model are those of the run's rows."""
    parts = [part["train"] for part in run.read_parts("rows/")]
    rows = StoredRows.joined(parts, dropped="")
    samples, targets = rows.samples, rows.targets
    if not np.isin(saved["kernel"]["train"], samples).all():
        return False
    if saved["fit"]["measured_share"] < 1:
        return True  # It does not say which of the rows it had.
    machine, scale = saved["model"]["machine"], saved["model"]["scale"]
    if not np.array_equal(samples[machine["support"]], saved["support"]):
        return False
    if scale:
        try:
            now = fit_scale(targets[: saved["fit"]["train_rows"]], scale["power"])
        except InputError:
            return False
        # Equal but for rounding, which differs between machines.
        return all(
            math.isclose(getattr(now, key), scale[key], rel_tol=1e-6, abs_tol=1e-9)
            for key in ("mean", "spread", "unit")
        )
    if not machine["voters"].size:
        return True
    classes = np.repeat(machine["classes"], machine["voters"])
    return np.array_equal(targets[machine["support"]], classes)
