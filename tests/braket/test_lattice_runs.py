"""Runs that place their own blocks, while the chip changes under them."""

import re
import shutil
from dataclasses import replace

import numpy as np
import pytest

import qjobs
from qjobs.backends.braket.results import read_reply
from qjobs.devices import find_device
from qjobs.orders.batches import Batch
from qjobs.orders.plan import Plan
from qjobs.store.run import StoredRun
from tests.support import (
    PAID,
    QUICK_PACE,
    angle_table,
    assert_balanced,
    faults,
    qiskit_kernel,
    rmse,
)

STATES = PAID | {"strategy": "states", "bases": 12, "shots": 200, "controls": False}
GARNET = STATES | {"backend": "garnet", "feature_map": "suzuki", "budget": 100}


def submit(rows=6, qubits=4, **options):
    return qjobs.submit(angle_table(rows, qubits), **GARNET | options)


def error_of(run):
    exported = run.export()
    return rmse(exported["K_train"], qiskit_kernel(exported["X_train"], exported["X_train"]))


def stored_parts(store=None):
    run = StoredRun.open("paid", store)
    return [run.parts.read(*sealed) for sealed in run.ledger.parts("counts/b").items()]


def measured(task):
    return [int(label) for each in task.sources for label in re.findall(r"measure \$(\d+)", each)]


@pytest.mark.parametrize(("backend", "pack"), [("garnet", 4), ("cepheus", 21)])
def test_a_placed_run_gives_the_kernel_whatever_the_order_of_columns(braket, backend, pack):
    braket.faults = faults(measurements=True)
    assert error_of(submit(backend=backend)) < 0.04
    (task,), (part,) = braket.tasks(), stored_parts()
    assert len(task.sources) == -(-6 * 12 // pack)
    assert part["qubits"].ravel().tolist() == measured(task)
    for sample in range(6):
        assert len(np.unique(part["qubits"][part["cells"][0] == sample], axis=0)) == min(pack, 12)


def test_later_batches_avoid_a_qubit_that_died_and_an_older_copy_recovers_both(braket, tmp_path):
    run = submit(shots=100)
    shutil.copytree(run.path, tmp_path / "older" / "paid")
    dead = measured(braket.tasks()[0])[0]
    braket.faults = faults(dead_qubit=dead)
    run.resume(shots=200, yes=True)
    first, second = braket.tasks()
    assert dead not in measured(second)
    assert len(second.sources) == len(first.sources)
    assert_balanced(braket)

    braket.faults = faults(recalibration=1)
    older = qjobs.open_run("paid", store=tmp_path / "older")
    older.resume(shots=200, yes=True)
    assert len(braket.tasks()) == 2
    recovered = [part["qubits"].ravel().tolist() for part in stored_parts(tmp_path / "older")]
    assert sorted(recovered) == sorted([measured(first), measured(second)])
    assert error_of(older) == error_of(run) < 0.04


def test_a_lost_run_is_collected_with_its_qubits_after_a_recalibration(braket, tmp_path):
    submit(rows=3)
    (task,), braket.faults = braket.tasks(), faults(recalibration=1)
    submit(rows=3, store=tmp_path / "other", collect=task.tags["qjobs-run"])
    assert len(braket.tasks()) == 1
    assert stored_parts(tmp_path / "other")[0]["qubits"].ravel().tolist() == measured(task)


def test_a_run_waits_while_the_chip_has_too_few_places(braket, monkeypatch):
    pace = replace(QUICK_PACE, window=1, price_lifetime=0)
    monkeypatch.setattr("qjobs.backends.braket.backend.AWS_PACE", pace)
    full = {"rows": 5, "qubits": 1, "strategy": "pairs", "bases": None, "pack": 20}
    braket.faults = faults(dead_qubit=4)
    with pytest.raises(qjobs.RunStoppedError, match="new run with --pack 19"):
        submit(**full)
    assert not braket.tasks()

    braket.faults = faults(dead_qubit=4, recalibrate_after=1)
    with pytest.raises(qjobs.RunStoppedError, match="working qubits for 19"):
        submit(**full, shots=20_002)  # Two rounds.
    assert (len(braket.tasks()), assert_balanced(braket).state) == (1, "paused")
    braket.faults = faults()
    qjobs.open_run("paid").resume(yes=True)
    assert (len(braket.tasks()), assert_balanced(braket).state) == (2, "complete")


def test_more_blocks_than_the_chip_holds_are_refused(braket):
    with pytest.raises(qjobs.InputError, match="At most 4 blocks"):
        submit(pack=5)


def test_a_run_that_was_stored_without_a_chip_stays_compiled(braket, monkeypatch, tmp_path):
    with monkeypatch.context() as earlier:
        unmapped = replace(find_device("garnet"), chip=None, calibration=None)
        earlier.setattr("qjobs.plan.setup.find_device", lambda name: unmapped)
        run = submit(rows=3, shots=100)
    run.resume(shots=200, yes=True)
    first, second = braket.tasks()
    assert first.sources == second.sources
    assert len(first.sources) == 3 * 12
    assert not measured(first)
    other = tmp_path / "other"
    submit(rows=3, shots=100, pack=1, store=other, collect=first.tags["qjobs-run"])
    assert ["qubits" in part for part in stored_parts() + stored_parts(other)] == [False] * 3
    assert error_of(qjobs.open_run("paid", other)) < 0.06


@pytest.mark.parametrize(
    ("source", "ones", "qubits"),
    [
        ("b[0] = measure $9;\nb[1] = measure $2;\nb[2] = measure $4;", [0, 2, 1], [9, 2, 4]),
        (None, [1, 0, 2], [4, 9, 2]),
    ],
)
def test_columns_follow_the_program_or_else_the_results_own_order(source, ones, qubits):
    result = {"measuredQubits": [4, 9, 2], "measurements": [[1, 0, 1], [0, 0, 1]]}
    result["additionalMetadata"] = {"action": source and {"source": source}}
    saved = {"task": {"status": "COMPLETED"}, "files": {"results.json": result}}
    batch = Batch("b-0", "bases", np.arange(1), np.arange(1), 2, 1)
    counts = read_reply(saved, batch, Plan("states", 2, bases=("ZZZ",)), 3, placed=True).counts
    assert (counts["ones"].tolist(), counts["qubits"].tolist()) == ([ones], [qubits])
