"""Denoising new rows of a kernel, one independently of another, against any of its columns.

A row is modelled as a mix of the training matrix's leading eigenvectors, each about as strong
as it is in training rows, plus finer detail, plus noise. The estimate is that model's posterior
mean, so it needs no particular columns and stays near the measurement when it has few.
"""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from qjobs.arrays import Floats, Ints
from qjobs.learn.evidence import PairCounts


@dataclass(frozen=True)
class RowModel:
    """What rows look like, as measured.

    Attributes:
        modes: Eigenvectors scaled by their typical strength in a row, shape (samples, rank).
        detail: Variance of the true entries around the mix of modes.
        drift: Variance of the noise that more shots would not remove.
        one_shot: Variance of an entry measured with a single shot.
    """

    modes: Floats
    detail: float
    drift: float
    one_shot: float

    def noise(self, shots: Floats) -> Floats:
        """The variance of entries with this many shots: enormous where there are none."""
        return self.drift + max(self.one_shot, 1e-9) / np.maximum(shots, 1e-30)

    def kept(self, shots: Floats) -> Floats:
        """The share of each entry's departure from the modes that is signal."""
        return (self.detail + 1e-20) / (self.detail + 1e-20 + self.noise(shots))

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
                weighted = modes / (self.detail + self.noise(shots) + 1e-12)[:, None]
                precision = weighted.T @ modes + np.eye(modes.shape[1])
                evidence = np.nan_to_num(rows.values[members], copy=False) @ weighted
                smooth[members] = np.linalg.solve(precision, evidence.T).T @ modes.T
        return smooth

    def denoise(self, rows: PairCounts, columns: Ints) -> Floats:
        """The modes plus the share of the rest that is signal."""
        smooth = self.smooth(rows, columns)
        smooth += self.kept(rows.shots) * np.nan_to_num(rows.values - smooth, copy=False)
        return smooth
