"""`export`: a run's kernel, angles and targets as NumPy arrays."""

from typing import Any

import numpy as np

from qjobs.analysis.matrices import TableKernel, kind_of, plain_matrices
from qjobs.arrays import Array
from qjobs.files import replacing
from qjobs.kernels import kernel_kind
from qjobs.kernels.repair import repair_method
from qjobs.keywords import takes
from qjobs.options import ExportOptions
from qjobs.store.outputs import checked_output
from qjobs.store.run import StoredRun


@takes(ExportOptions)
def export(options: ExportOptions) -> dict[str, Array]:
    """Return `K_train`, `K_test`, `X_train`, `X_test`, `y_train` and `y_test`, and write `out`.

    `repair="none"` gives the strategy's plain estimate for every row, NaN where unmeasured.
    `source` and `strategy` say where it came from.
    """
    run = StoredRun.open(options.name, options.store)
    path = checked_output(options.out, ".npz") if options.out is not None else None
    if repair_method(options.repair).changes_entries:
        whole = TableKernel.of(run, options, partial=options.partial)
        train, test, values = whole.train, whole.test, [whole.estimate.matrix, whole.test_matrix()]
    else:
        (train, test), values = run.splits(), plain_matrices(run, options)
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
