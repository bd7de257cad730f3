"""Kernel ridge with penalty 1/C, on centred targets or on classes as one-hot columns."""

import numpy as np

from qjobs.arrays import Array, Floats, Ints
from qjobs.models.kind import ModelKind
from qjobs.models.machines import NOTHING, DualMachine
from qjobs.models.tuning import C_GRID, Grid, Settings, Solver

SOLVES_PER_EIGH = 6  # One eigendecomposition was measured at 6 to 8 solves, on 80 to 1,600 rows.
SINGULAR = 1e-9  # An eigenvalue this near -1/C, relatively, differs from it only by rounding.


class Ridge(ModelKind):
    def title(self, task: str) -> str:
        return "kernel ridge"

    def grid(self, task: str) -> Grid:
        return {"C": C_GRID}

    def fit(self, kernel: Floats, targets: Array, settings: Settings) -> DualMachine:
        counts = self.row_weights(targets)
        centred, means, classes = centred_columns(targets, counts)
        system = kernel.copy()
        system[np.diag_indices_from(system)] += 1 / (settings["C"] * counts)
        try:
            weights: Array = np.linalg.solve(system, centred)
        except np.linalg.LinAlgError:  # An unrepaired kernel may have the eigenvalue -1/C.
            weights = np.linalg.lstsq(system, centred)[0]
        return DualMachine(np.arange(len(kernel)), weights, means, classes)

    def fold_solver(self, grid: Grid, kernel: Floats, targets: Array) -> Solver:
        if len(grid["C"]) <= SOLVES_PER_EIGH:
            return super().fold_solver(grid, kernel, targets)
        counts = self.row_weights(targets)
        centred, means, classes = centred_columns(targets, counts)
        values, vectors = weighted_eigenpairs(kernel, counts)
        rotated = vectors.T @ centred

        def solve(settings: Settings) -> DualMachine:
            shifted = values + 1 / settings["C"]
            shifted[np.abs(shifted) < SINGULAR / settings["C"]] = np.inf
            weights = vectors @ (rotated / shifted[:, None])
            return DualMachine(np.arange(len(values)), weights, means, classes)

        return solve


def weighted_eigenpairs(kernel: Floats, counts: Floats) -> tuple[Floats, Floats]:
    """λ and V such that the inverse of K + diag(1 / (C counts)) is V diag(1 / (λ + 1 / C)) Vᵀ."""
    roots = np.sqrt(counts)[:, None]
    values, vectors = np.linalg.eigh(roots * kernel * roots.T)
    vectors *= roots
    return values, vectors


def centred_columns(targets: Array, counts: Floats) -> tuple[Floats, Floats, Ints]:
    """The columns to regress on less their weighted means, those means, and any classes."""
    classes = NOTHING if targets.dtype.kind == "f" else np.unique(targets)
    columns = targets[:, None] == classes if classes.size else targets[:, None]
    means = np.average(columns, axis=0, weights=counts)
    return columns - means, means, classes
