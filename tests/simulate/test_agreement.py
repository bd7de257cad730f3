"""Both engines against Qiskit's state vectors and Aer's density matrices."""

import numpy as np
import pytest
from qiskit.quantum_info import Statevector
from scipy.stats import chisquare
from sklearn.datasets import load_iris
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import MinMaxScaler

from qjobs.circuits import MAP_NAMES, named_map
from qjobs.circuits.gates import KINDS
from qjobs.simulate import Noise, Simulator, kernel_matrix

ENGINES = ["dense", "chain"]
X = np.random.default_rng(0).uniform(-1, 1, (3, 6))
MANY_PAIRS = 10**12  # Enough for the chain engine to use its compiled loop.


def close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-10)


def simulators(feature_map, noise, angles):
    yield Simulator(feature_map, noise, angles, engine="dense")
    yield Simulator(feature_map, noise, angles, engine="chain")
    yield Simulator(feature_map, noise, angles, engine="chain", pairs=MANY_PAIRS)


def statevector_kernel(feature_map, angles):
    circuit = feature_map.to_qiskit()
    states = np.array([Statevector(circuit.assign_parameters(x)).data for x in angles])
    return np.abs(states @ states.conj().T) ** 2


def check(feature_map, reference, basis):
    angles, qubits = X[:, : feature_map.features], feature_map.qubits
    pairs = [[reference.pair(feature_map, angles[i], angles[j]) for j in (0, 2)] for i in (0, 1)]
    outcomes = reference.distribution(feature_map, angles[1], basis[:qubits])
    ones = [outcomes.reshape(2**qubit, 2, -1)[:, 1].sum() for qubit in range(qubits)]
    for simulator in simulators(feature_map, reference.noise, angles):
        close(simulator.pairs([0, 1], [0, 2]), pairs)
        close(simulator.distribution([0, 1], basis[:qubits])[1], outcomes)
        close(simulator.marginals([0, 1], basis[:qubits])[1], ones)


@pytest.mark.parametrize(("seed", "qubits"), [(0, 1), (1, 2), (2, 4), (3, 5)])
def test_random_circuits(random_map, reference, seed, qubits):
    check(random_map(seed, qubits), reference, "YXZXY")


@pytest.mark.parametrize("reference", ["none", "depolarising"], indirect=True)
@pytest.mark.parametrize("name", MAP_NAMES)
def test_built_in_maps(name, reference):
    check(named_map(name, 6), reference, "XYZZYX")


@pytest.mark.parametrize("seed", range(2))
def test_every_standard_gate(random_map, seed):
    feature_map = random_map(seed, 4, gates=150, names=tuple(KINDS))
    expected = statevector_kernel(feature_map, X[:, :3])
    # Noise too weak to see still takes the Pauli-basis path, through each gate's inverse.
    for noise in (Noise(), Noise(readout=1e-14)):
        for simulator in simulators(feature_map, noise, X[:, :3]):
            close(simulator.pairs(range(3), range(3)), expected)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(("shots", "repeats"), [(4000, 1), (1, 4000)])
def test_samples_follow_the_distribution(reference, engine, shots, repeats):
    # One shot at a time is drawn bit by bit on a chain; many, from the whole distribution.
    feature_map, basis = named_map("suzuki", 6), "XZYZXZ"
    simulator = Simulator(feature_map, reference.noise, X, engine=engine)
    bits = simulator.sample([1] * repeats, basis, shots, np.random.default_rng(0))
    assert (bits.shape, bits.dtype) == ((repeats, shots, 6), np.uint8)
    seen = np.bincount(bits.reshape(-1, 6) @ 2 ** np.arange(6)[::-1], minlength=64)
    expected = 4000 * reference.distribution(feature_map, X[1], basis)
    common = expected >= max(5, np.quantile(expected, 0.25))
    pooled = [[*counts[common], counts[~common].sum()] for counts in (seen, expected)]
    assert chisquare(*pooled).pvalue > 1e-3


@pytest.mark.parametrize(
    ("rows", "name", "expected"),
    [(0, "z", 0.33903138), (50, "z", 0.68912533), (50, "zz", 0.53533016)],
)
def test_iris_entries(rows, name, expected):
    train, _ = train_test_split(load_iris().data[rows:, :2][:100], test_size=0.33, random_state=42)
    angles = MinMaxScaler((-0.9, 0.9)).fit_transform(train)
    kernel = kernel_matrix(named_map(name, 2), Noise(), angles)
    assert kernel[1, 0] == pytest.approx(expected, abs=5e-9)
