"""A run's kernel matrices, from its stored counts alone."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from qjobs import limits
from qjobs.arrays import Array, Bools, Floats, Ints
from qjobs.errors import InputError, NotMeasuredError
from qjobs.jobs.status import command
from qjobs.kernels.blocks import WHOLE_ROWS, Blocks, Values, spread, whole_if_small
from qjobs.kernels.evidence import Evidence
from qjobs.kernels.remembered import RememberedPairs
from qjobs.options import KernelOptions, PlanOptions
from qjobs.orders.controls import control_map
from qjobs.plan.exact import GivenStates, SimulatedStates
from qjobs.store.canaries import stretches
from qjobs.store.counts import Counts
from qjobs.store.holdings import fewest_shots, holdings
from qjobs.store.rows import StoredRows
from qjobs.store.run import StoredRun
from qjobs.strategies import strategy_named
from qjobs.strategies.fitted import FittedKernel, TrainingKernel, estimator_for
from qjobs.strategies.strategy import Measurements, PerSampleEstimator


class Snapshot:
    """A run's counts at one moment, with what is needed to turn them into kernels.

    It is given the `table`'s training and test rows by work that reads their counts many times.
    """

    def __init__(self, run: StoredRun, table: Sequence[StoredRows] = ()) -> None:
        self.run = run
        self.strategy = strategy_named(run.plan.strategy)
        with run.ledger.transaction():
            self.counts: Evidence = Counts(run)
            done, total = run.ledger.progress()
            self.stretches = stretches(run)
        self.finished = done >= total
        if table and self.strategy.measures_entries and sum(map(len, table)) <= WHOLE_ROWS:
            train, test = (rows.samples for rows in table)
            self.counts = RememberedPairs(self.counts, np.union1d(train, test), np.unique(train))

    @functools.cached_property
    def shots(self) -> int | None:
        """The shots that every measured cell of the table has: fewer than ordered in a top-up."""
        ordered = self.run.shots()
        if self.finished or ordered is None or self.run.manifest.table is None:
            return ordered
        return fewest_shots(self.run.table_order(ordered), holdings(self.run))

    @functools.cached_property
    def data(self) -> Measurements:
        run = self.run
        if run.manifest.source == "imported":
            return Measurements(self.counts, run.plan, run.manifest.qubits)

        def noiseless(rows: Ints, columns: Ints) -> Floats:
            angles = run.angles()
            return SimulatedStates(run.feature_map).overlaps(angles[rows], angles[columns])

        return Measurements(
            self.counts,
            run.plan,
            run.manifest.qubits,
            run.feature_map.features,
            trust_diagonal=not run.manifest.paid,
            survival=self._survival(),
            noiseless=noiseless,
        )

    def fit(
        self, options: KernelOptions, train: Ints, known: FittedKernel | None = None
    ) -> TrainingKernel:
        return TrainingKernel.fit(self.data, kind_of(self.run, options), options, train, known)

    def entries(self, rows: Ints, columns: Ints) -> Floats:
        """Directly measured entries, NaN where there is none. Either set may repeat samples."""
        (first, row), (second, column) = (
            np.unique(x, return_inverse=True) for x in (rows, columns)
        )
        return spread(self.counts.pairs(first, second).values, row, column)

    def _survival(self) -> float | None:
        run = self.run
        if not run.manifest.paid:
            return 1.0 if run.noise.noiseless else None
        # The canary that most counts were sent under. A check is too small to correct by.
        widest = max(self.stretches, key=lambda stretch: stretch.under, default=None)
        if widest is None or not widest.under:
            return None
        ours, controls = (
            sum(len(gate.qubits) == 2 for gate in circuit.gates)
            for circuit in (run.feature_map, control_map(run.manifest.qubits))
        )
        return widest.canary.survival(ours * (1 if run.plan.bases else 2) / max(controls, 1))


@dataclass(frozen=True)
class Selection:
    """The rows whose kernel can be estimated, and the share of the needed cells that is in."""

    train: Bools
    test: Bools
    measured_share: float


@dataclass(frozen=True)
class TableKernel:
    """The kernel of a run's table: `train` and `test` are the rows of it that were selected."""

    snapshot: Snapshot
    train: StoredRows
    test: StoredRows
    selection: Selection
    estimate: TrainingKernel

    @classmethod
    def of(
        cls,
        run: StoredRun,
        options: KernelOptions,
        *,
        partial: bool,
        known: FittedKernel | None = None,
    ) -> "TableKernel":
        """`known` is as for `TrainingKernel.fit`."""
        # Rows first: any that a writer has added by now are ordered, so `finished` covers them.
        splits = run.splits()
        snapshot = Snapshot(run, splits)
        method = estimator_for(run.plan.strategy, kind_of(run, options), options)
        if not issubclass(method, PerSampleEstimator):
            require_matrices(snapshot, *splits)
        selection = _select_rows(snapshot, *splits, partial=partial)
        train, test = splits[0].take(selection.train), splits[1].take(selection.test)
        if not len(train):
            raise NotMeasuredError(
                f"{run.name!r} has not measured enough for even one row. "
                f"Next: {command(run, 'resume')}"
            )
        return cls(snapshot, train, test, selection, snapshot.fit(options, train.samples, known))

    def test_matrix(self, train_rows: Ints | slice = slice(None)) -> Floats:
        limits.require_memory(len(self.test), len(self.train.samples[train_rows]), copies=3)
        return self.estimate.rows(self.test.samples, train_rows)

    def blocks(self, *, every_row: bool) -> list[Floats]:
        """The training and the test block. With `every_row`, those not selected are NaN."""
        blocks, train = [self.estimate.matrix, self.test_matrix()], self.selection.train
        if every_row:
            for at, rows in enumerate((train, self.selection.test)):
                selected, blocks[at] = blocks[at], np.full((len(rows), len(train)), np.nan)
                blocks[at][np.ix_(rows, train)] = selected
        return blocks

    def unmitigated(self) -> "TableKernel":
        return replace(self, estimate=self.estimate.unmitigated())


