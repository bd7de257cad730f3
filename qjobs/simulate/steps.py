"""The passes that the dense engine makes over vectors of shape (samples, length).

A vector has an axis for each qubit that has joined it. Sizes and times in this file come from
trial. They affect speed, and results only by rounding.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeAlias

import numpy as np

from qjobs.arrays import Array
from qjobs.circuits.fusion import FusedGates, act, exchanged, pattern
from qjobs.simulate.evolution import Evolution

# A block's matrix for a batch of samples, with shape (rows, columns, samples or 1).
Matrices: TypeAlias = Callable[[FusedGates], Array]

_CALL_SECONDS = 1.5e-7  # Of one call to BLAS.
_PASS_SECONDS = 5e-11  # To read or write a byte.
_FLOP_SECONDS = 2.7e-11
_ENTRY_SECONDS = 8e-9  # To work out an entry of a step's own matrix.


class Step(Protocol):
    """One pass.

    Attributes:
        seconds: The predicted time for a sample.
        entries: How many numbers `operand` gives for a sample.
    """

    seconds: float
    entries: int

    def operand(self, matrices: Matrices) -> Array:
        """What `apply` needs to know of each sample, with shape (samples or 1, ...)."""

    def apply(self, vectors: Array, operand: Array, spare: Array) -> Array:
        """The new vectors, written at the start of the flat array `spare`."""


@dataclass(frozen=True)
class Program:
    """Steps that grow a vector from the number 1, and the qubits of its axes at the end."""

    steps: Sequence[Step]
    order: Sequence[int]

    @property
    def seconds(self) -> float:
        return sum(step.seconds for step in self.steps)

    def run(self, operands: Sequence[Array], out: Array, spare: Array) -> Array:
        """The vectors of the samples of `operands`, in the flat array `out`."""
        vectors = np.ones((len(operands[0]), 1), out.dtype)
        for index, (step, operand) in enumerate(zip(self.steps, operands, strict=True)):
            vectors = step.apply(vectors, operand, out if (len(operands) - index) % 2 else spare)
        return vectors


class Multiply:
    """One matrix on neighbouring axes, in which qubits may also join and change places.

    Args:
        order: The qubits of the vector's axes before the step.
        window: The axes that are replaced.
        outputs: The qubits that replace them. Those that are new start in their first state.
        singles: The one-qubit gates that come first, by qubit.
        blocks: The two-qubit blocks that follow.
    """

    def __init__(
        self,
        evolution: Evolution,
        order: Sequence[int],
        window: slice,
        outputs: Sequence[int],
        singles: Mapping[int, FusedGates],
        blocks: Sequence[FusedGates] = (),
    ) -> None:
        self._start, self._dimension = evolution.start, evolution.dimension
        self._inputs, self._outputs, self._blocks = list(order[window]), list(outputs), blocks
        self._singles = {qubit: singles[qubit] for qubit in outputs if qubit in singles}
        self._left, right, rows, columns = (
            self._dimension**axes
            for axes in (window.start, len(order) - window.stop, len(outputs), len(self._inputs))
        )
        self.entries = rows * columns
        lines = self._left * right
        # A real matrix acts alike on real and imaginary parts, in half the time.
        self._real = not evolution.pure or (
            min(right, columns) > 1
            and all(pattern(each).real for each in (*self._singles.values(), *blocks))
        )
        flops = self._start.itemsize // (4 if self._real else 2)
        self.seconds = (
            _CALL_SECONDS * (self._left if right > 1 else 1)
            + _PASS_SECONDS * lines * (rows + columns) / 2 * self._start.itemsize
            + _FLOP_SECONDS * lines * self.entries * flops
            + _ENTRY_SECONDS * self.entries * (1 + len(blocks))
        )

    def operand(self, matrices: Matrices) -> Array:
        dimension, blocks = self._dimension, self._blocks
        joining = [qubit for qubit in self._outputs if qubit not in self._inputs]
        qubits = joining + self._inputs
        if len(qubits) == 2 and blocks and not (joining or self._singles):
            first = matrices(blocks[0])  # Spares a product with the identity.
            matrix = first if qubits[0] < qubits[1] else exchanged(first, dimension)
            blocks = blocks[1:]
        else:
            matrix = np.ones((1, 1, 1))
            for qubit in qubits:
                factor = self._factor(qubit, matrices)
                product = matrix[:, None, :, None] * factor[None, :, None, :]
                matrix = product.reshape(len(matrix) * dimension, -1, product.shape[-1])
        columns = matrix.shape[1]
        for block in blocks:
            order = [*block.qubits, *(qubit for qubit in qubits if qubit not in block.qubits)]
            front = _reordered(matrix, dimension, qubits, order)
            acted = act(matrices(block), front.reshape(1, dimension**2, -1, front.shape[-1]))
            matrix, qubits = acted.reshape(len(matrix), columns, -1), order
        matrix = _reordered(matrix, dimension, qubits, self._outputs).transpose(2, 0, 1)
        if self._real:
            return np.ascontiguousarray(matrix.real)
        return np.ascontiguousarray(matrix, complex)

    def apply(self, vectors: Array, operand: Array, spare: Array) -> Array:
        samples, rows, columns = operand.shape
        before = vectors.reshape(samples, self._left, columns, -1)
        result = spare[: vectors.size // columns * rows].reshape(samples, -1)
        after = result.reshape(samples, self._left, rows, -1)
        if columns == 1:
            np.multiply(operand[:, None], before, out=after)
        elif before.shape[3] == 1:
            np.matmul(before[..., 0], operand.mT, out=after[..., 0])
        else:
            np.matmul(operand[:, None], before.view(operand.dtype), out=after.view(operand.dtype))
        return result

    def _factor(self, qubit: int, matrices: Matrices) -> Array:
        """A qubit's matrix before the blocks, or its state as one column if it joins here."""
        single = self._singles.get(qubit)
        if qubit in self._inputs:
            return matrices(single) if single else np.eye(self._dimension)[:, :, None]
        start = self._start[qubit].reshape(1, -1, 1, 1)
        return np.asarray((act(matrices(single), start) if single else start)[0])


