"""Kernel ridge."""

import numpy as np

from qjobs.arrays import Array, Floats
from qjobs.models.machines import NOTHING, DualMachine


class RidgeSolver:
    """Kernel ridge with penalty 1/C on centred targets; classes are one-hot columns."""

    def __init__(self, kernel: Floats, targets: Array) -> None:
        self._kernel = kernel
        classify = targets.dtype.kind != "f"
        self._classes = np.unique(targets) if classify else NOTHING
        columns = targets[:, None] == self._classes if classify else targets[:, None]
        self._means = columns.mean(axis=0)
        self._centred = columns - self._means

    def solve(self, C: float, epsilon: float | None) -> DualMachine:
        support = np.arange(len(self._centred))
        return DualMachine(support, self._weights(1 / C), self._means, self._classes, NOTHING)

    def _weights(self, penalty: float) -> Floats:
        system = self._kernel.copy()
        system[np.diag_indices_from(system)] += penalty
        try:
            return np.asarray(np.linalg.solve(system, self._centred), dtype=np.float64)
        except np.linalg.LinAlgError:  # An unrepaired kernel may have the eigenvalue -1/C.
            return np.asarray(np.linalg.lstsq(system, self._centred)[0], dtype=np.float64)


class RidgePathSolver(RidgeSolver):
    """Kernel ridge for many values of C, from one eigendecomposition."""

    def __init__(self, kernel: Floats, targets: Array) -> None:
        super().__init__(kernel, targets)
        self._values, self._vectors = np.linalg.eigh(kernel)
        self._rotated = self._vectors.T @ self._centred

    def _weights(self, penalty: float) -> Floats:
        shifted = self._values + penalty
        shifted[np.abs(shifted) < 1e-9 * penalty] = np.inf
        weights: Floats = self._vectors @ (self._rotated / shifted[:, None])
        return weights
