"""Values that stand in for gaps: blanks those that the user names, and points out likely ones."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from qjobs.data.columns import Column, distinct_texts
from qjobs.data.spelling import (
    clean,
    decimal_mark,
    fold_label,
    parse_number,
    spell_number,
    split_unit,
)
from qjobs.data.table import Table
from qjobs.text import listing

_USUAL_STAND_IN = re.compile(r"-?99+(\.9+)?|-[12]00+")


def without_stand_ins(table: Table, stand_ins: Sequence[str]) -> Table:
    """Blank the cells that `--missing` names, as `VALUE` or `COLUMN=VALUE`."""
    columns = list(table.cells)
    for name, _, value in (each.rpartition("=") for each in stand_ins):
        number = parse_number(clean(value))
        for index, cells in enumerate(columns):
            if name and index != table.find(name):
                continue
            if cells.dtype.kind == "f":
                columns[index] = np.where(cells == number, np.nan, cells)
                continue
            texts, which = distinct_texts(cells)
            if number is None:
                is_gap = [fold_label(text) == fold_label(clean(value)) for text in texts]
            else:
                bare = [split_unit(text)[0] for text in texts]
                decimal = table.decimal or decimal_mark(bare)
                is_gap = [parse_number(text, decimal) == number for text in bare]
            columns[index] = np.where(np.array(is_gap)[which], "", cells)
    return replace(table, cells=tuple(columns))


def stand_in_notes(columns: Iterable[Column]) -> list[str]:
    """Name values such as -999 that lie far from the rest of a column, or are its only negative."""
    suspects: dict[str, list[str]] = {}
    for column in columns:
        values = column.known if column.kind == "number" else np.empty(0)
        for end in (values.min(), values.max()) if len(values) else ():
            if _USUAL_STAND_IN.fullmatch(spelled := spell_number(end)):
                rest = values[values != end]
                if len(rest) and (end < 0 <= rest.min() or np.abs(rest - end).min() > np.ptp(rest)):
                    suspects.setdefault(spelled, []).append(column.name)
    return [
        f"{value} may stand for a missing value in {listing(names)}, but is used as a number. "
        f"If it does, pass --missing {value}."
        for value, names in suspects.items()
    ]
