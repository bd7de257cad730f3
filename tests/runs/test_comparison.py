"""A model beside its rivals, and the columns that a run keeps for them."""

import shutil

import numpy as np
import pandas as pd
import pytest

import qjobs
from qjobs.store import columns
from qjobs.store.run import StoredRun

SMALL = {"target": "y", "reduce": "pca", "qubits": 2, "name": "r", "quiet": True}


def table(rows=40):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(rows, 3)), columns=list("abc"))
    frame["kind"] = rng.choice(["p", "q"], rows)
    frame["y"] = frame.a + (frame.kind == "q")
    frame.loc[::7, "b"] = np.nan
    return frame


def assert_keeps_its_rows(frame):
    run = StoredRun.open("r", None)
    for rows in run.splits():
        own = frame.iloc[rows.positions]
        expected = np.column_stack([own.a, own.b, own.c, own.kind == "q"])
        np.testing.assert_allclose(columns.kept_values(run, rows.keys), expected)


def test_four_angles_of_ten_digits_are_worse_than_the_pixels():
    options = {"feature_map": "suzuki", "train": 300, "test": 100, "shots": "exact"}
    fit = qjobs.submit("digits", **options, quiet=True).fit()
    assert fit.verdict == "worse"
    assert fit.all_columns["accuracy"] >= 0.94 > fit.interval[1] > fit.test["accuracy"]
    assert fit.constant["accuracy"] == pytest.approx(0.1, abs=0.02)
    assert "Worse than an SVM on all columns" in str(fit)


def test_estimate_shows_the_rival_that_fit_will():
    options = {"target": "y", "reduce": "pca", "qubits": 2, "impute": "stochastic"}
    planned = qjobs.estimate(table(), **options)
    fit = qjobs.submit(table(), **options, quiet=True).fit()
    assert planned.all_columns["cv_score"] == pytest.approx(fit.all_columns["cv_score"])
    assert planned.geometric_difference == pytest.approx(fit.diagnostics["geometric_difference"])
    assert "on all columns" in str(planned)
    assert qjobs.estimate(table(), **options, baselines=False).all_columns is None


def test_columns_follow_their_rows_when_an_older_ledger_is_put_back(tmp_path):
    frame = table()
    run = qjobs.submit(frame[:20], **SMALL)
    shutil.copy(run.path / "ledger.sqlite", tmp_path / "older")
    run.extend(frame[:30], quiet=True)
    assert_keeps_its_rows(frame)
    shutil.copy(tmp_path / "older", run.path / "ledger.sqlite")
    qjobs.extend("r", frame, quiet=True)
    assert_keeps_its_rows(frame)


def test_a_partial_paid_run_is_compared_and_its_columns_rebuilt(braket, store):
    options = SMALL | {"backend": "forte-1", "strategy": "pairs", "shots": 100, "controls": False}
    with pytest.raises(qjobs.BudgetError):
        qjobs.submit(table(), **options, budget=200, partial=True, yes=True)
    before = qjobs.fit("r", partial=True)
    assert before.train_rows < 32
    shutil.rmtree(store / "r/data.zarr/columns")
    damaged = qjobs.fit("r", partial=True, model_name="later")
    assert (damaged.test, damaged.all_columns) == (before.test, None)
    assert "damaged" in " ".join(damaged.notes)
    assert qjobs.verify("r", rebuild=True).ok
    assert (
        qjobs.fit("r", partial=True, model_name="later").all_columns
        == before.all_columns
        is not None
    )
    qjobs.cancel("r", drop=True)
    assert_keeps_its_rows(table())


def test_baselines_can_be_skipped_and_columns_not_kept(cli):
    table().to_csv("t.csv", index=False)
    flags = "--target y --reduce pca --qubits 2 --name r"
    fit = cli(f"submit t.csv {flags} --no-baselines --fit --json").json["fit"]
    assert fit["interval"][0] < fit["test"]["r2"] < fit["interval"][1]
    assert not any(fit[key] for key in ("all_columns", "classical", "noiseless", "verdict"))
    qjobs.extend("r", table(45), quiet=True)
    assert not StoredRun.open("r", None).ledger.parts("columns/")
    again = qjobs.fit("r")
    assert again.classical
    assert "did not keep its table's columns" in " ".join(again.notes)


def test_too_many_values_are_not_kept(monkeypatch):
    monkeypatch.setattr(columns, "MOST_VALUES", 100)
    fit = qjobs.submit(table(), **SMALL).fit()
    assert fit.verdict is None
    assert "at most 100" in " ".join(fit.notes)
