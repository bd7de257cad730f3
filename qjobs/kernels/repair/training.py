"""What a repair is given, and the first steps that most repairs share."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from qjobs.arrays import Floats
from qjobs.errors import InputError
from qjobs.kernels.eigen import row_blocks
from qjobs.kernels.evidence import PairCounts
from qjobs.kernels.repair.lowrank import LowRank, fit_low_rank
from qjobs.kernels.repair.survival import KnownNoise


@dataclass(frozen=True)
class TrainingCounts:
    """The counts between training samples, with the other arguments of `fit_repair`."""

    counts: PairCounts
    noise: KnownNoise
    rank: int | None
    noiseless: Floats | None
    seed: int

    @cached_property
    def pairs(self) -> PairCounts:
        """Each pair's two entries averaged by their shots, with the diagonal marked unmeasured."""
        return _pool_triangles(self.counts)

    def with_diagonal(self, matrix: Floats) -> Floats:
        """Give `matrix` the measured diagonal, or 1 where there is none, in place."""
        is_measured = self.counts.shots.diagonal() > 0
        np.fill_diagonal(matrix, np.where(is_measured, self.counts.values.diagonal(), 1.0))
        return matrix

    def low_rank(self, rank: int | None) -> LowRank:
        """The low-rank part of the pairs; `rank` None chooses it."""
        size, unmeasured = len(self.pairs.values), np.flatnonzero(~self.pairs.shots.any(axis=1))
        if size > 1 and unmeasured.size:
            raise InputError(
                f"Training sample {unmeasured[0]} was never measured against another "
                f"({unmeasured.size} of {size} were not), so its entries cannot be filled "
                "in. Measure at least one pair for each sample, or leave those samples out."
            )
        return fit_low_rank(self.pairs, rank, self.seed)

    def completed(self, rank: int | None = None) -> tuple[Floats, LowRank]:
        """`pairs.values` with its diagonal and gaps filled in place, and the low-rank fit used."""
        fit = self.low_rank(rank)
        kernel = self.with_diagonal(self.pairs.values)
        for block in row_blocks(*kernel.shape):
            np.copyto(kernel[block], fit.rows(block), where=np.isnan(kernel[block]))
        return kernel, fit


def _pool_triangles(train: PairCounts) -> PairCounts:
    size = len(train.values)
    values = np.empty((size, size))
    shots = np.empty((size, size), dtype=np.float32)
    for block in row_blocks(size, size):
        mine, theirs = train.values[block], np.ascontiguousarray(train.values[:, block].T)
        my_shots, their_shots = train.shots[block], np.ascontiguousarray(train.shots[:, block].T)
        shots[block] = my_shots + their_shots
        values[block] = np.fmax(mine, theirs)
        differ = np.abs(mine - theirs) > 0
        # Exact entries have infinite shots, and a weight must be finite.
        first, second = (np.minimum(s[differ], 1e30, dtype=float) for s in (my_shots, their_shots))
        values[block][differ] = (first * mine[differ] + second * theirs[differ]) / (first + second)
    np.fill_diagonal(values, np.nan)
    np.fill_diagonal(shots, 0)
    return PairCounts(values, shots)
