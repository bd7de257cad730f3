"""A noisy circuit as linear algebra, so that a kernel takes N evolutions and not N².

With noise that is local to gates, P(zeros | x, x′) = Tr[E(x′) ρ(x)]. ρ(x) is the state after
U(x). E(x′) is the all-zeros effect, carried backwards through the noisy U(x′)†, which meets the
gates in U's own order. Over Pauli strings both are real vectors, so both are what a state vector
is: a product of one vector for each qubit, to which small matrices are applied. Engines see only
that, an `Evolution`.
"""

from dataclasses import dataclass
from functools import cache, partial, reduce

import numpy as np

from qjobs.arrays import Array, Floats
from qjobs.circuits import FeatureMap, Gate, basis_gates
from qjobs.circuits.fusion import FusedGates, Operator, fuse, unitary
from qjobs.circuits.gates import PAULIS
from qjobs.errors import InputError
from qjobs.simulate.noise import Noise


@dataclass(frozen=True, eq=False)
class Evolution:
    """Blocks applied to a product vector.

    Attributes:
        start: (qubits, dimension): complex amplitudes, or four real Pauli coefficients.
        blocks: The fused gates, in the order in which they apply.
        operator: Gives each gate's matrix.
        uniform: Whether a gate's matrix is the same on whichever qubits it acts.
    """

    start: Array
    blocks: list[FusedGates]
    operator: Operator
    uniform: bool

    @property
    def qubits(self) -> int:
        return len(self.start)

    @property
    def dimension(self) -> int:
        return int(self.start.shape[1])

    @property
    def pure(self) -> bool:
        return self.dimension == 2

    def matrix(self, block: FusedGates, inputs: Floats) -> Array:
        """A block's matrix (rows, columns, samples or 1), from inputs (features, samples)."""
        return block.matrix(self.operator, inputs, self.dimension)


def evolutions(feature_map: FeatureMap, noise: Noise) -> tuple[Evolution, ...]:
    """The evolution of the states and, under noise, that of the effects."""
    qubits, blocks = feature_map.qubits, fuse(feature_map.gates)
    if noise.noiseless:
        return (Evolution(np.tile([1 + 0j, 0], (qubits, 1)), blocks, unitary, uniform=True),)
    if any(max(on) < qubits for on in noise.correlated_readouts):
        raise InputError(
            "The noise model's readout error is correlated between qubits, and the local "
            "simulator takes only errors that are local to a gate or a qubit. Use the aer backend."
        )

    def backwards(gate: Gate, inputs: Array) -> Array:
        return _noisy(gate, inputs, noise).transpose(1, 0, 2)

    zeros = np.array([noise.detector(qubit)[0] for qubit in range(qubits)])
    forwards = partial(_noisy, noise=noise)
    undoing = fuse(gate.inverse() for gate in feature_map.gates)
    return (
        Evolution(np.tile([1.0, 0, 0, 1], (qubits, 1)), blocks, forwards, noise.uniform),
        Evolution(zeros, undoing, backwards, noise.uniform),
    )


def readers(basis: str, noise: Noise) -> Array:
    """(qubits, 2, dimension): from a qubit to its outcomes' amplitudes, or noisy probabilities."""
    nothing = np.empty((0, 1))
    if noise.noiseless:
        result = np.tile(np.eye(2, dtype=complex), (len(basis), 1, 1))
    else:
        result = np.array([noise.detector(qubit) for qubit in range(len(basis))])
    for gate in basis_gates(basis):
        turn = unitary(gate, nothing) if noise.noiseless else _noisy(gate, nothing, noise)
        result[gate.qubits[0]] = result[gate.qubits[0]] @ turn[:, :, 0]
    return result


def _noisy(gate: Gate, inputs: Array, noise: Noise) -> Array:
    """The Pauli transfer matrix of a gate and the noise after it."""
    transfer = _transfer(unitary(gate, inputs)) if gate.params else _fixed_transfer(gate.name)
    noisy = noise.channel(gate.name, gate.qubits) @ transfer.reshape(len(transfer), -1)
    # Entries this small are rounding errors, and the chain engine skips only exact zeros.
    noisy[np.abs(noisy) < 1e-15] = 0
    return noisy.reshape(transfer.shape)


@cache
def _fixed_transfer(name: str) -> Array:
    return _transfer(unitary(Gate(name, ()), np.empty(0)))


def _transfer(matrix: Array) -> Array:
    """R[i, j] = Tr[P_i U P_j U†] / side, for unitaries with the samples last."""
    side = len(matrix)
    paulis = _pauli_strings(side // 2)
    doubled = (matrix[:, None, :, None] * matrix.conj()[None, :, None, :]).reshape(side**2, -1)
    half = (paulis.conj() @ doubled / side).reshape(side**2, side**2, -1)
    return np.asarray((paulis @ half).real)


@cache
def _pauli_strings(qubits: int) -> Array:
    """Each Pauli string on `qubits` qubits, flattened into a row."""
    return reduce(np.kron, [PAULIS] * qubits).reshape(4**qubits, -1)
