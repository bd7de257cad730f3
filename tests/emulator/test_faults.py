"""Faults of the service. Those of the machine are in test_machine.py."""

import json
import time
from dataclasses import fields
from decimal import Decimal
from pathlib import Path

import pytest
from botocore.exceptions import ClientError, ConnectionClosedError

from qjobs.devices import with_capabilities
from qjobs.emulator import Emulator, Faults
from qjobs.errors import InputError


def test_faults_read_back_from_their_text():
    faults = Faults.parse("throttle=0.1, bad-ion=0,paused,offline=false,expired_credentials=0,")
    assert faults == Faults(throttle=0.1, bad_ion=0, paused=True, expired_credentials=0)
    assert Faults.parse(str(faults)) == faults
    assert Faults.parse("") == Faults()


@pytest.mark.parametrize(
    "text", ["gremlins=1", "throttle", "throttle=2", "latency=nan", "bad_ion=1.5", "shot_price=0"]
)
def test_a_bad_fault_is_refused_by_name(text):
    with pytest.raises(InputError, match=text.partition("=")[0]):
        Faults.parse(text)


def test_every_fault_is_documented():
    page = (Path(__file__).parents[2] / "docs" / "emulator.md").read_text(encoding="utf-8")
    assert [fault.name for fault in fields(Faults) if f"`{fault.name}" not in page] == []


@pytest.mark.parametrize(
    ("fault", "message", "accepted"),
    [
        ("throttle=1", "ThrottlingException", 0),
        ("quota_exceeded=1", "ServiceQuotaExceededException", 0),
        ("offline", "DeviceOfflineException", 0),
        ("expired_credentials=0", "ExpiredTokenException", 0),
        ("error_before_accept=1", "InternalServiceException", 0),
        ("error_after_accept=1", "InternalServiceException", 1),
        ("drop_after_accept=1", "Connection was closed", 1),
    ],
)
def test_a_replay_after_a_fault_pays_once(emulator, client, fault, message, accepted):
    emulator.faults = Faults.parse(fault)
    with pytest.raises((ClientError, ConnectionClosedError), match=message):
        client.create(clientToken="same")
    assert len(emulator.tasks()) == accepted
    emulator.faults = Faults()
    client.create(clientToken="same")
    assert emulator.bill() == Decimal("8.30")


def test_tokens_records_search_and_results_keep_their_own_clocks(emulator, client, monkeypatch):
    def go_to(seconds):
        monkeypatch.setattr(time, "time", lambda: start + seconds)

    start = time.time()
    go_to(0)
    emulator.faults = Faults(
        queue_seconds=100, search_lag=60, late_results=10, token_lifetime=200, record_lifetime=300
    )
    arn = client.create(clientToken="same")
    assert (client.get(arn)["status"], client.search()) == ("CREATED", [])
    go_to(61)
    assert [task["status"] for task in client.search()] == ["QUEUED"]
    go_to(95)
    assert client.get(arn)["status"] == "RUNNING"
    go_to(105)
    assert client.get(arn)["status"] == "COMPLETED"
    assert client.s3.list_objects_v2(Bucket=client.bucket)["KeyCount"] == 0
    with pytest.raises(ClientError, match="NoSuchKey"):
        client.read(arn)
    go_to(111)
    assert client.read(arn)["taskMetadata"]["id"] == arn
    assert client.create(clientToken="same") == arn
    go_to(401)
    with pytest.raises(ClientError, match="is invalid"):
        client.get(arn)
    assert client.s3.list_objects_v2(Bucket=client.bucket)["KeyCount"] == 1
    assert client.create(clientToken="same") != arn


def test_credentials_expire_in_every_service(emulator, client):
    emulator.faults = Faults(expired_credentials=1)
    client.create()
    with pytest.raises(ClientError, match="ExpiredToken"):
        client.sts.get_caller_identity()
    with pytest.raises(ClientError, match="ExpiredToken"):
        client.s3.list_objects_v2(Bucket=client.bucket)


def test_s3_fails_on_its_own(emulator, client):
    emulator.faults = Faults(s3_error=1)
    with pytest.raises(ClientError, match="SlowDown"):
        client.read(client.create())


def test_a_failed_task_has_no_result_and_is_billed(emulator, client):
    emulator.faults = Faults(fail_task=1)
    arn = client.create()
    assert (client.get(arn)["status"], client.get(arn)["numSuccessfulShots"]) == ("FAILED", 0)
    with pytest.raises(ClientError, match="NoSuchKey"):
        client.read(arn)
    assert (emulator.tasks()[0].counts, emulator.bill()) == ((None,), Decimal("8.30"))


def test_the_device_shows_its_faults_but_not_its_true_noise(emulator, client):
    emulator.faults = Faults(paused=True, no_program_sets=True, shot_price=0.1, two_qubit_scale=3)
    answer = client.braket.get_device(deviceArn=client.device.arn)
    live = with_capabilities(client.device, json.loads(answer["deviceCapabilities"]))
    assert (answer["deviceStatus"], live.max_programs) == ("PAUSED", 1)
    assert (live.shot_price, live.calibration) == (Decimal("0.1"), client.device.calibration)
    with pytest.raises(ClientError, match="does not support program sets"):
        client.create([client.bell])
    assert client.get(client.create())["status"] == "QUEUED"
    assert emulator.bill() == Decimal("10.30")


def test_bit_arrays_come_with_unsorted_qubits(emulator, client):
    emulator.faults = Faults(measurements=True)
    result = client.read(client.create("x $0; x $1; z $2; z $3; z $4; z $5;"))
    qubits, rows = result["measuredQubits"], result["measurements"]
    assert qubits != sorted(qubits)
    assert (
        rows.count([int(qubit < 2) for qubit in qubits]) == emulator.tasks()[0].counts[0]["110000"]
    )


def test_the_seed_decides_fates_and_outcomes(connect):
    def rehearse(seed):
        with Emulator(faults=Faults(fail_program=0.3), seed=seed) as emulator:
            client = connect(emulator.url)
            for _ in range(2):
                client.create([client.bell] * 5, 500)
        return [task.counts for task in emulator.tasks()]

    first, second = rehearse(1)
    assert first != second
    assert [first, second] == rehearse(1) != rehearse(2)
