"""The money rules that come before the first cent: price, budget, repeats and consent."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from decimal import Decimal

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
from qjobs.show.sections import Section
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
    ledger, device = run.ledger, backend.live.device
    _require_shot_range(run, orders, device)
    if run.manifest.site:
        adopt(ledger, backend.find(run.manifest.created_at), terms.budget)
        _apply_decisions(run, terms)
    else:
        run.manifest = replace(run.manifest, site=asdict(backend.site))
    purse = ledger.purse()
    budget = purse.budget if terms.budget is None else terms.budget
    left = budget - purse.committed
    if left < 0:
        ledger.set_budget(budget)  # Raises, saying how much is needed.

    quote = Backlog(run, orders, need).unsent()
    if canary := _canary(run, device, orders, min(quote.cost(device), left), terms):
        orders = [canary, *orders]
        quote = Backlog(run, orders, need).unsent()
    cost = quote.cost(device)
    hold = _obstacle(run, backend, orders, terms, cost, left) if cost else None
    if hold and orders:
        raise hold
    if cost and not hold:
        _consent(run, backend, terms, preview, quote, budget, is_new=bool(orders))
        ensure_bucket(backend.service, backend.site)
        ledger.set_facts(approved={"budget": str(budget), "prices": _prices(device)})
    ledger.set_budget(budget)
    ledger.add_calibration(backend.live.capabilities)
    return Approval(orders, hold)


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


def _consent(
    run: StoredRun,
    backend: BraketBackend,
    terms: Terms,
    preview: Sequence[Section],
    quote: Quote,
    budget: Decimal,
    *,
    is_new: bool,
) -> None:
    """Ask, unless this very spending was approved before and has only been interrupted."""
    device, purse = backend.live.device, run.ledger.purse()
    terms.watcher.note(*filter(None, [backend.live.notice()]))
    before = run.ledger.fact("approved")
    unchanged = before and before["prices"] == _prices(device) and not is_new
    if unchanged and budget <= Decimal(before["budget"]):
        return
    cost = quote.cost(device)
    work = f"{quote.circuits:,} circuits in {quote.tasks:,} tasks, {quote.shots:,} shots"
    rows = [
        ("Backend", describe_source(run.manifest.backend, run.manifest.source)),
        ("To send", work),
        ("Today's price", f"{dollars(cost)}, at ${device.shot_price} a shot"),
        ("Budget", f"{dollars(budget)}, of which {dollars(purse.committed)} is spent or reserved"),
    ]
    sections = [*preview, Section(rows, "Spending")]
    amount = dollars(min(cost, budget - purse.committed))
    if terms.yes:
        terms.watcher.show(sections)
    elif not terms.watcher.confirm(sections, f"Spend {amount} on {run.manifest.backend}?"):
        raise QjobsError("Not approved, so nothing was sent.")


def _apply_decisions(run: StoredRun, terms: Terms) -> None:
    for attempt in run.ledger.open_attempts() if terms.resend_unsettled else ():
        # It is then sent like any other, under the same token.
        run.ledger.release(attempt)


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
