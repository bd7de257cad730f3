"""Each way in which the service can fail, one at a time."""

from collections import Counter
from dataclasses import replace

import boto3
import numpy as np
import pytest
from braket.circuits import Circuit
from braket.devices import LocalSimulator

import qjobs
from qjobs.backends.braket.results import circuit_documents, histogram
from qjobs.devices import find_device
from tests.support import (
    PAID,
    QUICK_PACE,
    angle_table,
    assert_balanced,
    faults,
    qiskit_kernel,
    rmse,
)

TABLE = angle_table(12)


def submit(table=TABLE, **options):
    usual = {"budget": 50_000, "pack": 2, "controls": False, "shots": 500, "test": 0}
    return qjobs.submit(table, **PAID | usual | options)


@pytest.mark.parametrize(
    "trouble",
    [
        {"throttle": 0.3},
        {"quota_exceeded": 0.3},
        {"error_before_accept": 0.3},
        {"error_after_accept": 0.5, "search_lag": 100},
        {"drop_after_accept": 0.5, "token_lifetime": 0},
        {"fail_task": 0.15},
        {"fail_program": 0.2, "late_results": 0.1},
        {"s3_error": 0.1},
        {"queue_seconds": 0.3},
        {"no_program_sets": True},
        {"measurements": True},
    ],
    ids=str,
)
def test_each_circuit_succeeds_exactly_once(braket, trouble):
    braket.faults = faults(**trouble)
    arrays = submit().export(repair="none")
    succeeded = Counter(
        source
        for task in braket.tasks()
        for source, counts in zip(task.sources, task.counts, strict=True)
        if counts
    )
    assert list(succeeded.values()) == [1] * assert_balanced(braket).total
    assert rmse(arrays["K_train"], qiskit_kernel(*[arrays["X_train"]] * 2)) < 0.05


def test_repeated_failures_pause_and_are_never_read_as_zero(braket):
    braket.faults = faults(fail_task=1)
    with pytest.raises(qjobs.RunStoppedError, match="keep failing"):
        submit(TABLE[:3])
    assert (assert_balanced(braket).state, len(braket.tasks())) == ("paused", 3)
    assert np.isnan(qjobs.export("paid", repair="none")["K_train"]).all()
    with pytest.raises(qjobs.InputError, match="approve"):
        qjobs.resume("paid")


def test_retries_stay_within_the_budget(braket):
    braket.faults = faults(fail_task=1)
    with pytest.raises(qjobs.BudgetError):
        submit(TABLE[:3], budget=100)
    assert assert_balanced(braket).spent_usd <= 100


def test_what_cannot_be_settled_stays_reserved_until_the_user_decides(braket, monkeypatch):
    pace = replace(QUICK_PACE, token_lifetime=0)
    monkeypatch.setattr("qjobs.backends.braket.backend.AWS_PACE", pace)
    braket.faults = faults(error_before_accept=1)
    with pytest.raises(qjobs.RunStoppedError, match="--resend-unsettled"):
        submit(TABLE[:3])
    braket.faults = faults()
    with pytest.raises(qjobs.RunStoppedError, match="stays reserved"):
        qjobs.resume("paid")
    status = qjobs.open_run("paid").status()
    assert (status.tasks["unsettled"], status.reserved_usd, braket.tasks()) == (1, 80.3, [])
    qjobs.resume("paid", resend_unsettled=True)
    assert assert_balanced(braket).spent_usd == 80.3


def test_credentials_that_expire_pause_the_run_and_lose_nothing(braket):
    braket.faults = faults(expired_credentials=14)
    with pytest.raises(qjobs.RunStoppedError, match="credentials"):
        submit()
    braket.faults = faults()
    qjobs.resume("paid")
    assert assert_balanced(braket).spent_usd == 33 * 40 + 6 * 0.3


def test_an_offline_device_is_sent_nothing(braket):
    braket.faults = faults(offline=True)
    with pytest.raises(qjobs.RunStoppedError, match="offline"):
        submit()
    assert not braket.tasks()


def test_an_aws_spending_limit_pauses_the_run(braket):
    arn = find_device("forte-1").arn
    boto3.client("braket").create_spending_limit(deviceArn=arn, spendingLimit="500")
    with pytest.raises(qjobs.RunStoppedError, match="AWS spending limit"):
        submit()
    assert 0 < assert_balanced(braket).spent_usd <= 500


def test_a_bucket_must_exist_and_takes_the_results(braket):
    with pytest.raises(qjobs.InputError, match="does not exist"):
        submit(s3="s3://amazon-braket-lab/kernels")
    boto3.client("s3").create_bucket(Bucket="amazon-braket-lab")
    submit(TABLE[:3], s3="s3://amazon-braket-lab/kernels")
    assert boto3.client("s3").list_objects_v2(Bucket="amazon-braket-lab", Prefix="kernels/")[
        "KeyCount"
    ]


def test_more_shots_than_the_device_takes_are_split(braket):
    values = submit(TABLE[:2], shots=8192).export(repair="none")["K_train"]
    assert [task.shots for task in braket.tasks()] == [4096, 4096]
    assert (values[0, 1] * 8192).is_integer()


def test_more_circuits_than_a_task_holds_are_split(braket):
    submit(angle_table(16), backend="garnet", pack=1, shots=10)
    assert sorted(len(task.sources) for task in braket.tasks()) == [20, 100]


def test_a_zz_map_is_sent_in_the_devices_gates_and_the_sdk_agrees_on_its_meaning(braket):
    angles = submit(angle_table(2, 3), feature_map="zz").export(repair="none")["X_train"]
    (source,) = braket.tasks()[0].sources
    assert "phaseshift" not in source
    unmeasured = "\n".join(line for line in source.splitlines() if "measure" not in line)
    state = LocalSimulator().run(Circuit.from_ir(unmeasured).state_vector()).result().values[0]
    assert abs(state[0]) ** 2 == pytest.approx(qjobs.QuantumKernel("zz").evaluate(angles)[0, 1])


def test_rounded_probabilities_and_unsorted_qubits_give_the_right_counts():
    document = {"measuredQubits": [1, 0], "measurementProbabilities": {"10": 0.103, "01": 0.897}}
    bits, counts = histogram(document, 175)
    assert (bits.tolist(), counts.tolist()) == ([[0, 1], [1, 0]], [18, 157])


def test_inline_program_results_are_read():
    result = {"measuredQubits": [0], "measurements": [[1]]}
    top = {"taskMetadata": {}, "programResults": [{"executableResults": [result]}]}
    assert circuit_documents({"results.json": top}.get) == [result]
