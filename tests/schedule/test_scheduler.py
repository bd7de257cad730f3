"""The scheduler against a scripted backend, under Trio's virtual clock."""

import numpy as np
import pytest
import trio
import trio.testing

from qjobs.backends.protocol import BusyError, Pace, Reply
from qjobs.backends.simulated import SimulatedBackend
from qjobs.orders.batches import Batch
from qjobs.rate import RateLimit
from qjobs.schedule import dispatch, scheduler
from qjobs.store.manifest import Manifest
from qjobs.store.run import StoredRun


class Scripted(SimulatedBackend):
    def __init__(self, busy=0, answers=(), **pace):
        self.pace = Pace(**{"window": 4, "workers": 4, "first_delay": 1, "longest_delay": 4} | pace)
        self.busy, self.answers, self.sent, self.polled = busy, list(answers), [], []

    def send(self, request):
        self.sent.append(trio.current_time())
        if len(self.sent) <= self.busy:
            raise BusyError("Throttled.")
        return request

    def collect(self, attempt, batch, keep):
        self.polled.append(trio.current_time())
        return self.answers.pop(0) if self.answers else Reply("done", np.arange(1), {"zeros": 1})


@pytest.fixture
def drive(monkeypatch):
    async def inline(function, *arguments, limiter=None):
        return function(*arguments)

    for module in (dispatch, scheduler):
        monkeypatch.setattr(module.to_thread, "run_sync", inline)

    def run(backend, batches=1):
        stored = StoredRun.in_memory(Manifest({}, "local", 1, 0, {}, {}))
        work = (Batch(f"p-{n}", "pairs", np.arange(1), np.arange(1), 1, 1) for n in range(batches))
        driver = scheduler.Scheduler(stored, backend)
        trio.run(driver.work_through, work, clock=trio.testing.MockClock(autojump_threshold=0))
        return driver.dispatcher.halted

    return run


def test_a_busy_service_is_retried_with_backoff(drive):
    backend = Scripted(busy=4)
    assert drive(backend) is None
    assert backend.sent == [0, 1, 3, 7, 11]


def test_a_service_that_stays_busy_pauses_the_run(drive):
    assert "Throttled" in str(drive(Scripted(busy=1000)))


def test_a_slow_task_is_polled_gently_and_never_sent_again(drive):
    backend = Scripted(answers=["queued"] * 50)
    drive(backend)
    assert (backend.sent, backend.polled[:6]) == ([0], [0, 1, 3, 7, 11, 15])


def test_a_failed_batch_is_tried_again_after_a_wait(drive):
    backend = Scripted(answers=[Reply("failed", np.arange(0), None)] * 2)
    assert drive(backend) is None
    assert backend.sent == [0, 1, 3]


def test_a_failure_that_would_recur_is_not_retried(drive):
    backend = Scripted(answers=[Reply("failed", np.arange(0), None, "Bad gate", retryable=False)])
    assert "Bad gate" in str(drive(backend))
    assert backend.sent == [0]


def test_the_window_bounds_the_work_in_flight(drive):
    backend = Scripted(answers=["queued"] * 2, window=2)
    drive(backend, batches=4)
    assert backend.sent == [0, 0, 1, 1]


def test_sends_keep_to_the_rate_after_a_burst(drive):
    backend = Scripted(sends_per_second=20)
    drive(backend, batches=50)
    assert backend.sent[-1] == pytest.approx((50 - dispatch.SEND_BURST) / 20)


def test_a_rate_limit_refills_only_up_to_its_burst():
    now = [0.0]
    limit = RateLimit(1, burst=2, clock=lambda: now[0])
    now[0] = 100
    assert [limit.delay() for _ in range(4)] == [0, 0, 1, 2]
