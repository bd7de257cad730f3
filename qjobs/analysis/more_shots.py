"""The shots and dollars that would bring a kernel to its target error."""

import math
from dataclasses import dataclass

from qjobs import limits
from qjobs.analysis.expected import ratio_limit
from qjobs.money import to_cents
from qjobs.orders.controls import control_orders, quote_controls
from qjobs.orders.pricing import quote_order
from qjobs.rounding import round_up
from qjobs.store.run import StoredRun

# Of the shot error that the target leaves room for, since the error that results scatters.
_AIM = 0.9


@dataclass(frozen=True)
class MoreShots:
    """A top-up.

    Attributes:
        shots: The new total for each circuit.
        cost_usd: With its controls, at the run's listed prices. None unless the run is paid.
        command: What orders it. None for an imported run.
    """

    shots: int
    cost_usd: float | None
    command: str | None


def lasting_error(rmse: float | None, shot_error: float, scatter: float) -> float:
    """The part of `rmse` that is not shot error; 0 unless that stands clear of the `scatter`."""
    if rmse is None or rmse <= ratio_limit(scatter) * shot_error:
        return 0.0
    return math.sqrt(rmse**2 - shot_error**2)


def more_shots(
    run: StoredRun, held: int, error: float, lasting: float, target: float
) -> MoreShots | None:
    """What takes the `error` of `held` shots to `target`, or None if no shots would."""
    room = _AIM**2 * (target**2 - lasting**2)
    needed = held * (error**2 - lasting**2) / room if room > 0 else math.inf
    if needed > limits.SHOTS:
        return None
    shots, device, ordered = round_up(needed), run.device, run.shots() or held
    if run.manifest.source == "imported":
        return MoreShots(shots, None, None)
    if shots <= ordered:
        return MoreShots(ordered, None, f"qjobs resume {run.name}")
    if device is None:
        return MoreShots(shots, None, f"qjobs resume {run.name} --shots {shots}")
    shots = max(shots, ordered + device.min_shots)
    quote = quote_order(run.table_order(shots), run.orders(), run.sharding)
    if run.plan.controls:
        controls = control_orders(device, run.manifest.qubits, run.sharding, quote.cost(device))
        quote += quote_controls(controls, device, run.sharding)
    cost, purse = quote.cost(device), run.ledger.purse()
    budget = f" --budget {to_cents(purse.committed + cost)}" if cost > purse.left else ""
    return MoreShots(shots, float(cost), f"qjobs resume {run.name} --shots {shots}{budget}")
