import numpy as np
import pytest
from sklearn.datasets import load_wine
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from qjobs import QSVC, QSVR, InputError, LearnedAngles, QuantumKernel


@parametrize_with_checks([LearnedAngles("untied", qubits=1)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_it_classifies_raw_columns_in_a_pipeline():
    X, y = load_wine(return_X_y=True)
    model = make_pipeline(LearnedAngles(), QSVC(C=10))
    assert cross_val_score(model, X, np.array(list("abc"))[y], cv=2).mean() > 0.9


def test_whole_numbers_can_be_a_regression_target(rng):
    X = rng.normal(size=(120, 5))
    y = np.round(100 * X[:, 3]).astype(int)
    model = make_pipeline(LearnedAngles("ring", qubits=2), QSVR(QuantumKernel("ring"), C=1000))
    assert model.fit(X[:80], y[:80]).score(X[80:], y[80:]) > 0.9
    assert model[0].feature_importances_.argmax() == 3


def test_a_map_too_large_to_train_warns(rng):
    with pytest.warns(UserWarning, match="too large to train"):
        LearnedAngles("untied", qubits=30).fit(rng.normal(size=(9, 3)), np.arange(9) % 2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reduce": "none"}, "with weights"),
        ({"loss": "hinge"}, "likelihood or alignment"),
        ({"task": "regress"}, "needs numbers"),
    ],
)
def test_bad_parameters_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        LearnedAngles(**options).fit(np.eye(3), ["a", "b", "a"])
