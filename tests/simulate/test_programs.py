"""The dense engine's two programs, and its long vectors, against Qiskit and the chain engine."""

import numpy as np
import pytest
from qiskit.circuit.library import efficient_su2, pauli_feature_map, zz_feature_map
from qiskit.quantum_info import Statevector

from qjobs.circuits import FeatureMap, Gate, custom_map, named_map
from qjobs.circuits.gates import KINDS
from qjobs.simulate import Noise, Simulator, kernel_matrix
from qjobs.simulate.amplitudes import state_vectors
from qjobs.simulate.by_blocks import by_blocks
from qjobs.simulate.by_layers import by_layers
from qjobs.simulate.evolution import evolutions

# Long runs of these make parities of many bits, with negations.
PHASES = ("x", "y", "t", "rz", "p", "cx", "cx", "cy", "swap", "dcx", "iswap", "rzz", "cp", "crz")


def angles(samples, features):
    return np.random.default_rng(0).uniform(-1, 1, (samples, features))


def qiskit_states(feature_map, X):
    circuit = feature_map.to_qiskit().reverse_bits()
    bound = (circuit.assign_parameters({p: x[p.index] for p in circuit.parameters}) for x in X)
    return np.array([Statevector(each).data for each in bound])


def check_programs(feature_map, monkeypatch):
    X = angles(2, feature_map.features)
    expected = qiskit_states(feature_map, X)
    for plan in (by_blocks, by_layers):
        monkeypatch.setattr("qjobs.simulate.dense._program", lambda each, _, plan=plan: plan(each))
        np.testing.assert_allclose(state_vectors(feature_map, X), expected, rtol=0, atol=1e-12)


@pytest.mark.parametrize("qubits", [1, 2, 3, 6, 9, 13])
@pytest.mark.parametrize(
    "names", [tuple(KINDS), (*PHASES, *PHASES, "h"), ("h", "ry", "cx", "cz", "ch")], ids=len
)
def test_random_circuits(random_map, names, qubits, monkeypatch):
    check_programs(random_map(qubits, qubits, gates=120, names=names), monkeypatch)


@pytest.mark.parametrize("name", KINDS)
def test_each_gate_on_fresh_and_on_used_qubits(name, monkeypatch):
    kind = KINDS[name]
    params = ("x0", "x1", "0.3", "x0*x1")[: kind.params]
    first, second = (Gate(name, on[: kind.qubits], params) for on in ((2, 0), (0, 1)))
    turns = [Gate("u", (qubit,), ("x0 + 1", "x1", f"{qubit}")) for qubit in range(3)]
    check_programs(FeatureMap(4, 2, (first, *turns, second, first)), monkeypatch)


def test_pauli_rotations_on_three_qubits(monkeypatch):
    circuit = pauli_feature_map(7, paulis=["X", "YY", "ZXZ"], entanglement="circular")
    check_programs(custom_map(circuit), monkeypatch)


@pytest.mark.parametrize(
    "circuit",
    [
        zz_feature_map(12),
        pauli_feature_map(12, paulis=["X", "YY"]),
        efficient_su2(12, entanglement="full", reps=1),
    ],
    ids=["zz", "pauli", "su2"],
)
def test_a_run_of_phases_takes_few_passes_however_long(circuit):
    (evolution,) = evolutions(custom_map(circuit), Noise())
    assert len(by_layers(evolution).steps) < 20


@pytest.mark.parametrize("reference", ["depolarising", "model"], indirect=True)
def test_noisy_blocks_in_the_middle_of_the_vector(random_map, reference):
    feature_map, X = random_map(5, 7, gates=30), angles(2, 3)
    values = Simulator(feature_map, reference.noise, X, engine="dense").pairs([0], [1])
    assert values[0, 0] == pytest.approx(reference.pair(feature_map, *X), abs=1e-12)


@pytest.mark.parametrize(("qubits", "noise"), [(14, Noise()), (7, Noise(0.01, 0.02, t1=0.1))])
def test_long_vectors_past_the_cache_on_any_number_of_cores(qubits, noise, monkeypatch):
    feature_map, X = named_map("zz", qubits, entanglement="linear"), angles(21, qubits) / 9
    expected = Simulator(feature_map, noise, X, engine="chain").pairs(range(21), range(21))
    monkeypatch.setattr("qjobs.simulate.simulator._ALWAYS_DENSE", 2**14)
    monkeypatch.setattr("qjobs.simulate.dense._BATCH_BYTES", 2**19)
    for limit, size in {"CACHE_BYTES": 2**21, "STATE_BYTES": 2**19, "PART_BYTES": 2**19}.items():
        monkeypatch.setattr(f"qjobs.simulate.simulator.{limit}", size)
    found = []
    for cores in (1, 3):
        monkeypatch.setattr("qjobs.threads.cores", lambda cores=cores: cores)
        found.append(kernel_matrix(feature_map, noise, X))
    assert found[0].tobytes() == found[1].tobytes()
    np.testing.assert_allclose(np.triu(found[0]), np.triu(expected), rtol=0, atol=1e-12)
    rectangle = kernel_matrix(feature_map, noise, X[:9], X[5:])
    np.testing.assert_allclose(rectangle, expected[:9, 5:], rtol=0, atol=1e-12)


def test_a_fully_entangled_noisy_map_takes_one_pass_a_pair():
    for evolution in evolutions(named_map("zz", 10), Noise(0.001, 0.005)):
        assert len(by_blocks(evolution).steps) == 45
