"""Which cells a run has shots for, from its ledger alone."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from qjobs.arrays import Ints
from qjobs.orders.batches import Batch, batches_of
from qjobs.orders.orders import HeldCells, Kind, Order, cell_numbers, missing_counts
from qjobs.ranges import from_ranges
from qjobs.store.ledger import Attempt
from qjobs.store.run import StoredRun


def batches_tried(run: StoredRun, attempts: list[Attempt]) -> Iterator[tuple[Batch, list[Attempt]]]:
    """The batches of these attempts, each with those of them that belong to it."""
    by_order: dict[str, dict[str, list[Attempt]]] = defaultdict(lambda: defaultdict(list))
    for attempt in attempts:
        by_order[attempt.order][attempt.batch].append(attempt)
    orders, sharding = run.orders(), run.sharding
    for index, order in enumerate(orders):
        left, batches = by_order[order.key], batches_of(order, orders[:index], sharding)
        while left:  # Stops early, since an order may be huge and barely begun.
            batch = next(batches)
            if own := left.pop(batch.key, None):
                yield batch, own


def holdings(run: StoredRun) -> Order:
    """The drop that lists every measured cell, with the shots that were asked for in it."""
    spans: dict[Kind, list[Ints]] = defaultdict(list)
    measured = [attempt for attempt in run.ledger.attempts() if attempt.measured]
    for batch, attempts in batches_tried(run, measured):
        if batch.kind != "controls":
            part = batch.only(np.unique(from_ranges(".".join(each.measured for each in attempts))))
            numbers = np.sort(cell_numbers(batch.kind, part.first, part.second))
            is_break = np.diff(numbers) != 1
            starts, stops = numbers[np.r_[True, is_break]], numbers[np.r_[is_break, True]] + 1
            spans[batch.kind].append(np.stack([starts, stops, np.full_like(starts, batch.shots)]))
    return Order.drop(
        [cells for kind, each in spans.items() for cells in _summed(kind, *np.hstack(each))]
    )


def fewest_shots(order: Order, held: Order) -> int:
    """The least shots in any of the order's cells that has some, and at most the order's."""
    short_by = [owed for owed in missing_counts(order, [held]) if owed < order.shots]
    return order.shots - max(short_by, default=0)


def _summed(kind: Kind, starts: Ints, stops: Ints, shots: Ints) -> Iterator[HeldCells]:
    """Add up spans that may overlap, and group the cells by their total of shots."""
    edges, where = np.unique(np.r_[starts, stops], return_inverse=True)
    steps = np.bincount(where, np.r_[shots, -shots]).astype(np.int64)
    edges, totals = edges[steps != 0], np.cumsum(steps[steps != 0])
    for total in np.unique(totals[totals > 0]).tolist():
        at = np.flatnonzero(totals == total)
        yield HeldCells(kind, total, edges[at], edges[at + 1])
