"""What a run still has to do, derived from its orders and its attempts."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from qjobs.arrays import Ints
from qjobs.plan.batches import Batch, batches_of
from qjobs.plan.orders import Order
from qjobs.plan.pricing import Quote, quote_order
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

    With a `need`, batches of earlier orders are left out unless they hold one of its cells.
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

    def unsent(self) -> Quote:
        """The work that is neither done nor in flight."""
        tried = defaultdict(list)
        for attempt in self._run.ledger.attempts():
            tried[attempt.batch].append(attempt)
        total = Quote()
        for order, earlier in self._unfinished():
            total += quote_order(order, earlier, self._sharding)
            touched = {key for key in tried if key.startswith(order.key)}
            whole = self._need is None or order in self._new
            # The walk ends with the last batch that was tried, so a huge plan is priced at once.
            for batch in batches_of(order, earlier, self._sharding):
                if whole and not touched:
                    break
                touched.discard(batch.key)
                left = len(unsent_circuits(batch, tried.get(batch.key, ()))) * self._wanted(batch)
                gone = batch.circuits - left
                total += Quote(-gone, -(left == 0), -gone * batch.shots)
        return total

    def _unfinished(self) -> Iterator[tuple[Order, list[Order]]]:
        finished = self._run.ledger.finished_orders()
        for index, order in enumerate(self._orders):
            if order.key not in finished:
                yield order, self._orders[:index]

    def _wanted(self, batch: Batch) -> bool:
        if self._need is None or batch.kind == "controls":
            return True
        same_kind = batch.kind == self._need.kind
        return same_kind and bool(self._need.covers(batch.first, batch.second).any())
