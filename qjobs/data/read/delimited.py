"""Reads delimited text: commas, semicolons, tabs, bars or spaces."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice

from qjobs.data.read.layout import HEAD_ROWS, Line, tabulate
from qjobs.data.spelling import clean, parse_number, resembles_number
from qjobs.data.table import Table, require_size
from qjobs.errors import InputError
from qjobs.options import DataOptions


def as_text(content: bytes, options: DataOptions) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(content), options.encoding or "utf-8-sig", newline="")


def read_delimited(
    name: str, content: bytes, options: DataOptions, *, every_row: bool = False
) -> Table:
    """Read a file's bytes as a table. `read_table` explains `every_row`."""
    opening = [line for line in islice(as_text(content, options), HEAD_ROWS) if line.strip()]
    separator = options.separator or _find_separator(name, opening)
    require_size(cells=0 if separator == " " else content.count(separator.encode()))
    may_be_padded = separator == " " or b'"' in content

    def rows() -> Iterator[Line]:
        lines = as_text(content, options)
        return _split(name, _unpadded(lines, separator) if may_be_padded else lines, separator)

    return tabulate(name, rows, options, every_row, separator)


def _unpadded(lines: Iterable[str], separator: str) -> Iterator[str]:
    """Drop padding after quotes, which a parser that notices unclosed ones would refuse."""
    padding = re.compile(rf'" +(?={re.escape(separator)}|\r|$)')
    for line in lines:
        spaced = line if separator == "\t" else line.replace("\t", " ")
        yield spaced.strip() if separator == " " else padding.sub('"', spaced)


def _split(name: str, lines: Iterable[str], separator: str) -> Iterator[Line]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = 0
    try:
        for row in reader:
            yield (line := reader.line_num), row
    except csv.Error as error:
        raise InputError(
            f"In {name!r}, the row that starts on line {line + 1} cannot be read ({error}). "
            "Look for a stray or unclosed quote."
        ) from None


def _find_separator(name: str, lines: list[str]) -> str:
    """The separator that cuts most lines into equally many cells."""

    def agreement(separator: str) -> int:
        widths = Counter[int]()
        for line in _unpadded(lines, separator):
            with suppress(InputError):  # Each line alone, so that a stray quote costs one vote.
                widths.update(len(row) for _, row in _split(name, [line], separator))
        return max((count for width, count in widths.items() if width > 1), default=0)

    # The comma comes last and so loses ties: it may be the decimal mark.
    votes = {mark: agreement(mark) for mark in "\t;|," if any(mark in line for line in lines)}
    best, last = max(votes, key=votes.__getitem__, default=","), "".join(lines[-1:])
    if votes.get(best, 0) <= len(lines) // 4:
        return " " if sum(map(resembles_number, last.split())) >= 2 else ","
    # Tabs may be padding like spaces: then they come in runs, or leave several numbers in a cell.
    is_crowded = any(map(_holds_several_numbers, last.split("\t")))
    return " " if best == "\t" and agreement(" ") + is_crowded > votes[best] else best


def _holds_several_numbers(cell: str) -> bool:
    return parse_number(clean(cell)) is None and None not in map(parse_number, cell.split())
