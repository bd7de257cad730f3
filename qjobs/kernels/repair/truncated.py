"""The repair that keeps the low-rank part alone."""

import numpy as np

from qjobs.arrays import Floats
from qjobs.kernels.repair.lowrank import LowRank
from qjobs.kernels.repair.rows import RowModel
from qjobs.kernels.repair.spectral import at_most_unit, kernel_from_factors
from qjobs.kernels.repair.survival import depolarise


def low_rank_kernel(fit: LowRank, survival: float, qubits: int) -> tuple[Floats, RowModel]:
    """The low-rank part alone, unshrunk and with a unit diagonal, and the model for new rows."""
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
