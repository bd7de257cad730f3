"""Bringing the ledger into line with the tasks that the service really has.

The ledger can lack a task in two ways: the process died between sending and recording it, or this
is an older copy of the run. Sending again would pay twice once the token has expired. So before
anything is sent, every task that carries the run's tag is entered as if this copy had sent it.
"""

import time
from collections.abc import Iterable
from dataclasses import replace
from decimal import Decimal

from qjobs.digest import digest
from qjobs.errors import BudgetError
from qjobs.money import dollars, from_micros, to_cents
from qjobs.orders.orders import Order, first_live
from qjobs.store.ledger import Attempt, Ledger


def adopt(ledger: Ledger, found: Iterable[Attempt], budget: Decimal | None = None) -> None:
    """Enter the `found` tasks that are new, raising the budget up to `budget` if they need it."""
    with ledger.transaction():
        held = ledger.attempts()
        tasks, by_name = {each.task for each in held}, {each.name: each for each in held}
        new = []
        for attempt in {each.task: each for each in found if each.task not in tasks}.values():
            twin = by_name.get(attempt.name)
            if twin and twin.task is None:
                # The service's account of the task wins: another copy may have sent other circuits.
                ledger.release(twin)
            elif twin:
                # A token was used again after it expired. Both tasks are billed, so both count.
                attempt = replace(attempt, name=f"{attempt.name}-{digest(attempt.task)[:6]}")
            by_name[attempt.name] = attempt
            new.append(attempt)
        purse = ledger.purse()
        needed = purse.committed + from_micros(sum(attempt.price for attempt in new))
        if needed > max(purse.budget, budget or 0):
            raise BudgetError(
                f"The service holds {dollars(needed)} of tasks for this run, more than this copy's "
                f"budget of {dollars(purse.budget)}. Nothing was sent. "
                f"Collect them with --budget {to_cents(needed)}."
            )
        if needed > purse.budget:
            ledger.set_budget(needed)
        orders = _live_order_keys(ledger)
        for attempt in new:
            ledger.reserve(replace(attempt, state="queued"))
            if attempt.order not in orders:
                ledger.update(attempt, state="foreign", ended_at=time.time(), charged=attempt.price)


def has_unrecorded_cancellation(ledger: Ledger, found: Iterable[Attempt]) -> bool:
    """Whether the service says that someone has cancelled a task which the ledger still awaits."""
    awaited = {attempt.task for attempt in ledger.open_attempts()}
    return any(each.state == "cancelled" and each.task in awaited for each in found)


def foreign_attempts(ledger: Ledger) -> list[Attempt]:
    """Tasks that another copy sent for orders which this copy does not have, or has dropped."""
    return [attempt for attempt in ledger.attempts() if attempt.state == "foreign"]


def claim(ledger: Ledger, order_key: str) -> None:
    """Reopen another copy's tasks for an order that this copy has now placed too."""
    for attempt in foreign_attempts(ledger):
        if attempt.order == order_key:
            ledger.update(attempt, state="queued", ended_at=None, charged=0)


def _live_order_keys(ledger: Ledger) -> set[str]:
    orders = [Order.from_state(order) for order in ledger.orders()]
    return {order.key for order in orders[first_live(orders) :]}
