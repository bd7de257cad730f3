"""Finding the run that a `submit` means, whatever the defaults now are, or making it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from typing import Any

from qjobs import limits
from qjobs.backends.connect import open_paid
from qjobs.digest import digest
from qjobs.errors import QjobsError
from qjobs.jobs.job import Job, NewWork, open_job
from qjobs.options import JobOptions, Location, Source
from qjobs.orders.orders import Order
from qjobs.orders.plan import Plan
from qjobs.plan.design import Design
from qjobs.plan.planning import Planned
from qjobs.plan.setup import Setup
from qjobs.show.sections import Section
from qjobs.store.columns import columns_segment
from qjobs.store.rows import StoredRows, rows_state
from qjobs.store.run import StoredRun, run_folder, run_names
from qjobs.store.schema import Part
from qjobs.strategies import strategy_named


@contextmanager
def create_run(
    planned: Planned,
    orders: Sequence[Order],
    name: str,
    store: Location,
    options: JobOptions,
    *,
    command: str | None = None,
    preview: Sequence[Section] = (),
    patience: float = 1,
    keep_columns: bool = True,
) -> Iterator[Job]:
    """Ask about the money, write the run and hold its lock. A refusal leaves no run."""
    design, dataset = planned.design, planned.design.dataset
    segments: dict[str, Part] = {}
    if dataset:
        train = StoredRows.of(dataset.train, design.train)
        test = StoredRows.of(dataset.test, design.test)
        segments = {"rows": rows_state(train, test), "preprocessing": dataset.preprocessor.state()}
        if keep_columns:
            rows = dataset.train.joined(dataset.test)
            segments |= columns_segment(dataset.preprocessor.encodings, dataset.features, rows)
    work = NewWork(orders, design.angles, segments, preview=preview)
    manifest = planned.manifest(command)
    # An emulator keeps its files in the run's folder, so it stops while the draft is renamed.
    is_emulated = manifest.source == "emulated"
    with ExitStack() as stack:
        with StoredRun.draft(name, store, manifest) as run:
            if options.collect:
                run.manifest = replace(run.manifest, uuid=options.collect)
            job = stack.enter_context(open_job(run, work, options))
            if is_emulated:
                stack.close()
        stack.enter_context(run.writing(patience=patience))
        if is_emulated:
            job = replace(job, backend=stack.enter_context(open_paid(run, design.angles, options)))
        yield job


def require_fittable(plan: Plan, train: int, rows: int, options: JobOptions) -> None:
    """Refuse to pay for a kernel of so many rows that this machine could not fit it."""
    needs_matrix = not strategy_named(plan.strategy).measures_alone
    if needs_matrix and not options.fit_elsewhere:
        advice = "Nothing was sent. Use fewer rows, or add --fit-elsewhere to measure it anyway."
        limits.require_memory(rows, train, limits.WORKING_COPIES, advice)


def find_design(
    data: Source, keywords: Mapping[str, Any], name: str | None, store: Location
) -> tuple[str, Design]:
    """The run's name and design: under the defaults it was made with, if it exists."""
    if name is not None:
        exists = run_folder(name, store).exists()
        defaults = _defaults_of(name, store) if exists else None
        return name, Design.of_table(data, Setup.of(keywords, defaults))

    design = Design.of_table(data, Setup.of(keywords))
    if not run_folder(_default_name(design), store).exists():
        for defaults in _other_defaults(design, store):
            with suppress(QjobsError):  # Those defaults do not suit this command.
                earlier = Design.of_table(data, Setup.of(keywords, defaults))
                if run_folder(_default_name(earlier), store).exists():
                    return _default_name(earlier), earlier
    return _default_name(design), design


def _default_name(design: Design) -> str:
    stem = re.sub(r"[^A-Za-z0-9_]+", "-", design.data_name).strip("-")[:60] or "run"
    return f"{stem}-{digest(design.identity())[:8]}"


def _defaults_of(name: str, store: Location) -> dict[str, Any]:
    table = StoredRun.open(name, store).manifest.table
    return table.get("defaults", {}) if table else {}


def _other_defaults(design: Design, store: Location) -> list[dict[str, Any]]:
    """The other sets of defaults that unnamed runs of this table were made with."""
    stem, found = _default_name(design).rpartition("-")[0], []
    for name in run_names(store):
        with suppress(QjobsError):
            if name.rpartition("-")[0] == stem:
                defaults = _defaults_of(name, store)
                if defaults != design.setup.defaults and defaults not in found:
                    found.append(defaults)
    return found
