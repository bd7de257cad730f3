"""The default repair: the low-rank part, plus as much of the rest as is signal.

Truncation alone ruins a wide kernel, whose small eigenvalues are real. So what the low-rank part
leaves over is split into noise and detail, and kept in the proportion that is detail.
"""

from dataclasses import replace

import numpy as np

from qjobs.arrays import Floats
from qjobs.kernels.eigen import CHEAP_ROWS
from qjobs.kernels.evidence import PairCounts
from qjobs.kernels.repair.lowrank import FEWEST_SAMPLES, LowRank
from qjobs.kernels.repair.rows import RowModel
from qjobs.kernels.repair.spectral import nearby_kernel
from qjobs.kernels.repair.survival import depolarise, undepolarise
from qjobs.kernels.repair.truncated import low_rank_kernel

# Past this size a full eigendecomposition is paid for only when the detail is worth it.
DENSE_SAMPLES = 1_000
WORTHWHILE_DETAIL = 0.5
# Detail lifts negative eigenvalues, so they show only part of the drift. In simulations of
# drifting noise, factors from 2 to 4 do equally well.
DRIFT_FACTOR = 3
MOST_DRIFT = 0.9
# No direction outside the low-rank part is taken to hold more than this many times the detail.
DETAIL_CAP = 3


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
        return low_rank_kernel(fit, survival, qubits)
    kernel = fit.rows()
    if drifts and size <= DENSE_SAMPLES:
        drift = rows.detail * min(
            DRIFT_FACTOR * _drift_share(pairs, fit, kernel, survival, qubits), MOST_DRIFT
        )
        rows = replace(rows, detail=rows.detail - drift, drift=drift)
    rows.blend(pairs, kernel)
    kernel += kernel.T
    kernel /= 2
    np.clip(undepolarise(kernel, survival, qubits), 0, 1, out=kernel)
    np.fill_diagonal(kernel, 1)
    kernel, vectors = nearby_kernel(kernel, rounds=4 if size <= CHEAP_ROWS else 1)

    modes = depolarise(kernel, survival, qubits).astype(np.float32) @ vectors.astype(np.float32)
    modes /= size**0.5
    # A training row owes part of its strength to its own diagonal entry, which new rows lack.
    cap = DETAIL_CAP * (rows.detail + rows.drift + fit.miss / 10)
    modes[:, fit.rank :] /= np.sqrt(np.maximum((modes[:, fit.rank :] ** 2).sum(axis=0) / cap, 1))
    return kernel, replace(rows, modes=modes, detail=0.0)


def worth_undoing(pairs: PairCounts, fit: LowRank, survival: float) -> float:
    """Undoing shrinkage amplifies the noise that is left, so go only as far as lowers their sum."""
    measured = pairs.values[:CHEAP_ROWS][pairs.shots[:CHEAP_ROWS] > 0]
    power = float(measured @ measured) / max(len(measured), 1)
    noise_left = fit.shot_noise * min(FEWEST_SAMPLES / len(pairs.values), 1) ** 0.5
    signal = 1 - noise_left / power if power else 0.0
    return survival / max(signal, survival)


def rescale(pairs: PairCounts, fit: LowRank, survival: float, qubits: int) -> Floats:
    """For too few samples to denoise: the measured entries, unshrunk and made a valid kernel."""
    kernel = np.where(pairs.shots > 0, pairs.values, fit.rows())
    kernel = np.clip(undepolarise(kernel, survival, qubits), 0, 1)
    np.fill_diagonal(kernel, 1)
    return nearby_kernel(kernel, rounds=4)[0]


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
    np.fill_diagonal(measured, depolarise(1.0, survival, qubits))
    noise = 2 * np.sum(np.minimum(np.linalg.eigvalsh(measured), 0) ** 2) - shots
    return float(np.clip(noise / residual, 0, 1)) if residual > 0 else 0.0
