"""A run of gates that only move amplitudes and turn their phases, as two passes.

Every permutation of two bits is affine. So after any number of such gates, each qubit holds a
parity of the bits of the first index, and the phase is a sum of terms ±angle, each with the sign
of one parity. A parity is a mask over the index, in which qubit 0 is the highest bit.

Sizes and times in this file come from trial. They affect speed, and results only by rounding.
"""

from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np

from qjobs.arrays import Array, Floats, Ints
from qjobs.circuits.fusion import FusedGates, pattern
from qjobs.simulate.steps import Matrices, Step

_DIRECT_BITS = 5  # Up to here, a table of phases comes straight from sines and cosines.


def phase_steps(blocks: Sequence[FusedGates], qubits: int) -> Iterator[Step]:
    """The steps of `blocks`, none of which makes superpositions."""
    wires, turning = _Wires(qubits), []
    for block in blocks:
        if pattern(block).turns:
            turning.append((block, wires.parities(block.qubits)))
        wires.permute(block.qubits, pattern(block).targets)
    if turning:
        yield _Turn(turning, qubits)
    if wires.masks != _Wires(qubits).masks:
        sources = _Wires(qubits)
        for block in reversed(blocks):
            targets = pattern(block).targets
            sources.permute(block.qubits, tuple(map(targets.index, range(len(targets)))))
        yield _Permute(sources.masks)


class _Wires:
    """The parity that each qubit holds. One more bit, above the index's own, negates it."""

    def __init__(self, qubits: int) -> None:
        self.masks = [1 << bit for bit in reversed(range(qubits))]

    def parities(self, qubits: Sequence[int]) -> list[int]:
        """The parity of each subset of `qubits`, with the first as the subset's highest bit."""
        masks = [0]
        for qubit in reversed(qubits):
            masks += [mask ^ self.masks[qubit] for mask in masks]
        return masks

    def permute(self, qubits: Sequence[int], targets: tuple[int, ...]) -> None:
        """Follow a gate that sends the state i of `qubits` to `targets[i]`."""
        parities, bits = self.parities(qubits), [1 << at for at in range(len(qubits))]
        for qubit, bit in zip(reversed(qubits), bits, strict=True):
            subset = sum(source for source in bits if (targets[source] ^ targets[0]) & bit)
            self.masks[qubit] = parities[subset] ^ (bool(targets[0] & bit) << len(self.masks))


class _Turn:
    """Multiplies each amplitude by its phase. Each block comes with its qubits' `parities`."""

    def __init__(self, blocks: Sequence[tuple[FusedGates, list[int]]], qubits: int) -> None:
        self._blocks = [
            (block, (np.array(pattern(block).targets), np.arange(len(parities))))
            for block, parities in blocks
        ]
        masks = np.array([mask for _, parities in blocks for mask in parities])
        terms, self._terms = np.unique(masks % 2**qubits, return_inverse=True)
        self._signs = np.where(masks >> qubits, -1, 1)[:, None]
        self._sizes = np.array([len(parities) for _, parities in blocks for _ in parities])
        self._table = _Table({mask: at for at, mask in enumerate(terms.tolist())}, qubits)
        self.entries = len(masks)
        self.seconds = self._table.seconds + 1e-9 * 2**qubits + 1e-7 * len(blocks)

    def operand(self, matrices: Matrices) -> Array:
        """(samples or 1, terms): the angles, by a Walsh transform of each block's own phases."""
        found = [matrices(block)[nonzero] for block, nonzero in self._blocks]
        samples = max(each.shape[1] for each in found)
        entries = [each.repeat(samples // each.shape[1], axis=1) for each in found]
        shares = np.angle(np.concatenate(entries))
        for bits in (1, 2):
            rows = self._sizes == 2**bits
            by_block = shares[rows].reshape(-1, 2**bits, samples)
            shares[rows] = (_signs(bits) @ by_block / 2**bits).reshape(-1, samples)
        angles = np.zeros((self._terms.max() + 1, samples))
        np.add.at(angles, self._terms, shares * self._signs)
        return angles.T

    def apply(self, vectors: Array, operand: Array, spare: Array) -> Array:
        result = self._table.phases(operand, spare[: vectors.size].reshape(vectors.shape))
        result *= vectors
        return result


class _Table:
    """The phase at each index of `bits` bits, mostly as products of smaller tables.

    `terms` gives each mask's column among the angles.
    """

    def __init__(self, terms: dict[int, int], bits: int) -> None:
        self._size, half = 1 << bits, bits // 2
        self._parts: tuple[_Table, _Table] | None = None
        self.seconds = 3e-8 * self._size
        if bits <= _DIRECT_BITS:
            self._columns, self._signs = list(terms.values()), _signs(bits)[list(terms)]
            return
        self._separable = not any(mask >> half and mask % 2**half for mask in terms)
        cut = half if self._separable else bits - 1
        low = _Table({mask: at for mask, at in terms.items() if not mask >> cut}, cut)
        high = {mask: at for mask, at in terms.items() if mask >> cut}
        if self._separable:
            self._parts = low, _Table({mask >> cut: at for mask, at in high.items()}, bits - cut)
        else:
            self._parts = low, _Table({mask % 2**cut: at for mask, at in high.items()}, cut)
        self.seconds = 1e-9 * self._size + sum(part.seconds for part in self._parts)

    def phases(self, angles: Floats, out: Array | None = None) -> Array:
        """(samples, 2**bits), from angles (samples, terms)."""
        out = np.empty((len(angles), self._size), complex) if out is None else out
        if self._parts is None:
            np.exp(1j * (angles[:, self._columns] @ self._signs), out=out)
            return out
        low, high = self._parts
        if self._separable:
            grid = out.reshape(len(out), high._size, low._size)
            np.multiply(high.phases(angles)[:, :, None], low.phases(angles)[:, None], out=grid)
        else:
            # The terms of the highest bit turn one way where it is 0, and back where it is 1.
            zero, one = out[:, : low._size], out[:, low._size :]
            common = low.phases(angles)
            np.conjugate(high.phases(angles, zero), out=one)
            zero *= common
            one *= common
        return out


class _Permute:
    """Takes each amplitude from the index whose bits are the parities `masks` of its own."""

    entries = 0

    def __init__(self, masks: Sequence[int]) -> None:
        self._masks = np.array(masks)
        self.seconds = 2.5e-9 * 2 ** len(masks)

    def operand(self, matrices: Matrices) -> Array:
        return np.empty((1, 0))

    def apply(self, vectors: Array, operand: Array, spare: Array) -> Array:
        size, half = vectors.shape[1], 1 << len(self._masks) // 2
        high, low = np.arange(size, 2 * size, half), np.arange(half)
        sources = (self._sources(high)[:, None] ^ self._sources(low)).ravel()
        # Every source is in range, and NumPy's default mode would buffer the result.
        return vectors.take(sources, 1, spare[: vectors.size].reshape(vectors.shape), mode="clip")

    def _sources(self, indices: Ints) -> Array:
        bits = np.bitwise_count(indices[:, None] & self._masks) & 1
        return np.asarray(bits @ (1 << np.arange(len(self._masks))[::-1]))


@cache
def _signs(bits: int) -> Floats:
    """[mask, index]: 1 where the parity is even, and -1 where it is odd."""
    indices = np.arange(2**bits)
    return np.asarray(1.0 - 2.0 * (np.bitwise_count(indices[:, None] & indices) & 1))
