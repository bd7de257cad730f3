import numpy as np
import pytest
from scipy.linalg import sqrtm
from sklearn.metrics.pairwise import rbf_kernel

from qjobs.models import geometry
from qjobs.models.fitting import Tuning
from qjobs.models.rivals import best_on_all_columns, constant


def test_trees_win_on_a_step_and_an_svm_on_a_plane():
    X = np.random.default_rng(0).uniform(-1, 1, (140, 6)) * [1, 1e6, 1, 1, 1, 0]
    for y, winner in ((np.sign(X[:, 0]), "trees"), (X[:, 0] + X[:, 1] / 1e6 - X[:, 2], "svm")):
        best = best_on_all_columns(X[:100], y[:100], "regress", Tuning())
        assert best.params["model"] == winner
        assert np.mean((best.answers(X[100:]).predictions - y[100:]) ** 2) < 0.1
        assert np.isfinite(best.answers(np.full((1, 6), 1e100)).predictions).all()


def test_the_constant_model():
    X, y = np.arange(10.0)[:, None], np.array([2, 2, 2, 2, 2, 2, 0, 0, 0, 0])
    majority = constant(X, y, "classify", Tuning())
    assert (majority.cv_score, majority.answers(X[:1]).predictions[0]) == (0.6, 2)
    assert constant(X, y, "classify", Tuning(metric="balanced-accuracy")).cv_score == 0.5
    assert constant(X, y, "regress", Tuning()).answers(X[:1]).predictions == pytest.approx(1.2)


def test_the_geometric_difference_follows_its_definition():
    X, eye = np.random.default_rng(0).normal(size=(25, 3)), np.eye(25)
    C, Q = rbf_kernel(X, gamma=0.3), rbf_kernel(np.sin(3 * X), gamma=0.5)
    for penalty in geometry.PENALTIES:
        inverse = np.linalg.matrix_power(C + penalty * eye, -2)
        if penalty * np.linalg.norm(sqrtm(Q) @ inverse @ sqrtm(Q), 2) ** 0.5 <= 0.045:
            break
    expected = np.linalg.norm(sqrtm(Q) @ sqrtm(C) @ inverse @ sqrtm(C) @ sqrtm(Q), 2) ** 0.5
    assert geometry.difference(3 * C, Q / 2) == pytest.approx(expected)


def test_a_classical_kernel_differs_little_and_an_unrelated_one_much():
    X, other = np.random.default_rng(0).normal(size=(2, 100, 3))
    same = geometry.geometric_difference(rbf_kernel(X, gamma=1 / 3), X)
    unrelated = geometry.geometric_difference(rbf_kernel(other, gamma=1 / 3), X)
    assert same["value"] == pytest.approx(1, abs=0.1)
    assert "can learn the same" in geometry.describe_difference(same)
    assert "could differ" in geometry.describe_difference(unrelated)
    assert geometry.geometric_difference(np.ones((4, 4)), np.ones((4, 2))) is None
