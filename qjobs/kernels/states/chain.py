"""States of a chain as matrix product states, whose size grows linearly with the qubits.

On a long chain most faulty shots differ from a good one in a bit or two, and look nothing like the
fully mixed state. A fit that knew only global depolarising would explain them by entanglement
that is not there. So here the noise also flips single bits.
"""

import numpy as np

from qjobs.arrays import Array, Bools, Floats, Ints
from qjobs.kernels.evidence import Histograms
from qjobs.kernels.states import contract
from qjobs.kernels.states.paulis import BRAS, WINDOW, as_number, axes_of, readings_of

_READINGS = BRAS.reshape(6, 2)
# One unit of noise is this chance of losing the state, and this many flipped bits a shot.
# Both were chosen by trial.
_LOSSES, _FLIPS = 0.5, 2.0


class ChainModel:
    """How well tensors, shape (n, qubits, 2, bond, bond), explain the counts of some samples.

    `readout` is the chance that a bit is misread, and `bonds` the bond dimension at each cut.
    The histograms' `misreads` are pooled over the bases that read a qubit along the same axis,
    since those bases share that qubit's matrices.
    """

    def __init__(self, histograms: Histograms, readout: float, bonds: tuple[int, ...]) -> None:
        readings = readings_of(histograms)
        blocks = range(0, readings.shape[1], contract.BLOCK)
        nodes = [as_number(readings[:, q : q + contract.BLOCK] + 1, 6) for q in blocks]
        # Repeats are merged, which is quicker and makes the order of the records irrelevant.
        records = np.array([*nodes, histograms.sample], dtype=np.uint16)
        order = np.lexsort(records)
        firsts = np.flatnonzero(np.diff(records[:, order], prepend=np.uint16(0)).any(axis=0))
        counts, kept = np.add.reduceat(histograms.count[order], firsts), order[firsts]
        sample = histograms.sample[kept]
        self._nodes = np.ascontiguousarray(records[:-1, kept].T)
        self._shares = counts / np.bincount(sample, counts)[sample]
        ends = np.searchsorted(sample, np.arange(histograms.samples + 1))
        self._spans = np.column_stack([ends[:-1], ends[1:]])
        self._is_read = _on_the_way(self._nodes)
        self._misreads = np.full((histograms.samples, readings.shape[1], 6), readout)
        if histograms.misreads is not None:
            self._misreads += _pooled_misreads(histograms)
        self._unrolled = (0,) * max(bonds)
        cuts = np.array([1, *bonds, 1])
        self.parameters = int(4 * cuts[:-1] @ cuts[1:] - 2 * cuts[1:] @ cuts[1:])
        in_bond = np.arange(max(bonds)) < cuts[:, None]
        self._is_used = (in_bond[:-1, None, :, None] & in_bond[1:, None, None, :]).repeat(2, axis=1)

    def product(self, qubit_states: Array) -> Array:
        """Return unentangled states, given each qubit's own, shape (n, qubits, 2)."""
        states = np.zeros((len(qubit_states), *self._is_used.shape), dtype=complex)
        states[..., 0, 0] = qubit_states
        return states

    def loss(self, states: Array, noise: Floats, samples: Ints) -> tuple[Floats, Array, Floats]:
        """Return minus the log-likelihood a shot, and its gradients in `states` and `noise`."""
        count, qubits, _, bond, _ = states.shape
        kets = _READINGS @ states.reshape(count, qubits, 2, -1)
        values, by_kets, by_flips, by_noise = contract.likelihood(
            kets.reshape(count, qubits, 6, bond, bond),
            self._misreads[samples] + (noise * _FLIPS / qubits)[:, None, None],
            noise * _LOSSES,
            self._spans[samples],
            self._nodes,
            self._shares,
            self._is_read,
            self._unrolled,
            self._unrolled * bond,
        )
        gradient = _READINGS.conj().T @ by_kets.reshape(count, qubits, 6, -1)
        by_noise = _LOSSES * by_noise + _FLIPS / qubits * by_flips
        return values, gradient.reshape(states.shape), by_noise

    def normalise(self, states: Array) -> Array:
        """Return the same states with unit norm, left-orthonormal, and zero in the padding."""
        count, qubits, _, bond, _ = states.shape
        result = states * self._is_used
        carried = np.eye(bond)
        for q in range(qubits):
            site = carried[..., None, :, :] @ result[:, q]
            factor, carried = np.linalg.qr(site.swapaxes(1, 2).reshape(count, -1, bond))
            result[:, q] = factor.reshape(count, bond, 2, bond).swapaxes(1, 2) * self._is_used[q]
        return result

    def amplitudes(self, states: Array) -> Array:
        """Return normalised states as `States` keeps them."""
        return states

    def windows(self, states: Array) -> Array:
        """Return the density matrix of each window of normalised states."""
        count, qubits, _, bond, _ = states.shape
        starts = qubits - WINDOW + 1
        left, right = self._edges(states)
        kets = states[:, :starts]
        for offset in range(1, WINDOW):
            kets = kets[:, :, :, None] @ states[:, offset : offset + starts, None]
            kets = kets.reshape(count, starts, -1, bond, bond)
        dressed = left[:, :starts, None] @ kets @ right[:, WINDOW:, None].mT
        flat = (count, starts, 2**WINDOW, -1)
        matrices: Array = dressed.reshape(flat) @ kets.reshape(flat).conj().mT
        return matrices

    def _edges(self, states: Array) -> tuple[Array, Array]:
        """Each state's inner products with itself, left and right of every cut."""
        mirrored = np.ascontiguousarray(states[:, ::-1].mT)
        left = contract.left_edges(np.ascontiguousarray(states), self._unrolled)
        return left, contract.left_edges(mirrored, self._unrolled)[:, ::-1]


def _pooled_misreads(histograms: Histograms) -> Floats:
    """The chance that each true reading comes out flipped, shape (samples, qubits, 6)."""
    assert histograms.misreads is not None
    on_axis = axes_of(histograms.bases)[..., None] == np.arange(3)
    shots = histograms.marginals().shots[..., None, None] * on_axis
    wrong = (shots[..., None] * histograms.misreads[..., None, :]).sum(axis=1)
    pooled: Floats = wrong / shots.sum(axis=1).clip(1e-12)[..., None]
    return pooled.reshape(histograms.samples, -1, 6)


def _on_the_way(nodes: Array) -> Bools:
    """The records' nodes and their ancestors. With few bases, most of a table is never read."""
    is_read = np.zeros((nodes.shape[1], contract.TABLE), bool)
    for block, leaves in zip(is_read, nodes.T, strict=True):
        block[leaves] = True
        for _ in range(contract.BLOCK - 1):
            block[np.flatnonzero(block[1:]) // 6] = True
    return is_read
