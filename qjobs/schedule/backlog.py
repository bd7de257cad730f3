"""What a run still has to do, derived from its orders and its attempts."""

import bisect
import functools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from qjobs.arrays import Ints
from qjobs.plan.batches import Batch, batches_of
from qjobs.plan.orders import Order, missing_counts
from qjobs.plan.pricing import Quote, quote_order, tasks_for
from qjobs.ranges import from_ranges
from qjobs.store import contents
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

    With a `need`, only the batches that bring its cells up to its shots, and the controls.
    """

    def __init__(self, run: StoredRun, new: Sequence[Order] = (), need: Order | None = None):
        self._run = run
        self._sharding = contents.sharding(run)
        self._orders = [*contents.orders(run), *new]
        self._new = set(new)
        self._need = need

    def batches(self, *, controls: bool) -> Iterator[Batch]:
        for order, earlier in self._unfinished():
            if (order.kind == "controls") == controls:
                yield from filter(self._wanted, batches_of(order, earlier, self._sharding))

    def unsent(self, task_limit: int | None = None) -> Quote:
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
                tasks = tasks_for(batch.circuits, task_limit) - tasks_for(left, task_limit)
                total += Quote(-gone, -tasks, -gone * batch.shots)
                if whole and not touched:
                    break
        return total

    def all_stored(self) -> bool:
        """Whether every circuit but the controls has its counts."""
        return all(
            sum(each.measured_count for each in self._run.ledger.attempts(batch.key))
            == batch.circuits
            for batch in self.batches(controls=False)
        )

    def _unfinished(self) -> Iterator[tuple[Order, list[Order]]]:
        finished = self._run.ledger.finished_orders()
        for index, order in enumerate(self._orders):
            if order.key not in finished and (order.kind == "controls" or index < self._enough):
                yield order, self._orders[:index]

    @functools.cached_property
    def _enough(self) -> int:
        """How many of the orders it takes to cover the need."""
        need, orders = self._need, self._orders
        if need is None:
            return len(orders)
        counts = range(len(orders))
        return bisect.bisect_left(counts, True, key=lambda n: not missing_counts(need, orders[:n]))

    def _wanted(self, batch: Batch) -> bool:
        if self._need is None or batch.kind == "controls":
            return True
        same_kind = batch.kind == self._need.kind
        return same_kind and bool(self._need.covers(batch.first, batch.second).any())
