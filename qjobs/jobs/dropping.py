"""Giving up what a run is still owed, while keeping all that it has measured."""

import numpy as np

from qjobs.arrays import Bools, Ints, State
from qjobs.errors import NotMeasuredError, RunStoppedError
from qjobs.jobs.status import command
from qjobs.orders.orders import Order, missing_cells, missing_counts
from qjobs.ranges import from_ranges, to_ranges
from qjobs.store.holdings import fewest_shots, holdings
from qjobs.store.run import StoredRun
from qjobs.text import counted


def drop_owed(run: StoredRun) -> None:
    """Withdraw every unfinished order, and the rows that it had not reached.

    The counts stay, so asking for the same rows again costs only what they lack.
    """
    ledger = run.ledger
    if waiting := ledger.open_attempts():
        raise RunStoppedError(
            f"Nothing was dropped: {counted(len(waiting), 'task')} may yet bring paid results. "
            f"Repeat `{command(run, 'cancel', '--drop')}` later."
        )
    done, total = ledger.progress()
    if done >= total:
        return
    held, shots = holdings(run), run.shots()
    with ledger.transaction():  # A refusal undoes all of this.
        if run.manifest.table:
            _drop_unmeasured_rows(run, held)
        if shots and run.manifest.table:
            ledger.set_facts(shots=fewest_shots(run.table_order(shots), held))
        elif shots:
            ledger.set_facts(shots=min([shots, *(cells.shots for cells in held.held)]))
        ledger.cut_orders_short()
        drop = held.keyed(run.orders(), run.angles())
        ledger.add_order(drop.state(), circuits=0, tasks=0, shots=0)


def _drop_unmeasured_rows(run: StoredRun, held: Order) -> None:
    segments, dropped = run.read_parts("rows/"), run.ledger.fact("dropped_rows", {})
    rows = {role: _rows(segments, role, dropped.get(role, "")) for role in ("train", "test")}
    _, samples, segment = np.hstack(list(rows.values()))
    joined = np.full(samples.max() + 1, len(segments))
    np.minimum.at(joined, samples, segment)
    lacking = _lacking_samples(run.table_order(1), held, joined)
    for role, (places, samples, _) in rows.items():
        before = from_ranges(dropped.get(role, ""))
        dropped[role] = to_ranges(np.union1d(before, places[lacking[samples]]))
    if lacking.any():
        run.ledger.set_facts(dropped_rows=dropped)
    rest = run.table_order(1)
    if not (len(run.splits()[0]) and rest.size()) or missing_counts(rest, [held]):
        raise NotMeasuredError(
            f"Nothing was dropped: {run.name!r} has not measured enough for even one row. "
            "Nothing more is sent unless you resume it."
        )


def _rows(segments: list[State], role: str, dropped: str) -> Ints:
    """Each row's place among all that the run ever took, its sample and its segment: (3, rows)."""
    samples = [segment[role]["samples"] for segment in segments]
    segment = np.repeat(np.arange(len(segments)), [len(each) for each in samples])
    rows = np.stack([np.arange(len(segment)), np.concatenate(samples), segment])
    return np.delete(rows, from_ranges(dropped), axis=1)


def _lacking_samples(need: Order, held: Order, joined: Ints) -> Bools:
    """Which samples to give up. Of an unmeasured pair, it is the one that `joined` later."""
    lacking = np.zeros(len(joined), bool)
    for _, first, second in missing_cells(need, [held]):
        if need.kind == "pairs":
            lacking[np.where(joined[first] > joined[second], first, second)] = True
        else:
            lacking[first] = True
    return lacking
