"""The default repair: the low-rank part, plus as much of the rest as is signal.

Truncation alone ruins a wide kernel, whose small eigenvalues are real. So what the low-rank part
leaves over is split into noise and detail, and kept in the proportion that is detail.
"""

from dataclasses import replace

import numpy as np

from qjobs.arrays import Floats
from qjobs.kernels.eigen import CHEAP_ROWS, nearby_kernel
from qjobs.kernels.evidence import PairCounts
from qjobs.kernels.repair.lowrank import FEWEST_SAMPLES, LowRank, rough_low_rank
from qjobs.kernels.repair.method import Repair, RepairMethod, TrainingCounts
from qjobs.kernels.repair.rows import RowModel
from qjobs.kernels.repair.survival import (
    KnownNoise,
    depolarise,
    describe_survival,
    estimate_survival,
    undepolarise,
)
from qjobs.kernels.repair.truncated import low_rank_kernel

# These were all chosen by trial. Past DENSE_SAMPLES, a full eigendecomposition is paid for only
# when the detail is at least this share of the shot noise.
DENSE_SAMPLES, WORTHWHILE_DETAIL = 1_000, 0.5
# Detail lifts negative eigenvalues, so they show only part of the drift. In simulations of
# drifting noise, factors from 2 to 4 do equally well.
DRIFT_FACTOR = 3
MOST_DRIFT = 0.9  # Some of the residual always counts as detail.
# No direction outside the low-rank part is taken to hold more than this many times the detail,
# which for this purpose includes a share of the fit's error, so that it is never zero.
DETAIL_CAP, MISS_SHARE = 3, 0.1
CHEAP_ROUNDS = 4  # Of `nearby_kernel`. A large matrix gets one, as each is an eigendecomposition.


class Auto(RepairMethod):
    takes_rank = for_any_strategy = True

    def fit(self, train: TrainingCounts) -> tuple[Floats, Repair]:
        pairs, qubits, size = train.pairs, train.noise.qubits, len(train.pairs.values)
        if not train.rank and np.isinf(pairs.shots).sum() == size * (size - 1):
            rows = RowModel.around(rough_low_rank(pairs))
            repair = self.record(train, "nothing to repair", rows=rows)
            return train.with_diagonal(pairs.values), repair
        fit = train.low_rank(train.rank)
        survival = _worth_undoing(pairs, fit, estimate_survival(pairs, fit, train.noise))
        rank: int | None = fit.rank
        if train.rank:
            kernel, rows = low_rank_kernel(fit, survival, qubits)
            summary = f"cut to rank {rank}"
        elif size >= FEWEST_SAMPLES:
            kernel, rows = _denoise(pairs, fit, survival, train.noise)
            summary = f"denoised around rank {rank}"
        else:
            kernel = np.where(pairs.shots > 0, pairs.values, fit.rows())
            kernel, rows = _valid_kernel(kernel, survival, qubits)[0], RowModel.around(fit)
            summary, rank = "too few samples to denoise", None
        summary += f", {describe_survival(survival)}"
        return kernel, self.record(
            train, summary, rank=rank, survival=survival, rows=rows, denoises=rank is not None
        )

    def finish_rows(
        self, repair: Repair, values: Floats, counts: PairCounts, noiseless: Floats | None
    ) -> Floats:
        if repair.rows and repair.denoises:
            repair.rows.blend(counts, values)
        undepolarise(values, repair.survival, repair.qubits)
        is_estimate = repair.denoises or repair.survival < 1
        return np.clip(values, 0, 1, out=values) if is_estimate else values


def _denoise(
    pairs: PairCounts, fit: LowRank, survival: float, noise: KnownNoise
) -> tuple[Floats, RowModel]:
    """The kernel of `fit` plus the detail in `pairs`, and the model for new rows."""
    size, qubits, rows = len(pairs.values), noise.qubits, RowModel.around(fit)
    if size > DENSE_SAMPLES and rows.detail < WORTHWHILE_DETAIL * fit.shot_noise:
        return low_rank_kernel(fit, survival, qubits)
    kernel = fit.rows()
    if not noise.steady and size <= DENSE_SAMPLES:
        drift = rows.detail * min(
            DRIFT_FACTOR * _drift_share(pairs, fit, kernel, survival, qubits), MOST_DRIFT
        )
        rows = replace(rows, detail=rows.detail - drift, drift=drift)
    rows.blend(pairs, kernel)
    kernel += kernel.T
    kernel /= 2
    kernel, vectors = _valid_kernel(kernel, survival, qubits)

    modes = depolarise(kernel, survival, qubits).astype(np.float32) @ vectors.astype(np.float32)
    modes /= size**0.5
    # A training row owes part of its strength to its own diagonal entry, which new rows lack.
    cap = DETAIL_CAP * (rows.detail + rows.drift + MISS_SHARE * fit.miss)
    modes[:, fit.rank :] /= np.sqrt(np.maximum((modes[:, fit.rank :] ** 2).sum(axis=0) / cap, 1))
    return kernel, replace(rows, modes=modes, detail=0.0)


def _worth_undoing(pairs: PairCounts, fit: LowRank, survival: float) -> float:
    """The survival, raised to where undoing it removes more bias than it amplifies noise."""
    measured = pairs.values[:CHEAP_ROWS][pairs.shots[:CHEAP_ROWS] > 0]
    power = float(measured @ measured) / max(len(measured), 1)
    noise_left = fit.shot_noise * min(FEWEST_SAMPLES / len(pairs.values), 1) ** 0.5
    signal = 1 - noise_left / power if power else 0.0
    return survival / max(signal, survival)


def _valid_kernel(matrix: Floats, survival: float, qubits: int) -> tuple[Floats, Floats]:
    """Undo the survival in place, then return the `nearby_kernel` and its eigenvectors."""
    np.clip(undepolarise(matrix, survival, qubits), 0, 1, out=matrix)
    np.fill_diagonal(matrix, 1)
    return nearby_kernel(matrix, rounds=CHEAP_ROUNDS if len(matrix) <= CHEAP_ROWS else 1)


def _drift_share(
    pairs: PairCounts, fit: LowRank, fitted: Floats, survival: float, qubits: int
) -> float:
    """A lower bound on the share of drift in what the fit and shot noise leave unexplained.

    Detail is positive semi-definite, while noise spreads its eigenvalues evenly about zero. So
    the noise holds twice the energy of the negative eigenvalues.
    """
    measured = np.where(pairs.shots > 0, pairs.values, fitted)
    shots = fit.shot_noise * np.count_nonzero(pairs.shots) * (1 - fit.rank / len(fitted)) ** 2
    residual = np.sum((measured - fitted) ** 2) - shots
    np.fill_diagonal(measured, depolarise(1.0, survival, qubits))
    noise = 2 * np.sum(np.minimum(np.linalg.eigvalsh(measured), 0) ** 2) - shots
    return float(np.clip(noise / residual, 0, 1)) if residual > 0 else 0.0
