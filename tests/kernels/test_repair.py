import json
from functools import cache

import numpy as np
import pytest

from qjobs.circuits import named_map
from qjobs.errors import InputError
from qjobs.kernels.diagnostics import alignment
from qjobs.kernels.evidence import PairCounts
from qjobs.kernels.repair import Repair, fit_repair, repair_method
from qjobs.models.fitting import Tuning, fit_model
from qjobs.models.metrics import scores
from qjobs.registry import REPAIRS
from qjobs.simulate import Noise, kernel_matrix

NEW = 60
NOISES = {"none": Noise(), "light": Noise(0.001, 0.005), "heavy": Noise(0.01, 0.05, 0.01)}


def angles(size, qubits, bandwidth=1.0):
    return np.random.default_rng(size + qubits).uniform(-bandwidth, bandwidth, (size, qubits))


@cache
def kernel(size, qubits, noise="none", bandwidth=1.0, name="suzuki"):
    return kernel_matrix(named_map(name, qubits), NOISES[noise], angles(size, qubits, bandwidth))


def measure(chances, shots, seed=0):
    zeros = np.random.default_rng(seed).binomial(shots, np.clip(chances, 0, 1))
    return PairCounts(zeros / shots, np.full(chances.shape, float(shots)))


def exact(values):
    return PairCounts(values.copy(), np.full(values.shape, np.inf))


def without(counts, gaps):
    return PairCounts(np.where(gaps, np.nan, counts.values), np.where(gaps, 0, counts.shots))


def triangle(chances, shots, diagonal=False):
    return without(measure(chances, shots), np.tri(len(chances), k=-diagonal, dtype=bool))


def take(counts, index):
    return PairCounts(counts.values[index], counts.shots[index])


def rmse(estimate, truth):
    return np.sqrt(np.mean((estimate - truth) ** 2))


def assert_valid_kernel(matrix):
    assert np.array_equal(matrix, matrix.T)
    assert np.array_equal(matrix.diagonal(), np.ones(len(matrix)))
    np.linalg.cholesky(matrix + 1e-9 * np.eye(len(matrix)))


def errors_of_auto_and_none(size, qubits, noise, shots, trusted):
    """Pairs of errors: on the training matrix, on new rows, and on a few of their columns."""
    truth, noisy = kernel(size + NEW, qubits), kernel(size + NEW, qubits, noise)
    train, new = (
        triangle(noisy[:size, :size], shots, trusted),
        measure(noisy[size:, :size], shots, 1),
    )
    repaired, repair = fit_repair(train, qubits=qubits, trust_diagonal=trusted)
    assert_valid_kernel(repaired)
    plain = fit_repair(train, "none", qubits=qubits)[0]
    yield rmse(repaired, truth[:size, :size]), rmse(plain, truth[:size, :size])
    for columns in (np.arange(size), np.arange(0, size, 5)):
        rows, wanted = take(new, np.s_[:, columns]), truth[size:, columns]
        yield rmse(repair.apply(rows, columns), wanted), rmse(rows.values, wanted)


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize("qubits", [2, 4, 8, 12])
def test_auto_is_never_clearly_worse_than_no_repair(qubits, noise):
    for size in (2, 5, 12, 40, 150):
        for shots in (10, 200, 5000):
            for trusted in (False, True):
                for auto, none in errors_of_auto_and_none(size, qubits, noise, shots, trusted):
                    assert auto <= 1.15 * none + 0.003, (size, shots, trusted)


@pytest.mark.parametrize(
    ("size", "qubits", "noise", "shots", "most"),
    [(2000, 4, "light", 500, 0.45), (1100, 12, "none", 5000, 1.05), (1100, 8, "none", 10, 0.65)],
)
def test_auto_on_large_matrices(size, qubits, noise, shots, most):
    for auto, none in errors_of_auto_and_none(size, qubits, noise, shots, False):
        assert auto <= most * none


@pytest.mark.parametrize("model", ["svm", "ridge"])
def test_models_score_no_lower_after_repair(model):
    # A narrow bandwidth calls for large weights, which amplify any noise left in new rows.
    size, truth = 100, kernel(400, 4, bandwidth=0.3)
    inputs = angles(400, 4)
    y = np.sin(2 * inputs[:, 0]) + inputs[:, 1] ** 2 + np.random.default_rng(0).normal(0, 0.4, 400)
    train, new = triangle(truth[:size, :size], 500), measure(truth[size:, :size], 500, 1)
    r2 = {}
    for method in ("none", "auto"):
        matrix, repair = fit_repair(train, method, qubits=4)
        fitted = fit_model(matrix, y[:size], "regress", Tuning(model=model))
        rows = repair.apply(take(new, np.s_[:, fitted.support]), fitted.support)
        r2[method] = scores("regress", y[size:], fitted.predict(rows))["r2"]
    assert r2["auto"] >= r2["none"]


