"""Scripts that work with `SVC`, `SVR` and Qiskit's kernels work with ours."""

import inspect
import pickle

import numpy as np
import pytest
from qiskit_machine_learning.algorithms import PegasosQSVC
from qiskit_machine_learning.circuit.library import raw_feature_vector
from qiskit_machine_learning.utils import algorithm_globals
from scipy.sparse import csr_array
from sklearn.decomposition import KernelPCA
from sklearn.exceptions import NotFittedError
from sklearn.kernel_approximation import Nystroem
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.svm import SVC, SVR

import qjobs
from qjobs import QSVC, QSVR, LearnedAngles, QuantumKernel
from tests.support import qiskit_kernel, rmse, suzuki_circuit

RNG = np.random.default_rng(0)
X, NEW, WEIGHTS = RNG.uniform(-1, 1, (21, 2)), RNG.uniform(-1, 1, (5, 2)), RNG.uniform(0.2, 3, 21)
VALUES = X[:, 0] + X[:, 1] ** 2
LABELS = np.array(["low", "middle", "high"])[np.argsort(np.argsort(VALUES)) // 7]
K, K_NEW = qiskit_kernel(X, X), qiskit_kernel(NEW, X)
FITTED = ["support_", "n_support_", "dual_coef_", "intercept_", "fit_status_"]


@pytest.mark.parametrize(("ours", "theirs"), [(QSVC, SVC), (QSVR, SVR)])
def test_every_argument_is_taken_but_those_of_classical_kernels(ours, theirs):
    missing = inspect.signature(theirs).parameters.keys() - inspect.signature(ours).parameters
    assert missing == {"kernel", "degree", "gamma", "coef0"}


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(
    "settings",
    [
        {"class_weight": "balanced", "break_ties": True, "shrinking": False},
        {"class_weight": {"low": 5}, "decision_function_shape": "ovo", "C": 3},
    ],
)
def test_the_classifier_is_svc_on_qiskits_kernel(settings):
    settings |= {"probability": True, "random_state": 1, "tol": 1e-9}
    ours = QSVC(**settings).fit(csr_array(X), LABELS, sample_weight=WEIGHTS)
    theirs = SVC(kernel="precomputed", **settings).fit(K, LABELS, sample_weight=WEIGHTS)
    assert list(ours.predict(NEW)) == list(theirs.predict(K_NEW))
    for method in ("decision_function", "predict_proba", "predict_log_proba"):
        assert np.allclose(getattr(ours, method)(NEW), getattr(theirs, method)(K_NEW), atol=1e-5)
    for name in [*FITTED, "class_weight_", "probA_", "probB_"]:
        assert np.allclose(getattr(ours, name), getattr(theirs, name), atol=1e-5)
    assert not hasattr(QSVC(), "predict_proba")


def test_the_regressor_is_svr_on_qiskits_kernel():
    settings = {"C": 5, "epsilon": 0.02, "tol": 1e-9, "cache_size": 10}
    ours = QSVR(**settings).fit(X, VALUES, WEIGHTS)
    theirs = SVR(kernel="precomputed", **settings).fit(K, VALUES, WEIGHTS)
    assert np.allclose(ours.predict(NEW), theirs.predict(K_NEW), atol=1e-5)
    for name in FITTED:
        assert np.allclose(getattr(ours, name), getattr(theirs, name), atol=1e-4)


def test_a_row_of_no_weight_counts_as_absent():
    kept = np.arange(len(X)) % 4 > 0
    ours = QSVR(tol=1e-9).fit(X, VALUES, kept)
    theirs = SVR(kernel="precomputed", tol=1e-9).fit(K[kept][:, kept], VALUES[kept])
    assert np.allclose(ours.predict(NEW), theirs.predict(K_NEW[:, kept]), atol=1e-5)
    assert np.array_equal(X[ours.support_], X[kept][theirs.support_])


def test_row_by_row_estimators_get_qiskits_kernel_from_few_evaluations(monkeypatch):
    calls, evaluate, kernel = [], QuantumKernel.evaluate, QuantumKernel()
    monkeypatch.setattr(QuantumKernel, "evaluate", lambda *a: calls.append(1) or evaluate(*a))
    ridge = KernelRidge(kernel=kernel).fit(X, VALUES)
    expected = KernelRidge(kernel="precomputed").fit(K, VALUES).predict(K_NEW)
    assert np.allclose(pickle.loads(pickle.dumps(ridge)).predict(NEW), expected)
    assert len(calls) < 5 * len(X)
    ours = KernelPCA(2, kernel=kernel, n_jobs=2).fit(X).transform(NEW)
    assert np.allclose(ours, KernelPCA(2, kernel="precomputed").fit(K).transform(K_NEW))
    features = Nystroem(kernel, n_components=8).fit_transform(X[:8])
    assert np.allclose(features @ features.T, K[:8, :8])


def test_entries_follow_new_settings_and_other_widths():
    kernel = QuantumKernel()
    assert kernel(X[0], X[1]) == pytest.approx(K[0, 1])
    assert np.allclose(pairwise_kernels(csr_array(X[:3]), metric=kernel), K[:3, :3])
    kernel.set_params(bandwidth=0.5)
    for rows in (X[:3], X[:3, :1], X[:3]):
        assert np.allclose(pairwise_kernels(rows, metric=kernel), qiskit_kernel(rows / 2, rows / 2))


def test_sampled_entries_are_drawn_once():
    kernel = QuantumKernel(shots=2000)
    matrix = pairwise_kernels(X[:5], metric=kernel)
    assert np.array_equal(matrix, kernel.evaluate(X[:5]))
    assert 0 < rmse(matrix, K[:5, :5]) < 0.03


@pytest.mark.parametrize(
    "plan", [{"landmarks": 4}, {"error": 0.02}, {"shots": 99, "repair": "auto"}]
)
def test_a_kernel_that_needs_all_rows_refuses_single_entries(plan):
    with pytest.raises(qjobs.InputError, match="precomputed"):
        KernelRidge(kernel=QuantumKernel(**plan)).fit(X, VALUES)


@pytest.mark.parametrize("strategy", ["pairs", "states"])
def test_row_by_row_a_paid_kernel_reads_and_never_spends(braket, strategy):
    kernel = QuantumKernel(backend="forte-1", name="k", budget=5000, strategy=strategy, shots=200)
    with pytest.raises(qjobs.NotMeasuredError, match="for one entry"):
        KernelRidge(kernel=kernel).fit(X[:5], VALUES[:5])
    assert kernel.measure(X[:0], X).shape == (0, len(X))
    assert not braket.tasks()
    matrix, bill = kernel.measure(X[:5]), braket.bill()
    assert np.allclose(pairwise_kernels(X[:5], metric=kernel), matrix, atol=0.02)
    with pytest.raises(qjobs.NotMeasuredError):
        kernel(NEW[0], X[1])
    assert braket.bill() == bill


def test_pegasos_starts_from_no_support_vectors():
    labels, found = (np.median(VALUES) < VALUES).astype(int), []
    for given, train, new in (
        ({"quantum_kernel": QuantumKernel()}, X, NEW),
        ({"precomputed": True}, K + 1, K_NEW + 1),  # It adds this offset to a kernel of its own.
    ):
        algorithm_globals.random_seed = 0
        model = PegasosQSVC(**given, C=10, num_steps=20, seed=0).fit(train, labels)
        found.append(model.decision_function(new))
    assert np.allclose(*found)
    assert QuantumKernel(shots=10).evaluate(X[:0], X).shape == (0, len(X))


def test_amplitudes_and_more_qubits_than_features():
    rows = [[3.0, 4.0], [0.0, 2.0]]
    assert np.allclose(QuantumKernel(raw_feature_vector(2)).evaluate(rows), [[1, 0.64], [0.64, 1]])
    model = QSVR(QuantumKernel(qubits=3)).fit(X[:, :1], VALUES)
    expected = qiskit_kernel(X[:, :1], X[:, :1], lambda x: suzuki_circuit(np.repeat(x, 3)))
    assert np.allclose(model.kernel_matrix_, expected)


BAD_ANGLES = [X * np.nan, X[None], X[:, :0], [["a", "b"]] * 21, [[1, 2], [3]], X + 1j, None, {}, 3]


@pytest.mark.parametrize("bad", BAD_ANGLES)
def test_bad_angles_get_our_own_error(bad):
    fitted, kernel = QSVC().fit(X, LABELS), QuantumKernel()
    for call in (kernel.evaluate, kernel, kernel.measure, fitted.predict):
        with pytest.raises(qjobs.InputError):
            call(bad)
    for model in (QSVC(), QSVR(), LearnedAngles()):
        with pytest.raises(qjobs.InputError):
            model.fit(bad, VALUES.round())


@pytest.mark.parametrize(
    "misuse",
    [
        lambda: QSVC().fit(X, LABELS[:5]),
        lambda: QSVC().fit(X, VALUES),
        lambda: QSVC().fit(X, np.ones(21)),
        lambda: QSVC(C=-1).fit(X, LABELS),
        lambda: QSVC(class_weight={"none": 2}).fit(X, LABELS),
        lambda: QSVC().fit(X, LABELS, WEIGHTS[:3]),
        lambda: QSVC().fit(X, LABELS, "heavy"),
        lambda: QSVC().fit(X, LABELS).score(X, LABELS[:3]),
        lambda: QSVC().fit(X, LABELS).set_params(probability=True).predict_proba(X),
        lambda: QSVC().set_params(quantum_kernel__gama=1),
        lambda: QSVR().fit(X, LABELS),
        lambda: QSVR().fit(X, VALUES).predict(X[:, :1]),
        lambda: QuantumKernel()(["a", "b"], ["c", "d"]),
        lambda: QuantumKernel()(X[0], X[:3, 0]),
    ],
)
def test_other_misuse_gets_our_own_error(misuse):
    with pytest.raises(qjobs.InputError):
        misuse()


def test_an_unfitted_estimator_raises_what_both_libraries_catch():
    for call in (QSVC().predict, QSVR().predict, LearnedAngles().transform):
        with pytest.raises(NotFittedError) as raised:
            call(X)
        assert isinstance(raised.value, qjobs.InputError)
