"""The dense engine: whole vectors, for any circuit that is narrow enough.

One-qubit gates are folded into two-qubit blocks, and a qubit joins the vector only when a block
first needs it, so most blocks of a shallow circuit act on a small vector. A tile of the kernel
is then a matrix product.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from qjobs.arrays import Array, Floats
from qjobs.circuits import Gate
from qjobs.circuits.fusion import FusedGates, act, exchanged
from qjobs.simulate.engine import BATCH, batch_size, draw, probabilities
from qjobs.simulate.evolution import Evolution

# Sizes and times in this file come from trial. They affect speed, and results only by rounding.
_CACHE_BYTES = 2**19
_BATCH_BYTES = 2**24
# Up to this length, passes over the result cost more than the multiplications that they save.
_SHORT_VECTOR = 64


@dataclass(frozen=True)
class _Step:
    """Add the qubits `joining` as leading axes, move two `axes` to the front, apply `block`."""

    joining: list[int]
    axes: list[int]
    block: FusedGates | None
    upper_first: bool = False


class DenseEngine:
    """An `Engine` that holds a complex vector as its real parts, then its imaginary parts."""

    name = "dense"

    def __init__(self, evolutions: Sequence[Evolution]) -> None:
        self._evolutions = evolutions
        self._plans = [_plan(evolution) for evolution in evolutions]
        evolution, (_, steps, self._order) = evolutions[0], self._plans[0]
        self._pure, self._size = evolution.pure, int(evolution.dimension**evolution.qubits)
        self.sample_bytes = self._size * evolution.start.itemsize
        matrix_bytes = len(steps) * evolution.dimension**4 * evolution.start.itemsize
        self.batch = batch_size(_BATCH_BYTES, self.sample_bytes + matrix_bytes, BATCH)
        widths = np.cumsum([len(step.joining) for step in steps]).clip(max=100)
        self.sample_seconds = float(np.sum(4e-9 * float(evolution.dimension) ** widths + 1e-6))

    def pair_seconds(self, pairs: int) -> float:
        return pairs * self._size * (1.6e-10 if self._pure else 5.5e-11)

    def evolve(self, side: int, inputs: Floats) -> Array:
        evolution, (leading, steps, _) = self._evolutions[side], self._plans[side]
        samples, dimension = inputs.shape[1], evolution.dimension

        def by_sample(matrix: Array) -> Array:
            stack = np.ascontiguousarray(matrix.transpose(2, 0, 1))
            return np.broadcast_to(stack, (samples, *stack.shape[1:]))

        factors = []
        for qubit, start in enumerate(evolution.start):
            vector = start.reshape(1, -1, 1, 1)
            if qubit in leading:
                vector = act(evolution.matrix(leading[qubit], inputs), vector)
            factors.append(by_sample(vector[0]))
        matrices = []
        for step in steps:
            if step.block:
                matrix = evolution.matrix(step.block, inputs)
                matrix = exchanged(matrix, dimension) if step.upper_first else matrix
                matrices.append(by_sample(_compact(matrix)))

        result = np.empty((samples, self.sample_bytes // 8))
        together = batch_size(_CACHE_BYTES, self.sample_bytes, samples)
        for first in range(0, samples, together):
            part = slice(first, first + together)
            vectors = _run(steps, [f[part] for f in factors], [m[part] for m in matrices])
            if self._pure:
                result[part, : self._size], result[part, self._size :] = vectors.real, vectors.imag
            else:
                result[part] = vectors
        return result

    def overlaps(self, states: Array, effects: Array) -> Floats:
        if not self._pure:
            return np.asarray(states @ effects.T)
        (a, b), (c, d) = np.hsplit(states, 2), np.hsplit(effects, 2)
        if self._size <= _SHORT_VECTOR:
            parts = np.block([[a, b], [b, -a]]) @ effects.T
            parts *= parts
            parts[: len(a)] += parts[len(a) :]
            return np.asarray(parts[: len(a)])
        # Gauss's trick: a complex product from three real ones.
        real, other, imaginary = a @ c.T, b @ d.T, (a + b) @ (c - d).T
        imaginary -= real
        imaginary += other
        real += other
        real *= real
        imaginary *= imaginary
        real += imaginary
        return np.asarray(real)

    def distribution(self, states: Array, readers: Array) -> Floats:
        samples = len(states)
        values = states[:, : self._size] + 1j * states[:, self._size :] if self._pure else states
        for qubit in self._order:
            # Each step moves the leading axis to the end, so the axes end in their first order.
            values = values.reshape(samples, readers.shape[2], -1).mT @ readers[qubit].T
        values = probabilities(values).reshape(samples, *[2] * len(readers))
        return values.transpose(0, *1 + np.argsort(self._order)).reshape(samples, -1)

    def amplitudes(self, states: Array) -> Array:
        """Pure states as complex vectors, with qubit 0 the most significant bit."""
        values = states[:, : self._size] + 1j * states[:, self._size :]
        by_qubit = values.reshape(len(states), *[2] * len(self._order))
        return by_qubit.transpose(0, *1 + np.argsort(self._order)).reshape(len(states), -1)

    def marginals(self, states: Array, readers: Array) -> Floats:
        rest, ones = self.distribution(states, readers), []
        for _ in readers:
            zero, one = np.hsplit(rest, 2)
            ones.append(one.sum(axis=1))
            rest = zero + one
        return np.stack(ones, axis=1)

    def sample(self, states: Array, readers: Array, shots: int, rng: np.random.Generator) -> Array:
        return draw(self.distribution(states, readers), shots, rng)


def _plan(evolution: Evolution) -> tuple[dict[int, FusedGates], list[_Step], list[int]]:
    """Each qubit's gates before its first block, the steps, and the final order of the axes."""
    leading: dict[int, FusedGates] = {}
    groups: list[tuple[int, tuple[int, ...], list[Gate]]] = []
    latest: dict[int, tuple[int, tuple[int, ...], list[Gate]]] = {}
    for block in evolution.blocks:
        qubit = block.qubits[0]
        if len(block.qubits) == 2:
            # The highest qubit in a block's past: doing low ones first keeps the vector small.
            reach = max(latest[q][0] if q in latest else q for q in block.qubits)
            groups.append((reach, block.qubits, list(block.gates)))
            latest |= dict.fromkeys(block.qubits, groups[-1])
        elif qubit in latest:
            latest[qubit][2].extend(block.gates)
        else:
            leading[qubit] = block

    steps: list[_Step] = []
    order: list[int] = []
    for _, pair, gates in sorted(groups, key=lambda group: group[0]):
        joining = [qubit for qubit in pair if qubit not in order]
        order[:0] = joining[::-1]
        axes = sorted(order.index(qubit) for qubit in pair)
        order[:0] = [order.pop(axes[1]), order.pop(axes[0])][::-1]
        steps.append(_Step(joining, axes, FusedGates(pair, tuple(gates)), order[0] > order[1]))
    unentangled = [qubit for qubit in range(evolution.qubits) if qubit not in latest]
    return leading, [*steps, _Step(unentangled, [], None)], unentangled[::-1] + order


def _compact(matrix: Array) -> Array:
    """A diagonal matrix as one column, which is cheaper to apply; any other as it is."""
    if matrix[~np.eye(len(matrix), dtype=bool)].any():
        return matrix
    return matrix.diagonal().T[:, None]


def _run(steps: list[_Step], factors: list[Array], matrices: list[Array]) -> Array:
    samples, dimension, _ = factors[0].shape
    vectors = np.ones((samples, 1), factors[0].dtype)
    for index, step in enumerate(steps):
        for qubit in step.joining:
            vectors = factors[qubit] * vectors.reshape(samples, 1, -1)
        if step.block:
            first, second = step.axes
            between = dimension ** (second - first - 1)
            apart = vectors.reshape(samples, dimension**first, dimension, between, dimension, -1)
            front = apart.transpose(0, 2, 4, 1, 3, 5).reshape(samples, dimension**2, -1)
            matrix = matrices[index]
            vectors = matrix * front if matrix.shape[2] == 1 else matrix @ front
    return vectors.reshape(samples, -1)
