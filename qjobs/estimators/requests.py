"""Kernels of bare angles: what `QuantumKernel` does with a run."""

from dataclasses import dataclass
from decimal import Decimal

import numpy as np

from qjobs.analysis.matrices import Snapshot
from qjobs.arrays import Floats, Ints
from qjobs.errors import NotMeasuredError
from qjobs.jobs.creation import create_run
from qjobs.jobs.job import NewWork, run_job
from qjobs.kernels.repair import repair_method
from qjobs.money import dollars
from qjobs.options import JobOptions, KernelOptions, Location
from qjobs.orders.orders import Order
from qjobs.orders.plan import Plan
from qjobs.plan.design import Design, require_same
from qjobs.plan.planning import Planned, make_plan
from qjobs.plan.setup import Setup
from qjobs.schedule.backlog import Backlog
from qjobs.store.run import StoredRun, run_folder
from qjobs.store.samples import identify
from qjobs.strategies import order_for, strategy_named

# Seconds for which worker processes wait their turn to write to a free run.
WRITER_PATIENCE = 3600
_PIPELINE = (
    "If they should not be: a Pipeline that refits a scaler or PCA in each fold makes new angles "
    "every time, so transform the data once, before measuring."
)


@dataclass(frozen=True)
class KernelRequest:
    """The kernel of `rows` against `columns`, both angles."""

    setup: Setup
    kernel: KernelOptions
    rows: Floats
    columns: Floats

    def identity(self) -> dict[str, object]:
        return self.setup.identity(self.setup.circuit(self.rows.shape[1]))

    def open_run(self, name: str, store: Location) -> StoredRun | None:
        if not run_folder(name, store).exists():
            return None
        run = StoredRun.open(name, store)
        require_same(run, self.identity())
        return run

    def measure(self, name: str, store: Location, options: JobOptions) -> StoredRun:
        """Measure what the named run lacks, making the run if there is none."""
        patience = 1 if self.setup.device else WRITER_PATIENCE
        run = self.open_run(name, store)
        if run is None:
            planned, orders = self.first_plan()
            with create_run(planned, orders, name, store, options, patience=patience) as job:
                job.wait()
            return job.run
        with run.writing(patience=patience):
            run_job(run, self.new_work(run), options)
        return run

    def answer(self, run: StoredRun | None) -> Floats:
        """The kernel from stored counts alone, in its kind's values."""
        if run is None:
            planned, _ = self.first_plan()
            raise self._missing(
                planned.pricer.cost(planned.plan),
                "The kernel's run does not exist yet. If it should, check its name and store.",
            )
        rows, columns, new = self._ids(run)
        if run.manifest.paid:
            backlog = Backlog.if_ordered(run, self.new_work(run).orders[0])
            if len(new) or not backlog.all_stored():
                hint = f"{len(new):,} of the rows are new angles. {_PIPELINE}" if len(new) else ""
                raise self._missing(backlog.unsent().cost(run.device), hint)
        snapshot = Snapshot(run)
        if self._rows_suffice(run.plan):
            entries = snapshot.entries(rows, columns)
            return np.where((rows[:, None] == columns) & np.isnan(entries), 1.0, entries)
        train = np.union1d(columns, run.plan.landmarks).astype(int)
        estimate, places = snapshot.fit(self.kernel, train), np.searchsorted(train, columns)
        held, answer = np.isin(rows, train), np.empty((len(rows), len(columns)))
        answer[held] = estimate.own_rows(rows[held], places)
        answer[~held] = estimate.rows(rows[~held], places)
        return answer

    def _rows_suffice(self, plan: Plan) -> bool:
        """Whether the columns need not be measured among themselves."""
        is_repaired = repair_method(self.kernel.repair).changes_entries
        return strategy_named(plan.strategy).measures_entries and not is_repaired

    def first_plan(self) -> tuple[Planned, list[Order]]:
        """The plan for a run that begins with this request, and its first orders."""
        design = Design.of_angles(self.setup, self.columns, self.rows)
        planned = make_plan(design, explain=False).ready()
        plan, design = planned.plan, planned.design
        if self._rows_suffice(plan):
            return planned, [order_for(plan, plan.shots, design.test, design.train)]
        return planned, planned.pricer.orders(plan)

    def _ids(self, run: StoredRun) -> tuple[Ints, Ints, Floats]:
        ids, new = identify(run.angles(), np.r_[self.columns, self.rows])
        return ids[len(self.columns) :], ids[: len(self.columns)], new

    def new_work(self, run: StoredRun) -> NewWork:
        """What this request adds to a run that exists."""
        rows, columns, new = self._ids(run)
        plan, wanted = run.plan, self.setup.options.shots
        rows = rows if self._rows_suffice(plan) else np.r_[rows, columns]
        order = order_for(plan, wanted if isinstance(wanted, int) else run.shots(), rows, columns)
        return NewWork([order], new, need=order)

    def _missing(self, cost: Decimal, hint: str) -> NotMeasuredError:
        return NotMeasuredError(
            f"These kernel entries have not been measured on {self.setup.backend}, and only "
            "kernel.measure(X) or kernel.measure(X_new, X) spends money. Nothing was spent; "
            f"measuring them would cost about {dollars(cost)}. {hint}".strip()
        )
