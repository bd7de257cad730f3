"""Commands in any order, while prices, tasks and ledgers change, against the emulator's books.

`pytest tests/braket/test_mixed_commands.py --stories N` tries more stories than the usual few.
"""

import shutil
import signal
import threading
import time
from collections import Counter
from contextlib import ExitStack, suppress
from itertools import count

import boto3
import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

import qjobs
from qjobs.backends.braket.backend import BraketBackend
from qjobs.emulator import Emulator
from tests.support import PAID, faults, sql

# Four classes so far apart that no shot noise moves a row, but another row's answer would show.
CORNERS = np.array([[-1.2, -1.2], [-1.2, 1.2], [1.2, -1.2], [1.2, 1.2]])
_rng = np.random.default_rng(0)
_labels = np.r_[0:4, 0:4, _rng.integers(4, size=22)]
TABLE = pd.DataFrame(CORNERS[_labels] + _rng.normal(0, 0.03, (30, 2)), columns=["a", "b"])
TABLE["y"] = np.array(list("wxyz"))[_labels]
PILOT, MORE, NEW = TABLE[:8], TABLE[:20], TABLE[20:]
PLAN = PAID | {"strategy": "states", "bases": 5, "pack": 1, "test": 0, "yes": False}

how = st.fixed_dictionaries(
    {
        "yes": st.sampled_from([True, True, False]),
        "extra": st.sampled_from([2000, 150, 0]),
        "detach": st.booleans(),
        "ctrl_c": st.sampled_from([None, None, 1, 2]),
    }
)


