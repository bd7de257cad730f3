"""Fitted states, and the kernel between them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from qjobs.arrays import Array, Floats, State
from qjobs.kernels.eigen import row_blocks


@dataclass(frozen=True)
class States:
    """One pure state a sample.

    Attributes:
        amplitudes: Unit vectors, shape (samples, 2**qubits), or matrix product states, shape
            (samples, qubits, 2, bond, bond).
        depolarising: One minus each sample's survival, from the correlations of nearby qubits.
        misfit: The mean squared error of those correlations, less shot noise; about 0 if good.
    """

    amplitudes: Array
    depolarising: Floats
    misfit: Floats

    def overlaps(self, other: "States | None" = None) -> Floats:
        """Return the fidelity of each state with each of `other`, or with each of its own."""
        rows, columns = self.amplitudes, (other or self).amplitudes
        matrix = np.empty((len(rows), len(columns)))
        for block in row_blocks(*matrix.shape):
            matrix[block] = np.minimum(_fidelities(rows[block], columns), 1)
        if other is None:
            np.minimum(matrix, matrix.T, out=matrix)  # They differ in the last bit.
            np.fill_diagonal(matrix, 1)
        return matrix

    def take(self, indices: ArrayLike) -> "States":
        """Return the states at `indices`."""
        at = np.asarray(indices, dtype=np.intp)
        return States(self.amplitudes[at], self.depolarising[at], self.misfit[at])

    def infidelities(self, intended: Array) -> Floats:
        """Return one minus each state's fidelity with its own vector in `intended`."""
        vectors = self.amplitudes
        if vectors.ndim > 2:
            count, _, _, bond, _ = self.amplitudes.shape
            vectors = self.amplitudes[:, 0, :, 0]
            for site in self.amplitudes.swapaxes(0, 1)[1:]:
                vectors = np.einsum("sil,sblr->sibr", vectors, site).reshape(count, -1, bond)
            vectors = vectors[..., 0]
        missing: Floats = 1 - np.abs(np.vecdot(intended, vectors)) ** 2
        return missing

    def state(self) -> State:
        """Return what `from_state` needs."""
        return {
            "real": self.amplitudes.real.copy(),
            "imaginary": self.amplitudes.imag.copy(),
            "depolarising": self.depolarising,
            "misfit": self.misfit,
        }

    @classmethod
    def from_state(cls, state: State) -> "States":
        """Restore stored states."""
        return cls(state["real"] + 1j * state["imaginary"], state["depolarising"], state["misfit"])


def _fidelities(rows: Array, columns: Array) -> Array:
    if rows.ndim == 2:
        squares: Array = np.abs(rows.conj() @ columns.T) ** 2
        return squares
    from qjobs.kernels.states.contract import fidelities  # Numba is slow to import.

    return fidelities(rows, columns, (0,) * rows.shape[-1])
