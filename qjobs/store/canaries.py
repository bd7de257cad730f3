"""What a run's controls read, and how much of the run each speaks for."""

import bisect
import functools
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from qjobs.orders.controls import Canary
from qjobs.orders.orders import Order
from qjobs.orders.place_canary import PlaceCanary
from qjobs.store.calibrations import Calibrations
from qjobs.store.run import StoredRun
from qjobs.store.schema import ZeroCounts


@dataclass(frozen=True)
class ControlReading:
    """One order of controls.

    Attributes:
        is_check: Whether it went in the middle of the work, and not before it.
        load: Gives what it read; None until it is finished.
        sent_at, ran_at: When its first task was sent, and when its last one ended.
    """

    key: str
    is_check: bool
    load: Callable[[], Canary] | None
    sent_at: float = 0.0
    ran_at: float = 0.0

    @functools.cached_property
    def canary(self) -> Canary | None:
        """Read only when wanted, since a run may have a canary for every prediction."""
        return self.load() if self.load else None


@dataclass(frozen=True)
class Stretch:
    """A reading, with the shares of the run's measured circuits sent before it and under it."""

    reading: ControlReading
    before: float
    under: float

    @property
    def canary(self) -> Canary:
        assert self.reading.canary is not None
        return self.reading.canary

    @property
    def is_check(self) -> bool:
        return self.reading.is_check


def current_readings(run: StoredRun) -> list[ControlReading]:
    """The latest canary and then its checks; none if the run has had no canary."""
    readings = _read(run, [order for order in run.orders() if order.kind == "controls"])
    latest = max((at for at, each in enumerate(readings) if not each.is_check), default=0)
    return readings[latest:]


def latest_canary(run: StoredRun) -> Canary | None:
    """What the last finished canary read."""
    canaries = [order for order in run.orders() if order.is_canary]
    return next((each.canary for each in reversed(_read(run, canaries)) if each.canary), None)


def place_canaries(run: StoredRun) -> list[tuple[float, PlaceCanary]]:
    """A placed run's finished canaries, each after when it was sent, oldest first."""
    readings = _read(run, [order for order in run.orders() if order.is_canary])
    return [
        (each.sent_at, each.canary) for each in readings if isinstance(each.canary, PlaceCanary)
    ]


def stretches(run: StoredRun) -> list[Stretch]:
    """Every check, and every canary that any counts were sent under, in the order of sending.

    Counts are under the last canary that was sent before them.
    """
    controls = [order for order in run.orders() if order.kind == "controls"]
    readings = sorted(_read(run, controls), key=lambda reading: reading.sent_at)
    if not readings:
        return []
    keys = {order.key for order in controls}
    attempts = sorted(
        (each.sent_at, each.measured_count)
        for each in run.ledger.attempts()
        if each.order not in keys
    )
    times, done = [at for at, _ in attempts], np.cumsum([0, *(count for _, count in attempts)])
    found, end = [], 1.0
    for reading in reversed(readings):
        if reading.load is None:
            continue
        before = float(done[bisect.bisect(times, reading.sent_at)] / max(done[-1], 1))
        if reading.is_check:
            found.append(Stretch(reading, before, 0.0))
        elif before < end:
            found.append(Stretch(reading, before, end - before))
            end = before
    return found[::-1] if done[-1] else []


def _read(run: StoredRun, orders: list[Order]) -> list[ControlReading]:
    if not orders:
        return []
    finished, measured = run.ledger.finished_orders(), defaultdict(list)
    for attempt in run.ledger.attempts():
        if attempt.measured:
            measured[attempt.order].append(attempt)
    calibrations = functools.cache(lambda: Calibrations.of(run))

    def load(order: Order, sent_at: float) -> Canary:
        sealed = run.ledger.parts(f"counts/{order.key}")
        parts: list[ZeroCounts] = [run.parts.read(*each) for each in sealed.items()]
        cells = np.concatenate([part["cells"] for part in parts], axis=1)
        zeros = np.concatenate([part["zeros"] for part in parts])
        if run.chip:
            labels = np.concatenate([part["qubits"] for part in parts])
            ones = np.concatenate([part["ones"] for part in parts])
            return PlaceCanary.of(cells, labels, zeros, ones, calibrations().chip(sent_at))
        right, shots = (np.bincount(cells[3], each).astype(float) for each in (zeros, cells[2]))
        return Canary(right, shots, order.expected_wrong)

    readings = []
    for order in orders:
        if order.key not in finished:
            readings.append(ControlReading(order.key, not order.is_canary, None))
        elif own := measured[order.key]:  # Or else it was dropped.
            times = min(each.sent_at for each in own), max(each.ended_at or 0 for each in own)
            loader = functools.partial(load, order, times[0])
            readings.append(ControlReading(order.key, not order.is_canary, loader, *times))
    return readings
