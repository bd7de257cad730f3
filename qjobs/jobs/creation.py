"""Making a run from a plan."""

from collections.abc import Sequence
from dataclasses import replace

from qjobs import limits
from qjobs.arrays import State
from qjobs.errors import InputError
from qjobs.jobs.job import Job, NewWork
from qjobs.jobs.terms import JobOptions
from qjobs.orders.orders import Order
from qjobs.plan.planning import Planned
from qjobs.show.sections import Section
from qjobs.store.rows import StoredRows
from qjobs.store.run import Location, StoredRun


def create_run(
    planned: Planned,
    orders: Sequence[Order],
    name: str,
    store: Location,
    terms: JobOptions,
    *,
    command: str | None = None,
    preview: Sequence[Section] = (),
) -> Job:
    """Ask about the money and write the run. If anything is refused, no run is left."""
    design, dataset = planned.design, planned.design.dataset
    segments: dict[str, State] = {}
    if dataset:
        splits = (
            StoredRows.of(dataset.train, design.train),
            StoredRows.of(dataset.test, design.test),
        )
        segments = {"rows": rows_state(*splits), "preprocessing": dataset.preprocessor.state()}
    with StoredRun.draft(name, store, planned.manifest(command)) as run:
        if terms.collect:
            run.manifest = replace(run.manifest, uuid=terms.collect)
        return Job(run, NewWork(orders, design.angles, segments, preview=preview), terms)


def rows_state(train: StoredRows, test: StoredRows) -> State:
    return {"train": vars(train), "test": vars(test)}


def require_fittable(train: int, rows: int, terms: JobOptions) -> None:
    """Refuse to pay for a kernel of so many rows that this machine could not fit it."""
    if not terms.fit_elsewhere:
        advice = "Nothing was sent. Use fewer rows, or add --fit-elsewhere to measure it anyway."
        limits.require_memory(rows, train, limits.WORKING_COPIES, advice)


def require_name_and_budget(backend: str, name: str | None, terms: JobOptions) -> None:
    if name is None or terms.budget is None:
        raise InputError(
            f"A run on {backend} needs --name, to be found again, and --budget, the most dollars "
            "that it may ever spend. `qjobs estimate` gives the price."
        )
