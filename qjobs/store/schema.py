"""The types of what a run stores. `docs/store-format.md` says what the fields mean.

Renaming a field here changes the format. So does renaming one of `Manifest` or `Attempt`, or of
`Plan`, `Sharding` or `OrderDocument`, which `orders/` defines because it lies below the store.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NotRequired, TypeAlias, TypedDict

if TYPE_CHECKING:  # `status` must not wait for NumPy.
    from qjobs.arrays import Array, Floats, Ints, State

Role: TypeAlias = Literal["train", "test"]
ROLES: tuple[Role, Role] = ("train", "test")
# An older ledger gives a newer one's part numbers out again. The newer one's paid counts are
# worthless without its parts, so those are moved to PART/DIGEST in this folder.
DISPLACED = "results/displaced"


@dataclass(frozen=True)
class Site:
    """Where a paid run's tasks and results live."""

    endpoint: str
    account: str
    region: str
    bucket: str
    prefix: str


class StoredMap(TypedDict):
    name: str
    qasm: str


class StoredTable(TypedDict):
    name: str
    target: State
    columns: list[str]
    options: State
    notes: list[str]
    defaults: NotRequired[State]
    training: NotRequired[str]  # Of a run whose angles were trained: `Trained.origin`.
    unlabelled: NotRequired[bool]  # Imported without labels, so every target is NaN.


class SamplesPart(TypedDict):
    angles: Floats
    intended: NotRequired[Floats]  # Imported amplitudes, shape (samples, 2**qubits, 2).


class RowColumns(TypedDict):
    samples: Ints
    targets: Floats
    keys: Array
    positions: Ints


class RowsPart(TypedDict):
    train: RowColumns
    test: RowColumns


class ColumnsPart(TypedDict):
    """Distinct rows: their keys, and a number or a category's index for each column."""

    keys: Array
    values: Floats


class ZeroCounts(TypedDict):
    """How often pairs or controls read all zeros."""

    cells: Array
    zeros: Array
    qubits: NotRequired[Array]  # Each cell's physical labels, if the run placed its blocks.
    ones: NotRequired[Array]  # Of such a run's controls: how often each qubit read 1.


class BasisCounts(TypedDict):
    """How often each qubit read 1, and whole histograms if the strategy keeps them."""

    cells: Array
    ones: Array
    qubits: NotRequired[Array]
    cell: NotRequired[Array]
    outcome: NotRequired[Array]
    count: NotRequired[Array]


CountsPart: TypeAlias = ZeroCounts | BasisCounts
# A `State` is the preprocessor's.
Part: TypeAlias = "SamplesPart | RowsPart | ColumnsPart | CountsPart | State"


class Stop(TypedDict):
    state: Literal["interrupted", "paused", "failed", "cancelled"]
    reason: NotRequired[str]
    options: NotRequired[str]  # For the resume that goes on.


class Approved(TypedDict):
    budget: str
    prices: list[str]  # Of a task, and of a shot.


class Facts(TypedDict, total=False):
    """The ledger's `facts` table. Dollars are decimal text, and a fact never set is None."""

    manifest: str | None  # The digest of run.json.
    shots: int | None
    stop: Stop | None
    approved: Approved | None
    consented_at: float | None
    repeat: bool | None
    guarded_budget: str | None  # The budget when the last canary was placed.
    canary: str | None
    overruled: str | None  # The key of a canary's order, as is the next.
    held_as_stale: str | None
    dropped_rows: dict[Role, str] | None
    first_seals: dict[str, str] | None
    imported_circuits: int | None
    extended_from: dict[str, str] | None  # The table that each later part of rows came from.
    faults: list[str] | None  # Each distinct --faults that a command gave the run's emulator.


class Extent(TypedDict):
    """How far a run has got: the seals of its rows, and the circuits measured for each order."""

    rows: list[str]
    dropped_rows: dict[Role, str] | None
    shots: int | None
    circuits: dict[str, int]


class Contents(TypedDict):
    learnt_from: dict[str, str]
    extent: Extent


class Making(TypedDict):
    """Digests of the source that fitted a model, and of its options and what else it was told."""

    code: str
    inputs: str


class SavedKernel(TypedDict):
    method: str  # The strategy.
    recipe: State  # The kernel options.
    train: Ints
    fitted: State


class SavedModel(TypedDict):
    options: State
    contents: NotRequired[Contents]  # The first models had none.
    making: NotRequired[Making]
    fit: State
    model: State
    kernel: SavedKernel
    support: Ints
    shots: int | None
    train_predictions: Array
    train_intervals: NotRequired[Floats | None]  # The first models had neither.
    train_probabilities: NotRequired[Floats | None]
    test_predictions: NotRequired[Floats]  # For every test row; NaN for one that was not reached.
