"""Reads what is in memory already: a DataFrame, or arrays."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from qjobs.arrays import Array
from qjobs.data.table import TEXT, Table, name_columns, require_size
from qjobs.errors import InputError
from qjobs.options import DataOptions
from qjobs.text import listing

if TYPE_CHECKING:
    from pandas import DataFrame


def from_memory(source: Any, options: DataOptions) -> Table:
    """An array's columns are x0, x1 and so on. `y` is called `target`, or what `options` say."""
    if not isinstance(source, tuple) or len(source) != 2:
        return from_frame("table", _as_frame(source), options)
    frame, name = _as_frame(source[0]), options.target or "target"
    targets = _as_array(source[1])
    if targets.shape not in ((len(frame),), (len(frame), 1)):
        raise InputError(
            f"y must have one target for each of the {len(frame):,} rows of X, but its shape is "
            f"{targets.shape}."
        )
    if name in frame.columns:
        raise InputError(f"X has a column {name!r}, which is the name of y. Leave it out of X.")
    table = from_frame("table", frame.assign(**{name: targets.ravel()}), options)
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


def from_frame(name: str, frame: "DataFrame", options: DataOptions) -> Table:
    require_size(rows=frame.shape[0], columns=frame.shape[1])
    cells, size = [], 0
    for _, column in frame.items():
        if column.dtype.kind in "iuf":
            cells.append(column.to_numpy(dtype=np.float64, na_value=np.nan))
        else:
            values = column.astype(object).where(column.notna(), None)
            texts = [spell_cell(value, options.decimal) for value in values]
            size += sum(map(len, texts))
            require_size(size=size)
            cells.append(np.array(texts, dtype=TEXT))
    headers = name_columns([str(header) for header in frame.columns])
    levels = [str(level) for level in frame.index.names if level is not None]
    notes = (f"Left out the index, {listing(levels)}.",) if levels else ()
    return Table(name, headers, tuple(cells), notes=notes)


def spell_cell(value: object, decimal: str | None) -> str:
    """Spell a typed cell as a text file would, so that one set of rules reads both."""
    if isinstance(value, float):
        return str(value).replace(".", decimal or ".")
    return "" if value is None else str(value)
