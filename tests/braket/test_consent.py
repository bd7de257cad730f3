"""An approval covers what was shown, and no more."""

import json
import shutil
import zlib

import boto3
import numpy as np
import pytest

import qjobs
from qjobs.backends.braket.backend import BraketBackend
from qjobs.backends.protocol import MissingResultsError
from tests.support import PAID, angle_table, assert_balanced, faults, sql

TABLE = angle_table(30)


def submit(table=TABLE, **options):
    return qjobs.submit(table, **PAID | {"budget": 5000} | options)


def test_test_rows_that_nobody_asked_for_are_not_bought(braket):
    with pytest.raises(qjobs.InputError, match=r"leaves 25 rows for testing.* --test 5"):
        submit(train=5)
    assert not braket.tasks()


def test_tasks_cancelled_in_the_console_are_not_sent_again_unasked(braket, monkeypatch):
    monkeypatch.setattr("qjobs.backends.braket.backend.RESULT_GRACE", 0)
    braket.faults = faults(queue_seconds=1000)
    run = submit(detach=True, controls=False)
    for task in braket.tasks():
        boto3.client("braket").cancel_quantum_task(quantumTaskArn=task.arn)
    braket.faults = faults()
    with pytest.raises(qjobs.RunStoppedError, match="cancelled"):
        run.resume()
    with pytest.raises(qjobs.InputError, match="approve"):
        run.resume()
    assert braket.bill() == 0


def test_failed_circuits_are_not_retried_unasked_at_a_new_price(braket):
    braket.faults = faults(fail_program=0.3)
    run, bill = submit(detach=True, controls=False), braket.bill()
    braket.faults = faults(shot_price=0.5)
    with pytest.raises(qjobs.RunStoppedError, match="approval"):
        run.resume()
    assert assert_balanced(braket).spent_usd == float(bill)


def test_a_yes_to_predict_is_no_yes_to_the_rest_of_the_run(braket):
    with pytest.raises(qjobs.BudgetError):
        submit(angle_table(60), budget=200, partial=True)
    qjobs.fit("paid", partial=True)
    assert qjobs.predict("paid", angle_table(1, seed=7), budget=5000, yes=True).cost_usd < 50
    with pytest.raises(qjobs.InputError, match="approve"):
        qjobs.resume("paid")


def test_retries_are_bounded_across_detached_resumes(braket):
    braket.faults = faults(fail_task=1)
    run = submit(TABLE[:4], detach=True)
    run.resume(detach=True).resume(detach=True)
    with pytest.raises(qjobs.RunStoppedError, match="keep failing"):
        run.resume(detach=True)
    assert len(braket.tasks()) == 3


def test_a_canary_speaks_only_for_the_counts_sent_after_it(braket):
    run = submit()
    before = run.export()["K_test"]
    braket.faults = faults(two_qubit_scale=8, bad_ion=3)
    with pytest.raises(qjobs.RunStoppedError, match="canary"):
        run.resume(shots=200, yes=True)
    assert np.array_equal(run.export()["K_test"], before)
    fitted, requests = run.fit(), braket.requests().total()
    assert (fitted.shots, "unfinished" in fitted.notes[-1]) == (100, True)
    assert run.predict(TABLE).cost_usd == 0
    assert braket.requests().total() == requests


def test_a_duplicate_task_is_billed_and_kept_but_is_not_progress(braket):
    with pytest.raises(qjobs.BudgetError):
        submit(budget=233, partial=True, controls=False)
    (task,) = braket.tasks()
    ((body,),) = sql(qjobs.open_run("paid").path, "SELECT body FROM requests")
    request = json.loads(zlib.decompress(body))
    boto3.client("braket").create_quantum_task(**request | {"clientToken": "as-if-expired"})
    run = qjobs.resume("paid", budget=5000, yes=True)
    assert assert_balanced(braket).spent_usd == pytest.approx(376.6 + float(task.price))
    assert not np.isnan(run.export(repair="none")["K_test"]).any()


def test_results_that_are_gone_can_be_written_off(braket, monkeypatch):
    run, collect = submit(TABLE[:4], detach=True), BraketBackend.collect

    def lose_the_first(self, attempt, *rest):
        if attempt.number == 0:
            raise MissingResultsError("The results are not in S3.")
        return collect(self, attempt, *rest)

    monkeypatch.setattr(BraketBackend, "collect", lose_the_first)
    with pytest.raises(qjobs.RunStoppedError, match="--resend-unsettled"):
        run.resume()
    assert (run.status().reserved_usd, len(braket.tasks())) == (8.3, 1)
    run.resume(resend_unsettled=True)
    assert assert_balanced(braket).spent_usd == 16.6


def test_an_older_copy_cancels_the_newer_copys_tasks(braket, store, tmp_path):
    submit(budget=500)
    shutil.copytree(store, tmp_path / "old")
    bill, braket.faults = braket.bill(), faults(queue_seconds=1000)
    qjobs.resume("paid", shots=900, budget=9000, yes=True, detach=True, ignore_canary=True)
    assert braket.bill() > bill
    qjobs.cancel("paid", store=tmp_path / "old")
    assert braket.bill() == bill


@pytest.mark.parametrize("partial", [False, True])
def test_the_suggested_budget_is_enough_even_without_program_sets(braket, partial):
    braket.faults = faults(no_program_sets=True)
    with pytest.raises(qjobs.BudgetError) as refusal:
        submit(budget=100, partial=partial)
    suggested = str(refusal.value).partition("--budget ")[2].split()[0].rstrip(",")
    assert submit(budget=suggested).status().left_usd == 0


def test_a_run_stopped_among_its_landmarks_has_no_usable_rows(braket):
    with pytest.raises(qjobs.BudgetError):
        submit(strategy="landmarks", landmarks=12, budget=30, partial=True)
    with pytest.raises(qjobs.NotMeasuredError):
        qjobs.fit("paid", partial=True)
    assert np.isnan(qjobs.export("paid", repair="none")["K_train"]).all()


def test_a_paid_kernel_does_not_pass_off_fewer_shots_as_more(braket):
    kernel = qjobs.QuantumKernel(
        backend="forte-1", name="k", budget=99, strategy="pairs", shots=100
    )
    kernel.measure(np.eye(3))
    with pytest.raises(qjobs.NotMeasuredError, match=r"\$8\.30"):
        kernel.set_params(shots=200).evaluate(np.eye(3))


def test_a_command_connects_once(braket):
    run = submit(TABLE[:4])
    assert braket.requests()["GetCallerIdentity", 200] == 1
    run.resume(shots=2 * run.status().shots, yes=True)
    assert braket.requests()["GetCallerIdentity", 200] == 2
