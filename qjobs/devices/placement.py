"""Where on a chip to run blocks side by side.

Taking the best place first, then the best of what is left, strands good qubits between places, and
the price of a run is inverse to their number. So rustworkx lists every way to lay a block on the
chip, and an integer program picks the most that share no qubit, with the least error among equals.
Only a block so wide that the ways cannot be listed is placed greedily.
"""

import itertools
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np

from qjobs.devices.chip import Chip, Edge, edge

# A good place has no figure below these. They cut off the long tail of each published calibration,
# and leave 4, 8 and 14 chains of four qubits on Garnet, Emerald and Cepheus.
GOOD_EDGE = 0.98
GOOD_READOUT = 0.95
GOOD_QUBIT = 0.99
# Enough to list every chain of four on Cepheus, and few enough to choose among within a second.
MOST_LISTED = 2500
# Steps of one graph search, and branches of one integer program. Unlike a limit on time, these
# give the same places on every machine.
SEARCH_STEPS = 200_000
BRANCHES = 30
# No lattice publishes how long a CZ lasts. This guess only steers places away from a short T2.
GATE_SECONDS = 5e-8


@dataclass(frozen=True)
class Pattern:
    """What a block needs of a place.

    Attributes:
        pairs: Each two of its qubits that must be neighbours, with the gates between them.
        waits: For each qubit, the layers of two-qubit gates that it sits out.
    """

    qubits: int
    pairs: tuple[tuple[Edge, int], ...]
    waits: tuple[int, ...]

    @classmethod
    def of(cls, qubits: int, gates: Sequence[Edge], also_joined: Iterable[Edge] = ()) -> Self:
        """The pattern of two-qubit `gates`, with further pairs whose errors do not count."""
        counts = {edge(*pair): 0 for pair in also_joined}
        for pair in gates:
            counts[edge(*pair)] = counts.get(edge(*pair), 0) + 1
        return cls(qubits, tuple(sorted(counts.items())), _waits(qubits, gates))


def _waits(qubits: int, gates: Sequence[Edge]) -> tuple[int, ...]:
    """The layers that each qubit sits out after its first gate, if gates run as early as can be."""
    layers: list[list[int]] = [[] for _ in range(qubits)]
    for pair in gates:
        layer = 1 + max(max(layers[qubit], default=0) for qubit in pair)
        for qubit in pair:
            layers[qubit].append(layer)
    depth = max(itertools.chain(*layers), default=0)
    return tuple(depth + 1 - own[0] - len(own) if own else 0 for own in layers)


@dataclass(frozen=True, order=True)
class Place:
    """Where one block runs.

    Attributes:
        error: The share of shots with an error in a gate, a wait or a readout, for ranking.
        qubits: The physical label of each of the block's qubits.
    """

    error: float
    qubits: tuple[int, ...]


def find_places(
    chip: Chip,
    pattern: Pattern,
    count: int | None = None,
    *,
    without_qubits: Collection[int] = (),
    without_places: Collection[Collection[int]] = (),
) -> tuple[Place, ...]:
    """Places that share no qubit, best first. The same arguments always give the same places.

    Args:
        count: How many are wanted; fewer come back only if no more are found. By default all the
            good ones, or the best place if none is good.
        without_qubits: Labels to leave out.
        without_places: Sets of labels that may not make up a place, though each may be in another.
    """
    banned = frozenset(map(frozenset, without_places))
    edges = {pair for pair in chip.usable_edges() if not set(pair) & set(without_qubits)}
    good = frozenset(pair for pair in edges if _is_good(chip, pair))
    places = _pack(chip, pattern, good, banned, len(chip.qubits))
    wanted = count or max(len(places), 1)
    if wanted == len(places):
        return places
    among = good if wanted < len(places) else frozenset(edges)
    fitted = _pack(chip, pattern, among, banned, wanted)
    return max(fitted, places[:wanted], key=len)  # A search that was cut short may find fewer.


def _is_good(chip: Chip, pair: Edge) -> bool:
    return (chip.edges[pair] or 0) >= GOOD_EDGE and all(
        (qubit.fidelity or 0) >= GOOD_QUBIT and (qubit.readout_fidelity or 0) >= GOOD_READOUT
        for qubit in (chip.qubits[label] for label in pair)
    )


