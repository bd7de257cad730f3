"""Working through batches: a window of them at once, each sent, awaited, stored and retried."""

import functools
import math
import time
from collections.abc import Callable, Iterable
from decimal import Decimal

import anyio
import numpy as np
from anyio import to_thread

from qjobs.backends.protocol import (
    Backend,
    BusyError,
    MissingResultsError,
    RefusedError,
    Reply,
    UnknownOutcomeError,
)
from qjobs.errors import QjobsError, RunStoppedError
from qjobs.orders.batches import Batch
from qjobs.ranges import from_ranges, to_ranges
from qjobs.schedule.backlog import unsent_circuits
from qjobs.schedule.dispatch import PATIENCE, Dispatcher
from qjobs.store.ledger import Attempt
from qjobs.store.replies import save_reply
from qjobs.store.run import StoredRun

# A run pauses when one batch fails this often with no counts at all, or this often in any way,
# or when this many tasks in a row fail with no counts.
EMPTY_FAILURES = 3
FAILURES = 6
FAILURE_STREAK = 5


class FailingError(RunStoppedError):
    """Tasks keep failing, or someone has cancelled one. Sending more needs a fresh approval."""


class HopelessError(FailingError):
    """The service says that another try would fail too."""


class Scheduler:
    """Drives one backend for one run.

    After a halt it sends nothing more, but still collects every task in flight.

    Args:
        wait: Whether to wait for tasks. Without it each one already in flight is polled once.
        write_off: Whether to give up on tasks whose results were missing before and still are.
        shown_price: As for `Dispatcher`.
        on_change: Called whenever the ledger has changed.
    """

    def __init__(
        self,
        run: StoredRun,
        backend: Backend,
        *,
        wait: bool = True,
        write_off: bool = False,
        shown_price: Decimal | None = None,
        on_change: Callable[[], None] = lambda: None,
    ) -> None:
        self.dispatcher = Dispatcher(run, backend, shown_price)
        self._run = run
        self._ledger = run.ledger
        self._backend = backend
        self._wait = wait
        self._on_change = on_change
        self._collectors = anyio.CapacityLimiter(backend.pace.workers)
        self._streak = 0
        self._write_off = write_off
        # A detached run meets each failure in another process, so the ledger keeps the count.
        self._failures_since = run.ledger.facts()["consented_at"] or time.time()

    async def work_through(
        self, batches: Iterable[Batch], on_controls: Callable[[], None] = lambda: None
    ) -> None:
        """Finish `batches`, calling `on_controls` after each that holds controls."""
        self.dispatcher.doubt_price()
        window = anyio.Semaphore(self._backend.pace.window)
        in_flight = {attempt.batch for attempt in self._ledger.open_attempts()}

        async def work(batch: Batch) -> None:
            try:
                await self._finish(batch)
                if batch.kind == "controls":
                    on_controls()
            finally:
                window.release()

        try:
            async with anyio.create_task_group() as group:
                for batch in batches:
                    if self.dispatcher.halted and not in_flight:
                        break
                    in_flight.discard(batch.key)
                    await window.acquire()
                    group.start_soon(work, batch)
        except ExceptionGroup as errors:
            # Several batches meet the same full disk; one report of it is enough.
            raise errors.exceptions[0] from errors.exceptions[0].__cause__

    async def _finish(self, batch: Batch) -> None:
        backoff = self._backend.pace.delays()
        for attempt in self._ledger.attempts(batch.key):
            if attempt.task is None:
                await self.dispatcher.trace(attempt, batch)
        polled: set[str] = set()
        while True:
            attempts = self._ledger.attempts(batch.key)
            due = [each for each in attempts if each.open and each.task and each.name not in polled]
            if due:
                polled.add(due[0].name)
                reply = await self._await_reply(due[0], batch)
                if reply and reply.state == "failed":
                    self._judge(reply, batch)
                    await anyio.sleep(next(backoff))
                elif reply and reply.state == "cancelled":
                    self.dispatcher.halt(FailingError("A task was cancelled."))
                continue
            unsent = unsent_circuits(batch, attempts)
            if self.dispatcher.halted or not len(unsent):
                return
            await self.dispatcher.send(batch, unsent, attempts[-1].number + 1 if attempts else 0)
            self._on_change()
            if not self._wait:
                polled.update(each.name for each in self._ledger.attempts(batch.key))

    async def _await_reply(self, attempt: Attempt, batch: Batch) -> Reply | None:
        """Poll a task until it is stored. None leaves it open, for a later resume to collect."""
        troubles = 0
        for delay in self._backend.pace.delays():
            try:
                answer = await to_thread.run_sync(
                    self._collect, attempt, batch, limiter=self._collectors
                )
            except (BusyError, UnknownOutcomeError, RefusedError) as error:
                troubles += 1
                missing = isinstance(error, MissingResultsError)
                if missing and attempt.state == "missing" and self._write_off:
                    reply = Reply("failed", np.arange(0), None, str(error))
                    self._settle(attempt, reply)
                    return reply
                if isinstance(error, RefusedError) or troubles == PATIENCE:
                    self._give_up(attempt, error)
                    break
            else:
                if isinstance(answer, Reply):
                    empty = answer.state == "failed" and answer.counts is None
                    self._streak = self._streak + 1 if empty else 0
                    self._on_change()
                    return answer
                troubles = 0
                if answer != attempt.state:
                    attempt = self._ledger.update(attempt, state=answer)
                    self._on_change()
            if not self._wait:
                break
            await anyio.sleep(delay)
        return None

    def _give_up(self, attempt: Attempt, error: QjobsError) -> None:
        message = str(error)
        if isinstance(error, MissingResultsError):
            self._ledger.update(attempt, state="missing")
            message += (
                " Its price stays reserved, and a resume looks again. If they are gone for good, "
                "resume with --resend-unsettled to count it as spent and measure it again."
            )
        self.dispatcher.halt(RunStoppedError(message))

    def _collect(self, attempt: Attempt, batch: Batch) -> Reply | str:
        keep = functools.partial(save_reply, self._run, attempt.name)
        reply = self._backend.collect(attempt, batch.only(from_ranges(attempt.circuits)), keep)
        if isinstance(reply, Reply):
            self._settle(attempt, reply)
        return reply

    def _settle(self, attempt: Attempt, reply: Reply) -> None:
        """Sync the counts, then mark the work and settle its money in one transaction."""
        part = f"counts/{attempt.name}"
        digest = self._run.parts.write(part, reply.counts) if reply.counts else None
        # Whether AWS bills a failed task is unclear, so only a clean cancellation is free.
        free = reply.state == "cancelled" and reply.counts is None
        measured = from_ranges(attempt.circuits)[reply.measured]
        with self._ledger.transaction():
            if digest is not None:
                self._ledger.seal(part, digest)
            if reply.state == "cancelled":
                self._ledger.withdraw_approval()
            # A duplicate task's shots are kept, but its circuits are not progress.
            before = ".".join(each.measured for each in self._ledger.attempts(attempt.batch))
            self._ledger.update(
                attempt,
                state=reply.state,
                ended_at=min(time.time(), reply.ran_at or math.inf),
                charged=0 if free else attempt.price,
                measured=to_ranges(measured),
                measured_count=int(np.isin(measured, from_ranges(before), invert=True).sum()),
                failure=reply.failure,
            )

    def _judge(self, reply: Reply, batch: Batch) -> None:
        reason = (reply.failure or "no reason given").rstrip(".")
        failures = [
            each
            for each in self._ledger.attempts(batch.key)
            if each.state == "failed" and (each.ended_at or 0) >= self._failures_since
        ]
        empty = sum(not each.measured for each in failures)
        stop: FailingError
        if not reply.retryable:
            stop = HopelessError(f"A circuit failed and would fail again: {reason}.")
        elif empty >= EMPTY_FAILURES or len(failures) >= FAILURES or self._streak >= FAILURE_STREAK:
            stop = FailingError(f"Tasks keep failing: {reason}.")
        else:
            return
        self._ledger.withdraw_approval()  # Paying for more failures needs a fresh yes.
        self.dispatcher.halt(stop)
