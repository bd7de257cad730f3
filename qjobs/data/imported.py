"""Reads counts that were measured elsewhere, and the labels of their samples."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from qjobs import limits
from qjobs.arrays import Floats, Ints
from qjobs.data.columns import read_column
from qjobs.data.read.sources import read_table
from qjobs.data.rows import Target
from qjobs.data.table import Table
from qjobs.data.targets import fit_target, read_targets
from qjobs.errors import InputError
from qjobs.options import DataOptions
from qjobs.text import listing

BASIS_COLUMNS = ("sample", "basis", "bitstring", "count")
_PAIR_COLUMNS = ("i", "j", "zeros", "shots")
_LABEL_NAMES = ("label", "labels", "target", "class", "y")
_SAMPLE_NAMES = ("i", "sample", "index", "id", "Unnamed: 0")


def open_counts(path: str | Path, options: DataOptions | None = None) -> Table:
    """Read a table of counts in either form. One without a header is given the form's."""
    table = read_table(path, replace(options or DataOptions(), target="zeros"))
    if table.headers == tuple(f"column{number}" for number in range(1, 5)):
        has_bases = str(table.cells[1][0]).strip().isalpha()
        return replace(table, headers=BASIS_COLUMNS if has_bases else _PAIR_COLUMNS)
    if not is_per_sample(table) and _first_of(table, _PAIR_COLUMNS[:3]) is None:
        raise InputError(
            f"The counts in {table.name!r} need the columns {','.join(_PAIR_COLUMNS)} or "
            f"{','.join(BASIS_COLUMNS)}. {table.outline()}"
        )
    return table


def is_per_sample(table: Table) -> bool:
    """Whether a table of counts is of samples in bases, and not of pairs."""
    return table.find("zeros") is None and _first_of(table, ("basis", "bitstring")) is not None


def read_pairs(table: Table) -> tuple[Ints, Ints, Ints, Ints]:
    """Read the columns `i`, `j`, `zeros` and `shots`. Samples are numbered from 0.

    Both triangles, repeats and gaps are allowed, and are returned as they stand.
    """
    indices = [table.index(name, "the form i,j,zeros,shots") for name in _PAIR_COLUMNS]
    first, second = (read_whole(table, index, 0, limits.SAMPLES - 1) for index in indices[:2])
    zeros = read_whole(table, indices[2], 0, limits.SHOTS)
    shots = read_whole(table, indices[3], 1, limits.SHOTS)
    table.refuse_cells(indices[2], zeros > shots, "That is more than the row's shots.")
    return first, second, zeros, shots


def read_labels(
    path: str | Path, task: str | None = None, options: DataOptions | None = None
) -> tuple[Floats, Target]:
    """Read one label or value for each sample: row n belongs to sample n.

    The labels are the only column, or the one named `label`. If a column such as `i` numbers the
    samples, the rows may come in any order.
    """
    options = replace(options or DataOptions(), task=task)
    table = read_table(path, replace(options, target=options.target or "label"))
    numbering = _first_of(table, _SAMPLE_NAMES)
    others = [index for index in range(len(table.headers)) if index != numbering]
    index = others[0] if len(others) == 1 else _first_of(table, _LABEL_NAMES)
    if options.target:
        index = table.index(options.target, "--target")
    if index is None:
        raise InputError(
            f"Cannot tell which column of {table.name!r} holds the labels: "
            f"{listing(table.headers)}. Name it 'label'."
        )
    target = fit_target(table, index, options)
    targets = read_targets(table, index, target)
    table.refuse_cells(index, np.isnan(targets), "Every sample needs a label.")
    if numbering is not None and numbering != index:
        targets = targets[_sample_order(table, numbering)]
    return targets, target


def _first_of(table: Table, names: tuple[str, ...]) -> int | None:
    return next((index for index in map(table.find, names) if index is not None), None)


def _sample_order(table: Table, index: int) -> Ints:
    """The row of each sample. A column of other identifiers leaves the rows in order."""
    column = read_column(table, index, "category")
    if column.labels == tuple(map(str, range(len(table)))):
        return np.argsort(column.values)
    if index == table.find("i"):
        raise InputError(
            f"In {table.name!r}, column 'i' must hold each number from 0 to {len(table) - 1} once."
        )
    return np.arange(len(table))


def read_whole(table: Table, index: int, least: int, most: int) -> Ints:
    """Read a column of whole numbers from `least` to `most`."""
    values = read_column(table, index, "number").values
    good = (values >= least) & (values <= most) & (values == np.round(values))
    table.refuse_cells(index, ~good, f"It must be a whole number from {least} to {most:,}.")
    return values.astype(np.int64)
