"""A circuit as fused blocks, and how much entanglement each block can carry along a line.

Everything here works on sites of any `dimension`: 2 for amplitudes, 4 for Pauli coefficients.
Matrices have the samples on their last axis.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TypeAlias

import numpy as np

from qjobs.arrays import Array
from qjobs.circuits.expressions import formula, inputs_of
from qjobs.circuits.gates import KINDS, Gate

# A gate's matrix, given the inputs with shape (features, samples).
Operator: TypeAlias = Callable[[Gate, Array], Array]

# Entries of order one that differ by less than this differ by rounding alone.
_ROUNDING = 1e-14
# From this size on, one BLAS call for each sample beats arithmetic across them (by trial).
_WORTH_BLAS = 8


@dataclass(frozen=True)
class FusedGates:
    """Consecutive gates on one qubit, or on one pair. `qubits` ascend."""

    qubits: tuple[int, ...]
    gates: tuple[Gate, ...]

    def matrix(self, operator: Operator, inputs: Array, dimension: int) -> Array:
        """The product of the gates' matrices, with the lower qubit the most significant."""
        size = dimension ** len(self.qubits)
        product = None
        for gate in self.gates:
            matrix = operator(gate, inputs)
            if gate.qubits[0] > gate.qubits[-1]:
                matrix = exchanged(matrix, dimension)
            if product is not None:
                above = dimension ** self.qubits.index(min(gate.qubits))
                stacked = product.reshape(above, len(matrix), -1, product.shape[-1])
                matrix = act(matrix, stacked).reshape(size, size, -1)
            product = matrix
        assert product is not None
        return product


@dataclass(frozen=True)
class ProductSum:
    """A two-qubit block as a sum of `rank` products, exactly, whatever its parameters are.

    One qubit's factors are constant. The other's are rows of the block's own matrix, so zeros in
    the gates stay zeros in the factors.
    """

    constant: Array
    rows: list[int]
    constant_first: bool

    @property
    def rank(self) -> int:
        return len(self.rows)

    def factors(self, matrix: Array) -> tuple[Array, Array]:
        """The lower and the upper qubit's factors, each (rank, dimension, dimension, samples)."""
        dimension = self.constant.shape[1]
        varying = _by_qubit(matrix, dimension, self.constant_first)[self.rows]
        varying = varying.reshape(self.rank, dimension, dimension, -1)
        return (self.constant, varying) if self.constant_first else (varying, self.constant)


@dataclass(frozen=True)
class Pattern:
    """The form of a block's unitary.

    Attributes:
        targets: The basis state that each one goes to. Empty if any goes to a superposition.
        turns: Whether it has entries other than 0 and 1.
        real: Whether all its entries are real.
    """

    targets: tuple[int, ...]
    turns: bool
    real: bool


def unitary(gate: Gate, inputs: Array) -> Array:
    """The noiseless `Operator`."""
    return KINDS[gate.name].matrix(*[formula(param)(inputs) for param in gate.params])


def act(matrix: Array, tensor: Array) -> Array:
    """Apply (rows, columns, samples) to the second axis of (left, columns, right, samples)."""
    if matrix.shape[1] < _WORTH_BLAS:
        return np.asarray(np.einsum("ij...,ljr...->lir...", matrix, tensor, order="C"))
    left, columns, right, samples = tensor.shape
    by_sample = tensor.transpose(3, 1, 0, 2).reshape(samples, columns, left * right)
    product = np.ascontiguousarray(matrix.transpose(2, 0, 1)) @ np.ascontiguousarray(by_sample)
    return np.asarray(product.reshape(-1, len(matrix), left, right).transpose(2, 1, 3, 0))


def exchanged(matrix: Array, dimension: int) -> Array:
    """A two-qubit matrix with its qubits in the other order."""
    by_qubit = matrix.reshape(dimension, dimension, dimension, dimension, -1)
    return by_qubit.transpose(1, 0, 3, 2, 4).reshape(matrix.shape)


def fuse(gates: Iterable[Gate]) -> list[FusedGates]:
    """Group gates into blocks. A pair's block starts and ends with a gate on both qubits."""
    groups: list[list[Gate]] = []
    waiting: dict[int, list[Gate]] = {}
    latest: dict[int, list[Gate]] = {}
    for gate in gates:
        if len(gate.qubits) == 1:
            waiting.setdefault(gate.qubits[0], []).append(gate)
            continue
        a, b = gate.qubits
        singles = [waiting.pop(qubit) for qubit in (a, b) if qubit in waiting]
        if a in latest and latest[a] is latest.get(b):
            latest[a] += [*(single for run in singles for single in run), gate]
        else:
            latest[a] = latest[b] = [gate]
            groups += [*singles, latest[a]]
    groups += waiting.values()
    return [FusedGates(tuple(sorted(group[0].qubits)), tuple(group)) for group in groups]


