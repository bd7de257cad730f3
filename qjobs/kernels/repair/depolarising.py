"""The repairs that only undo depolarising noise. They differ in where the survival comes from."""

import numpy as np

from qjobs.arrays import Floats
from qjobs.kernels.repair.lowrank import LowRank
from qjobs.kernels.repair.method import Repair, RepairMethod, TrainingCounts
from qjobs.kernels.repair.rows import RowModel
from qjobs.kernels.repair.survival import describe_survival, estimate_survival, undepolarise


class Depolarising(RepairMethod):
    def fit(self, train: TrainingCounts) -> tuple[Floats, Repair]:
        kernel, fit = train.completed()
        survival = self.survival(train, fit)
        np.fill_diagonal(undepolarise(kernel, survival, train.noise.qubits), 1)
        summary = describe_survival(survival)
        return kernel, self.record(train, summary, survival=survival, rows=RowModel.around(fit))

    def survival(self, train: TrainingCounts, fit: LowRank) -> float:
        return estimate_survival(train.pairs, fit, train.noise)


class Readout(Depolarising):
    def survival(self, train: TrainingCounts, fit: LowRank) -> float:
        return train.noise.readout_survival()
