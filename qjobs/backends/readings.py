"""From outcomes to the arrays that a run keeps for a batch; see `docs/store-format.md`."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from qjobs.arrays import Array, Ints
from qjobs.orders.batches import Batch
from qjobs.orders.plan import Plan
from qjobs.store.schema import BasisCounts, CountsPart, ZeroCounts
from qjobs.strategies import strategy_named


@dataclass(frozen=True)
class Draw:
    """Outcomes for some of a batch's cells.

    Attributes:
        cells: Positions in the batch, shape (cells,).
        bits: Shape (cells, outcomes, qubits).
        weights: How often each outcome came, shape (cells, outcomes).
    """

    cells: Ints
    bits: Array
    weights: Array


def zero_readings(batch: Batch, zeros: Array, shots: Array | int) -> ZeroCounts:
    """Readings of pairs or controls. Float `zeros` are exact probabilities."""
    stored = zeros if zeros.dtype.kind == "f" else zeros.astype(np.uint32)
    return {"cells": _cells(batch, shots), "zeros": stored}


def readings(batch: Batch, draws: Iterable[Draw], plan: Plan) -> CountsPart:
    """Reduce outcomes to what the plan's strategy estimates a kernel from."""
    number = np.float64 if plan.shots is None else np.uint32
    keeps_outcomes = strategy_named(plan.strategy).keeps_outcomes
    shots = np.zeros(len(batch.first))
    cells, tallies, records = [], [], []
    for draw in draws:
        cells.append(draw.cells)
        shots[draw.cells] = draw.weights.sum(axis=1)
        if batch.kind != "bases":
            tallies.append((draw.weights * ~draw.bits.any(axis=2)).sum(axis=1))
            continue
        tallies.append(ones_of(draw))
        if keeps_outcomes:
            records.append(_histogram(draw))
    tally = np.concatenate(tallies)[np.argsort(np.concatenate(cells))].astype(number)
    if batch.kind != "bases":
        return zero_readings(batch, tally, shots.round())
    state = BasisCounts(cells=_cells(batch, shots.round()), ones=tally)
    if records:
        cell, outcome, count = map(np.concatenate, zip(*records, strict=True))
        state |= {"cell": cell.astype(np.uint32), "outcome": outcome, "count": count.astype(number)}
    return state


def ones_of(draw: Draw) -> Array:
    """How often each qubit read 1, shape (cells, qubits)."""
    ones: Array = np.einsum("co,coq->cq", draw.weights, draw.bits)
    return ones


def _cells(batch: Batch, shots: Array | int) -> Array:
    cells = np.zeros((4, len(batch.first)), np.uint32)
    cells[0], cells[1], cells[2] = batch.first, batch.second, shots
    if batch.pack > 1:
        cells[3] = batch.slots
    return cells


def _histogram(draw: Draw) -> tuple[Array, Array, Array]:
    row, column = np.nonzero(draw.weights)
    packed = np.packbits(draw.bits[row, column], axis=1)
    order = np.lexsort((*packed.T, row))
    row, column, packed = row[order], column[order], packed[order]
    new = (row[1:] != row[:-1]) | (packed[1:] != packed[:-1]).any(axis=1)
    starts = np.flatnonzero(np.r_[True, new])
    counts = np.add.reduceat(draw.weights[row, column], starts)
    return draw.cells[row[starts]], packed[starts], counts
