"""The values among many rows, where any block of them can be had without the rest."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from qjobs import limits
from qjobs.arrays import Floats, Ints

WHOLE_ROWS = 4_000  # Up to here a whole matrix is small, 128 MB, and quick to fit a model on.


@dataclass(frozen=True)
class Blocks:
    """Stands for a symmetric matrix, whose kernel is positive semi-definite.

    Attributes:
        between: The block of some rows against others. Given None for those, among the first.
    """

    rows: int
    between: Callable[[Ints, Ints | None], Floats]

    def __len__(self) -> int:
        return self.rows


Values: TypeAlias = Floats | Blocks


def whole_if_small(blocks: Blocks) -> Values:
    return blocks if len(blocks) > WHOLE_ROWS else whole(blocks)


def whole(values: Values) -> Floats:
    """The matrix. Refused if that cannot fit in memory."""
    if isinstance(values, Blocks):
        limits.require_memory(len(values), len(values), limits.WORKING_COPIES)
    return among(values, np.arange(len(values)))


def among(values: Values, rows: Ints) -> Floats:
    return values.between(rows, None) if isinstance(values, Blocks) else spread(values, rows, rows)


def between(values: Values, rows: Ints, columns: Ints) -> Floats:
    if isinstance(values, Blocks):
        return values.between(rows, columns)
    block: Floats = values[np.ix_(rows, columns)]
    return block


def spread(matrix: Floats, rows: Ints, columns: Ints) -> Floats:
    """`matrix[rows][:, columns]`, without a copy when that is the matrix itself."""
    height, width = matrix.shape
    if np.array_equal(rows, np.arange(height)) and np.array_equal(columns, np.arange(width)):
        return matrix
    return matrix.take(rows, axis=0).take(columns, axis=1)