class Reorder:
    """Puts the axes of the qubits `order` in the order `wanted`."""

    entries = 0

    def __init__(self, evolution: Evolution, order: Sequence[int], wanted: Sequence[int]) -> None:
        self._shape = (-1, *[evolution.dimension] * len(order))
        self._axes = (0, *(1 + order.index(qubit) for qubit in wanted))
        self.seconds = 1.3e-10 * evolution.start.itemsize * evolution.dimension ** len(order)

    def operand(self, matrices: Matrices) -> Array:
        return np.empty((1, 0))

    def apply(self, vectors: Array, operand: Array, spare: Array) -> Array:
        result = spare[: vectors.size].reshape(vectors.shape)
        result.reshape(self._shape)[:] = vectors.reshape(self._shape).transpose(self._axes)
        return result


def join(
    evolution: Evolution, order: Sequence[int], qubits: list[int], singles: Mapping[int, FusedGates]
) -> list[Step]:
    """Steps that put `qubits`, each after its own gates, before the axes `order`."""
    return [
        Multiply(evolution, [*qubits[at + 4 :], *order], slice(0, 0), qubits[at : at + 4], singles)
        for at in reversed(range(0, len(qubits), 4))
    ]


def _reordered(matrix: Array, dimension: int, qubits: list[int], wanted: list[int]) -> Array:
    """A matrix whose rows run over `qubits`, with rows that run over `wanted`."""
    by_qubit = matrix.reshape(*[dimension] * len(qubits), *matrix.shape[1:])
    return by_qubit.transpose(*map(qubits.index, wanted), -2, -1).reshape(matrix.shape)
