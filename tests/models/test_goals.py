"""Probabilities, class weights, tuning metrics and the defaults for awkward targets."""

import numpy as np
import pytest
from sklearn import metrics
from sklearn.datasets import make_blobs
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import cross_val_predict
from sklearn.svm import SVC, SVR

from qjobs.errors import InputError
from qjobs.models.baselines import tuned_svm
from qjobs.models.fitting import Model, Tuning, fit_model
from qjobs.models.folds import make_folds
from qjobs.models.metrics import scores
from qjobs.models.tuning import Refolded

MODELS = ["svm", "ridge", "gp"]
ROWS = 180


def blobs(*sizes):
    """Overlapping classes, with their kernel against the first `ROWS`."""
    centres = [(0, 0), (2, 0), (0, 2)][: len(sizes)]
    X, y = make_blobs(sizes, centers=centres, random_state=0)
    return X, y, rbf_kernel(X, X[:ROWS], gamma=0.1)


def answered(kernel, y, task="classify", **options):
    model = fit_model(kernel[:ROWS], y[:ROWS], task, Tuning(**options))
    return model, model.answers(kernel[ROWS:, model.support])


@pytest.mark.parametrize("sizes", [(600, 400), (400, 300, 300)])
@pytest.mark.parametrize("name", MODELS)
def test_probabilities_are_calibrated_and_agree_with_the_class(name, sizes):
    X, y, kernel = blobs(*sizes)
    _, answers = answered(kernel, y, model=name)
    found, truth = answers.probabilities, y[ROWS:]
    np.testing.assert_allclose(found.sum(axis=1), 1)
    assert np.array_equal(found.argmax(axis=1), answers.predictions)
    # Logistic regression is the true model of such blobs.
    ideal = LogisticRegression().fit(X[:ROWS], y[:ROWS]).predict_proba(X[ROWS:])
    assert metrics.log_loss(truth, found) < metrics.log_loss(truth, ideal) + 0.07
    expected = metrics.roc_auc_score(
        truth, found.squeeze() if len(sizes) > 2 else found[:, 1], multi_class="ovr"
    )
    assert scores("classify", truth, answers.predictions, "abc", found)["auc"] == pytest.approx(
        expected
    )


def test_an_absent_class_has_no_probability_and_an_older_model_none_at_all():
    _, y, kernel = blobs(150, 150)
    model, answers = answered(kernel, 2 * y)
    assert answers.probabilities.shape == (120, 3)
    assert not answers.probabilities[:, 1].any()
    older = {
        key: model.state()[key] for key in ("machine", "scale", "params", "cv_score", "surface")
    }
    again = Model.from_state(older, "fidelity").answers(kernel[ROWS:, model.support])
    assert again.probabilities is None
    assert np.array_equal(again.predictions, answers.predictions)


@pytest.mark.parametrize("name", MODELS)
def test_a_rare_class_is_found_by_default_and_keeps_its_true_probability(name):
    _, y, kernel = blobs(1900, 100)
    model, answers = answered(kernel, y, model=name, labels=("fine", "fraud"))
    assert model.metric == "balanced-accuracy"
    assert "'fraud' has only" in model.notes[0]
    assert metrics.recall_score(y[ROWS:], answers.predictions) > 0.6
    assert answers.probabilities[:, 1].mean() == pytest.approx(y[:ROWS].mean(), abs=0.02)


def test_the_baseline_is_weighted_too_and_an_ignored_class_is_reported():
    X, y, kernel = blobs(1900, 100)
    answers = tuned_svm(X[:ROWS], y[:ROWS], "classify", Tuning()).answers(X[ROWS:])
    assert metrics.recall_score(y[ROWS:], answers.predictions) > 0.6
    model, _ = answered(kernel, y, class_weight="none", C=0.1)
    assert model.metric == "accuracy"
    assert "recognised no row of '1'" in model.notes[0]
    mild, _ = answered(blobs(650, 350)[2], blobs(650, 350)[1])
    assert (mild.metric, mild.notes) == ("accuracy", [])


@pytest.mark.parametrize(
    ("given", "same"),
    [("Balanced", "balanced"), ("B=5, a=0.5", {0: 0.5, 1: 5}), ({"b": 4}, {1: 4})],
)
def test_weights_are_scikit_learns(given, same):
    _, y, kernel = blobs(400, 100)
    _, answers = answered(kernel, y, class_weight=given, C=3, labels=("a", "b"))
    reference = SVC(kernel="precomputed", C=3, class_weight=same).fit(kernel[:ROWS], y[:ROWS])
    assert np.array_equal(answers.predictions, reference.predict(kernel[ROWS:]))


