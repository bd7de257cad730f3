"""What the simulator asks of an engine, and what the engines share."""

import threading
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from typing import Protocol

import numpy as np

from qjobs import limits
from qjobs.arrays import Array, Floats, Ints
from qjobs.threads import in_parallel

# The most that one sample's state may take: 24 qubits when dense, or 12 with noise.
STATE_BYTES = 2**28
CACHE_BYTES = 2**30  # For all the evolved vectors of one engine.
PART_BYTES = 2**26  # For the vectors that one call takes at a time.
DISTRIBUTION_QUBITS = 14  # A listed distribution then takes at most 128 KiB a sample.
BATCH = 512  # The most samples that are evolved together; chosen by trial.


class Engine(Protocol):
    """One way to hold the vectors of the evolutions. Times are rough, for one core.

    Attributes:
        name: "dense" or "chain".
        sample_bytes: The memory that one sample's vector takes while it evolves.
        batch: How many samples are evolved together.
        sample_seconds: The predicted time to evolve one vector.
        uses_all_cores: Whether vectors are so long that the cores share the work of one tile.
    """

    name: str
    sample_bytes: int
    batch: int
    sample_seconds: float
    uses_all_cores: bool

    def pair_seconds(self, pairs: int) -> float:
        """The predicted time for that many overlaps."""

    def evolve(self, side: int, inputs: Floats) -> Array:
        """Run evolution `side` on inputs (features, samples): a row of numbers for each sample."""

    def overlaps(self, states: Array, effects: Array) -> Floats:
        """(states, effects): the probability of all zeros."""

    def distribution(self, states: Array, readers: Array) -> Floats:
        """(states, 2**qubits): the probability of each outcome."""

    def marginals(self, states: Array, readers: Array) -> Floats:
        """(states, qubits): the probability that each bit is 1."""

    def sample(self, states: Array, readers: Array, shots: int, rng: np.random.Generator) -> Array:
        """(states, shots, qubits): independent outcomes."""


class Vectors:
    """A thread-safe cache of one engine's evolved vectors.

    Samples are always evolved in the same batches of consecutive ids, so that not even rounding
    depends on what was asked before.
    """

    def __init__(self, engine: Engine, angles: Floats) -> None:
        self.engine = engine
        size = engine.batch

        def evolve(side: int, batch: int) -> Array:
            inputs = np.ascontiguousarray(angles[batch * size : (batch + 1) * size].T)
            return engine.evolve(side, inputs)

        self._evolve = evolve
        self._cached = lru_cache(max(1, CACHE_BYTES // (size * engine.sample_bytes)))(evolve)
        self._locks = [threading.Lock() for _ in range(64)]

    def parts(self, count: int, budget: int = PART_BYTES) -> Iterator[slice]:
        """Slices of `count` samples, each within `budget` bytes if one sample is."""
        size = batch_size(budget, self.engine.sample_bytes, 2048)
        return (slice(first, first + size) for first in range(0, count, size))

    def take(self, side: int, ids: Ints, *, cached: bool = True) -> Array:
        """The rows of `ids` under evolution `side`. They may be the cache's own: do not write.

        Unless `cached`, they are evolved afresh and not kept.
        """
        batches, rows = np.divmod(ids, self.engine.batch)
        starts = np.flatnonzero(np.diff(batches, prepend=-1)).tolist()
        spans = [slice(*ends) for ends in pairwise([*starts, len(ids)])]

        def piece(span: slice) -> Array:
            batch, wanted = int(batches[span.start]), rows[span]
            # A second thread waits for a batch instead of evolving it again.
            with self._locks[(2 * batch + side) % len(self._locks)]:
                vectors = (self._cached if cached else self._evolve)(side, batch)
            consecutive = (np.diff(wanted) == 1).all()
            return vectors[wanted[0] : wanted[-1] + 1] if consecutive else vectors[wanted]

        if len(spans) == 1:
            return piece(spans[0])
        if not self.engine.uses_all_cores:
            return np.concatenate([piece(span) for span in spans])
        result = np.empty((len(ids), self.engine.sample_bytes // 8))
        in_parallel(lambda span: np.copyto(result[span], piece(span)), spans)
        return result


def require_listable(qubits: int) -> None:
    """Refuse a distribution with too many outcomes to list."""
    advice = "Sample with a number of shots instead."
    limits.require_at_most(qubits, DISTRIBUTION_QUBITS, "qubits in an exact distribution", advice)


def memory(size: int) -> str:
    """A number of bytes, for a message."""
    if size >= 2**50:
        return f"2^{size.bit_length() - 1} bytes"
    return f"{size / 2**30:,.1f} GiB" if size >= 2**30 else f"{size / 2**20:.0f} MiB"


def batch_size(budget: int, each: int, most: int) -> int:
    """How many things of size `each` fit in `budget`: a power of two from 1 to `most`."""
    return min(most, 1 << max(0, (budget // each).bit_length() - 1))


def probabilities(values: Array) -> Floats:
    """Probabilities from amplitudes, or from real values that rounding may have left below 0."""
    if np.iscomplexobj(values):
        return np.asarray(values.real**2 + values.imag**2)
    return np.asarray(np.maximum(values, 0))


def draw(distribution: Floats, shots: int, rng: np.random.Generator) -> Array:
    """(rows, shots, qubits): outcomes of each row of (rows, 2**qubits), in random order."""
    qubits = distribution.shape[1].bit_length() - 1
    bits = np.empty((len(distribution), shots, qubits), np.uint8)
    for row, bounds in zip(bits, np.cumsum(distribution, axis=1), strict=True):
        for part in np.split(row, range(2**18, shots, 2**18)):
            outcomes = bounds[:-1].searchsorted(rng.random(len(part)) * bounds[-1], side="right")
            words = np.unpackbits(outcomes.astype(">u4").view(np.uint8)).reshape(-1, 32)
            part[:] = words[:, 32 - qubits :]
    return bits
