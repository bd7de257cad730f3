"""Stopping a run's tasks, and collecting those that it is too late to stop."""

import itertools
import time
from contextlib import suppress

from qjobs.backends.braket.backend import BraketBackend
from qjobs.backends.braket.service import DeniedError
from qjobs.backends.connect import open_braket
from qjobs.backends.protocol import BackendError
from qjobs.errors import BudgetError, RunStoppedError
from qjobs.jobs.job import run_blocking
from qjobs.options import JobOptions
from qjobs.schedule.backlog import Backlog
from qjobs.schedule.recovery import adopt
from qjobs.schedule.scheduler import Scheduler
from qjobs.store.ledger import Attempt
from qjobs.store.run import StoredRun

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
    with open_braket(run, run.angles(), options) as backend:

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


def _ask_to_cancel(backend: BraketBackend, attempts: list[Attempt]) -> None:
    for attempt in attempts:
        try:
            backend.cancel(attempt)
        except DeniedError:
            raise
        except BackendError:
            continue  # A task that has just ended refuses; collecting it shows how.
