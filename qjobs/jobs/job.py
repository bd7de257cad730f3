"""The one operation: add what a command needs to a run, then measure whatever is owed."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, field
from typing import Final

import numpy as np
from anyio import from_thread, to_thread

from qjobs.arrays import Floats
from qjobs.backends.connect import open_paid, open_simulator
from qjobs.backends.protocol import Backend
from qjobs.errors import BudgetError, InputError, Interrupted, QjobsError, RunStoppedError
from qjobs.jobs.approval import Approval, approve_spending
from qjobs.jobs.controls import (
    AwaitingCanaryError,
    CanaryError,
    awaits_canary,
    cost_with_controls,
    judge_controls,
    steer,
)
from qjobs.jobs.decision import UnapprovedError
from qjobs.jobs.repeats import paid_elsewhere
from qjobs.jobs.status import command, read_status
from qjobs.money import dollars, to_cents
from qjobs.options import JobOptions
from qjobs.orders.orders import Order
from qjobs.orders.pricing import quote_order
from qjobs.schedule.backlog import Backlog
from qjobs.schedule.recovery import claim
from qjobs.schedule.scheduler import HopelessError, Scheduler
from qjobs.show.sections import Section
from qjobs.show.watcher import Watcher
from qjobs.store.run import StoredRun
from qjobs.store.schema import Part, SamplesPart
from qjobs.text import counted


@dataclass(frozen=True)
class NewWork:
    """What a command adds to a run.

    Attributes:
        samples: Angles of new samples.
        segments: Other new parts, by group.
        shots: A new total of shots for the run.
        need: Measure only the batches that hold these cells, even if more are owed.
        preview: What to show before asking to spend.
    """

    orders: Sequence[Order] = ()
    samples: Floats | None = None
    segments: dict[str, Part] = field(default_factory=dict)
    shots: int | None = None
    need: Order | None = None
    preview: Sequence[Section] = ()


@dataclass(frozen=True)
class Job:
    """Work that is approved and written down, and the open backend that will measure it.

    Attributes:
        backend: None if the run already holds all that is needed.
    """

    run: StoredRun
    backend: Backend | None
    approval: Approval
    need: Order | None
    options: JobOptions

    def wait(self) -> None:
        """Measure, blocking. Works inside a running event loop, such as a notebook's."""
        try:
            run_blocking(self.wait_async)
        except KeyboardInterrupt:
            if self.run.folder is None:
                raise
            running = " Paid tasks keep running." if self.run.manifest.paid else ""
            message = f"Interrupted.{running}\n{_stored_and_next(self.run)}"
            raise Interrupted(message, self.run.path) from None

    async def wait_async(self) -> None:
        """Measure. Raises, with the money and the next step, if the run stops short."""
        if self.backend is None:
            return
        try:
            self.run.ledger.set_facts(stop={"state": "interrupted"})
            with Watcher(self.options.quiet).progress(self._progress) as refresh:
                await self._measure(self.backend, refresh)
        except OSError as error:
            trouble = f"Could not write to the run: {error}. What was stored is safe."
            raise _explained(self.run, RunStoppedError(trouble)) from error
        except QjobsError as error:
            raise _explained(self.run, error) from error.__cause__

    async def _measure(self, backend: Backend, refresh: Callable[[], None]) -> None:
        run, options, approval = self.run, self.options, self.approval
        waiting, just_read = not (options.detach and run.manifest.paid), awaits_canary(run)

        def judge() -> None:
            remark, overrule = steer(run, backend), options.ignore_canary
            if verdict := judge_controls(run, remark, overrule=overrule, just_read=just_read):
                scheduler.dispatcher.halt(verdict)

        scheduler = Scheduler(
            run,
            backend,
            wait=waiting,
            write_off=options.resend_unsettled,
            shown_price=approval.shown_price,
            on_change=refresh,
        )
        if approval.hold:
            scheduler.dispatcher.halt(approval.hold)
        if approval.survey:
            assert backend.account is not None
            if twin := await to_thread.run_sync(backend.account.claim, approval.survey):
                run.ledger.withdraw_approval()
                scheduler.dispatcher.halt(paid_elsewhere(twin))
        backlog = Backlog(run, need=self.need)
        await scheduler.work_through(backlog.canary())
        judge()
        await scheduler.work_through(backlog.batches(), on_controls=judge)
        conclude(run, backend, backlog, scheduler.dispatcher.halted, waited=waiting)

    def _progress(self) -> tuple[int, int, str]:
        ledger = self.run.ledger
        if not self.run.manifest.paid:
            return *ledger.progress(), ""
        tasks = ledger.task_counts()
        waiting = tasks.get("queued", 0) + tasks.get("running", 0)
        remark = f"{counted(waiting, 'task')} waiting, {dollars(ledger.purse().spent)} spent"
        return *ledger.progress(), remark


