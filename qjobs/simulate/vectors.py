"""Each sample's evolved vectors, computed once and kept within a cap on memory."""

import threading
from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from qjobs.arrays import Array, Floats, Ints
from qjobs.simulate.engine import Engine, batch_size

CACHE_BYTES = 2**30


class Vectors:
    """A thread-safe cache over one engine.

    Samples are always evolved in the same batches of consecutive ids, so that not even rounding
    depends on what was asked before.
    """

    def __init__(self, engine: Engine, angles: Floats) -> None:
        self.engine = engine
        size = engine.batch

        @lru_cache(maxsize=max(1, CACHE_BYTES // (size * engine.sample_bytes)))
        def evolved(side: int, batch: int) -> Array:
            inputs = np.ascontiguousarray(angles[batch * size : (batch + 1) * size].T)
            return engine.evolve(side, inputs)

        self._evolved = evolved
        self._locks = [threading.Lock() for _ in range(64)]

    def parts(self, count: int, budget: int = 2**26) -> Iterator[slice]:
        """Slices of `count` samples, each within `budget` bytes if one sample is."""
        size = batch_size(budget, self.engine.sample_bytes, 2048)
        return (slice(first, first + size) for first in range(0, count, size))

    def take(self, side: int, ids: Ints) -> Array:
        """The rows of `ids` under evolution `side`. They may be the cache's own: do not write."""
        batches, rows = np.divmod(ids, self.engine.batch)
        starts = np.flatnonzero(np.diff(batches, prepend=-1))
        pieces = []
        for batch, wanted in zip(batches[starts].tolist(), np.split(rows, starts[1:]), strict=True):
            # A second thread waits for a batch instead of evolving it again.
            with self._locks[(2 * batch + side) % len(self._locks)]:
                vectors = self._evolved(side, batch)
            consecutive = (np.diff(wanted) == 1).all()
            pieces.append(vectors[wanted[0] : wanted[-1] + 1] if consecutive else vectors[wanted])
        return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)
