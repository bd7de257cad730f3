import itertools
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qjobs.orders import orders
from qjobs.orders.batches import batches_of
from qjobs.orders.orders import Order
from qjobs.orders.plan import Plan, Sharding
from qjobs.orders.pricing import Quote, quote_order
from qjobs.ranges import from_ranges, to_ranges
from qjobs.strategies import strategy_named

ids = st.sets(st.integers(0, 11), min_size=1).map(lambda chosen: np.array(sorted(chosen)))
some_order = st.builds(
    Order, st.sampled_from(["pairs", "bases"]), ids, ids, st.integers(1, 12), diagonal=st.booleans()
)
some_sharding = st.builds(
    Sharding, st.integers(1, 4), st.integers(3, 12), st.integers(1, 5), st.integers(5, 40)
)


def cells_of(order):
    product = set(itertools.product(order.rows.tolist(), order.columns.tolist()))
    if order.kind == "bases":
        return product
    return {(min(cell), max(cell)) for cell in product if order.diagonal or cell[0] != cell[1]}


@given(st.lists(some_order, min_size=1, max_size=4), some_sharding)
def test_every_cell_gets_its_highest_request_once_and_the_quote_is_the_work(placed, sharding):
    wanted, taken = Counter(), Counter()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(orders, "TILE", 5)
        for index, order in enumerate(placed):
            wanted |= Counter({(order.kind, *cell): order.shots for cell in cells_of(order)})
            work = Quote()
            for batch in batches_of(order, placed[:index], sharding):
                assert batch.shots <= sharding.max_shots
                assert batch.circuits <= sharding.max_circuits
                work += Quote(batch.circuits, 1, batch.circuits * batch.shots)
                for cell in zip(batch.first.tolist(), batch.second.tolist(), strict=True):
                    taken[order.kind, *cell] += batch.shots
            assert work == quote_order(order, placed[:index], sharding)
    assert taken == wanted


@given(st.sets(st.integers(0, 99)))
def test_ranges_round_trip_and_fit_in_a_tag(numbers):
    text = to_ranges(np.array(sorted(numbers), int))
    assert from_ranges(text).tolist() == sorted(numbers)
    assert len(text) <= 200


def test_checked_pairs_are_distinct_and_can_be_all_of_them():
    train = np.array([1, 4, 600, 700, 1300])
    plan = Plan("states", 100, check_pairs=10)
    (order,) = strategy_named("states").extra_orders(plan, train, seed=0)
    (batch,) = batches_of(Order.from_state(order.state()), [], Sharding(1, 100, 50))
    cells = zip(batch.first.tolist(), batch.second.tolist(), strict=True)
    assert sorted(cells) == list(itertools.combinations(train.tolist(), 2))