@lru_cache(maxsize=64)
def _pack(
    chip: Chip,
    pattern: Pattern,
    edges: frozenset[Edge],
    banned: frozenset[frozenset[int]],
    most: int,
) -> tuple[Place, ...]:
    """Up to `most` disjoint places on these edges, best first."""
    left = sorted(edges, key=lambda pair: (-(chip.edges[pair] or 0), pair))
    chosen: list[Place] = []
    while len(chosen) < most:
        found = _embeddings(pattern, left)
        best: dict[frozenset[int], Place] = {}
        for place in sorted(map(Place, _errors(chip, pattern, found), found)):
            best.setdefault(frozenset(place.qubits), place)
        candidates = [place for labels, place in best.items() if labels not in banned]
        if not candidates:
            break
        if len(found) < MOST_LISTED:
            chosen += _most_disjoint(candidates, most - len(chosen))
            break
        chosen.append(candidates[0])
        left = [pair for pair in left if set(pair).isdisjoint(candidates[0].qubits)]
    return tuple(sorted(chosen))


def _embeddings(pattern: Pattern, edges: list[Edge]) -> list[tuple[int, ...]]:
    """The labels of up to `MOST_LISTED` ways to lay the pattern on these edges."""
    import rustworkx

    labels = list(dict.fromkeys(itertools.chain.from_iterable(edges)))
    lattice: rustworkx.PyGraph[int, None] = rustworkx.PyGraph()
    node = dict(zip(labels, lattice.add_nodes_from(labels), strict=True))
    lattice.add_edges_from_no_data([(node[first], node[second]) for first, second in edges])
    block: rustworkx.PyGraph[int, None] = rustworkx.PyGraph()
    block.add_nodes_from(range(pattern.qubits))
    block.add_edges_from_no_data([pair for pair, _ in pattern.pairs])
    mappings = rustworkx.vf2_mapping(
        lattice, block, subgraph=True, induced=False, id_order=False, call_limit=SEARCH_STEPS
    )
    return [
        tuple(labels[at] for at, _ in sorted(mapping.items(), key=lambda item: item[1]))
        for mapping in itertools.islice(mappings, MOST_LISTED)
    ]


def _errors(chip: Chip, pattern: Pattern, found: list[tuple[int, ...]]) -> list[float]:
    """Each qubit is taken to turn once before each of its two-qubit gates, and once at the end."""
    size, labels = max(chip.qubits) + 1, np.array(found, int).reshape(-1, pattern.qubits)
    (turns, reads, rates), joins = np.zeros((3, size)), np.zeros((size, size))
    for label, qubit in chip.qubits.items():
        turns[label], reads[label] = qubit.fidelity or 0, qubit.readout_fidelity or 0
        rates[label] = 1 / qubit.t2 if qubit.t2 else 0
    for pair, fidelity in chip.edges.items():
        joins[pair] = joins[pair[::-1]] = fidelity or 0
    joins *= np.outer(turns, turns)
    # Dephasing spoils half of what it reaches.
    kept = (1 + np.exp(-GATE_SECONDS * rates[labels] * pattern.waits)) / 2
    # Sorted, so that a place and its mirror image tie to the last digit.
    factors = [joins[labels[:, a], labels[:, b]] ** gates for (a, b), gates in pattern.pairs]
    every = np.column_stack([turns[labels] * reads[labels] * kept, *factors])
    return list((1 - np.sort(every).prod(axis=1)).tolist())


def _most_disjoint(candidates: list[Place], most: int) -> list[Place]:
    """As many as share no qubit, up to `most`, with the least total error.

    Args:
        candidates: Best first.
    """
    if most == 1 or len(candidates) == 1:
        return candidates[:1]
    from scipy.optimize import Bounds, LinearConstraint, milp

    labels = np.array([place.qubits for place in candidates])
    uses = (labels == np.unique(labels)[:, None, None]).any(axis=2)
    # An error is under 1, so one more place gains more than it costs.
    gains = 2 - np.array([place.error for place in candidates])
    solution = milp(
        -gains,
        integrality=np.ones(len(gains)),
        bounds=Bounds(0, 1),
        constraints=[LinearConstraint(uses, ub=1), LinearConstraint(np.ones(len(gains)), ub=most)],
        options={"node_limit": BRANCHES, "mip_rel_gap": 0.005},
    )
    if solution.x is None:
        return candidates[:1]
    return [candidates[at] for at in np.flatnonzero(solution.x > 0.5)]
