"""The projected kernel, exp(-gamma * sum over qubits of ‖ρ(x) − ρ(x′)‖²), from local counts."""

import numpy as np

from qjobs.arrays import Floats
from qjobs.errors import InputError
from qjobs.kernels.evidence import Histograms
from qjobs.kernels.kind import ExactStates, KernelKind

AXES = "XYZ"
# Gamma times the mean squared distance: from nearly linear to nearest neighbours only.
GAMMA_FACTORS = (0.1, 0.3, 1.0, 3.0, 10.0)


class Projected(KernelKind):
    """Its values are the squared distances."""

    has_gamma = True

    def exact(self, states: ExactStates, rows: Floats, columns: Floats | None = None) -> Floats:
        vectors = states.bloch_vectors(rows)
        others = vectors if columns is None else states.bloch_vectors(columns)
        return squared_distances(vectors, others)

    def similarity(self, values: Floats, gamma: float | None) -> Floats:
        assert gamma is not None
        exponents = -gamma * values
        return np.exp(exponents, out=exponents)

    def gamma_grid(self, values: Floats) -> tuple[float, ...]:
        typical = float(values.mean())
        typical = typical if typical > 1e-12 else 1.0  # Identical samples, but for rounding.
        return tuple(float(f"{factor / typical:.3g}") for factor in GAMMA_FACTORS)


def bloch_vectors(histograms: Histograms) -> Floats:
    """Each qubit's ⟨X⟩, ⟨Y⟩ and ⟨Z⟩, pooled over all bases; shape (samples, qubits, 3)."""
    axes = np.array([[AXES.index(axis) for axis in basis] for basis in histograms.bases])
    cells = 3 * histograms.samples
    first_cell = 3 * histograms.sample.astype(np.int64)
    vectors = np.empty((histograms.samples, axes.shape[1], 3))
    for qubit in range(axes.shape[1]):
        cell = first_cell + axes[histograms.basis, qubit]
        shots = np.bincount(cell, histograms.count, cells)
        if not shots.all():
            sample, axis = divmod(int(shots.argmin()), 3)
            raise InputError(
                f"The projected kernel needs every qubit measured along X, Y and Z, but sample "
                f"{sample} has no {AXES[axis]} counts on qubit {qubit}. Measure more bases."
            )
        ones = np.bincount(cell, histograms.count * histograms.bits[:, qubit], cells)
        vectors[:, qubit] = (1 - 2 * ones / shots).reshape(-1, 3)
    return vectors


def squared_distances(A: Floats, B: Floats) -> Floats:
    """Squared Frobenius distances of one-qubit states, summed over qubits; shape (len A, len B).

    >>> up, down = np.array([[[0.0, 0, 1]]]), np.array([[[0.0, 0, -1]]])
    >>> squared_distances(up, down)
    array([[2.]])
    """
    width = 3 * A.shape[1]
    first, second = A.reshape(-1, width), B.reshape(-1, width)
    # ‖ρ − σ‖² is half the squared distance of the Bloch vectors.
    distances: Floats = -first @ second.T
    distances += (first**2).sum(axis=1)[:, None] / 2
    distances += (second**2).sum(axis=1) / 2
    return np.maximum(distances, 0, out=distances)


gamma_grid = Projected().gamma_grid
