"""Why a job stops, and what the user is told to do next."""

from qjobs.backends.protocol import Backend
from qjobs.errors import BudgetError, QjobsError, RunStoppedError
from qjobs.jobs.controls import AwaitingCanaryError, CanaryError, cost_with_controls
from qjobs.jobs.decision import UnapprovedError
from qjobs.jobs.status import command, read_status
from qjobs.money import to_cents
from qjobs.schedule.backlog import Backlog
from qjobs.schedule.scheduler import HopelessError
from qjobs.store.run import StoredRun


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
    state = "failed" if isinstance(halted, HopelessError) else "paused"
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
