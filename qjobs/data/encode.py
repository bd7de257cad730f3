"""Turns columns into a matrix of numbers: categories one-hot, gaps filled."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Self

import numpy as np

from qjobs import limits
from qjobs.arrays import Bools, Floats, State
from qjobs.data.columns import Column, read_column
from qjobs.data.table import TABLE_CELLS, Table
from qjobs.text import counted, listing


@dataclass(frozen=True)
class Encoding:
    """What the training rows say about one column.

    Attributes:
        fill: The median, or the index of the commonest category.
        categories: Those met in training. Any other encodes as all zeros.
        date_order, unit, decimal: The column's `notation`.
    """

    name: str
    kind: str
    fill: float
    categories: tuple[str, ...] = ()
    date_order: str | None = None
    unit: str | None = None
    decimal: str | None = None

    @classmethod
    def fit(cls, column: Column) -> Self:
        if column.kind != "category":
            median = float(np.median(column.known))
            return cls(column.name, column.kind, median, (), **column.notation)
        codes, counts = np.unique(column.known.astype(int), return_counts=True)
        what, advice = f"categories in {column.name!r}", "Leave the column out with --drop."
        limits.require_at_most(len(codes), limits.CATEGORIES, what, advice)
        categories = tuple(column.labels[code] for code in codes)
        return cls(column.name, column.kind, float(counts.argmax()), categories)

    def read(self, table: Table) -> Column:
        """This column of another table, read as it was in training."""
        if table.is_sparse and table.find(self.name) is None:
            return Column(self.name, self.kind, np.zeros(len(table)), ("0",))
        notation = {"date_order": self.date_order, "unit": self.unit, "decimal": self.decimal}
        column = read_column(table, table.index(self.name, "the run"), self.kind, **notation)
        return replace(column, name=self.name)

    @property
    def width(self) -> int:
        return len(self.categories) or 1

    def state(self) -> State:
        return asdict(self) | {"categories": list(self.categories)}

    @classmethod
    def from_state(cls, state: State) -> Self:
        return replace(cls(**state), categories=tuple(state["categories"]))


def coded(encodings: Sequence[Encoding], columns: Sequence[Column]) -> list[Floats]:
    """Each column's numbers, or indices of training categories (-1 if new); NaN where missing."""
    return [
        column.codes(encoding.categories, -1) if encoding.categories else column.values
        for encoding, column in zip(encodings, columns, strict=True)
    ]


def expand(encodings: Sequence[Encoding], columns: Sequence[Floats]) -> tuple[Floats, Bools]:
    """The (rows, encoded width) matrix of `coded` columns, and where a number was filled in."""
    shape = len(columns[0]), sum(encoding.width for encoding in encodings)
    advice = "Use fewer rows, or --drop columns with many categories."
    limits.require_at_most(shape[0] * shape[1], TABLE_CELLS, "encoded values", advice)
    matrix, gaps = np.zeros(shape, order="F"), np.zeros(shape, dtype=bool, order="F")
    start = 0
    for encoding, values in zip(encodings, columns, strict=True):
        if encoding.categories:
            codes = np.nan_to_num(values, nan=encoding.fill)
            seen = np.flatnonzero(codes >= 0)
            matrix[seen, start + codes[seen].astype(int)] = 1
        else:
            gaps[:, start] = np.isnan(values)
            matrix[:, start] = np.where(gaps[:, start], encoding.fill, values)
        start += encoding.width
    return matrix, gaps


def encoding_notes(
    encodings: Sequence[Encoding], columns: Sequence[Column], *, stochastic: bool
) -> list[str]:
    """Say which values were missing, and which categories training never met."""
    notes = []
    missing: dict[str, dict[str, int]] = {}
    for encoding, column in zip(encodings, columns, strict=True):
        way = "stochastic regression" if stochastic else "the training median"
        if encoding.categories:
            way = "the commonest training category"
            new = np.unique(column.values[column.codes(encoding.categories, -1) < 0])
            if len(new):
                labels = listing((column.labels[int(code)] for code in new), 8)
                notes.append(f"Not among the training categories of {column.name!r}: {labels}.")
        if count := int(np.isnan(column.values).sum()):
            missing.setdefault(way, {})[column.name] = count
    for way, counts in missing.items():
        total = counted(sum(counts.values()), "missing value")
        notes.append(f"Filled {total} by {way}, in {listing(counts)}.")
    return notes
