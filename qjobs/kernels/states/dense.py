"""States given amplitude by amplitude. NumPy alone, so nothing waits for a compiler.

Every product is a stack of one small product a sample. One large product would be rounded
differently for different batches, and a sample's fit must not depend on the others.
"""

from collections.abc import Iterable
from functools import reduce
from typing import Any

import numpy as np

from qjobs.arrays import Array, Bools, Floats, Ints
from qjobs.kernels.evidence import Histograms
from qjobs.kernels.states.paulis import BRAS, WINDOW, as_number, axes_of

WHOLE_QUBITS = 4  # Chosen by trial: above it, a change of basis is cheaper done half by half.
# The 32nd power in all, which leaves a thousandth of an eigenvector of 0.8 times the first value.
_SQUARINGS, _POWER_STEPS = 3, 3


class DenseModel:
    """How well vectors, (n, 2**qubits), explain counts.

    Their bits flip as the histograms' `misreads` say, or else with chance `readout`.
    """

    def __init__(self, histograms: Histograms, readout: float) -> None:
        axes = axes_of(histograms.bases)
        bases, self._qubits = axes.shape
        size = 2**self._qubits
        cells = histograms.sample.astype(np.int64) * bases + histograms.basis
        cells = cells * size + as_number(histograms.bits, 2)
        seen = np.bincount(cells, histograms.count, histograms.samples * bases * size)
        seen = seen.reshape(histograms.samples, -1)
        self.parameters = 2 * size - 2
        self._axes = axes
        self._shares = seen / seen.sum(axis=1, keepdims=True)
        half = self._qubits // 2 if self._qubits > WHOLE_QUBITS else self._qubits
        self._head = np.concatenate([_product(BRAS[basis[:half]]) for basis in axes])
        self._tails = np.array([_product(BRAS[basis[half:]]).T for basis in axes])
        misreads = histograms.misreads
        self._readout = (
            _EvenReadout(readout, self._qubits) if misreads is None else _CellReadout(misreads)
        )

    def product(self, qubit_states: Array) -> Array:
        """Return unentangled states, given each qubit's own, shape (n, qubits, 2)."""
        states: Array = qubit_states[:, 0]
        for q in range(1, self._qubits):
            states = (states[:, :, None] * qubit_states[:, q, None]).reshape(len(states), -1)
        return self.from_vectors(states)

    def inverted(self) -> Array:
        """Estimate density matrices by linear inversion, on `WHOLE_QUBITS` at most."""
        size = 2**self._qubits
        signs = _product([[[1, 1], [1, -1]]] * self._qubits)
        # A basis shows a Pauli string for each subset of qubits. Repeated strings are averaged.
        subsets = np.indices((2,) * self._qubits).reshape(self._qubits, -1).T
        strings = ((self._axes[:, None] + 1) * subsets) @ 4 ** np.arange(self._qubits)
        means = self._shares.reshape(len(self._shares), -1, size) @ signs
        weights = (means / np.bincount(strings.ravel())[strings]) @ signs
        matrices: Array = (self._head.conj().T * weights.reshape(len(weights), 1, -1)) @ self._head
        return matrices

    def from_vectors(self, vectors: Array) -> Array:
        """Return the nearest states to vectors of shape (n, 2**qubits)."""
        return vectors

    def loss(self, states: Array, noise: Floats, samples: Ints) -> tuple[Floats, Array, Floats]:
        """Return minus the log-likelihood a shot, and its gradients in `states` and `noise`."""
        norms = np.vecdot(states, states).real[:, None]
        size = states.shape[1]
        amplitudes = self._rotate(states)
        pure = (amplitudes.real**2 + amplitudes.imag**2) * (size / norms)
        shares = self._shares[samples]
        mixed = self._readout.mixed(samples)
        contrast = self._readout.apply(pure, samples) - mixed
        odds = mixed + (1 - noise[:, None]) * contrast
        ratios = shares / odds
        pull = self._readout.pull_back(ratios, samples)
        gradient = np.vecdot(pull, pure)[:, None] * states - size * self._undo(pull * amplitudes)
        gradient *= 2 * (1 - noise[:, None]) / norms
        return -np.vecdot(shares, np.log(odds)), gradient, np.vecdot(ratios, contrast)

    def normalise(self, states: Array) -> Array:
        """Return the same states with unit norm."""
        unit: Array = states / np.linalg.norm(states, axis=1, keepdims=True)
        return unit

    def amplitudes(self, states: Array) -> Array:
        """Return normalised states as `States` keeps them."""
        return states

    def windows(self, states: Array) -> Array:
        """Return the density matrix of each window of normalised states."""
        width = min(WINDOW, self._qubits)
        matrices = []
        for first in range(self._qubits - width + 1):
            rows: Array = states.reshape(len(states), 2**first, 2**width, -1).swapaxes(1, 2)
            rows = rows.reshape(len(states), 2**width, -1)
            matrices.append(rows @ rows.conj().mT)
        return np.stack(matrices, axis=1)

    def _rotate(self, states: Array) -> Array:
        bases, tail, _ = self._tails.shape
        amplitudes: Array = self._head @ states.reshape(len(states), -1, tail)
        if tail > 1:
            amplitudes = amplitudes.reshape(len(states), bases, -1, tail) @ self._tails
        return amplitudes.reshape(len(states), -1)

    def _undo(self, amplitudes: Array) -> Array:
        """The adjoint of `_rotate`."""
        count, (bases, tail, _) = len(amplitudes), self._tails.shape
        if tail > 1:
            amplitudes = amplitudes.reshape(count, bases, -1, tail) @ self._tails.conj().mT
        states: Array = self._head.conj().T @ amplitudes.reshape(count, -1, tail)
        return states.reshape(count, -1)


