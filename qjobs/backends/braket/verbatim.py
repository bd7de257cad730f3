"""Batches as verbatim OpenQASM, which a lattice runs gate for gate on the qubits that it names."""

from collections.abc import Sequence

import numpy as np

from qjobs.arrays import Array, Floats
from qjobs.circuits import basis_gates
from qjobs.circuits.fusion import unitary
from qjobs.circuits.gates import PAULIS
from qjobs.circuits.native import NativeBlocks
from qjobs.devices.placement import Place
from qjobs.orders.batches import Batch
from qjobs.orders.blocks import Blocks
from qjobs.orders.controls import CONTROL, ONES, PROBES


class VerbatimPrograms:
    """Writes the circuits of blocks that have a `layout`."""

    def __init__(self, blocks: Blocks, angles: Floats, bases: tuple[str, ...]) -> None:
        assert blocks.layout is not None
        self._blocks = blocks
        self._gate_set = blocks.layout.gate_set
        self._chain = list(blocks.layout.route.chain)
        self._angles = angles
        by_basis = np.array([[_rotation(axis) for axis in basis] for basis in bases])
        self._rotations = np.moveaxis(by_basis, 0, -1)  # Shape (qubits, 2, 2, bases).

    def sources(self, batch: Batch, places: Sequence[Place], *, barriers: bool) -> list[str]:
        """One program for each circuit, with slot k on `places[k]`.

        Args:
            barriers: Whether the device takes them.
        """
        labels = np.array([place.qubits for place in places])
        if batch.kind == "controls":
            labels = labels[:, self._chain]
        blocks = self._written(batch, labels[batch.slots], barriers)
        # The reader learns from this order which qubit belongs to which cell.
        readout = [f"b[{bit}] = measure ${label};" for bit, label in enumerate(labels.ravel())]
        sources = []
        for start in range(0, len(blocks), batch.pack):
            own = blocks[start : start + batch.pack]
            width = len(own) * labels.shape[1]
            box = f"#pragma braket verbatim\nbox{{\n{''.join(own)}}}\n"
            sources.append(f"OPENQASM 3.0;\nbit[{width}] b;\n{box}" + "\n".join(readout[:width]))
        return sources

    def _written(self, batch: Batch, labels: Array, barriers: bool) -> list[str]:
        if batch.kind == "controls":
            probes, texts = batch.second % len(PROBES), np.empty(len(labels), object)
            for probe in set(probes.tolist()):
                texts[probes == probe] = self._probes(probe, labels[probes == probe])
            return list(texts)
        native, blocks = NativeBlocks(self._gate_set, labels), self._blocks
        native.add(blocks.forward, self._angles[batch.first])
        if batch.kind == "pairs":
            if barriers:  # Garnet has been seen to run U†U as nothing at all.
                native.add_barrier()
            native.add(blocks.backward, self._angles[batch.second])
        else:
            for qubit, rotations in enumerate(self._rotations):
                native.turn(qubit, rotations[:, :, batch.second])
        return native.finish()

    def _probes(self, probe: int, labels: Array) -> list[str]:
        native = NativeBlocks(self._gate_set, labels)
        if probe == CONTROL:
            native.add(self._blocks.control, np.zeros((1, 0)))
        for qubit in range(labels.shape[1]) if probe == ONES else ():
            native.turn(qubit, PAULIS[1][:, :, None])
        return native.finish()


def _rotation(axis: str) -> Array:
    """The matrix that turns a measurement of Z into one of `axis`."""
    matrices = (unitary(gate, np.zeros((0, 1)))[:, :, 0] for gate in basis_gates(axis))
    return next(matrices, np.eye(2))