def splits(
    blocks: Iterable[FusedGates], operator: Operator, dimension: int, *, uniform: bool = True
) -> Iterator[tuple[FusedGates, ProductSum]]:
    """Each two-qubit block with its split. `uniform` says that every qubit has the same noise."""
    known: dict[FusedGates, ProductSum] = {}
    for block in blocks:
        if len(block.qubits) == 2:
            general, inputs = _generalised(block, (0, 1) if uniform else block.qubits)
            if general not in known:
                matrix = _probed(general, inputs, operator, dimension)
                options = [_split(matrix, dimension, first) for first in (True, False)]
                known[general] = min(options, key=lambda split: split.rank)
            yield block, known[general]


def widen(bonds: list[int], pair: Sequence[int], rank: int, dimension: int) -> None:
    """Update `bonds` (bond q is on the left of qubit q) for a block of `rank` on `pair`."""
    cuts = range(pair[0] + 1, pair[1] + 1)
    for cut in cuts:
        bonds[cut] = min(bonds[cut] * rank, bonds[cut - 1] * dimension)
    for cut in reversed(cuts):
        bonds[cut] = min(bonds[cut], bonds[cut + 1] * dimension)


@lru_cache(maxsize=2**12)
def pattern(block: FusedGates) -> Pattern:
    """What holds for the block's unitary, whatever the inputs are."""
    general, inputs = _generalised(block, tuple(range(len(block.qubits))))
    if general != block:
        return pattern(general)  # Blocks that differ only in qubits and inputs share one probe.
    matrix = _probed(general, inputs, unitary, 2)
    used = (np.abs(matrix) > _ROUNDING).any(axis=2)
    return Pattern(
        targets=tuple(used.argmax(axis=0).tolist()) if used.sum() == len(matrix) else (),
        turns=bool(np.abs(matrix[used] - 1).max() > _ROUNDING),
        real=not matrix.imag.any(),
    )


def _probed(block: FusedGates, inputs: int, operator: Operator, dimension: int) -> Array:
    """The block's matrices at random parameters, which almost surely span all its matrices."""
    probes = np.random.default_rng(0).uniform(0, 4 * np.pi, (inputs, 2 * dimension**2))
    return block.matrix(operator, probes, dimension)


def _generalised(block: FusedGates, qubits: tuple[int, ...]) -> tuple[FusedGates, int]:
    """The block moved to `qubits`, with an input of its own for each varying parameter."""
    gates, inputs = [], 0
    for gate in block.gates:
        params = []
        for param in gate.params:
            if inputs_of(param):
                param = f"x{inputs}"
                inputs += 1
            params.append(param)
        moved = tuple(qubits[block.qubits.index(qubit)] for qubit in gate.qubits)
        gates.append(replace(gate, qubits=moved, params=tuple(params)))
    return FusedGates(qubits, tuple(gates)), inputs


def _by_qubit(matrix: Array, dimension: int, lower_first: bool) -> Array:
    """Rearrange so that rows index one qubit's operator, and columns the other's."""
    order = (0, 2, 1, 3, 4) if lower_first else (1, 3, 0, 2, 4)
    by_qubit = matrix.reshape(dimension, dimension, dimension, dimension, -1)
    return by_qubit.transpose(order).reshape(matrix.shape)


def _split(matrix: Array, dimension: int, constant_first: bool) -> ProductSum:
    """Find the rows that span all others, by Gaussian elimination with complete pivoting."""
    rest = _by_qubit(matrix, dimension, constant_first).reshape(dimension**2, -1)
    rows, columns = [], []
    while np.abs(rest).max() > _ROUNDING:
        row, column = np.unravel_index(np.abs(rest).argmax(), rest.shape)
        rows.append(int(row))
        columns.append(rest[:, column] / rest[row, column])
        rest = rest - np.outer(columns[-1], rest[row])
        rest[row] = 0
    spanning = np.array(columns)
    constant = np.linalg.solve(spanning[:, rows], spanning)
    constant[np.abs(constant) < _ROUNDING] = 0
    return ProductSum(constant.reshape(-1, dimension, dimension, 1), rows, constant_first)
