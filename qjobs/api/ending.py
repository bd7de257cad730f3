"""Why a job stops, and what the user is told to do next."""

from decimal import Decimal

from qjobs.api.status import command, read_status
from qjobs.backends.protocol import Backend
from qjobs.errors import BudgetError, QjobsError, RunStoppedError
from qjobs.money import to_cents
from qjobs.plan.pricing import Quote, canary_order, quote_order
from qjobs.schedule.backlog import Backlog
from qjobs.schedule.scheduler import FailingError, HopelessError
from qjobs.store import contents
from qjobs.store.canaries import latest_canary
from qjobs.store.run import StoredRun


class CanaryError(RunStoppedError):
    """The controls were far worse than calibration predicts."""


class AwaitingCanaryError(RunStoppedError):
    """The controls have not come back yet."""


class UnapprovedError(RunStoppedError):
    """Tasks in flight may be collected, but not sent again if they fail."""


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
        options = (
            f"--budget {to_cents(ledger.purse().committed + _to_finish(run, backend, unsent))}"
        )
    elif isinstance(halted, CanaryError):
        options = "--retry-canary"
    elif isinstance(halted, FailingError):
        ledger.set_facts(approved=None)  # Paying for more failures needs a fresh yes.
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


def _to_finish(run: StoredRun, backend: Backend, unsent: Quote) -> Decimal:
    """The price of the rest, with the canary that a larger budget would make room for."""

    def price(quote: Quote) -> Decimal:
        return backend.price(quote.shots) + (quote.tasks - 1) * backend.price(0)

    plan, device = contents.plan(run), contents.device(run)
    if device and plan.controls and latest_canary(run) is None:
        canary = canary_order(device, run.manifest.qubits, plan.pack, price(unsent))
        if canary:
            unsent += quote_order(canary, [], contents.sharding(run), backend.max_circuits)
    return price(unsent)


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
