"""`cancel`: the only thing that cancels paid tasks."""

import time
from contextlib import suppress

from qjobs.api.job import run_blocking
from qjobs.api.status import Status, read_status
from qjobs.backends.connect import Access, open_braket
from qjobs.backends.protocol import BusyError, UnknownOutcomeError
from qjobs.errors import RunStoppedError
from qjobs.schedule.backlog import Backlog
from qjobs.schedule.recovery import adopt
from qjobs.schedule.scheduler import Scheduler
from qjobs.store import contents
from qjobs.store.run import Location, StoredRun

# Waits before each look at what became of the cancelled tasks.
POLL_DELAYS = (0, 0.5, 1.5, 4)


def cancel(name: str, *, store: Location = None, faults: str | None = None) -> Status:
    """Cancel a run's waiting tasks, and keep the results of those that it is too late to stop."""
    run = StoredRun.open(name, store)
    with run.writing():
        run.ledger.set_facts(stop={"state": "cancelled"}, approved=None)
        if run.manifest.paid:
            _cancel_tasks(run, Access(faults=faults))
        if run.manifest.paid and (left := len(run.ledger.open_attempts())):
            reason = f"Tasks that may yet run and be billed: {left}. Cancel again to collect them."
            run.ledger.set_facts(stop={"state": "cancelled", "reason": reason})
    return read_status(run)


def _cancel_tasks(run: StoredRun, access: Access) -> None:
    with open_braket(run, contents.angles(run), access) as backend:
        adopt(run.ledger, backend.find(run.manifest.created_at))

        async def collect() -> None:
            scheduler = Scheduler(run, backend, wait=False)
            scheduler.dispatcher.halt(RunStoppedError("Cancelled."))
            for controls in (True, False):
                await scheduler.work_through(Backlog(run).batches(controls=controls))

        for delay in POLL_DELAYS:
            tasks = [attempt for attempt in run.ledger.open_attempts() if attempt.task]
            if not tasks:
                return
            time.sleep(delay)
            for attempt in tasks:
                # A task that has just ended refuses; collecting it shows how.
                with suppress(BusyError, UnknownOutcomeError):
                    backend.cancel(attempt)
            run_blocking(collect)
