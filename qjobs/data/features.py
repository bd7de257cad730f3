"""Chooses the columns that become features. A wrong one would be paid for in shots."""

import re

import numpy as np

from qjobs.data.columns import Column, read_column
from qjobs.data.spelling import fold_name
from qjobs.data.table import Table
from qjobs.errors import InputError
from qjobs.options import DataOptions
from qjobs.text import listing

_SAVED_INDEX = re.compile(r"unnamed: \d+(\.\d+)?|level \d| index level \d+ |\.\.\.1")
_IDENTIFIER = re.compile(r"(.*[ .])?(id|uuid|guid|identifier)|id .*|row ?(id|names?)")
_NUMBERING = re.compile(
    r"#|index|idx|key|(no|nr)\.?|(row|record|sample|serial|case)( ?(no\.?|nr|num|number|#|index))?"
)
_TIME_OR_PLACE = re.compile(
    r"[txyz]\d*|(.* )?(time|year|quarter|month|week|day|hour|minute|second|step|age|period)s?( .*)?"
)
_ENOUGH_ROWS = 10  # In fewer rows, distinct values may be chance. A rule of thumb.


def choose_features(
    table: Table, options: DataOptions, target: int, notes: list[str]
) -> list[Column]:
    """Read the columns that the user named, or else all that can describe a row."""
    dropped = {table.index(name, "--drop") for name in options.drop}
    categorical = {table.index(name, "--categorical") for name in options.categorical}
    named = [table.index(name, "--features") for name in options.features or ()]
    if target in named:
        raise InputError(f"The target {table.headers[target]!r} cannot also be in --features.")
    if len(set(named)) < len(named):
        raise InputError("--features names a column twice. Name each once.")

    columns: list[Column] = []
    identifiers: list[str] = []
    for index in named or range(len(table.headers)):
        if index == target or index in dropped:
            continue
        if named or index in categorical:
            columns.append(read_column(table, index, "category" if index in categorical else None))
        elif column := _read_unless_identifier(table, index):
            columns.append(column)
        else:
            identifiers.append(table.headers[index])
    if identifiers:
        notes.append(
            f"Left out as an index or identifier: {listing(identifiers)}. "
            "Name a column with --features to use it."
        )
    return without_empty(columns, notes)


def without_empty(columns: list[Column], notes: list[str]) -> list[Column]:
    """Leave out columns with no value at all."""
    empty = [column.name for column in columns if not len(column.known)]
    if empty:
        notes.append(f"Left out as empty: {listing(empty)}.")
    if len(empty) == len(columns):
        raise InputError(
            " ".join(["No column is left to learn from.", *notes, "Check --features and --drop."])
        )
    return [column for column in columns if len(column.known)]


def _read_unless_identifier(table: Table, index: int) -> Column | None:
    name = fold_name(re.sub(r"(?<=[a-z])(?=I[Dd]$)", " ", table.headers[index]))
    if _SAVED_INDEX.fullmatch(name):
        return None
    if _IDENTIFIER.fullmatch(name):
        # Read as labels: identifiers often mix numbers with codes, an error in any other column.
        column = read_column(table, index, "category")
        measured = any(re.fullmatch(r"-?\d+\.\d+", label) for label in column.labels)
        if not measured and (name == "id" or 2 * len(column.labels) > len(column.known)):
            return None
    column = read_column(table, index)
    return None if _tells_rows_apart(column, name) else column


def _tells_rows_apart(column: Column, name: str) -> bool:
    """Whether a column names or counts the rows, and does no more."""
    values = column.known
    if column.kind == "date" or not len(values) or np.any(values != np.round(values)):
        return False
    if _NUMBERING.fullmatch(name):
        return 2 * len(np.unique(values)) > len(values)
    if len(values) < _ENOUGH_ROWS:
        return False
    if column.kind == "category":
        # A rule of thumb: names may repeat a little.
        return len(column.labels) >= 0.9 * len(values)
    if _TIME_OR_PLACE.fullmatch(name):
        return False
    start, count = values.min(), len(column.values)
    return start in (0, 1) and np.array_equal(np.sort(values), start + np.arange(count))
