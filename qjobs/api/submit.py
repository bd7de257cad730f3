"""`submit`: measure a table's kernel, making its run or resuming it."""

import shlex
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from anyio import CancelScope, to_thread

from qjobs.api.handle import Run
from qjobs.errors import InputError
from qjobs.files import source_name
from qjobs.jobs.creation import create_run, find_design, require_fittable
from qjobs.jobs.growing import top_up
from qjobs.jobs.job import Job, open_job
from qjobs.keywords import as_flags, subset, takes
from qjobs.options import BaselinesOption, SubmitOptions
from qjobs.plan.design import require_same
from qjobs.plan.estimate import data_section, data_summary, describe
from qjobs.plan.setup import Setup
from qjobs.plan.thrift import plan_table
from qjobs.show.watcher import Watcher
from qjobs.store.run import StoredRun, run_folder


@takes(SubmitOptions)
def submit(options: SubmitOptions) -> Run:
    """Measure a table's kernel. Repeating the call resumes it.

    >>> submit("iris", train=20, test=10, quiet=True).status().state
    'complete'

    Raises:
        BudgetError: The plan is over the budget, or a `partial` run has reached it.
        RunStoppedError: The run paused for another reason, and can be resumed.
    """
    with _submission(options) as job:
        job.wait()
    return _finished(job, options)


@takes(SubmitOptions)
async def submit_async(options: SubmitOptions) -> Run:
    """`submit` for asyncio or Trio. Cancelling it leaves paid tasks running, like Ctrl-C."""
    stack = ExitStack()
    try:
        job = await to_thread.run_sync(stack.enter_context, _submission(options))
        await job.wait_async()
    finally:
        with CancelScope(shield=True):  # Closing a backend blocks, and must not be skipped.
            await to_thread.run_sync(stack.close)
    return await to_thread.run_sync(_finished, job, options)


@contextmanager
def _submission(options: SubmitOptions) -> Iterator[Job]:
    setup, watcher, store = Setup.of(options.given), Watcher(options.quiet), options.store
    resuming = options.name is not None and run_folder(options.name, store).exists()
    if setup.device and not resuming and None in (options.name, options.budget):
        raise InputError(
            f"A run on {setup.backend} needs --name, to be found again, and --budget, the most "
            "dollars that it may ever spend. `qjobs estimate` gives the price."
        )
    name, design = find_design(options.data, options.given, options.name, store)

    if run_folder(name, store).exists():
        run = StoredRun.open(name, store)
        require_same(run, design.identity_for(run))
        if run.ledger.facts()["dropped_rows"]:
            watcher.note("Rows that were dropped stay out; `qjobs extend` adds them again.")
        shots = design.setup.options.shots
        with run.writing(), open_job(run, top_up(run, shots, options), options) as job:
            yield job
        return

    if setup.device:
        _require_wanted_test_rows(options, len(design.train), len(design.test))
    planned, preview = plan_table(design, explain=not options.yes), []
    if setup.device:
        rows = len(design.train) + len(design.test)
        require_fittable(planned.plan, len(design.train), rows, options)
        shown = describe(planned, options.dollars, is_decided=options.yes)
        if options.baselines and not options.yes:
            from qjobs.plan.rivals import rival_figures

            shown = replace(shown, **rival_figures(planned.design))
        preview = shown.sections()
    elif design.dataset:
        watcher.show([data_section(data_summary(design))])
        watcher.note(*design.dataset.notes)
    planned = planned.ready()
    orders, command = planned.pricer.orders(planned.plan), _command(options, setup)
    with create_run(
        planned,
        orders,
        name,
        store,
        options,
        command=command,
        preview=preview,
        keep_columns=options.baselines,
    ) as job:
        yield job


def _require_wanted_test_rows(options: SubmitOptions, train: int, test: int) -> None:
    """`--train` alone leaves every other row for testing, which can be most of a bill."""
    if options.train is not None and options.test is None and test > train:
        raise InputError(
            f"--train {options.train} leaves {test:,} rows for testing, and each is paid for. "
            f"Say how many you want, as in --test {train}. Nothing was sent."
        )


def _command(options: SubmitOptions, setup: Setup) -> str:
    """The command that repeats this. Files get their names alone, since a run is passed on."""
    data, flags = options.data, dict(setup.options.given)
    if isinstance(flags.get("feature_map"), str | Path):
        flags["feature_map"] = Path(flags["feature_map"]).name
    if not options.baselines:
        flags["baselines"] = False
    if setup.device:
        flags |= {"faults": options.faults, "name": options.name, "budget": str(options.budget)}
    source = shlex.quote(source_name(data))
    return f"qjobs submit {source} {as_flags(flags, SubmitOptions)}".strip()


def _finished(job: Job, options: SubmitOptions) -> Run:
    run = Run(job.run)
    if options.fit and run.status().state == "complete":
        run.fit(**subset(options, BaselinesOption).given)
    return run
