"""What every repair is given and provides, and what it leaves behind for new rows."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from pkgutil import resolve_name
from typing import Any, ClassVar

import numpy as np

from qjobs.arrays import Floats, Ints, State
from qjobs.citations import Citation
from qjobs.errors import InputError
from qjobs.kernels.eigen import row_blocks
from qjobs.kernels.evidence import PairCounts
from qjobs.kernels.repair.lowrank import LowRank, fit_low_rank
from qjobs.kernels.repair.rows import RowModel
from qjobs.kernels.repair.survival import KnownNoise, undepolarise
from qjobs.registry import REPAIRS


@dataclass(frozen=True)
class TrainingCounts:
    """The counts between training samples, with the other arguments of `fit_repair`."""

    counts: PairCounts
    noise: KnownNoise
    rank: int | None
    noiseless: Floats | None

    @cached_property
    def pairs(self) -> PairCounts:
        """Each pair's two entries averaged by their shots, with the diagonal marked unmeasured."""
        return _pool_triangles(self.counts)

    def with_diagonal(self, matrix: Floats) -> Floats:
        """Give `matrix` the measured diagonal, or 1 where there is none, in place."""
        is_measured = self.counts.shots.diagonal() > 0
        np.fill_diagonal(matrix, np.where(is_measured, self.counts.values.diagonal(), 1.0))
        return matrix

    def low_rank(self, rank: int | None) -> LowRank:
        """The low-rank part of the pairs; `rank` None chooses it."""
        size, unmeasured = len(self.pairs.values), np.flatnonzero(~self.pairs.shots.any(axis=1))
        if size > 1 and unmeasured.size:
            raise InputError(
                f"Training sample {unmeasured[0]} was never measured against another "
                f"({unmeasured.size} of {size} were not), so its entries cannot be filled "
                "in. Measure at least one pair for each sample, or leave those samples out."
            )
        return fit_low_rank(self.pairs, rank)

    def completed(self, rank: int | None = None) -> tuple[Floats, LowRank]:
        """`pairs.values` with its diagonal and gaps filled in place, and the low-rank fit used."""
        fit = self.low_rank(rank)
        kernel = self.with_diagonal(self.pairs.values)
        for block in row_blocks(*kernel.shape):
            np.copyto(kernel[block], fit.rows(block), where=np.isnan(kernel[block]))
        return kernel, fit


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

    @property
    def removed_noise(self) -> float | None:
        """One minus the survival, or None if none is undone."""
        return 1 - self.survival if self.survival < 1 else None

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
    citation: ClassVar[Citation | None] = None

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
    if name not in REPAIRS:
        raise InputError(f"Unknown repair {name!r}. Choose from {', '.join(REPAIRS)}.")
    method: RepairMethod = resolve_name(REPAIRS[name])(name)
    return method


def _pool_triangles(train: PairCounts) -> PairCounts:
    size = len(train.values)
    values = np.empty((size, size))
    shots = np.empty((size, size), dtype=np.float32)
    for block in row_blocks(size, size):
        mine, theirs = train.values[block], np.ascontiguousarray(train.values[:, block].T)
        my_shots, their_shots = train.shots[block], np.ascontiguousarray(train.shots[:, block].T)
        shots[block] = my_shots + their_shots
        values[block] = np.fmax(mine, theirs)
        differ = np.abs(mine - theirs) > 0
        # Exact entries have infinite shots, and a weight must be finite.
        first, second = (np.minimum(s[differ], 1e30, dtype=float) for s in (my_shots, their_shots))
        values[block][differ] = (first * mine[differ] + second * theirs[differ]) / (first + second)
    np.fill_diagonal(values, np.nan)
    np.fill_diagonal(shots, 0)
    return PairCounts(values, shots)
