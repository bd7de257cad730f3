"""`cancel --drop` gives up what is owed, and keeps what was measured."""

import re
from collections import Counter

import numpy as np
import pytest

import qjobs
from tests.support import PAID, angle_table, assert_balanced, faults, qiskit_kernel, rmse

TABLE = angle_table(3000, qubits=2)
PLANS = {
    "pairs": {"strategy": "pairs"},
    "landmarks": {"strategy": "landmarks", "landmarks": 6},
    "states": {"strategy": "states", "bases": 9},
}


def pilot(**options):
    return qjobs.submit(TABLE[:16], **PAID | {"train": 12, "test": 4, "budget": 200} | options)


def shots_by_block(braket):
    """The shots that the service ran of each block of gates, wherever it was in its circuit."""
    taken = Counter()
    for task in braket.tasks():
        for source in task.sources if task.price and task.tags["qjobs-attempt"][0] != "c" else ():
            blocks = {}
            for gate, qubit in re.findall(r"^(\w+(?:\(.*\))?) q\[(\d+)\]", source, re.M):
                blocks.setdefault(int(qubit) // 2, []).append((gate, int(qubit) % 2))
            for gates in blocks.values():
                taken[tuple(gates)] += task.shots // len(task.sources)
    return taken


@pytest.mark.parametrize("plan", PLANS.values(), ids=PLANS)
def test_a_pilot_is_usable_after_dropping_a_huge_extension(braket, plan):
    run = pilot(**plan)
    with pytest.raises(qjobs.BudgetError):
        run.extend(TABLE, budget=150, partial=True, yes=True)
    status = run.cancel(drop=True)
    assert (status.state, status.done) == ("complete", status.total)
    fit = run.fit()
    assert 12 < fit.train_rows < 100
    assert (fit.test_rows >= 4, fit.measured_share) == (True, 1)

    run.resume(shots=200, budget=500, yes=True)
    run.extend(TABLE, train=fit.train_rows + 6, test=fit.test_rows + 2, budget=900, yes=True)
    arrays = run.export(repair="none")
    assert arrays["K_test"].shape == (fit.test_rows + 2, fit.train_rows + 6)
    assert not np.isnan(arrays["K_test"]).any()
    # Six landmarks leave an error of about 0.1. Rows out of line would give three times that.
    assert rmse(arrays["K_test"], qiskit_kernel(arrays["X_test"], arrays["X_train"])) < 0.15
    assert max(shots_by_block(braket).values()) == 200
    assert_balanced(braket)
    assert run.verify().ok


def test_dropping_a_top_up_keeps_its_shots_for_the_next(braket):
    run = pilot()
    with pytest.raises(qjobs.BudgetError):
        run.resume(shots=300, budget=run.status().spent_usd + 50, partial=True, yes=True)
    assert (run.cancel(drop=True).shots, run.fit().shots) == (100, 100)
    run.resume(shots=300, budget=500, yes=True)
    assert set(shots_by_block(braket).values()) == {300}


def test_an_approved_predict_can_be_withdrawn(braket, monkeypatch):
    run = pilot()
    run.fit()
    braket.faults = faults(fail_task=1)
    with pytest.raises(qjobs.RunStoppedError):
        run.predict(TABLE[16:18], budget=500, yes=True)
    braket.faults, status = faults(), run.cancel(drop=True)
    assert (status.state, status.models) == ("complete", {"default": "current"})
    assert run.resume().status().spent_usd == status.spent_usd
    assert run.predict(TABLE[16:18], yes=True).cost_usd > 0


def test_a_kernels_run_is_topped_up_only_where_it_was_measured(braket):
    kernel = qjobs.QuantumKernel(backend="forte-1", name="paid", strategy="pairs", shots=100)
    with pytest.raises(qjobs.BudgetError):
        kernel.set_params(budget=30).measure(TABLE.to_numpy()[:200, :2], partial=True, quiet=True)
    measured = set(shots_by_block(braket))
    qjobs.cancel("paid", drop=True)
    qjobs.resume("paid", shots=200, budget=99, yes=True)
    assert shots_by_block(braket) == dict.fromkeys(measured, 200)


def test_nothing_is_dropped_while_a_task_may_still_run_or_with_no_row_measured(braket, monkeypatch):
    monkeypatch.setattr("qjobs.jobs.cancelling.POLL_DELAYS", (0,))
    braket.faults = faults(queue_seconds=1000)
    run = pilot(detach=True)
    with pytest.raises(qjobs.NotMeasuredError, match="Nothing was dropped"):
        run.cancel(drop=True)
    braket.faults = faults(queue_seconds=1000, ignore_cancel=True)
    with pytest.raises(qjobs.RunStoppedError, match="may yet bring"):
        run.resume(yes=True, detach=True).cancel(drop=True)
    braket.faults = faults()
    assert run.resume().fit().train_rows == 12


def test_a_kernel_too_large_to_fit_here_is_not_paid_for_unless_the_user_insists(
    braket, monkeypatch
):
    run, small = pilot(**PLANS["landmarks"]), type("Memory", (), {"total": 2**20})
    monkeypatch.setattr("psutil.virtual_memory", lambda: small)
    bill, money = braket.bill(), {"budget": 100, "partial": True, "yes": True}
    with pytest.raises(qjobs.InputError, match="--fit-elsewhere"):
        run.extend(TABLE, train=2900, **money)
    with pytest.raises(qjobs.InputError, match="--fit-elsewhere"):
        qjobs.submit(TABLE, **PAID | money | {"name": "large", "train": 2900})
    assert braket.bill() == bill
    with pytest.raises(qjobs.BudgetError):
        run.extend(TABLE, train=2900, fit_elsewhere=True, **money)
    assert braket.bill() > bill
    with pytest.raises(qjobs.BudgetError):  # Fitted states need no matrix.
        qjobs.submit(TABLE, **PAID | money | PLANS["states"] | {"name": "states"}, repeat=True)


def test_an_old_ledger_collects_a_dropped_extension_by_repeating_the_commands(braket):
    run = pilot(**PLANS["states"])
    ledger, money = (run.path / "ledger.sqlite").read_bytes(), {"yes": True, "partial": True}

    def grow_drop_and_top_up(budget, stop):
        with pytest.raises(stop):
            qjobs.extend("paid", TABLE, train=100, budget=budget, **money)
        qjobs.cancel("paid", drop=True)
        return qjobs.resume("paid", shots=200, budget=400, yes=True).export()["K_train"]

    kernel, bill = grow_drop_and_top_up(120, qjobs.BudgetError), braket.bill()
    (run.path / "ledger.sqlite").write_bytes(ledger)
    assert np.array_equal(grow_drop_and_top_up(400, qjobs.InputError), kernel)
    assert braket.bill() == bill
