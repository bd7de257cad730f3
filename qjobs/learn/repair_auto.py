"""The default repair: the low-rank part, plus as much of the rest as is signal.

Truncation alone ruins a wide kernel, whose small eigenvalues are real. So what the low-rank part
leaves over is split into noise and detail, and kept in the proportion that is detail.
"""

from dataclasses import replace

import numpy as np

from qjobs.arrays import Floats
from qjobs.learn.eigen import row_blocks
from qjobs.learn.evidence import PairCounts
from qjobs.learn.repair_lowrank import LowRank
from qjobs.learn.repair_rows import RowModel
from qjobs.learn.repair_spectral import kernel_from_factors, nearby_kernel
from qjobs.learn.repair_survival import undepolarise

# Past this size a full eigendecomposition is paid for only when the detail is worth it.
DENSE_SAMPLES = 1_000
WORTHWHILE_DETAIL = 0.5
# Detail lifts negative eigenvalues, so they show only part of the drift. In simulations of
# drifting noise, factors from 2 to 4 do equally well.
DRIFT_FACTOR = 3
MOST_DRIFT = 0.9


def denoise(
    pairs: PairCounts, fit: LowRank, survival: float, qubits: int, *, drifts: bool
) -> tuple[Floats, RowModel]:
    """A positive semi-definite kernel with a unit diagonal, and the model for new rows.

    Args:
        pairs: Symmetric counts without a diagonal.
        fit: Their low-rank part.
        survival: The depolarising factor to undo.
        qubits: The circuit's width.
        drifts: Whether there may be noise besides that of the shots.
    """
    size, rows = len(pairs.values), RowModel.around(fit)
    if size > DENSE_SAMPLES and rows.detail < WORTHWHILE_DETAIL * fit.shot_noise:
        return low_rank_kernel(fit, survival, qubits), rows.without_detail()
    kernel = fit.rows()
    if drifts and size <= DENSE_SAMPLES:
        drift = rows.detail * min(
            DRIFT_FACTOR * _drift_share(pairs, fit, kernel, survival, qubits), MOST_DRIFT
        )
        rows = replace(rows, detail=rows.detail - drift, drift=drift)
    for block in row_blocks(size, size):
        rows.blend(PairCounts(pairs.values[block], pairs.shots[block]), kernel[block])
    kernel += kernel.T
    kernel /= 2
    np.clip(undepolarise(kernel, survival, qubits), 0, 1, out=kernel)
    np.fill_diagonal(kernel, 1)
    return nearby_kernel(kernel), rows


def low_rank_kernel(fit: LowRank, survival: float, qubits: int) -> Floats:
    """The low-rank part alone, its shrinkage undone, with a unit diagonal."""
    # Taking a constant from every entry adds one direction, so the eigenproblem stays small.
    basis, parts = np.linalg.qr(np.column_stack([fit.vectors, np.ones(len(fit.vectors))]))
    strengths = np.append(fit.values, -(1 - survival) * 0.5**qubits) / survival
    values, rotation = np.linalg.eigh((parts * strengths) @ parts.T)
    return kernel_from_factors(basis @ (rotation * np.sqrt(np.maximum(values, 0))))


def _drift_share(
    pairs: PairCounts, fit: LowRank, fitted: Floats, survival: float, qubits: int
) -> float:
    """How much of the residual beyond shot noise is noise all the same, at the least.

    Detail is positive semi-definite, while noise spreads its eigenvalues evenly about zero. So
    the noise holds twice the energy of the negative eigenvalues.
    """
    measured = np.where(pairs.shots > 0, pairs.values, fitted)
    shots = fit.shot_noise * np.count_nonzero(pairs.shots) * (1 - fit.rank / len(fitted)) ** 2
    residual = np.sum((measured - fitted) ** 2) - shots
    np.fill_diagonal(measured, survival + (1 - survival) * 0.5**qubits)
    noise = 2 * np.sum(np.minimum(np.linalg.eigvalsh(measured), 0) ** 2) - shots
    return float(np.clip(noise / residual, 0, 1)) if residual > 0 else 0.0
