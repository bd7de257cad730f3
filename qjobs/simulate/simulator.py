"""Exact probabilities and measured outcomes for a fixed set of samples."""

import threading
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from qjobs.arrays import Array, Floats, Ints
from qjobs.circuits import FeatureMap
from qjobs.errors import InputError
from qjobs.simulate.chain import ChainEngine
from qjobs.simulate.dense import DenseEngine
from qjobs.simulate.engine import (
    CACHE_BYTES,
    PART_BYTES,
    STATE_BYTES,
    Engine,
    Vectors,
    memory,
    require_listable,
)
from qjobs.simulate.evolution import Evolution, evolutions, readers
from qjobs.simulate.noise import Noise

# A dense vector this short is never worth planning a chain for (by trial).
_ALWAYS_DENSE = 256


class Simulator:
    """A feature map under noise, on the samples `angles` (samples, features), named by row.

    Any number of threads may share one. A call's result does not depend on the calls before it,
    or on the number of cores.

    Args:
        engine: "dense" or "chain", in place of the one that is predicted to be faster.
        pairs: How many entries will be asked for, if not about one triangle of the kernel.

    Raises:
        InputError: If no engine can hold a sample's state.

    >>> from qjobs.circuits import named_map
    >>> simulator = Simulator(named_map("z", 1), Noise(), np.array([[0.0], [np.pi / 4]]))
    >>> simulator.pairs([0], [0, 1]).round(12).tolist()
    [[1.0, 0.5]]
    """

    def __init__(
        self,
        feature_map: FeatureMap,
        noise: Noise,
        angles: Floats,
        *,
        engine: Literal["dense", "chain"] | None = None,
        pairs: int | None = None,
    ) -> None:
        self.feature_map, self.noise = feature_map, noise
        self.angles = feature_map.checked_angles(angles)
        sides = evolutions(feature_map, noise)
        self._effect_side = len(sides) - 1
        pairs = len(self.angles) ** 2 // 2 if pairs is None else pairs
        vectors = len(sides) * len(self.angles)
        engines = _engines(sides, len(self.angles), pairs, engine)
        options = [Vectors(each, self.angles) for each in engines]
        self._for_pairs = min(
            options, key=lambda v: vectors * v.engine.sample_seconds + v.engine.pair_seconds(pairs)
        )
        self._for_outcomes = min(options, key=lambda v: v.engine.sample_seconds)
        self._overflows = vectors * self._for_pairs.engine.sample_bytes > CACHE_BYTES
        self._streaming = threading.Lock()

    @property
    def engine(self) -> str:
        """The engine behind `pairs`: "dense" or "chain"."""
        return self._for_pairs.engine.name

    @property
    def entry_seconds(self) -> float:
        """Roughly how long `pairs` takes for an entry, on one core, once samples are evolved."""
        engine = self._for_pairs.engine
        return engine.pair_seconds(1) - engine.pair_seconds(0)

    @property
    def uses_all_cores(self) -> bool:
        """Whether one call of `pairs` is shared among the cores."""
        return self._for_pairs.engine.uses_all_cores

    def pairs(self, first: ArrayLike, second: ArrayLike, needed: Array | None = None) -> Floats:
        """(first, second): the probability of all zeros after U(x_first), then U(x_second)†.

        Where `needed`, of the result's shape, is False, an entry may be left at zero.
        """
        rows, columns, vectors = self._ids(first), self._ids(second), self._for_pairs
        result = np.zeros((len(rows), len(columns)))
        size = (len(rows) + len(columns)) * vectors.engine.sample_bytes
        # Vectors that the cache would drop before their next use are better not put there. Its
        # memory goes to a taller part of the rows, for one call at a time.
        streams = self._overflows and self.uses_all_cores and size > STATE_BYTES
        with self._streaming if streams else nullcontext():
            for down in vectors.parts(len(rows), CACHE_BYTES // 2 if streams else STATE_BYTES):
                used = np.ones(len(columns), bool)
                if needed is not None:
                    needed[down].any(axis=0, out=used)
                self._fill(result[down], rows[down], columns, used, cached=not streams)
        return result

    def _fill(self, result: Floats, rows: Ints, columns: Ints, used: Array, cached: bool) -> None:
        """Write the entries of `rows` with the `columns` that are `used`."""
        vectors = self._for_pairs
        states = vectors.take(0, rows, cached=cached)
        # BLAS rounds differently when both sides are one array, so ids alone decide that.
        start = int(np.argmax(columns == rows[0])) if len(columns) else 0
        own = slice(start, start + len(rows))
        if self.noise.noiseless and np.array_equal(columns[own], rows):
            np.clip(vectors.engine.overlaps(states, states), 0, 1, out=result[:, own])
            used[own] = False
        rest = np.flatnonzero(used)
        for part in vectors.parts(len(rest), max(PART_BYTES, states.nbytes // 4)):
            effects = vectors.take(self._effect_side, columns[rest[part]], cached=cached)
            values = vectors.engine.overlaps(states, effects)
            if len(rest) == len(columns):
                np.clip(values, 0, 1, out=result[:, part])
            else:
                result[:, rest[part]] = values.clip(0, 1)
            del effects  # Before the next part takes its memory.

    def sample(self, ids: ArrayLike, basis: str, shots: int, rng: np.random.Generator) -> Array:
        """uint8 (ids, shots, qubits): independent outcomes of measuring U(x) in `basis`."""
        measure = partial(self._for_outcomes.engine.sample, shots=shots, rng=rng)
        empty = np.empty((0, shots, self.feature_map.qubits), np.uint8)
        return self._measure(measure, ids, basis, empty)

    def distribution(self, ids: ArrayLike, basis: str) -> Floats:
        """(ids, 2**qubits): each outcome's probability, with qubit 0 the most significant bit."""
        require_listable(self.feature_map.qubits)
        empty = np.empty((0, 2**self.feature_map.qubits))
        return self._measure(self._for_outcomes.engine.distribution, ids, basis, empty).clip(0, 1)

    def marginals(self, ids: ArrayLike, basis: str) -> Floats:
        """(ids, qubits): the probability that each qubit reads 1."""
        empty = np.empty((0, self.feature_map.qubits))
        return self._measure(self._for_outcomes.engine.marginals, ids, basis, empty).clip(0, 1)

    def _measure(
        self, measure: Callable[[Array, Array], Array], ids: ArrayLike, basis: str, empty: Array
    ) -> Array:
        self.feature_map.require_basis(basis)
        rows, reading, vectors = self._ids(ids), readers(basis, self.noise), self._for_outcomes
        parts = [measure(vectors.take(0, rows[part]), reading) for part in vectors.parts(len(rows))]
        return parts[0] if len(parts) == 1 else np.concatenate([empty, *parts])

    def _ids(self, ids: ArrayLike) -> Ints:
        rows = np.asarray(ids, dtype=np.int64)
        if rows.size and not 0 <= rows.min() <= rows.max() < len(self.angles):
            raise IndexError(f"Sample ids must be from 0 to {len(self.angles) - 1}.")
        return rows


def _engines(
    sides: tuple[Evolution, ...], samples: int, pairs: int, wanted: str | None
) -> list[Engine]:
    """The engines that are worth considering and can hold a sample."""
    evolution = sides[0]
    length = evolution.dimension**evolution.qubits
    dense_bytes = length * evolution.start.itemsize
    engines: list[Engine] = []
    if wanted != "chain" and dense_bytes <= STATE_BYTES:
        engines.append(DenseEngine(sides, samples))
    needs = f"{memory(dense_bytes)} as a dense vector"
    if wanted == "chain" or (wanted is None and length > _ALWAYS_DENSE):
        chain = ChainEngine(sides, pairs)
        needs += f" and at least {memory(chain.sample_bytes)} as a chain"
        if chain.sample_bytes <= STATE_BYTES:
            engines.append(chain)
    if not engines:
        other = "" if evolution.pure else "no noise, "
        raise InputError(
            f"One sample of this {evolution.qubits}-qubit map needs {needs}; the local simulator "
            f"holds {memory(STATE_BYTES)}. Use fewer qubits or repetitions, linear entanglement, "
            f"{other}or try the aer backend, which is slower but holds a little more."
        )
    return engines
