"""What every repair provides, and what it leaves behind for new rows."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

import numpy as np

from qjobs.arrays import Floats, Ints, State
from qjobs.errors import InputError
from qjobs.kernels.evidence import PairCounts
from qjobs.kernels.repair.rows import RowModel
from qjobs.kernels.repair.survival import undepolarise
from qjobs.kernels.repair.training import TrainingCounts
from qjobs.registry import REPAIRS


@dataclass(frozen=True)
class Repair:
    """How a training matrix was repaired, and so how new rows are. The field names are stored.

    Attributes:
        method: A name in `REPAIRS`.
        description: One line for people.
        qubits: The circuit's width.
        rank: Of the low-rank part, if the method has one.
        survival: The survival that is undone; 1 for none.
        rows: The model that fills gaps in new rows. Without one they stay as measured.
        denoises: Whether that model replaces measured entries too.
    """

    method: str
    description: str
    qubits: int
    rank: int | None = None
    survival: float = 1.0
    rows: RowModel | None = None
    denoises: bool = False

    def apply(self, rows: PairCounts, columns: Ints, noiseless: Floats | None = None) -> Floats:
        """Repair new samples' rows. One with nothing measured stays NaN.

        Args:
            rows: Counts against some training samples, shape (m, len(columns)).
            columns: Which training samples those are.
            noiseless: The same entries without noise, for a method that `needs_noiseless`.
        """
        values = np.array(rows.values, dtype=np.float64)
        if self.rows is None or not values.size:
            return values
        if self.denoises:
            values = self.rows.smooth(rows, columns)
        elif not rows.shots.all():
            np.copyto(values, self.rows.smooth(rows, columns), where=rows.shots == 0)
        return repair_method(self.method).finish_rows(self, values, rows, noiseless)

    def state(self) -> State:
        return {**vars(self), "rows": dict(vars(self.rows)) if self.rows else None}

    @classmethod
    def from_state(cls, state: State) -> "Repair":
        return cls(**{**state, "rows": RowModel(**state["rows"]) if state["rows"] else None})


@dataclass(frozen=True)
class RepairMethod(ABC):
    """One way to repair a kernel. To add one, subclass this and name it in `REPAIRS`."""

    name: str
    changes_entries = True
    takes_rank = False
    joins_rows = False  # New rows, repeats included, are repaired together against every column.
    needs_noiseless = False  # To choose its rank, when none is given.
    for_any_strategy = False  # Not only for measured pairs.

    @abstractmethod
    def fit(self, train: TrainingCounts) -> tuple[Floats, Repair]:
        """The repaired training matrix, and its `record`."""

    def finish_rows(
        self, repair: Repair, values: Floats, counts: PairCounts, noiseless: Floats | None
    ) -> Floats:
        """New rows' entries, from the `values` that `repair.rows` made of their `counts`."""
        return undepolarise(values, repair.survival, repair.qubits)

    def record(self, train: TrainingCounts, summary: str, **fields: Any) -> Repair:
        """A `Repair` by this method, with a `summary` for people and any of its other fields."""
        return Repair(self.name, f"{self.name}: {summary}", train.noise.qubits, **fields)


def repair_method(name: str) -> RepairMethod:
    """The repair of that name."""
    if name not in REPAIRS:
        raise InputError(f"Unknown repair {name!r}. Choose from {', '.join(REPAIRS)}.")
    method: RepairMethod = resolve_name(REPAIRS[name])(name)
    return method
