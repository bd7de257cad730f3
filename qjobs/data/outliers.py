"""The 99% interval outside which training rows are left out, if the user asks."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from qjobs.arrays import Array, Bools, Floats, Ints
from qjobs.data.columns import Column
from qjobs.data.rows import Target
from qjobs.data.table import Table
from qjobs.errors import InputError
from qjobs.options import DataOptions
from qjobs.text import counted, listing


@dataclass(frozen=True, eq=False)
class Fences:
    """Bounds on some columns.

    Attributes:
        low, high: (len(names),)
        rejected: (rows, 16) keys of the training rows that fell outside, which `grow` must not
            mistake for new rows.
    """

    names: list[str]
    low: Floats
    high: Floats
    rejected: Array | None = None

    def outside(self, columns: Sequence[Column]) -> Bools:
        """Which rows have a value past its bounds."""
        bounds = dict(zip(self.names, zip(self.low, self.high, strict=True), strict=True))
        outside = np.zeros(len(columns[0].values), dtype=bool)
        for column in columns:
            low, high = bounds.get(column.name, (-np.inf, np.inf))
            outside |= (column.values < low) | (column.values > high)
        return outside


def fit_fences(columns: Sequence[Column]) -> Fences:
    """Bound each numeric column around its mean, so that 99% of normal rows pass them all.

    A 99% interval for each of 80 columns would reject half of the rows. Flags are exempt: their
    rarer value is no outlier.
    """
    numeric = [c for c in columns if c.kind == "number" and len(np.unique(c.known)) > 2]
    reach = NormalDist().inv_cdf(1 - 0.005 / max(len(numeric), 1))
    mean = np.array([column.known.mean() for column in numeric])
    margin = reach * np.array([column.known.std() for column in numeric])
    return Fences([column.name for column in numeric], mean - margin, mean + margin)


def outlier_candidates(columns: list[Column], targets: Floats, target: Target) -> list[Column]:
    """The columns in which a row can be an outlier."""
    kind = "number" if target.task == "regress" else "category"
    return [*columns, Column(target.name, kind, targets)]


def watched_columns(table: Table, candidates: list[Column], options: DataOptions) -> list[Column]:
    names = {table.headers[table.index(n, "--outlier-columns")] for n in options.outlier_columns}
    unfit = names - {column.name for column in candidates if column.kind == "number"}
    if unfit:
        raise InputError(
            f"--outlier-columns takes numeric features and targets, not {listing(sorted(unfit))}."
        )
    return [column for column in candidates if not names or column.name in names]


def without_outliers(
    fences: Fences, candidates: list[Column], train: Ints, notes: list[str]
) -> Ints:
    outside = fences.outside([column.take(train) for column in candidates])
    notes.append(f"Left out {counted(int(outside.sum()), 'training row')} as outliers.")
    return train[~outside]
