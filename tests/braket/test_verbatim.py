"""Native programs, against Qiskit's reading of them and the Braket SDK's validators."""

import json
import math
import re

import numpy as np
import pytest
from braket.circuits import Circuit
from braket.emulation.local_emulator import LocalEmulator
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.quantum_info import Operator, Statevector

from qjobs.backends.braket.verbatim import VerbatimPrograms
from qjobs.circuits import custom_map, named_map
from qjobs.orders.batches import Batch
from qjobs.orders.blocks import Blocks
from qjobs.orders.controls import CONTROL, ONES, ZEROS, control_map
from tests.lattices import GRID, capabilities, lattice

BASES = ("XYZX", "ZZZZ", "YZXY")
pytestmark = pytest.mark.parametrize("maker", ["iqm", "rigetti"])


def odd_gates():
    x, circuit = ParameterVector("x", 4), QuantumCircuit(4)
    circuit.u(x[0], x[1], x[2], 0)
    circuit.x(1)
    circuit.cry(x[3], 0, 1)
    circuit.rzz(x[1], 2, 1)
    circuit.cz(1, 0)
    return custom_map(circuit)  # The last qubit has no gate.


def written(device, feature_map, kind):
    """The angles, the blocks, and a program for each of three cells."""
    angles = np.random.default_rng(0).uniform(-3, 3, (3, feature_map.features))
    angles[0] = 0  # Turns that vanish, and exact quarter turns.
    angles[1, ::2] = math.pi
    blocks = Blocks.for_device(feature_map, device)
    batch = Batch("k", kind, np.arange(3), np.array([0, 2, 1]), 100, 1)
    programs = VerbatimPrograms(blocks, angles, BASES)
    return angles, blocks, programs.sources(batch, blocks.layout.places(1), barriers=True)


def as_qiskit(source):
    """The gates, with the qubits numbered as they are measured."""
    labels = re.findall(r"measure (\$\d+)", source)
    circuit = QuantumCircuit(len(labels))
    box = source[source.index("box{") + 4 : source.index("}")]
    for name, angles, operands in re.findall(r"(\w+)(?:\((.*)\))? (.*);", box):
        qubits = [labels.index(each) for each in operands.split(", ")]
        values = [float(each) for each in angles.split(", ") if each]
        getattr(circuit, "r" if name == "prx" else name)(*values, *qubits)
        assert name != "cz" or tuple(sorted(map(int, re.findall(r"\d+", operands)))) in GRID
        assert name != "rx" or angles.lstrip("-") in (repr(math.pi / 2), repr(math.pi))
    return circuit


def meant(feature_map, kind, angles, cell):
    second = [0, 2, 1][cell]
    if kind == "controls":
        flips = QuantumCircuit(4)
        flips.x(range(4))
        return {CONTROL: control_map(4).to_qiskit(), ZEROS: QuantumCircuit(4), ONES: flips}[second]
    circuit = feature_map.to_qiskit().assign_parameters(angles[cell])
    if kind == "pairs":
        return circuit.compose(feature_map.to_qiskit().assign_parameters(angles[second]).inverse())
    for qubit, axis in enumerate(BASES[second]):
        if axis == "Y":
            circuit.sdg(qubit)
        if axis != "Z":
            circuit.h(qubit)
    return circuit


@pytest.mark.parametrize("kind", ["bases", "pairs", "controls"])
@pytest.mark.parametrize("name", ["untied", "ring", "product", "custom"])
def test_a_native_block_is_its_unitary_up_to_last_z_rotations(maker, name, kind):
    features = 12 if name == "untied" else 4
    feature_map = odd_gates() if name == "custom" else named_map(name, features)
    angles, blocks, sources = written(lattice(maker), feature_map, kind)
    for cell, source in enumerate(sources):
        native = as_qiskit(source)
        rest = Operator(meant(feature_map, kind, angles, cell).inverse().compose(native)).data
        phases = np.ones(1)
        for qubit in range(4):
            phases = np.kron([1, rest[2**qubit, 2**qubit] / rest[0, 0]], phases)
        assert rest == pytest.approx(rest[0, 0] * np.diag(phases), abs=1e-8)
        assert native.size() <= blocks.most_gates(kind)
        pairs = 0 if kind == "controls" and cell else blocks.two_qubit_gates(kind)
        assert native.count_ops().get("cz", 0) == pairs


@pytest.mark.parametrize("kind", ["bases", "pairs", "controls"])
@pytest.mark.parametrize(("name", "edges"), [("zz", GRID), ("reupload", GRID[:3])])
def test_a_routed_block_gives_the_same_outcomes(maker, name, edges, kind):
    feature_map = named_map(name, 4)
    angles, blocks, sources = written(lattice(maker, edges=edges), feature_map, kind)
    assert blocks.two_qubit_gates("bases") > sum(each.name == "cx" for each in feature_map.gates)
    outcomes = slice(1 if kind == "pairs" else None)  # Of a pair, only all zeros is counted.
    for cell, source in enumerate(sources):
        expected = Statevector(meant(feature_map, kind, angles, cell)).probabilities()
        actual = Statevector(as_qiskit(source)).probabilities()
        assert actual[outcomes] == pytest.approx(expected[outcomes], abs=1e-8)


def test_the_sdk_accepts_the_programs(maker):
    validator = LocalEmulator.from_json(json.dumps(capabilities(maker)))
    for kind in ("bases", "pairs"):
        source = written(lattice(maker), named_map("suzuki", 4), kind)[2][-1]
        validator.validate(Circuit.from_ir(source))
    with pytest.raises(Exception, match="not connected"):
        validator.validate(Circuit().add_verbatim_box(Circuit().cz(1, 24)))


def test_a_map_longer_than_any_chain_is_left_to_the_compiler(maker):
    star = lattice(maker, edges=[(1, 2), (1, 3), (1, 4)])
    blocks = Blocks.for_device(named_map("product", 4), star)
    assert (blocks.layout, blocks.device.chip, blocks.most_packed("pairs")) == (None, None, 1)
