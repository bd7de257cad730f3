"""A table as it was read: named columns of cells that nobody has interpreted yet."""

from collections import Counter
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property

import numpy as np

from qjobs import limits
from qjobs.arrays import Array, Bools, Floats, Ints
from qjobs.data.spelling import clean, fold_name, resembles_number
from qjobs.errors import InputError
from qjobs.text import listing

TEXT = np.dtypes.StringDType()
TABLE_CELLS = 100_000_000  # 800 MB as floats.
ENOUGH_ROWS = 10  # In fewer rows, a pattern may be chance. A rule of thumb.


@dataclass(frozen=True, eq=False)
class Table:
    """Columns of equal length, each either float64 or text.

    Attributes:
        name: The file's stem, or the bundled set's name.
        lines: (rows,) the line of the file on which each row ends, where known.
        decimal: The decimal mark of numbers held as text, where known.
        semicolons: Whether they separate the cells. A point then often marks thousands.
        notes: What reading skipped or assumed.
        dates: "day-first" or "month-first", if the user said so.
        default_target: The column to predict when the user names none.
        is_sparse: Whether the file leaves out zeros, and so perhaps whole columns.
    """

    name: str
    headers: tuple[str, ...]
    cells: tuple[Array, ...]
    lines: Ints | None = None
    decimal: str | None = None
    semicolons: bool = False
    notes: tuple[str, ...] = ()
    dates: str | None = None
    default_target: str | None = None
    is_sparse: bool = False

    def __post_init__(self) -> None:
        if not self.cells or len(self) == 0:
            raise InputError(f"The table {self.name!r} has no data rows.")
        require_size(rows=len(self), columns=len(self.cells))
        repeated = [name for name, count in Counter(self.headers).items() if count > 1]
        if repeated:
            raise InputError(
                f"The table {self.name!r} has several columns named {listing(repeated)}. "
                "Give each its own name, or pass --no-header if the first row is data."
            )

    def __len__(self) -> int:
        return len(self.cells[0])

    def take(self, rows: Ints) -> "Table":
        lines = None if self.lines is None else self.lines[rows]
        return replace(self, cells=tuple(column[rows] for column in self.cells), lines=lines)

    def find(self, name: str) -> int | None:
        """The column that `name` means: the exact one, or the only one like it."""
        alike = self._by_folded_name.get(fold_name(name), [])
        if len(alike) > 1:
            alike = [index for index in alike if self.headers[index] == clean(name)]
        return alike[0] if alike else None

    def index(self, name: str, asked_by: str) -> int:
        """Like `find`, but a missing column is an error that names the option `asked_by`."""
        index = self.find(name)
        if index is None:
            close = get_close_matches(name, self.headers, n=1)
            raise InputError(
                f"The table {self.name!r} has no column {name!r}, which {asked_by} asks for. "
                + (f"Did you mean {close[0]!r}? " if close else "")
                + self.outline()
            )
        return index

    def outline(self) -> str:
        """The columns, and any guess in reading that may explain why one is missing."""
        is_data = any(map(resembles_number, self.headers))
        hint = ["If that is a row of data, pass --no-header."] if is_data else []
        return " ".join([f"Its columns are {listing(self.headers)}.", *hint, *self.notes])

    def place(self, row: int) -> str:
        return f"row {row + 1}" + ("" if self.lines is None else f" (line {self.lines[row]})")

    def refuse_cells(self, index: int, bad: Bools, advice: str) -> None:
        """Raise an `InputError` that shows the first `bad` cell of a column, if there is one."""
        if bad.any():
            row = int(bad.argmax())
            raise InputError(
                f"In {self.name!r}, {self.place(row)}, column {self.headers[index]!r} holds "
                f"{listing([str(self.cells[index][row])])}. {advice}"
            )

    @cached_property
    def _by_folded_name(self) -> dict[str, list[int]]:
        columns: dict[str, list[int]] = {}
        for index, header in enumerate(self.headers):
            columns.setdefault(fold_name(header), []).append(index)
        return columns


def name_columns(headers: list[str]) -> tuple[str, ...]:
    """Clean the headers, and give blank ones and saved indexes distinct names as pandas does."""
    names = [clean(header) or f"Unnamed: {index}" for index, header in enumerate(headers)]
    for index, name in enumerate(names):
        if name.startswith("Unnamed: ") and name in names[:index]:
            names[index] = f"Unnamed: {index}.{index}"
    return tuple(names)


def plain_numbers(cells: list[str], points: bool) -> Floats | None:
    """The cells as floats, if all are as Python writes them. `points` allows decimal points."""
    joined = "".join(cells)
    if "_" in joined or (not points and "." in joined):  # Python reads 1_2 as twelve.
        return None
    try:
        return np.fromiter(map(float, cells), np.float64, len(cells))
    except ValueError:
        return None


def require_size(*, rows: int = 0, columns: int = 0, cells: int = 0, size: int = 0) -> None:
    """Refuse a table that is past a limit. `size` is in bytes, uncompressed."""
    advice = "Save a part of the table and use that."
    limits.require_at_most(size, limits.TABLE_BYTES, "uncompressed bytes", advice)
    limits.require_at_most(rows, limits.TABLE_ROWS, "rows", advice)
    limits.require_at_most(columns, limits.TABLE_COLUMNS, "columns", advice)
    limits.require_at_most(max(cells, rows * columns), TABLE_CELLS, "cells", advice)
