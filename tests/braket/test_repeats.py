"""One experiment is paid for once in an account."""

import re
import shlex
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import qjobs
from qjobs.backends.braket.account import Account
from qjobs.backends.braket.service import Service
from qjobs.backends.protocol import DeniedError
from tests.support import PAID, angle_table, assert_balanced, faults

TABLE = angle_table(30, qubits=2)


def submit(table=TABLE, **options):
    return qjobs.submit(table, **PAID | {"budget": 5000} | options)


def runs_billed(braket):
    return len({task.tags["qjobs-run"] for task in braket.tasks() if task.price})


@pytest.mark.parametrize("stores", ["aa", "ab"])
def test_of_two_submits_at_once_one_pays(braket, tmp_path, monkeypatch, stores):
    both_surveyed, claim = threading.Barrier(2, timeout=60), Account.claim

    def claim_together(self, survey):
        both_surveyed.wait()
        return claim(self, survey)

    monkeypatch.setattr(Account, "claim", claim_together)
    with ThreadPoolExecutor() as pool:
        tries = [
            pool.submit(submit, name=name, store=tmp_path / store)
            for name, store in zip(("one", "two"), stores, strict=True)
        ]
    (refusal,) = filter(None, (each.exception() for each in tries))
    assert "--repeat" in str(refusal)
    with pytest.raises(qjobs.InputError, match="--repeat"):
        qjobs.resume(refusal.run.name, store=refusal.run.parent, yes=True)
    assert runs_billed(braket) == 1


def test_a_submit_left_at_the_question_looks_again(braket, store, tmp_path, monkeypatch):
    def yes_after_another_has_run(*_):
        submit(name="quick", store=tmp_path / "other")
        return True

    monkeypatch.setattr("qjobs.show.watcher.Watcher.confirm", yes_after_another_has_run)
    with pytest.raises(qjobs.InputError, match="'quick'"):
        submit(yes=False)
    assert runs_billed(braket) == 1
    assert not list(store.iterdir())


def test_a_cancelled_run_is_not_repeated_once_another_has_paid(braket):
    braket.faults = faults(queue_seconds=1000)
    submit(detach=True).cancel()
    braket.faults = faults()
    submit(name="second")
    with pytest.raises(qjobs.InputError, match="'second'"):
        submit()
    assert runs_billed(braket) == 1


@pytest.mark.parametrize(
    "trouble", [{}, {"search_lag": 1000}, {"record_lifetime": 0}], ids=["search", "lag", "90 days"]
)
def test_another_folder_is_refused_and_told_how_to_collect(
    braket, cli, tmp_path, monkeypatch, trouble
):
    TABLE.to_csv("t.csv", index=False)
    line = "submit t.csv --target y --backend forte-1 --name paid --budget 500 --yes --shots 100"
    line += " --strategy pairs"
    cli(line)
    braket.faults, bill = faults(**trouble), braket.bill()
    if "lag" not in str(trouble):
        monkeypatch.setattr("qjobs.backends.braket.account.CLAIM_SECONDS", 0)
    refusal = cli(f"{line} --store elsewhere", 2).stderr
    assert "'paid'" in refusal
    (advice,) = re.findall("`(--collect .*?)`", refusal)
    collected = cli(f"{line} --store elsewhere --json {advice}").json
    assert (collected["state"], collected["spent_usd"]) == ("complete", float(bill))
    assert braket.bill() == bill
    here, there = (qjobs.export("paid", store=s, repair="none") for s in (None, "elsewhere"))
    assert np.array_equal(here["K_test"], there["K_test"])
    assert shlex.split(advice)[1] == braket.tasks()[0].tags["qjobs-run"]


def test_the_account_knows_mostly_the_same_samples_from_mostly_other_ones(braket, tmp_path):
    table = angle_table(60, qubits=2)
    submit(table[:40], strategy="states", bases=4)
    with pytest.raises(qjobs.InputError, match="--repeat"):
        submit(table[4:44], store=tmp_path / "most")
    submit(table[36:], store=tmp_path / "few")
    submit(table[:40], feature_map="z", store=tmp_path / "circuit", strategy="states", bases=4)
    assert runs_billed(braket) == 3


def test_a_deliberate_repeat_is_resumed_without_saying_so_again(braket):
    submit(name="first")
    with pytest.raises(qjobs.BudgetError):
        submit(repeat=True, partial=True, budget=50)
    assert qjobs.resume("paid", budget=500, yes=True).status().state == "complete"


def test_an_account_that_cannot_be_searched_is_said_so_before_the_question(
    braket, cli, monkeypatch
):
    call = Service.call

    def deny(self, service, operation, **arguments):
        if operation in ("search_quantum_tasks", "put_object"):
            raise DeniedError("Denied.")
        return call(self, service, operation, **arguments)

    monkeypatch.setattr(Service, "call", deny)
    line = "submit iris --train 6 --test 0 --backend forte-1 --name paid --budget 99 --shots 100"
    shown = cli(f"{line} --strategy pairs", answer="y\n").output
    assert shown.index("may not search the account") < shown.index("Spend $")
    assert_balanced(braket)


def test_collecting_an_unknown_run_sends_nothing(braket):
    with pytest.raises(qjobs.InputError, match="no task of the run"):
        submit(collect="0" * 32)
    assert not braket.tasks()


@pytest.mark.parametrize("change", [{"feature_map": "zz"}, {"pack": 3}], ids=str)
def test_another_circuit_or_packing_cannot_collect_a_runs_tasks(braket, tmp_path, change):
    submit(TABLE[:8])
    lost = {"store": tmp_path / "other", "collect": braket.tasks()[0].tags["qjobs-run"]}
    with pytest.raises(qjobs.InputError, match="other circuits"):
        submit(TABLE[:8], **lost | change)
    assert len(braket.tasks()) == 1
