"""Denoising new rows of a kernel, one independently of another, against any of its columns.

A row is modelled as a mix of the training matrix's leading eigenvectors, each about as strong
as it is in training rows, plus finer detail, plus noise. The estimate is that model's posterior
mean, so it needs no particular columns and stays near the measurement when it has few.
"""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from qjobs.arrays import Array, Floats, Ints
from qjobs.learn.evidence import PairCounts
from qjobs.learn.repair_lowrank import LowRank

# Variances stay above this, so that exact entries need no case of their own.
TINY = 1e-12


@dataclass(frozen=True)
class RowModel:
    """What rows look like, as measured.

    Attributes:
        modes: Eigenvectors scaled by their typical strength in a row, shape (samples, rank).
        detail: Variance of the true entries around the mix of modes; 0 keeps only the modes.
        drift: Variance of the noise that more shots would not remove.
        one_shot: Variance of an entry measured with a single shot.
    """

    modes: Floats
    detail: float
    drift: float
    one_shot: float

    @classmethod
    def around(cls, fit: LowRank) -> "RowModel":
        """The model in which all that the fit misses, beyond shot noise, is detail."""
        modes = fit.vectors * fit.values / np.sqrt(len(fit.vectors))
        return cls(modes, max(fit.miss - fit.shot_noise, TINY), 0.0, fit.one_shot)

    def without_detail(self) -> "RowModel":
        return replace(self, detail=0.0, drift=self.drift + self.detail)

    def kept(self, shots: Array, detail: float | Floats) -> Floats:
        """The share of each entry's departure from the modes that is signal."""
        return detail / (detail + self._noise(shots) + TINY**2)

    def smooth(self, rows: PairCounts, columns: Ints) -> Floats:
        """The mix of modes behind each row; NaN for a row with nothing measured."""
        modes = self.modes[columns]
        smooth = np.full(rows.values.shape, np.nan)
        alike = defaultdict(list)
        for row, shots in enumerate(rows.shots):
            alike[shots.tobytes()].append(row)
        for members in alike.values():
            shots = rows.shots[members[0]]
            if shots.any():
                weighted = modes / (self.detail + self._noise(shots) + TINY)[:, None]
                precision = weighted.T @ modes + np.eye(modes.shape[1])
                evidence = np.nan_to_num(rows.values[members], copy=False) @ weighted
                smooth[members] = np.linalg.solve(precision, evidence.T).T @ modes.T
        return smooth

    def denoise(self, rows: PairCounts, columns: Ints) -> Floats:
        """The modes plus the share of the rest that is signal."""
        smooth = self.smooth(rows, columns)
        if self.detail:
            rest = np.nan_to_num(rows.values - smooth, copy=False)
            detail = np.maximum(self._own_detail(rows, smooth, rest), self.detail)
            smooth += self.kept(rows.shots, detail[:, None]) * rest
        return smooth

    def _own_detail(self, rows: PairCounts, smooth: Floats, rest: Floats) -> Floats:
        """What each row plainly has beyond noise: much, if it is unlike the training rows."""
        measured = rows.shots > 0
        count = np.maximum(measured.sum(axis=1), 1)
        level = np.clip(np.nan_to_num(smooth), 0, 1)
        one_shot = np.maximum(level * (1 - level), self.one_shot)
        noise = (measured * one_shot / np.maximum(rows.shots, 1)).sum(axis=1) / count + self.drift
        excess: Floats = (rest**2).sum(axis=1) / count - noise * (1 + 3 / np.sqrt(count))
        return excess

    def _noise(self, shots: Array) -> Floats:
        """The variance of entries with this many shots: enormous where there are none."""
        return self.drift + max(self.one_shot, TINY) / np.maximum(shots, 1e-30, dtype=np.float64)
