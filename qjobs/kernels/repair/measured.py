"""The repairs that keep every measured entry: none, symmetrise and complete."""

import numpy as np

from qjobs.arrays import Floats
from qjobs.kernels.repair.method import Repair, RepairMethod, TrainingCounts
from qjobs.kernels.repair.rows import RowModel


class AsMeasured(RepairMethod):
    changes_entries = False
    for_any_strategy = True

    def fit(self, train: TrainingCounts) -> tuple[Floats, Repair]:
        values = np.where(train.counts.shots > 0, train.counts.values, train.counts.values.T)
        return train.with_diagonal(values), self.record(train, "as measured")


class Symmetrise(RepairMethod):
    def fit(self, train: TrainingCounts) -> tuple[Floats, Repair]:
        return train.with_diagonal(train.pairs.values), self.record(train, "both triangles pooled")


class Complete(RepairMethod):
    takes_rank = True

    def fit(self, train: TrainingCounts) -> tuple[Floats, Repair]:
        kernel, fit = train.completed(train.rank)
        summary = f"gaps filled at rank {fit.rank}"
        return kernel, self.record(train, summary, rank=fit.rank, rows=RowModel.around(fit))