def kind_of(run: StoredRun, options: KernelOptions) -> str:
    """The kind of kernel that `options` name, or else the one that the run was made for."""
    kind = options.kernel or str(run.manifest.identity.get("kernel", PlanOptions.kernel))
    is_given = kind in strategy_named(run.plan.strategy).estimators
    if run.manifest.source == "imported" and not is_given:
        refusal = f"The counts imported as {run.name!r} cannot give the {kind} kernel."
        raise InputError(" ".join([refusal, *run.table["notes"]]))
    return kind


def noiseless_states(run: StoredRun) -> tuple[GivenStates | SimulatedStates, Array]:
    """What gives a run's noiseless kernel, and what it takes for each sample.

    An imported run without intended states raises `InputError`.
    """
    if (intended := run.intended_states()) is not None:
        return GivenStates(), intended
    return SimulatedStates(run.feature_map), run.angles()


def noiseless_values(run: StoredRun, kind: str, samples: Ints) -> Values:
    """The noiseless values among these samples. Raises as `noiseless_states` does."""
    ideal, inputs = noiseless_states(run)

    def between(rows: Ints, columns: Ints | None) -> Floats:
        others = None if columns is None else inputs[samples[columns]]
        return ideal.values(kind, inputs[samples[rows]], others)

    return whole_if_small(Blocks(len(samples), between))


def plain_matrices(
    run: StoredRun, options: KernelOptions
) -> tuple[list[Floats], TableKernel | None]:
    """The unrepaired training and test block for every row, NaN where it is unmeasured.

    Returns:
        Those, and the estimate that they come from unless they are just the counts.
    """
    (train, test), snapshot = run.splits(), Snapshot(run)
    require_matrices(snapshot, train, test, copies=3)
    estimator_for(run.plan.strategy, kind_of(run, options), options)  # Refuses what cannot be had.
    if snapshot.strategy.measures_entries:
        return [snapshot.entries(rows.samples, train.samples) for rows in (train, test)], None
    try:
        reached = TableKernel.of(run, options, partial=True)
    except NotMeasuredError:
        return [np.full((len(rows), len(train)), np.nan) for rows in (train, test)], None
    return reached.blocks(every_row=True), reached


def require_matrices(
    snapshot: Snapshot, train: StoredRows, test: StoredRows, copies: int = limits.WORKING_COPIES
) -> None:
    """Refuse work on the whole kernel of these rows, if it cannot fit in memory."""
    advice = "Use a larger machine."
    if not snapshot.finished:
        advice = f"Keep just the measured rows with: {command(snapshot.run, 'cancel', '--drop')}"
    limits.require_memory(len(train) + len(test), len(train), copies, advice)


def _select_rows(
    snapshot: Snapshot, train: StoredRows, test: StoredRows, *, partial: bool
) -> Selection:
    """All rows of a finished run; of an unfinished one, those that it has reached."""
    run, imported = snapshot.run, snapshot.run.manifest.source == "imported"
    may_have_gaps = imported and not run.plan.bases  # Imported bases were checked on the way in.
    if snapshot.finished and not may_have_gaps:
        return Selection(np.ones(len(train), bool), np.ones(len(test), bool), 1.0)
    samples, columns = np.union1d(train.samples, test.samples), np.unique(train.samples)
    covered = snapshot.strategy.coverage(snapshot.data, samples, columns)
    if not (covered.all() or partial or imported):
        raise NotMeasuredError(
            f"{run.name!r} has {covered.mean():.0%} of its measurements. Finish it with "
            f"`{command(run, 'resume')}`, or add --partial to use the rows that it has reached."
        )
    usable = samples[snapshot.strategy.usable(run.plan, covered, samples, columns, gaps=imported)]
    in_train, in_test = (np.isin(rows.samples, usable) for rows in (train, test))
    return Selection(in_train, in_test, float(covered.mean()))
