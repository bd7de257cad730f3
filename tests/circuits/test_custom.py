import numpy as np
import pytest
from qiskit import QuantumCircuit, qasm3
from qiskit.circuit import Gate as QiskitGate
from qiskit.circuit import Parameter, ParameterVector, library
from qiskit.quantum_info import Operator, random_clifford, random_unitary

from qjobs.circuits import FeatureMap, custom_map, named_map, translate
from qjobs.errors import InputError

HEADER = 'OPENQASM 3.0;\ninclude "stdgates.inc";\n'
ONE_INPUT = HEADER + "input float a;\nqubit[2] q;\nry(a) q[0];\n"


def same_unitary(feature_map, circuit):
    x = np.random.default_rng(0).uniform(0.1, 0.9, feature_map.features)
    ours = Operator(feature_map.to_qiskit().assign_parameters(x))
    return ours.equiv(Operator(circuit.assign_parameters(x)), atol=1e-11, rtol=0)


def mixed_bag():
    a, b = Parameter("x1"), Parameter("θ [0]")
    inner = QuantumCircuit(2, name="cx")
    inner.rzz(a * b, 0, 1)
    circuit = QuantumCircuit(3)
    circuit.append(inner.to_gate(), [2, 0])
    circuit.barrier()
    circuit.ccx(0, 1, 2)
    circuit.cx(0, 1, ctrl_state=0)
    circuit.unitary(random_unitary(4, seed=0), [1, 2])
    circuit.append(random_clifford(2, seed=0), [0, 1])
    circuit.append(library.RYGate(b).control(2, annotated=True), [0, 1, 2])
    circuit.rx((a - b) ** 2 / (1 + a), 0)
    return circuit


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(
    "build",
    [
        mixed_bag,
        lambda: library.ZZFeatureMap(3),
        lambda: library.pauli_feature_map(3, paulis=["Y", "XZ", "ZZZ"]),
        lambda: library.efficient_su2(3, reps=1),
    ],
)
def test_qiskit_circuits_keep_their_unitary_and_load_again(build):
    feature_map = custom_map(build())
    assert same_unitary(feature_map, build())
    assert feature_map.qasm() == custom_map(build()).qasm()
    assert FeatureMap.from_canonical(feature_map.qasm()) == feature_map
    assert qasm3.loads(feature_map.qasm()).size() == len(feature_map.gates)


def test_functions_of_inputs_survive_a_file(read):
    x = ParameterVector("x", 2)
    circuit = QuantumCircuit(1)
    circuit.ry(3 * x[0].arccos(), 0)
    circuit.rz(x[1].exp() - x[0] ** 0.5, 0)
    assert same_unitary(custom_map(circuit), circuit)
    assert same_unitary(read(custom_map(circuit).qasm()), circuit)


def test_file_inputs_take_columns_in_declaration_order(read):
    declarations = "input float x_2;\ninput float unused;\ninput angle x_10;\ninput float a;\n"
    feature_map = read(
        HEADER + declarations + "qubit q;\nrx(a) q;\nry(2*x_10) q;\nrz(sin(π*x_2) + 1e-3) q;"
    )
    values = feature_map.parameter_values([[0.5, 9.0, 2.0, 3.0]])
    np.testing.assert_allclose(values, [[3, 4, 1.001]])


def test_a_familiar_name_with_another_meaning_is_decomposed(read):
    feature_map = read(ONE_INPUT + "gate rzz(t) c, d { rx(t) c; cz c, d; }\nrzz(a) q[0], q[1];")
    assert [gate.name for gate in feature_map.gates] == ["ry", "rx", "cz"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ONE_INPUT + "bit[2] c;\nc = measure q;\nh q[1];", "after a measurement of qubit 1"),
        (ONE_INPUT + "gate g c { g c; }", "Line 6.*'g' is not defined"),
        (ONE_INPUT + "gate g c {\nrx(floor(a)) c; }\ng q;", "Line 7.*floor.*cannot be read"),
        (ONE_INPUT + "rx q;", "takes 1 angle, not 0"),
        (ONE_INPUT + "cx q[0], q[0];", "Line 6.*duplicate"),
        (ONE_INPUT + "pow(0.5) @ u2(a, a) q;", "Line 6"),
        (ONE_INPUT + 'include "mine.inc";', "Copy its gates"),
        (ONE_INPUT + "reset q;", "resets"),
        (ONE_INPUT + "for int i in [0:9] { h q; }", "control flow"),
        (ONE_INPUT + "qubit[1000000000] r;", "more than the limit"),
        (ONE_INPUT + "h $1000000000;", "physical qubits"),
        (ONE_INPUT + "nonsense q;", "not defined"),
        (ONE_INPUT + "h q[5];", r"Line 6.*no \[5\] in 2 qubits"),
        (ONE_INPUT + "rx(sin(b)) q;", "'b' is not an input. It needs `input float b;`"),
        (ONE_INPUT + "h q[0]\nh q[1];", "line 7"),
        (HEADER + "qubit q;\nh q;", "no parameters"),
        ("a,b\n1,2\n", "not an OpenQASM feature map"),
        ("", "empty|no parameters"),
    ],
)
def test_bad_files_are_refused_quietly(read, text, message, capsys):
    with pytest.raises(InputError, match=message) as refusal:
        read(text)
    is_the_cause = "no parameters" in message or "not an input" in message
    assert is_the_cause or "input float" not in str(refusal.value)
    assert capsys.readouterr() == ("", "")


def test_missing_files_and_other_objects_are_refused(tmp_path):
    with pytest.raises(InputError, match="Cannot read"):
        custom_map(tmp_path / "absent.qasm")
    with pytest.raises(InputError, match="not int"):
        custom_map(3)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda circuit: (circuit.measure_all(), circuit.h(0)), "after a measurement"),
        (lambda circuit: circuit.reset(0), "'reset'"),
        (lambda circuit: circuit.for_loop(range(2), None, QuantumCircuit(1), [0], []), "for_loop"),
        (lambda circuit: circuit.append(QiskitGate("opaque", 1, []), [0]), "no definition"),
        (lambda circuit: circuit.assign_parameters([1], inplace=True), "no parameters"),
        (lambda circuit: circuit.rx(abs(circuit.parameters[0]), 0), "Cannot read"),
    ],
)
def test_bad_circuits_are_refused(spoil, message):
    circuit = QuantumCircuit(1)
    circuit.rx(Parameter("a"), 0)
    spoil(circuit)
    with pytest.raises(InputError, match=message):
        custom_map(circuit)


def test_nested_definitions_stop_at_the_gate_limit(read, monkeypatch):
    monkeypatch.setattr("qjobs.limits.GATES", 100)
    doubling = "".join(f"gate g{n + 1} c {{ g{n} c; g{n} c; }}\n" for n in range(8))
    with pytest.raises(InputError, match="more than the limit"):
        read(ONE_INPUT + "gate g0 c { h c; }\n" + doubling + "g8 q[0];")


@pytest.mark.parametrize("gates", [{"rx", "ry", "rz", "cx", "gpi"}, {"rz", "sx", "x", "cz"}])
def test_translate_keeps_the_unitary(gates):
    feature_map = named_map("zz", 3)
    translated = translate(feature_map, gates)
    assert {gate.name for gate in translated.gates} <= gates
    assert same_unitary(translated, feature_map.to_qiskit())


@pytest.mark.parametrize("gates", [{"h", "rz"}, {"gpi"}])
def test_translate_refuses_an_insufficient_gate_set(gates):
    with pytest.raises(InputError, match="cannot be built"):
        translate(named_map("zz", 3), gates)
