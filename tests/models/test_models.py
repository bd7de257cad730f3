import json

import numpy as np
import pytest
from scipy import special, stats
from sklearn.datasets import make_blobs, make_friedman1
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import r2_score
from sklearn.metrics.pairwise import euclidean_distances, rbf_kernel
from sklearn.model_selection import cross_val_predict
from sklearn.svm import SVC, SVR

from qjobs.errors import InputError
from qjobs.models import fitting as models
from qjobs.models.fitting import Model, Tuning, fit_model
from qjobs.models.folds import make_folds, tuning_rows
from qjobs.models.scaling import fit_scale
from qjobs.models.tuning import C_GRID, EPSILON_GRID

X, Y = make_friedman1(130, 5, noise=1, random_state=0)
KERNEL = rbf_kernel(X, gamma=0.5)
TRAIN, TEST, y = KERNEL[:90, :90], KERNEL[90:, :90], Y[:90]
STANDARD = (y - y.mean()) / y.std()


def predict(model, rows=TEST):
    return model.predict(rows[:, model.support])


@pytest.mark.parametrize("classes", [2, 3, 6])
def test_svc_predicts_as_scikit_learn_does(classes):
    inputs, labels = make_blobs(400, centers=classes, cluster_std=4, random_state=1)
    kernel, labels = rbf_kernel(inputs, gamma=0.05), 2 * labels + 1
    model = fit_model(kernel[:150, :150], labels[:150], "classify", Tuning(C=3))
    reference = SVC(kernel="precomputed", C=3).fit(kernel[:150, :150], labels[:150])
    assert np.array_equal(predict(model, kernel[150:]), reference.predict(kernel[150:, :150]))


def test_svr_is_scikit_learns_on_the_standardised_target():
    model = fit_model(TRAIN, y, "regress", Tuning(C=3, epsilon=0.2))
    reference = SVR(kernel="precomputed", C=3, epsilon=0.2)
    folds = make_folds(y, None, ordered=False, seed=0)
    held_out = cross_val_predict(reference, TRAIN, STANDARD, cv=folds)
    assert model.cv_score == pytest.approx(r2_score(STANDARD, held_out))
    expected = reference.fit(TRAIN, STANDARD).predict(TEST) * y.std() + y.mean()
    np.testing.assert_allclose(predict(model), expected)


def test_ridge_is_scikit_learns_for_targets_and_classes():
    model = fit_model(TRAIN, y, "regress", Tuning(model="ridge"))
    reference = KernelRidge(kernel="precomputed", alpha=1 / model.params["C"])
    np.testing.assert_allclose(
        predict(model), reference.fit(TRAIN, y - y.mean()).predict(TEST) + y.mean()
    )
    one_solve = fit_model(TRAIN, y, "regress", Tuning(model="ridge", C=model.params["C"]))
    assert one_solve.cv_score == pytest.approx(model.cv_score)

    labels = np.digitize(y, [12, 17])
    model = fit_model(TRAIN, labels, "classify", Tuning(model="ridge", C=model.params["C"]))
    one_hot = np.eye(3)[labels]
    outputs = reference.fit(TRAIN, one_hot - one_hot.mean(0)).predict(TEST) + one_hot.mean(0)
    assert np.array_equal(predict(model), outputs.argmax(axis=1))


def test_the_default_search_nears_the_best_of_the_whole_grid():
    walked = fit_model(TRAIN, y, "regress", Tuning())
    whole = fit_model(TRAIN, y, "regress", Tuning(C=C_GRID, epsilon=EPSILON_GRID))
    assert len(walked.surface) < len(whole.surface) / 2
    assert len(whole.surface) == len(C_GRID) * len(EPSILON_GRID)
    assert whole.cv_score == max(point["score"] for point in whole.surface)
    assert walked.cv_score > whole.cv_score - 0.01


def test_the_search_crosses_the_plateau_of_a_flat_kernel():
    labels = (X[:90, 3] > 0.7).astype(int)
    assert fit_model(rbf_kernel(X[:90], gamma=0.005), labels, "classify", Tuning()).cv_score > 0.9


def test_gamma_is_tuned_on_distances():
    distances = euclidean_distances(X, squared=True)
    model = fit_model(distances[:90, :90], y, "regress", Tuning(), kernel="projected")
    assert len({point["gamma"] for point in model.surface}) == 5
    kernel = rbf_kernel(X, gamma=model.params["gamma"])
    np.testing.assert_allclose(model.similarity(distances), kernel)
    fixed = Tuning(C=model.params["C"], epsilon=model.params["epsilon"])
    expected = predict(fit_model(kernel[:90, :90], y, "regress", fixed), kernel[90:])
    np.testing.assert_allclose(predict(model, distances[90:]), expected, atol=0.02)


