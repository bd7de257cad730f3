"""A model answers only for the run that it was fitted on, and every command agrees on that."""

import shutil
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pytest
from zarr.codecs import BloscCodec

import qjobs
from qjobs.store.run import StoredRun
from qjobs.store.states import load_state, save_state
from tests.support import PAID, RAW, angle_table, files_of

TABLE, NEW = angle_table(24, 2), angle_table(6, 2, seed=1)
OTHER = angle_table(24, 2, seed=2)
QUIET = {"quiet": True, "yes": True}


def pilot(**options):
    return qjobs.submit(TABLE[:12], **RAW | {"name": "r", "train": 8, "test": 4} | options)


def fit(run, recorded=True, **options):
    run.fit(C=3, epsilon=0.1, **options)
    if not recorded:
        path = run.path / "models" / "default.npz"
        save_state(path, {k: v for k, v in load_state(path).items() if k != "contents"})


def ledger_of(run):
    return (run.path / "ledger.sqlite").read_bytes()


def put_back(run, ledger):
    (run.path / "ledger.sqlite").write_bytes(ledger)
    return qjobs.open_run(run.name)


def fitted_on_lost_rows(run, recorded=True):
    old = ledger_of(run)
    fit(run.extend(TABLE, train=16, test=4, **QUIET), recorded)
    return put_back(run, old)


def standing(run):
    return run.status().models["default"]


either_kind = pytest.mark.parametrize("recorded", [True, False], ids=["recorded", "unrecorded"])


@either_kind
def test_every_command_knows_a_model_of_lost_rows(cli, tmp_path, recorded):
    run = fitted_on_lost_rows(pilot(), recorded)
    before = files_of(run.path)
    with pytest.raises(qjobs.InputError, match=r"no longer holds.*qjobs fit r"):
        run.predict(NEW)
    assert files_of(run.path) == before
    assert "default: invalid" in cli("status r").stdout
    assert list(cli("verify r --json", 1).json["problems"]) == ["models/default.npz"]
    assert "saved model is invalid" in run.report(tmp_path / "r.html").read_text("utf-8")
    twin = pilot(name="twin")
    for each in (run, twin):
        fit(each)
    assert run.predict(NEW).predictions == twin.predict(NEW).predictions
    assert run.verify().ok


def test_an_invalid_model_pays_for_nothing(braket):
    run = fitted_on_lost_rows(pilot(**PAID, budget=9000))
    requests = braket.requests()
    with pytest.raises(qjobs.InputError, match="no longer holds"):
        run.predict(NEW, repeat=True, **QUIET)
    assert braket.requests() == requests


@either_kind
@pytest.mark.parametrize(("table", "expected"), [(TABLE, "current"), (OTHER, "invalid")])
def test_only_the_same_rows_make_it_valid_again(recorded, table, expected):
    run = fitted_on_lost_rows(pilot(), recorded)
    more = TABLE if table is TABLE else OTHER[:8]
    run.extend(more, train=16, test=4, **QUIET)
    assert standing(run) == expected


@pytest.mark.parametrize("task", ["regress", "classify"])
def test_an_unrecorded_model_is_compared_with_the_rows(task):
    first, other = TABLE, OTHER
    if task == "classify":  # A classifier keeps only the classes of its support vectors.
        first, other = TABLE.assign(y=TABLE.y > 3), TABLE.assign(y=TABLE.y <= 3)[12:]
    run = qjobs.submit(first[:12], **RAW, name="r", train=8, test=4, task=task)
    old = ledger_of(run)
    fit(run.extend(first, train=16, test=4, **QUIET), recorded=False)
    assert run.verify().ok
    run = put_back(run, old).extend(other[:8], train=16, test=4, **QUIET)
    shutil.rmtree(run.path / "results" / "displaced")  # Earlier versions kept none.
    with pytest.raises(qjobs.InputError, match="no longer holds"):
        run.predict(NEW)
    assert not run.verify().ok


