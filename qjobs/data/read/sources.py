"""Opens a table, whatever holds it: text, Excel, Parquet, a DataFrame, arrays or a bundled set."""

import bz2
import gzip
import lzma
import os
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from qjobs.arrays import Array
from qjobs.data.read.delimited import read_delimited
from qjobs.data.read.layout import HEAD_ROWS, Line, find_layout, gather
from qjobs.data.spelling import fold_name
from qjobs.data.table import TEXT, Table, name_columns, require_size
from qjobs.errors import InputError
from qjobs.files import user_path
from qjobs.options import DataOptions, Source
from qjobs.text import listing

if TYPE_CHECKING:
    from pandas import DataFrame

BUNDLED = ("iris", "wine", "breast-cancer", "digits", "diabetes")
_DECOMPRESSORS: dict[str, Callable[..., Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
}
_OTHER_FORMATS = (".xls", ".xlsb", ".ods", ".zip", ".json", ".jsonl", ".npy", ".npz", ".pkl")


def read_table(
    source: Source, options: DataOptions | None = None, *, every_row: bool = False
) -> Table:
    """Read a file, a DataFrame, arrays `(X, y)` or `X`, or the bundled set of that name.

    `every_row` keeps a file's empty rows, and nearly empty first ones that could be a title, so
    that answers line up with the user's table.

    >>> table = read_table("iris")
    >>> len(table), table.headers[-1]
    (150, 'target')
    """
    options = options or DataOptions()
    if not isinstance(source, str | os.PathLike):
        return _from_memory(source, options)
    path = user_path(source)
    try:
        if (bundled := _bundled_name(source)) and not path.is_file():
            return _read_bundled(bundled)
        return _read_file(path, options, every_row)
    except FileNotFoundError:
        raise InputError(
            f"There is no file {str(source)!r}. Give the path of a table, or one of the bundled "
            f"sets: {', '.join(BUNDLED)}."
        ) from None
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {str(source)!r}: {reason}.") from None


def names_table(name: str) -> bool:
    """Whether there is a file or a bundled set of this name."""
    return bool(_bundled_name(name)) or user_path(name).is_file()


def _bundled_name(source: object) -> str | None:
    name = str(source).lower().replace("_", "-")
    return name if name in BUNDLED else None


def _read_bundled(name: str) -> Table:
    from sklearn import datasets

    loaded = getattr(datasets, f"load_{name.replace('-', '_')}")()
    headers = (*map(str, loaded.feature_names), "target")
    values = np.column_stack([loaded.data, loaded.target])
    return Table(name, headers, tuple(values.T), default_target="target")


def _read_file(path: Path, options: DataOptions, every_row: bool) -> Table:
    suffix = path.suffix.lower()
    if suffix in (".xlsx", ".xlsm"):
        return _read_workbook(path, options, every_row)
    if suffix in (".parquet", ".pq"):
        return _read_parquet(path, options)
    if suffix in _OTHER_FORMATS:
        raise InputError(f"Cannot read {suffix} files. Save {path.name!r} as CSV, xlsx or Parquet.")
    require_size(size=path.stat().st_size)
    name = Path(path.stem).stem if suffix in _DECOMPRESSORS else path.stem
    blocks, size = [], 0
    with _DECOMPRESSORS.get(suffix, open)(path, "rb") as file:
        while block := file.read(2**22):
            size += len(block)
            require_size(size=size)
            blocks.append(block)
    return read_delimited(name, b"".join(blocks), options, every_row=every_row)


def _read_workbook(path: Path, options: DataOptions, every_row: bool) -> Table:
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            require_size(size=sum(member.file_size for member in archive.infolist()))
        # openpyxl warns about styles and extensions, which do not touch the values.
        with (
            warnings.catch_warnings(action="ignore"),
            closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book,
        ):
            sheets = {sheet.title: sheet for sheet in book}
            return _read_sheet(path.stem, sheets, options, every_row)
    except InputError:
        raise
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError) as error:
        raise InputError(f"{path.name!r} is not a readable Excel workbook: {error}.") from None


