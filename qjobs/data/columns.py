"""Interprets one column's cells as numbers, dates or categories."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field, replace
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
    split_unit,
)
from qjobs.data.table import Table, plain_numbers

_LARGEST = 1e100  # Sums of squares must not overflow.
_KIND_EVIDENCE = 1_000  # Cells sampled to decide a column's kind: plenty for a majority.
_POINT_CURRENCIES = ("$", "£", "¥", "₹")  # After these, 1,200 is twelve hundred.


@dataclass(frozen=True, eq=False)
class Column:
    """A column's cleaned values.

    Attributes:
        kind: "number", "date" or "category".
        values: (rows,) numbers, days since 1970, or indices into `labels`; NaN where missing.
        labels: Each category's commonest spelling, in natural order.
        notation: What else it takes to read more such cells, as keywords of `read_column`.
    """

    name: str
    kind: str
    values: Floats
    labels: tuple[str, ...] = ()
    notation: dict[str, str | None] = field(default_factory=dict)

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
    table: Table, index: int, kind: str | None = None, **notation: str | None
) -> Column:
    """Read a column as `kind`, by default the kind that most of its cells have.

    `notation` is that of the training rows: the only `unit` allowed, and the `decimal` mark and
    `date_order` to assume if this table does not show them. A cell of a numeric or date column
    that is neither that nor missing raises `InputError`.
    """
    name, cells = table.headers[index], table.cells[index]
    unit = (notation.get("unit") or "") if kind else None
    kind = kind or _usual_kind(cells)
    if kind == "category":
        return _read_categories(table, index)
    if kind == "date":
        return _read_dates(table, index, notation.get("date_order"))
    values: Floats | None = cells
    if cells.dtype.kind != "f":
        is_doubtful = table.semicolons or notation.get("decimal") == ","
        points = table.decimal == "." or not (table.decimal or is_doubtful)
        texts = cells.tolist()
        if table.decimal == "," and "." not in "".join(texts):
            texts = [text.replace(",", ".") for text in texts]
            points, notation = True, {"decimal": ","}
        if (values := plain_numbers(texts, points)) is None:
            values = plain_numbers(["nan" if text in MISSING else text for text in texts], points)
    if values is None:
        values, notation = _read_numbers(table, index, unit, notation.get("decimal"))
    advice = f"Numbers must be finite and within ±{_LARGEST:g}: correct it or leave it blank."
    table.refuse_cells(index, np.abs(values) > _LARGEST, advice)
    return Column(name, kind, values + 0.0, notation=notation)  # Adding zero turns -0 into 0.


def _read_numbers(
    table: Table, index: int, unit: str | None, known_mark: str | None
) -> tuple[Floats, dict[str, str | None]]:
    """Numbers with grouping or a unit, and their notation. A `unit` of None is found out."""
    texts, which = distinct_texts(table.cells[index])
    bare, units = map(list, zip(*map(split_unit, texts), strict=True))
    allowed = {"", unit}  # New rows may leave the unit out.
    if unit is None:
        uses = Counter(units[i] for i in which.tolist() if units[i] or bare[i][-1:].isdigit())
        allowed = {unit := max(uses, key=uses.__getitem__, default="")}
    has_commas, has_points = (any(mark in text for text in bare) for mark in ",.")
    may_group_by_points = table.semicolons or any(units)
    decimal = table.decimal or (decimal_mark(bare) if unit else _own_decimal_mark(bare))
    if decimal is None and (may_group_by_points or not has_points):
        decimal = known_mark or ("." if has_commas and unit in _POINT_CURRENCIES else None)
    if decimal is None:
        doubtful = ",." if may_group_by_points or known_mark == "," else ","
        is_unsure = [any(mark in t for mark in doubtful) and resembles_number(t) for t in bare]
        advice = "That could mark decimals or thousands. Pass --decimal . or --decimal , for the "
        table.refuse_cells(index, np.array(is_unsure)[which], advice + "mark that decimals have.")

    numbers = [parse_number(text, decimal) for text in bare]
    values = np.array(numbers, dtype=np.float64)
    unread = np.array([number is None for number in numbers])
    unread |= ~np.isnan(values) & np.array([each not in allowed for each in units])
    advice = "The column needs " + (f"numbers in {unit!r}" if unit else "plain numbers")
    advice += f", with the decimal mark {decimal!r} (see --decimal)" if has_commas else ""
    table.refuse_cells(index, unread[which], advice + ": correct the cell or leave it blank.")
    is_marked = has_commas or unit or decimal == ","
    return values[which], {"unit": unit, "decimal": decimal if is_marked else None}


def _usual_kind(cells: Array) -> str:
    """The commonest kind among the cells, so that one bad cell changes nothing."""
    if cells.dtype.kind == "f":
        return "number"
    filled = np.flatnonzero(cells.astype(bool))
    sample = cells[filled[:: 1 + len(filled) // _KIND_EVIDENCE]].tolist()
    if plain_numbers(sample, points=True) is not None:
        return "number"
    votes, units = Counter[str](), set()
    for cell, count in Counter(sample).items():
        text = clean(cell)
        if dates.resembles_date(text):
            votes["date"] += count
        elif resembles_number(text):
            votes["number"] += count
        elif parse_number(text) is None:
            votes["category"] += count
        else:
            continue
        units.add(split_unit(text)[1])
    if len(units) == 1 and all(units):  # 64hp is a number if all are alike; 2nd and 3rd are not.
        return "number"
    return max(("number", "date", "category"), key=lambda kind: votes[kind])


def spell_label(text: str, decimal: str | None = ".") -> str:
    """A clean label, with 1, 1.0 and +1 all spelled alike."""
    number = parse_number(text, decimal)
    return spell_number(number) if number is not None and abs(number) < 2**53 else text


def distinct_texts(cells: Array) -> tuple[list[str], Ints]:
    """The distinct cells as clean text, and which of them each row holds."""
    if cells.dtype.kind == "f":
        numbers, inverse = np.unique(cells, return_inverse=True)
        return [spell_number(number) for number in numbers], inverse
    seen: dict[str, int] = {}
    which = np.array([seen.setdefault(cell, len(seen)) for cell in cells.tolist()])
    return [clean(cell) for cell in seen], which


def _read_categories(table: Table, index: int) -> Column:
    texts, which = distinct_texts(table.cells[index])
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
    texts, which = distinct_texts(table.cells[index])
    order = table.dates or dates.evident_order(texts) or fallback
    if order is None:
        advice = "Pass --dates day-first or --dates month-first to say which date that is."
        unsure = np.array([dates.is_ambiguous(text) for text in texts])
        table.refuse_cells(index, unsure[which], advice)
    days = dates.parse_dates(texts, order)
    unread = np.isnan(days) & np.array([text not in MISSING for text in texts])
    advice = f"That is not a {order or 'valid'} date: correct it, or --drop the column."
    table.refuse_cells(index, unread[which], advice)
    return Column(table.headers[index], "date", days[which], notation={"date_order": order})


def _own_decimal_mark(texts: list[str]) -> str | None:
    # A workbook's true numbers arrive spelled with points, which must not pass for thousands.
    has_points = any("." in text and "," not in text for text in texts)
    mark = decimal_mark(texts)
    return None if mark == "," and has_points else mark
