"""The errors that each qubit and edge of a lattice really has: its calibration, plus faults."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from qjobs.arrays import Floats
from qjobs.devices import Chip, Qubit, edge
from qjobs.emulator.faults import Faults
from qjobs.emulator.qasm import Step

FREE_GATES = frozenset({"rz"})  # Done in software, by shifting the phase of later pulses.
_UNUSABLE_ERROR = 0.5  # Rigetti's placeholder, taken at its word.


class BlockNoise(NamedTuple):
    """The noise on one block's qubits. Channels are Pauli transfer matrices over I, X, Y and Z.

    Attributes:
        one_qubit: (qubits,): the share of the state that a one-qubit gate does not depolarise.
        two_qubit: (qubits, qubits): the same for a two-qubit gate.
        struck: (qubits, 4, 4): the channel that follows each of a qubit's two-qubit gates.
        waiting: (qubits, 4, 4): the channel of waiting through one layer of two-qubit gates.
        finished: (qubits, 4, 4): the channel that follows a qubit's last two-qubit gate.
        confusion: (qubits, 2, 2): the chance of each reading, at [read, true].
    """

    one_qubit: Floats
    two_qubit: Floats
    struck: Floats
    waiting: Floats
    finished: Floats
    confusion: Floats


class Wait(NamedTuple):
    """What a qubit does after a two-qubit gate: the layers that it sits out, and if it is done."""

    layers: int
    is_last: bool


def waits_after(steps: Sequence[Step]) -> dict[tuple[int, int], Wait]:
    """By step and qubit, if each two-qubit gate runs as early as its qubits allow."""
    latest: dict[int, tuple[int, int]] = {}  # Each qubit's last two-qubit step, and its layer.
    waits = {}
    for place, step in enumerate(steps):
        if len(step.qubits) == 2:
            before = {qubit: latest[qubit] for qubit in step.qubits if qubit in latest}
            layer = 1 + max((layer for _, layer in before.values()), default=0)
            for qubit, (earlier, earlier_layer) in before.items():
                waits[earlier, qubit] = Wait(layer - earlier_layer - 1, False)
            latest |= dict.fromkeys(step.qubits, (place, layer))
    depth = max((layer for _, layer in latest.values()), default=0)
    return waits | {(at, qubit): Wait(depth - layer, True) for qubit, (at, layer) in latest.items()}


class ChipNoise:
    """Gives each block its noise, which may depend on what runs beside it."""

    def __init__(self, chip: Chip, faults: Faults) -> None:
        self._chip, self._faults = chip, faults
        self._known: dict[tuple[tuple[int, ...], tuple[float, ...]], BlockNoise] = {}
        self._neighbours = defaultdict(set)
        for first, second in chip.edges:
            self._neighbours[first].add(second)
            self._neighbours[second].add(first)

    def of_blocks(self, blocks: Sequence[tuple[int, ...]]) -> Iterable[BlockNoise]:
        """The noise of each block of one circuit, given the labels of its qubits."""
        entangled = [labels for labels in blocks if len(labels) > 1]
        busy = {label for labels in entangled for label in labels}
        # Each end of an edge brings half of the crosstalk that does not depend on distance.
        shared = self._faults.crosstalk * max(len(entangled) - 1, 0) / 2
        for labels in blocks:
            crosstalk = (shared,) * len(labels)
            if rate := self._faults.neighbour_crosstalk:
                others = busy.difference(labels)
                crosstalk = tuple(shared + rate * len(self._neighbours[q] & others) for q in labels)
            if (labels, crosstalk) not in self._known:
                self._known[labels, crosstalk] = self._block(labels, crosstalk)
            yield self._known[labels, crosstalk]

    def _block(self, labels: tuple[int, ...], crosstalk: tuple[float, ...]) -> BlockNoise:
        faults = self._faults
        one_qubit = np.array([self._gate_error(label) for label in labels])
        two_qubit = np.array([[self._edge_error(a, b) for b in labels] for a in labels])
        two_qubit += np.add.outer(crosstalk, crosstalk)
        kicks = [faults.bad_ion_rate if label == faults.bad_ion else 0 for label in labels]
        coherence = 1 - 2 * faults.idle_dephasing
        return BlockNoise(
            # On d levels, depolarising rate = infidelity × d / (d − 1).
            one_qubit=np.maximum(1 - one_qubit * 2, 0),
            two_qubit=np.maximum(1 - two_qubit * 4 / 3, 0),
            struck=np.array([depolarising(1 - kick * 4 / 3, 1) for kick in kicks]),
            waiting=np.array([_relaxation(self._chip.qubits[q], faults.idling) for q in labels]),
            finished=np.array([np.diag([1, coherence, coherence, 1])] * len(labels)),
            confusion=np.array([self._confusion(label) for label in labels]),
        )

    def _gate_error(self, label: int) -> float:
        error = _error(self._chip.qubits[label].fidelity) * self._faults.gate_scale
        return error + self._hidden_error(label)

    def _edge_error(self, first: int, second: int) -> float:
        faults, pair = self._faults, edge(first, second)
        error = _error(self._chip.edges.get(pair)) * faults.gate_scale * faults.two_qubit_scale
        return error + (faults.bad_error if faults.bad_edge == f"{pair[0]}-{pair[1]}" else 0)

    def _confusion(self, label: int) -> list[list[float]]:
        qubit, scale = self._chip.qubits[label], self._faults.readout_scale
        zero, one = (
            _UNUSABLE_ERROR
            if error is None
            else min(error * scale + self._hidden_error(label), _UNUSABLE_ERROR)
            for error in (qubit.misread_zero, qubit.misread_one)
        )
        return [[1 - zero, one], [zero, 1 - one]]

    def _hidden_error(self, label: int) -> float:
        return self._faults.bad_error if label == self._faults.bad_qubit else 0


def depolarising(kept: float, qubits: int) -> Floats:
    """The channel that keeps this share of the state of one or two qubits."""
    return np.diag([1.0] + [kept] * (4**qubits - 1))


def _error(fidelity: float | None) -> float:
    return _UNUSABLE_ERROR if fidelity is None else 1 - fidelity


def _relaxation(qubit: Qubit, seconds: float) -> Floats:
    t1 = qubit.t1 or math.inf
    t2 = min(qubit.t2 or math.inf, 2 * t1)  # Published times can break this physical bound.
    energy, phase = math.exp(-seconds / t1), math.exp(-seconds / t2)
    channel = np.diag([1, phase, phase, energy])
    channel[3, 0] = 1 - energy
    return channel
