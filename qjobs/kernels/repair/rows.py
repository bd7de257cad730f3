"""Denoising new rows of a kernel, one independently of another, against any of its columns.

A new row is taken to vary as the rows of the repaired training matrix do, plus noise. The
estimate is that model's posterior mean, so it needs no particular columns and stays near the
measurement when it has few. It also keeps noise out of the directions that the repair removed
from the training matrix, where a model's weights are unconstrained and would amplify it.
"""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from qjobs.arrays import Array, Floats, Ints
from qjobs.kernels.eigen import row_blocks
from qjobs.kernels.evidence import PairCounts
from qjobs.kernels.repair.lowrank import LowRank

TINY = 1e-12  # Variances stay above this, so that exact entries need no case of their own.
SIGMAS = 3  # The customary number of standard errors that is not put down to noise.
# Drift scales an entry, so the large ones have several times its mean variance. Chosen by trial.
LARGE_ENTRY_DRIFT = 4


@dataclass(frozen=True)
class RowModel:
    """The distribution of a new row's measured entries. The field names are stored.

    Attributes:
        modes: Shape (samples, any); modes · modesᵀ is the mean outer product of a row.
        detail: Variance of the true entries around the mix of modes.
        drift: Variance of the noise that more shots would not remove.
        one_shot: Variance of an entry measured with a single shot.
    """

    modes: Array
    detail: float
    drift: float
    one_shot: float

    @classmethod
    def around(cls, fit: LowRank) -> "RowModel":
        """The model in which all that the fit misses, beyond shot noise, is detail."""
        modes = fit.vectors * fit.values / np.sqrt(len(fit.vectors))
        return cls(modes, max(fit.miss - fit.shot_noise, TINY), 0.0, fit.one_shot)

    def smooth(self, rows: PairCounts, columns: Ints) -> Floats:
        """Each row's best fit by the modes; NaN for a row with nothing measured."""
        modes = self.modes[columns].astype(np.float64)
        smooth = np.full(rows.values.shape, np.nan)
        for members in _measured_alike(rows.shots):
            shots = rows.shots[members[0]]
            if shots.any():
                spread = np.sqrt(self.detail + self._noise(shots) + TINY)
                scaled = np.nan_to_num(rows.values[members], copy=False) / spread
                smooth[members] = _ridge(modes / spread[:, None], scaled) @ modes.T
        return smooth

    def blend(self, rows: PairCounts, smooth: Floats) -> None:
        """Add to `smooth` the share of each entry's departure from it that is signal."""
        for block in row_blocks(*smooth.shape):
            part = PairCounts(rows.values[block], rows.shots[block])
            smooth[block] += self._signal(part, smooth[block])

    def _signal(self, rows: PairCounts, smooth: Floats) -> Floats:
        measured = rows.shots > 0
        count = np.maximum(measured.sum(axis=1, keepdims=True), 1)
        rest = np.where(measured, rows.values - smooth, 0)
        per_shot = measured / np.maximum(rows.shots, 1, dtype=np.float64)
        midway = np.clip(smooth + rest / 2, 0, 1)
        scatter = midway * (1 - midway)
        one_shot = (scatter * measured).sum(axis=1, keepdims=True) / count
        noise = np.maximum(one_shot, self.one_shot) * per_shot + self.drift
        squares = rest**2

        # A row unlike the training rows has more detail than they do.
        doubt = 1 + SIGMAS / np.sqrt(count)
        own = ((squares - doubt * noise) * measured).sum(axis=1, keepdims=True) / count
        detail = np.maximum(own, self.detail)
        # A wide kernel is near zero but for a few close pairs, which must not be averaged away.
        by_chance = SIGMAS**2 * (scatter * per_shot + LARGE_ENTRY_DRIFT * self.drift)
        signal: Floats = rest * np.maximum(
            detail / (detail + noise + TINY**2), 1 - by_chance / (squares + TINY)
        )
        return signal

    def _noise(self, shots: Array) -> Floats:
        """The variance of entries with this many shots: enormous where there are none."""
        return self.drift + max(self.one_shot, TINY) / np.maximum(shots, 1e-30, dtype=np.float64)


def _measured_alike(shots: Array) -> list[Ints]:
    """Groups of rows with the same shots in every column. Most often that is all of them."""
    if len(shots) and (shots == shots[0]).all():
        return [np.arange(len(shots))]
    alike = defaultdict(list)
    for row, own in enumerate(shots):
        alike[own.tobytes()].append(row)
    return [np.array(members) for members in alike.values()]


def _ridge(design: Floats, rows: Floats) -> Floats:
    """Each row's coefficients under a unit penalty, solved on the design's shorter side."""
    height, width = design.shape
    if width <= height:
        solved = np.linalg.solve(design.T @ design + np.eye(width), (rows @ design).T).T
    else:
        solved = np.linalg.solve(design @ design.T + np.eye(height), rows.T).T @ design
    return np.asarray(solved, dtype=np.float64)
