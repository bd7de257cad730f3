"""`submit`, `resume` and `extend`: the commands that grow a run."""

import shlex
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from anyio import to_thread

from qjobs.api.estimate import data_summary, describe
from qjobs.api.handle import Run
from qjobs.errors import InputError
from qjobs.jobs.creation import create_run, require_fittable, require_name_and_budget, rows_state
from qjobs.jobs.finding import find_design
from qjobs.jobs.job import Job, NewWork
from qjobs.jobs.tables import read_more, take_reading
from qjobs.jobs.terms import JobOptions
from qjobs.keywords import as_flags, read_shots, with_config
from qjobs.orders.orders import first_live, order_for
from qjobs.plan.design import Source, number_samples, require_same
from qjobs.plan.estimate import data_section
from qjobs.plan.planning import make_plan
from qjobs.plan.setup import Setup
from qjobs.store.rows import StoredRows
from qjobs.store.run import Location, StoredRun, checked_name, run_folder


def submit(data: Source, *, fit: bool = False, **options: Any) -> Run:
    """Measure a table's kernel, as `qjobs submit` does. Repeating the call resumes it.

    Args:
        data: A table's path, a DataFrame, or the name of a bundled set.
        fit: Also fit and keep the default model, once the run is complete.
        **options: The plan options; `name` and `store`; and the `JobOptions`.

    Raises:
        BudgetError: The plan is over the budget, or a `partial` run has reached it.
        RunStoppedError: The run paused for another reason, and can be resumed.

    >>> submit("iris", train=20, test=10, quiet=True).status().state
    'complete'
    """
    with _submission(data, options) as job:
        job.wait()
    run = Run(job.run)
    if fit and run.status().state == "complete":
        run.fit()
    return run


async def submit_async(data: Source, **options: Any) -> Run:
    """`submit` for asyncio or Trio. Cancelling it leaves paid tasks running, like Ctrl-C."""
    with ExitStack() as stack:
        job = await to_thread.run_sync(stack.enter_context, _submission(data, options))
        await job.wait_async()
    return Run(job.run)


def resume(name: str, *, store: Location = None, shots: int | None = None, **terms: Any) -> Run:
    """Collect and finish a run. With more `shots`, measure only the difference."""
    allowed, run = JobOptions.only(terms), StoredRun.open(name, store)
    with run.writing():
        total = None if shots is None else read_shots("shots", shots)
        Job(run, top_up(run, total, allowed), allowed).wait()
    return Run(run)


def extend(
    name: str,
    data: Source,
    *,
    store: Location = None,
    train: int | None = None,
    test: int | None = None,
    **terms: Any,
) -> Run:
    """Grow a run to `train` and `test` rows in all, keeping its preprocessing and its counts."""
    from qjobs.data.prepare import grow

    reading = take_reading(terms)
    allowed, run = JobOptions.only(terms), StoredRun.open(name, store)
    with run.writing():
        table, options, preprocessor = read_more(run, data, reading)
        angles, held = run.angles(), run.splits()
        held_rows = (split.rows(angles) for split in held)
        *added, notes = grow(table, options, preprocessor, *held_rows, train=train, test=test)
        samples, *ids = number_samples(angles, added[0].angles, added[1].angles)
        allowed.watcher.note(
            f"Adding {len(ids[0]):,} training and {len(ids[1]):,} test rows: "
            f"{len(samples):,} new samples.",
            *notes,
        )
        all_train = np.r_[held[0].samples, ids[0]]
        everyone = np.r_[all_train, held[1].samples, ids[1]]
        if run.manifest.paid and any(map(len, ids)):
            require_fittable(len(all_train), len(everyone), allowed)
        order = order_for(run.plan, run.shots(), everyone, all_train)
        rows = {"rows": rows_state(*map(StoredRows.of, added, ids))} if any(map(len, ids)) else {}
        Job(run, NewWork([order], samples, rows), allowed).wait()
    return Run(run)


def top_up(run: StoredRun, shots: int | str | None, terms: JobOptions) -> NewWork:
    """The demand that brings a run to a total of `shots`."""
    held = run.shots()
    if shots is None or shots == (held or "exact"):
        return NewWork()
    if held is None or not isinstance(shots, int):
        raise InputError("A run is either exact or sampled. Submit a new run for the other kind.")
    if shots < held:
        terms.watcher.note(f"The run already has {held:,} shots, and keeps them.")
        return NewWork()
    if run.manifest.table:
        return NewWork([run.table_order(shots)], shots=shots)
    orders = run.orders()
    live = orders[first_live(orders) :]
    more = [cells.order(shots) for order in live for cells in order.held]
    more += [replace(each, shots=shots, key="") for each in live if each.kind in ("pairs", "bases")]
    return NewWork(more, shots=shots)


@contextmanager
def _submission(data: Source, keywords: dict[str, Any]) -> Iterator[Job]:
    keywords = with_config(keywords)
    terms, name, store = (
        JobOptions.take(keywords),
        keywords.pop("name", None),
        keywords.pop("store", None),
    )
    options = Setup.parse(keywords)
    resuming = name is not None and run_folder(checked_name(name), store).exists()
    if options.device and not resuming:
        require_name_and_budget(options.backend, name, terms)
    name, design = find_design(data, keywords, name, store)

    if run_folder(name, store).exists():
        run = StoredRun.open(name, store)
        require_same(run, design.identity())
        if run.ledger.fact("dropped_rows"):
            terms.watcher.note("Rows that were dropped stay out; `qjobs extend` adds them again.")
        with run.writing():
            yield Job(run, top_up(run, design.options.wishes.shots, terms), terms)
        return

    if options.device:
        require_fittable(len(design.train), len(design.train) + len(design.test), terms)
    planned = make_plan(design, explain=not terms.yes)
    preview = (
        replace(describe(planned, terms.budget), other_devices={}).sections()
        if options.device
        else []
    )
    if not options.device and design.dataset:
        terms.watcher.show([data_section(data_summary(design))])
        terms.watcher.note(*design.dataset.notes)
    planned = planned.ready()
    # Files' names alone: a run is passed on, and a full path says too much about its owner.
    source = shlex.quote(Path(data).name) if isinstance(data, str | Path) else "TABLE"
    money = {"name": name, "budget": str(terms.budget)} if options.device else {}
    circuit = options.given.get("feature_map")
    local = {"feature_map": Path(circuit).name} if isinstance(circuit, str | Path) else {}
    command = f"qjobs submit {source} {as_flags(options.given | local | money)}".strip()
    orders = planned.pricer.orders(planned.plan)
    job = create_run(planned, orders, name, store, terms, command=command, preview=preview)
    with job.run.writing():
        yield job
