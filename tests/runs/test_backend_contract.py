"""What every backend must do, with Qiskit as the reference."""

import numpy as np
import pytest
from qiskit.quantum_info import Statevector, partial_trace

import qjobs
from tests.support import RAW, angle_table, qiskit_kernel, rmse, sql, suzuki_circuit

TABLE = angle_table(12, qubits=3)


@pytest.fixture(params=["local", "aer", "emulator:forte-1", "emulator:garnet"])
def submit(request):
    paid = {"budget": 10**6, "yes": True} if ":" in request.param else {}
    options = RAW | paid | {"backend": request.param, "name": "run", "train": 8, "test": 4}
    return lambda **more: qjobs.submit(TABLE, **options | more)


@pytest.mark.parametrize(
    ("plan", "tolerance"),
    [
        ({"strategy": "pairs"}, 0.04),
        ({"strategy": "landmarks", "landmarks": 8}, 0.06),
        ({"strategy": "states", "bases": 12}, 0.03),
    ],
    ids=["pairs", "landmarks", "states"],
)
def test_each_strategy_estimates_the_kernel_and_takes_more_shots(submit, plan, tolerance):
    run = submit(shots=400, **plan)
    before = sql(run.path, "SELECT sum(shots) FROM orders WHERE key NOT LIKE 'c%'")[0][0]
    arrays = submit(shots=1000, **plan).export(repair="none")
    assert run.status().state == "complete"
    after = sql(run.path, "SELECT sum(shots) FROM orders WHERE key NOT LIKE 'c%'")[0][0]
    assert after == before * 1000 / 400
    for role in ("train", "test"):
        exact = qiskit_kernel(arrays[f"X_{role}"], arrays["X_train"])
        assert rmse(arrays[f"K_{role}"], exact) < tolerance


def test_the_projected_kernel(submit):
    arrays = submit(kernel="projected", shots=4000).export(gamma=0.5)
    reduced = np.array(
        [
            [
                partial_trace(Statevector(suzuki_circuit(x)), rest).data
                for rest in ([1, 2], [0, 2], [0, 1])
            ]
            for x in arrays["X_train"]
        ]
    )
    distances = (np.abs(reduced[:, None] - reduced[None]) ** 2).sum(axis=(2, 3, 4))
    assert rmse(arrays["K_train"], np.exp(-0.5 * distances)) < 0.02


def test_repeating_a_submit_changes_nothing(submit):
    run = submit(strategy="pairs", shots=100)
    before = sql(run.path, "SELECT * FROM attempts")
    submit(strategy="pairs", shots=100)
    assert sql(run.path, "SELECT * FROM attempts") == before


@pytest.mark.parametrize("backend", ["local", "aer"])
@pytest.mark.parametrize(("strategy", "tolerance"), [("pairs", 1e-10), ("states", 1e-4)])
def test_exact_runs_are_qiskits(backend, strategy, tolerance):
    arrays = qjobs.submit(TABLE, **RAW, backend=backend, strategy=strategy, shots="exact").export()
    assert np.array_equal(np.r_[arrays["X_train"], arrays["X_test"]], TABLE.to_numpy()[:, :3])
    for role in ("train", "test"):
        exact = qiskit_kernel(arrays[f"X_{role}"], arrays["X_train"])
        assert np.abs(arrays[f"K_{role}"] - exact).max() < tolerance


def test_local_and_aer_counts_agree_statistically_under_noise():
    noisy = RAW | {"noise": "0.02,0.1", "readout_error": 0.03, "test": 0, "shots": 2000}
    local, aer = (
        qjobs.submit(angle_table(20, 3), **noisy, backend=backend).export(repair="none")["K_train"]
        for backend in ("local", "aer")
    )
    upper, mean = np.triu_indices(20), (local + aer) / 2
    scores = ((local - aer) / np.sqrt(2 * mean * (1 - mean) / 2000))[upper]
    assert abs(scores.mean()) < 0.25
    assert 0.8 < scores.std() < 1.2
