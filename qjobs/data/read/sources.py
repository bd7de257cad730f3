"""Opens a table, whatever holds it: a file, a DataFrame, arrays or a bundled set."""

import bz2
import gzip
import io
import lzma
import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from qjobs.data.missing import without_stand_ins
from qjobs.data.read import formats
from qjobs.data.read.delimited import as_text, read_delimited
from qjobs.data.read.frames import from_memory
from qjobs.data.read.sheets import read_xls, read_xlsx
from qjobs.data.table import Table, require_size
from qjobs.errors import InputError
from qjobs.files import user_path
from qjobs.options import DataOptions, Source

BUNDLED = ("iris", "wine", "breast-cancer", "digits", "diabetes")
_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_READ_BYTES = 2**22  # Unpacked between checks of the size.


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
        table = from_memory(source, options)
    else:
        try:
            table = _read_path(source, options, every_row)
        except (InputError, MemoryError):
            raise
        except FileNotFoundError:
            raise InputError(
                f"There is no file {str(source)!r}. Give the path of a table, or one of the "
                f"bundled sets: {', '.join(BUNDLED)}."
            ) from None
        except Exception as error:  # On a damaged file, the libraries raise errors of every kind.
            reason = getattr(error, "strerror", None) or (
                f"it is damaged, or not what its name and the options say ({error})"
            )
            raise InputError(f"Cannot read {str(source)!r}: {reason}.") from error
    table = replace(table, decimal=options.decimal or table.decimal, dates=options.dates)
    return without_stand_ins(table, options.missing)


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


def _read_path(source: str | os.PathLike[str], options: DataOptions, every_row: bool) -> Table:
    path = user_path(source)
    if (bundled := _bundled_name(source)) and not path.is_file():
        return _read_bundled(bundled)
    require_size(size=path.stat().st_size)
    opener = _OPENERS.get(path.suffix.lower())
    inner = Path(path.stem) if opener else path
    name, suffix = inner.stem, inner.suffix.lower()
    formats.refuse_unread(path.name, suffix)
    with (opener or open)(path, "rb") as file:
        if suffix in (".parquet", ".pq"):
            return formats.read_parquet(name, file, options)
        if suffix in (".xlsx", ".xlsm"):
            return read_xlsx(name, file, options, every_row)
        unpacked = io.BytesIO()
        while unpacked.write(file.read(_READ_BYTES)):
            require_size(size=unpacked.tell())
    content = unpacked.getvalue()
    if suffix == ".xls":
        return read_xls(name, content, options, every_row)
    if formats.is_libsvm(suffix, content):
        return formats.read_libsvm(name, content)
    try:
        if suffix == ".arff":
            return formats.read_arff(name, as_text(content, options), options)
        return read_delimited(name, content, options, every_row=every_row)
    except UnicodeError:
        raise InputError(
            f"The table {name!r} is not {options.encoding or 'UTF-8'} text. Save it as UTF-8, or "
            "name its encoding, such as --encoding cp1252 or --encoding utf-16."
        ) from None
