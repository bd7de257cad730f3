"""The one operation: add what a command needs to a run, then measure whatever is owed."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Final, cast

import anyio
import numpy as np
from anyio import from_thread, to_thread

from qjobs.arrays import Floats
from qjobs.backends.braket.backend import open_braket
from qjobs.backends.connect import open_backend
from qjobs.backends.protocol import Backend
from qjobs.errors import BudgetError, Interrupted, QjobsError, RunStoppedError
from qjobs.jobs.controls import (
    AwaitingCanaryError,
    CanaryError,
    awaits_canary,
    cost_with_controls,
    judge_controls,
)
from qjobs.jobs.decision import UnapprovedError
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

if TYPE_CHECKING:
    from qjobs.backends.braket.backend import BraketBackend
    from qjobs.jobs.approval import Approval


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


class Job:
    """A work that has been approved and written down. The caller holds the run's lock.

    Making one asks about money and raises if the work is refused, with the run unchanged.
    """

    def __init__(self, run: StoredRun, work: NewWork, options: JobOptions) -> None:
        self.run = run
        self._options = options
        self._need = work.need
        self._approval: Approval | None = None
        segments = dict(work.segments)
        self._angles = run.angles()
        if work.samples is not None and len(work.samples):
            self._angles = np.concatenate([self._angles, work.samples])
            segments["samples"] = SamplesPart(angles=work.samples)
        orders = self._useful(work.orders)
        # Counts that are all here are used without the network, and the run is left as it is.
        self._idle = bool(work.need and not orders and not segments) and (
            Backlog(run, need=work.need).all_stored()
        )
        if self._idle:
            return
        if run.manifest.paid:
            from qjobs.jobs.approval import approve_spending

            with open_braket(run, self._angles, options) as backend:
                self._approval = approve_spending(
                    run, backend, self._angles, orders, work.need, options, work.preview
                )
            orders = self._approval.orders
        else:
            with open_backend(run, self._angles, options):
                pass  # A circuit that it cannot run is refused before anything is written.
        self._record(orders, segments, work.shots)

    def wait(self) -> None:
        """Measure, blocking. Works inside a running event loop, such as a notebook's."""
        try:
            run_blocking(self.wait_async)
        except KeyboardInterrupt:
            if self.run.folder is None:
                raise
            running = " Paid tasks keep running." if self.run.manifest.paid else ""
            message = f"Interrupted.{running}\n{standing(self.run)}"
            raise Interrupted(message, self.run.path) from None

    async def wait_async(self) -> None:
        """Measure. Raises, with the money and the next step, if the run stops short."""
        if self._idle:
            return
        stack = ExitStack()
        try:
            self.run.ledger.set_facts(stop={"state": "interrupted"})
            opening = open_backend(self.run, self._angles, self._options)
            backend = await to_thread.run_sync(stack.enter_context, opening)
            refresh = stack.enter_context(Watcher(self._options.quiet).progress(self._reading))
            await self._measure(backend, refresh)
        except OSError as error:
            trouble = f"Could not write to the run: {error}. What was stored is safe."
            raise explained(self.run, RunStoppedError(trouble)) from error
        except QjobsError as error:
            raise explained(self.run, error) from error.__cause__
        finally:
            with anyio.CancelScope(shield=True):
                await to_thread.run_sync(stack.close)

    async def _measure(self, backend: Backend, refresh: Callable[[], None]) -> None:
        run, options, approval = self.run, self._options, self._approval
        waiting, just_read = not (options.detach and run.manifest.paid), awaits_canary(run)

        def judge() -> None:
            if verdict := judge_controls(run, overrule=options.ignore_canary, just_read=just_read):
                scheduler.dispatcher.halt(verdict)

        scheduler = Scheduler(
            run,
            backend,
            wait=waiting,
            write_off=options.resend_unsettled,
            shown_price=approval.shown_price if approval else None,
            on_change=refresh,
        )
        if approval and approval.hold:
            scheduler.dispatcher.halt(approval.hold)
        if approval and approval.survey:
            from qjobs.jobs.repeats import paid_elsewhere

            account = cast("BraketBackend", backend).account
            if twin := await to_thread.run_sync(account.claim, approval.survey):
                run.ledger.withdraw_approval()
                scheduler.dispatcher.halt(paid_elsewhere(twin))
        backlog = Backlog(run, need=self._need)
        await scheduler.work_through(backlog.canary())
        judge()
        await scheduler.work_through(backlog.batches(), on_controls=judge)
        conclude(run, backend, backlog, scheduler.dispatcher.halted, waited=waiting)

    def _useful(self, orders: Sequence[Order]) -> list[Order]:
        """Name the orders that add something to those before them, and drop the rest."""
        placed, sharding = self.run.orders(), self.run.sharding
        held = len(placed)
        for order in orders:
            if quote_order(order, placed, sharding).circuits:
                placed.append(order.keyed(placed, self._angles))
        return placed[held:]

    def _record(self, orders: list[Order], segments: dict[str, Part], shots: int | None) -> None:
        run, ledger = self.run, self.run.ledger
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

    def _reading(self) -> tuple[int, int, str]:
        ledger = self.run.ledger
        if not self.run.manifest.paid:
            return *ledger.progress(), ""
        tasks = ledger.task_counts()
        waiting = tasks.get("queued", 0) + tasks.get("running", 0)
        return (
            *ledger.progress(),
            f"{counted(waiting, 'task')} waiting, {dollars(ledger.purse().spent)} spent",
        )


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


def standing(run: StoredRun) -> str:
    """What is stored, what is spent, and what to type next."""
    status = read_status(run, running=False)
    money = status.money() if run.manifest.paid else "nothing spent"
    return (
        f"{status.done:,} of {status.total:,} circuits are stored; {money}.\n"
        f"Next: {status.next or command(run, 'status')}"
    )


def explained(run: StoredRun, error: QjobsError) -> QjobsError:
    """The same error, saying also where the run stands."""
    if run.folder is None:
        return error
    fuller = type(error)(f"{error}\n{standing(run)}")
    fuller.run = run.path
    return fuller
