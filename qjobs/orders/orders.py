"""Orders: these samples against those, to this precision.

A run is a list of orders. Each one owes only the shots that the orders before it did not ask for,
whether those are stored, in flight or still to be sent. So the batches of a run depend on its
orders alone, never on timing or on results, and every copy of a run derives the same ones.

A `drop` in the list withdraws whatever the orders before it still owed. It lists the cells that
were measured by then, and later orders subtract those instead.
"""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import Literal, NotRequired, Self, TypeAlias, TypedDict, cast

import numpy as np

from qjobs.arrays import Bools, Floats, Ints, State
from qjobs.digest import digest
from qjobs.ranges import from_ranges, to_ranges

Kind: TypeAlias = Literal["pairs", "bases", "controls", "drop"]

# Part of the stored format: batches are numbered tile by tile.
TILE = 512
# An exact value is stored as one shot that holds the probability.
EXACT_SHOTS = 1


class HeldDocument(TypedDict):
    kind: Kind
    shots: int
    starts: list[int]
    stops: list[int]


class OrderDocument(TypedDict):
    """An `Order` as the ledger stores it. Its ids are ranges, or lists if it is `listed`."""

    kind: Kind
    rows: str | list[int]
    columns: str | list[int]
    shots: int
    listed: bool
    diagonal: bool
    expected_wrong: float
    key: str
    before: NotRequired[str]
    held: NotRequired[list[HeldDocument]]


def cell_numbers(kind: Kind, first: Ints, second: Ints) -> Ints:
    """One number for each cell, such that cells which are measured in turn are consecutive."""
    major, minor = (second, first) if kind == "pairs" else (first, second)
    return (major.astype(np.int64) << 32) + minor


@dataclass(frozen=True, eq=False)
class HeldCells:
    """Cells that have `shots` each: those whose numbers are from a start up to before its stop."""

    kind: Kind
    shots: int
    starts: Ints
    stops: Ints

    def covers(self, first: Ints, second: Ints) -> Bools:
        numbers = cell_numbers(self.kind, first, second)
        span = np.searchsorted(self.starts, numbers, side="right") - 1
        covered: Bools = (span >= 0) & (numbers < self.stops[span])
        return covered

    @functools.cached_property
    def last_sample(self) -> int:
        return int((self.stops >> 32).max())

    def touches(self, tile: tuple[int, int]) -> bool:
        """Whether it may have cells in the tile."""
        return tile[1 if self.kind == "pairs" else 0] <= self.last_sample // TILE

    def order(self, shots: int) -> "Order":
        """The order that brings these cells to a total of `shots`."""
        numbers = np.concatenate(list(map(np.arange, self.starts, self.stops)))
        major, minor = np.divmod(numbers, 2**32)
        first, second = (minor, major) if self.kind == "pairs" else (major, minor)
        return Order(self.kind, first, second, shots, listed=True)

    def state(self) -> HeldDocument:
        starts, stops = self.starts.tolist(), self.stops.tolist()
        return HeldDocument(kind=self.kind, shots=self.shots, starts=starts, stops=stops)

    @classmethod
    def from_state(cls, state: HeldDocument) -> Self:
        return cls(state["kind"], state["shots"], *map(np.array, (state["starts"], state["stops"])))


