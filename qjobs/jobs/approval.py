"""The steps before the first cent: gather the facts, decide, ask, and record the answer."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal

from qjobs.arrays import Floats
from qjobs.backends.protocol import PaidBackend, Survey
from qjobs.devices import Device
from qjobs.errors import InputError, QjobsError
from qjobs.jobs.controls import controls_for, cost_with_controls
from qjobs.jobs.decision import Consent, Situation, UnapprovedError, decide
from qjobs.jobs.repeats import refuse_repeat
from qjobs.jobs.todays_chip import todays_chip
from qjobs.money import dollars
from qjobs.options import JobOptions
from qjobs.orders.orders import Order, missing_counts
from qjobs.orders.pricing import Quote
from qjobs.schedule.backlog import Backlog
from qjobs.schedule.recovery import adopt, foreign_attempts, has_unrecorded_cancellation
from qjobs.show.labels import describe_source
from qjobs.show.sections import Section
from qjobs.show.watcher import Watcher
from qjobs.store.ledger import Attempt, Ledger
from qjobs.store.run import StoredRun
from qjobs.text import counted


@dataclass(frozen=True)
class Approval:
    """What may go ahead.

    Attributes:
        orders: The orders to place, with their controls.
        hold: Why nothing may be sent now. Tasks in flight are still collected.
        shown_price: Of a task with one shot. Nothing is sent at a higher one.
        survey: For a run that must claim its experiment before it sends, what the account held.
    """

    orders: list[Order]
    hold: QjobsError | None = None
    shown_price: Decimal | None = None
    survey: Survey | None = None


def approve_spending(
    run: StoredRun,
    backend: PaidBackend,
    angles: Floats,
    orders: list[Order],
    need: Order | None,
    options: JobOptions,
    preview: Sequence[Section],
) -> Approval:
    """Check the work against the service and the budget, and ask. Sets the run's budget."""
    ledger, device = run.ledger, backend.live.device
    _require_shot_range(run, orders, device)
    cancelled = _adopt_tasks(run, backend, options)
    old_budget = ledger.purse().budget
    with ledger.trial():
        _apply_options(ledger, options)
        work = Backlog(run, orders, need).unsent(backend.max_circuits)
        guarded_budget = min(old_budget, Decimal(ledger.facts()["guarded_budget"] or old_budget))
        controls = controls_for(run, backend, orders, need, options, guarded_budget)
        everything = [*controls, *orders]
        quote = Backlog(run, everything, need).unsent(backend.max_circuits)
        # A yes to a few predictions is no yes to the rest of an unfinished run.
        is_all = need is None or quote == Backlog(run, everything).unsent(backend.max_circuits)
        facts = replace(
            _situation(run, backend, orders, options),
            cost=quote.cost(device),
            full_cost=cost_with_controls(run, backend, work),
            adds_controls=bool(controls),
            cancelled=cancelled,
        )
    decision, survey = decide(facts), None
    if decision.action == "refuse":
        assert decision.reason is not None
        raise decision.reason
    if decision.action == "collect":
        controls = []

    asks = decision.action == "ask" and facts.cost > 0
    starts = decision.action == "send" and facts.cost > 0 and not facts.committed
    if (asks or starts) and _may_be_repeat(run, options):
        survey = refuse_repeat(run, angles, backend.account)
    if asks:
        spending = _spending_section(run, device, quote, facts, survey)
        _ask(run, backend, options, [*preview, spending], facts)
        if survey and not options.yes:  # Another run may have paid while the question waited.
            survey = refuse_repeat(run, angles, backend.account)
        backend.prepare_bucket()

    with ledger.transaction():
        _apply_options(ledger, options)
        ledger.add_calibration(backend.live.capabilities)
        if decision.reason and not isinstance(decision.reason, UnapprovedError):
            ledger.set_budget(min(old_budget, facts.asked.budget))
        ledger.set_facts(guarded_budget=str(facts.asked.budget if controls else guarded_budget))
        if decision.action == "collect" and orders:
            ledger.withdraw_approval()  # They are placed only to collect a newer copy's tasks.
        if decision.action == "ask":
            _record_consent(ledger, facts.asked if is_all else None, options)
    return Approval([*controls, *orders], decision.reason, backend.price(1), survey)


def _adopt_tasks(run: StoredRun, backend: PaidBackend, options: JobOptions) -> bool:
    """Enter the service's tasks in the ledger. Returns whether one has been cancelled unseen."""
    if run.manifest.site:
        found = backend.find(run.manifest.created_at)
    else:  # A new run, which is pinned to this site from now on.
        found = _tasks_of_lost_run(backend, options.collect) if options.collect else []
        began = min([run.manifest.created_at, *(attempt.sent_at for attempt in found)])
        run.manifest = replace(run.manifest, site=backend.site, created_at=began)
    adopt(run.ledger, found, options.dollars)
    if cancelled := has_unrecorded_cancellation(run.ledger, found):
        run.ledger.withdraw_approval()
    return cancelled


