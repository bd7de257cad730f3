"""One kernel gives one entry for a pair, and finds its files from anywhere."""

import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.utils.estimator_checks import check_estimators_overwrite_params

from qjobs import QSVC, QuantumKernel
from tests.support import angle_table

X = angle_table(12, qubits=2).to_numpy()[:, :2]
NEW = angle_table(30, qubits=2, seed=1).to_numpy()[:, :2]
y = (X[:, 0] > 0).astype(int)
PLANS = [
    {"error": 0.05},
    {"error": 0.05, "shots": 50},
    {"error": 0.05, "strategy": "pairs", "repair": "auto"},
    {"error": 0.1, "strategy": "landmarks"},
    {"error": 0.05, "strategy": "states"},
    {"error": 0.05, "kernel": "projected"},
    {"shots": 50},
    {"shots": "50", "strategy": "states"},
    {"shots": 50, "landmarks": 5},
    {"shots": "exact", "landmarks": 5},
    {"shots": 50, "backend": "aer", "kernel": "projected"},
]
PAID = {"backend": "forte-1", "name": "paid", "budget": 900, "strategy": "pairs", "shots": 100}
QASM = """OPENQASM 3.0;
include "stdgates.inc";
input float a;
input float b;
qubit[2] q;
ry(a) q[0];
ry(b) q[1];
cx q[0], q[1];
"""


def assert_same(matrix, expected):
    np.testing.assert_allclose(matrix, expected, rtol=0, atol=1e-9)


def pickled(value):
    return pickle.loads(pickle.dumps(value))


@pytest.mark.parametrize("plan", PLANS, ids=str)
def test_predicting_sees_the_entries_of_training_also_after_pickling(plan):
    kernel = QuantumKernel(**plan)
    model = QSVC(kernel).fit(X, y)
    assert_same(kernel.evaluate(X), model.kernel_matrix_)
    mixed = model.quantum_kernel_.evaluate(np.r_[NEW[:3], X[::-2]], X)
    assert_same(mixed[3:], model.kernel_matrix_[::-2])
    loaded = pickled(model).quantum_kernel_
    assert_same(
        loaded.evaluate(np.r_[X[:2], NEW[1:5]], X)[:4], np.r_[model.kernel_matrix_[:2], mixed[1:3]]
    )


def test_a_row_that_needed_no_measuring_keeps_its_place_in_a_pickle():
    kernel = QuantumKernel(shots=50, diagonal=False)
    kernel.evaluate(X)
    kernel.evaluate(NEW[0])
    expected = kernel.evaluate(NEW[1:4], X)
    assert_same(pickled(kernel).evaluate(NEW[1:4], X), expected)


def test_settings_take_effect_and_going_back_gives_the_old_entries():
    kernel = QuantumKernel(shots=10, strategy="pairs")
    training = kernel.evaluate(X)
    for change in (
        {"shots": 1000},
        {"seed": 1},
        {"bandwidth": 0.5},
        {"landmarks": 4, "strategy": "auto"},
    ):
        before = kernel.get_params()
        assert_same(kernel.set_params(**change).evaluate(X), clone(kernel).evaluate(X))
        assert not np.allclose(kernel.evaluate(X), training)
        assert_same(kernel.set_params(**before).evaluate(X[3:6], X), training[3:6])


@pytest.mark.parametrize("plan", [{}, {"landmarks": 4}, {"strategy": "states"}], ids=str)
def test_a_full_memory_keeps_the_training_entries(plan, monkeypatch):
    monkeypatch.setattr("qjobs.limits.SAMPLES", 24)
    kernel = QuantumKernel(shots=50, **plan)
    kernel.evaluate(X[:5])
    training = kernel.evaluate(X)
    for rows in np.split(NEW, 3):
        assert_same(kernel.evaluate(np.r_[rows, X[:4]], X)[10:], training[:4])
    assert kernel.evaluate(NEW[:20] / 2).shape == (20, 20)


@pytest.fixture
def folders(tmp_path, monkeypatch):
    """Work in a folder that holds a feature map. Returns it, and an empty one."""
    monkeypatch.delenv("QJOBS_STORE")
    home, away = tmp_path / "home", tmp_path / "away"
    home.mkdir()
    away.mkdir()
    (home / "map.qasm").write_text(QASM)
    monkeypatch.chdir(home)
    return home, away


@pytest.mark.parametrize("given", [None, "runs"])
def test_a_pickled_paid_kernel_works_from_any_folder(braket, folders, monkeypatch, given):
    home, away = folders
    kernel = QuantumKernel("map.qasm", store=given, **PAID)
    unused = pickle.dumps(kernel)
    matrix = kernel.measure(X, quiet=True)
    model, bill = QSVC(kernel).fit(X, y), braket.bill()
    margins = model.decision_function(X)
    monkeypatch.chdir(away)
    assert_same(kernel.evaluate(X), matrix)
    (home / "map.qasm").unlink()
    for loaded in (pickled(kernel), pickle.loads(unused), clone(pickled(kernel))):
        assert_same(loaded.measure(X), matrix)
        assert loaded.get_params() == kernel.get_params()
    assert_same(pickled(model).decision_function(X), margins)
    assert_same(clone(pickled(model)).fit(X, y).decision_function(X), margins)
    assert braket.bill() == bill
    pickled(kernel).measure(NEW[:1], X, quiet=True)
    assert len(model.predict(NEW[:1])) == 1
    assert not list(away.iterdir())


def test_a_pickle_follows_its_store_when_that_has_moved(braket, folders, monkeypatch):
    home, away = folders
    kernel = QuantumKernel(**PAID)
    matrix, saved = kernel.measure(X[:4], quiet=True), pickle.dumps(kernel)
    monkeypatch.chdir(away)
    shutil.move(home / "store", away)
    assert_same(pickle.loads(saved).evaluate(X[:4]), matrix)
    shutil.move(away / "store", away / "other")
    assert_same(pickle.loads(saved).set_params(store="other").evaluate(X[:4]), matrix)


def test_an_edited_map_changes_a_live_kernel_but_no_pickle(folders):
    kernel = QuantumKernel("map.qasm")
    matrix, saved = kernel.evaluate(X), pickle.dumps(kernel)
    Path("map.qasm").write_text(QASM.replace("ry(a)", "ry(2 * a)"))
    assert_same(kernel.evaluate(X), QuantumKernel("map.qasm").evaluate(X))
    assert not np.allclose(kernel.evaluate(X), matrix)
    assert_same(pickle.loads(saved).evaluate(X), matrix)


def test_fitting_leaves_the_given_kernel_unchanged(folders):
    model = QSVC(QuantumKernel("map.qasm", shots=50, store="runs"))
    check_estimators_overwrite_params("QSVC", model)
