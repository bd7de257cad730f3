"""Kills real qjobs processes with SIGKILL at chosen boundaries, and audits what is left.

The processes are forked from a server that has done the imports, so each starts in milliseconds.
"""

import itertools
import math
import multiprocessing
import os
import random
import re
import signal
import sys
import uuid
from collections import Counter
from dataclasses import replace

import zarr

import qjobs
from qjobs.backends.braket import backend as braket_backend
from qjobs.backends.braket.service import Service
from qjobs.emulator import Emulator
from qjobs.schedule import scheduler
from qjobs.schedule.dispatch import Dispatcher
from qjobs.store import parts
from qjobs.store.ledger import Ledger
from qjobs.store.run import StoredRun
from tests.support import PAID, QUICK_PACE, angle_table, faults, sql

KILLED = -signal.SIGKILL
LATTICE = "garnet"
# The function to wrap, and which of its calls count.
STEPS = {
    "publish": (StoredRun, "_publish", lambda *a, **k: True),
    "reserve": (Ledger, "reserve", lambda *a, **k: True),
    "commit": (Dispatcher, "_reserve", lambda *a: True),
    "send": (braket_backend.BraketBackend, "send", lambda *a: True),
    "record": (Ledger, "update", lambda *a, **changes: "task" in changes),
    "download": (Service, "call", lambda *a, **k: a[2] == "get_object"),
    "reply": (scheduler, "save_reply", lambda *a: True),
    "chunk": (zarr.Group, "create_array", lambda *a, **k: True),
    "write": (parts.ZarrParts, "write", lambda *a: a[1].startswith("counts")),
    "mark": (Ledger, "update", lambda *a, **changes: "ended_at" in changes),
    "settled": (scheduler.Scheduler, "_collect", lambda *a: True),
}
BOUNDARIES = list(itertools.product(STEPS, ("before", "after")))

_processes = multiprocessing.get_context("forkserver")
_processes.set_forkserver_preload(["tests.crash.warm"])


def submit_in_a_process(table, options, kill=None, fresh_tokens=False):
    """Returns the exit status. `kill` is (step, "before" or "after", which call)."""
    arguments = (dict(os.environ), table, options, kill, fresh_tokens)
    process = _processes.Process(target=_submit, args=arguments)
    process.start()
    process.join()
    return process.exitcode


def _submit(environment, table, options, kill, fresh_tokens):
    assert "tests.crash.warm" in sys.modules, "the fork server hides an ImportError"
    os.environ.update(environment)
    braket_backend.AWS_PACE = QUICK_PACE
    if options.get("backend") == LATTICE:  # So that its last batch meets the new calibration.
        braket_backend.AWS_PACE = replace(QUICK_PACE, price_lifetime=0, window=1)
    if kill:
        _arm(*kill)
    if fresh_tokens:
        call = Service.call

        def forgetful(self, service, operation, **arguments):
            token = {"clientToken": uuid.uuid4().hex} if "clientToken" in arguments else {}
            return call(self, service, operation, **arguments | token)

        Service.call = forgetful
    try:
        qjobs.submit(table, **options)
    except (qjobs.RunStoppedError, qjobs.BudgetError) as error:
        sys.exit(10 + error.exit_status)


def _arm(step, when, which):
    owner, name, counts = STEPS[step]
    original, calls = getattr(owner, name), itertools.count(1)

    def fatal(*arguments, **keywords):
        due = counts(*arguments, **keywords) and next(calls) == which
        if due and when == "before":
            os.kill(os.getpid(), signal.SIGKILL)
        try:
            return original(*arguments, **keywords)
        finally:
            if due:
                os.kill(os.getpid(), signal.SIGKILL)

    setattr(owner, name, fatal)


def random_faults(rng):
    rates = {
        name: rng.choice([0, 0.15])
        for name in ("throttle", "error_before_accept", "error_after_accept", "drop_after_accept")
    }
    rates |= {"fail_task": rng.choice([0, 0.1]), "fail_program": rng.choice([0, 0.1])}
    # Either safeguard may be gone. With both gone no client can tell a lost request from a task.
    weakness = rng.choice([{}, {"search_lag": 1000}, {"token_lifetime": 0}])
    return faults(
        **rates, **weakness, late_results=rng.choice([0, 0.05]), seed=rng.randrange(2**31)
    )


def changing_chip(rng):
    """Faults of a chip that is recalibrated after a task or two, and may lose or hide a qubit."""
    return {
        "recalibration": rng.randint(1, 1000),
        "recalibrate_after": rng.randint(1, 2),
        "dead_qubit": rng.choice([None, rng.randint(1, 20)]),
        "bad_qubit": rng.choice([None, rng.randint(1, 20)]),
    }


