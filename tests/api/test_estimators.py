import asyncio
import pickle
import subprocess
import sys

import anyio
import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.circuit.library import real_amplitudes, zz_feature_map
from qiskit_aer.noise import NoiseModel, depolarizing_error
from qiskit_machine_learning import algorithms
from qiskit_machine_learning.kernels import FidelityStatevectorKernel
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

import qjobs
from qjobs import QSVC, QSVR, QuantumKernel
from tests.support import angle_table, qiskit_kernel, rmse

X = angle_table(24, qubits=3).to_numpy()[:, :3]
y = (X[:, 0] > 0).astype(int)
PAID = {"backend": "forte-1", "name": "paid", "budget": 2000, "strategy": "pairs", "shots": 100}


# Weights equal repeated rows only as far as the solver converges.
@parametrize_with_checks([QSVC(tol=1e-10), QSVR(tol=1e-10)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_it_stands_in_for_qiskits_kernel_with_trained_parameters_bound():
    trained = real_amplitudes(3, reps=1).assign_parameters(np.linspace(0, 1, 6))
    circuit = trained.compose(zz_feature_map(3, reps=2))
    ours, theirs = QuantumKernel(circuit), FidelityStatevectorKernel(feature_map=circuit)
    assert np.allclose(ours.evaluate(X[:5], X), theirs.evaluate(X[:5], X))
    expected = algorithms.QSVC(quantum_kernel=theirs).fit(X, y).decision_function(X / 2)
    for model in (
        algorithms.QSVC(quantum_kernel=ours),
        SVC(kernel=ours),
        QSVC(quantum_kernel=ours),
    ):
        assert np.allclose(model.fit(X, y).decision_function(X / 2), expected, atol=5e-3)


@pytest.mark.parametrize("kept", [False, True], ids=["in memory", "stored"])
def test_grid_search_over_nested_parameters_in_worker_processes(store, kept):
    kernel = QuantumKernel(shots=200, store=store if kept else None)
    grid = {"qsvc__C": [10], "qsvc__quantum_kernel__bandwidth": [1e-4, 1.0]}
    pipeline = make_pipeline(MinMaxScaler((-1, 1)), QSVC(quantum_kernel=kernel))
    search = GridSearchCV(pipeline, grid, cv=2, n_jobs=2, error_score="raise").fit(X, y)
    assert search.best_params_["qsvc__quantum_kernel__bandwidth"] == 1.0
    assert store.exists() == kept


def test_a_model_predicts_in_a_new_process(tmp_path):
    model = QSVC(QuantumKernel(zz_feature_map(3), shots=2000), C=100).fit(X, y)
    (tmp_path / "model").write_bytes(pickle.dumps((model, X)))
    code = "import pickle; m, X = pickle.load(open('model', 'rb')); print(*m.predict(X))"
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert printed.split() == list(map(str, y))


@pytest.mark.parametrize("plan", [{}, {"landmarks": 22}, {"strategy": "states"}], ids=str)
def test_sampled_kernels_are_repeatable_and_write_nothing(store, plan):
    kernel = QuantumKernel(shots=2000, **plan)
    first = kernel.evaluate(X)
    assert rmse(kernel.evaluate(X[:4] / 2, X), qiskit_kernel(X[:4] / 2, X)) < 0.04
    assert np.array_equal(kernel.evaluate(X), first)
    assert not store.exists()


def test_an_aer_noise_model_is_the_same_noise():
    model = NoiseModel()
    model.add_all_qubit_quantum_error(depolarizing_error(0.1, 2), ["cx"])
    on_aer = QuantumKernel(noise=model, backend="aer").evaluate(X[:4])
    assert np.allclose(QuantumKernel(noise=(0, 0.1)).evaluate(X[:4]), on_aer)


def test_on_a_paid_backend_only_measure_spends(braket, store):
    kernel = QuantumKernel(**PAID, store=store)
    with pytest.raises(qjobs.NotMeasuredError, match=r"\$\d"):
        QSVC(kernel).fit(X, y)
    for missing in ("name", "budget"):
        with pytest.raises(qjobs.InputError, match=missing):
            QuantumKernel(**PAID | {missing: None}).measure(X)
    assert not braket.tasks()
    assert rmse(kernel.measure(X), qiskit_kernel(X, X)) < 0.06
    bill = braket.bill()
    search = GridSearchCV(QSVC(kernel), {"C": [0.1, 10]}, cv=2, n_jobs=2, error_score="raise")
    model = pickle.loads(pickle.dumps(search.fit(X, y).best_estimator_))
    assert model.score(X + 1e-13, y) > 0.8
    assert model.kernel_matrix_.shape == (24, 24)
    grid = np.random.default_rng(1).uniform(-1, 1, (400, 3))
    with pytest.raises(qjobs.NotMeasuredError, match=r"\$6,4\d\d"):
        model.predict(grid)
    with pytest.raises(qjobs.NotMeasuredError, match="Pipeline"):
        cross_val_score(make_pipeline(MinMaxScaler(), QSVC(kernel)), X, y, error_score="raise")
    with pytest.raises(qjobs.BudgetError):
        kernel.measure(grid, X)
    kernel.measure(X)
    assert braket.bill() == bill
    kernel.measure(grid[:3], X)
    assert len(model.predict(grid[:3])) == 3


@pytest.mark.parametrize("shots", [None, 100])
def test_identical_rows_one_row_and_a_vector(shots):
    kernel = QuantumKernel(shots=shots, repair="auto")
    assert np.allclose(kernel.evaluate(np.ones((5, 3))), 1)
    assert np.allclose(kernel.evaluate(X[:1]), [[1]])
    assert kernel.evaluate(X[0], X[1]).shape == (1, 1)


@pytest.mark.parametrize("repair", ["none", "auto", "clip", "low-rank"])
def test_a_square_test_matrix_is_real_and_not_made_symmetric(repair):
    matrix = QuantumKernel(shots=5000, repair=repair).evaluate(X[:6] * 0.9, X[-6:])
    assert matrix.dtype == np.float64
    assert not np.allclose(matrix, matrix.T, atol=0.02)


def test_a_map_of_the_wrong_width_or_with_no_parameters_is_refused():
    circuit = QuantumCircuit(2)
    circuit.h(0)
    with pytest.raises(qjobs.InputError, match="param"):
        QuantumKernel(circuit).evaluate(X)
    circuit.rx(Parameter("a") * Parameter("b"), 1)
    with pytest.raises(qjobs.InputError, match="takes 2 angles a sample, and got 3"):
        QuantumKernel(circuit).evaluate(X)


def test_blocking_calls_work_inside_a_running_event_loop():
    async def cell():
        return qjobs.submit("iris", train=10, test=5)

    assert "<td" in asyncio.run(cell())._repr_html_()


@pytest.mark.parametrize("library", ["asyncio", "trio"])
def test_submit_async_composes(library):
    async def both():
        async with anyio.create_task_group() as group:
            for name in ("a", "b"):
                group.start_soon(lambda n=name: qjobs.submit_async("iris", name=n, quiet=True))

    anyio.run(both, backend=library)
    assert [run.state for run in qjobs.list_runs().runs] == ["complete"] * 2
