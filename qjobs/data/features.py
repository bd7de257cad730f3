"""Chooses the columns that become features. A wrong one would be paid for in shots."""

import re
import shlex
from collections.abc import Iterable

import numpy as np

from qjobs.data.columns import Column, read_column
from qjobs.data.missing import stand_in_notes
from qjobs.data.spelling import fold_name
from qjobs.data.table import ENOUGH_ROWS, Table
from qjobs.errors import InputError
from qjobs.options import DataOptions
from qjobs.text import listing

_SAVED_INDEX = re.compile(r"unnamed: \d+(\.\d+)?|level \d| index level \d+ |\.\.\.\d")
_IDENTIFIER = re.compile(r"(.*[ .])?(id|uuid|guid|identifier)|id .*|row ?(id|names?)")
_NUMBERING = re.compile(
    r"#|index|idx|key|(no|nr)\.?|(row|record|sample|serial|case)( ?(no\.?|nr|num|number|#|index))?"
)
_TIME_OR_PLACE = re.compile(
    r"[txyz]\d*|(.* )?(time|year|quarter|month|week|day|hour|minute|second|step|age|period)s?( .*)?"
)
_CODE = re.compile(r"[^\W\d].*\d.*|\d+[A-Z]+")
# Rules of thumb. Fewer codes among numbers may be slips, and fewer categories do little harm.
_LEAST_CODES = 0.1
_MANY_CATEGORIES = 20
_ROWS_A_CATEGORY = 3


def choose_features(
    table: Table, options: DataOptions, target: int, notes: list[str]
) -> list[Column]:
    """Read the columns that the user named, or else all that can describe a row.

    One `InputError` names every column that cannot be read, the target among them.
    """
    dropped = {table.index(name, "--drop") for name in options.drop}
    categorical = {table.index(name, "--categorical") for name in options.categorical}
    named = [table.index(name, "--features") for name in options.features or ()]
    if target in named:
        raise InputError(f"The target {table.headers[target]!r} cannot also be in --features.")
    if len(set(named)) < len(named):
        raise InputError("--features names a column twice. Name each once.")

    columns: dict[int, Column] = {}
    identifiers: list[str] = []
    refusals: dict[int, str] = {}
    wanted = [i for i in named or range(len(table.headers)) if i not in dropped and i != target]
    for index in [*wanted, target]:
        try:
            if named or index in categorical or index == target:
                kind = "category" if index in categorical else None
                columns[index] = read_column(table, index, kind)
            elif column := _read_unless_identifier(table, index):
                columns[index] = column
            else:
                identifiers.append(table.headers[index])
        except InputError as error:
            name = shlex.quote(table.headers[index])
            drop = "" if index == target else f", --drop {name} to leave it out"
            refusals[index] = (
                f"{error} Or pass --categorical {name} if it holds labels{drop}, or --missing "
                "with a value that marks a gap."
            )
    if refusals:
        raise InputError("\n".join(refusals.values()))
    notes += stand_in_notes(columns.values())
    notes += _notation_notes(columns.values())
    del columns[target]
    if identifiers:
        notes.append(
            f"Left out as an index or identifier: {listing(identifiers)}. "
            "Name a column with --features to use it."
        )
    return without_empty(list(columns.values()), notes)


def _notation_notes(columns: Iterable[Column]) -> list[str]:
    names: dict[str, list[str]] = {}
    for column in columns:
        unit, decimal = column.notation.get("unit"), column.notation.get("decimal")
        if unit or decimal:
            how = f"in {unit!r}" if unit else f"with the decimal mark {decimal!r}"
            names.setdefault(how, []).append(column.name)
    return [f"Read as numbers {how}: {listing(some)}." for how, some in names.items()]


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


def without_rare(columns: list[Column], options: DataOptions, notes: list[str]) -> list[Column]:
    """Leave out columns with too many categories to learn from these training rows."""
    if options.rare_categories == "keep" or options.features:
        return columns
    asked = set(map(fold_name, options.categorical))
    rare = [
        column.name
        for column in columns
        if column.kind == "category" and fold_name(column.name) not in asked
        if len(set(column.known)) > max(_MANY_CATEGORIES, len(column.known) / _ROWS_A_CATEGORY)
    ]
    if not 0 < len(rare) < len(columns):
        return columns
    notes.append(
        f"Left out for too few training rows of each category: {listing(rare)}. "
        "Name a column with --categorical to use it."
    )
    return [column for column in columns if column.name not in rare]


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
    try:
        column = read_column(table, index)
    except InputError:
        if _holds_codes(read_column(table, index, "category")):
            return None
        raise
    return None if _tells_rows_apart(column, name) else column


def _holds_codes(column: Column) -> bool:
    """Whether mostly distinct labels mix whole numbers with codes such as `PC 17599`."""
    codes = sum(_CODE.fullmatch(label) is not None for label in column.labels)
    others = len(column.labels) - codes
    is_distinct = 2 * len(column.labels) > len(column.known) >= ENOUGH_ROWS
    is_whole = 2 * sum(map(str.isdigit, column.labels)) > others
    return is_distinct and is_whole and codes > max(_LEAST_CODES * others, 1)


def _tells_rows_apart(column: Column, name: str) -> bool:
    """Whether a column names or counts the rows, and does no more."""
    values = column.known
    if column.kind == "date" or not len(values) or np.any(values != np.round(values)):
        return False
    if _NUMBERING.fullmatch(name):
        return 2 * len(np.unique(values)) > len(values)
    if len(values) < ENOUGH_ROWS:
        return False
    if column.kind == "category":
        # A rule of thumb: names may repeat a little.
        return len(column.labels) >= 0.9 * len(values)
    if _TIME_OR_PLACE.fullmatch(name):
        return False
    start, count = values.min(), len(column.values)
    return start in (0, 1) and np.array_equal(np.sort(values), start + np.arange(count))