def test_auto_finds_shrinkage_and_ignores_a_cancelled_diagonal():
    truth = kernel(80, 3)
    noisy = 0.6 * truth + 0.4 / 8
    np.fill_diagonal(noisy, 1)
    counts = triangle(noisy, 500, diagonal=True)
    repaired, repair = fit_repair(counts, qubits=3)
    assert repair.survival == pytest.approx(0.6, abs=0.02)
    assert rmse(repaired, truth) < 0.025
    assert np.array_equal(fit_repair(without(counts, np.eye(80) > 0), qubits=3)[0], repaired)


def test_auto_removes_noise_that_drifts_between_circuits():
    truth = kernel(50, 2)
    survival = np.random.default_rng(2).uniform(0.35, 0.8, truth.shape)
    counts = triangle(survival * truth + (1 - survival) / 4, 5000)
    repaired, repair = fit_repair(counts, qubits=2)
    assert repair.rows.drift > 0
    assert rmse(repaired, truth) < 0.5 * rmse(fit_repair(counts, "none", qubits=2)[0], truth)


@pytest.mark.parametrize(
    ("name", "qubits", "bandwidth"), [("zz", 4, 0.4), ("zz", 3, 0.7), ("ring", 8, 1), ("z", 12, 2)]
)
def test_high_rank_is_not_mistaken_for_shrinkage(name, qubits, bandwidth):
    for size in (20, 60, 120):
        counts = triangle(kernel(size, qubits, "none", bandwidth, name), 1000)
        assert fit_repair(counts, qubits=qubits)[1].survival == 1


def test_controls_supply_the_shrinkage_that_a_wide_kernel_hides():
    counts = triangle(0.7 * kernel(40, 8) + 0.3 / 256, 1000)
    assert fit_repair(counts, qubits=8, survival=0.7)[1].survival == pytest.approx(0.7, abs=0.005)


def test_entries_overrule_controls_that_are_wrong():
    counts = triangle(0.8 * kernel(100, 2) + 0.2 / 4, 1000)
    for suggested in (0.5, 0.99):
        found = fit_repair(counts, qubits=2, survival=suggested)[1].survival
        assert found == pytest.approx(0.8, abs=0.03)


def test_auto_leaves_an_exact_kernel_alone():
    truth = kernel(50, 4)
    repaired, repair = fit_repair(without(exact(truth[:40, :40]), np.eye(40) > 0), qubits=4)
    np.testing.assert_allclose(repaired, truth[:40, :40], rtol=0, atol=1e-14)
    assert np.array_equal(repair.apply(exact(truth[40:, :40]), np.arange(40)), truth[40:, :40])


@pytest.mark.parametrize("method", ["auto", "complete"])
def test_gaps_are_filled(method):
    truth = kernel(100, 2)
    gaps = np.random.default_rng(0).random(truth.shape) < 0.3
    counts = without(exact(truth), gaps | gaps.T)
    repaired, repair = fit_repair(take(counts, np.s_[:80, :80]), method, qubits=2)
    assert rmse(repaired, truth[:80, :80]) < 0.01
    assert rmse(repair.apply(take(counts, np.s_[80:, :80]), np.arange(80)), truth[80:, :80]) < 0.01


def test_new_rows_are_independent_of_one_another():
    truth = kernel(60, 3)
    repair = fit_repair(triangle(truth[:30, :30], 100), qubits=3)[1]
    rows = without(measure(truth[30:, :30], 100), np.eye(30) > 0)
    alone = [repair.apply(take(rows, [row]), np.arange(30))[0] for row in range(30)]
    np.testing.assert_allclose(repair.apply(rows, np.arange(30)), alone, atol=1e-10)


def test_rows_unlike_the_training_rows_survive():
    feature_map, near, far = named_map("suzuki", 4), angles(100, 4, 0.2), angles(20, 4, 2.0)
    train = triangle(kernel_matrix(feature_map, Noise(), near), 1000)
    truth = kernel_matrix(feature_map, Noise(), far, near)
    rows = measure(truth, 1000)
    repaired = fit_repair(train, qubits=4)[1].apply(rows, np.arange(100))
    assert rmse(repaired, truth) < 1.15 * rmse(rows.values, truth)


def test_triangles_are_pooled_by_their_shots():
    counts = PairCounts(np.array([[np.nan, 0.2], [0.6, 0.9]]), np.array([[0.0, 300], [100, 10]]))
    assert fit_repair(counts, "none", qubits=1)[0].tolist() == [[1, 0.2], [0.6, 0.9]]
    pooled = fit_repair(counts, "symmetrise", qubits=1)[0]
    np.testing.assert_allclose(pooled, [[1, 0.3], [0.3, 0.9]])


@pytest.mark.parametrize(
    ("method", "change"),
    [("clip", lambda x: x.clip(0)), ("flip", np.abs), ("shift", lambda x: x - x.min())],
)
def test_eigenvalue_repairs(method, change):
    counts = triangle(kernel(30, 2), 50)
    values, vectors = np.linalg.eigh(fit_repair(counts, "none", qubits=2)[0])
    assert values[0] < 0
    expected = vectors * change(values) @ vectors.T
    np.testing.assert_allclose(fit_repair(counts, method, qubits=2)[0], expected, atol=1e-10)


