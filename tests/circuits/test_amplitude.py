import numpy as np
import pandas as pd
import pytest
from qiskit import QuantumCircuit
from qiskit.quantum_info import Statevector
from qiskit_machine_learning.circuit.library import raw_feature_vector
from qiskit_machine_learning.kernels import FidelityStatevectorKernel
from sklearn.metrics.pairwise import cosine_similarity

import qjobs
from qjobs.circuits import FeatureMap, custom_map, named_map, translate


def rows(features, count=8):
    """Signed rows, every other one with many zeros."""
    rng = np.random.default_rng(features)
    values = rng.normal(size=(count, features))
    values[::2, :-1] *= rng.random((count // 2, features - 1)) < 0.4
    return values


def state(feature_map, row):
    return Statevector(feature_map.bound(dict(enumerate(row))).to_qiskit())


@pytest.mark.parametrize("features", [2, 3, 4, 5, 8, 13])
def test_it_prepares_qiskits_state(features):
    feature_map = named_map("amplitude", features)
    assert {gate.name for gate in feature_map.gates} <= {"ry", "cx"}
    assert FeatureMap.from_canonical(feature_map.qasm(), "amplitude") == feature_map
    for row in [*rows(features, 4), -np.eye(features)[0]]:
        theirs = QuantumCircuit(feature_map.qubits)
        theirs.prepare_state(np.pad(row, (0, 2**feature_map.qubits - features)), normalize=True)
        assert state(feature_map, row).equiv(Statevector(theirs), atol=1e-9)


def test_a_row_of_zeros_is_the_zero_state():
    assert state(named_map("amplitude", 6), np.zeros(6)) == Statevector.from_label("000")


@pytest.mark.parametrize("size", [1e-60, 1, 1e100])
def test_the_kernel_is_the_squared_cosine_at_any_length(size):
    found = qjobs.QuantumKernel("amplitude", qubits=4).evaluate(size * rows(6))
    np.testing.assert_allclose(found, cosine_similarity(rows(6)) ** 2, atol=1e-12)


def test_raw_feature_vector_is_accepted_by_itself():
    circuit = raw_feature_vector(8)
    expected = FidelityStatevectorKernel(feature_map=circuit, enforce_psd=False).evaluate(rows(8))
    np.testing.assert_allclose(qjobs.QuantumKernel(circuit).evaluate(rows(8)), expected, atol=1e-9)
    circuit.h(0)
    with pytest.raises(qjobs.InputError, match="'amplitude'"):
        custom_map(circuit)


def test_it_translates_to_other_gates():
    feature_map = named_map("amplitude", 16)
    translated = translate(feature_map, {"rz", "sx", "x", "cz"})
    for row in rows(16, 2):
        assert state(translated, row).equiv(state(feature_map, row))


def test_it_runs_on_aer_and_on_a_device(braket):
    X = rows(4, 4)
    expected = cosine_similarity(X) ** 2
    on_aer = qjobs.QuantumKernel("amplitude", backend="aer").evaluate(X)
    np.testing.assert_allclose(on_aer, expected, atol=1e-9)
    paid = {"backend": "forte-1", "name": "paid", "budget": 2000, "strategy": "pairs", "shots": 500}
    measured = qjobs.QuantumKernel("amplitude", **paid).measure(X)
    np.testing.assert_allclose(measured, expected, atol=0.12)


def test_a_table_is_padded():
    table = pd.DataFrame(rows(5), columns=list("abcde")).assign(y=np.arange(8) / 3)
    options = {"target": "y", "scale": "none", "split": "ordered", "test": 0, "shots": "exact"}
    run = qjobs.submit(table, feature_map="amplitude", quiet=True, **options)
    np.testing.assert_allclose(run.export()["K_train"], cosine_similarity(rows(5)) ** 2, atol=1e-9)
