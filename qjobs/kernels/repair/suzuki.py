"""The repair of Suzuki et al. (2024): the rank that aligns best with the noiseless kernel."""

import numpy as np

from qjobs.arrays import Floats
from qjobs.citations import SUZUKI
from qjobs.kernels.diagnostics import alignments
from qjobs.kernels.eigen import leading_eigenpairs
from qjobs.kernels.evidence import PairCounts
from qjobs.kernels.repair.method import Repair, RepairMethod, TrainingCounts
from qjobs.kernels.repair.rows import RowModel


class Suzuki(RepairMethod):
    takes_rank = joins_rows = needs_noiseless = True
    citation = SUZUKI

    def fit(self, train: TrainingCounts) -> tuple[Floats, Repair]:
        kernel, fit = train.completed()
        values, vectors = leading_eigenpairs(kernel, len(kernel))
        rank, how = train.rank, ""
        if rank is None and train.noiseless is not None:
            rank = int(alignments(vectors, values, vectors, train.noiseless).argmax()) + 1
            how = ", chosen against the noiseless kernel"
        values, vectors = values[:rank], vectors[:, :rank]
        kernel = (vectors * values) @ vectors.T
        rows = RowModel.around(fit)
        repair = self.record(train, f"rank {rank}{how}", rank=len(values), rows=rows)
        return (kernel + kernel.T) / 2, repair

    def finish_rows(
        self, repair: Repair, values: Floats, counts: PairCounts, noiseless: Floats | None
    ) -> Floats:
        """Cut the rows' SVD by the same rule, or without `noiseless` at the training rank."""
        rank, measured = repair.rank, ~np.isnan(values).any(axis=1)
        if measured.any():
            left, singular, right = np.linalg.svd(values[measured], full_matrices=False)
            if noiseless is not None:
                rank = int(alignments(left, singular, right.T, noiseless[measured]).argmax()) + 1
            values[measured] = (left[:, :rank] * singular[:rank]) @ right[:rank]
        return values
