import numpy as np
import pytest
from sklearn import metrics as reference
from sklearn.metrics.pairwise import rbf_kernel

from qjobs.kernels.diagnostics import alignment, concentration, spectrum, target_alignment
from qjobs.kernels.evidence import PairCounts
from qjobs.models.metrics import scores


def test_class_scores_match_scikit_learn():
    truth, predicted = np.random.default_rng(0).choice(3, (2, 80), p=[0.6, 0.3, 0.1])
    found = scores("classify", truth, predicted, ("a", "b", "c"))
    assert found["accuracy"] == reference.accuracy_score(truth, predicted)
    balanced = reference.balanced_accuracy_score(truth, predicted)
    assert found["balanced_accuracy"] == pytest.approx(balanced)
    assert found["confusion"] == reference.confusion_matrix(truth, predicted).tolist()
    table = [list(row.values()) for row in found["per_class"].values()]
    expected = reference.precision_recall_fscore_support(truth, predicted)
    np.testing.assert_allclose(np.transpose(table), expected)


def test_regression_scores_match_scikit_learn():
    truth, predicted = np.random.default_rng(0).normal(3, 2, (2, 50))
    assert scores("regress", truth, predicted) == pytest.approx(
        {
            "r2": reference.r2_score(truth, predicted),
            "rmse": reference.root_mean_squared_error(truth, predicted),
            "mae": reference.mean_absolute_error(truth, predicted),
            "mape": reference.mean_absolute_percentage_error(truth, predicted),
        }
    )


def test_undefined_scores_are_none():
    truth = np.array([0.0, np.nan])
    assert scores("regress", truth, np.ones(2)) == {"r2": None, "rmse": 1, "mae": 1, "mape": None}
    assert scores("classify", truth, np.zeros(2), ("a", "b"))["per_class"]["b"]["f1"] is None
    assert scores("classify", truth[:0], truth[:0], ("a", "b"))["accuracy"] is None


@pytest.mark.parametrize("task", ["classify", "regress"])
def test_target_alignment_rewards_the_kernel_that_sees_the_target(task):
    y = np.repeat([0.0, 1, 2], [20, 10, 5])
    informed = rbf_kernel(y[:, None])
    assert target_alignment(informed, y, task) > 0.3
    assert target_alignment(informed, np.random.default_rng(0).permutation(y), task) < 0.1
    assert target_alignment(np.ones((35, 35)), y, task) == pytest.approx(0)


@pytest.mark.parametrize(("spread", "shots", "expected"), [(0.01, 100, True), (0.01, 10**4, False)])
def test_concentration_is_judged_against_shot_noise(spread, shots, expected):
    rng = np.random.default_rng(0)
    values = rng.binomial(shots, rng.normal(0.1, spread, (40, 40))) / shots
    np.fill_diagonal(values, 1)
    concentrated, verdict = concentration(PairCounts(values, np.full((40, 40), float(shots))))
    assert concentrated is expected
    assert verdict.startswith("Concentrated" if expected else "Not concentrated")


@pytest.mark.parametrize("size", [40, 600])
def test_spectrum_matches_a_full_eigendecomposition(size):
    kernel = rbf_kernel(np.random.default_rng(0).normal(size=(size, 3)))
    values, vectors = np.linalg.eigh(kernel)
    found, aligned = spectrum(kernel, kernel, most=10)
    np.testing.assert_allclose(found, values[:-11:-1], rtol=1e-6)
    rank_three = vectors[:, -3:] * values[-3:] @ vectors[:, -3:].T
    assert aligned[2] == pytest.approx(alignment(rank_three, kernel))
