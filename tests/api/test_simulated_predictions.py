"""`run.estimator()` and `predict --backend local`: a model that no longer needs its device."""

import pickle
import shutil
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from qiskit.quantum_info import Statevector
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.inspection import permutation_importance
from sklearn.metrics import get_scorer, r2_score, roc_auc_score

import qjobs
from qjobs import limits
from qjobs.analysis import simulating
from qjobs.analysis.matrices import Snapshot
from qjobs.analysis.saved_models import load_model, restore
from qjobs.circuits import named_map
from qjobs.data import preprocessor
from qjobs.simulate import simulator
from qjobs.simulate.amplitudes import state_vectors
from qjobs.store.run import StoredRun
from tests.support import PAID, RAW, angle_table, files_of, suzuki_circuit

TABLE, NEW = angle_table(40, qubits=3), angle_table(60, qubits=3, seed=1)
X = NEW.drop(columns="y")


def fitted(table=TABLE, fit=(), **given):
    run = qjobs.submit(table, **RAW | {"shots": "exact"} | given)
    run.fit(**{"C": 30, "epsilon": 0.05} | dict(fit))
    return run


def labelled(table, names):
    return table.assign(y=np.take(names, pd.qcut(table.y, len(names), labels=False)))


def test_state_vectors_are_qiskits():
    angles = angle_table(3).to_numpy()[:, :4]
    theirs = np.array([Statevector(suzuki_circuit(x)).reverse_qargs().data for x in angles])
    ours = state_vectors(named_map("suzuki", 4), angles)
    np.testing.assert_allclose(np.abs(np.sum(ours.conj() * theirs, axis=1)), 1)


@pytest.mark.parametrize(
    ("plan", "fit", "tolerance"),
    [
        ({}, {}, 1e-9),
        ({"noise": "0.01,0.05"}, {}, 1e-9),
        ({"landmarks": 8}, {}, 1e-9),
        ({"kernel": "projected", "noise": "0.01,0.05"}, {}, 1e-9),
        ({}, {"repair": "suzuki"}, 1e-4),
        ({"strategy": "states"}, {}, 1e-4),
    ],
    ids=str,
)
def test_an_exact_run_gets_the_measured_answers(plan, fit, tolerance, monkeypatch):
    monkeypatch.setattr(simulating, "BLOCK_ROWS", 7)
    run, rows = fitted(fit=fit, **plan), pd.concat([NEW[:15], TABLE[:5], NEW[:3]])
    simulated = run.predict(rows, backend="local").predictions
    np.testing.assert_allclose(simulated, run.predict(rows).predictions, atol=tolerance)
    np.testing.assert_allclose(run.estimator().predict(rows), simulated, atol=1e-12)


def test_chains_are_simulated_against_fitted_chains():
    run, rows = fitted(angle_table(10, qubits=5), strategy="states"), angle_table(3, 5, seed=1)
    simulated = run.estimator().predict(rows)
    np.testing.assert_allclose(simulated, run.predict(rows).predictions, atol=1e-3)


@pytest.mark.parametrize(
    ("plan", "fit"),
    [
        ({"strategy": "pairs"}, {}),
        ({"strategy": "pairs"}, {"repair": "none", "C": 1}),
        ({"strategy": "pairs"}, {"repair": "suzuki", "rank": 12}),
        ({"landmarks": 15}, {}),
        ({"bases": 9}, {}),
        ({"kernel": "projected"}, {}),
    ],
    ids=str,
)
def test_a_noisy_run_gets_its_own_values_on_average_and_scores_as_well(plan, fit):
    run = fitted(fit=fit, shots=500, noise="0.01,0.05", **plan)
    estimator, measured = run.estimator(), run.predict(NEW)
    assert estimator.score(X, NEW.y) > measured.scores["r2"] - 0.02

    stored = StoredRun.open(run.name, run.store)
    saved, new = load_model(stored, "default"), np.arange(len(TABLE), len(TABLE) + len(NEW))
    values = restore(saved)[0].against(Snapshot(stored).data, new, saved["support"])
    simulated = estimator.frozen.model.rows(stored.angles()[new])
    assert abs(np.mean(simulated - values)) < 0.015 * values.mean()


