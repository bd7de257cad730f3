"""Restoring a run's damaged files. Nothing here creates a paid task."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from qjobs.arrays import Floats, State
from qjobs.backends.connect import lost_replies, open_paid, open_simulator, read_saved_reply
from qjobs.backends.protocol import Backend, MissingResultsError, Reply
from qjobs.errors import DamagedRunError, QjobsError
from qjobs.jobs.job import run_blocking
from qjobs.options import JobOptions
from qjobs.orders.batches import Batch
from qjobs.ranges import from_ranges
from qjobs.schedule.scheduler import Scheduler
from qjobs.store import staleness
from qjobs.store.holdings import batches_tried
from qjobs.store.ledger import Attempt
from qjobs.store.parts import ZarrParts
from qjobs.store.replies import reply_file, save_reply
from qjobs.store.run import StoredRun
from qjobs.store.schema import ROLES
from qjobs.store.states import load_state, save_state


def rebuild_run(run: StoredRun, parts: ZarrParts) -> dict[str, str]:
    """Restore all that can be. The caller holds the run's lock.

    Returns:
        Why some files could not be restored, by their paths in the run.
    """
    parts.make_groups()
    damaged = parts.damaged(run.ledger.parts())
    failures = {}
    for name in damaged:
        if not name.startswith("counts/") or run.manifest.source == "imported":
            try:
                _restore_from_copy(run, parts, name)
            except DamagedRunError as error:
                failures[f"data.zarr/{name}"] = str(error)
    attempts = [each for each in run.ledger.attempts() if f"counts/{each.name}" in damaged]
    if run.manifest.paid:
        failures |= _fetch_replies(run)
        failures |= _recount(run, parts, attempts)
    elif attempts and all(path.startswith("data.zarr/columns/") for path in failures):
        _simulate_again(run, attempts)
    _renew_spares(run, damaged)
    return failures


def _restore_from_copy(run: StoredRun, parts: ZarrParts, name: str) -> None:
    sealed, spare = run.ledger.parts()[name], run.spare_path(name)
    if parts.bring_back(name, sealed):
        return
    if not spare.exists():
        raise DamagedRunError("the run holds no spare copy of it")
    state = load_state(spare)
    digest = parts.rewrite(name, state)
    if digest == sealed:
        return
    # Either Zarr writes other bytes now, or another ledger has used this part's number.
    if not name.endswith("000000") and not _fits_the_orders(run, name, state):
        raise DamagedRunError("its spare copy was written under another ledger")
    staleness.reseal(run, name, digest)


def _fits_the_orders(run: StoredRun, name: str, state: State) -> bool:
    """Whether an added part is the one that the ledger's orders were placed for."""
    if name.startswith("columns/"):
        return True  # They are found by their digests, so another ledger's can do no harm.
    if name.startswith("rows/"):
        held = np.concatenate([state[role]["samples"] for role in ROLES])
        return any(np.isin(held, order.rows).all() for order in run.orders())
    sealed = run.ledger.parts("samples/").items()
    before = [run.parts.read(part, digest)["angles"] for part, digest in sealed if part < name]
    return _names_an_order(run, np.concatenate([*before, state["angles"]]))


def _names_an_order(run: StoredRun, angles: Floats) -> bool:
    """An order's key is a digest of the angles up to its last sample."""
    orders, last = run.orders(), len(angles) - 1
    return any(
        replace(order, key="").keyed(orders[:index], angles).key == order.key
        for index, order in enumerate(orders)
        if order.kind != "controls" and (last in order.rows or last in order.columns)
    )


def _renew_spares(run: StoredRun, restored: list[str]) -> None:
    """Copy intact parts over spares that are damaged, or that may be another ledger's."""
    for name, sealed in run.ledger.parts().items():
        spare = run.spare_path(name)
        if not spare.exists():
            continue
        with suppress(DamagedRunError):
            load_state(spare)
            if name not in restored:
                continue
        with suppress(DamagedRunError):
            save_state(spare, run.parts.read(name, sealed))


def _fetch_replies(run: StoredRun) -> dict[str, str]:
    """Fetch lost replies from S3. Returns why each of the others could not be had."""
    lost, failures = lost_replies(run), {}
    if not lost:
        return {}
    try:
        # Collecting needs no angles, and they may be damaged too.
        with open_paid(run, np.empty((0, 0)), JobOptions()) as backend:
            for batch, attempts in batches_tried(run, lost):
                for attempt in attempts:
                    try:
                        _fetch(run, backend, attempt, batch)
                    except MissingResultsError as error:
                        failures[reply_file(attempt.name)] = str(error)
    except QjobsError as error:  # No network or no access: the rest would fail in the same way.
        return {reply_file(each.name): str(error) for each in lost_replies(run)} | failures
    return failures


def _fetch(run: StoredRun, backend: Backend, attempt: Attempt, batch: Batch) -> None:
    received: list[str] = []
    circuits = from_ranges(attempt.circuits)
    reply = backend.collect(attempt, batch.only(circuits), received.append)
    measured = circuits[reply.measured] if isinstance(reply, Reply) else circuits[:0]
    # A failed task whose files have expired still gives a reply, without its counts.
    if not np.isin(from_ranges(attempt.measured), measured).all():
        raise MissingResultsError(f"S3 no longer holds all the results of {attempt.task}.")
    save_reply(run, attempt.name, received[0])


def _recount(run: StoredRun, parts: ZarrParts, damaged: list[Attempt]) -> dict[str, str]:
    """Read counts from their saved replies. Returns why each of the others could not be."""
    failures = {}
    for batch, attempts in batches_tried(run, damaged):
        for attempt in attempts:
            name, sent = f"counts/{attempt.name}", batch.only(from_ranges(attempt.circuits))
            try:
                reply = read_saved_reply(run, attempt, sent)
            except (DamagedRunError, MissingResultsError):
                failures[f"data.zarr/{name}"] = f"it needs {reply_file(attempt.name)}"
                continue
            if reply.counts:
                run.ledger.seal(name, parts.rewrite(name, reply.counts))
    return failures


def _simulate_again(run: StoredRun, damaged: list[Attempt]) -> None:
    """Compute these attempts' batches, and nothing else that the run is still owed."""
    with open_simulator(run, run.angles(), JobOptions()) as backend:
        for attempt in damaged:
            run.ledger.forget_free(attempt.name)
        batches = (batch for batch, _ in batches_tried(run, damaged))
        run_blocking(lambda: Scheduler(run, backend).work_through(batches))
