import numpy as np
import pytest
from sklearn.datasets import make_friedman1
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.model_selection import cross_val_predict
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from qjobs.models import model_kind
from qjobs.models.fitting import Model, Tuning, fit_model
from qjobs.models.folds import make_folds
from qjobs.models.metrics import scores
from qjobs.registry import MODELS
from qjobs.store.states import load_state, save_state
from tests.toys.model import ENTRY


@pytest.mark.parametrize("kernel", ["fidelity", "projected"])
@pytest.mark.parametrize("task", ["classify", "regress"])
def test_a_model_from_one_file_is_tuned_stored_and_restored(task, kernel, monkeypatch, tmp_path):
    monkeypatch.setitem(MODELS, "toy", ENTRY)
    X, y = make_friedman1(100, 5, noise=1, random_state=0)
    y = y[:70] if task == "regress" else np.digitize(y[:70], [12, 17])
    distances = euclidean_distances(X, X[:70], squared=True)
    values = distances if kernel == "projected" else np.exp(-distances)

    model = fit_model(values[:70], y, task, Tuning(model="toy"), kernel=kernel)
    save_state(tmp_path / "toy.npz", model.state())
    restored = Model.from_state(load_state(tmp_path / "toy.npz"), kernel)

    assert {point["neighbours"] for point in model.surface} == {1, 3, 9}
    assert ("gamma" in model.params) == (kernel == "projected")
    reference = KNeighborsRegressor if task == "regress" else KNeighborsClassifier
    reference = reference(model.params["neighbours"]).fit(X[:70], y)
    np.testing.assert_allclose(restored.predict(values[70:]), reference.predict(X[70:]))
    folds = make_folds(y, None, ordered=False, seed=0)
    held_out = scores(task, y, cross_val_predict(reference, X[:70], y, cv=folds), "abc")
    assert model.cv_score == pytest.approx(held_out["r2" if task == "regress" else "accuracy"])


def test_titles():
    assert [model_kind("svm").title(task) for task in ("classify", "regress")] == ["QSVC", "QSVR"]
    assert model_kind("ridge").title("regress") == "kernel ridge"