def test_a_paid_run_is_simulated_for_nothing_and_says_so(braket):
    run = fitted(TABLE[:16], **PAID | {"shots": 500}, budget=9000)
    bill, files = braket.bill(), files_of(run.path)
    simulated, estimator = run.predict(NEW[:10], backend="local"), run.estimator()
    assert (braket.bill(), files_of(run.path)) == (bill, files)
    assert (simulated.source, simulated.cost_usd, simulated.new_samples) == ("simulated", 0, 0)
    assert "local (simulated)" in str(simulated)
    assert estimator.source_ == "simulated"
    assert "trained on forte-1" in repr(estimator) and "rows are simulated" in repr(estimator)
    measured = run.predict(NEW[:10], yes=True, budget=20_000)
    assert r2_score(measured.predictions, simulated.predictions) > 0.9


def test_the_pickle_takes_raw_rows_when_the_store_is_gone():
    def raw(table):
        return table.assign(a0=table.a0 * 100 + 7, kind=np.where(table.a1 > 0, "up", None))

    run = qjobs.submit(raw(TABLE), target="y", reduce="pca", qubits=3, shots="exact", quiet=True)
    run.fit(C=10, epsilon=0.1)
    expected, pickled = run.predict(raw(NEW)).predictions, pickle.dumps(run.estimator())
    shutil.rmtree(run.store)
    estimator = pickle.loads(pickled)
    in_order = raw(NEW)[estimator.feature_names_in_]
    assert list(in_order) == [name for name in raw(X) if name in in_order]
    for rows in (raw(NEW).iloc[:, ::-1], in_order.to_numpy(), in_order.to_numpy().tolist()):
        np.testing.assert_allclose(estimator.predict(rows), expected)
    with pytest.raises(qjobs.InputError, match=r"'a0', 'a1'.*shape"):
        estimator.predict(np.ones((3, 9)))
    with pytest.raises(qjobs.InputError, match="lacks 'a2'"):
        estimator.predict(raw(NEW).drop(columns="a2"))


def test_scikit_learn_takes_the_regressor():
    estimator = fitted().estimator()
    assert is_regressor(estimator) and not hasattr(estimator, "predict_interval")
    refitted = clone(estimator).fit(X, -NEW.y)
    assert refitted.score(X, NEW.y) == estimator.score(X, NEW.y) > 0.8
    found = permutation_importance(estimator, X, NEW.y, n_repeats=2, random_state=0)
    assert found.importances_mean.argmin() == 1  # The target ignores it.
    assert np.isfinite(estimator.predict(np.full((1, 3), np.nan))).all()


@pytest.mark.parametrize("names", [[10, 2], ["a", "B"], [True, False]], ids=str)
def test_scikit_learn_takes_the_classifier_with_the_users_labels(names):
    run = qjobs.submit(labelled(TABLE, names), **RAW)
    run.fit(C=10)
    estimator, y = run.estimator(), labelled(NEW, names).y
    assert is_classifier(estimator) and estimator.classes_.tolist() == sorted(names)
    assert estimator.score(X, y) == np.mean(estimator.predict(X) == y) > 0.8
    assert estimator.score(X, y.astype(str)) == estimator.score(X, y)
    area = roc_auc_score(y == max(names), estimator.predict_proba(X)[:, 1])
    assert get_scorer("roc_auc")(estimator, X, y) == area > 0.9


def test_many_rows_need_neither_samples_nor_a_whole_kernel(monkeypatch):
    run, rows = fitted(angle_table(150, qubits=2), fit={"model": "ridge"}), angle_table(20_000, 2)
    expected = run.predict(rows[-5:]).predictions
    monkeypatch.setattr(limits, "SAMPLES", 200)
    monkeypatch.setattr(simulating, "BLOCK_ROWS", 500)
    monkeypatch.setattr(preprocessor, "BLOCK_VALUES", 3_000)
    estimator = run.estimator()
    tracemalloc.start()
    predicted = estimator.predict(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_allclose(predicted[-5:], expected)
    assert peak < 8 * len(rows) * 150 / 3


def test_a_model_without_support_rows_answers():
    run = fitted(fit={"epsilon": 100})
    np.testing.assert_allclose(run.estimator().predict(X), run.predict(X).predictions)


def test_what_cannot_be_simulated_is_refused(monkeypatch):
    run = fitted()
    with pytest.raises(qjobs.InputError, match="no model 'other'"):
        run.estimator("other")
    monkeypatch.setattr(simulator, "STATE_BYTES", 1)
    for call in (run.estimator, lambda: run.predict(X, backend="local")):
        with pytest.raises(qjobs.InputError, match="cannot hold the 3-qubit circuit"):
            call()
