"""Braket's rules, seen through boto3."""

import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from decimal import Decimal
from urllib.request import urlopen

import boto3
import pytest
from botocore.exceptions import ClientError

from qjobs.devices import PROGRAM_SET, retired_devices
from qjobs.emulator import Emulator, Faults
from qjobs.errors import InputError

WIDE = "qubit[30] q;" + "".join(
    f"rx(0.3) q[{a}]; cnot q[{a}], q[{b}];" for a in range(30) for b in range(a)
)


def test_a_token_names_one_task(emulator, client):
    with ThreadPoolExecutor(4) as pool:
        arns = set(pool.map(lambda _: client.create(clientToken="once"), range(8)))
    assert len(arns) == len(emulator.tasks()) == 1
    with pytest.raises(ClientError, match="ConflictException") as refusal:
        client.create(clientToken="once", shots=200)
    assert refusal.value.response["ResponseMetadata"]["HTTPStatusCode"] == 409
    with urlopen(f"{emulator.url}/emulator/bill") as reply:
        assert json.load(reply) == {"bill_usd": "8.30", "tasks": 1}


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ({"shots": 99}, "between 100 and 5000"),
        ({"shots": 5001}, "between 100 and 5000"),
        ({"clientToken": "t" * 65}, "clientToken"),
        ({"outputS3Bucket": "missing"}, "does not exist"),
        ({"outputS3KeyPrefix": "a/../b"}, "must not contain"),
        ({"outputS3KeyPrefix": "née"}, "must not contain"),
        ({"tags": {"aws:mine": "x"}}, "tag"),
        ({"action": "{"}, "not valid JSON"),
        ({"deviceArn": "arn:aws:braket:eu-north-1::device/qpu/iqm/Garnet"}, "region"),
        ({"deviceArn": retired_devices()["aria-1"]}, "DeviceRetiredException"),
        ({"deviceParameters": '{"errorMitigation": [{}]}'}, "2500"),
        ({"sources": ["x $0;"] * 3, "shots": 301}, "evenly"),
        ({"sources": ["x $0;"] * 2, "shots": 100}, "between 100 and 5000"),
        ({"sources": ["x $0;"] * 101, "shots": 10_100}, "100 executables"),
        ({"sources": ["x $0;"] * 21, "shots": 105_000}, "100000 shots"),
        ({"sources": "x $0;" + " " * 5_000_000}, "larger"),
        ({"sources": "x $0;" * 2001}, "2001 gates"),
        ({"sources": "qubit[37] q; x q[0];"}, "37 qubits"),
        ({"sources": "cz $0, $1;"}, "cz is not one of"),
        ({"sources": "gpi(0.1) $0;"}, "gpi is not one of"),
        ({"sources": "x $0; reset $0;"}, "not a supported"),
        ({"sources": "x $1; #pragma braket verbatim\nbox{gpi(1) $0;}"}, "every gate"),
        ({"sources": "qubit[1] q; x q[1];"}, "declared register"),
        ({"sources": "cnot $0, $0;"}, "distinct"),
        ({"sources": "rx $0;"}, "takes 1 angle and"),
        ({"sources": "rx(1/0) $0;"}, "finite"),
        ({"sources": "rx(x0) $0;"}, "not declared"),
        ({"sources": "input float a; rx(a) $0;"}, "given a value"),
        ({"sources": "x $0; measure $0; x $0;"}, "already measured"),
        ({"sources": "x $0"}, "semicolon"),
        ({"sources": "qubit[1] q;"}, "no gates"),
        ({"sources": WIDE}, "30 connected qubits"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refused_task_costs_nothing(emulator, client, request_, message):
    with pytest.raises(ClientError, match=message):
        client.create(**request_)
    assert emulator.bill() == 0


def test_a_refused_set_names_its_bad_programs(client):
    with pytest.raises(ClientError) as refusal:
        client.create(["x $0;", "cz $0, $1;"], 200)
    [failure] = refusal.value.response["programSetValidationFailures"]
    assert failure["programIndex"] == 1


def test_an_unknown_or_foreign_arn_is_invalid(emulator, client):
    arn = client.create()
    abroad = boto3.client("braket", endpoint_url=emulator.url, region_name="eu-north-1")
    for braket, wanted in ((client.braket, arn + "0"), (abroad, arn)):
        with pytest.raises(ClientError, match=r"ValidationException.*quantumTaskArn is invalid"):
            braket.get_quantum_task(quantumTaskArn=wanted)


def test_openqasm_is_advertised_only_to_a_recent_user_agent(emulator, client):
    plain = boto3.client("braket", endpoint_url=emulator.url)
    old, recent = (
        json.loads(braket.get_device(deviceArn=client.device.arn)["deviceCapabilities"])["action"]
        for braket in (plain, client.braket)
    )
    assert old == {}
    assert PROGRAM_SET in recent


def test_search_pages_through_tags_and_filters(emulator, client):
    arns = [client.create(tags={"batch": str(number)}) for number in range(5)]
    emulator.faults = Faults(paused=True)
    queued = client.create()
    pages = client.braket.get_paginator("search_quantum_tasks").paginate(
        filters=[{"name": "status", "operator": "EQUAL", "values": ["COMPLETED"]}],
        PaginationConfig={"PageSize": 2},
    )
    found = [[task["tags"]["batch"] for task in page["quantumTasks"]] for page in pages]
    assert found == [["4", "3"], ["2", "1"], ["0"]]
    last = client.get(queued)["createdAt"].isoformat()
    assert client.search(("createdAt", "GT", last)) == []
    assert len(client.search(("createdAt", "BETWEEN", "2020-01-01T00:00:00Z", last))) == 6
    assert len(client.search(("quantumTaskArn", "EQUAL", arns[1]))) == 1
    for refused in (("tags", "EQUAL", "1"), ("status", "EQUAL", "QUEUED", "RUNNING")):
        with pytest.raises(ClientError, match="ValidationException"):
            client.search(refused)


def test_only_a_task_cancelled_before_it_ran_is_free(emulator, client):
    done = client.create()
    emulator.faults = Faults(queue_seconds=1000)
    in_time, too_late = client.create(), client.create()
    client.braket.cancel_quantum_task(quantumTaskArn=in_time)
    emulator.faults = Faults(queue_seconds=1000, ignore_cancel=True)
    client.braket.cancel_quantum_task(quantumTaskArn=too_late)
    assert client.get(too_late)["status"] == "CANCELLING"
    with pytest.raises(ClientError, match="ConflictException"):
        client.braket.cancel_quantum_task(quantumTaskArn=done)
    emulator.faults = Faults()
    assert [task.status for task in emulator.tasks()] == ["COMPLETED", "CANCELLED", "COMPLETED"]
    assert emulator.bill() == Decimal("16.60")
    with pytest.raises(ClientError, match="NoSuchKey"):
        client.read(in_time)


def test_a_spending_limit_refuses_what_it_cannot_cover(emulator, client):
    braket = client.braket
    limit = braket.create_spending_limit(deviceArn=client.device.arn, spendingLimit="16.60")
    limit = {"spendingLimitArn": limit["spendingLimitArn"]}
    client.create()
    emulator.faults = Faults(paused=True)
    client.create()
    [shown] = braket.search_spending_limits()["spendingLimits"]
    assert (shown["totalSpend"], shown["queuedSpend"]) == ("8.30", "8.30")
    with pytest.raises(ClientError, match=r"ValidationException.*spending limit"):
        client.create()
    past = {"startAt": datetime(2020, 1, 1, tzinfo=UTC), "endAt": datetime(2021, 1, 1, tzinfo=UTC)}
    braket.update_spending_limit(**limit, spendingLimit="100", timePeriod=past)
    with pytest.raises(ClientError, match="time period of the spending limit"):
        client.create()
    braket.delete_spending_limit(**limit)
    client.create()
    assert emulator.bill() == Decimal("24.90")


def test_rate_limits_allow_a_burst_and_then_the_rate(emulator, client, monkeypatch):
    def accepted_at(now):
        monkeypatch.setattr(time, "time", lambda: now)
        before = len(emulator.tasks())
        with pytest.raises(ClientError, match="ThrottlingException"):
            for _ in range(100):
                client.create()
        return len(emulator.tasks()) - before

    start = int(time.time()) + 1
    assert (accepted_at(start), accepted_at(start + 0.5)) == (40, 10)
    assert emulator.requests()["CreateQuantumTask", 429] == 2


def test_listing_names_folders_and_pages_through_results(client):
    arns = [client.create(["x $0;"] * 2, 200, outputS3KeyPrefix=f"a b+c/{n}") for n in range(3)]
    client.s3.put_object(Bucket=client.bucket, Key="a b+c/note & more", Body=b"kept")

    def listed(kind, field, **options):
        pages = client.s3.get_paginator("list_objects_v2").paginate(
            Bucket=client.bucket, PaginationConfig={"PageSize": 2}, **options
        )
        return [entry[field] for page in pages for entry in page.get(kind, [])]

    folders = listed("CommonPrefixes", "Prefix", Prefix="a b+c/", Delimiter="/")
    assert folders == ["a b+c/0/", "a b+c/1/", "a b+c/2/"]
    directory = client.get(arns[1])["outputS3Directory"]
    assert directory == f"a b+c/1/{arns[1].split('/')[-1]}"
    assert listed("Contents", "Key", Prefix=f"{directory}/", Delimiter="/") == [
        f"{directory}/metadata.json",
        f"{directory}/results.json",
    ]
    keys = listed("Contents", "Key")
    assert keys == sorted(set(keys))
    assert len(keys) == 3 * 8 + 1
    assert client.s3.head_object(Bucket=client.bucket, Key=keys[-1])["ContentLength"] == 4
    with pytest.raises(ClientError, match="404"):
        client.s3.head_bucket(Bucket="missing")


def test_state_survives_a_kill_and_start_up_needs_no_aws_library(tmp_path, connect):
    script = """
import pathlib, sys
from qjobs.emulator import Emulator
with Emulator(pathlib.Path(sys.argv[1])) as emulator:
    assert not {"boto3", "botocore", "braket"} & sys.modules.keys()
    print(emulator.url, flush=True)
    sys.stdin.read()
"""
    command = [sys.executable, "-c", script, tmp_path / "state"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        arn = connect(process.stdout.readline().decode().strip()).create(clientToken="kept")
        process.kill()
    with Emulator(tmp_path / "state") as revived, Emulator() as unbroken:
        client, other = connect(revived.url), connect(unbroken.url)
        assert client.create(clientToken="kept") == arn
        assert revived.bill() == Decimal("8.30")
        expected = other.read(other.create())["measurementProbabilities"]
        assert client.read(arn)["measurementProbabilities"] == expected


def test_the_account_is_reported_and_a_busy_port_is_refused(connect):
    with Emulator(account="123456789012") as emulator:
        assert connect(emulator.url).sts.get_caller_identity()["Account"] == "123456789012"
        port = int(emulator.url.rpartition(":")[2])
        with pytest.raises(InputError, match="another port"), Emulator(port=port):
            pass
