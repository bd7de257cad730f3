"""A dense program that takes a circuit block by block. It suits any circuit, with any noise.

A qubit joins the vector only when no block can do without it, so most blocks of a shallow circuit
act on a short vector. A product can leave its qubits in any order at no cost, so each is left
beside the qubit that it meets next, and the vector is seldom copied just to reorder it.
"""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence

from qjobs.circuits import Gate
from qjobs.circuits.fusion import FusedGates
from qjobs.simulate.evolution import Evolution
from qjobs.simulate.steps import Multiply, Program, Reorder, Step, join

# These come from trial. They affect speed, and results only by rounding.
_MOST_ROWS = 16  # Of a matrix that merges several blocks.
_WORTH_MERGING = 2**12  # The length of vector from which building such a matrix pays.
_WORTH_A_CALL = 64  # The fewest entries of the vector for each call to BLAS.


def by_blocks(evolution: Evolution) -> Program:
    singles, blocks = _absorbed(evolution.blocks)
    groups = list(_grouped(blocks, evolution.dimension))
    members = [sorted({qubit for block in group for qubit in block.qubits}) for group in groups]
    uses: dict[int, deque[int]] = defaultdict(deque)
    for index, qubits in enumerate([*members, range(evolution.qubits)]):
        for qubit in qubits:
            uses[qubit].append(index)

    steps: list[Step] = []
    order: list[int] = []
    for index, (group, qubits) in enumerate(zip(groups, members, strict=True)):
        present = [qubit for qubit in order if qubit in qubits]
        first = order.index(present[0]) if present else 0
        window = slice(first, first + len(present))
        if order[window] != present or _calls_are_small(window, len(order), evolution.dimension):
            wanted = present + [qubit for qubit in order if qubit not in qubits]
            steps.append(Reorder(evolution, order, wanted))
            order, window = wanted, slice(0, len(present))
        for qubit in qubits:
            uses[qubit].popleft()
        following = members[index + 1] if index + 1 < len(members) else []
        outputs = sorted(qubits, key=lambda qubit: uses[qubit][0])
        if set(following) & set(order[window.stop :]):
            outputs.sort(key=following.__contains__)
        leading = {qubit: singles.pop(qubit) for qubit in qubits if qubit in singles}
        steps.append(Multiply(evolution, order, window, outputs, leading, group))
        order[window] = outputs
    alone = [qubit for qubit in range(evolution.qubits) if qubit not in order]
    return Program(steps + join(evolution, order, alone, singles), alone + order)


def _calls_are_small(window: slice, axes: int, dimension: int) -> bool:
    """A window in the middle takes a call to BLAS for each index of the axes before it."""
    in_middle = window.start > 0 and window.stop < axes
    return in_middle and int(dimension ** (axes - window.start)) < _WORTH_A_CALL


def _absorbed(blocks: Sequence[FusedGates]) -> tuple[dict[int, FusedGates], list[FusedGates]]:
    """Each qubit's gates before its first pair, and the pairs with all other gates in them."""
    singles: dict[int, FusedGates] = {}
    pairs: list[tuple[tuple[int, ...], list[Gate]]] = []
    latest: dict[int, list[Gate]] = {}
    for block in blocks:
        qubit = block.qubits[0]
        if len(block.qubits) == 2:
            pairs.append((block.qubits, list(block.gates)))
            latest |= dict.fromkeys(block.qubits, pairs[-1][1])
        elif qubit in latest:
            latest[qubit].extend(block.gates)
        else:
            singles[qubit] = block
    return singles, [FusedGates(qubits, tuple(gates)) for qubits, gates in pairs]


def _grouped(blocks: Sequence[FusedGates], dimension: int) -> Iterator[list[FusedGates]]:
    """The blocks in an order that keeps the vector short, in groups that make one matrix each."""
    queues: dict[int, deque[int]] = defaultdict(deque)
    for index, block in enumerate(blocks):
        for qubit in block.qubits:
            queues[qubit].append(index)
    pairs = [set(block.qubits) for block in blocks]
    joined: set[int] = set()
    held: set[int] = set()
    group: list[FusedGates] = []
    for _ in blocks:
        heads = {queue[0] for queue in queues.values() if queue}
        ready = [index for index in heads if all(queues[q][0] == index for q in pairs[index])]
        *_, index = min((len(pairs[i] - joined), len(pairs[i] - held), i) for i in ready)
        joined |= pairs[index]
        most = _MOST_ROWS if dimension ** len(joined) >= _WORTH_MERGING else dimension**2
        if dimension ** len(held | pairs[index]) > most:
            yield group
            group, held = [], set()
        group.append(blocks[index])
        held |= pairs[index]
        for qubit in pairs[index]:
            queues[qubit].popleft()
    if group:
        yield group
