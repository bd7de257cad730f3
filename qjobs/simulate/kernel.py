"""A whole exact kernel matrix, tile by tile on all cores."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import combinations, product

import numpy as np
from threadpoolctl import ThreadpoolController

from qjobs.arrays import Floats
from qjobs.circuits import FeatureMap
from qjobs.simulate.noise import Noise
from qjobs.simulate.simulator import Simulator

_TILE = 256

# The number of BLAS threads belongs to the process: two calls must not restore each other's.
_all_cores = threading.Lock()


def kernel_matrix(
    feature_map: FeatureMap, noise: Noise, X: Floats, Y: Floats | None = None
) -> Floats:
    """The probability of all zeros after U(x), then U(y)†, for every row of `X` and of `Y`.

    Noise makes that depend slightly on which sample goes first. Without `Y` the earlier row goes
    first, and the matrix is symmetric. It uses as many threads as BLAS would.

    Args:
        X: Angles, (rows, features).
        Y: Angles, (columns, features).

    Returns:
        (rows, columns), or (rows, rows) without `Y`.
    """
    X = feature_map.checked_angles(X)
    tops = range(0, len(X), _TILE)
    if Y is None:
        simulator = Simulator(feature_map, noise, X)
        result, offset = np.empty((len(X), len(X))), 0
        # The diagonal comes first, so that threads begin by evolving different samples.
        tiles = [*zip(tops, tops, strict=True), *combinations(tops, 2)]
    else:
        Y = feature_map.checked_angles(Y)
        simulator = Simulator(feature_map, noise, np.vstack([X, Y]), pairs=len(X) * len(Y))
        result, offset = np.empty((len(X), len(Y))), len(X)
        tiles = list(product(tops, range(0, len(Y), _TILE)))

    def fill(tile: tuple[int, int]) -> None:
        top, left = tile
        target = result[top : top + _TILE, left : left + _TILE]
        rows, columns = (np.arange(size) for size in target.shape)
        target[:] = values = simulator.pairs(top + rows, offset + left + columns)
        if Y is None:
            below = rows < columns[:, None] if top == left else True
            np.copyto(result[left : left + _TILE, top : top + _TILE], values.T, where=below)

    with _all_cores:
        threads = max((blas["num_threads"] for blas in _blas().info()), default=os.cpu_count())
        with _blas().limit(limits=1), ThreadPoolExecutor(threads) as pool:
            list(pool.map(fill, tiles) if len(tiles) > 1 else map(fill, tiles))
    if Y is None and noise.noiseless:
        np.fill_diagonal(result, 1)
    return result


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
