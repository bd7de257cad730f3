"""The repairs that remove negative eigenvalues: clip, flip and shift."""

import numpy as np

from qjobs.arrays import Floats
from qjobs.kernels.repair.method import Repair, RepairMethod, TrainingCounts
from qjobs.kernels.repair.rows import RowModel


class Clip(RepairMethod):
    def fit(self, train: TrainingCounts) -> tuple[Floats, Repair]:
        kernel, fit = train.completed()
        values, vectors = np.linalg.eigh(kernel)
        vectors *= np.sqrt(self.corrected(values))
        summary = f"the lowest eigenvalue was {values[0]:.3g}"
        return vectors @ vectors.T, self.record(train, summary, rows=RowModel.around(fit))

    def corrected(self, eigenvalues: Floats) -> Floats:
        return np.maximum(eigenvalues, 0)


class Flip(Clip):
    def corrected(self, eigenvalues: Floats) -> Floats:
        return np.abs(eigenvalues)


class Shift(RepairMethod):
    def fit(self, train: TrainingCounts) -> tuple[Floats, Repair]:
        kernel, fit = train.completed()
        lowest = np.linalg.eigvalsh(kernel)[0]
        kernel[np.diag_indices_from(kernel)] -= min(lowest, 0)
        summary = f"the lowest eigenvalue was {lowest:.3g}"
        return kernel, self.record(train, summary, rows=RowModel.around(fit))
