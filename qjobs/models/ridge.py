"""Kernel ridge with penalty 1/C, on centred targets or on classes as one-hot columns."""

import numpy as np

from qjobs.arrays import Array, Floats, Ints
from qjobs.kernels.eigen import row_blocks
from qjobs.models.factor import Factor, Kernel
from qjobs.models.kind import ModelKind
from qjobs.models.machines import NOTHING, DualMachine, Machine
from qjobs.models.tuning import C_GRID, Grid, Settings, Solver

SOLVES_PER_EIGH = 6  # One eigendecomposition was measured at 6 to 8 solves, on 80 to 1,600 rows.
SINGULAR = 1e-9  # An eigenvalue this near -1/C, relatively, differs from it only by rounding.


class Ridge(ModelKind):
    takes_factor = True

    def title(self, task: str) -> str:
        return "kernel ridge"

    def grid(self, task: str) -> Grid:
        return {"C": C_GRID}

    def fit(self, kernel: Kernel, targets: Array, settings: Settings) -> Machine:
        if isinstance(kernel, Factor):
            return self._spectral_solver(kernel, targets)(settings)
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
        return self._spectral_solver(kernel, targets)

    def _spectral_solver(self, kernel: Kernel, targets: Array) -> Solver:
        counts = self.row_weights(targets)
        centred, means, classes = centred_columns(targets, counts)
        support, values, vectors, rotated = spectrum_of(kernel, counts, centred)

        def solve(settings: Settings) -> DualMachine:
            shifted = values + 1 / settings["C"]
            shifted[np.abs(shifted) < SINGULAR / settings["C"]] = np.inf
            return DualMachine(support, vectors @ (rotated / shifted[:, None]), means, classes)

        return solve


def spectrum_of(
    kernel: Kernel, counts: Floats, columns: Floats
) -> tuple[Ints, Floats, Floats, Floats]:
    """Support rows, λ, V and Y such that ridge on `columns` weighs those by V (Y / (λ + 1 / C)).

    λ are the ascending eigenvalues of the kernel with its rows weighted by `counts`, and Y the
    columns along its eigenvectors. A factor gives only those that are not zero.
    """
    roots = np.sqrt(counts)[:, None]
    if not isinstance(kernel, Factor):
        values, vectors = np.linalg.eigh(roots * kernel * roots.T)
        vectors *= roots
        return np.arange(len(kernel)), values, vectors, vectors.T @ columns
    features = kernel.features
    blocks = (features[block] * roots[block] for block in row_blocks(*features.shape))
    values, vectors = np.linalg.eigh(sum(block.T @ block for block in blocks))
    values, vectors = values[values > 0], vectors[:, values > 0]
    rotated = (vectors / np.sqrt(values)).T @ (features.T @ (counts[:, None] * columns))
    return kernel.pivots, values, kernel.basis @ (vectors * np.sqrt(values)), rotated


def centred_columns(targets: Array, counts: Floats) -> tuple[Floats, Floats, Ints]:
    """The columns to regress on less their weighted means, those means, and any classes."""
    classes = NOTHING if targets.dtype.kind == "f" else np.unique(targets)
    columns = targets[:, None] == classes if classes.size else targets[:, None]
    means = np.average(columns, axis=0, weights=counts)
    return columns - means, means, classes
