"""The 99% interval outside which training rows are left out, if the user asks."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from qjobs.arrays import Array, Bools, Floats
from qjobs.data.columns import Column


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
