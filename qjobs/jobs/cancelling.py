"""Stopping a run's tasks, and giving up what it is still owed. What is measured is kept."""

import itertools
import time
from contextlib import suppress

import numpy as np

from qjobs.arrays import Bools, Ints
from qjobs.backends.connect import open_paid
from qjobs.backends.protocol import BackendError, DeniedError, PaidBackend
from qjobs.errors import BudgetError, NotMeasuredError, RunStoppedError
from qjobs.jobs.job import run_blocking
from qjobs.jobs.status import command
from qjobs.options import JobOptions
from qjobs.orders.orders import Order, missing_cells, missing_counts
from qjobs.ranges import from_ranges, to_ranges
from qjobs.schedule.backlog import Backlog
from qjobs.schedule.recovery import adopt
from qjobs.schedule.scheduler import Scheduler
from qjobs.store.holdings import fewest_shots, holdings
from qjobs.store.ledger import Attempt
from qjobs.store.run import StoredRun
from qjobs.store.schema import ROLES, Role, RowsPart
from qjobs.text import counted

# Waits before each look at what became of the cancelled tasks.
POLL_DELAYS = (0, 0.5, 1.5, 4)


def cancel_tasks(run: StoredRun, options: JobOptions) -> None:
    """Cancel what can be, and record that. The caller holds the run's lock."""
    # First of all, so that whatever happens next, nothing is sent again unasked.
    run.ledger.withdraw_approval()
    if run.manifest.paid:
        _cancel_paid(run, options)
    else:  # A simulated task that was interrupted is not running anywhere.
        for attempt in run.ledger.open_attempts():
            run.ledger.forget_free(attempt.name)
    reason = "To give up the rest and keep what is measured, cancel with --drop."
    if left := len(run.ledger.open_attempts()):
        reason = f"Tasks that may yet run and be billed: {left}. Cancel again to collect them."
    run.ledger.set_facts(stop={"state": "cancelled", "reason": reason})


def _cancel_paid(run: StoredRun, options: JobOptions) -> None:
    with open_paid(run, run.angles(), options) as backend:

        async def collect() -> None:
            scheduler = Scheduler(run, backend, wait=False)
            scheduler.dispatcher.halt(RunStoppedError("Cancelled."))
            backlog = Backlog(run)
            await scheduler.work_through(itertools.chain(backlog.canary(), backlog.batches()))

        found = backend.find(run.manifest.created_at)
        ours = {each.task for each in run.ledger.attempts() if each.state != "foreign"}
        _ask_to_cancel(backend, [each for each in found if each.task not in ours])
        # Another copy's tasks may be over this one's budget; a resume then enters them.
        with suppress(BudgetError):
            adopt(run.ledger, found)
        for delay in POLL_DELAYS:
            if tasks := [attempt for attempt in run.ledger.open_attempts() if attempt.task]:
                time.sleep(delay)
                _ask_to_cancel(backend, tasks)
                run_blocking(collect)


def _ask_to_cancel(backend: PaidBackend, attempts: list[Attempt]) -> None:
    for attempt in attempts:
        try:
            backend.cancel(attempt)
        except DeniedError:
            raise
        except BackendError:
            continue  # A task that has just ended refuses; collecting it shows how.


def drop_owed(run: StoredRun) -> None:
    """Withdraw every unfinished order, and the rows that it had not reached.

    The counts stay, so asking for the same rows again costs only what they lack.
    """
    ledger = run.ledger
    if waiting := ledger.open_attempts():
        raise RunStoppedError(
            f"Nothing was dropped: {counted(len(waiting), 'task')} may yet bring paid results. "
            f"Repeat `{command(run, 'cancel', '--drop')}` later."
        )
    done, total = ledger.progress()
    if done >= total:
        return
    held, shots = holdings(run), run.shots()
    with ledger.transaction():  # A refusal undoes all of this.
        if run.manifest.table:
            _drop_unmeasured_rows(run, held)
        if shots and run.manifest.table:
            ledger.set_facts(shots=fewest_shots(run.table_order(shots), held))
        elif shots:
            ledger.set_facts(shots=min([shots, *(cells.shots for cells in held.held)]))
        ledger.cut_orders_short()
        drop = held.keyed(run.orders(), run.angles())
        ledger.add_order(drop.state(), circuits=0, tasks=0, shots=0)


def _drop_unmeasured_rows(run: StoredRun, held: Order) -> None:
    segments, dropped = run.read_parts("rows/"), run.ledger.facts()["dropped_rows"] or {}
    rows = {role: _rows(segments, role, dropped.get(role, "")) for role in ROLES}
    _, samples, segment = np.hstack(list(rows.values()))
    joined = np.full(samples.max() + 1, len(segments))
    np.minimum.at(joined, samples, segment)
    lacking = _lacking_samples(run.table_order(1), held, joined)
    for role, (places, samples, _) in rows.items():
        before = from_ranges(dropped.get(role, ""))
        dropped[role] = to_ranges(np.union1d(before, places[lacking[samples]]))
    if lacking.any():
        run.ledger.set_facts(dropped_rows=dropped)
    rest = run.table_order(1)
    if not (len(run.splits()[0]) and rest.size()) or missing_counts(rest, [held]):
        raise NotMeasuredError(
            f"Nothing was dropped: {run.name!r} has not measured enough for even one row. "
            "Nothing more is sent unless you resume it."
        )


def _rows(segments: list[RowsPart], role: Role, dropped: str) -> Ints:
    """Each row's place among all that the run ever took, its sample and its segment: (3, rows)."""
    samples = [segment[role]["samples"] for segment in segments]
    segment = np.repeat(np.arange(len(segments)), [len(each) for each in samples])
    rows = np.stack([np.arange(len(segment)), np.concatenate(samples), segment])
    return np.delete(rows, from_ranges(dropped), axis=1)


def _lacking_samples(need: Order, held: Order, joined: Ints) -> Bools:
    """Which samples to give up. Of an unmeasured pair, it is the one that `joined` later."""
    lacking = np.zeros(len(joined), bool)
    for _, first, second in missing_cells(need, [held]):
        if need.kind == "pairs":
            lacking[np.where(joined[first] > joined[second], first, second)] = True
        else:
            lacking[first] = True
    return lacking
