"""Why a job stops, and what the user is told to do next."""

from qjobs.api.status import command, read_status
from qjobs.backends.protocol import Backend
from qjobs.errors import BudgetError, QjobsError, RunStoppedError
from qjobs.money import to_cents
from qjobs.schedule.backlog import Backlog
from qjobs.schedule.scheduler import FailingError, HopelessError
from qjobs.store.counts import latest_canary
from qjobs.store.run import StoredRun


class CanaryError(RunStoppedError):
    """The controls were far worse than calibration predicts."""


class AwaitingCanaryError(RunStoppedError):
    """The controls have not come back yet."""


def judge_canary(run: StoredRun, *, overrule: bool) -> QjobsError | None:
    """The reason, if there is one, that the latest controls hold everything else back."""
    latest, ledger = latest_canary(run), run.ledger
    if latest is None:
        return None
    key, canary = latest
    if overrule:
        ledger.set_facts(overruled=key)
    overruled = ledger.fact("overruled") == key
    if canary is None:
        held_back = "The canary is queued; a resume sends the rest once it has passed."
        return None if overruled else AwaitingCanaryError(held_back)
    outcome = "passed" if canary.passed else "overruled" if overruled else "failed"
    ledger.set_facts(canary=f"{outcome}: {canary.evidence()}")
    if outcome != "failed":
        return None
    return CanaryError(
        f"The canary failed: {canary.evidence()} The rest was not sent. Try the canary again "
        "later, or resume with --ignore-canary to go on regardless."
    )


def conclude(
    run: StoredRun, backend: Backend, backlog: Backlog, halted: QjobsError | None, *, waited: bool
) -> None:
    """Record why the job ended, and raise unless it did what it was asked."""
    ledger = run.ledger
    in_flight, unsent = ledger.open_attempts(), backlog.unsent()
    if not in_flight and not unsent.circuits:
        halted = None  # Whatever the trouble was, everything is in.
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
        rest = backend.price(unsent.shots) + (unsent.tasks - 1) * backend.price(0)
        options = f"--budget {to_cents(ledger.purse().committed + rest)}"
    elif isinstance(halted, CanaryError):
        options = "--retry-canary"
    elif isinstance(halted, FailingError):
        ledger.set_facts(approved=None)  # Paying for more failures needs a fresh yes.
    queued = None if waited else "Everything is queued; a resume collects it."
    state = "failed" if isinstance(halted, HopelessError) else "paused"
    reason = str(halted) if halted else queued
    ledger.set_facts(stop={"state": state, "reason": reason, "options": options})
    if halted and not expected:
        raise halted


def explained(run: StoredRun, error: QjobsError) -> QjobsError:
    """The same error, saying also what is stored, what is spent and what to type next."""
    if run.folder is None:
        return error
    status = read_status(run, running=False)
    money = status.money() if run.manifest.paid else "nothing spent"
    fuller = type(error)(
        f"{error}\n{status.done:,} of {status.total:,} circuits are stored; {money}.\n"
        f"Next: {status.next or command(run, 'status')}"
    )
    fuller.run = run.name
    return fuller