class SplitModel(DenseModel):
    """A short chain, whose only constraint is the Schmidt rank between its two halves.

    A state has shape (2, 2**(qubits / 2), rank): two factors of its matrix of amplitudes.
    """

    def __init__(self, histograms: Histograms, readout: float, rank: int) -> None:
        super().__init__(histograms, readout)
        self._rank, self._side = rank, 2 ** (self._qubits // 2)
        self.parameters = 2 * rank * (2 * self._side - rank) - 2

    def loss(self, states: Array, noise: Floats, samples: Ints) -> tuple[Floats, Array, Floats]:
        values, gradient, by_noise = super().loss(self.amplitudes(states), noise, samples)
        square = gradient.reshape(-1, self._side, self._side)
        return values, np.stack([square, square.mT], axis=1) @ states[:, ::-1].conj(), by_noise

    def normalise(self, states: Array) -> Array:
        return self.from_vectors(super().normalise(self.amplitudes(states)))

    def amplitudes(self, states: Array) -> Array:
        vectors: Array = states[:, 0] @ states[:, 1].mT
        return vectors.reshape(len(states), -1)

    def windows(self, states: Array) -> Array:
        return super().windows(self.amplitudes(states))

    def from_vectors(self, vectors: Array) -> Array:
        left, weights, right = np.linalg.svd(vectors.reshape(-1, self._side, self._side))
        factors: Array = np.stack([left, right.mT], axis=1) * np.sqrt(weights)[:, None, None]
        return factors[..., : self._rank]


def leading_vectors(matrices: Array, close: float) -> tuple[Array, Bools]:
    """Each matrix's leading eigenvector, and whether the second value is over `close` times it.

    A nearly pure state's powers give that several times faster than a decomposition, which is kept
    for the matrices whose other eigenvalues may be close.
    """
    power = matrices
    for _ in range(_SQUARINGS):
        power = power @ power
    diagonal = power.diagonal(axis1=1, axis2=2).real
    vectors = power[np.arange(len(power)), :, diagonal.argmax(axis=1)]
    lengths = np.linalg.norm(vectors, axis=1)
    for _ in range(_POWER_STEPS):
        vectors = (power @ vectors[..., None])[..., 0] / lengths[:, None]
        lengths = np.linalg.norm(vectors, axis=1)
    vectors /= lengths[:, None]
    is_negative = np.vecdot(vectors, (matrices @ vectors[..., None])[..., 0]).real < 0
    is_close = is_negative | (diagonal.sum(axis=1) > lengths * (1 + close**2**_SQUARINGS))
    values, exact = np.linalg.eigh(matrices[is_close])
    vectors[is_close] = exact[..., -1]
    is_close[is_close] = values[:, -2] > close * values[:, -1]
    return vectors, is_close


class _EvenReadout:
    """Every bit flips with one chance. A table has a row for each sample, over bases × outcomes."""

    def __init__(self, chance: float, qubits: int) -> None:
        self._flips = _product([[[1 - chance, chance], [chance, 1 - chance]]] * qubits)

    def apply(self, table: Floats, samples: Ints) -> Floats:
        return (table.reshape(len(table), -1, len(self._flips)) @ self._flips).reshape(table.shape)

    pull_back = apply  # The matrix is symmetric.

    def mixed(self, samples: Ints) -> float:
        return 1.0


class _CellReadout:
    """Each cell's qubits have their own chances of misreading 0 and 1.

    A matrix for each half of the qubits is far smaller than one for all of them.
    """

    def __init__(self, misreads: Floats) -> None:
        count, bases, qubits, _ = misreads.shape
        self._head, self._tail = map(_confusion, np.split(misreads, [qubits // 2], axis=2))
        self._mixed = self.apply(np.ones((count, bases * 2**qubits)), np.arange(count))

    def apply(self, table: Floats, samples: Ints) -> Floats:
        """From the odds of the true outcomes to those of the readings."""
        return _between(self._head[samples].mT, table, self._tail[samples])

    def pull_back(self, table: Floats, samples: Ints) -> Floats:
        """The adjoint of `apply`."""
        return _between(self._head[samples], table, self._tail[samples].mT)

    def mixed(self, samples: Ints) -> Floats:
        """The odds of each reading of the fully mixed state."""
        return self._mixed[samples]


def _confusion(misreads: Floats) -> Floats:
    """Each cell's chances at [true outcome, reading]."""
    cells = misreads.shape[:2]
    matrices = np.ones((*cells, 1, 1))
    for zero, one in misreads.transpose(2, 3, 0, 1):
        own = np.stack([1 - zero, zero, one, 1 - one], axis=-1).reshape(*cells, 1, 2, 1, 2)
        both = matrices[..., :, None, :, None] * own
        matrices = both.reshape(*cells, 2 * matrices.shape[-1], -1)
    return matrices


def _between(left: Floats, table: Floats, right: Floats) -> Floats:
    return (left @ table.reshape(*left.shape[:3], -1) @ right).reshape(table.shape)


def _product(matrices: Iterable[Any]) -> Array:
    return reduce(np.kron, matrices, np.ones((1, 1)))
