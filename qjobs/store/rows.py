"""A table's rows as a run keeps them."""

from dataclasses import dataclass
from typing import cast

import numpy as np

from qjobs.arrays import Array, Floats, Ints
from qjobs.data.rows import Rows
from qjobs.ranges import from_ranges
from qjobs.store.schema import RowColumns, RowsPart


@dataclass(frozen=True)
class StoredRows:
    """Training or test rows: the fields of `Rows`, with sample ids in place of angles."""

    samples: Ints
    targets: Floats
    keys: Array
    positions: Ints

    @classmethod
    def of(cls, rows: Rows, samples: Ints) -> "StoredRows":
        return cls(samples, rows.targets, rows.keys, rows.positions)

    @classmethod
    def joined(cls, segments: list[RowColumns], dropped: str) -> "StoredRows":
        """The rows of stored segments, less those at the places `dropped`."""
        parts = [vars(cls(**each)) for each in segments]
        whole = cls(*(np.concatenate([part[name] for part in parts]) for name in parts[0]))
        return whole.take(np.delete(np.arange(len(whole)), from_ranges(dropped)))

    def rows(self, angles: Floats) -> Rows:
        return Rows(angles[self.samples], self.targets, self.keys, self.positions)

    def take(self, which: Array) -> "StoredRows":
        return StoredRows(*(column[which] for column in vars(self).values()))

    def __len__(self) -> int:
        return len(self.samples)


def rows_state(train: StoredRows, test: StoredRows) -> RowsPart:
    return RowsPart(train=cast(RowColumns, vars(train)), test=cast(RowColumns, vars(test)))
