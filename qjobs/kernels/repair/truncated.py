"""The repair that keeps the low-rank part alone."""

import numpy as np

from qjobs.arrays import Floats
from qjobs.kernels.eigen import at_most_unit, kernel_from_factors
from qjobs.kernels.evidence import PairCounts
from qjobs.kernels.repair.lowrank import LowRank
from qjobs.kernels.repair.method import Repair, RepairMethod, TrainingCounts
from qjobs.kernels.repair.rows import RowModel
from qjobs.kernels.repair.survival import depolarise


class Truncated(RepairMethod):
    takes_rank = True

    def fit(self, train: TrainingCounts) -> tuple[Floats, Repair]:
        fit = train.low_rank(train.rank)
        kernel, rows = low_rank_kernel(fit, 1.0, train.noise.qubits)
        summary = f"cut to rank {fit.rank}"
        return kernel, self.record(train, summary, rank=fit.rank, rows=rows, denoises=True)

    def finish_rows(
        self, repair: Repair, values: Floats, counts: PairCounts, noiseless: Floats | None
    ) -> Floats:
        return np.clip(values, 0, 1, out=values)


def low_rank_kernel(fit: LowRank, survival: float, qubits: int) -> tuple[Floats, RowModel]:
    """The low-rank part alone, with the survival undone and a unit diagonal, and its row model."""
    # Taking a constant from every entry adds one direction, so the eigenproblem stays small.
    ones, floor = np.ones(len(fit.vectors)), float(depolarise(0.0, survival, qubits))
    basis, parts = np.linalg.qr(np.column_stack([fit.vectors, ones]))
    values, rotation = np.linalg.eigh((parts * np.append(fit.values, -floor)) @ parts.T / survival)
    factors = at_most_unit(basis @ (rotation * np.sqrt(np.maximum(values, 0))))

    measured = np.column_stack([factors * survival**0.5, ones * floor**0.5])
    vectors, strengths, _ = np.linalg.svd(measured, full_matrices=False)
    modes = vectors * strengths**2 / len(ones) ** 0.5
    dropped = RowModel.around(fit).detail
    return kernel_from_factors(factors), RowModel(modes, 0.0, dropped, fit.one_shot)
