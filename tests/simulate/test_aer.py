from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from qiskit_aer.noise import NoiseModel
from scipy.stats import binomtest

from qjobs.circuits import FeatureMap, Gate, named_map
from qjobs.circuits.gates import KINDS
from qjobs.errors import InputError
from qjobs.simulate import Noise, Simulator
from qjobs.simulate.aer import AerRunner

X = np.random.default_rng(0).uniform(-1, 1, (3, 70))


def close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-10)


def plausible(counts, shots, chances):
    trials = zip(np.ravel(counts), np.ravel(chances), strict=True)
    return min(binomtest(int(k), shots, p).pvalue for k, p in trials) > 1e-3 / np.size(counts)


def test_exact_results_match_plain_qiskit_runs(random_map, reference):
    feature_map, x = random_map(5, 3), X[:, :3]
    runner = AerRunner(feature_map, reference.noise)
    pairs = [reference.pair(feature_map, a, b) for a, b in zip(x, x[::-1], strict=True)]
    close(runner.pair_zeros(x, x[::-1], None, 0), pairs)
    close(runner.distribution(x, "YZX")[2], reference.distribution(feature_map, x[2], "YZX"))


def test_every_gate_draws_its_own_noise_once(reference):
    gates = [Gate("u", (qubit,), ("x0", "x1 + 1", "x2")) for qubit in range(3)]
    for index, (name, kind) in enumerate(KINDS.items()):
        on = (index % 3, (index + 2) % 3)[: kind.qubits]
        gates.append(Gate(name, on, ("x0", "x1", "x2", "x0*x1")[: kind.params]))
    feature_map, x = FeatureMap(3, 3, tuple(gates)), X[:, :3]
    runner = AerRunner(feature_map, reference.noise)
    local = Simulator(feature_map, reference.noise, x)
    close(runner.pair_zeros(x[[0, 0, 0]], x, None, 0), local.pairs([0], range(3))[0])
    close(runner.distribution(x, "XYZ"), local.distribution(range(3), "XYZ"))


@pytest.mark.parametrize("noise", [Noise(), Noise(0.01, 0.02)])
def test_batches_bind_every_rotation_correctly(noise):
    layer = tuple(Gate("u", (qubit,), ("x0", "x1 + 1", "x2")) for qubit in range(3))
    for name, kind in KINDS.items():
        if kind.params:
            gate = Gate(name, (2, 0)[: kind.qubits], ("x3", "x2", "x1", "x0")[: kind.params])
            feature_map, x = FeatureMap(3, 4, (*layer, gate, *layer)), X[:, :4]
            expected = Simulator(feature_map, noise, x).distribution(range(3), "XYZ")
            close(AerRunner(feature_map, noise).distribution(x, "XYZ"), expected)


@pytest.mark.parametrize("noise", [Noise(4e-4, 9e-3, 6e-3, t1=100, t2=1), Noise(t2=0.01)])
def test_device_noise_agrees_with_the_local_simulator(noise):
    feature_map, x = named_map("suzuki", 4), X[:, :4]
    expected = Simulator(feature_map, noise, x).pairs([0], range(3))[0]
    close(AerRunner(feature_map, noise).pair_zeros(x[[0, 0, 0]], x, None, 0), expected)


def test_a_circuit_does_not_cancel_against_its_inverse():
    runner = AerRunner(named_map("suzuki", 4), Noise(0.001, 0.005))
    assert runner.pair_zeros(X[:1, :4], X[:1, :4], None, 0)[0] < 0.98


@pytest.mark.parametrize(
    ("qubits", "noise", "shots"),
    [
        (4, Noise(0.01, 0.05, 0.02), 5000),
        (11, Noise(0.01, 0.02, 0.02, t1=0.05), 150),
        (15, Noise(), 300),
        (20, Noise(0.005, 0.01, 0.01, t1=0.1), 60),
        (70, Noise(), 100),
    ],
)
def test_counts_agree_with_the_local_simulator(qubits, noise, shots):
    feature_map, x = (
        named_map("suzuki", qubits),
        X[:2, :qubits] / qubits**0.5 + np.cos(range(qubits)),
    )
    runner, local = AerRunner(feature_map, noise), Simulator(feature_map, noise, x)
    zeros = runner.pair_zeros(x[:1], x[1:], shots, seed=0)
    assert plausible(zeros, shots, local.pairs([0], [1]))
    basis = ("XYZ" * qubits)[:qubits]
    bits = runner.sample(x[:1], basis, shots, seed=0)
    assert (bits.shape, bits.dtype) == ((1, shots, qubits), np.uint8)
    assert plausible(bits.sum(axis=1), shots, local.marginals([0], basis))


def test_a_wide_chain_agrees_with_aers_matrix_product_states():
    feature_map, x = named_map("ring", 40), X[:, :40] / 5
    expected = AerRunner(feature_map, Noise()).pair_zeros(x[[0, 0]], x[1:], None, 0)
    close(Simulator(feature_map, Noise(), x).pairs([0], [1, 2])[0], expected)


def test_seeds_decide_the_counts_on_any_thread():
    runner = AerRunner(named_map("zz", 3), Noise(0.01, 0.02))

    def counts(seed):
        return runner.pair_zeros(X[:, :3], X[:, 3:6], 10**6, seed).tolist()

    with ThreadPoolExecutor(3) as pool:
        first, again, other = pool.map(counts, [1, 1, 2])
    assert first == again != other


def test_correlated_readout_runs_on_aer_alone():
    model = NoiseModel()
    # In Qiskit's order: qubit 2 flips whenever qubit 0 is 1.
    model.add_readout_error(np.eye(4)[[0, 3, 2, 1]], [0, 2])
    feature_map = FeatureMap(3, 1, (Gate("rx", (0,), ("x0",)),))
    noise, angles = Noise.from_aer(model), np.array([[np.pi]])
    assert AerRunner(feature_map, noise).sample(angles, "ZZZ", 1, 0).tolist() == [[[1, 0, 1]]]
    with pytest.raises(InputError, match="aer backend"):
        Simulator(feature_map, noise, angles)


def test_no_circuits_and_no_parameters():
    runner = AerRunner(FeatureMap(1, 1, (Gate("h", (0,)),)), Noise(0.1))
    assert runner.pair_zeros(X[:0, :1], X[:0, :1], 10, 0).shape == (0,)
    close(runner.distribution(X[:, :1], "Z"), np.full((3, 2), 0.5))


def test_what_aer_cannot_hold_is_refused():
    with pytest.raises(InputError, match=r"16,384\.0 GiB"):
        AerRunner(named_map("zz", 40), Noise())
    with pytest.raises(InputError, match="number of shots"):
        AerRunner(named_map("z", 20), Noise(0.1)).pair_zeros(X[:, :20], X[:, :20], None, 0)
