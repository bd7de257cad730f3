"""From a table's rows to angles, fitted on training rows alone: encode, impute, reduce, scale."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self, TypeAlias

import numpy as np

from qjobs import limits
from qjobs.arrays import Array, Floats, Ints, State
from qjobs.circuits.domain import Domain
from qjobs.data.columns import Column, read_column
from qjobs.data.encode import Encoding, coded, encode, encoding_notes, expand
from qjobs.data.features import without_empty
from qjobs.data.impute import Imputer, fit_imputer
from qjobs.data.keys import by_name, distinct, row_keys
from qjobs.data.learned import Trained
from qjobs.data.outliers import Fences
from qjobs.data.reduce import Projection, fit_autoencoder, fit_pca
from qjobs.data.rows import Rows, Target
from qjobs.data.table import Table
from qjobs.data.targets import read_targets
from qjobs.errors import InputError
from qjobs.options import DataOptions
from qjobs.text import counted, listing

# Trains on a matrix, its targets and the task.
Train: TypeAlias = Callable[[Floats, Floats, str], Trained]
LEANED_ON = 5  # Columns named in a note.
_LEAST_SHARE = 0.02  # Of the first column's share. One with less is not worth naming.
BLOCK_VALUES = 2**17  # Encoded at once, so that a long table is never one-hot encoded whole.


@dataclass(frozen=True, eq=False)
class Preprocessor:
    """Everything that was fitted on the training rows.

    Attributes:
        low, high: (width,) the training rows' range just before scaling.
        rescale: Whether that range is mapped to [-1, 1].
        trained: The step after scaling, if anything was trained on the targets.
        placement: Where [-1, 1] is moved to, for a map that is undefined there. See `Domain`.
        domain: Where the map is defined, if rescaled angles can leave that. It is not stored.
    """

    target: Target
    encodings: tuple[Encoding, ...]
    imputer: Imputer | None
    projection: Projection | None
    low: Floats
    high: Floats
    rescale: bool
    bandwidth: float
    fences: Fences | None = None
    trained: Trained | None = None
    placement: Floats | None = None
    domain: Domain | None = None

    def transform(self, table: Table) -> tuple[Rows, list[str]]:
        """The rows of `table` that have a value in some feature, in order, and notes.

        Any other row would be made of filled gaps alone. The target column is optional.
        """
        columns = self.read(table)
        index = table.find(self.target.name)
        targets = np.full(len(table), np.nan)
        if index is not None:
            with suppress(InputError):  # Rows to predict may hold any placeholder there.
                targets = read_targets(table, index, self.target)
        empty = np.all([np.isnan(column.values) for column in columns], axis=0)
        rows, notes = self.apply(columns, targets, np.flatnonzero(~empty))
        if empty.any():
            notes.append(
                f"No prediction for {counted(int(empty.sum()), 'row')} with no value in any "
                f"feature, starting at row {empty.argmax() + 1:,}."
            )
        return rows, [*table.notes, *notes]

    def read(self, table: Table) -> list[Column]:
        """The feature columns of `table`, each read as it was in training."""
        absent = [e.name for e in self.encodings if table.find(e.name) is None]
        if absent:
            raise InputError(
                f"The table {table.name!r} lacks {listing(absent)}, which the run was trained "
                f"with. {table.outline()}"
            )
        columns = []
        for encoding in self.encodings:
            index = table.index(encoding.name, "the run")
            column = read_column(table, index, encoding.kind, encoding.date_order)
            columns.append(replace(column, name=encoding.name))
        return columns

    def apply(
        self, columns: Sequence[Column], targets: Floats, positions: Ints
    ) -> tuple[Rows, list[str]]:
        """The rows at `positions` of a table's feature columns and targets."""
        columns = [column.take(positions) for column in columns]
        keys = row_keys(columns)
        # Equal rows are computed once: a matrix product might round them differently.
        first, which = distinct(keys)
        angles, excess = np.empty((0, 0)), np.empty(len(keys))
        for block in self._blocks(first):
            some, excess[block] = self._angles([c.take(block) for c in columns], keys[block])
            angles = angles if len(angles) else np.empty((len(keys), some.shape[1]))
            angles[block] = some
        repeats = np.flatnonzero(first[which] != np.arange(len(keys)))
        for values in (angles, excess):
            values[repeats] = values[first[which[repeats]]]
        rows = Rows(angles, targets[positions], keys, positions)
        notes = encoding_notes(self.encodings, columns, stochastic=self.imputer is not None)
        return rows, notes + self._range_notes(excess)

    def encoded(self, columns: Sequence[Floats], keys: Array) -> Floats:
        """All that the angles are made from: `coded` columns one-hot encoded, with gaps filled."""
        matrix, gaps = expand(self.encodings, columns)
        if self.imputer and gaps.any():
            self.imputer.fill(matrix, gaps, keys)
        return matrix

    def _blocks(self, rows: Ints) -> list[Ints]:
        """Rows that a run could hold stay together, since their rounding identifies it."""
        if len(rows) <= limits.SAMPLES:
            return [rows]
        step = max(BLOCK_VALUES // sum(encoding.width for encoding in self.encodings), 1)
        return np.split(rows, range(step, len(rows), step))

    def _angles(self, columns: Sequence[Column], keys: Array) -> tuple[Floats, Floats]:
        """Each row's angles, and how far it lies outside the training range, in widths of it."""
        matrix = self.encoded(coded(self.encodings, columns), keys)
        reduced = self.projection.apply(matrix) if self.projection else matrix
        angles = self._scaled(reduced)
        if self.trained:
            angles = self.trained.apply(angles)
        if not np.isfinite(angles).all():
            raise InputError("Some angles overflow. Lower --bandwidth, or rescale the columns.")
        span = np.where(self.high > self.low, self.high - self.low, np.inf)
        with np.errstate(over="ignore", invalid="ignore"):
            return angles, (np.maximum(self.low - reduced, reduced - self.high) / span).max(axis=1)

    def shares(self) -> dict[str, float]:
        """How much of a learned encoding's angles each column brings, most first."""
        if not (self.trained and self.trained.encoding):
            return {}
        ends = np.cumsum([encoding.width for encoding in self.encodings])
        # The last piece is the row's distance from the typical row, which all columns make.
        *pieces, _ = np.split(self.trained.encoding.shares, ends)
        found = {each.name: float(p.sum()) for each, p in zip(self.encodings, pieces, strict=True)}
        return dict(sorted(found.items(), key=lambda item: -item[1]))

    def _range_notes(self, excess: Floats) -> list[str]:
        """Say how many rows lie outside the training rows' range."""
        outside = int(np.count_nonzero(excess > 1e-9))  # Any less is rounding.
        if not outside:
            return []
        is_learned = self.trained and self.trained.encoding
        clipped = "clipped only where the circuit is undefined" if self.domain else "not clipped"
        return [
            f"{counted(outside, 'row')} {'lies' if outside == 1 else 'lie'} outside the training "
            f"rows' range, by up to {excess.max():,.0%} of its width. "
            f"{'Its' if outside == 1 else 'Their'} angles "
            + ("level off." if is_learned else f"are {clipped}.")
        ]

    def widened(self, factor: float, angles: Floats) -> tuple[Self, Floats]:
        """A copy with `factor` times the bandwidth, and what the training rows' `angles` become."""
        wider = replace(self, bandwidth=self.bandwidth * factor)
        if self.domain is None or factor == 1:
            return wider, angles * factor
        centres, halves = (0.0, 1.0) if self.placement is None else self.placement
        scaled = (angles / self.bandwidth - centres) / halves
        wider = replace(wider, placement=self.domain.placement(scaled, wider.bandwidth))
        return wider, wider._placed(scaled)

    def state(self) -> State:
        parts = {"imputer": self.imputer, "projection": self.projection, "fences": self.fences}
        return {
            **{name: value for name, value in vars(self).items() if name != "domain"},
            **{name: None if part is None else dict(vars(part)) for name, part in parts.items()},
            "target": self.target.state(),
            "trained": self.trained and self.trained.state(),
            "encodings": [encoding.state() for encoding in self.encodings],
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        parts = {"imputer": Imputer, "projection": Projection, "fences": Fences}
        restored: State = {
            **state,
            **{name: state[name] and part(**state[name]) for name, part in parts.items()},
            "trained": Trained.from_state(state["trained"]) if state.get("trained") else None,
            "target": Target.from_state(state["target"]),
            "encodings": tuple(map(Encoding.from_state, state["encodings"])),
        }
        return cls(**restored)

    def _scaled(self, values: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return self._placed(self._to_unit_range(values) if self.rescale else values)

    def _to_unit_range(self, values: Floats) -> Floats:
        varies = self.high > self.low
        span = np.where(varies, self.high - self.low, 1)
        return np.where(varies, 2 * (values - self.low) / span - 1, 0)

    def _placed(self, scaled: Floats) -> Floats:
        if self.placement is not None:
            scaled = self.placement[0] + self.placement[1] * scaled
        if self.domain is None:
            return scaled * self.bandwidth
        return self.domain.clipped(scaled * self.bandwidth, self.placement, self.bandwidth)


def fit_preprocessor(
    columns: list[Column],
    targets: Floats,
    target: Target,
    options: DataOptions,
    notes: list[str],
    *,
    width: int,
    fixed_width: bool,
    may_be_fewer: bool,
    train: Train | None,
    domain: Domain | None = None,
) -> Preprocessor:
    """Fit every step, and add to `notes` what was done. `prepare` explains the widths."""
    columns = without_empty(columns, notes)
    encoding_of = {column.name: Encoding.fit(column) for column in columns}

    def encoded_width(some: list[Column]) -> int:
        return sum(encoding_of[column.name].width for column in some)

    # A constant column should not cost a qubit, unless the columns are meant as the angles.
    varying = [column for column in columns if np.ptp(column.known) > 0]
    as_given = options.reduce == "none" or (
        options.scale == "none" and encoded_width(columns) <= width
    )
    is_learned = options.reduce == "learned"
    fixed_width = fixed_width and not is_learned  # One column can feed any number of angles.
    if fixed_width and may_be_fewer and encoded_width(columns) < width:
        notes.append(f"The table has fewer columns than the {width} that these qubits could take.")
        fixed_width = False
    enough = encoded_width(varying) >= (width if fixed_width else 1)
    if len(varying) < len(columns) and enough and not as_given:
        constant = [column.name for column in columns if np.ptp(column.known) == 0]
        notes.append(f"Left out as constant in the training rows: {listing(constant)}.")
        columns = varying
    for kind, how in (("category", "One-hot encoded"), ("date", "Read as days since 1970")):
        if names := [column.name for column in columns if column.kind == kind]:
            notes.append(f"{how}: {listing(names)}.")

    available = encoded_width(columns)
    method = options.reduce or ("pca" if available > width else "none")
    if fixed_width:
        _require_width(available, width, method)
    if method != "none":
        columns = by_name(columns)
    encodings = tuple(encoding_of[column.name] for column in columns)
    matrix, gaps = encode(encodings, columns)

    imputer = projection = None
    if options.impute == "stochastic":
        imputer = fit_imputer(matrix, gaps, options.seed)
        imputer.fill(matrix, gaps, row_keys(columns))
    if method in ("pca", "autoencoder"):
        width = min(width, available)
        if method == "pca":
            projection, share = fit_pca(matrix, width)
        else:
            projection, share = fit_autoencoder(matrix, width, options.seed)
        matrix = projection.apply(matrix)
        notes.append(
            f"{'PCA' if method == 'pca' else 'An autoencoder'} reduces "
            f"{counted(available, 'column')} to {width}, keeping {share:.0%} of the variance."
        )
    low, high = matrix.min(axis=0), matrix.max(axis=0)
    scaling = (False, 1.0) if is_learned else (options.scale == "minmax", options.angle_factor)
    fitted = Preprocessor(target, encodings, imputer, projection, low, high, *scaling)
    if domain and fitted.rescale:
        placement = domain.placement(fitted._to_unit_range(matrix), fitted.bandwidth)
        fitted = replace(fitted, placement=placement, domain=domain)
        if placement is not None:
            notes.append("The angles are moved into a range where the circuit is defined.")
    if train is None:
        return fitted
    trained = train(fitted._scaled(matrix), targets, target.task)
    domain = fitted.domain and fitted.domain.with_weights(trained.weights)
    fitted = replace(fitted, trained=trained, domain=domain)
    notes += _learning_notes(fitted)
    return fitted


def _learning_notes(fitted: Preprocessor) -> list[str]:
    encoding = fitted.trained.encoding if fitted.trained else None
    if encoding is None or encoding.note:
        return [encoding.note] if encoding and encoding.note else []
    shares = [(share, listing([name])) for name, share in fitted.shares().items()]
    shares.append((encoding.shares[-1], "a row's distance from the typical row"))
    most = sorted(shares, reverse=True)[:LEANED_ON]
    least = _LEAST_SHARE * most[0][0]
    leans = ", ".join(f"{name} ({share:.0%})" for share, name in most if share >= least)
    return [f"The angles are learnt from the training rows' targets, and lean most on {leans}."]


def _require_width(available: int, width: int, method: str) -> None:
    if available < width:
        advice = "Use fewer qubits, or more columns."
    elif available > width and method == "none":
        advice = "Choose columns with --features, or allow --reduce pca."
    else:
        return
    raise InputError(
        f"The feature map takes {counted(width, 'input')}, but the table gives "
        f"{counted(available, 'column')}. {advice}"
    )
