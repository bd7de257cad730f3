"""A run's kernel matrices, from its stored counts alone."""

import functools
from dataclasses import dataclass, replace

import numpy as np

from qjobs import limits
from qjobs.arrays import Bools, Floats, Ints
from qjobs.errors import NotMeasuredError
from qjobs.jobs.status import command
from qjobs.orders.controls import control_map
from qjobs.simulate import Noise, kernel_matrix
from qjobs.store.canaries import stretches
from qjobs.store.counts import Counts
from qjobs.store.holdings import fewest_shots, holdings
from qjobs.store.rows import StoredRows
from qjobs.store.run import StoredRun
from qjobs.strategies.fitted import Conditions, FittedKernel, KernelOptions, fit_kernel


class Measured:
    """A run's counts, with what is needed to turn them into kernels."""

    def __init__(self, run: StoredRun) -> None:
        self.run = run
        self.plan = run.plan
        with run.ledger.transaction():
            self.counts = Counts(run)
            done, total = run.ledger.progress()
            self.stretches = stretches(run)
        self.finished = done >= total

    @functools.cached_property
    def shots(self) -> int | None:
        """The shots that every measured cell of the table has: fewer than ordered in a top-up."""
        ordered = self.run.shots()
        if self.finished or ordered is None or self.run.manifest.table is None:
            return ordered
        return fewest_shots(self.run.table_order(ordered), holdings(self.run))

    def resolved(self, recipe: KernelOptions) -> KernelOptions:
        """The recipe, for the kernel that the run was submitted with unless it names one."""
        return replace(recipe, kernel=recipe.kernel or self.run.manifest.identity.get("kernel"))

    @functools.cached_property
    def conditions(self) -> Conditions:
        run, qubits = self.run, self.run.manifest.qubits
        if run.manifest.source == "imported":
            return Conditions("pairs", qubits)
        feature_map, device = run.feature_map, run.device
        ours, controls = (
            sum(len(gate.qubits) == 2 for gate in circuit.gates)
            for circuit in (feature_map, control_map(qubits))
        )
        gate_ratio = ours * (1 if self.plan.bases else 2) / max(controls, 1)

        flawless = device is None and run.noise.noiseless

        def noiseless(rows: Ints, columns: Ints) -> Floats:
            angles = run.angles()
            return kernel_matrix(feature_map, Noise(), angles[rows], angles[columns])

        # The canary that most counts were sent under. A check is too small to correct by.
        widest = max(self.stretches, key=lambda stretch: stretch.under, default=None)
        survival = widest.canary.survival(gate_ratio) if widest and widest.under else None
        return Conditions(
            strategy=self.plan.strategy,
            qubits=qubits,
            inputs=feature_map.features,
            landmarks=self.plan.landmarks,
            bonds=self.plan.bonds,
            trust_diagonal=not run.manifest.paid,
            survival=1.0 if flawless else survival,
            noiseless=noiseless,
        )

    def fit(self, recipe: KernelOptions, train: Ints) -> tuple[Floats, FittedKernel]:
        return fit_kernel(self.counts, self.conditions, self.resolved(recipe), train)

    def against(self, kernel: FittedKernel, samples: Ints, columns: Ints) -> Floats:
        """Rows for `samples` against the training samples `columns`. Either may repeat."""
        (rows, row), wanted = np.unique(samples, return_inverse=True), kernel.needs(columns)
        positions = np.searchsorted(kernel.train, wanted)
        matrix = kernel.against(self.counts, self.conditions, rows, positions)
        return spread(matrix, row, np.searchsorted(wanted, columns))

    def coverage(self, samples: Ints, train: Ints) -> Bools:
        """For each distinct sample, which of the cells that its row needs have counts."""
        if self.plan.bases:
            return self.counts.basis_shots(samples) > 0
        columns = np.array(self.plan.landmarks) if self.plan.landmarks else train
        covered: Bools = self.counts.pairs(samples, columns).shots > 0
        covered |= samples[:, None] == columns
        return covered


