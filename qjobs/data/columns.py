"""Interprets one column's cells as numbers, dates or categories."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from qjobs.arrays import Array, Floats, Ints
from qjobs.data import dates
from qjobs.data.spelling import (
    MISSING,
    clean,
    decimal_mark,
    fold_label,
    parse_number,
    resembles_number,
    spell_number,
)
from qjobs.data.table import Table

_LARGEST = 1e100  # Sums of squares must not overflow.
_KIND_EVIDENCE = 1_000  # Cells sampled to decide a column's kind: plenty for a majority.


@dataclass(frozen=True, eq=False)
class Column:
    """A column's cleaned values.

    Attributes:
        kind: "number", "date" or "category".
        values: (rows,) numbers, days since 1970, or indices into `labels`; NaN where missing.
        labels: Each category's commonest spelling, in natural order.
        date_order: "day-first" or "month-first", where the dates needed one.
    """

    name: str
    kind: str
    values: Floats
    labels: tuple[str, ...] = ()
    date_order: str | None = None

    @property
    def known(self) -> Floats:
        """The values that are not missing."""
        return self.values[~np.isnan(self.values)]

    def take(self, rows: Array) -> Self:
        return replace(self, values=self.values[rows])

    def mapped(self, per_label: list[float]) -> Floats:
        """Replace each category by its number in `per_label`. Missing stays NaN."""
        return np.take([*per_label, np.nan], np.nan_to_num(self.values, nan=-1).astype(int))

    def codes(self, labels: tuple[str, ...], unseen: float = np.nan) -> Floats:
        """Each row's index in `labels`, or `unseen`."""
        index = {fold_label(label): code for code, label in enumerate(labels)}
        return self.mapped([index.get(fold_label(label), unseen) for label in self.labels])


def read_column(
    table: Table, index: int, kind: str | None = None, date_order: str | None = None
) -> Column:
    """Read a column as `kind`, by default the kind that most of its cells have.

    `date_order` reads 01/02/2024 when neither the column nor the user says how. A cell of a
    numeric or date column that is neither that nor missing raises `InputError`.
    """
    name, cells = table.headers[index], table.cells[index]
    kind = kind or _usual_kind(table, index)
    if kind == "category":
        return _read_categories(table, index)
    if kind == "date":
        return _read_dates(table, index, date_order)
    values = _plain_numbers(cells, table.decimal)
    if values is None:
        texts, which = _distinct(cells)
        decimal = table.decimal or _own_decimal_mark(texts)
        numbers = [parse_number(text, decimal) for text in texts]
        unread = np.array([number is None for number in numbers])[which]
        table.refuse_cells(index, unread, _why_no_number(decimal, texts[which[unread.argmax()]]))
        values = np.array(numbers, dtype=np.float64)[which]
    advice = f"Numbers must be finite and within ±{_LARGEST:g}: correct it or leave it blank."
    table.refuse_cells(index, np.abs(values) > _LARGEST, advice)
    return Column(name, kind, values + 0.0)  # Adding zero turns -0 into 0.


def _usual_kind(table: Table, index: int) -> str:
    """The commonest kind among the cells, so that one bad cell changes nothing."""
    cells = table.cells[index]
    if cells.dtype.kind == "f":
        return "number"
    filled = np.flatnonzero(cells.astype(bool))
    sample = cells[filled[:: 1 + len(filled) // _KIND_EVIDENCE]]
    if _plain_numbers(sample, ".") is not None:
        return "number"
    votes = Counter[str]()
    for cell, count in Counter(sample.tolist()).items():
        text = clean(cell)
        if dates.resembles_date(text):
            votes["date"] += count
        elif resembles_number(text):
            votes["number"] += count
        elif parse_number(text) is None:
            votes["category"] += count
    return max(("number", "date", "category"), key=lambda kind: votes[kind])


def spell_label(text: str, decimal: str | None = ".") -> str:
    """A clean label, with 1, 1.0 and +1 all spelled alike."""
    number = parse_number(text, decimal)
    return spell_number(number) if number is not None and abs(number) < 2**53 else text


def _plain_numbers(cells: Array, decimal: str | None) -> Floats | None:
    if cells.dtype.kind == "f":
        return cells
    # Python reads 1_2 as twelve.
    if decimal != "," and "_" not in "".join(cells.tolist()):
        with suppress(ValueError), np.errstate(over="ignore"):
            return cells.astype(np.float64)
    return None


def _distinct(cells: Array) -> tuple[list[str], Ints]:
    """The distinct cells as clean text, and which of them each row holds."""
    if cells.dtype.kind == "f":
        numbers, inverse = np.unique(cells, return_inverse=True)
        return [spell_number(number) for number in numbers], inverse
    seen: dict[str, int] = {}
    which = np.array([seen.setdefault(cell, len(seen)) for cell in cells.tolist()])
    return [clean(cell) for cell in seen], which


def _read_categories(table: Table, index: int) -> Column:
    texts, which = _distinct(table.cells[index])
    spelled = [None if text in MISSING else spell_label(text, table.decimal) for text in texts]
    uses = Counter[str]()
    for label, count in zip(spelled, np.bincount(which).tolist(), strict=True):
        if label is not None:
            uses[label] += count
    commonest: dict[str, str] = {}
    for label in sorted(uses, key=lambda label: (-uses[label], label)):
        commonest.setdefault(fold_label(label), label)
    order = sorted(commonest)
    with suppress(ValueError):
        order = sorted(order, key=float)
    code = {folded: position for position, folded in enumerate(order)}
    values = np.array([np.nan if s is None else code[fold_label(s)] for s in spelled], dtype=float)
    labels = tuple(commonest[folded] for folded in order)
    return Column(table.headers[index], "category", values[which], labels)


def _read_dates(table: Table, index: int, fallback: str | None) -> Column:
    texts, which = _distinct(table.cells[index])
    order = table.dates or dates.evident_order(texts) or fallback
    if order is None:
        advice = "Pass --dates day-first or --dates month-first to say which date that is."
        unsure = np.array([dates.is_ambiguous(text) for text in texts])
        table.refuse_cells(index, unsure[which], advice)
    days = dates.parse_dates(texts, order)
    unread = np.isnan(days) & np.array([text not in MISSING for text in texts])
    advice = f"That is not a {order or 'valid'} date: correct it, or --drop the column."
    table.refuse_cells(index, unread[which], advice)
    return Column(table.headers[index], "date", days[which], date_order=order)


def _own_decimal_mark(texts: list[str]) -> str | None:
    # A workbook's true numbers arrive spelled with points, which must not pass for thousands.
    has_points = any("." in text and "," not in text for text in texts)
    mark = decimal_mark(texts)
    return None if mark == "," and has_points else mark


def _why_no_number(decimal: str | None, text: str) -> str:
    if any(parse_number(text, mark) is not None for mark in ".,"):
        if decimal is None:
            return "Pass --decimal , if the comma marks decimals, or --decimal . if thousands."
        return f"The table's decimal mark is {decimal!r}: correct the cell, or set --decimal."
    return (
        "The column needs plain numbers: correct the cell or leave it blank. "
        "If the column holds labels, name it with --categorical."
    )
