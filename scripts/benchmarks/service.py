"""Submitting to an emulator in another process, which answers after 200 ms."""

import json
import os
import signal
import time
import urllib.request
from contextlib import contextmanager

import boto3
from braket.aws import AwsDevice
from braket.circuits import Circuit
from timing import command, finish, peak_megabytes, row, start, table

from qjobs.devices import find_device

PAID = (
    "--target y --test 0 --feature-map suzuki --backend forte-1 --strategy pairs --shots 100 "
    "--no-controls --yes"
)


@contextmanager
def emulator(faults):
    with start(f"emulate --json --faults latency=0.2,{faults}") as process:
        before = os.environ["AWS_ENDPOINT_URL"]
        os.environ["AWS_ENDPOINT_URL"] = json.loads(process.stdout.readline())["url"]
        try:
            yield
        finally:
            os.environ["AWS_ENDPOINT_URL"] = before
            process.terminate()


def accepted():
    with urllib.request.urlopen(os.environ["AWS_ENDPOINT_URL"] + "/emulator/bill") as answer:
        return json.load(answer)["tasks"]


def steady_rate(device="forte-1"):
    """Tasks a second by the service's own clock, once its burst allowance is used up."""
    client = boto3.Session().client("braket", find_device(device).region)
    pages = client.get_paginator("search_quantum_tasks").paginate(filters=[])
    times = sorted(task["createdAt"].timestamp() for page in pages for task in page["quantumTasks"])
    return (len(times) - 101) / (times[-1] - times[100]), len(times)


def braket():
    with emulator("no_program_sets"):
        command(f"submit {table(85, 4)} {PAID} --name singles --budget 1e5 --detach")
        ours, _ = steady_rate()
    with emulator("no_program_sets"):  # No queue: `run_batch` waits for tasks to finish.
        circuit = Circuit().h(0).cnot(0, 1)
        device, ending = AwsDevice(find_device("forte-1").arn), ""
        try:
            device.run_batch([circuit] * 400, shots=100)
        except Exception as error:
            ending = f", then raised {type(error).__name__}"
        theirs, sent = steady_rate()
    against = f"`run_batch`, {theirs:.1f}/s for {sent} tasks{ending}"
    row("Submitting single tasks, 200 ms latency", f"{ours:.1f}/s", against, "", "18/s")
    with emulator("queue_seconds=3600"):
        command(f"submit {table(400, 4)} {PAID} --name sets --budget 1e6 --detach --repeat")
        row(
            "Submitting program sets of packed circuits",
            f"{steady_rate()[0]:.1f}/s",
            target="18/s",
        )
    with emulator("queue_seconds=3600"):
        lattice = "--backend cepheus-1-108q --feature-map zz"
        command(f"submit {table(500, 4)} {PAID} {lattice} --name verbatim --budget 1e5 --detach")
        rate, _ = steady_rate("cepheus")
        row("Submitting verbatim `zz` pairs to Cepheus", f"{rate:.1f}/s", target="18/s")
    with emulator("queue_seconds=30"):
        line = f"submit {table(1415, 4)} {PAID} --pack 1 --name million --budget 1e7 --repeat"
        started, process = time.perf_counter(), start(line)
        while not accepted() and time.perf_counter() - started < 60:
            time.sleep(0.05)
        first = time.perf_counter() - started
        memory = peak_megabytes(process, seconds=120)
        process.send_signal(signal.SIGINT)
        finish(process, statuses=(130,))
        ours = f"first task at {first:.1f} s; {memory:.0f} MB after {accepted():,} tasks"
        row("A plan of a million circuits", ours, target="5 s; 1 GB")
