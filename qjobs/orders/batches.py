"""Cutting orders into batches, lazily and the same way every time."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from qjobs.arrays import Ints
from qjobs.orders.orders import Kind, Order, missing_cells
from qjobs.orders.plan import Sharding


@dataclass(frozen=True, eq=False)
class Batch:
    """Circuits that are sent together. Cell k is in circuit k // pack, at slot k % pack."""

    key: str
    kind: Kind
    first: Ints
    second: Ints
    shots: int
    pack: int

    @property
    def circuits(self) -> int:
        return math.ceil(len(self.first) / self.pack)

    @property
    def slots(self) -> Ints:
        return np.arange(len(self.first)) % self.pack

    def only(self, circuits: Ints) -> Self:
        """The part of the batch in these circuits, given in ascending order."""
        if len(circuits) == self.circuits:
            return self
        cells = (circuits[:, None] * self.pack + np.arange(self.pack)).ravel()
        cells = cells[cells < len(self.first)]
        return replace(self, first=self.first[cells], second=self.second[cells])


def batches_of(order: Order, earlier: Sequence[Order], sharding: Sharding) -> Iterator[Batch]:
    """Yield the batches that `order` adds to a run that holds the `earlier` orders."""
    for index, (shots, (first, second)) in enumerate(_filled(order, earlier, sharding)):
        yield Batch(f"{order.key}-{index}", order.kind, first, second, shots, sharding.pack)


def _filled(
    order: Order, earlier: Sequence[Order], sharding: Sharding
) -> Iterator[tuple[int, tuple[Ints, Ints]]]:
    # Cells left over from one tile wait for the next, because a half-empty circuit costs as much.
    waiting: dict[tuple[int, int, int], tuple[Ints, Ints]] = {}
    for owed, *cells in missing_cells(order, earlier):
        for number, shots in enumerate(sharding.rounds(owed)):
            first, second = cells
            if left := waiting.pop((owed, number, shots), None):
                first, second = np.concatenate([left, cells], axis=1)
            circuits = sharding.circuits_per_batch(shots)
            size = circuits * sharding.pack if circuits else len(first)
            ends = range(0, len(first) + 1, size)
            for start, stop in itertools.pairwise(ends):
                yield shots, (first[start:stop], second[start:stop])
            if ends[-1] < len(first):
                waiting[owed, number, shots] = (first[ends[-1] :], second[ends[-1] :])
    for (_, _, shots), left in waiting.items():
        yield shots, left
