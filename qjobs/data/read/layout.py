"""Finds the table among rows of text: past a title, under a header, around empty rows."""

import re
from collections.abc import Callable, Iterator
from itertools import dropwhile, islice
from statistics import median_high, mode

import numpy as np

from qjobs.arrays import Array
from qjobs.data.dates import resembles_date
from qjobs.data.read.summary import refuse_summary
from qjobs.data.spelling import MISSING, clean, decimal_mark, fold_name, resembles_number
from qjobs.data.table import TEXT, Table, name_columns, plain_numbers, require_size
from qjobs.errors import InputError
from qjobs.options import DataOptions
from qjobs.text import counted, listing

HEAD_ROWS = 100  # Rows in which to look for the header: more than any likely title.
_DECIMAL_EVIDENCE = 2_000  # Cells sampled to find the decimal mark; arbitrary.
_BLOCK_CELLS = 2_000  # Cells held as Python strings before they are packed: they stay in cache.

# A row's line number, from 1, and its cells.
Line = tuple[int, list[str]]


def tabulate(
    name: str,
    rows: Callable[[], Iterator[Line]],
    options: DataOptions,
    every_row: bool,
    separator: str | None = None,
) -> Table:
    """Make a table of a file's rows, which `rows` gives from the top each time it is called."""
    head = [(line, row) for line, row in islice(rows(), HEAD_ROWS) if _used_width(row)]
    headers, skip, notes = _find_header(name, head, options, every_row)
    marked = (cell for line, row in head if line > skip for cell in row if not cell.isdigit())
    # A sheet's true numbers say nothing about those that were typed into it as text.
    evidence = islice(dict.fromkeys(marked), _DECIMAL_EVIDENCE if separator else 0)
    decimal = options.decimal or decimal_mark(evidence)

    def gather(pack: Callable[[list[str]], Array | None]) -> Table | None:
        blocks, lines = [], []
        below = dropwhile(lambda row: row[0] <= skip, rows())
        for cells, numbers in _blocks(name, below, len(headers), every_row, separator):
            if (packed := pack(cells)) is None:
                return None
            blocks.append(packed)
            lines += numbers
        columns = tuple(np.concatenate(blocks).reshape(-1, len(headers)).T)
        return Table(name, headers, columns, np.array(lines), decimal, separator == ";", notes)

    # As floats, a table of plain numbers takes half the memory. A sheet is too slow to try twice.
    table = gather(lambda cells: plain_numbers(cells, decimal == ".")) if separator else None
    table = table or gather(lambda cells: np.array(cells, dtype=TEXT))
    assert table is not None
    refuse_summary(table)
    return table


def _blocks(
    name: str, rows: Iterator[Line], width: int, every_row: bool, separator: str | None
) -> Iterator[tuple[list[str], list[int]]]:
    """The data rows, some at a time: their cells, and their line numbers."""
    cells: list[str] = []
    lines: list[int] = []
    blank_lines: list[int] = []  # In a sheet or a single column they are rows, if a row follows.
    count = size = 0
    for line, row in rows:
        if len(row) != width or not row[0] or row[0].isspace():
            if not row or (row == [""] and width > 1):
                if every_row and (width == 1 or not separator):
                    blank_lines.append(line)
                continue
            if not (every_row or _used_width(row)):
                continue
            row = _fit_row(name, line, row, width, separator)
        if blank_lines:
            require_size(rows=count + len(blank_lines), columns=width)
            cells += [""] * width * len(blank_lines)
            lines, blank_lines = lines + blank_lines, []
        cells += row
        lines.append(line)
        if len(cells) >= _BLOCK_CELLS:
            # A workbook can repeat one long text at no cost to its file.
            count, size = count + len(lines), size + (0 if separator else sum(map(len, cells)))
            require_size(rows=count, columns=width, size=size)
            yield cells, lines
            cells, lines = [], []
    yield cells, lines


