"""Kernels of bare angles: what `QuantumKernel` does with a run."""

from dataclasses import dataclass, replace
from decimal import Decimal

import numpy as np

from qjobs.analysis.matrices import Measured, spread
from qjobs.arrays import Floats, Ints
from qjobs.errors import NotMeasuredError
from qjobs.jobs.creation import create_run
from qjobs.jobs.job import Job, NewWork
from qjobs.jobs.terms import JobOptions
from qjobs.money import dollars
from qjobs.orders.orders import Order, order_for
from qjobs.plan.design import Design, circuit_identity, require_same
from qjobs.plan.planning import Planned, make_plan
from qjobs.plan.setup import Setup
from qjobs.schedule.backlog import Backlog
from qjobs.store.run import Location, StoredRun, run_folder
from qjobs.store.samples import identify
from qjobs.strategies.fitted import KernelOptions

# Seconds for which worker processes wait their turn to write to a free run.
WRITER_PATIENCE = 3600
_PIPELINE = (
    "If they should not be: a Pipeline that refits a scaler or PCA in each fold makes new angles "
    "every time, so transform the data once, before measuring."
)


@dataclass(frozen=True)
class KernelRequest:
    """The kernel of `rows` against `columns`, both angles."""

    options: Setup
    recipe: KernelOptions
    rows: Floats
    columns: Floats

    def identity(self) -> dict[str, object]:
        return circuit_identity(self.options, self.options.circuit(self.rows.shape[1]))

    def open_run(self, name: str, store: Location) -> StoredRun | None:
        if not run_folder(name, store).exists():
            return None
        run = StoredRun.open(name, store)
        require_same(run, self.identity())
        return run

    def measure(self, name: str, store: Location, terms: JobOptions) -> StoredRun:
        """Measure what the named run lacks, making the run if there is none."""
        patience = 1 if self.options.device else WRITER_PATIENCE
        run = self.open_run(name, store)
        if run is None:
            planned, order = self.first_plan()
            job = create_run(planned, [order], name, store, terms)
            with job.run.writing(patience=patience):
                job.wait()
            return job.run
        with run.writing(patience=patience):
            Job(run, self.demand(run), terms).wait()
        return run

    def answer(self, run: StoredRun | None) -> Floats:
        """The kernel from stored counts alone; squared distances for the projected kernel."""
        if run is None:
            planned, _ = self.first_plan()
            raise self._missing(
                planned.pricer.cost(planned.plan),
                "The kernel's run does not exist yet. If it should, check its name and store.",
            )
        rows, columns, new = self._ids(run)
        if run.manifest.paid:
            need = self.demand(run).orders[0]
            backlog = Backlog(run, [replace(need, key="unplaced")], need)
            if len(new) or not backlog.all_stored():
                hint = f"{len(new):,} of the rows are new angles. {_PIPELINE}" if len(new) else ""
                raise self._missing(backlog.unsent().cost(run.device), hint)
        measured = Measured(run)
        if measured.plan.strategy == "pairs" and self.recipe.repair == "none":
            (first, row), (second, column) = (
                np.unique(ids, return_inverse=True) for ids in (rows, columns)
            )
            counts = measured.counts.pairs(first, second)
            itself = (first[:, None] == second) & (counts.shots == 0)
            return spread(np.where(itself, 1.0, counts.values), row, column)
        train = np.union1d(columns, measured.plan.landmarks).astype(int)
        matrix, fitted = measured.fit(self.recipe, train)
        held, answer = np.isin(rows, train), np.empty((len(rows), len(columns)))
        answer[held] = spread(
            matrix, np.searchsorted(train, rows[held]), np.searchsorted(train, columns)
        )
        answer[~held] = measured.against(fitted, rows[~held], columns)
        return answer

    def _rows_suffice(self, strategy: str) -> bool:
        """Whether the columns need not be measured among themselves."""
        return strategy == "pairs" and self.recipe.repair == "none"

    def first_plan(self) -> tuple[Planned, Order]:
        """The plan for a run that begins with this question, and its first order."""
        design = Design.of_angles(self.options, self.columns, self.rows)
        planned = make_plan(design, explain=False).ready()
        plan, design = planned.plan, planned.design
        rows = (
            design.test if self._rows_suffice(plan.strategy) else np.r_[design.test, design.train]
        )
        return planned, order_for(plan, plan.shots, rows, design.train)

    def _ids(self, run: StoredRun) -> tuple[Ints, Ints, Floats]:
        ids, new = identify(run.angles(), np.r_[self.columns, self.rows])
        return ids[len(self.columns) :], ids[: len(self.columns)], new

    def demand(self, run: StoredRun) -> NewWork:
        """What this question adds to a run that exists."""
        rows, columns, new = self._ids(run)
        plan, wanted = run.plan, self.options.wishes.shots
        rows = rows if self._rows_suffice(plan.strategy) else np.r_[rows, columns]
        order = order_for(plan, wanted if isinstance(wanted, int) else run.shots(), rows, columns)
        return NewWork([order], new, need=order)

    def _missing(self, cost: Decimal, hint: str) -> NotMeasuredError:
        return NotMeasuredError(
            f"These kernel entries have not been measured on {self.options.backend}, and only "
            "kernel.measure(X) or kernel.measure(X_new, X) spends money. Nothing was spent; "
            f"measuring them would cost about {dollars(cost)}. {hint}".strip()
        )
