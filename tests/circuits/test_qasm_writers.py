"""OpenQASM as Qiskit and the Braket SDK write it, checked against what each says it means."""

import re

import numpy as np
import pytest
import sympy
from braket.circuits import (
    Circuit,
    FreeParameter,
    FreeParameterExpression,
    Gate,
    Instruction,
    Observable,
)
from qiskit import QuantumCircuit, qasm2, qasm3, qpy
from qiskit.circuit import ParameterVector, library
from qiskit.quantum_info import Operator, Pauli, Statevector, random_unitary
from scipy.linalg import block_diag

from qjobs.circuits import custom_map
from qjobs.circuits.weights import weight_places
from qjobs.errors import InputError

HEADER = 'OPENQASM 3.0;\ninclude "stdgates.inc";\n'
X = np.random.default_rng(0).uniform(0.1, 0.9, 24)


def bound(feature_map):
    return feature_map.to_qiskit().assign_parameters(X[: feature_map.features])


def with_functions():
    x, inner = ParameterVector("x", 2), QuantumCircuit(2, name="inner")
    inner.ry(x[0].arccos() * x[1] ** 2, 0)
    inner.rxx(x[1].log() / x[0], 0, 1)
    circuit = QuantumCircuit(3)
    circuit.h(range(3))
    circuit.append(inner.to_gate(), [2, 0])
    circuit.append(inner.to_gate().inverse(), [0, 1])
    circuit.append(library.RYGate(x[0]).control(2, annotated=False), [0, 1, 2])
    circuit.append(library.PauliEvolutionGate(Pauli("XY"), x[1]), [0, 1])
    return circuit


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore:sp(lu|solve)")
@pytest.mark.parametrize(
    "build",
    [
        lambda: library.ZZFeatureMap(11, reps=1, entanglement="linear"),
        lambda: library.zz_feature_map(11, reps=1, entanglement="linear"),
        lambda: library.PauliFeatureMap(3, reps=1, paulis=["Y", "XZ", "ZZZ"]),
        lambda: library.pauli_feature_map(3, reps=1, paulis=["Y", "XZ", "ZZZ"]),
        lambda: library.EfficientSU2(3, reps=1),
        lambda: library.efficient_su2(3, reps=1),
        lambda: library.excitation_preserving(3, reps=1, mode="fsim"),
        with_functions,
    ],
)
def test_qiskits_files_give_its_states_with_columns_in_its_order(read, build):
    circuit = build()
    feature_map = read(qasm3.dumps(circuit.measure_all(inplace=False)))
    expected = Statevector(circuit.assign_parameters(X[: circuit.num_parameters]))
    assert Statevector(bound(feature_map)).equiv(expected, atol=1e-10)


def test_a_gates_arguments_are_bound_in_their_written_order(read):
    feature_map = read(
        HEADER + "input float a;\ninput float b;\nqubit q;\n"
        "gate g(b, unused, a) t { rx(b) t; barrier t; ry(a * sin(b)) t; rz(1/2) t; }\ng(a, 7, b) q;"
    )
    assert np.allclose(feature_map.parameter_values([[2, 3]]), [[2, 3 * np.sin(2), 0.5]])


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_registers_modifiers_and_phases_mean_what_they_do_in_qiskit(read):
    text = HEADER + (
        "input float a;\nqubit[3] q;\nqubit r;\nlet low = q[{2, 0}];\nlet every = low ++ q[1:1];\n"
        "gate g(t) c { gphase(t); ry(t) c; id c; }\nh q;\nry(a) q[2:-1:0];\ncx q[0:1], r;\n"
        "ctrl @ g(a) every[0], q[-2];\nnegctrl(2) @ inv @ rx(τ * a) r, q[0], q[1];\n"
        "pow(0.5) @ x low;\nU(a, 1, 2) q[:1];\n"
    )
    explicit = text.replace("q[2:-1:0]", "q")  # Qiskit's reader drops this range.
    assert Operator(bound(read(text))).equiv(qasm3.loads(explicit).assign_parameters(X[:1]))


def test_arithmetic_keeps_the_spelling_that_stored_fingerprints_cover(read):
    text = "gate g(t) c { ry(-t/2) c; }\nrx(-a/3 - pi/2) q;\ng(a) q;\nid q;"
    assert read(f"{HEADER}input float a;\nqubit q;\n{text}").qasm().splitlines()[-3:] == [
        "rx(-1.5707963267948966 - x0/3) q[0];",
        "ry(-x0/2) q[0];",
        "u(0.0, 0.0, 0.0) q[0];",
    ]


