"""Reads delimited text: commas, semicolons, tabs, bars or spaces."""

import csv
import io
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TextIO

import numpy as np

from qjobs.arrays import Array
from qjobs.data.read.layout import HEAD_ROWS, Layout, Line, find_layout, gather
from qjobs.data.spelling import clean, decimal_mark, parse_number
from qjobs.data.table import Table, require_size
from qjobs.errors import InputError
from qjobs.options import DataOptions

# How much is sampled to guess the layout and the decimal mark. Both are arbitrary.
_HEAD_CHARACTERS = 2**22
_DECIMAL_EVIDENCE = 2_000


def read_delimited(
    name: str, content: bytes, options: DataOptions, *, every_row: bool = False
) -> Table:
    """Read a file's bytes as a table. `read_table` explains `every_row`."""
    try:
        text = io.TextIOWrapper(io.BytesIO(content), options.encoding or "utf-8-sig", newline="")
    except LookupError:
        raise InputError(f"--encoding {options.encoding!r} is not a known encoding.") from None
    try:
        return _read(name, text, content, options, every_row)
    except UnicodeError:
        raise InputError(
            f"The table {name!r} is not {options.encoding or 'UTF-8'} text. Save it as UTF-8, or "
            "name its encoding, such as --encoding cp1252 or --encoding utf-16."
        ) from None


def _read(name: str, text: TextIO, content: bytes, options: DataOptions, every_row: bool) -> Table:
    opening = list(islice(io.StringIO(text.read(_HEAD_CHARACTERS), newline=""), HEAD_ROWS))
    separator = options.separator or _find_separator(name, opening)
    require_size(
        rows=max(content.count(b"\n"), content.count(b"\r")) - HEAD_ROWS,
        cells=content.count(separator.encode()),
    )
    head = list(_split(name, opening, separator, strict=False))
    layout = find_layout(name, head, options, every_row=every_row)
    body = [row for line, row in head if line > layout.skip]
    marked = list(dict.fromkeys(cell for row in body for cell in row if not cell.isdigit()))
    decimal = options.decimal or decimal_mark(marked[:_DECIMAL_EVIDENCE])
    if decimal is None and separator == ";":
        _refuse_unsure_points(name, marked)

    # Only in a table of one column is a blank line a row. numpy would skip it.
    keep_blank_lines = every_row and len(layout.headers) == 1
    cells = lines = None
    if decimal != "," and any(body) and not keep_blank_lines:
        text.seek(0)
        cells = _numbers(text, separator, layout)
    if cells is None:
        text.seek(0)
        rows = _split(name, text, separator, strict=True)
        if not keep_blank_lines:
            rows = ((line, row) for line, row in rows if row not in ([], [""]))
        cells, lines = gather(name, rows, layout, every_row=every_row)
    return Table(name, layout.headers, cells, lines, decimal, options.dates, notes=layout.notes)


def _numbers(text: TextIO, separator: str, layout: Layout) -> tuple[Array, ...] | None:
    """The columns of a table of plain numbers, which numpy reads exactly and much faster."""
    rows = islice(text, layout.skip, None)
    try:
        values = np.loadtxt(rows, delimiter=separator, comments=None, quotechar='"', ndmin=2)
    except ValueError:
        return None
    return tuple(values.T) if values.shape[1] == len(layout.headers) else None


def _split(name: str, lines: Iterable[str], separator: str, *, strict: bool) -> Iterator[Line]:
    if separator == " ":
        lines = (line.strip() for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    line = 0
    try:
        for row in reader:
            line = reader.line_num
            yield line, row
    except csv.Error as error:
        raise InputError(
            f"In {name!r}, the row that starts on line {line + 1} cannot be read ({error}). "
            "Look for a stray or unclosed quote."
        ) from None


def _find_separator(name: str, opening: list[str]) -> str:
    """The separator that cuts most lines into equally many cells."""
    lines = [line for line in opening if line.strip()]

    def agreement(separator: str) -> int:
        if not any(separator in line for line in lines):
            return 0
        try:
            widths = Counter(len(row) for _, row in _split(name, lines, separator, strict=False))
        except InputError:
            return 0
        return max((count for width, count in widths.items() if width > 1), default=0)

    # The comma comes last and so loses ties: it may be the decimal mark.
    separator = max("\t;|,", key=agreement)
    if agreement(separator) > len(lines) // 4:
        return separator
    words = lines[-1].split() if lines else []
    numbers = sum(parse_number(word) is not None for word in words)
    return " " if numbers >= 2 else ","


def _refuse_unsure_points(name: str, cells: list[str]) -> None:
    """Refuse 1.234 between semicolons: such files often use the point to mark thousands."""
    for text in map(clean, cells):
        if "." in text and text != "." and parse_number(text, ",") is not None:
            raise InputError(
                f"In {name!r}, the point in {text!r} could mark decimals or thousands. "
                "Pass --decimal . or --decimal , to say which mark the decimals have."
            )
