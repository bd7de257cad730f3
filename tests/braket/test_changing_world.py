"""Prices, devices and tasks change between commands and under them."""

import json
import re
import time
from dataclasses import replace

import boto3
import numpy as np
import pytest

import qjobs
from qjobs.backends.braket.backend import BraketBackend
from qjobs.backends.braket.service import Service
from qjobs.kernels.states import fit_states
from qjobs.schedule.scheduler import Scheduler
from tests.support import PAID, QUICK_PACE, angle_table, assert_balanced, faults, sql

TABLE = angle_table(40)
STATES = PAID | {"strategy": "states", "bases": 9, "train": 30, "test": 10}


def submit(table=TABLE, **options):
    return qjobs.submit(table, **STATES | {"budget": 5000} | options)


def kinds(braket):
    """The first letter of each task's order: c for controls, b for bases."""
    return "".join(task.tags["qjobs-attempt"][0] for task in braket.tasks())


@pytest.fixture
def after_call(monkeypatch):
    """Have `action` run once, after the `which`th call of a method of the backend."""

    def arm(method, action, which=1):
        original, calls = getattr(BraketBackend, method), []

        def hooked(self, *arguments):
            answer = original(self, *arguments)
            calls.append(answer)
            if len(calls) == which:
                action()
            return answer

        monkeypatch.setattr(BraketBackend, method, hooked)

    return arm


def cancel_in_console(braket):
    for task in braket.tasks():
        if task.status in ("CREATED", "QUEUED"):
            boto3.client("braket").cancel_quantum_task(quantumTaskArn=task.arn)


def test_nothing_is_sent_at_a_price_that_rose_while_the_canary_waited(braket, after_call):
    after_call("collect", lambda: setattr(braket, "faults", faults(shot_price=0.1)))
    with pytest.raises(qjobs.RunStoppedError, match="price has risen"):
        submit(budget=340)
    assert assert_balanced(braket).spent_usd == 8.3
    with pytest.raises(qjobs.BudgetError):
        qjobs.resume("paid", yes=True)
    qjobs.resume("paid", budget=500, yes=True)
    assert assert_balanced(braket).state == "complete"


def test_nothing_is_sent_at_a_price_that_rose_while_the_question_waited(braket, monkeypatch):
    def slow_yes(*_):
        braket.faults = faults(shot_price=0.1)
        return True

    monkeypatch.setattr("qjobs.show.watcher.Watcher.confirm", slow_yes)
    with pytest.raises(qjobs.RunStoppedError, match="price has risen"):
        submit(yes=False)
    assert not braket.tasks()


def test_a_price_that_falls_is_paid_without_asking(braket):
    braket.faults = faults(shot_price=0.1)
    run = submit(detach=True)
    braket.faults = faults()
    run.resume()
    assert assert_balanced(braket).spent_usd == pytest.approx(10.3 + 320.6)


@pytest.mark.parametrize("ending", ["budget", "ctrl-c", "unseen"])
def test_a_cancellation_in_the_console_withdraws_the_yes(braket, monkeypatch, after_call, ending):
    monkeypatch.setattr("qjobs.backends.braket.backend.RESULT_GRACE", 0)
    braket.faults = faults(queue_seconds=1000)
    options = {"controls": False, "partial": True, "budget": 260}
    if ending == "budget":
        after_call("collect", lambda: cancel_in_console(braket), which=4)
        with pytest.raises(qjobs.BudgetError):
            submit(**options)
    elif ending == "ctrl-c":
        after_call("collect", lambda: cancel_in_console(braket), which=4)
        with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
            patch.setattr("qjobs.jobs.job.conclude", lambda *a, **k: 1 / 0)
            submit(**options | {"budget": 5000})
    else:
        with pytest.raises(qjobs.BudgetError):
            submit(**options, detach=True)
        cancel_in_console(braket)
        with pytest.raises(qjobs.RunStoppedError, match="cancelled"):
            qjobs.resume("paid", partial=True)
    braket.faults, sent = faults(), len(braket.tasks())
    with pytest.raises(qjobs.InputError, match="approve"):
        qjobs.resume("paid", partial=True)
    assert (len(braket.tasks()), braket.bill()) == (sent, 0)


def test_each_cancellation_has_a_token_of_its_own(braket, monkeypatch):
    braket.faults, tokens = faults(queue_seconds=1000, ignore_cancel=True), []
    run, call = submit(detach=True), Service.call

    def spy(self, service, operation, **arguments):
        if operation == "cancel_quantum_task":
            tokens.append(arguments["clientToken"])
        return call(self, service, operation, **arguments)

    monkeypatch.setattr(Service, "call", spy)
    monkeypatch.setattr("qjobs.jobs.cancelling.POLL_DELAYS", (0,))
    run.cancel()
    assert len(tokens) == 1
    assert tokens[0] != braket.tasks()[0].token


def test_new_money_gets_new_controls(braket):
    with pytest.raises(qjobs.BudgetError):
        submit(shots=500, budget=200, partial=True)
    braket.faults = faults(two_qubit_scale=4)
    with pytest.raises(qjobs.RunStoppedError, match="canary failed"):
        qjobs.resume("paid", budget=2000, yes=True)
    assert assert_balanced(braket).spent_usd < 250


@pytest.mark.parametrize("collected", [True, False])
def test_a_verdict_over_a_day_old_gets_new_controls(braket, monkeypatch, collected):
    run = submit(detach=True)
    if collected:
        run.cancel()
    assert braket.tasks()[0].status == "COMPLETED"
    later, braket.faults = time.time() + 2 * 24 * 3600, faults(two_qubit_scale=4)
    monkeypatch.setattr("qjobs.jobs.controls.time", type("Clock", (), {"time": lambda: later}))
    if not collected:
        with pytest.raises(qjobs.RunStoppedError, match="over a day ago"):
            run.resume()
    with pytest.raises(qjobs.InputError, match="approve"):
        run.resume()
    with pytest.raises(qjobs.RunStoppedError, match="canary failed"):
        run.resume(yes=True)
    assert kinds(braket) == "cc"


