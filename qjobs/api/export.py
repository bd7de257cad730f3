"""`export`: a run's kernel, angles and targets as NumPy arrays."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from qjobs import limits
from qjobs.analysis.matrices import Measured, TableKernel, spread
from qjobs.arrays import Array, Floats
from qjobs.errors import InputError, NotMeasuredError
from qjobs.keywords import read_number
from qjobs.store.files import replacing
from qjobs.store.outputs import checked_output
from qjobs.store.rows import StoredRows
from qjobs.store.run import Location, StoredRun
from qjobs.strategies.fitted import KernelOptions, method_for


def export(
    name: str,
    *,
    store: Location = None,
    out: str | Path | None = None,
    repair: str = "auto",
    rank: int | None = None,
    kernel: str | None = None,
    gamma: float = 1.0,
    partial: bool = False,
) -> dict[str, Array]:
    """Return `K_train`, `K_test`, `X_train`, `X_test`, `y_train` and `y_test`, and write `out`.

    `repair="none"` gives the strategy's plain estimate for every row, NaN where unmeasured.
    `source` and `strategy` say where it came from; `gamma` is the projected kernel's.
    """
    run, recipe = StoredRun.open(name, store), KernelOptions(kernel, repair, rank)
    path = checked_output(out, ".npz") if out is not None else None
    if read_number("gamma", gamma) <= 0:
        raise InputError(f"gamma must be above 0, not {gamma}.")
    recipe = Measured(run).resolved(recipe)
    plan, target = run.plan, run.target
    if repair == "none":
        train, test = run.splits()
        limits.require_memory(len(train) + len(test), len(train), copies=3)
        matrices = _plain(run, recipe, train, test)
    else:
        whole = TableKernel.of(run, recipe, partial=partial)
        train, test, matrices = whole.train, whole.test, [whole.train_matrix, whole.test_matrix()]
    if method_for(plan.strategy, recipe) == "projected":
        matrices = [np.exp(-gamma * distances) for distances in matrices]
    angles = run.angles()
    arrays: dict[str, Any] = {
        "source": np.array(run.manifest.source),
        "strategy": np.array(plan.strategy),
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


def _plain(
    run: StoredRun, recipe: KernelOptions, train: StoredRows, test: StoredRows
) -> list[Floats]:
    if method_for(run.plan.strategy, recipe) == "pairs":
        counts, (columns, column) = (
            Measured(run).counts,
            np.unique(train.samples, return_inverse=True),
        )
        distinct = (np.unique(split.samples, return_inverse=True) for split in (train, test))
        return [spread(counts.pairs(rows, columns).values, row, column) for rows, row in distinct]
    matrices = [np.full((len(split), len(train)), np.nan) for split in (train, test)]
    with suppress(NotMeasuredError):
        reached = TableKernel.of(run, recipe, partial=True)
        rows = reached.selection
        matrices[0][np.ix_(rows.train, rows.train)] = reached.train_matrix
        matrices[1][np.ix_(rows.test, rows.train)] = reached.test_matrix()
    return matrices


def _labels(classes: tuple[str, ...]) -> Array:
    """Class names as whole numbers or floats if they all are, else as text."""
    for kind in (int, float):
        try:
            return np.array([kind(name) for name in classes])
        except ValueError:
            continue
    return np.array(classes)
