import numpy as np
from sklearn.datasets import make_circles, make_friedman1
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVR

from qjobs.models.baselines import fit_classical
from qjobs.models.fitting import Tuning


def test_circles_need_a_curved_kernel_at_any_scale():
    X, y = make_circles(160, noise=0.05, factor=0.5, random_state=0)
    X = 1e4 * X + 1e6
    predicted, params, score = fit_classical(X[:100], y[:100], X[100:], "classify", Tuning())
    assert params["kernel"] != "linear"
    assert score > 0.95
    assert np.mean(predicted == y[100:]) > 0.95


def test_the_baseline_matches_a_grid_search():
    X, y = make_friedman1(500, 5, noise=1, random_state=0)
    grid = {"C": [1, 10, 100, 1000], "gamma": [0.1, 0.3, 1, 3]}
    reference = GridSearchCV(SVR(), grid).fit(X[:100], y[:100]).score(X[100:], y[100:])
    predicted = fit_classical(X[:100], y[:100], X[100:], "regress", Tuning(C=1e-6))[0]
    assert r2_score(y[100:], predicted) > reference - 0.02


def test_constant_inputs_and_no_test_rows():
    X, y = np.ones((4, 2)), np.arange(4.0)
    assert fit_classical(X, y, X[:0], "regress", Tuning())[0].shape == (0,)
    assert np.isfinite(fit_classical(X, y, X, "regress", Tuning())[0]).all()