def _tasks_of_lost_run(backend: PaidBackend, run_id: str) -> list[Attempt]:
    if not (found := backend.find(since=0)):
        raise InputError(f"This account has no task of the run {run_id} on this device.")
    if not backend.account.sent_the_same_circuits():
        raise InputError(
            f"The run {run_id} sent other circuits than this command would. Nothing "
            "was collected or sent. Repeat the very command that made it."
        )
    return found


def _apply_options(ledger: Ledger, options: JobOptions) -> None:
    for attempt in ledger.open_attempts() if options.resend_unsettled else ():
        ledger.release(attempt)  # It is then sent like any other, under the same token.
    if options.dollars is not None:
        ledger.set_budget(options.dollars)


def _situation(
    run: StoredRun, backend: PaidBackend, orders: list[Order], options: JobOptions
) -> Situation:
    device, purse = backend.live.device, run.ledger.purse()
    approved = run.ledger.facts()["approved"]
    keys = {order.key for order in orders}
    # The keys of controls start with c. They hold no shots that could be paid for twice.
    foreign = [each.order for each in foreign_attempts(run.ledger) if each.order[0] != "c"]
    return Situation(
        committed=purse.committed,
        asked=Consent(purse.budget, device.task_price, device.shot_price),
        standing=approved and Consent(*map(Decimal, [approved["budget"], *approved["prices"]])),
        adds_work=bool(orders),
        claimed_tasks=sum(key in keys for key in foreign),
        foreign_tasks=sum(key not in keys for key in foreign),
        unavailable=backend.obstacle(),
        yes=options.yes,
        partial=options.partial,
        repeat=options.repeat,
    )


def _may_be_repeat(run: StoredRun, options: JobOptions) -> bool:
    """Whether the run has yet to finish its first request, and was never meant as a repeat."""
    if options.repeat or run.ledger.facts()["repeat"]:
        return False
    first = next((order.key for order in run.orders() if order.kind != "controls"), None)
    return first not in run.ledger.finished_orders()


def _spending_section(
    run: StoredRun, device: Device, quote: Quote, facts: Situation, survey: Survey | None
) -> Section:
    work = f"{counted(quote.circuits, 'circuit')} in {counted(quote.tasks, 'task')}"
    rows = [
        ("Backend", describe_source(run.manifest.backend, run.manifest.source)),
        ("To send", f"{work}, {counted(quote.shots, 'shot')}"),
        ("Today's price", f"{dollars(facts.cost)}, at ${facts.asked.shot_price} a shot"),
        ("Budget", f"{dollars(facts.asked.budget)}, with {dollars(facts.left)} left"),
        *todays_chip(run, device.chip),
    ]
    if survey and not survey.searched:
        unknown = (
            "These credentials may not search the account (braket:SearchQuantumTasks), so a run "
            "in another store may have paid for this already."
        )
        rows.append(("Warning", unknown))
    return Section(rows, "Spending")


def _ask(
    run: StoredRun,
    backend: PaidBackend,
    options: JobOptions,
    sections: Sequence[Section],
    facts: Situation,
) -> None:
    watcher = Watcher(options.quiet)
    watcher.note(*filter(None, [backend.live.notice()]))
    question = f"Spend {dollars(min(facts.cost, facts.left))} on {run.manifest.backend}?"
    if options.yes:
        watcher.show(sections)
    elif not watcher.confirm(sections, question):
        raise QjobsError("Not approved, so nothing was sent.")


def _record_consent(ledger: Ledger, standing: Consent | None, options: JobOptions) -> None:
    ledger.set_facts(consented_at=time.time())
    if options.repeat:
        ledger.set_facts(repeat=True)
    if standing:
        prices = [str(standing.task_price), str(standing.shot_price)]
        ledger.set_facts(approved={"budget": str(standing.budget), "prices": prices})


def _require_shot_range(run: StoredRun, orders: list[Order], device: Device) -> None:
    earlier = run.orders()
    for order in orders:
        fewest = min(missing_counts(order, earlier), default=device.min_shots)
        if fewest < device.min_shots:
            enough = order.shots - fewest + device.min_shots
            raise InputError(
                f"That takes {counted(fewest, 'shot')} a circuit, and {device.name} runs no "
                f"fewer than {device.min_shots:,}. Give --shots {enough} or more. "
                "Nothing was sent."
            )
