"""A whole exact kernel matrix, tile by tile on all cores."""

import numpy as np

from qjobs.arrays import Floats
from qjobs.circuits import FeatureMap
from qjobs.simulate.engine import BATCH
from qjobs.simulate.noise import Noise
from qjobs.simulate.simulator import Simulator
from qjobs.threads import in_parallel


def kernel_matrix(
    feature_map: FeatureMap, noise: Noise, X: Floats, Y: Floats | None = None
) -> Floats:
    """The probability of all zeros after U(x), then U(y)†, for every row of `X` and of `Y`.

    Noise makes that depend slightly on which sample goes first. Without `Y` the earlier row goes
    first, and the matrix is symmetric.
    Angles have shape (rows, features), and the result (rows of `X`, rows of `Y`).
    """
    if Y is None:
        simulator, offset = Simulator(feature_map, noise, X), 0
    else:
        X, Y = feature_map.checked_angles(X), feature_map.checked_angles(Y)
        both = np.vstack([X, Y])
        simulator, offset = Simulator(feature_map, noise, both, pairs=len(X) * len(Y)), len(X)
    result = np.empty((len(X), len(simulator.angles) - offset))
    side = BATCH if simulator.uses_all_cores else _tile_side(result.size, simulator.entry_seconds)
    tops, lefts = (range(0, size, side) for size in result.shape)
    tiles = [(top, left) for top in tops for left in lefts if Y is not None or top <= left]
    # Threads that start far apart on the diagonal evolve different samples, and do not wait.
    tiles.sort(key=lambda tile: (tile[0] != tile[1], tile[0] == tile[1] and tile[0] % BATCH))

    def fill(tile: tuple[int, int]) -> None:
        top, left = tile
        target = result[top : top + side, left : left + side]
        rows, columns = (np.arange(size) for size in target.shape)
        on_diagonal = Y is None and top == left
        upper = rows[:, None] <= columns if on_diagonal else None
        target[:] = values = simulator.pairs(top + rows, offset + left + columns, upper)
        if on_diagonal:
            np.copyto(target, values.T, where=rows[:, None] > columns)
        elif Y is None:
            # Not from `values`: rows whose length is a power of two are slow to transpose.
            result[left : left + side, top : top + side] = target.T

    in_parallel(fill, tiles, only_if=not simulator.uses_all_cores)
    if Y is None and noise.noiseless:
        np.fill_diagonal(result, 1)
    return result


def _tile_side(entries: int, entry_seconds: float) -> int:
    """Large tiles spare Python's overhead. Few but slow entries get small ones, to share out."""
    side = 512 if entries >= 8 * 512**2 else 256
    while side > 16 and entries < 16 * side**2 and side**2 * entry_seconds > 0.02:
        side //= 2
    return side