@contextmanager
def open_job(run: StoredRun, work: NewWork, options: JobOptions) -> Iterator[Job]:
    """Open the backend, have the work approved, and write it down.

    The caller holds the run's lock. Work that is refused raises, and is not written.
    """
    angles, segments = run.angles(), dict(work.segments)
    if work.samples is not None and len(work.samples):
        angles = np.concatenate([angles, work.samples])
        segments["samples"] = SamplesPart(angles=work.samples)
    orders = _useful_orders(run, work.orders, angles)
    adds_nothing = not orders and not segments
    if work.need and adds_nothing and Backlog(run, need=work.need).all_stored():
        yield Job(run, None, Approval([]), work.need, options)  # No network, and no writing.
        return
    if options.cluster and run.manifest.paid:
        raise InputError("--cluster is for the local and aer backends.")
    if options.faults and run.manifest.source != "emulated":
        raise InputError("--faults is for an emulator backend, such as emulator:forte-1.")
    with ExitStack() as stack:
        backend: Backend
        if run.manifest.paid:
            backend = paid = stack.enter_context(open_paid(run, angles, options))
            approval = approve_spending(run, paid, angles, orders, work.need, options, work.preview)
        else:
            backend = stack.enter_context(open_simulator(run, angles, options))
            approval = Approval(orders)
        _record(run, approval.orders, segments, work.shots)
        yield Job(run, backend, approval, work.need, options)


def run_job(run: StoredRun, work: NewWork, options: JobOptions) -> None:
    """Add `work` to a run and measure what is owed. The caller holds the run's lock."""
    with open_job(run, work, options) as job:
        job.wait()


def _useful_orders(run: StoredRun, orders: Sequence[Order], angles: Floats) -> list[Order]:
    """Name the orders that add something to those before them, and drop the rest."""
    placed = run.orders()
    held = len(placed)
    for order in orders:
        if quote_order(order, placed, run.sharding).circuits:
            placed.append(order.keyed(placed, angles))
    return placed[held:]


def _record(
    run: StoredRun, orders: list[Order], segments: dict[str, Part], shots: int | None
) -> None:
    ledger = run.ledger
    written = [run.write_segment(group, state) for group, state in segments.items()]
    with ledger.transaction():
        for name, digest in written:
            ledger.seal(name, digest)
        for order in orders:
            quote = quote_order(order, run.orders(), run.sharding)
            ledger.add_order(order.state(), **asdict(quote))
            claim(ledger, order.key)
        if shots:
            ledger.set_facts(shots=shots)


def run_blocking(work: Callable[[], Awaitable[None]]) -> None:
    """Run `work` on an event loop in a thread of its own. Ctrl-C cancels it and waits."""
    with from_thread.start_blocking_portal() as portal:
        portal.call(work)


def conclude(
    run: StoredRun, backend: Backend, backlog: Backlog, halted: QjobsError | None, *, waited: bool
) -> None:
    """Record why the job ended, and raise unless it did what it was asked."""
    ledger = run.ledger
    in_flight, unsent = ledger.open_attempts(), backlog.unsent(backend.max_circuits)
    if not unsent.circuits and (not in_flight or isinstance(halted, UnapprovedError)):
        halted = None  # Whatever the trouble was, it held nothing back.
    expected = halted is None or isinstance(halted, AwaitingCanaryError)
    unsettled = sum(attempt.task is None for attempt in in_flight)
    options = ""
    if expected and unsettled:
        expected = False
        halted = RunStoppedError(
            f"Requests without an answer: {unsettled}. No task has been found for them, so their "
            "price stays reserved, and a resume searches again. If the Braket console shows no "
            "task for them either, resume with --resend-unsettled."
        )
    elif isinstance(halted, BudgetError):
        enough = ledger.purse().committed + cost_with_controls(run, backend, unsent)
        options = f"--budget {to_cents(enough)}"
    elif isinstance(halted, CanaryError):
        options = "--retry-canary"

    queued = (
        "An earlier request is unfinished."
        if waited
        else "Everything is queued; a resume collects it."
    )
    state: Final = "failed" if isinstance(halted, HopelessError) else "paused"
    reason = str(halted) if halted else queued
    ledger.set_facts(stop={"state": state, "reason": reason, "options": options})
    if halted and not expected:
        raise halted


def _stored_and_next(run: StoredRun) -> str:
    """What is stored, what is spent, and what to type next."""
    status = read_status(run, running=False)
    money = status.money() if run.manifest.paid else "nothing spent"
    return (
        f"{status.done:,} of {counted(status.total, 'circuit')} stored; {money}.\n"
        f"Next: {status.next or command(run, 'status')}"
    )


def _explained(run: StoredRun, error: QjobsError) -> QjobsError:
    """The same error, saying also where the run stands."""
    if run.folder is None:
        return error
    fuller = type(error)(f"{error}\n{_stored_and_next(run)}")
    fuller.run = run.path
    return fuller
