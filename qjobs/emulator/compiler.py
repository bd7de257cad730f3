"""What a compiler does to a circuit: cancel inverses, and find the parts that never interact."""

from collections import defaultdict
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

import numpy as np

from qjobs.arrays import Floats
from qjobs.emulator.qasm import GATES, Circuit, Step, links_of

_INVERSES = {name: name for name in GATES if name not in ("iswap", "gpi", "gpi2", "prx")}
_INVERSES |= {"s": "si", "si": "s", "t": "ti", "ti": "t", "v": "vi", "vi": "v"}


class Subcircuit(NamedTuple):
    """Connected qubits, their gates on qubits renumbered from 0, and which angles those take."""

    qubits: tuple[int, ...]
    steps: tuple[Step, ...]
    angle_columns: list[int]


@lru_cache(maxsize=512)
def connected(links: frozenset[tuple[int, ...]]) -> dict[int, tuple[int, ...]]:
    """For each linked qubit, all the qubits that it reaches, in order."""
    group_of: dict[int, tuple[int, ...]] = {}
    for link in links:
        group = tuple(sorted({each for qubit in link for each in group_of.get(qubit, (qubit,))}))
        group_of.update(dict.fromkeys(group, group))
    return group_of


@lru_cache(maxsize=512)
def subcircuits_of(circuit: Circuit, *, by_first_use: bool = False) -> list[Subcircuit]:
    """The parts that never interact, including each measured qubit that no gate touches.

    A part's qubits are in ascending order, or else in the order in which gates first use them,
    which makes equal blocks look the same wherever they lie on a lattice.
    """
    distinct = dict.fromkeys(circuit.steps)
    used = {qubit for step in distinct for qubit in step.qubits}.union(circuit.measured)
    group_of = {qubit: (qubit,) for qubit in used} | connected(circuit.links)
    if by_first_use:
        met = dict.fromkeys(qubit for step in distinct for qubit in step.qubits)
        ordered = defaultdict(list)
        for qubit in met:
            ordered[group_of[qubit]].append(qubit)
        group_of |= {qubit: tuple(ordered[group_of[qubit]]) for qubit in met}
    members: dict[tuple[int, ...], tuple[list[Step], list[int]]] = {
        group: ([], []) for group in sorted(group_of.values())
    }
    places = {}
    for step in distinct:
        group = group_of[step.qubits[0]]
        local = Step(step.name, tuple(map(group.index, step.qubits)), step.angles)
        places[step] = (local, *members[group])
    column = 0
    for step in circuit.steps:
        local, steps, columns = places[step]
        steps.append(local)
        for _ in range(step.angles):
            columns.append(column)
            column += 1
    return [Subcircuit(group, tuple(steps), columns) for group, (steps, columns) in members.items()]


def without_inverses(circuit: Circuit, angles: Floats) -> tuple[Circuit, Floats]:
    """The circuit and its angles, (angles,), after removing every gate that the next undoes."""
    kept: dict[int, tuple[Step, list[float]]] = {}
    on_qubit: defaultdict[int, list[int]] = defaultdict(lambda: [-1])
    values = iter(angles.tolist())
    for place, step in enumerate(circuit.steps):
        own = list(islice(values, step.angles))
        if place in circuit.barriers:
            on_qubit.clear()
        last = max(on_qubit[qubit][-1] for qubit in step.qubits)
        if last >= 0 and _undoes(step, own, *kept[last]):
            del kept[last]
            for qubit in step.qubits:
                on_qubit[qubit].pop()
        else:
            kept[place] = (step, own)
            for qubit in step.qubits:
                on_qubit[qubit].append(place)
    steps = tuple(step for step, _ in kept.values())
    left = np.array([angle for _, own in kept.values() for angle in own])
    return replace(circuit, steps=steps, links=links_of(steps)), left


def _undoes(step: Step, angles: list[float], earlier: Step, earlier_angles: list[float]) -> bool:
    is_inverse = _INVERSES.get(step.name) == earlier.name and step.qubits == earlier.qubits
    return is_inverse and abs(sum(angles + earlier_angles)) < 1e-9  # Zero, but for rounding.