def test_openqasm_2_is_read_once_it_has_inputs(read):
    circuit = QuantumCircuit(2)
    circuit.ry(0.25, 0)
    circuit.rzz(0.5, 0, 1)
    circuit.append(library.CU1Gate(0.7), [1, 0])
    text = qasm2.dumps(circuit.measure_all(inplace=False))
    with pytest.raises(InputError, match="It needs `input float x0;`"):
        read(text)
    text = text.replace("qreg", "input float a;\nqreg").replace("0.25", "2*a^2 + ln(1)")
    assert Operator(read(text).to_qiskit().assign_parameters([0.125**0.5])).equiv(circuit)


def test_a_vector_keeps_its_name_as_a_weight(read):
    circuit = library.z_feature_map(2, reps=1).compose(library.real_amplitudes(2, reps=0))
    assert weight_places(read(qasm3.dumps(circuit)), ["θ"]) == (2, 3)


def braket_operator(circuit):
    """From each gate's own matrix: `to_unitary` takes seconds to warm up."""
    whole = Operator(np.eye(2**circuit.qubit_count))
    for step in circuit.instructions:
        blocks = [np.eye(2 ** len(step.target))] * 2 ** len(step.control)
        own = np.linalg.matrix_power(step.operator.to_matrix(), step.power)
        blocks[step.control_state.as_int if step.control else 0] = own
        qubits = [int(qubit) for qubit in (*step.control, *step.target)]
        whole = whole.compose(block_diag(*blocks), qubits[::-1])
    return whole


BRAKET_GATES = [
    name
    for name, kind in vars(Gate).items()
    if isinstance(kind, type) and name not in ("Unitary", "PulseGate", "GPhase")
]


@pytest.mark.parametrize("name", BRAKET_GATES)
def test_every_braket_gate_has_its_matrix_and_its_phase(read, name):
    kind = getattr(Gate, name)
    angles = {"MS": 3, "U": 3, "PRx": 2}.get(name, int(hasattr(kind, "angle")))

    def build(a):
        gate = kind(*(a, 0.4, 1.3)[:angles])
        targets = [2, 0, 1][: gate.qubit_count]
        circuit = Circuit().ry(range(4), a).add_instruction(Instruction(gate, targets))
        return circuit.add_instruction(Instruction(gate, targets, control=3))

    feature_map = read(build(FreeParameter("a")).to_ir("OPENQASM").source)
    assert Operator(bound(feature_map)).equiv(braket_operator(build(X[0])))


def test_braket_formulas_unitaries_and_result_pragmas(read):
    def build(a, c, arccos):
        circuit = Circuit().rx(0, (a + 1) / 2).ry(1, arccos).rz(2, a**2 * c)
        circuit.x(0, control=[1, 2], control_state="01").s(1, power=-1).gphase(a, control=[1])
        return circuit.unitary(matrix=random_unitary(4, seed=1).data, targets=[2, 0])

    a, c = FreeParameter("a"), FreeParameter("c")
    circuit = build(a, c, FreeParameterExpression(sympy.acos(c.expression)))
    source = circuit.probability().expectation(Observable.X(), 0).to_ir("OPENQASM").source
    assert Operator(bound(read(source))).equiv(braket_operator(build(*X[:2], np.arccos(X[1]))))


def test_brakets_inputs_take_columns_by_name_whatever_their_order(read):
    circuit = Circuit()
    for column in range(12):
        circuit.rx(0, FreeParameter(f"x{column}"))
    source = circuit.to_ir("OPENQASM").source
    declared = iter(sorted(re.findall("input.*", source), reverse=True))
    feature_map = read(re.sub("input.*", lambda _: next(declared), source))
    assert np.array_equal(feature_map.parameter_values([X[:12]]), [X[:12]])


def test_a_file_of_the_languages_own_gate_keeps_its_declared_order(read):
    text = "input float b;\ninput float a;\nqubit q;\nU(a, b, 0) q;"
    assert read(text).input_names == ("b", "a")


def test_brakets_noise_is_refused_and_qpy_is_named(read, tmp_path):
    noisy = Circuit().rx(0, FreeParameter("a")).bit_flip(0, 0.1)
    with pytest.raises(InputError, match="--noise"):
        read(noisy.to_ir("OPENQASM").source)
    with (tmp_path / "map.qpy").open("wb") as file:
        qpy.dump(library.z_feature_map(2), file)
    with pytest.raises(InputError, match=r"QPY.*qasm3\.dump"):
        custom_map(tmp_path / "map.qpy")