def _read_sheet(name: str, sheets: dict[str, Any], options: DataOptions, every_row: bool) -> Table:
    if options.sheet is None:
        titles = [title for title, sheet in sheets.items() if sheet.sheet_state == "visible"]
    else:
        titles = [title for title in sheets if fold_name(title) == fold_name(options.sheet)]
    if not titles:
        raise InputError(f"Choose a --sheet of {name!r} from {listing(sheets)}.")
    sheet = sheets[titles[0]]
    sheet.reset_dimensions()  # Some programs record a wrong size.

    def lines(width: int) -> Iterator[Line]:
        for line, values in enumerate(sheet.iter_rows(values_only=True), start=1):
            require_size(rows=line - HEAD_ROWS, columns=len(values))
            row = [_as_text(value, options.decimal) for value in values]
            # Formatting alone gives a sheet cells, often far below its table.
            yield line, (row + [""] * (width - len(row)) if any(row) else [])

    head = list(islice(lines(0), HEAD_ROWS))
    width = max((len(row) for _, row in head), default=0)
    layout = find_layout(name, list(islice(lines(width), HEAD_ROWS)), options, every_row=every_row)
    cells, numbers = gather(name, lines(width), layout, every_row=every_row)
    notes = layout.notes
    if len(titles) > 1:
        notes += (f"Read the sheet {titles[0]!r}; --sheet chooses from {listing(titles[1:])}.",)
    return Table(name, layout.headers, cells, numbers, options.decimal, options.dates, notes=notes)


def _read_parquet(path: Path, options: DataOptions) -> Table:
    import pyarrow
    import pyarrow.parquet

    try:
        with path.open("rb") as stream:
            about = pyarrow.parquet.read_metadata(stream)
            size = sum(about.row_group(i).total_byte_size for i in range(about.num_row_groups))
            require_size(rows=about.num_rows, columns=about.num_columns, size=size)
            # As dictionaries, repeated texts stay small until their full size has been checked.
            file = pyarrow.parquet.ParquetFile(stream, read_dictionary=range(about.num_columns))
            frame = file.read().to_pandas()
    except pyarrow.ArrowException as error:
        raise InputError(f"{path.name!r} is not a readable Parquet file: {error}") from None
    return _from_frame(path.stem, frame, options)


def _from_memory(source: Any, options: DataOptions) -> Table:
    """An array's columns are x0, x1 and so on. `y` is called `target`, or what `options` say."""
    if not isinstance(source, tuple) or len(source) != 2:
        return _from_frame("table", _as_frame(source), options)
    frame, name = _as_frame(source[0]), options.target or "target"
    targets = _as_array(source[1])
    if targets.shape not in ((len(frame),), (len(frame), 1)):
        raise InputError(
            f"y must have one target for each of the {len(frame):,} rows of X, but its shape is "
            f"{targets.shape}."
        )
    if name in frame.columns:
        raise InputError(f"X has a column {name!r}, which is the name of y. Leave it out of X.")
    table = _from_frame("table", frame.assign(**{name: targets.ravel()}), options)
    return replace(table, default_target=name)


def _as_frame(rows: Any) -> "DataFrame":
    import pandas as pd

    if isinstance(rows, pd.DataFrame):
        return rows
    values = _as_array(rows)
    if values.ndim != 2:
        shape = f" of shape {values.shape}" if values.ndim else ""
        raise InputError(
            "The data must be a path, a bundled set's name, a pandas DataFrame, or arrays (X, y) "
            f"with X dense and of shape (rows, columns), not {type(rows).__name__}{shape}."
        )
    return pd.DataFrame(values).add_prefix("x").infer_objects()


def _as_array(values: Any) -> Array:
    """Lists become objects, so that one text does not turn their numbers and NaNs into text."""
    try:
        return np.asarray(values, dtype=None if hasattr(values, "dtype") else object)
    except ValueError:
        raise InputError("The rows differ in shape. Give arrays as a tuple, (X, y).") from None


def _from_frame(name: str, frame: "DataFrame", options: DataOptions) -> Table:
    require_size(rows=frame.shape[0], columns=frame.shape[1])
    cells, size = [], 0
    for _, column in frame.items():
        if column.dtype.kind in "iuf":
            cells.append(column.to_numpy(dtype=np.float64, na_value=np.nan))
        else:
            values = column.astype(object).where(column.notna(), None)
            texts = [_as_text(value, options.decimal) for value in values]
            size += sum(map(len, texts))
            require_size(size=size)
            cells.append(np.array(texts, dtype=TEXT))
    headers = name_columns([str(header) for header in frame.columns])
    levels = [str(level) for level in frame.index.names if level is not None]
    notes = (f"Left out the index, {listing(levels)}.",) if levels else ()
    return Table(name, headers, tuple(cells), None, options.decimal, options.dates, notes=notes)


def _as_text(value: object, decimal: str | None) -> str:
    """Spell a typed cell as a text file would, so that one set of rules reads both."""
    if isinstance(value, float):
        return str(value).replace(".", decimal or ".")
    return "" if value is None else str(value)