def test_depolarising_inverts_a_global_channel():
    truth = kernel(20, 3)
    noisy = exact(0.7 * truth + 0.3 / 8)
    repaired, repair = fit_repair(noisy, "depolarising", qubits=3, trust_diagonal=True)
    np.testing.assert_allclose(repaired, truth, atol=1e-12)
    np.testing.assert_allclose(repair.apply(noisy, np.arange(20)), truth, atol=1e-12)


def test_readout_correction_is_exact_on_one_qubit():
    noisy = kernel_matrix(named_map("z", 1), Noise(readout=0.05), angles(10, 1))
    repaired = fit_repair(exact(noisy), "readout", qubits=1, readout=0.05)[0]
    np.testing.assert_allclose(repaired, kernel(10, 1, name="z"), atol=1e-12)


def test_suzuki_truncates_at_the_best_aligned_ranks():
    truth = kernel(50, 3)
    train, new = triangle(truth[:30, :30], 50), measure(truth[30:, :30], 50)
    values, vectors = np.linalg.eigh(fit_repair(train, "none", qubits=3)[0])
    cuts = [vectors[:, -r:] * values[-r:] @ vectors[:, -r:].T for r in range(1, 31)]
    repaired, repair = fit_repair(train, "suzuki", qubits=3, noiseless=truth[:30, :30])
    np.testing.assert_allclose(repaired, max(cuts, key=lambda K: alignment(K, truth[:30, :30])))
    np.testing.assert_allclose(fit_repair(train, "suzuki", qubits=3, rank=4)[0], cuts[3])

    left, values, right = np.linalg.svd(new.values, full_matrices=False)
    cuts = [left[:, :r] * values[:r] @ right[:r] for r in range(1, 21)]
    best = max(cuts, key=lambda K: alignment(K, truth[30:, :30]))
    np.testing.assert_allclose(repair.apply(new, np.arange(30), truth[30:, :30]), best)
    np.testing.assert_allclose(repair.apply(new, np.arange(30)), cuts[repair.rank - 1])


def test_low_rank_finds_the_rank_of_a_one_qubit_kernel():
    repaired, repair = fit_repair(triangle(kernel(60, 1, name="z"), 1000), "low-rank", qubits=1)
    assert_valid_kernel(repaired)
    assert 3 <= repair.rank <= 5
    assert rmse(repaired, kernel(60, 1, name="z")) < 0.006


@pytest.mark.parametrize("method", REPAIRS)
def test_state_restores_the_repair(method):
    truth = kernel(20, 2)
    repair = fit_repair(triangle(truth, 100), method, qubits=2, noiseless=truth)[1]
    json.dumps(repair.state(), allow_nan=False, default=np.ndarray.tolist)
    rows, columns = measure(truth[:5, 3:9], 100), np.arange(3, 9)
    restored = Repair.from_state(repair.state())
    assert np.array_equal(restored.apply(rows, columns), repair.apply(rows, columns))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("method", REPAIRS)
def test_degenerate_matrices_give_finite_answers(method):
    for size in (1, 2, 9):
        for value in (0.0, 0.3, 1.0):
            for shots in (1.0, 100.0, np.inf):
                counts = PairCounts(np.full((size, size), value), np.full((size, size), shots))
                repaired, repair = fit_repair(counts, method, qubits=2, noiseless=np.eye(size))
                assert np.isfinite(repaired).all()
                assert np.isfinite(repair.apply(counts, np.arange(size))).all()
                assert repair.apply(take(counts, np.s_[:, :0]), np.arange(0)).shape == (size, 0)


@pytest.mark.parametrize("method", REPAIRS)
def test_a_method_joins_rows_only_if_it_says_so(method):
    truth, columns = kernel(40, 3), np.arange(30)
    counts, rows = triangle(truth[:30, :30], 50), measure(truth[30:, :30], 50)
    rank = 4 if repair_method(method).needs_noiseless else None
    repair = fit_repair(counts, method, qubits=3, rank=rank)[1]
    alone = repair.apply(take(rows, [0]), columns)[0]
    assert np.allclose(repair.apply(rows, columns)[0], alone) != repair_method(method).joins_rows


def test_nothing_is_invented_for_an_unmeasured_sample():
    gaps = np.zeros((12, 12), dtype=bool)
    gaps[3] = True
    counts = without(measure(kernel(12, 2), 100), gaps)
    rows = fit_repair(counts, qubits=2)[1].apply(counts, np.arange(12))
    assert np.array_equal(np.isnan(rows), gaps)
    with pytest.raises(InputError, match="sample 3 was never measured"):
        fit_repair(without(counts, gaps.T), qubits=2)


@pytest.mark.parametrize(
    ("method", "rank", "message"),
    [
        ("magic", None, "Choose from auto"),
        ("suzuki", None, "Give --rank"),
        ("clip", 3, "--rank applies to"),
        ("low-rank", 0, "from 1 to 12"),
        ("suzuki", 13, "from 1 to 12"),
    ],
)
def test_bad_options_are_refused(method, rank, message):
    with pytest.raises(InputError, match=message):
        fit_repair(exact(kernel(12, 2)), method, qubits=2, rank=rank)