def _fit_row(name: str, line: int, row: list[str], width: int, separator: str | None) -> list[str]:
    """Give a row `width` cells, if it differs only by padding."""
    filled = [cell for cell in row if cell.strip()]
    if not filled or _used_width(row) <= width <= len(row):
        return (row + [""] * width)[:width]
    if separator == "\t" and len(filled) == width:
        return filled
    raise InputError(
        f"In {name!r}, line {line} has {counted(len(row), 'cell')} where the table has "
        f"{counted(width, 'column')}: {listing(row, 6)}. Remove the line if it is not "
        "data, and put quotes around any value that holds the separator."
    )


def _find_header(
    name: str, head: list[Line], options: DataOptions, every_row: bool
) -> tuple[tuple[str, ...], int, tuple[str, ...]]:
    """The columns' names, how many lines come before the first data row, and notes."""
    if not head:
        raise InputError(f"The table {name!r} is empty.")
    rows = [row for _, row in head]
    require_size(columns=max(map(len, rows)))
    start = 0 if options.header is False else _first_row(rows, options.target)
    first, body = rows[start], rows[start + 1 :]
    headed = _is_header(first, body, options.target) if options.header is None else options.header
    while every_row and not headed and start and _is_sparse_data(rows[start - 1], first):
        start -= 1
    above = head[start - 1][0] if start else 0
    notes = [f"Skipped {counted(above, 'line')} above the table."] if start else []
    if headed:
        return name_columns(_fit_header(first, body)), head[start][0], tuple(notes)
    width = min(mode(map(len, rows[start:])), max(map(_used_width, rows[start:])))
    notes.append("The table has no header, so its columns are numbered. --header overrules that.")
    return tuple(f"column{index + 1}" for index in range(width)), above, tuple(notes)


def _first_row(rows: list[list[str]], target: str | None) -> int:
    """The first row that belongs to the table, not to a title above it."""
    # Ignore the first cell: a title fills it, and the header of a saved index leaves it blank.
    filled = [sum(bool(cell.strip()) for cell in row[1:]) for row in rows]
    usual = median_high(filled)
    wide = [index for index, count in enumerate(filled) if 2 * count >= usual][:10]
    for index in wide:
        if _mentions(rows[index], target) and filled[index] >= usual - 1:
            return index
    for index in wide[1:]:
        if filled[wide[0]] < filled[index] == max(filled) and all(map(_is_word, rows[index][1:])):
            return index
    return wide[0]


def _is_sparse_data(row: list[str], below: list[str]) -> bool:
    """Whether a row that is as empty as a title has the cells of the data row `below` it."""
    if len(row) != len(below):
        return False
    return all(_is_word(under) for cell, under in zip(row, below, strict=True) if _is_word(cell))


def _is_header(first: list[str], body: list[list[str]], target: str | None) -> bool:
    """A header has a word that its column never repeats, or numbers the columns from 0."""
    if _mentions(first, target):
        return True
    if re.fullmatch(r"column\d+", target or "") and any(map(resembles_number, first)):
        return False  # Its words are then a sample's name.
    for index, cell in enumerate(first):
        below = (fold_name(row[index]) for row in body if index < len(row))
        if _is_word(cell) and fold_name(cell) not in below:
            return True
    names = [cell.strip() for cell in first if cell.strip()]
    numbered = names == [str(index) for index in range(len(names))]
    return numbered and (len(names) > 2 or target in names)


def _fit_header(header: list[str], body: list[list[str]]) -> list[str]:
    """Give the header one name for each column that has a name or values."""
    if header[0] == "#" and body and len(header) > len(body[0]):
        return header[1:]  # numpy's savetxt writes its header as a comment.
    used = mode(map(_used_width, body)) if body else 0
    if used == len(header) + 1 and len({row[0] for row in body}) == len(body):
        return ["", *header]  # R writes no header cell above its row names.
    return header[: max(used, _used_width(header))]


def _mentions(row: list[str], name: str | None) -> bool:
    return name is not None and _is_word(name) and fold_name(name) in map(fold_name, row)


def _is_word(cell: str) -> bool:
    text = clean(cell)
    return not (text in MISSING or resembles_number(text) or resembles_date(text))


def _used_width(row: list[str]) -> int:
    return next((index for index in range(len(row), 0, -1) if row[index - 1].strip()), 0)
