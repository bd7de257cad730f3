"""Programs on virtual qubits, against the text that the Braket SDK writes."""

from dataclasses import replace
from datetime import datetime

import numpy as np
import pytest
from botocore.utils import parse_timestamp
from braket.circuits import Circuit
from braket.circuits.serialization import IRType
from braket.ir.openqasm import Program, ProgramSet

from qjobs.backends.braket.programs import Programs, action
from qjobs.backends.braket.service import _moment
from qjobs.circuits import FeatureMap, Gate
from qjobs.circuits.gates import KINDS
from qjobs.circuits.native import _decimals
from qjobs.devices import BRAKET_NAMES, find_device
from qjobs.orders.batches import Batch
from qjobs.orders.blocks import Blocks


def test_every_gate_is_spelt_as_the_sdk_spells_it():
    gates, expected = [], Circuit()
    angles = np.array([[-1 / 3], [2e-7]])
    for name in BRAKET_NAMES:
        gates.append(Gate(name, (1, 0)[: KINDS[name].qubits], ("x0",) * KINDS[name].params))
    for slot, (angle,) in enumerate(angles.tolist()):
        for gate in gates:
            qubits = [2 * slot + qubit for qubit in gate.qubits]
            getattr(expected, BRAKET_NAMES[gate.name])(*qubits, *[angle] * len(gate.params))
    circuit = FeatureMap(2, 1, tuple(gates))
    blocks = replace(Blocks.for_device(circuit, find_device("forte-1")), forward=circuit)
    batch = Batch("b-0", "bases", np.arange(2), np.zeros(2, int), 100, 2)
    assert Programs(blocks, angles, ("ZZ",)).sources(batch) == [
        expected.to_ir(IRType.OPENQASM).source
    ]


def test_actions_are_the_sdks_json():
    sources = ["OPENQASM 3.0;\nh $0;", 'rx(π) "q";']
    programs = [Program(source=source, inputs={}) for source in sources]
    assert action(sources[:1]) == programs[0].json()
    assert action(sources) == ProgramSet(programs=programs).json()


def test_native_angles_are_written_as_python_writes_them():
    angles = np.r_[np.random.default_rng(0).uniform(-np.pi, np.pi, 500), 0, -1e-12, 1 - 1e-12]
    written = [bytes(row).lstrip(b"\0").decode() for row in _decimals(angles)]
    assert written == [f"{angle:.10f}" for angle in angles]


@pytest.mark.parametrize(
    "value",
    ["2027-01-04T16:25:10.123Z", "Mon, 04 Jan 2027 16:25:10 GMT", "17010123104", 1799079910.5],
)
def test_times_are_read_as_botocore_reads_them(value):
    assert isinstance(_moment(value), datetime)
    assert _moment(value) == parse_timestamp(value)
