"""`export`: a run's kernel, angles and targets as NumPy arrays."""

import json
from typing import Any

import numpy as np

from qjobs.analysis.device import calibration_of, examine_unlabelled
from qjobs.analysis.device_text import device_warnings
from qjobs.analysis.matrices import TableKernel, kind_of, plain_matrices
from qjobs.arrays import Array
from qjobs.files import replacing
from qjobs.kernels import kernel_kind
from qjobs.kernels.repair import repair_method
from qjobs.keywords import takes
from qjobs.options import ExportOptions
from qjobs.show.watcher import Watcher
from qjobs.store.outputs import checked_output
from qjobs.store.run import StoredRun


@takes(ExportOptions)
def export(options: ExportOptions) -> dict[str, Array]:
    """Return `K_train`, `K_test`, `X_train`, `X_test`, `y_train` and `y_test`, and write `out`.

    `repair="none"` gives the strategy's plain estimate for every row, NaN where unmeasured.
    `source` and `strategy` say where it came from. If it is `mitigated`, there are also
    `K_train_unmitigated`, `K_test_unmitigated` and the fitted `noise`. A paid run has its
    `calibration`, and an import without labels its `diagnostics`, as JSON.
    """
    run = StoredRun.open(options.name, options.store)
    path = checked_output(options.out, ".npz") if options.out is not None else None
    every_row = not repair_method(options.repair).changes_entries
    if every_row:
        (train, test), (values, kernel) = run.splits(), plain_matrices(run, options)
    else:
        kernel = TableKernel.of(run, options, partial=options.partial)
        train, test, values = kernel.train, kernel.test, kernel.blocks(every_row=False)
    kind = kernel_kind(kind_of(run, options))
    matrices = [kind.similarity(block, options.gamma) for block in values]

    angles, target = run.angles(), run.target
    arrays: dict[str, Any] = {
        "source": np.array(run.manifest.source),
        "strategy": np.array(run.plan.strategy),
    }
    for role, split, matrix in zip(("train", "test"), (train, test), matrices, strict=True):
        targets = (
            _labels(target.classes)[split.targets.astype(int)] if target.classes else split.targets
        )
        arrays |= {f"K_{role}": matrix, f"X_{role}": angles[split.samples], f"y_{role}": targets}
    noise = kernel.estimate.fitted.estimator.removed_noise if kernel else None
    arrays["mitigated"] = np.array(noise is not None)
    if kernel and noise is not None:  # Only the fidelity kernel is, so its values are its entries.
        plain_train, plain_test = kernel.unmitigated().blocks(every_row=every_row)
        arrays |= {"K_train_unmitigated": plain_train, "K_test_unmitigated": plain_test}
        arrays["noise"] = np.array(noise)
    if calibration := calibration_of(run):
        arrays["calibration"] = np.array(json.dumps(calibration))
    if kernel and run.manifest.unlabelled:  # It cannot be fitted, so nothing else would tell.
        found = examine_unlabelled(kernel, options.gamma)
        arrays["diagnostics"] = np.array(json.dumps(found))
        Watcher(quiet=False).note(*device_warnings(found))
    if path:
        with replacing(path) as file:
            np.savez(file, **arrays)
    return arrays


def _labels(classes: tuple[str, ...]) -> Array:
    """Class names as whole numbers or floats if they all are, else as text."""
    for kind in (int, float):
        try:
            return np.array([kind(name) for name in classes])
        except ValueError:
            continue
    return np.array(classes)
