"""The money rules that come before the first cent: price, budget, repeats and consent."""

import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from decimal import Decimal

from qjobs.api.ending import UnapprovedError
from qjobs.api.status import describe_source
from qjobs.api.terms import Terms
from qjobs.backends.braket.backend import BraketBackend
from qjobs.backends.braket.site import ensure_bucket, retirement_notice
from qjobs.devices import Device
from qjobs.errors import BudgetError, InputError, QjobsError, RunStoppedError
from qjobs.money import dollars, to_cents
from qjobs.plan.orders import Order, missing_counts
from qjobs.plan.pricing import Quote, canary_order
from qjobs.schedule.backlog import Backlog
from qjobs.schedule.recovery import adopt, foreign_attempts
from qjobs.show.sections import Section, counted
from qjobs.store import contents
from qjobs.store.run import StoredRun


@dataclass(frozen=True)
class Approval:
    """What may go ahead.

    Attributes:
        orders: The orders to place, with the canary if there is one.
        hold: Why nothing may be sent now. Tasks in flight are still collected.
    """

    orders: list[Order]
    hold: QjobsError | None = None


def approve_spending(
    run: StoredRun,
    backend: BraketBackend,
    orders: list[Order],
    need: Order | None,
    terms: Terms,
    preview: Sequence[Section],
) -> Approval:
    """Check the work against the service and the budget, and ask. Sets the run's budget."""
    ledger = run.ledger
    _require_shot_range(run, orders, backend.live.device)
    if run.manifest.site:
        adopt(ledger, backend.find(run.manifest.created_at), terms.budget)
    else:
        run.manifest = replace(run.manifest, site=asdict(backend.site))
    with ledger.transaction():  # A refusal undoes all of this.
        for attempt in ledger.open_attempts() if terms.resend_unsettled else ():
            ledger.release(attempt)  # It is then sent like any other, under the same token.
        budget_before = ledger.purse().budget
        if terms.budget is not None:
            ledger.set_budget(terms.budget)
        ledger.add_calibration(backend.live.capabilities)
        approval = _decide(run, backend, orders, need, terms, preview)
        if approval.hold:
            ledger.set_budget(min(budget_before, ledger.purse().budget))
        return approval


def _decide(
    run: StoredRun,
    backend: BraketBackend,
    orders: list[Order],
    need: Order | None,
    terms: Terms,
    preview: Sequence[Section],
) -> Approval:
    ledger, device, purse = run.ledger, backend.live.device, run.ledger.purse()
    quote = Backlog(run, orders, need).unsent(backend.max_circuits)
    guarded = min(quote.cost(device), purse.left) if terms.partial else quote.cost(device)
    if canary := _canary(run, device, orders, guarded, terms):
        orders = [canary, *orders]
        quote = Backlog(run, orders, need).unsent(backend.max_circuits)
    cost = quote.cost(device)
    hold = _obstacle(run, backend, orders, terms, cost, purse.left) if cost else None
    if hold and orders:
        raise hold
    # Spending that was approved before and has only been interrupted goes on unasked.
    before = ledger.fact("approved")
    standing = before and before["prices"] == _prices(device)
    if hold or (standing and purse.budget <= Decimal(before["budget"]) and not (orders and cost)):
        return Approval(orders, hold)
    if cost:
        _ask(run, backend, terms, preview, quote)
        ensure_bucket(backend.service, backend.site)
    elif not terms.yes:
        return Approval(orders, UnapprovedError("Sending failed circuits again needs approval."))
    ledger.set_facts(consented_at=time.time())
    # A yes to a few predictions is no yes to the rest of an unfinished run.
    if need is None or quote == Backlog(run, orders).unsent(backend.max_circuits):
        ledger.set_facts(approved={"budget": str(purse.budget), "prices": _prices(device)})
    return Approval(orders)


def _obstacle(
    run: StoredRun,
    backend: BraketBackend,
    orders: list[Order],
    terms: Terms,
    cost: Decimal,
    left: Decimal,
) -> QjobsError | None:
    device = backend.live.device
    keys = {order.key for order in orders}
    foreign = [each for each in foreign_attempts(run.ledger) if each.order not in keys]
    if orders and not terms.repeat and any(each.order[0] != "c" for each in foreign):
        return InputError(
            f"This is an older copy of the run: a newer one has sent {len(foreign):,} tasks that "
            "may hold these very shots. Nothing was sent. Use the newer copy, or repeat its "
            "commands here to collect them for free, or add --repeat to pay regardless."
        )
    if backend.live.status == "RETIRED":
        return InputError(retirement_notice(device))
    if cost > left and not terms.partial:
        enough = to_cents(run.ledger.purse().committed + cost)
        return BudgetError(
            f"The work costs {dollars(cost)} at today's price, and the budget leaves "
            f"{dollars(left)}. Nothing was sent. Give --budget {enough}, or add --partial to "
            "spend up to the budget and pause."
        )
    if backend.live.status == "OFFLINE":
        return RunStoppedError(f"{device.name} is offline, so nothing was sent. Try again later.")
    return None


def _canary(
    run: StoredRun, device: Device, orders: list[Order], guarded: Decimal, terms: Terms
) -> Order | None:
    """Controls go before each new order, since it may run on another day."""
    earlier, plan = contents.orders(run), contents.plan(run)
    guarded_before = any(order.kind == "controls" for order in earlier)
    if not plan.controls or (guarded_before and not orders and not terms.retry_canary):
        return None
    canary = canary_order(device, run.manifest.qubits, plan.pack, guarded)
    if canary is None and terms.retry_canary:
        raise InputError("The work left is too small, or the budget too low, for another canary.")
    return canary and canary.keyed(earlier, contents.angles(run))


def _ask(
    run: StoredRun, backend: BraketBackend, terms: Terms, preview: Sequence[Section], quote: Quote
) -> None:
    device, purse = backend.live.device, run.ledger.purse()
    terms.watcher.note(*filter(None, [backend.live.notice()]))
    cost = quote.cost(device)
    work = f"{counted(quote.circuits, 'circuit')} in {counted(quote.tasks, 'task')}"
    rows = [
        ("Backend", describe_source(run.manifest.backend, run.manifest.source)),
        ("To send", f"{work}, {quote.shots:,} shots"),
        ("Today's price", f"{dollars(cost)}, at ${device.shot_price} a shot"),
        ("Budget", f"{dollars(purse.budget)}, with {dollars(purse.left)} left"),
    ]
    sections = [*preview, Section(rows, "Spending")]
    question = f"Spend {dollars(min(cost, purse.left))} on {run.manifest.backend}?"
    if terms.yes:
        terms.watcher.show(sections)
    elif not terms.watcher.confirm(sections, question):
        raise QjobsError("Not approved, so nothing was sent.")


def _require_shot_range(run: StoredRun, orders: list[Order], device: Device) -> None:
    earlier = contents.orders(run)
    for order in orders:
        fewest = min(missing_counts(order, earlier), default=device.min_shots)
        if fewest < device.min_shots:
            enough = order.shots - fewest + device.min_shots
            raise InputError(
                f"That takes {fewest:,} shots a circuit, and {device.name} runs no fewer than "
                f"{device.min_shots:,}. Give --shots {enough} or more. Nothing was sent."
            )


def _prices(device: Device) -> list[str]:
    return [str(device.task_price.normalize()), str(device.shot_price.normalize())]
