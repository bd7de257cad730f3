"""Measured counts between training samples, made symmetric."""

import numpy as np

from qjobs.errors import InputError
from qjobs.kernels.eigen import row_blocks
from qjobs.kernels.evidence import PairCounts


def pool_triangles(train: PairCounts) -> PairCounts:
    """Each pair's two entries averaged by their shots, with the diagonal marked unmeasured."""
    size = len(train.values)
    values = np.empty((size, size))
    shots = np.empty((size, size), dtype=np.float32)
    for block in row_blocks(size, size):
        mine, theirs = train.values[block], np.ascontiguousarray(train.values[:, block].T)
        my_shots, their_shots = train.shots[block], np.ascontiguousarray(train.shots[:, block].T)
        shots[block] = my_shots + their_shots
        values[block] = np.fmax(mine, theirs)
        differ = np.abs(mine - theirs) > 0
        first, second = (np.minimum(s[differ], 1e30, dtype=float) for s in (my_shots, their_shots))
        values[block][differ] = (first * mine[differ] + second * theirs[differ]) / (first + second)
    np.fill_diagonal(values, np.nan)
    np.fill_diagonal(shots, 0)
    return PairCounts(values, shots)


def require_every_sample(pairs: PairCounts) -> None:
    unmeasured = np.flatnonzero(~pairs.shots.any(axis=1))
    if len(pairs.values) > 1 and unmeasured.size:
        raise InputError(
            f"Training sample {unmeasured[0]} was never measured against another "
            f"({unmeasured.size} of {len(pairs.values)} were not), so its entries cannot be filled "
            "in. Measure at least one pair for each sample, or leave those samples out."
        )