@either_kind
@pytest.mark.parametrize(
    "change",
    [
        lambda run: run.extend(TABLE, train=12, test=4, **QUIET),
        lambda run: run.extend(TABLE, train=8, test=6, **QUIET),
        lambda run: run.resume(shots=900, **QUIET),
        lambda run: StoredRun.open("r", None).ledger.set_facts(dropped_rows=[[], [11]]),
    ],
    ids=["train", "test", "shots", "dropped"],
)
def test_an_outdated_model_answers_as_before_with_a_note(capsys, recorded, change):
    run = pilot(shots=100)
    fit(run, recorded)
    before = run.predict(TABLE[:8]).predictions
    assert "outdated" not in capsys.readouterr().err
    change(run)
    assert run.predict(TABLE[:8]).predictions == before
    assert "outdated" in capsys.readouterr().err
    assert standing(run) == "outdated"
    assert (run.verify().ok, run.verify().outdated) == (True, ["default"])


def test_a_partial_model_is_outdated_by_the_rest_of_the_counts(braket):
    with pytest.raises(qjobs.BudgetError):
        pilot(**PAID, pack=1, controls=False, budget=200, partial=True)
    run = qjobs.open_run("paid")
    fit(run, partial=True)
    assert standing(run) == "current"
    assert standing(run.resume(budget=9000, **QUIET)) == "outdated"


@either_kind
@pytest.mark.parametrize("options", [{}, {"landmarks": 4}, {"kernel": "projected"}])
def test_predicting_leaves_a_model_current(recorded, options):
    run = pilot(**options)
    old = ledger_of(run)
    fit(run, recorded)
    assert run.predict(NEW).new_samples == len(NEW)
    assert standing(run) == "current"
    fit(run, recorded)
    assert standing(put_back(run, old)) == "current"


@either_kind
def test_rebuilding_in_other_bytes_leaves_a_model_current(braket, monkeypatch, recorded):
    run = pilot(**PAID, budget=9000).extend(TABLE, train=10, test=4, **QUIET)
    fit(run, recorded)
    before, seals = run.predict(TABLE[:12]), StoredRun.open("paid", None).ledger.parts()
    shutil.rmtree(run.path / "data.zarr")
    monkeypatch.setattr("qjobs.store.parts.BloscCodec", lambda **_: BloscCodec(cname="zstd"))
    assert run.verify(rebuild=True).ok
    assert not seals.items() & StoredRun.open("paid", None).ledger.parts().items()
    assert standing(run) == "current"
    assert run.predict(TABLE[:12]) == before


def test_counts_that_are_computed_again_leave_a_model_current():
    run = pilot()
    fit(run)
    shutil.rmtree(run.path / "data.zarr" / "counts")
    assert run.verify(rebuild=True).ok
    assert standing(run) == "current"


def before_the_lock(monkeypatch, action):
    writing = StoredRun.writing

    @contextmanager
    def late(self, **options):
        monkeypatch.setattr(StoredRun, "writing", writing)
        action()
        with writing(self, **options):
            yield

    monkeypatch.setattr(StoredRun, "writing", late)


def test_samples_added_before_predict_has_the_lock_change_no_answer(monkeypatch):
    run, twin = (pilot(name=name, shots="exact") for name in ("r", "twin"))
    for each in (run, twin):
        fit(each)
    expected = twin.predict(NEW).predictions
    before_the_lock(monkeypatch, lambda: run.predict(OTHER))
    np.testing.assert_allclose(run.predict(NEW).predictions, expected)


def test_a_ledger_replaced_before_predict_has_the_lock_is_noticed(monkeypatch, tmp_path):
    run = pilot()
    old = shutil.copy(run.path / "ledger.sqlite", tmp_path / "old")
    fit(run.extend(TABLE, train=16, test=4, **QUIET))
    before_the_lock(monkeypatch, lambda: old.replace(run.path / "ledger.sqlite"))
    with pytest.raises(qjobs.InputError, match="no longer holds"):
        run.predict(NEW)


@either_kind
def test_status_judges_models_without_heavy_imports(recorded):
    run = pilot()
    fit(run, recorded)
    (run.path / "models" / "broken.npz").write_bytes(b"not a model")
    script = (
        "import sys, qjobs; print(qjobs.open_run('r').status().models, "
        "{'numpy', 'zarr', 'sklearn'} & set(sys.modules))"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert printed.strip() == "{'broken': 'unreadable', 'default': 'current'} set()"
