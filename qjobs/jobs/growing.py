"""Adding shots and rows to a run that exists."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from qjobs.errors import InputError
from qjobs.jobs.creation import require_fittable
from qjobs.jobs.job import NewWork, run_job
from qjobs.keywords import declarations, subset
from qjobs.options import (
    DataOptions,
    ExtendOptions,
    JobOptions,
    ReadingOptions,
    ResumeOptions,
    Source,
)
from qjobs.orders.orders import first_live
from qjobs.plan.design import number_samples
from qjobs.show.watcher import Watcher
from qjobs.store.rows import StoredRows, rows_state
from qjobs.store.run import StoredRun
from qjobs.store.schema import Part
from qjobs.strategies import table_order
from qjobs.text import counted

if TYPE_CHECKING:
    from qjobs.data.preprocessor import Preprocessor
    from qjobs.data.table import Table


def resume_run(options: ResumeOptions) -> StoredRun:
    run, allowed = StoredRun.open(options.name, options.store), subset(options, JobOptions)
    with run.writing():
        run_job(run, top_up(run, options.shots, allowed), allowed)
    return run


def extend_run(options: ExtendOptions) -> StoredRun:
    from qjobs.data.prepare import grow
    from qjobs.store.columns import columns_segment

    run, allowed = StoredRun.open(options.name, options.store), subset(options, JobOptions)
    with run.writing():
        table, stored, preprocessor = read_more(run, options.data, options)
        angles, held = run.angles(), run.splits()
        held_rows = (split.rows(angles) for split in held)
        *added, notes = grow(
            table, stored, preprocessor, *held_rows, train=options.train, test=options.test
        )
        samples, *ids = number_samples(angles, added[0].angles, added[1].angles)
        Watcher(options.quiet).note(
            f"Adding {len(ids[0]):,} training and {counted(len(ids[1]), 'test row')}: "
            f"{counted(len(samples), 'new sample')}.",
            *notes,
        )
        train, test = (np.r_[rows.samples, more] for rows, more in zip(held, ids, strict=True))
        rows: dict[str, Part] = {}
        if any(map(len, ids)):
            rows["rows"] = rows_state(*map(StoredRows.of, added, ids))
            if run.ledger.parts("columns/"):
                columns, new = preprocessor.read(table), added[0].joined(added[1])
                rows |= columns_segment(preprocessor.encodings, columns, new, sum(map(len, held)))
            if run.manifest.paid:
                require_fittable(len(train), len(train) + len(test), allowed)
        order = table_order(run.plan, run.shots(), train, test)
        run_job(run, NewWork([order], samples, rows), allowed)
    return run


def top_up(run: StoredRun, shots: int | str | None, options: JobOptions) -> NewWork:
    """The work that brings a run to a total of `shots`."""
    held = run.shots()
    if shots is None or shots == (held or "exact"):
        return NewWork()
    if held is None or not isinstance(shots, int):
        raise InputError("A run is either exact or sampled. Submit a new run for the other kind.")
    if shots < held:
        Watcher(options.quiet).note(f"The run already has {counted(held, 'shot')}, and keeps them.")
        return NewWork()
    if run.manifest.table:
        return NewWork([run.table_order(shots)], shots=shots)
    orders = run.orders()
    live = orders[first_live(orders) :]
    more = [cells.order(shots) for order in live for cells in order.held]
    more += [replace(each, shots=shots, key="") for each in live if each.kind in ("pairs", "bases")]
    return NewWork(more, shots=shots)


def read_more(
    run: StoredRun, data: Source, reading: ReadingOptions, *, every_row: bool = False
) -> "tuple[Table, DataOptions, Preprocessor]":
    """Read `data` as the run's first table was. `read_table` explains `every_row`."""
    from qjobs.data.read.sources import read_table

    preprocessor = preprocessor_of(run)
    this_file = {name: getattr(reading, name) for name in declarations(ReadingOptions)}
    options = DataOptions(**run.table["options"] | this_file)
    return read_table(data, options, every_row=every_row), options, preprocessor


def preprocessor_of(run: StoredRun) -> "Preprocessor":
    """The frozen steps from a table's rows to the run's angles."""
    from qjobs.circuits import MAP_NAMES
    from qjobs.circuits.domain import Domain
    from qjobs.data.preprocessor import Preprocessor

    if run.manifest.source == "imported":
        raise InputError(
            f"{run.name!r} was imported, so it has no circuit to measure new rows with, "
            "or to simulate them."
        )
    _ = run.table  # Raises for a run without one.
    (state,) = run.read_parts("preprocessing/")
    fitted = Preprocessor.from_state(state)
    if not fitted.rescale or run.feature_map.name in MAP_NAMES:
        return fitted
    trained = fitted.trained
    weights = dict(zip(trained.places.tolist(), trained.weights, strict=True)) if trained else {}
    return replace(fitted, domain=Domain.of(run.feature_map, weights))
