"""When paid work needs new controls, and whether those that it has let it go on."""

import time
from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal
from typing import cast

from qjobs.backends.protocol import Backend, PaidBackend
from qjobs.devices import Device
from qjobs.errors import RunStoppedError
from qjobs.money import from_micros
from qjobs.options import JobOptions
from qjobs.orders.controls import control_orders, least_guarded, quote_controls
from qjobs.orders.orders import Order
from qjobs.orders.place_canary import PlaceCanary
from qjobs.orders.pricing import Quote, quote_order
from qjobs.schedule.backlog import Backlog, unsent_circuits
from qjobs.schedule.recovery import foreign_attempts
from qjobs.store.canaries import ControlReading, current_readings, latest_canary
from qjobs.store.run import StoredRun
from qjobs.text import counted

# Devices are calibrated at least daily, so an older canary says little about today.
VERDICT_SECONDS = 24 * 3600


class CanaryError(RunStoppedError):
    """The controls were far worse than calibration predicts."""


class AwaitingCanaryError(RunStoppedError):
    """The controls have not come back yet."""


def controls_for(
    run: StoredRun,
    backend: PaidBackend,
    orders: list[Order],
    need: Order | None,
    options: JobOptions,
    guarded_budget: Decimal,
) -> list[Order]:
    """New controls for new orders, new money or a stale verdict; otherwise none.

    Args:
        guarded_budget: The run's budget when its last canary was placed.
    """
    if not run.plan.controls:
        return []
    device, qubits = replace(backend.live.device, chip=run.chip), run.manifest.qubits
    purse, sharding = run.ledger.purse(), run.sharding
    backlog = Backlog(run, orders, need)
    cost = backlog.unsent(backend.max_circuits).cost(device)
    guarded = min(cost, purse.left) if options.partial else cost
    is_new_money = purse.budget > guarded_budget and guarded > guarded_budget - purse.committed
    if not (orders or options.retry_canary or _is_due(run, options, is_new_money)):
        return []
    if options.retry_canary:  # Asked for, so it is sent however little work is left.
        guarded = max(guarded, least_guarded(device, qubits, sharding))
    if run.chip:
        guarded = _with_newer_copy(run, device, guarded)
    controls = control_orders(device, qubits, sharding, guarded)
    if checks := len(controls[1:]):
        money = purse.left - quote_controls(controls, device, sharding).cost(device)
        # Evenly spaced, the last just before the last batch that the money reaches.
        batches = list(_affordable_batches(run, backend, backlog, money)) or ["none"]
        for number in range(1, checks + 1):
            before = batches[(len(batches) - 1) * number // checks]
            controls[number] = replace(controls[number], before=before)
    placed, angles = run.orders(), run.angles()
    held = len(placed)
    for order in controls:
        placed.append(order.keyed(placed, angles))
    return placed[held:]


def cost_with_controls(run: StoredRun, backend: Backend, work: Quote) -> Decimal:
    """The price of some work, with the controls that new money for it gets."""

    def price(quote: Quote) -> Decimal:
        return backend.price(quote.shots) + (quote.tasks - 1) * backend.price(0)

    device, sharding = run.device, run.sharding
    if device and run.plan.controls:
        live = replace(device, shot_price=backend.price(1) - backend.price(0))
        for order in control_orders(live, run.manifest.qubits, sharding, price(work)):
            work += quote_order(order, [], sharding, backend.max_circuits)
    return price(work)


def awaits_canary(run: StoredRun) -> bool:
    readings = current_readings(run)
    return bool(readings) and readings[0].canary is None


def steer(run: StoredRun, backend: Backend) -> str:
    """Keep a placed run off what its last canary found bad. Returns what the user should know."""
    canary = latest_canary(run) if run.chip else None
    if not isinstance(canary, PlaceCanary):
        return ""
    remarks = []
    if doubtful := cast(PaidBackend, backend).steer(canary):
        remarks.append(
            f"The chip has nothing better for {doubtful} of the {counted(run.plan.pack, 'block')} "
            "in a circuit, so the least bad qubits are used."
        )
    elif canary.bad_slots:
        remarks.append("The work goes on without them.")
    if canary.is_worse:
        remarks.append(
            "The device is worse than planned, so the approved shots may miss the target error. "
            "Once they are in, `qjobs fit` says what reaching it costs."
        )
    return " ".join(remarks)


def judge_controls(
    run: StoredRun, remark: str, *, overrule: bool, just_read: bool
) -> RunStoppedError | None:
    """The reason, if there is one, that the latest controls hold everything else back.

    Args:
        remark: What to record after the evidence of a canary that passed.
        just_read: Whether the canary came in after the work was approved, so that its age has not
            been looked at yet.
    """
    readings, ledger = current_readings(run), run.ledger
    if not readings:
        return None
    first = readings[0]
    if overrule:
        ledger.set_facts(overruled=first.key)
    overruled = ledger.facts()["overruled"] == first.key
    if first.canary is None:
        held_back = "The canary is queued; a resume sends the rest once it has passed."
        return None if overruled else AwaitingCanaryError(held_back)

    failed = next((each for each in readings if each.canary and not each.canary.passed), None)
    if failed is None or failed.canary is None:
        ledger.set_facts(canary=f"passed: {first.canary.evidence()} {remark}".rstrip())
        # Never twice in a row, or someone who looks in every other day would only buy canaries.
        was_held = ledger.facts()["held_as_stale"] not in (None, first.key)
        is_held = just_read and not overruled and _is_stale(first) and not was_held
        if just_read:
            ledger.set_facts(held_as_stale=first.key if is_held else None)
        if is_held:
            return RunStoppedError(
                "The canary passed, but over a day ago, so the rest was not sent. A resume sends "
                "new controls first; with --ignore-canary it goes on without."
            )
        return None
    when, evidence = " midway" if failed.is_check else "", failed.canary.evidence()
    ledger.set_facts(canary=f"{'overruled' if overruled else 'failed'}{when}: {evidence}")
    if overruled:
        return None
    return CanaryError(
        f"The canary failed{when}: {evidence} The rest was not sent. Try the canary again later, "
        "or resume with --ignore-canary to go on regardless."
    )


def _is_due(run: StoredRun, options: JobOptions, is_new_money: bool) -> bool:
    """Whether work that is already placed needs a new canary before it goes on."""
    readings = current_readings(run)
    if not readings:
        return True
    if options.ignore_canary:
        return False
    return is_new_money or _is_stale(readings[0])


def _with_newer_copy(run: StoredRun, device: Device, guarded: Decimal) -> Decimal:
    """The dollars to guard, so that a canary which another copy has paid for is collected too.

    The fit needs the readout that it measured.
    """
    qubits, foreign = run.manifest.qubits, foreign_attempts(run.ledger)
    least = least_guarded(device, qubits, run.sharding)
    (canary,) = control_orders(device, qubits, run.sharding, least)
    if canary.keyed(run.orders(), run.angles()).key not in {each.order for each in foreign}:
        return guarded
    sent = from_micros(sum(each.price for each in foreign if each.order[0] != "c"))
    return max(guarded + sent, least)


def _is_stale(reading: ControlReading) -> bool:
    return reading.canary is not None and time.time() - reading.ran_at > VERDICT_SECONDS


def _affordable_batches(
    run: StoredRun, backend: PaidBackend, backlog: Backlog, money: Decimal
) -> Iterator[str]:
    """The keys of the unsent batches that `money` pays for, in whole or in part."""
    for batch in backlog.measurements():
        if money <= 0:
            return
        if circuits := len(unsent_circuits(batch, run.ledger.attempts(batch.key))):
            yield batch.key
            money -= backend.price(circuits * batch.shots)
