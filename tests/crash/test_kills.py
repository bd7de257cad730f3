import signal
import subprocess
import sys
import time

import pytest

import qjobs
from tests.crash.harness import BOUNDARIES, KILLED, run_schedule, submit_in_a_process
from tests.support import RAW, angle_table, assert_balanced, faults, files_of, sql

LOCAL_STEPS = ("publish", "commit", "record", "chunk", "write", "mark", "settled")


@pytest.mark.parametrize(("step", "when"), BOUNDARIES)
def test_a_paid_run_survives_a_kill_at_each_boundary(store, step, when):
    kills = [(step, when, 1 if step == "publish" else 2)]
    assert run_schedule(store, BOUNDARIES.index((step, when)), kills) == 1


@pytest.mark.parametrize(("seed", "step"), [(0, "send"), (1, "mark")])
def test_a_placed_run_survives_a_kill_while_the_calibration_changes(store, seed, step):
    assert run_schedule(store, seed, [(step, "after", 2)], lattice=True) == 1


def test_broken_token_logic_is_caught(store):
    trouble = faults(error_after_accept=0.5, search_lag=1000, queue_seconds=2)
    with pytest.raises(AssertionError, match=r"twice|the bill|the budget"):
        run_schedule(store, 0, [("send", "after", 2)], trouble, fresh_tokens=True)


@pytest.mark.parametrize("when", ["before", "after"])
def test_a_killed_local_run_ends_bit_identical(store, when):
    table, options = angle_table(1030, qubits=2), RAW | {"noise": "0.01,0.02", "test": 0}
    whole = qjobs.submit(table, **options, name="whole")
    for step in LOCAL_STEPS:
        folder, which = store / step, {"publish": 1, "chunk": 22}.get(step, 4)
        assert submit_in_a_process(table, options | {"name": step}, (step, when, which)) == KILLED
        done = "SELECT name, ended_at FROM attempts WHERE state = 'done'"
        finished = sql(folder, done) if folder.exists() else []
        if folder.exists():
            assert qjobs.open_run(step).status().state in ("interrupted", "complete")
        qjobs.submit(table, **options, name=step)
        assert files_of(folder / "data.zarr") == files_of(whole.path / "data.zarr")
        assert set(finished) <= set(sql(folder, done))


def test_ctrl_c_exits_130_and_leaves_paid_tasks_running(braket, store):
    braket.faults = faults(queue_seconds=3)
    line = "submit iris --train 6 --test 0 --backend forte-1 --strategy pairs --shots 100 --yes"
    command = [sys.executable, "-m", "qjobs", *line.split(), "--name", "paid", "--budget", "99"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        while not braket.tasks() and process.poll() is None:
            time.sleep(0.02)
        assert qjobs.open_run("paid").status().state == "running"
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == 130
    status = qjobs.open_run("paid").status()
    assert (status.state, status.reserved_usd) == ("interrupted", 16.3)
    qjobs.resume("paid")
    assert assert_balanced(braket).spent_usd == 16.3