class Researcher(RuleBasedStateMachine):
    """Keeps its own account of what was approved, and holds the service's tasks against it."""

    def __init__(self, folder, twin_answers):
        super().__init__()
        self.folder, self.twin_answers, self.stack = folder, twin_answers, ExitStack()
        self.braket = self.stack.enter_context(Emulator(faults=faults()))
        self.patch = self.stack.enter_context(pytest.MonkeyPatch.context())
        self.patch.setenv("AWS_ENDPOINT_URL", self.braket.url)
        self.patch.setenv("QJOBS_STORE", str(folder / "store"))
        self.ledger = folder / "store" / "paid" / "ledger.sqlite"
        self.price, self.highest_budget, self.most_shots = 0.08, 0, 100
        self.approved_price = 0  # The price of the standing yes; 0 without one.
        self.cancelled_batches, self.backup, self.behind = set(), None, False

    def spend(self, command, yes, extra, detach, ctrl_c):
        """Run a command that may pay, and check that whatever it sent was approved."""
        budget = round(float(self.braket.bill()) + extra, 2) if extra else None
        self.highest_budget = max(self.highest_budget, budget or 0)
        self.braket.faults = faults(shot_price=self.price, queue_seconds=1000 if detach else 0)
        before, result = len(self.braket.tasks()), None
        with self.patch.context() as patch, suppress(qjobs.QjobsError, KeyboardInterrupt):
            _press_ctrl_c(patch, ctrl_c)
            result = command(yes=yes, budget=budget, quiet=True)
        sent = {_batch(task) for task in self.braket.tasks()[before:]}
        if yes:
            self.approved_price = max(self.approved_price, self.price)
            self.cancelled_batches -= sent
        elif sent:
            assert self.price <= self.approved_price, "sent without a standing yes"
            assert not sent & self.cancelled_batches, "a cancelled task was sent again unasked"
        self.behind &= not sent  # Whatever sends has first caught up with the service.
        return result

    @initialize(extra=st.sampled_from([2000, 200]), detach=st.booleans())
    def begin(self, extra, detach):
        self.submit({"yes": True, "extra": extra, "detach": detach, "ctrl_c": None})

    @rule(how=how)
    def submit(self, how):
        options = PLAN | {"partial": True, "detach": how["detach"]}
        self.spend(lambda **terms: qjobs.submit(PILOT, **options | terms), **how)

    @rule(how=how, shots=st.sampled_from([None, None, 200]))
    def resume(self, how, shots):
        self.most_shots = max(self.most_shots, shots or 0)
        options = {"shots": shots, "partial": True, "detach": how["detach"]}
        self.spend(lambda **terms: qjobs.resume("paid", **options, **terms), **how)

    @rule(how=how, train=st.sampled_from([10, 14, 20]))
    def extend(self, how, train):
        options = {"train": train, "partial": True, "detach": how["detach"]}
        self.spend(lambda **terms: qjobs.extend("paid", MORE, **options, **terms), **how)

    @rule(how=how, first=st.integers(0, 7), refit=st.booleans())
    def predict(self, how, first, refit):
        if refit or not qjobs.open_run("paid").status().models:
            with suppress(qjobs.QjobsError):
                if len(set(qjobs.export("paid")["y_train"])) == 4:
                    qjobs.fit("paid", C=10)
        rows, how = slice(first, first + 3), how | {"detach": False}
        answer = self.spend(lambda **terms: qjobs.predict("paid", NEW[rows], **terms), **how)
        assert answer is None or answer.predictions == self.twin_answers[rows]

    @rule(drop=st.booleans())
    def cancel(self, drop):
        self.note_cancellations()
        with suppress(qjobs.QjobsError):
            qjobs.cancel("paid", drop=drop)

    @precondition(lambda self: self.waiting())
    @rule()
    def cancel_in_the_console(self):
        waiting = self.waiting()
        self.note_cancellations()
        for task in waiting:
            boto3.client("braket").cancel_quantum_task(quantumTaskArn=task.arn)

    @rule(price=st.sampled_from([0.08, 0.1]))
    def change_the_price(self, price):
        self.price = price

    @rule()
    def copy_or_put_back_the_ledger(self):
        if self.backup is None:
            self.backup = self.ledger.read_bytes(), self.approved_price
        else:
            self.ledger.write_bytes(self.backup[0])
            self.approved_price, self.backup, self.behind = self.backup[1], None, True

    @precondition(lambda self: self.braket.bill())
    @rule()
    def submit_from_another_folder(self):
        other = {"store": self.folder / "other", "budget": 2000, "yes": True}
        with pytest.raises(qjobs.InputError, match="--repeat"):
            qjobs.submit(PILOT, **PLAN | other)

    @invariant()
    def the_books_agree(self):
        tasks, bill = self.braket.tasks(), self.braket.bill()
        assert bill <= self.highest_budget + 1e-6
        if not self.behind:
            held = sql(self.ledger.parent, _AMOUNTS)
            # The ledger holds a cancelled task's price until it has seen that nothing ran.
            billed = {task.arn: task.price * 10**6 for task in tasks if task.price}
            assert {arn: amount for arn, amount in held if arn in billed} == billed
            assert not [
                arn for arn, amount in sql(self.ledger.parent, _CHARGED) if arn not in billed
            ]
        shots = Counter()
        for task in tasks:
            for source in task.sources if task.price and _batch(task)[0] != "c" else ():
                shots[source] += task.shots // len(task.sources)
        assert max(shots.values(), default=0) <= self.most_shots, "a shot was paid for twice"

    def waiting(self):
        return [task for task in self.braket.tasks() if task.status in ("CREATED", "QUEUED")]

    def note_cancellations(self):
        self.cancelled_batches |= {_batch(task) for task in self.waiting()}
        self.approved_price = 0

    def teardown(self):
        self.stack.close()
        shutil.rmtree(self.folder, ignore_errors=True)


_AMOUNTS = "SELECT task, CASE WHEN ended_at IS NULL THEN price ELSE charged END FROM attempts"
_CHARGED = "SELECT task, charged FROM attempts WHERE charged AND state != 'foreign'"


def _batch(task):
    return task.tags["qjobs-attempt"].partition("_")[0]


def _press_ctrl_c(patch, which):
    """Interrupt the main thread just after the `which`th task is sent."""
    send, calls = BraketBackend.send, count(1)

    def interrupted(self, request):
        task = send(self, request)
        if next(calls) == which:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            time.sleep(0.05)
        return task

    patch.setattr(BraketBackend, "send", interrupted)


def test_mixed_commands(braket, tmp_path, monkeypatch, request):
    monkeypatch.setattr("qjobs.backends.braket.backend.RESULT_GRACE", 0)
    monkeypatch.setattr("qjobs.jobs.cancelling.POLL_DELAYS", (0,))
    twin = qjobs.submit(PILOT, **PLAN | {"yes": True, "budget": 2000})
    twin.fit(C=10)
    answers = twin.predict(NEW, yes=True).predictions
    assert answers == list(NEW["y"])
    limits = settings(
        max_examples=request.config.getoption("stories"),
        stateful_step_count=12,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(lambda: Researcher(tmp_path / "story", answers), settings=limits)
