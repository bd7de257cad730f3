"""How many controls a stretch of paid work gets: a canary first, and checks along the way."""

import math
from dataclasses import replace
from decimal import Decimal

from qjobs.devices import Device
from qjobs.orders.batches import Sharding
from qjobs.orders.orders import Order
from qjobs.orders.pricing import CONTROL_SHARE, CONTROL_SHOTS, Quote, canary_order, quote_order

# Nine blocks of 100 shots put a tripled error on Forte some ten standard errors from calibration.
CHECK_BLOCKS = 9
# One check for about every two full tasks on Forte, and enough to date a fault to a tenth of a run.
CHECK_SHARE = Decimal("0.015")
MOST_CHECKS = 10


def control_orders(
    device: Device, qubits: int, sharding: Sharding, guarded: Decimal
) -> list[Order]:
    """The canary and then the checks for work worth `guarded` dollars; none if it is too small."""
    canary = canary_order(device, qubits, sharding.pack, guarded)
    if canary is None:
        return []
    blocks = math.ceil(CHECK_BLOCKS / sharding.pack) * sharding.pack
    check = replace(canary, rows=canary.rows[:blocks])
    canary_cost, check_cost = (
        quote_controls([order], device, sharding).cost(device) for order in (canary, check)
    )
    room = min(guarded * CHECK_SHARE, guarded * CONTROL_SHARE - canary_cost)
    return [canary, *[check] * min(int(room / check_cost), MOST_CHECKS)]


def least_guarded(device: Device) -> Decimal:
    """The dollars of work that surely get a canary of one circuit."""
    return (device.price(max(CONTROL_SHOTS, device.min_shots)) + device.task_price) / CONTROL_SHARE


def quote_controls(orders: list[Order], device: Device, sharding: Sharding) -> Quote:
    quotes = (quote_order(each, [], sharding, lambda _: device.max_programs) for each in orders)
    return sum(quotes, Quote())
