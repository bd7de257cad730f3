import numpy as np
import pytest
from qiskit import qasm3
from qiskit.circuit.library import get_standard_gate_name_mapping
from qiskit.quantum_info import Operator

from qjobs.circuits import FeatureMap, Gate, basis_gates, custom_map
from qjobs.circuits.fusion import unitary
from qjobs.circuits.gates import KINDS
from qjobs.errors import InputError

ANGLES = np.array([0.3, -1.1, 2.4, 0.7])


def alone(name):
    kind = KINDS[name]
    params = tuple(f"x{index} + 0.5" for index in range(kind.params))
    return FeatureMap(kind.qubits, kind.params, (Gate(name, tuple(range(kind.qubits)), params),))


def operator(circuit):
    return Operator(circuit.assign_parameters(ANGLES[: circuit.num_parameters]))


def test_the_table_holds_every_standard_gate_on_one_or_two_qubits():
    standard = get_standard_gate_name_mapping()
    small = {name for name, gate in standard.items() if gate.num_qubits in (1, 2)}
    assert small - {"measure", "reset", "delay"} == set(KINDS)


@pytest.mark.parametrize("name", KINDS)
def test_matrix_inverse_and_qasm_agree_with_qiskit(name):
    feature_map = alone(name)
    expected = operator(feature_map.to_qiskit())
    ours = unitary(feature_map.gates[0], ANGLES[:, None])[:, :, 0]
    np.testing.assert_allclose(ours, expected.reverse_qargs().data, atol=1e-14)
    assert len(feature_map.inverse().gates) == 1
    assert operator(feature_map.inverse().to_qiskit()).equiv(expected.adjoint(), atol=1e-13)
    assert operator(qasm3.loads(feature_map.qasm())).equiv(expected, atol=1e-13)


@pytest.mark.parametrize("write", [FeatureMap.qasm, lambda map_: qasm3.dumps(map_.to_qiskit())])
def test_gates_that_a_file_defines_for_itself_keep_their_standard_names(write, tmp_path):
    names = [name for name in KINDS if name != "id"]  # Qiskit reads id as u(0, 0, 0).
    gates = tuple(alone(name).gates[0] for name in names)
    (tmp_path / "all.qasm").write_text(write(FeatureMap(2, 4, gates)))
    assert [gate.name for gate in custom_map(tmp_path / "all.qasm").gates] == names


def test_basis_gates():
    assert basis_gates("XZY") == (Gate("h", (0,)), Gate("rx", (2,), ("pi/2",)))
    with pytest.raises(InputError, match="X, Y and Z"):
        basis_gates("XI")