def test_large_sets_are_tuned_on_a_sample_and_fitted_whole(monkeypatch):
    monkeypatch.setattr(models, "TUNING_ROWS", 300)
    inputs, targets = make_friedman1(400, 5, random_state=0)
    model = fit_model(rbf_kernel(inputs), targets, "regress", Tuning(model="ridge"))
    assert len(model.support) == 400
    assert model.cv_score > 0.9
    labels = np.repeat([0, 1], [900, 100])
    assert labels[tuning_rows(labels, 200, ordered=False, seed=0)].sum() == 20
    assert tuning_rows(labels, 200, ordered=True, seed=0)[0] == 800


@pytest.mark.parametrize("given", ["auto", 0, -0.5])
def test_box_cox_matches_scipy(given):
    prices = 1000 * np.exp(y / 8)
    model = fit_model(TRAIN, prices, "regress", Tuning(model="ridge", C=10, box_cox=given))
    power = model.params["box_cox"]
    assert power == pytest.approx(stats.boxcox(prices)[1] if given == "auto" else given, abs=1e-4)
    plain = fit_model(TRAIN, special.boxcox(prices, power), "regress", Tuning(model="ridge", C=10))
    np.testing.assert_allclose(predict(model), special.inv_boxcox(predict(plain), power), rtol=1e-6)


@pytest.mark.parametrize("power", [-5, -1, 0, 2, 5])
def test_inverse_box_cox_is_finite_and_positive_everywhere(power):
    restored = fit_scale(np.array([1e-3, 2.0, 5e3]), power).inverse(np.array([-1e9, 0, 1e9]))
    assert np.all((restored > 0) & (restored <= 5.1e4))


def test_folds_are_stratified_and_keep_groups_together():
    labels, groups = np.repeat([0, 1], [80, 20]), np.arange(100) // 2
    folds = make_folds(labels, groups, ordered=False, seed=0)
    assert sorted(np.concatenate([held for _, held in folds])) == list(range(100))
    for fitted, held in folds:
        assert labels[held].sum() == 4
        assert not set(groups[fitted]) & set(groups[held])


def test_ordered_folds_only_look_back():
    folds = make_folds(y, None, ordered=True, seed=0)
    assert len(folds) == 5
    assert all(fitted.max() < held.min() for fitted, held in folds)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize("name", ["svm", "ridge"])
def test_tiny_sets_rare_classes_and_constant_targets(name, ordered):
    options = Tuning(model=name, ordered=ordered)
    for size in (2, 3, 4, 12):
        labels = (np.arange(size) == size - 1).astype(int)
        assert set(predict(fit_model(TRAIN[:size, :size], labels, "classify", options))) <= {0, 1}
        constant = fit_model(TRAIN[:size, :size], np.full(size, 0.1), "regress", options)
        assert constant.cv_score is None
        np.testing.assert_allclose(predict(constant), 0.1)
    assert predict(fit_model(TRAIN[:1, :1], y[:1], "regress", options)) == pytest.approx(y[0])


@pytest.mark.parametrize("task", ["classify", "regress"])
def test_state_restores_the_model(task):
    targets, box_cox = (y, "auto") if task == "regress" else (np.digitize(y, [12, 17]), None)
    model = fit_model(TRAIN, targets, task, Tuning(box_cox=box_cox))
    json.dumps(model.state(), allow_nan=False, default=np.ndarray.tolist)
    assert np.array_equal(predict(Model.from_state(model.state(), "fidelity")), predict(model))


@pytest.mark.parametrize(
    "options",
    [{"model": "tree"}, {"C": 0}, {"C": ()}, {"C": np.nan}, {"epsilon": -1}, {"box_cox": "x"}],
)
def test_bad_options_are_refused(options):
    with pytest.raises(InputError, match=next(iter(options)).replace("_", "-")):
        Tuning(**options)


def test_bad_data_is_refused():
    with pytest.raises(InputError, match="positive targets"):
        fit_model(TRAIN, STANDARD, "regress", Tuning(box_cox="auto"))
    with pytest.raises(InputError, match="only one class"):
        fit_model(TRAIN, np.zeros(90), "classify", Tuning())
    with pytest.raises(InputError, match="unmeasured"):
        fit_model(np.where(TRAIN < 0.5, np.nan, TRAIN), y, "regress", Tuning())