def test_fit_sees_a_device_that_went_bad_midway(braket, monkeypatch):
    finish, cost = Scheduler._finish, qjobs.estimate(TABLE, **STATES | {"shots": 600}).cost_usd

    async def go_bad(self, batch):
        await finish(self, batch)
        if batch.key.endswith("-4"):
            braket.faults = faults(two_qubit_scale=4)

    monkeypatch.setattr(Scheduler, "_finish", go_bad)
    monkeypatch.setattr("qjobs.backends.braket.backend.AWS_PACE", replace(QUICK_PACE, window=1))
    with pytest.raises(qjobs.RunStoppedError, match="failed midway"):
        submit(shots=600, budget=cost)
    run = qjobs.resume("paid", ignore_canary=True)
    assert assert_balanced(braket).spent_usd == cost
    assert kinds(braket) == "cbbcbbcbbbcb"
    fit = run.fit()
    assert [each["passed"] for each in fit.diagnostics["controls"]] == [True, True, True, False]
    assert "device was bad when 88%" in fit.notes[0]


def test_a_new_budget_counts_although_everything_is_queued(braket):
    run = submit(detach=True, controls=False, budget=400)
    braket.faults = faults(queue_seconds=1000)
    for budget in (900, 350):
        assert run.resume(detach=True, budget=budget).status().budget_usd == budget


def test_fit_takes_the_readout_error_of_the_day_that_each_sample_was_measured(braket, monkeypatch):
    run, used = submit(TABLE[:12], train=6, test=0), []
    ((text,),) = sql(run.path, "SELECT capabilities FROM calibrations")
    document, between = json.loads(text), time.time()
    run.extend(TABLE[:12], train=10, yes=True)

    def calibrate(seen_at, fidelity):
        document["provider"]["fidelity"]["spam"]["mean"] = fidelity
        text = json.dumps(document).replace("'", "''")
        sql(run.path, f"INSERT INTO calibrations VALUES ({seen_at}, '{text}')")

    sql(run.path, "DELETE FROM calibrations")
    calibrate(0, 0.98)
    calibrate(between, 0.95)

    def spy(histograms, **settings):
        used.append(settings["readout"])
        return fit_states(histograms, **settings)

    monkeypatch.setattr("qjobs.strategies.bases.fit_states", spy)
    run.export()
    np.testing.assert_allclose(used[0], [0.02] * 6 + [0.05] * 4)


def test_an_unfinished_predict_does_not_lower_the_shots_that_fit_records(braket):
    run = submit(TABLE[:8], train=8, test=0)
    run.fit()
    run.resume(shots=500, yes=True)
    braket.faults = faults(fail_task=1)
    with pytest.raises(qjobs.RunStoppedError):
        run.predict(TABLE[8:10], yes=True)
    assert run.fit().shots == 500


def test_a_detached_run_that_is_always_resumed_late_still_finishes(braket, monkeypatch):
    monkeypatch.setattr("qjobs.jobs.controls.VERDICT_SECONDS", 0)
    run = submit(detach=True)
    with pytest.raises(qjobs.RunStoppedError, match="over a day ago"):
        run.resume(detach=True)
    run.resume(detach=True, yes=True).resume(detach=True)
    assert kinds(braket) == "ccbb"


def test_tasks_are_collected_although_a_new_canary_is_over_the_budget(braket, monkeypatch):
    submit(detach=True, budget=200, partial=True)
    with pytest.raises(qjobs.BudgetError):
        qjobs.resume("paid", detach=True, partial=True)
    monkeypatch.setattr("qjobs.jobs.controls.VERDICT_SECONDS", 0)
    with pytest.raises(qjobs.BudgetError):
        qjobs.resume("paid")
    assert assert_balanced(braket).spent_usd > 190


def test_a_budget_raised_for_one_prediction_is_still_new_money_to_the_run(braket):
    with pytest.raises(qjobs.BudgetError):
        submit(shots=200, budget=200, partial=True)
    qjobs.fit("paid", partial=True)
    braket.faults = faults(two_qubit_scale=5)
    qjobs.predict("paid", angle_table(1, seed=3), budget=2000, yes=True)
    with pytest.raises(qjobs.RunStoppedError, match="canary failed"):
        qjobs.resume("paid", yes=True)


def test_a_failed_canary_outlasts_a_drop_and_can_be_tried_again_for_little_work(braket):
    run = submit(train=8, test=0)
    run.fit()
    braket.faults = faults(two_qubit_scale=5)
    with pytest.raises(qjobs.RunStoppedError, match="canary failed"):
        run.extend(TABLE, yes=True)
    run.cancel(drop=True)
    with pytest.raises(qjobs.RunStoppedError, match="--retry-canary"):
        run.predict(TABLE[-1:], yes=True)
    braket.faults = faults()
    assert run.resume(retry_canary=True, yes=True).status().state == "complete"


def test_the_budget_that_a_refusal_names_is_enough(braket):
    with pytest.raises(qjobs.BudgetError):
        submit(shots=300, budget=200, partial=True)
    with pytest.raises(qjobs.BudgetError) as refusal:
        qjobs.resume("paid")
    (named,) = set(re.findall(r"--budget ([\d.]*\d)", str(refusal.value)))
    assert qjobs.resume("paid", budget=named, yes=True).status().left_usd == 0
