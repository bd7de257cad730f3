"""The dense engine: whole vectors, for any circuit that is narrow enough.

A circuit becomes a program of passes over the vector, block by block or layer by layer, whichever
is predicted to be faster. A tile of the kernel is then a matrix product.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from qjobs.arrays import Array, Floats
from qjobs.simulate.by_blocks import by_blocks
from qjobs.simulate.by_layers import by_layers
from qjobs.simulate.engine import BATCH, batch_size, draw, probabilities
from qjobs.simulate.evolution import Evolution
from qjobs.simulate.steps import Program
from qjobs.threads import in_parallel

# Sizes and times in this file come from trial. They affect speed, and results only by rounding.
_CACHE_BYTES = 2**22
_BATCH_BYTES = 2**24
# Up to this length, passes over the result cost more than the multiplications that they save.
_SHORT_VECTOR = 64
# Longer vectors are multiplied in stretches of this length, which the cores share.
_STRETCH = 2**12
_KEPT_MATRICES = 2**10  # Of a batch's blocks, since layers often repeat.
_PLANNING_SECONDS = 4e-5  # For each gate, to plan the layers and find their matrices.


class DenseEngine:
    """An `Engine` that holds a complex vector as its real parts, then its imaginary parts.

    The number of `samples` decides only how much planning is worth its time.
    """

    name = "dense"

    def __init__(self, evolutions: Sequence[Evolution], samples: int) -> None:
        self._evolutions = evolutions
        self._programs = [_program(evolution, samples) for evolution in evolutions]
        evolution, program = evolutions[0], self._programs[0]
        self._order = program.order
        self._pure, self._size = evolution.pure, int(evolution.dimension**evolution.qubits)
        self.sample_bytes = self._size * evolution.start.itemsize
        operand_bytes = sum(step.entries for step in program.steps) * evolution.start.itemsize
        self.batch = batch_size(_BATCH_BYTES, max(self.sample_bytes, operand_bytes), BATCH)
        self.sample_seconds = program.seconds + 2e-10 * self.sample_bytes
        self.uses_all_cores = self._size > 2 * _STRETCH

    def pair_seconds(self, pairs: int) -> float:
        return pairs * self._size * (1.6e-10 if self._pure else 5.5e-11)

    def evolve(self, side: int, inputs: Floats) -> Array:
        evolution, program = self._evolutions[side], self._programs[side]
        samples = inputs.shape[1]
        matrices = lru_cache(_KEPT_MATRICES)(lambda block: evolution.matrix(block, inputs))
        operands = [step.operand(matrices) for step in program.steps]
        operands = [np.broadcast_to(each, (samples, *each.shape[1:])) for each in operands]
        matrices.cache_clear()

        result = np.empty((samples, self.sample_bytes // 8))
        together = batch_size(_CACHE_BYTES, self.sample_bytes, samples)
        spare = np.empty(together * self._size, evolution.start.dtype)
        for first in range(0, samples, together):
            part = slice(first, first + together)
            own, rows = [operand[part] for operand in operands], result[part]
            if self._pure:
                vectors = program.run(own, out=spare, spare=rows.ravel().view(complex))
                rows[:, : self._size], rows[:, self._size :] = vectors.real, vectors.imag
            else:
                program.run(own, out=rows.ravel(), spare=spare)
        return result

    def overlaps(self, states: Array, effects: Array) -> Floats:
        def products(start: int) -> list[Array]:
            stretch = slice(start, start + _STRETCH)
            if not self._pure:
                return [states[:, stretch] @ effects[:, stretch].T]
            rows, columns = (
                each.reshape(len(each), 2, -1)[:, :, stretch] for each in (states, effects)
            )
            return _complex_products(rows, rows if states is effects else columns)

        starts = range(0, self._size, _STRETCH)
        totals, *others = in_parallel(products, starts, only_if=self.uses_all_cores)
        for parts in others:
            for total, part in zip(totals, parts, strict=True):
                total += part
        if not self._pure:
            return totals[0]
        real, imaginary = totals
        real *= real
        imaginary *= imaginary
        real += imaginary
        return real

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


def _program(evolution: Evolution, samples: int) -> Program:
    programs = [by_blocks(evolution)]
    planning = _PLANNING_SECONDS * sum(len(block.gates) for block in evolution.blocks)
    if evolution.pure and samples * programs[0].seconds > planning:
        programs.append(by_layers(evolution))
    return min(programs, key=lambda program: program.seconds)


def _complex_products(rows: Array, columns: Array) -> list[Array]:
    """The inner products' real and imaginary parts, from vectors (samples, 2 parts, length)."""
    (a, b), (c, d) = rows.swapaxes(0, 1), columns.swapaxes(0, 1)
    if a.shape[1] <= _SHORT_VECTOR:
        return np.vsplit(np.block([[a, b], [b, -a]]) @ columns.reshape(len(c), -1).T, 2)
    real, other = a @ c.T, b @ d.T
    if rows is columns:
        mixed = b @ a.T
        imaginary = mixed - mixed.T
    else:
        # Gauss's trick: a complex product from three real ones.
        imaginary = (a + b) @ (c - d).T
        imaginary -= real
        imaginary += other
    real += other
    return [real, imaginary]
