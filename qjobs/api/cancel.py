"""`cancel`: the only thing that cancels paid tasks."""

import itertools
import time
from contextlib import suppress

from qjobs.backends.braket.backend import BraketBackend
from qjobs.backends.braket.service import DeniedError
from qjobs.backends.connect import Connection, open_braket
from qjobs.backends.protocol import BackendError
from qjobs.errors import BudgetError, RunStoppedError
from qjobs.jobs.dropping import drop_owed
from qjobs.jobs.job import run_blocking
from qjobs.jobs.status import Status, read_status
from qjobs.schedule.backlog import Backlog
from qjobs.schedule.recovery import adopt
from qjobs.schedule.scheduler import Scheduler
from qjobs.store.ledger import Attempt
from qjobs.store.run import Location, StoredRun

# Waits before each look at what became of the cancelled tasks.
POLL_DELAYS = (0, 0.5, 1.5, 4)


def cancel(
    name: str, *, store: Location = None, drop: bool = False, faults: str | None = None
) -> Status:
    """Cancel a run's waiting tasks, and keep the results of those that it is too late to stop.

    With `drop`, also give up the rows, shots and predictions that are still owed, so that the run
    is complete with what it has measured.
    """
    run = StoredRun.open(name, store)
    with run.writing():
        # First of all, so that whatever happens next, nothing is sent again unasked.
        run.ledger.withdraw_approval()
        left = _cancel_tasks(run, Connection(faults=faults)) if run.manifest.paid else _forget(run)
        reason = (
            f"Tasks that may yet run and be billed: {left}. Cancel again to collect them."
            if left
            else "To give up the rest and keep what is measured, cancel with --drop."
        )
        run.ledger.set_facts(stop={"state": "cancelled", "reason": reason})
        if drop:
            drop_owed(run)
    return read_status(run)


def _forget(run: StoredRun) -> int:
    """A simulated task that was interrupted is not running anywhere, so none stays open."""
    for attempt in run.ledger.open_attempts():
        run.ledger.forget_free(attempt.name)
    return 0


def _cancel_tasks(run: StoredRun, access: Connection) -> int:
    """Returns how many tasks are still open."""
    with open_braket(run, run.angles(), access) as backend:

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
    return len(run.ledger.open_attempts())


def _ask_to_cancel(backend: BraketBackend, attempts: list[Attempt]) -> None:
    for attempt in attempts:
        try:
            backend.cancel(attempt)
        except DeniedError:
            raise
        except BackendError:
            continue  # A task that has just ended refuses; collecting it shows how.
