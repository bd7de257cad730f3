"""Batches as OpenQASM for Braket.

Building an SDK circuit takes longer than the 50 ms between two submissions, so the SDK spells each
block once, with blanks for angles, and every circuit fills them in.
"""

import functools

import numpy as np
from braket.circuits import FreeParameter, Gate, Instruction
from braket.circuits.serialization import IRType, OpenQASMSerializationProperties
from braket.ir.openqasm import Program, ProgramSet

from qjobs.arrays import Floats
from qjobs.devices import BRAKET_NAMES
from qjobs.errors import InputError
from qjobs.orders.batches import Batch
from qjobs.orders.blocks import Blocks

_SDK_GATES = {name.lower(): gate for name, gate in vars(Gate).items() if isinstance(gate, type)}
_BLANK = FreeParameter("blank")


def action(sources: list[str]) -> str:
    """One program, or a program set for several circuits."""
    programs = [Program(source=source, inputs={}) for source in sources]
    return str((programs[0] if len(programs) == 1 else ProgramSet(programs=programs)).json())


class Programs:
    """Writes circuits on virtual qubits, which the device's compiler places."""

    def __init__(self, blocks: Blocks, angles: Floats, bases: tuple[str, ...]) -> None:
        self._qubits = blocks.forward.qubits
        self._stages = [blocks.forward, blocks.backward, blocks.control]
        self._stages += [blocks.rotation(basis) for basis in bases]
        self._angles = angles
        self._template = functools.cache(self._spell)

    def sources(self, batch: Batch) -> list[str]:
        # Each block's gates stay together: ions are worked one gate at a time, and idle ones decay.
        if batch.kind == "controls":
            blocks = [self._fixed(2, slot) for slot in batch.slots.tolist()]
        else:
            blocks = self._filled(0, batch, self._angles[batch.first])
            if batch.kind == "pairs":
                endings = self._filled(1, batch, self._angles[batch.second])
            else:
                places = zip(batch.second.tolist(), batch.slots.tolist(), strict=True)
                endings = [self._fixed(3 + basis, slot) for basis, slot in places]
            blocks = [block + ending for block, ending in zip(blocks, endings, strict=True)]
        starts = range(0, len(blocks), batch.pack)
        return [self._circuit(blocks[start : start + batch.pack]) for start in starts]

    def _circuit(self, blocks: list[str]) -> str:
        width = len(blocks) * self._qubits
        readout = "\n".join(f"b[{qubit}] = measure q[{qubit}];" for qubit in range(width))
        return f"OPENQASM 3.0;\nbit[{width}] b;\nqubit[{width}] q;\n{''.join(blocks)}{readout}"

    def _filled(self, stage: int, batch: Batch, angles: Floats) -> list[str]:
        values = self._stages[stage].parameter_values(angles)
        if not np.isfinite(values).all():
            raise InputError("The feature map gives a gate an angle that is not a finite number.")
        rows = zip(batch.slots.tolist(), values.tolist(), strict=True)
        return [self._template(stage, slot).format(*row) for slot, row in rows]

    def _fixed(self, stage: int, slot: int) -> str:
        values = self._stages[stage].parameter_values(np.zeros((1, 0)))
        return self._template(stage, slot).format(*values[0].tolist())

    def _spell(self, stage: int, slot: int) -> str:
        style, lines = OpenQASMSerializationProperties(), []
        for gate in self._stages[stage].gates:
            operator = _SDK_GATES[BRAKET_NAMES[gate.name]](*[_BLANK] * len(gate.params))
            qubits = [slot * self._qubits + qubit for qubit in gate.qubits]
            lines.append(Instruction(operator, qubits).to_ir(IRType.OPENQASM, style))
        return "".join(f"{line}\n" for line in lines).replace(_BLANK.name, "{}")
