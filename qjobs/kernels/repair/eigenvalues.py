"""The repairs that remove negative eigenvalues: clip, flip and shift."""

from abc import abstractmethod

import numpy as np

from qjobs.arrays import Array, Floats
from qjobs.kernels.repair.method import Repair, RepairMethod
from qjobs.kernels.repair.rows import RowModel
from qjobs.kernels.repair.training import TrainingCounts


class _EigenvalueRepair(RepairMethod):
    def fit(self, train: TrainingCounts) -> tuple[Floats, Repair]:
        kernel, fit = train.completed()
        kernel, values = self.corrected(kernel)
        summary = f"the lowest eigenvalue was {values[0]:.3g}"
        return kernel, self.record(train, summary, rows=RowModel.around(fit))

    @abstractmethod
    def corrected(self, kernel: Floats) -> tuple[Floats, Floats]:
        """The kernel without negative eigenvalues, and the eigenvalues that it had, ascending."""


class Clip(_EigenvalueRepair):
    def corrected(self, kernel: Floats) -> tuple[Floats, Floats]:
        values, vectors = np.linalg.eigh(kernel)
        vectors *= np.sqrt(np.maximum(values, 0))
        return vectors @ vectors.T, values


class Flip(_EigenvalueRepair):
    def corrected(self, kernel: Floats) -> tuple[Floats, Floats]:
        values, vectors = np.linalg.eigh(kernel)
        vectors *= np.sqrt(np.abs(values))
        return vectors @ vectors.T, values


class Shift(_EigenvalueRepair):
    def corrected(self, kernel: Floats) -> tuple[Floats, Floats]:
        values: Array = np.linalg.eigvalsh(kernel)
        kernel[np.diag_indices_from(kernel)] -= min(values[0], 0)
        return kernel, values
