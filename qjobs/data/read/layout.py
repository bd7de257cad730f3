"""Finds the table among rows of text: past a title, under a header, around empty rows."""

from collections.abc import Iterable
from dataclasses import dataclass
from statistics import median_high, mode

import numpy as np

from qjobs import limits
from qjobs.arrays import Array, Ints
from qjobs.data.dates import resembles_date
from qjobs.data.spelling import MISSING, clean, fold_name, resembles_number
from qjobs.data.table import TEXT, name_columns, require_size
from qjobs.errors import InputError
from qjobs.options import DataOptions
from qjobs.text import counted, listing

HEAD_ROWS = 100  # Rows in which to look for the header: more than any likely title.
_BLOCK_CELLS = 100_000  # Cells held as Python strings before they are packed; arbitrary.
_SUMMARIES = {"total", "totals", "grand total", "sum", "mean", "average"}

# A row's line number, from 1, and its cells.
Line = tuple[int, list[str]]


@dataclass(frozen=True)
class Layout:
    """The columns' names, and how many lines come before the first data row."""

    headers: tuple[str, ...]
    skip: int
    notes: tuple[str, ...]


def find_layout(name: str, head: list[Line], options: DataOptions, *, every_row: bool) -> Layout:
    """Work out the layout from a file's first rows. `read_table` explains `every_row`."""
    head = [(line, row) for line, row in head if not _is_blank(row)]
    if not head:
        raise InputError(f"The table {name!r} is empty.")
    rows = [row for _, row in head]
    require_size(columns=max(map(len, rows)))
    start = _first_row(rows, options.target)
    first, body = rows[start], rows[start + 1 :]
    headed = _is_header(first, body, options.target) if options.header is None else options.header
    if every_row and not headed:
        while start and _is_sparse_data(rows[start - 1], first):
            start -= 1
    above = head[start - 1][0] if start else 0
    notes = [f"Skipped {counted(above, 'line')} above the table."] if start else []

    if headed:
        return Layout(name_columns(_fit_header(first, body)), head[start][0], tuple(notes))
    width = max(map(_used_width, rows[start:]))
    notes.append("The table has no header, so its columns are numbered. --header overrules that.")
    return Layout(tuple(f"column{index + 1}" for index in range(width)), above, tuple(notes))


def gather(
    name: str, rows: Iterable[Line], layout: Layout, *, every_row: bool
) -> tuple[tuple[Array, ...], Ints]:
    """Collect the data rows into columns of text, with each row's line number.

    With `every_row`, empty rows are kept, except for any at the end that have no cells at all.
    """
    width = len(layout.headers)
    blocks: list[Array] = []
    block: list[list[str]] = []
    lines: list[int] = []
    empty_lines: list[int] = []
    size = last_line = 0
    for line, row in rows:
        if line <= layout.skip:
            continue
        if row:
            last_line = line
        if _is_blank(row):
            if every_row:
                empty_lines.append(line)
            continue
        if len(row) < width or not _is_blank(row[width:]):
            raise InputError(
                f"In {name!r}, line {line} has {counted(len(row), 'cell')} where the table has "
                f"{counted(width, 'column')}: {listing(row, 6)}. Remove the line if it is not "
                "data, and put quotes around any value that holds the separator."
            )
        block.append(row[:width])
        lines.append(line)
        size += sum(map(len, row))  # A workbook can repeat one long text at no cost to its file.
        if size > limits.TABLE_BYTES or len(block) * width >= _BLOCK_CELLS:
            require_size(rows=len(lines), columns=width, size=size)
            blocks.append(np.array(block, dtype=TEXT))  # Far smaller than Python's strings.
            block = []
    cells = np.concatenate([*blocks, np.array(block, dtype=TEXT).reshape(-1, width)])
    _refuse_summary(name, cells, lines)
    if empty_lines := [line for line in empty_lines if line <= last_line]:
        require_size(rows=len(lines) + len(empty_lines), columns=width)
        cells = np.insert(cells, np.searchsorted(lines, empty_lines), "", axis=0)
    return tuple(cells.T), np.array(sorted(lines + empty_lines), dtype=np.int64)


def _refuse_summary(name: str, cells: Array, lines: list[int]) -> None:
    if len(cells) < 3 or cells.shape[1] < 2:
        return
    for column in cells.T:
        label = column[-1]
        if fold_name(label).rstrip(":") in _SUMMARIES and np.count_nonzero(column == label) == 1:
            raise InputError(
                f"In {name!r}, line {lines[-1]} ({label!r}) sums up the table and is not a "
                "sample. Remove it."
            )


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


def _is_blank(row: list[str]) -> bool:
    return not any(map(str.strip, row))


def _used_width(row: list[str]) -> int:
    return next((index for index in range(len(row), 0, -1) if row[index - 1].strip()), 0)
