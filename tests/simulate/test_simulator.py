"""Choosing an engine, repeatability, width and limits."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from qjobs.circuits import ENTANGLEMENTS, FeatureMap, Gate, named_map
from qjobs.errors import InputError
from qjobs.simulate import Noise, Simulator, kernel_matrix

NOISY = Noise(0.001, 0.005, 0.01)


def angles(samples, features):
    return np.random.default_rng(0).uniform(-1, 1, (samples, features))


@pytest.mark.parametrize("noise", [Noise(), NOISY])
@pytest.mark.parametrize(("engine", "pairs"), [("dense", 1), ("chain", 1), ("chain", 10**12)])
def test_bits_do_not_depend_on_order_threads_or_cache(engine, pairs, noise, monkeypatch):
    def fresh():
        return Simulator(named_map("suzuki", 3), noise, angles(1100, 3), engine=engine, pairs=pairs)

    ids = [np.arange(40), np.arange(490, 540), np.arange(3, 1100, 37), np.array([1099])]
    tiles = [(first, second) for first in ids for second in ids]

    def ask(simulator, tile):
        shots = simulator.sample(tile[0], "XYZ", 5, np.random.default_rng(0))
        return simulator.pairs(*tile).tobytes(), shots.tobytes()

    with threadpool_limits(1):
        forwards, shared = fresh(), fresh()
        expected = [ask(forwards, tile) for tile in tiles]
        with ThreadPoolExecutor(4) as pool:
            assert list(pool.map(ask, [shared] * 16, tiles[::-1]))[::-1] == expected
        monkeypatch.setattr("qjobs.simulate.engine.CACHE_BYTES", 1)
        forgetful = fresh()
        assert [ask(forgetful, tile) for tile in tiles[::5]] == expected[::5]


@pytest.mark.parametrize("noise", [Noise(), Noise(0.01, 0.05, t1=0.01)])
def test_kernel_matrix_is_tiled_correctly(noise):
    feature_map, X = named_map("zz", 2), angles(600, 2)
    whole = Simulator(feature_map, noise, X).pairs(range(600), range(600))
    symmetric = kernel_matrix(feature_map, noise, X)
    assert (symmetric == symmetric.T).all()
    np.testing.assert_allclose(np.triu(symmetric), np.triu(whole), atol=1e-13)
    rectangle = kernel_matrix(feature_map, noise, X[300:], X[:270])
    np.testing.assert_allclose(rectangle, whole[300:, :270], atol=1e-13)
    assert kernel_matrix(feature_map, noise, X[:0], X).shape == (0, 600)


def test_states_too_large_to_hold_together_are_taken_in_parts(monkeypatch):
    simulator = Simulator(named_map("zz", 3), NOISY, angles(7, 3))
    expected = simulator.pairs(range(7), range(1, 6)), simulator.marginals(range(7), "XYZ")
    monkeypatch.setattr("qjobs.simulate.engine.batch_size", lambda *_: 2)
    np.testing.assert_allclose(simulator.pairs(range(7), range(1, 6)), expected[0], atol=1e-14)
    np.testing.assert_allclose(simulator.marginals(range(7), "XYZ"), expected[1], atol=1e-14)


def test_a_wide_product_map_has_its_closed_form():
    X = angles(40, 784) / 20
    expected = np.prod(np.cos(X[:, None] - X) ** 2, axis=2)
    np.testing.assert_allclose(kernel_matrix(named_map("z", 784), Noise(), X), expected, atol=1e-12)


@pytest.mark.parametrize("entanglement", [e for e in ENTANGLEMENTS if e != "full"])
def test_long_chains_keep_their_scale(entanglement):
    # The CX gates do not depend on the sample, so they leave the product state's kernel alone.
    feature_map, X = named_map("dense", 4096, entanglement=entanglement), angles(2, 4096) / 50
    X[:, 1::2] = 0
    expected = np.prod(np.cos((X[0] - X[1]) / 2) ** 2)
    values = Simulator(feature_map, Noise(), X).pairs([0], [0, 1])
    np.testing.assert_allclose(values, [[1, expected]], atol=1e-10)


@pytest.mark.parametrize("noise", [Noise(), Noise(readout=1e-12)])
def test_wide_samples_are_joint(noise):
    line = [Gate("cx", (qubit, qubit + 1)) for qubit in range(199)]
    ghz = FeatureMap(200, 1, (Gate("ry", (0,), ("x0",)), *line))
    simulator, rng = Simulator(ghz, noise, np.array([[np.pi / 2]])), np.random.default_rng(0)
    assert set(simulator.sample([0], "Z" * 200, 50, rng).sum(axis=2).ravel()) == {0, 200}
    assert not (simulator.sample([0], "X" * 200, 50, rng).sum(axis=2) % 2).any()


@pytest.mark.parametrize(
    ("name", "qubits", "noise", "engine"),
    [
        ("suzuki", 4, NOISY, "dense"),
        ("zz", 12, Noise(), "dense"),
        ("suzuki", 12, NOISY, "chain"),
        ("ring", 36, NOISY, "chain"),
        ("reupload", 40, Noise(), "chain"),
    ],
)
def test_the_cheaper_engine_is_chosen(name, qubits, noise, engine):
    assert Simulator(named_map(name, qubits), noise, angles(1000, qubits)).engine == engine


@pytest.mark.parametrize(("qubits", "noise"), [(30, Noise()), (15, NOISY)])
def test_what_no_engine_holds_is_refused_with_its_size(qubits, noise):
    with pytest.raises(InputError, match=r"needs (16|8)\.0 GiB as a dense vector.*aer backend"):
        Simulator(named_map("zz", qubits), noise, angles(1, qubits))


def test_bad_requests_are_refused():
    simulator = Simulator(named_map("z", 15), Noise(), angles(2, 15))
    with pytest.raises(InputError, match="limit of 14"):
        simulator.distribution([0], "Z" * 15)
    with pytest.raises(InputError, match="15 letters"):
        simulator.marginals([0], "Z")
    with pytest.raises(IndexError):
        simulator.pairs([-1], [0])


def test_small_jobs_import_nothing_heavy():
    code = (
        "import sys, numpy; from qjobs.circuits import *; from qjobs.simulate import *;"
        "kernel_matrix(named_map('suzuki', 36), Noise(0.1, 0.1), numpy.ones((50, 36)));"
        "assert not {'numba', 'qiskit', 'scipy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
