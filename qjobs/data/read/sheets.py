"""Reads one sheet of an Excel workbook."""

import io
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import islice
from typing import Any, BinaryIO

from qjobs.data.read.frames import spell_cell
from qjobs.data.read.layout import HEAD_ROWS, Line, tabulate
from qjobs.data.spelling import fold_name
from qjobs.data.table import Table, require_size
from qjobs.errors import InputError
from qjobs.options import DataOptions
from qjobs.text import listing


def read_xlsx(name: str, file: BinaryIO, options: DataOptions, every_row: bool) -> Table:
    import openpyxl

    require_size(size=sum(member.file_size for member in zipfile.ZipFile(file).infolist()))
    # openpyxl warns about styles and extensions, which do not touch the values.
    with (
        warnings.catch_warnings(action="ignore"),
        closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book,
    ):
        for sheet in book:
            sheet.reset_dimensions()  # Some programs record a wrong size.
        is_visible = {sheet.title: sheet.sheet_state == "visible" for sheet in book}
        return _read_sheet(name, is_visible, lambda title: book[title].values, options, every_row)


def read_xls(name: str, content: bytes, options: DataOptions, every_row: bool) -> Table:
    import xlrd

    def value(cell: Any) -> Any:
        if cell.ctype == xlrd.XL_CELL_DATE:
            return xlrd.xldate_as_datetime(cell.value, book.datemode)
        if cell.ctype == xlrd.XL_CELL_ERROR:
            return xlrd.error_text_from_code[cell.value]
        if cell.ctype == xlrd.XL_CELL_NUMBER and cell.value.is_integer():
            return int(cell.value)
        return bool(cell.value) if cell.ctype == xlrd.XL_CELL_BOOLEAN else cell.value

    def values(title: str) -> Iterator[list[Any]]:
        return (list(map(value, row)) for row in book[title])

    book = xlrd.open_workbook(file_contents=content, logfile=io.StringIO())  # It would print.
    is_visible = {sheet.name: not sheet.visibility for sheet in book}
    return _read_sheet(name, is_visible, values, options, every_row)


def _read_sheet(
    name: str,
    is_visible: dict[str, bool],
    values: Callable[[str], Iterable[Sequence[Any]]],
    options: DataOptions,
    every_row: bool,
) -> Table:
    titles = [title for title in is_visible if is_visible[title]]
    if options.sheet is not None:
        titles = [title for title in is_visible if fold_name(title) == fold_name(options.sheet)]
    if not titles:
        raise InputError(f"Choose a --sheet of {name!r} from {listing(is_visible)}.")
    width = max(map(len, islice(values(titles[0]), HEAD_ROWS)), default=0)

    def rows() -> Iterator[Line]:
        for line, cells in enumerate(values(titles[0]), start=1):
            require_size(rows=line - HEAD_ROWS, columns=len(cells))
            row = [spell_cell(cell, options.decimal) for cell in cells]
            # Formatting alone gives a sheet cells, often far below its table.
            yield line, (row + [""] * (width - len(row)) if any(row) else [])

    table = tabulate(name, rows, options, every_row)
    note = f"Read the sheet {titles[0]!r}; --sheet chooses from {listing(titles[1:])}."
    return replace(table, notes=(*table.notes, note)) if len(titles) > 1 else table