@dataclass(frozen=True, eq=False)
class Order:
    """A request for a total of `shots` in each of a set of cells.

    A cell of `pairs` is two samples, the lower first. A cell of `bases` is a sample and an index
    into the plan's bases. A cell of `controls` is a serial number and a probe, which is 0 unless
    the run places its blocks.

    Attributes:
        rows, columns: Ascending ids; the order covers their product.
        listed: Cover (rows[k], columns[k]) for each k instead.
        diagonal: Whether `pairs` covers a sample against itself.
        expected_wrong: For controls, the rate of wrong answers that calibration predicts.
        key: Names the order's batches; see `keyed`.
        before: For controls that go in the middle of the work, the batch that they precede.
        held: For a drop, every cell that had been measured.
    """

    kind: Kind
    rows: Ints
    columns: Ints
    shots: int
    listed: bool = False
    diagonal: bool = False
    expected_wrong: float = 0.0
    key: str = ""
    before: str = ""
    held: tuple[HeldCells, ...] = ()

    @classmethod
    def drop(cls, held: Sequence[HeldCells]) -> Self:
        """The entry that withdraws all earlier orders, of which `held` is what came."""
        return cls("drop", np.arange(0), np.arange(0), 0, held=tuple(held))

    @property
    def is_canary(self) -> bool:
        """Whether these are controls that must pass before any other work is sent."""
        return self.kind == "controls" and not self.before

    def covers(self, first: Ints, second: Ints) -> Bools:
        """Which of the cells (first, second), broadcast together, this order asks for."""
        if self.listed:
            return np.isin((first << 32) + second, (self.rows << 32) + self.columns)
        covered: Bools = _among(first, self.rows) & _among(second, self.columns)
        if self.kind == "pairs":
            covered |= _among(first, self.columns) & _among(second, self.rows)
            covered &= first <= second if self.diagonal else first < second
        return covered

    def involves(self, samples: Ints, others: Ints | None = None) -> bool:
        """Whether it may cover a cell of one of `samples`, in a pair with one of any `others`."""

        def meets(ids: Ints | None, side: Ints) -> bool:
            return ids is None or bool(_among(side, ids).any())

        if self.kind != "pairs":
            return meets(samples, self.rows)
        sides = ((self.rows, self.columns), (self.columns, self.rows))
        return any(meets(samples, one) and meets(others, other) for one, other in sides)

    @functools.cached_property
    def last_sample(self) -> int:
        """The highest id among its samples."""
        later = self.columns if self.kind == "pairs" else self.rows
        return int(max(self.rows.max(initial=0), later.max(initial=0)))

    def size(self) -> int:
        """How many cells it covers."""
        if self.listed:
            return len(self.rows)
        cells = len(self.rows) * len(self.columns)
        if self.kind == "pairs":
            shared = int(_among(self.rows, self.columns).sum())
            cells -= shared * (shared - 1) // 2 + (0 if self.diagonal else shared)
        return cells

    def touches(self, tile: tuple[int, int]) -> bool:
        return tile in self.tiles

    @functools.cached_property
    def tiles(self) -> dict[tuple[int, int], None]:
        """The tiles that it touches, low sample ids first, so that a stopped run is usable."""
        rows, columns = (np.unique(ids // TILE).tolist() for ids in (self.rows, self.columns))
        if self.kind != "pairs":
            return dict.fromkeys((row, column) for row in rows for column in columns)
        touched = {(min(row, column), max(row, column)) for row in rows for column in columns}
        return dict.fromkeys(sorted(touched, key=lambda tile: tile[::-1]))

    def keyed(self, earlier: Sequence["Order"], angles: Floats) -> Self:
        """Name the order by its content, its samples and every order that it subtracts."""
        before = [order.key for order in earlier if order.kind in (self.kind, "drop")]
        if self.kind == "controls":
            return replace(self, key="c" + digest(before, self.size())[:11])
        if self.kind == "drop":
            return replace(self, key="d" + digest(before, self.state())[:11])
        content = digest(before, self.state(), angles[: self.last_sample + 1].tobytes())
        return replace(self, key=self.kind[0] + content[:11])

    def state(self) -> OrderDocument:
        rows, columns = (
            ids.tolist() if self.listed else to_ranges(ids) for ids in (self.rows, self.columns)
        )
        state = {field.name: getattr(self, field.name) for field in fields(self)}
        state |= {"rows": rows, "columns": columns}
        state["held"] = [cells.state() for cells in self.held]
        # An order's key is a digest of this, so the fields that few orders use are left out.
        kept = {key: item for key, item in state.items() if item or key not in ("before", "held")}
        return cast(OrderDocument, kept)

    @classmethod
    def from_state(cls, state: OrderDocument) -> Self:
        rows, columns = (
            _ids(ids) if isinstance(ids, str) else np.array(ids)
            for ids in (state["rows"], state["columns"])
        )
        held = tuple(map(HeldCells.from_state, state.get("held", ())))
        values: State = {**state, "rows": rows, "columns": columns, "held": held}
        return cls(**values)


def missing_cells(order: Order, earlier: Sequence[Order]) -> Iterator[tuple[int, Ints, Ints]]:
    """Yield (shots owed, first, second) for the cells that earlier orders leave short."""
    rivals, is_pairs = _rivals(order, earlier), order.kind == "pairs"
    sides = [np.unique(order.rows), np.unique(order.columns)]
    if is_pairs:
        sides = [np.union1d(*sides)] * 2
    for tile in order.tiles:
        first, second = (
            ids[slice(*np.searchsorted(ids, [at * TILE, (at + 1) * TILE]))]
            for ids, at in zip(sides, tile, strict=True)
        )
        # Pairs go sample by sample, each against all those before it.
        grid = (first[None, :], second[:, None]) if is_pairs else (first[:, None], second[None, :])
        for held, level in _levels(order, rivals, tile, grid):
            if held < order.shots:
                first_ids, second_ids = (np.broadcast_to(ids, level.shape)[level] for ids in grid)
                yield order.shots - held, first_ids, second_ids


def _levels(
    order: Order, rivals: list[Order | HeldCells], tile: tuple[int, int], grid: tuple[Ints, Ints]
) -> Iterator[tuple[int, Bools]]:
    """The order's cells in a tile, by the first rival that covers them, after that one's shots."""
    samples, left = grid[1 if order.kind == "pairs" else 0][:, 0], order.covers(*grid)
    unseen = iter(rivals)
    while len(open_samples := samples[left.any(axis=1)]):
        # Most rivals of a prediction are earlier ones, which end before its samples begin.
        lowest = int(open_samples[0])
        reaching = (each for each in unseen if each.last_sample >= lowest and each.touches(tile))
        if (rival := next(reaching, None)) is None:
            yield 0, left
            return
        if (level := left & rival.covers(*grid)).any():
            yield rival.shots, level
            left = left & ~level


def missing_counts(order: Order, earlier: Sequence[Order]) -> dict[int, int]:
    """How many cells are owed each number of shots."""
    if not _rivals(order, earlier):
        return {order.shots: order.size()} if order.size() else {}
    counts: dict[int, int] = {}
    for owed, first, _ in missing_cells(order, earlier):
        counts[owed] = counts.get(owed, 0) + len(first)
    return counts


def first_live(orders: Sequence[Order]) -> int:
    """The index of the last drop, or 0. Nothing is owed for the orders before it."""
    return max((at for at, order in enumerate(orders) if order.kind == "drop"), default=0)


def _rivals(order: Order, earlier: Sequence[Order]) -> list[Order | HeldCells]:
    """What earlier orders ask for or left of the same kind of cell, the most precise first."""
    if order.kind == "controls":
        return []
    rivals: list[Order | HeldCells] = []
    for other in earlier[first_live(earlier) :]:
        rivals += [other, *other.held]
    same_kind = [rival for rival in rivals if rival.kind == order.kind]
    return sorted(same_kind, key=lambda rival: -rival.shots)


def _ids(ranges: str) -> Ints:
    """`from_ranges`. The orders of one model's predictions differ only in their last range."""
    head, _, last = ranges.rpartition(".")
    return np.concatenate([_remembered_ids(head), from_ranges(last)])


_remembered_ids = functools.lru_cache(maxsize=16)(from_ranges)


def _among(ids: Ints, members: Ints) -> Bools:
    return np.isin(ids, members, kind="table")
