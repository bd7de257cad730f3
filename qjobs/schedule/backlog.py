"""What a run still has to do, derived from its orders and its attempts."""

import bisect
import functools
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from qjobs.arrays import Ints
from qjobs.orders.batches import Batch, batches_of
from qjobs.orders.orders import Order, first_live, missing_counts
from qjobs.orders.pricing import Quote, TaskLimit, quote_order, tasks_for
from qjobs.ranges import from_ranges
from qjobs.store.ledger import Attempt
from qjobs.store.run import StoredRun


def unsent_circuits(batch: Batch, attempts: Iterable[Attempt]) -> Ints:
    """The circuits that are neither measured nor in flight."""
    unsent = np.ones(batch.circuits, bool)
    for attempt in attempts:
        in_flight = attempt.open or attempt.state == "foreign"
        unsent[from_ranges(attempt.circuits if in_flight else attempt.measured)] = False
    return np.flatnonzero(unsent)


class Backlog:
    """The unfinished batches of a run with `new` orders added.

    With a `need`, only the batches that bring its cells up to its shots, and their controls.
    """

    def __init__(self, run: StoredRun, new: Sequence[Order] = (), need: Order | None = None):
        self._run = run
        self._sharding = run.sharding
        self._orders = [*run.orders(), *new]
        self._new = set(new)
        self._need = need

    @classmethod
    def if_ordered(cls, run: StoredRun, need: Order) -> "Backlog":
        """What `need` would still take, were it placed now."""
        return cls(run, [replace(need, key="unplaced")], need)

    def canary(self) -> Iterator[Batch]:
        """The controls that must pass before anything else is sent."""
        return self._batches(lambda order: order.is_canary)

    def measurements(self) -> Iterator[Batch]:
        """Every batch but the controls."""
        return self._batches(lambda order: order.kind != "controls")

    def batches(self) -> Iterator[Batch]:
        """All that follows the canary, with each check just before the batch that it names."""
        checks: dict[str, list[Batch]] = defaultdict(list)
        for order, earlier in self._unfinished():
            if order.before:
                checks[order.before] += batches_of(order, earlier, self._sharding)
        for batch in self.measurements():
            yield from checks.pop(batch.key, ())
            yield batch
        yield from itertools.chain.from_iterable(checks.values())

    def unsent(self, task_limit: TaskLimit | None = None) -> Quote:
        """The work that is neither done nor in flight."""
        tried = defaultdict(list)
        for attempt in self._run.ledger.attempts():
            tried[attempt.batch].append(attempt)
        total = Quote()
        for order, earlier in self._unfinished():
            total += quote_order(order, earlier, self._sharding, task_limit)
            touched = {key for key in tried if key.startswith(order.key)}
            whole = self._need is None or order in self._new
            # The walk ends with the last batch that was tried, so a huge plan is priced at once.
            for batch in batches_of(order, earlier, self._sharding) if touched or not whole else ():
                touched.discard(batch.key)
                left = len(unsent_circuits(batch, tried.get(batch.key, ()))) * self._wanted(batch)
                gone = batch.circuits - left
                most = task_limit(batch.shots) if task_limit else None
                tasks = tasks_for(batch.circuits, most) - tasks_for(left, most)
                total += Quote(-gone, -tasks, -gone * batch.shots)
                if whole and not touched:
                    break
        return total

    def all_stored(self) -> bool:
        """Whether every circuit but the controls has its counts."""
        return all(
            sum(each.measured_count for each in self._run.ledger.attempts(batch.key))
            == batch.circuits
            for batch in self.measurements()
        )

    def _batches(self, is_chosen: Callable[[Order], bool]) -> Iterator[Batch]:
        for order, earlier in self._unfinished(is_chosen):
            yield from filter(self._wanted, batches_of(order, earlier, self._sharding))

    def _unfinished(
        self, is_chosen: Callable[[Order], bool] = lambda order: True
    ) -> Iterator[tuple[Order, list[Order]]]:
        finished = self._run.ledger.finished_orders()
        for index, order in enumerate(self._orders):
            if order.key not in finished and is_chosen(order) and self._serves_need(index):
                yield order, self._orders[:index]

    def _serves_need(self, index: int) -> bool:
        order = self._orders[index]
        if self._need is None or order.is_canary:
            return True
        return order.before in self._needed_batches if order.before else index < self._enough

    @functools.cached_property
    def _needed_batches(self) -> set[str]:
        return {batch.key for batch in self.measurements()}

    @functools.cached_property
    def _enough(self) -> int:
        """How many of the orders it takes to cover the need."""
        need, orders = self._need, self._orders
        assert need is not None
        least = min(first_live(orders) + 1, len(orders))

        def is_covered(count: int) -> bool:
            return not missing_counts(need, orders[:count])

        if least < len(orders) and not is_covered(len(orders) - 1):
            return len(orders)  # As usual, the need is the last order.
        return bisect.bisect_left(range(len(orders)), True, least, key=is_covered)

    def _wanted(self, batch: Batch) -> bool:
        if self._need is None or batch.kind == "controls":
            return True
        same_kind = batch.kind == self._need.kind
        return same_kind and bool(self._need.covers(batch.first, batch.second).any())
