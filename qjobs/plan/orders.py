"""Orders: these samples against those, to this precision.

A run is a list of orders. Each one owes only the shots that the orders before it did not ask for,
whether those are stored, in flight or still to be sent. So the batches of a run depend on its
orders alone, never on timing or on results, and every copy of a run derives the same ones.
"""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Literal, Self, TypeAlias

import numpy as np

from qjobs.arrays import Bools, Floats, Ints, State
from qjobs.digest import digest
from qjobs.plan.plan import Plan
from qjobs.ranges import from_ranges, to_ranges

Kind: TypeAlias = Literal["pairs", "bases", "controls"]

# Part of the stored format: batches are numbered tile by tile.
TILE = 512
# An exact value is stored as one shot that holds the probability.
EXACT_SHOTS = 1


@dataclass(frozen=True, eq=False)
class Order:
    """A request for a total of `shots` in each of a set of cells.

    A cell of `pairs` is two samples, the lower first. A cell of `bases` is a sample and an index
    into the plan's bases. A cell of `controls` is a serial number and 0.

    Attributes:
        rows, columns: Ascending ids; the order covers their product.
        listed: Cover (rows[k], columns[k]) for each k instead, where rows[k] < columns[k].
        diagonal: Whether `pairs` covers a sample against itself.
        expected_wrong: For controls, the rate of wrong answers that calibration predicts.
        key: Names the order's batches; see `keyed`.
    """

    kind: Kind
    rows: Ints
    columns: Ints
    shots: int
    listed: bool = False
    diagonal: bool = False
    expected_wrong: float = 0.0
    key: str = ""

    def covers(self, first: Ints, second: Ints) -> Bools:
        """Which of the cells (first, second), broadcast together, this order asks for."""
        covered: Bools
        if self.listed:
            return np.isin((first << 32) + second, (self.rows << 32) + self.columns)
        covered = _among(first, self.rows) & _among(second, self.columns)
        if self.kind == "pairs":
            covered |= _among(first, self.columns) & _among(second, self.rows)
            covered &= first <= second if self.diagonal else first < second
        return covered

    def size(self) -> int:
        """How many cells it covers."""
        if self.listed:
            return len(self.rows)
        cells = len(self.rows) * len(self.columns)
        if self.kind == "pairs":
            shared = int(_among(self.rows, self.columns).sum())
            cells -= shared * (shared - 1) // 2 + (0 if self.diagonal else shared)
        return cells

    def tiles(self) -> list[tuple[int, int]]:
        """The tiles that it touches, low sample ids first, so that a stopped run is usable."""
        rows, columns = (np.unique(ids // TILE).tolist() for ids in (self.rows, self.columns))
        if self.kind != "pairs":
            return [(row, column) for row in rows for column in columns]
        touched = {(min(row, column), max(row, column)) for row in rows for column in columns}
        return sorted(touched, key=lambda tile: tile[::-1])

    def keyed(self, earlier: Sequence["Order"], angles: Floats) -> Self:
        """Name the order by its content, its samples and every order that it subtracts."""
        before = [order.key for order in earlier if order.kind == self.kind]
        if self.kind == "controls":
            return replace(self, key="c" + digest(before, self.size())[:11])
        highest = max(self.rows.max(), self.columns.max() if self.kind == "pairs" else 0)
        content = digest(before, self.state(), angles[: highest + 1].tobytes())
        return replace(self, key=self.kind[0] + content[:11])

    def state(self) -> State:
        rows, columns = (
            ids.tolist() if self.listed else to_ranges(ids) for ids in (self.rows, self.columns)
        )
        return asdict(self) | {"rows": rows, "columns": columns}

    @classmethod
    def from_state(cls, state: State) -> Self:
        read = np.array if state["listed"] else from_ranges
        ids: State = {key: read(state[key]) for key in ("rows", "columns")}
        return cls(**state | ids)


def order_for(plan: Plan, shots: int | None, samples: Ints, against: Ints) -> Order:
    """What `plan` must measure to give the kernel of `samples` against those in `against`."""
    total = EXACT_SHOTS if shots is None else shots
    if plan.strategy == "pairs":
        return Order("pairs", np.unique(samples), np.unique(against), total, diagonal=plan.diagonal)
    everyone = np.union1d(samples, against)
    if plan.strategy == "landmarks":
        landmarks = np.unique(plan.landmarks)
        return Order(
            "pairs", np.union1d(everyone, landmarks), landmarks, total, False, plan.diagonal
        )
    return Order("bases", everyone, np.arange(len(plan.bases)), total)


def check_order(plan: Plan, shots: int | None, train: Ints, seed: int) -> Order:
    """Random training pairs, measured directly to check the kernel from fitted states."""
    possible = len(train) * (len(train) - 1) // 2
    picks = np.sort(np.random.default_rng(seed).choice(possible, plan.check_pairs, replace=False))
    second = ((1 + np.sqrt(1 + 8 * picks)) // 2).astype(np.int64)
    first = picks - second * (second - 1) // 2
    return Order("pairs", train[first], train[second], shots or EXACT_SHOTS, listed=True)


def missing_cells(order: Order, earlier: Sequence[Order]) -> Iterator[tuple[int, Ints, Ints]]:
    """Yield (shots owed, first, second) for the cells that earlier orders leave short."""
    rivals = [(rival, set(rival.tiles())) for rival in _rivals(order, earlier)]
    # Pairs go sample by sample, each against all those before it.
    by_column = order.kind == "pairs"
    highest = max(order.rows.max(initial=0), order.columns.max(initial=0))
    for tile in order.tiles():
        first, second = (np.arange(at * TILE, min((at + 1) * TILE, highest + 1)) for at in tile)
        grid = (first[None, :], second[:, None]) if by_column else (first[:, None], second[None, :])
        wanted = order.covers(*grid)
        touching = [rival for rival, tiles in rivals if tile in tiles]
        for rival in [*touching, None]:
            held = rival.shots if rival else 0
            level = wanted & rival.covers(*grid) if rival else wanted
            if held < order.shots and level.any():
                first_ids, second_ids = (np.broadcast_to(ids, level.shape)[level] for ids in grid)
                yield order.shots - held, first_ids, second_ids
            wanted = wanted & ~level


def missing_counts(order: Order, earlier: Sequence[Order]) -> dict[int, int]:
    """How many cells are owed each number of shots."""
    if not _rivals(order, earlier):
        return {order.shots: order.size()} if order.size() else {}
    counts: dict[int, int] = {}
    for owed, first, _ in missing_cells(order, earlier):
        counts[owed] = counts.get(owed, 0) + len(first)
    return counts


def _rivals(order: Order, earlier: Sequence[Order]) -> list[Order]:
    """The earlier orders that may cover the same cells, the most precise first."""
    if order.kind == "controls":
        return []
    same_kind = [other for other in earlier if other.kind == order.kind]
    return sorted(same_kind, key=lambda other: -other.shots)


def _among(ids: Ints, members: Ints) -> Bools:
    return np.isin(ids, members, kind="table")