@pytest.mark.parametrize("name", ["ridge", "gp"])
def test_weighted_least_squares_is_scikit_learns(name):
    _, y, kernel = blobs(400, 100)
    _, answers = answered(kernel, y, model=name, class_weight={1: 6}, C=3)
    weights = np.where(y[:ROWS], 6.0, 1.0)
    mean = np.average(y[:ROWS], weights=weights)
    reference = KernelRidge(1 / 3, kernel="precomputed").fit(
        kernel[:ROWS], y[:ROWS] - mean, weights
    )
    assert np.array_equal(answers.predictions, reference.predict(kernel[ROWS:]) + mean > 0.5)


@pytest.mark.parametrize(
    ("metric", "measure", "method"),
    [
        ("balanced-accuracy", metrics.balanced_accuracy_score, "predict"),
        ("auc", metrics.roc_auc_score, "decision_function"),
        ("mae", metrics.mean_absolute_error, "predict"),
        ("mape", metrics.mean_absolute_percentage_error, "predict"),
    ],
)
def test_the_cv_score_is_the_best_of_the_chosen_metric(metric, measure, method):
    X, y, kernel = blobs(200, 100)
    is_error = metric.startswith("ma")
    y, task = (X[:, 0] + y + 9, "regress") if is_error else (y, "classify")
    options = {"metric": metric, "class_weight": "none", "box_cox": "none", "epsilon": 0.1}
    model, _ = answered(kernel, y, task, **options)
    y, C = y[:ROWS], model.params["C"]
    reference = SVC(kernel="precomputed", C=C)
    if is_error:
        reference = SVR(kernel="precomputed", C=C * y.std(), epsilon=0.1 * y.std())
    folds = make_folds(y, None, ordered=False, seed=0)
    held_out = cross_val_predict(reference, kernel[:ROWS], y, cv=folds, method=method)
    assert model.cv_score == pytest.approx(measure(y, held_out), rel=2e-3)
    assert model.cv_score == (min if is_error else max)(point["score"] for point in model.surface)


def test_a_skewed_target_gets_no_negative_prediction_unless_that_is_turned_off():
    X, _, kernel = blobs(300, 300)
    y = np.maximum(X[:, 0], 0) ** 2
    model, answers = answered(kernel, y, "regress")
    plain, plain_answers = answered(kernel, y, "regress", box_cox="none")
    assert answers.predictions.min() >= 0 > plain_answers.predictions.min()
    assert metrics.r2_score(y[ROWS:], answers.predictions) > 0.95
    assert (model.params["box_cox"], len(model.notes), plain.notes) == (0.5, 1, [])
    for other in (y - 1, X[:, 1] + 9):
        assert "box_cox" not in answered(kernel, other, "regress", C=1)[0].params


def test_folds_that_only_resemble_the_kernel_get_a_cautious_C():
    X, labels, kernel = blobs(200, 100)
    y = X[:ROWS, 0] + labels[:ROWS]
    folds = make_folds(y, None, ordered=False, seed=0)
    refolded = Refolded(y, folds, [kernel[:ROWS]] * len(folds))
    best, cautious = (
        fit_model(kernel[:ROWS], y, "regress", Tuning(model="ridge"), refolded=each)
        for each in (None, refolded)
    )
    assert 1 <= cautious.params["C"] < best.params["C"]
    assert cautious.cv_score > best.cv_score - 0.01


@pytest.mark.parametrize(
    ("task", "options", "message"),
    [
        ("classify", {"metric": "r2"}, "does not suit classes"),
        ("regress", {"metric": "auc"}, "Choose from r2, mae, mape"),
        ("regress", {"metric": "mape"}, "a training target is 0"),
        ("regress", {"class_weight": "balanced"}, "do not apply to regression"),
        ("classify", {"class_weight": "cat=2"}, "'cat', which is not a class"),
        ("classify", {"class_weight": "heavy"}, "must be auto, balanced, none"),
        ("classify", {"class_weight": 3}, "must be auto, balanced, none"),
        *(("classify", {"class_weight": {1: x}}, "needs a number") for x in (0, "x", None, np.inf)),
    ],
)
def test_options_that_do_not_suit_are_refused(task, options, message):
    with pytest.raises(InputError, match=message):
        fit_model(np.eye(6), np.arange(6) % 2, task, Tuning(**options))
