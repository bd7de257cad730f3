"""Batches as OpenQASM for Braket.

Building an SDK circuit takes longer than the 50 ms between two submissions, and importing the SDK
takes a second. So each block is spelt here, once, with blanks for angles, and every circuit fills
them in. The tests hold the text to the SDK's own, byte for byte.
"""

import functools
import json
from typing import Any

import numpy as np

from qjobs.arrays import Floats
from qjobs.circuits import Gate
from qjobs.devices import BRAKET_NAMES, PROGRAM, PROGRAM_SET
from qjobs.errors import InputError
from qjobs.orders.batches import Batch
from qjobs.orders.blocks import Blocks


def action(sources: list[str]) -> str:
    """One program, or a program set for several circuits."""
    programs = [_document(PROGRAM, source=source, inputs={}) for source in sources]
    is_single = len(programs) == 1
    return json.dumps(programs[0] if is_single else _document(PROGRAM_SET, programs=programs))


def _document(schema: str, **fields: Any) -> dict[str, Any]:
    return {"braketSchemaHeader": {"name": schema, "version": "1"}, **fields}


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
        return "".join(_line(gate, slot * self._qubits) for gate in self._stages[stage].gates)


def _line(gate: Gate, first_qubit: int) -> str:
    """A gate's statement, with a blank for its angle if it has one."""
    operands = ", ".join(f"q[{first_qubit + qubit}]" for qubit in gate.qubits)
    return f"{BRAKET_NAMES[gate.name]}{'({})' if gate.params else ''} {operands};\n"
