"""Whether paid work goes ahead, as a pure function of the facts."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Literal

from qjobs.errors import BudgetError, InputError, QjobsError, RunStoppedError
from qjobs.money import dollars, to_cents
from qjobs.text import counted


class UnapprovedError(RunStoppedError):
    """Tasks in flight may be collected, but not sent again if they fail."""


@dataclass(frozen=True)
class Consent:
    """The budget and the prices that the user says yes to."""

    budget: Decimal
    task_price: Decimal
    shot_price: Decimal

    def covers(self, asked: "Consent") -> bool:
        return all(limit >= getattr(asked, name) for name, limit in vars(self).items())


@dataclass(frozen=True)
class Situation:
    """All that the decision rests on.

    Attributes:
        committed: What is spent or reserved already.
        asked: The budget that the command leaves the run with, and today's prices.
        cost: Of what would be sent, at today's price and with its controls.
        full_cost: The same with the controls that a higher budget would bring.
        standing: The last yes, unless it has been withdrawn.
        adds_work, adds_controls: Whether the command places new orders of either sort.
        cancelled: Whether a task has been cancelled that the ledger still awaits.
        claimed_tasks: Tasks that a newer copy of the run has sent for the new work.
        foreign_tasks: That copy's other tasks, which may hold the same shots.
        unavailable: Why the device takes no tasks now, if it does not.
        yes, partial, repeat: The options of those names.
    """

    committed: Decimal
    asked: Consent
    cost: Decimal = Decimal(0)
    full_cost: Decimal = Decimal(0)
    standing: Consent | None = None
    adds_work: bool = False
    adds_controls: bool = False
    claimed_tasks: int = 0
    cancelled: bool = False
    foreign_tasks: int = 0
    unavailable: QjobsError | None = None
    yes: bool = False
    partial: bool = False
    repeat: bool = False

    @property
    def left(self) -> Decimal:
        return self.asked.budget - self.committed


@dataclass(frozen=True)
class Decision:
    """What to do, and for `collect` and `refuse`, why nothing may be sent.

    `send` goes on under the standing yes, and `ask` needs a new one. `collect` takes in the tasks
    that are in flight. `refuse` leaves the run as it was.
    """

    action: Literal["send", "ask", "collect", "refuse"]
    reason: QjobsError | None = None


def decide(facts: Situation) -> Decision:
    if facts.cost and (obstacle := _obstacle(facts)):
        is_new = facts.adds_work and not facts.claimed_tasks
        return Decision("refuse" if is_new else "collect", obstacle)
    if facts.cancelled:
        return Decision("collect", RunStoppedError("A task was cancelled."))
    is_covered = facts.standing is not None and facts.standing.covers(facts.asked)
    adds_cost = (facts.adds_work or facts.adds_controls) and facts.cost > 0
    if is_covered and not adds_cost:
        return Decision("send")
    if facts.cost or facts.yes:
        return Decision("ask")
    return Decision("collect", UnapprovedError("Sending failed circuits again needs approval."))


def _obstacle(facts: Situation) -> QjobsError | None:
    if facts.cancelled:
        return RunStoppedError(
            "A task was cancelled, so nothing was sent. A plain resume records that, and the one "
            "after it asks whether to go on."
        )
    if facts.foreign_tasks and not facts.repeat:
        return InputError(
            "This is an older copy of the run: a newer one has sent "
            f"{counted(facts.foreign_tasks, 'task')} that may hold these very shots. Nothing was "
            "sent. Use the newer copy, or repeat its commands here to collect them for free, or "
            "add --repeat to pay regardless."
        )
    if facts.unavailable:
        return facts.unavailable
    if facts.cost > facts.left and not facts.partial:
        enough = to_cents(facts.committed + max(facts.cost, facts.full_cost))
        return BudgetError(
            f"The work costs {dollars(facts.cost)} at today's price, and the budget leaves "
            f"{dollars(facts.left)}. Nothing was sent. Give --budget {enough}, or add --partial "
            "to spend up to the budget and pause."
        )
    return None
