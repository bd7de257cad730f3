"""Intervals and probabilities, from `predict` and from models that were stored without them."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import qjobs
from qjobs.cli import main
from tests.support import PAID, RAW, angle_table

TABLE = angle_table(24, qubits=2)
# A new row, an empty one and two training rows.
ROWS = pd.concat([angle_table(1, 2, seed=1), TABLE[:1] * np.nan, TABLE.iloc[[3, 1]]])[["a0", "a1"]]
BACKENDS = pytest.mark.parametrize("backend", [None, "local"])


def stored_run(name, folder):
    shutil.unpack_archive(Path(__file__).parents[1] / "format" / "v1" / f"{name}.zip", folder)
    return qjobs.open_run(name, folder)


@BACKENDS
def test_intervals_line_up_with_the_rows(tmp_path, backend):
    run = qjobs.submit(TABLE, **RAW, shots="exact")
    run.fit(model="gp")
    result = run.predict(ROWS, out=tmp_path / "out.csv", backend=backend)
    written = pd.read_csv(tmp_path / "out.csv")
    assert list(written) == ["row", "prediction", "lower", "upper"]
    assert (result.lower[1], result.upper[1], result.probabilities) == (None, None, None)
    np.testing.assert_allclose(written.upper, np.array(result.upper, float))
    answered = written.dropna()
    assert ((answered.lower < answered.prediction) & (answered.prediction < answered.upper)).all()
    # Rows a hair away from the training rows go through the kernel, and not the stored answers.
    nearby = run.estimator().predict_interval(ROWS.dropna() + 1e-7)
    np.testing.assert_allclose(answered[["lower", "upper"]], nearby, atol=1e-4)


@BACKENDS
def test_probabilities_have_an_inert_column_for_each_class(tmp_path, backend):
    names = ["=1+1", "row", "z,z"]
    table = TABLE.assign(y=np.take(names, pd.qcut(TABLE.y, 3, labels=False)))
    run = qjobs.submit(table, **RAW, shots="exact")
    run.fit(C=10)
    assert run.predict(ROWS, backend=backend).probabilities is None
    ROWS.to_csv(tmp_path / "in.csv", index=False)
    words = ["predict", run.name, str(tmp_path / "in.csv"), "--out", str(tmp_path / "out.csv")]
    words += ["--probabilities", "--json", *(["--backend", backend] if backend else [])]
    result = json.loads(CliRunner().invoke(main, words).stdout)
    written = pd.read_csv(tmp_path / "out.csv").iloc[:, 2:]
    assert list(written) == [f"probability_{name}" for name in names]
    assert [result["probabilities"][name][1] for name in names] == [None] * 3
    np.testing.assert_allclose(written, pd.DataFrame(result["probabilities"]))
    np.testing.assert_allclose(written.dropna().sum(axis=1), 1)
    nearby = run.estimator().predict_proba(ROWS.dropna() + 1e-7)
    np.testing.assert_allclose(written.dropna(), nearby, atol=1e-4)


def test_a_regressor_refuses_probabilities_before_spending(braket):
    run = qjobs.submit(TABLE[:6], **PAID, budget=900)
    run.fit(C=1, epsilon=0.1)
    bill = braket.bill()
    with pytest.raises(qjobs.InputError, match="no classes"):
        run.predict(ROWS, probabilities=True, yes=True)
    assert braket.bill() == bill


@pytest.mark.parametrize("name", ["pairs", "landmarks", "states", "projected"])
def test_the_first_stored_models_leave_the_lab_too(tmp_path, name):
    run = stored_run(name, tmp_path)
    estimator = run.estimator()
    rows = pd.DataFrame(np.nan, range(1), estimator.feature_names_in_)
    assert len(estimator.predict(rows)) == 1
    assert not hasattr(estimator, "predict_proba")
    with pytest.raises(qjobs.InputError, match=r"saved without probabilities|no classes"):
        run.predict(rows, probabilities=True)


def test_an_imported_run_cannot_be_simulated(tmp_path):
    run = stored_run("imported", tmp_path)
    for call in (run.estimator, lambda: run.predict(ROWS, backend="local")):
        with pytest.raises(qjobs.InputError, match="was imported"):
            call()
