"""`export`: a run's kernel, angles and targets as NumPy arrays."""

import json
from typing import Any

import numpy as np

from qjobs.analysis.calibrations import calibration_of
from qjobs.analysis.device_text import device_warnings
from qjobs.analysis.matrices import Snapshot, TableKernel, kind_of, plain_matrices, require_matrices
from qjobs.analysis.saved_models import (
    DEFAULT_MODEL,
    chosen_model,
    fit_command,
    model_standing,
    saved_predictions,
)
from qjobs.arrays import Array, Floats, Ints
from qjobs.data.rows import Target
from qjobs.errors import DamagedRunError
from qjobs.files import replacing
from qjobs.kernels import kernel_kind
from qjobs.kernels.repair import repair_method
from qjobs.keywords import takes
from qjobs.options import ExportOptions
from qjobs.ranges import from_ranges
from qjobs.show.watcher import Watcher
from qjobs.store.outputs import checked_output
from qjobs.store.run import StoredRun
from qjobs.store.schema import ROLES, Role, SavedModel


@takes(ExportOptions)
def export(options: ExportOptions) -> dict[str, Array]:
    """Return `K_train`, `K_test`, `X_train`, `X_test`, `y_train` and `y_test`, and write `out`.

    `repair="none"` gives the strategy's plain estimate for every row, NaN where unmeasured.
    `source` and `strategy` say where it came from. If it is `mitigated`, there are also
    `K_train_unmitigated`, `K_test_unmitigated` and the fitted `noise`. A paid run has its
    `calibration`, and an import without labels its `diagnostics`, as JSON.

    To score a rival on the same split, `rows_train` and `rows_test` number the table's rows from
    0, and a current saved model adds its `y_pred`. `docs/cli.md` lists the rest.
    """
    run = StoredRun.open(options.name, options.store)
    path = checked_output(options.out, ".npz") if options.out is not None else None
    saved, notes = _current_model(run, options.model_name)
    every_row = not repair_method(options.repair).changes_entries
    if every_row:
        (train, test), (values, kernel) = run.splits(), plain_matrices(run, options)
    else:
        require_matrices(Snapshot(run), *run.splits())
        kernel = TableKernel.of(run, options, partial=options.partial)
        train, test, values = kernel.train, kernel.test, kernel.blocks(every_row=False)
    kind = kernel_kind(kind_of(run, options))
    matrices = [kind.similarity(block, options.gamma) for block in values]

    angles, target = run.angles(), run.target
    arrays: dict[str, Any] = {
        "source": np.array(run.manifest.source),
        "strategy": np.array(run.plan.strategy),
    }
    kept = {role: np.arange(len(rows)) for role, rows in zip(ROLES, (train, test), strict=True)}
    if kernel and not every_row:
        kept = {role: np.flatnonzero(getattr(kernel.selection, role)) for role in ROLES}
    for role, split, matrix in zip(ROLES, (train, test), matrices, strict=True):
        arrays |= {
            f"K_{role}": matrix,
            f"X_{role}": angles[split.samples],
            f"y_{role}": _named(split.targets, target),
            f"rows_{role}": split.positions,
            f"table_{role}": _tables(run, role)[kept[role]],
        }
    if saved:
        predictions = saved_predictions(run, saved)[kept["test"]]
        if np.isnan(predictions).any():
            notes.append("There is no y_pred, since the model has not reached every test row.")
        else:
            about = {key: saved["fit"][key] for key in ("model_name", "kernel", "repair", "params")}
            arrays |= {"y_pred": _named(predictions, target), "model": np.array(json.dumps(about))}
    done = kernel.estimate.fitted.estimator.description if kernel else options.repair
    arrays |= {"kernel": np.array(kind_of(run, options)), "repair": np.array(done)}
    if run.manifest.feature_map:
        arrays["circuit"] = np.array(run.manifest.feature_map["qasm"])
    if faults := run.ledger.facts()["faults"]:
        arrays["faults"] = np.array(faults)
    noise = kernel.estimate.fitted.estimator.removed_noise if kernel else None
    arrays["mitigated"] = np.array(noise is not None)
    if kernel and noise is not None:  # Only the fidelity kernel is, so its values are its entries.
        plain_train, plain_test = kernel.unmitigated().blocks(every_row=every_row)
        arrays |= {"K_train_unmitigated": plain_train, "K_test_unmitigated": plain_test}
        arrays["noise"] = np.array(noise)
    if calibration := calibration_of(run):
        arrays["calibration"] = np.array(json.dumps(calibration))
    if kernel and run.manifest.unlabelled:  # It cannot be fitted, so nothing else would tell.
        from qjobs.analysis.device import examine_unlabelled  # Slow to import.

        found = examine_unlabelled(kernel, options.gamma)
        arrays["diagnostics"] = np.array(json.dumps(found))
        notes += device_warnings(found)
    Watcher(quiet=False).note(*notes)
    if path:
        with replacing(path) as file:
            np.savez(file, **arrays)
    return arrays


def _current_model(run: StoredRun, model_name: str | None) -> tuple[SavedModel | None, list[str]]:
    """The model whose predictions go with the arrays, or a note on why a saved one does not."""
    try:
        saved = chosen_model(run, model_name)
        standing: str = model_standing(run, saved) if saved else "current"
    except DamagedRunError:
        saved, standing = None, "unreadable"
    if standing == "current":
        return saved, []
    again = fit_command(run, model_name or DEFAULT_MODEL)
    return None, [f"There is no y_pred, since the model is {standing}. Fit it again: {again}"]


def _tables(run: StoredRun, role: Role) -> Ints:
    """For each row, 0 if the table of `submit` gave it, or n if that of the nth `extend` did."""
    sizes = [len(part[role]["samples"]) for part in run.read_parts("rows/")]
    dropped = (run.ledger.facts()["dropped_rows"] or {}).get(role, "")
    return np.delete(np.repeat(np.arange(len(sizes)), sizes), from_ranges(dropped))


def _named(targets: Floats, target: Target) -> Array:
    return _labels(target.classes)[targets.astype(int)] if target.classes else targets


def _labels(classes: tuple[str, ...]) -> Array:
    """Class names as whole numbers or floats if they all are, else as text."""
    for kind in (int, float):
        try:
            return np.array([kind(name) for name in classes])
        except ValueError:
            continue
    return np.array(classes)