def run_schedule(store, seed, kills=None, trouble=None, fresh_tokens=False, lattice=False):
    """Submit under faults, through some kills, to the end. Returns how many kills happened."""
    rng = random.Random(seed)
    kills = kills or [
        (*rng.choice(BOUNDARIES), rng.randint(1, 3)) for _ in range(rng.randint(1, 3))
    ]
    trouble = trouble or random_faults(rng)
    budget = rng.choice([500, 5000])
    options = PAID | {"store": store, "shots": 1000, "test": 0, "pack": 2, "partial": True}
    if lattice:  # A canary and two batches.
        trouble, budget = replace(trouble, **changing_chip(rng)), rng.choice([12, 5000])
        options |= {"backend": LATTICE, "shots": 100}
    table, killed = angle_table(21 if lattice else 6, qubits=2, seed=seed), 0
    with Emulator(faults=trouble) as emulator:
        before, os.environ["AWS_ENDPOINT_URL"] = os.environ["AWS_ENDPOINT_URL"], emulator.url
        try:
            for kill in [*kills, *[None] * 6]:
                status = submit_in_a_process(
                    table, options | {"budget": budget}, kill, fresh_tokens
                )
                assert status in (0, KILLED, 11, 13)
                assert emulator.bill() <= budget, "the budget was broken"
                killed += status == KILLED
                budget = 5000 if status == 13 else budget
                # So few control shots give a false alarm now and then.
                options["ignore_canary"] = status == 11
                if status == 0:
                    break
                # Later processes meet other luck.
                emulator.faults = replace(trouble, seed=rng.randrange(2**31))
        finally:
            os.environ["AWS_ENDPOINT_URL"] = before
        run = qjobs.open_run("paid", store)
        audit(run, emulator, cells=math.comb(len(table), 2), shots=options["shots"])
        if lattice:
            audit_places(run, emulator)
    return killed


def audit(run, emulator, cells, shots):
    """Compare the run's files with the emulator's own records."""
    status, succeeded, zeros = run.status(), Counter(), Counter()
    for task in emulator.tasks():
        kind = task.tags["qjobs-attempt"][0]
        for source, counts in zip(task.sources, task.counts, strict=True):
            circuit = re.sub(r"\$\d+", "$", source)  # Wherever it was placed.
            assert kind == "c" or not succeeded[circuit], "a circuit was paid for twice"
            succeeded[circuit] += bool(counts)
            labels = physical_labels(source)
            for outcome, count in (counts or {}).items():
                if labels:  # The emulator lists the lowest label first.
                    outcome = "".join(outcome[sorted(labels).index(label)] for label in labels)
                blocks = [outcome[at : at + 2] for at in range(0, len(outcome), 2)]
                zeros[kind] += count * blocks.count("00")
    assert (status.state, status.reserved_usd) == ("complete", 0)
    assert status.spent_usd == float(emulator.bill()), "the ledger is not the bill"
    assert succeeded.total() == status.total
    data, stored, taken = zarr.open_group(run.path / "data.zarr", mode="r"), Counter(), Counter()
    for (name,) in sql(run.path, "SELECT name FROM parts WHERE name LIKE 'counts/%'"):
        kind = name.removeprefix("counts/")[0]
        stored[kind] += int(data[f"{name}/zeros"][:].sum())
        for first, second, count, _ in data[f"{name}/cells"][:].T.tolist() if kind == "p" else ():
            taken[first, second] += count
    assert stored == zeros, "a paid shot was lost or counted twice"
    assert list(taken.values()) == [shots] * cells
    assert run.verify().ok


def audit_places(run, emulator):
    """Each part must name the qubits that its task measured, under a calibration that changed."""
    assert len(sql(run.path, "SELECT * FROM calibrations")) == 2, "the chip never changed"
    tasks = {task.arn: task for task in emulator.tasks()}
    data = zarr.open_group(run.path / "data.zarr", mode="r")
    for name, arn in sql(run.path, "SELECT name, task FROM attempts WHERE measured != ''"):
        ran = "".join(itertools.compress(tasks[arn].sources, tasks[arn].counts))
        stored = data[f"counts/{name}/qubits"][:].ravel().tolist()
        assert stored == physical_labels(ran), "a place is wrong"


def physical_labels(source):
    return list(map(int, re.findall(r"measure \$(\d+)", source)))