@dataclass(frozen=True)
class Selection:
    """The rows whose kernel can be estimated, and the share of the needed cells that is in."""

    train: Bools
    test: Bools
    measured_share: float


def select_rows(
    measured: Measured, train: StoredRows, test: StoredRows, *, partial: bool
) -> Selection:
    """All rows of a finished run; of an unfinished one, those that it has reached."""
    run = measured.run
    if measured.finished and run.manifest.source != "imported":
        return Selection(np.ones(len(train), bool), np.ones(len(test), bool), 1.0)
    samples, columns = np.union1d(train.samples, test.samples), np.unique(train.samples)
    covered = measured.coverage(samples, columns)
    if not (covered.all() or partial or run.manifest.source == "imported"):
        raise NotMeasuredError(
            f"{run.name!r} has {covered.mean():.0%} of its measurements. Finish it with "
            f"`{command(run, 'resume')}`, or add --partial to use the rows that it has reached."
        )
    if measured.plan.strategy != "pairs":
        usable = np.asarray(covered.all(axis=1))
        # No row can be completed until all the landmarks are measured among themselves.
        usable &= usable[np.isin(samples, measured.plan.landmarks)].all()
    else:
        # Samples are measured in turn against all before them, so those reached form a block.
        reached = covered[np.searchsorted(samples, columns)].sum(axis=1) > 1
        known = covered[:, reached].sum(axis=1)
        usable = known > (0 if run.manifest.source == "imported" else reached.sum() / 2)
    in_train, in_test = (np.isin(split.samples, samples[usable]) for split in (train, test))
    return Selection(in_train, in_test, float(covered.mean()))


def spread(matrix: Floats, rows: Ints, columns: Ints) -> Floats:
    """`matrix[rows][:, columns]`, without a copy when that is the matrix itself."""
    if all(
        np.array_equal(ids, np.arange(n))
        for ids, n in zip((rows, columns), matrix.shape, strict=True)
    ):
        return matrix
    return matrix.take(rows, axis=0).take(columns, axis=1)


@dataclass(frozen=True)
class TableKernel:
    """The kernel of a run's table, row by row."""

    measured: Measured
    train: StoredRows
    test: StoredRows
    selection: Selection
    fitted: FittedKernel
    train_matrix: Floats

    @classmethod
    def of(cls, run: StoredRun, recipe: KernelOptions, *, partial: bool) -> "TableKernel":
        # Rows first: any that a writer has added by now are ordered, so `finished` covers them.
        splits, measured = run.splits(), Measured(run)
        limits.require_memory(sum(map(len, splits)), len(splits[0]), copies=limits.WORKING_COPIES)
        selection = select_rows(measured, *splits, partial=partial)
        train, test = splits[0].take(selection.train), splits[1].take(selection.test)
        if not len(train):
            raise NotMeasuredError(
                f"{run.name!r} has not measured enough for even one row. "
                f"Next: {command(run, 'resume')}"
            )
        samples, row = np.unique(train.samples, return_inverse=True)
        matrix, fitted = measured.fit(recipe, samples)
        return cls(measured, train, test, selection, fitted, spread(matrix, row, row))

    def test_matrix(self, train_rows: Ints | slice = slice(None)) -> Floats:
        samples, columns = self.test.samples, self.train.samples[train_rows]
        matrix, repeats = (
            self.measured.against(self.fitted, samples, columns),
            self.fitted.repeats(samples),
        )
        matrix[repeats] = self.training_rows(samples[repeats], train_rows)
        return matrix

    def as_new(self, train_rows: Ints) -> Floats:
        """The kernel among some training rows, each estimated as a new row would be."""
        samples = self.train.samples[train_rows]
        return self.measured.against(self.fitted, samples, samples)

    def training_rows(self, samples: Ints, train_rows: Ints | slice) -> Floats:
        """The training matrix's rows for these training samples, in the columns `train_rows`."""
        first_row = np.unique(self.train.samples, return_index=True)[1]
        rows = first_row[np.searchsorted(self.fitted.train, samples)]
        return self.train_matrix[np.ix_(rows, np.arange(len(self.train))[train_rows])]
