"""The projected kernel, exp(-gamma * sum over qubits of ‖ρ(x) − ρ(x′)‖²), from local counts."""

import numpy as np

from qjobs.arrays import Array, Floats
from qjobs.circuits.gates import PAULIS
from qjobs.citations import HUANG
from qjobs.errors import InputError
from qjobs.kernels.evidence import Marginals
from qjobs.kernels.kind import ExactStates, KernelKind, Pullback

AXES = "XYZ"
# Gamma times the mean squared distance: from nearly linear to nearest neighbours only.
GAMMA_FACTORS = (0.1, 0.3, 1.0, 3.0, 10.0)
# On unentangled qubits, 1/2 would match the fidelity kernel's width. Entangling gates hide part
# of a move from single qubits, so it is doubled. The angles' learnt size makes up the rest.
TRAINING_GAMMA = 1.0


class Projected(KernelKind):
    """Its values are the squared distances."""

    has_gamma = True
    citation = HUANG

    def exact(self, states: ExactStates, rows: Floats, columns: Floats | None = None) -> Floats:
        vectors = states.bloch_vectors(rows)
        others = vectors if columns is None else states.bloch_vectors(columns)
        return squared_distances(vectors, others)

    def of_states(self, states: Array) -> tuple[Floats, Pullback]:
        count, size = states.shape
        by_qubit, bloch = _by_qubit(states), bloch_vectors_of(states)
        matrix = self.similarity(squared_distances(bloch, bloch), TRAINING_GAMMA)

        def pullback(slope: Floats) -> Array:
            pulls = 2 * TRAINING_GAMMA * slope * matrix
            by_bloch = np.tensordot(pulls, bloch, 1) - pulls.sum(axis=1)[:, None, None] * bloch
            operators = np.einsum("sqa,aij->qsij", 2 * by_bloch, PAULIS[1:])
            terms = [
                np.einsum("sij,sljr->slir", operator, vectors).reshape(count, size)
                for operator, vectors in zip(operators, by_qubit, strict=True)
            ]
            return np.asarray(np.sum(terms, axis=0))

        return matrix, pullback

    def similarity(self, values: Floats, gamma: float | None) -> Floats:
        assert gamma is not None
        exponents = -gamma * values
        return np.exp(exponents, out=exponents)

    def gamma_grid(self, values: Floats) -> tuple[float, ...]:
        typical = float(values.mean())
        typical = typical if typical > 1e-12 else 1.0  # Identical samples, but for rounding.
        return tuple(float(f"{factor / typical:.3g}") for factor in GAMMA_FACTORS)


def bloch_vectors(counts: Marginals) -> Floats:
    """Each qubit's ⟨X⟩, ⟨Y⟩ and ⟨Z⟩, pooled over all bases; shape (samples, qubits, 3).

    Any known `misreads` are undone.
    """
    axes = np.array([list(basis) for basis in counts.bases])[..., None] == list(AXES)
    shots = np.einsum("sb,bqa->sqa", counts.shots, axes)
    if not shots.all():
        sample, qubit, axis = np.unravel_index(shots.argmin(), shots.shape)
        raise InputError(
            f"The projected kernel needs every qubit measured along X, Y and Z, but sample "
            f"{sample} has no {AXES[axis]} counts on qubit {qubit}. Measure more bases."
        )
    if counts.misreads is None:
        vectors: Floats = 1 - 2 * np.einsum("sbq,bqa->sqa", counts.ones, axes) / shots
        return vectors
    # A mean of m reads as contrast × m + offset. Least squares trusts a poor qubit less.
    zero, one = np.moveaxis(counts.misreads, -1, 0)
    contrast, offset, taken = 1 - zero - one, one - zero, counts.shots[..., None]
    sums = np.einsum("sbq,bqa->sqa", contrast * (taken * (1 - offset) - 2 * counts.ones), axes)
    undone: Floats = (sums / np.einsum("sbq,bqa->sqa", contrast**2 * taken, axes)).clip(-1, 1)
    return undone


def bloch_vectors_of(states: Array) -> Floats:
    """As `bloch_vectors`, from state vectors of shape (samples, 2**qubits)."""
    reduced = [np.einsum("slir,sljr->sij", v, v.conj()) for v in _by_qubit(states)]
    vectors: Floats = np.einsum("sqij,aji->sqa", np.stack(reduced, axis=1), PAULIS[1:]).real
    return vectors


def _by_qubit(states: Array) -> list[Array]:
    """For each qubit, a view of the states in which that qubit is axis 2."""
    count, size = states.shape
    return [states.reshape(count, 2**q, 2, -1) for q in range(size.bit_length() - 1)]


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
