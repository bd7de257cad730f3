"""A dense program that takes a noiseless circuit layer by layer. It suits deep, wide layers.

Gates that only move amplitudes and turn their phases, such as CX, RZ and SWAP, are gathered into
runs, and a run of any length takes two passes. The one-qubit gates between two runs take a pass
for every few qubits. Qubit q is axis q.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise

from qjobs.circuits import Gate, basis_gates
from qjobs.circuits.fusion import FusedGates, fuse, pattern
from qjobs.simulate.by_blocks import by_blocks
from qjobs.simulate.evolution import Evolution
from qjobs.simulate.phases import phase_steps
from qjobs.simulate.steps import Multiply, Program, Reorder, Step, join

# Gates that are diagonal in another basis: the diagonal gate, and each qubit's axis.
_DIAGONAL_IN = {
    "rxx": ("rzz", "XX"),
    "ryy": ("rzz", "YY"),
    "rzx": ("rzz", "ZX"),
    "crx": ("crz", "ZX"),
    "cry": ("crz", "ZY"),
    "csx": ("cs", "ZX"),
}
# The qubits in each matrix of a layer, and in the last, which gains nothing by being real.
_TOGETHER, _LAST_TOGETHER = 4, 3


def by_layers(evolution: Evolution) -> Program:
    order = list(range(evolution.qubits))
    layers = _layers(_pieces(gate for block in evolution.blocks for gate in block.gates))
    opening = [layers.pop(level, []) for level in range(3)]
    start = join(evolution, [], order, {block.qubits[0]: block for block in opening[0]})
    whole = [*start, *phase_steps(opening[1], len(order)), *_products(evolution, opening[2])]
    # Sparse opening layers are cheaper block by block, while the vector is still short.
    gates = (gate for layer in opening for block in layer for gate in block.gates)
    grown = by_blocks(replace(evolution, blocks=fuse(gates)))
    ordered = [*grown.steps, Reorder(evolution, grown.order, order)]
    steps = min(whole, ordered, key=lambda each: Program(each, order).seconds)
    for level, blocks in sorted(layers.items()):
        steps += phase_steps(blocks, len(order)) if level % 2 else _products(evolution, blocks)
    return Program(steps, order)


def _pieces(gates: Iterable[Gate]) -> Iterator[FusedGates]:
    """Each two-qubit gate alone, and the one-qubit gates between them multiplied together."""
    waiting: dict[int, list[Gate]] = defaultdict(list)
    paired: set[int] = set()

    def flush(qubit: int) -> Iterable[FusedGates]:
        run = waiting.pop(qubit, [])
        # A qubit's first gates cost nothing when they stay together, in the product state.
        return [FusedGates((qubit,), tuple(run))] if run and qubit not in paired else _trimmed(run)

    for gate in (piece for whole in gates for piece in _rewritten(whole)):
        if len(gate.qubits) == 1:
            waiting[gate.qubits[0]].append(gate)
        else:
            for qubit in gate.qubits:
                yield from flush(qubit)
            paired.update(gate.qubits)
            yield FusedGates(tuple(sorted(gate.qubits)), (gate,))
    for qubit in list(waiting):
        yield from flush(qubit)


def _rewritten(gate: Gate) -> list[Gate]:
    """The same unitary, with as much of it in phases as can be."""
    if gate.name == "rx":
        return [Gate("s", gate.qubits), replace(gate, name="ry"), Gate("sdg", gate.qubits)]
    if gate.name not in _DIAGONAL_IN:
        return [gate]
    name, basis = _DIAGONAL_IN[gate.name]
    turns = [Gate(g.name, (gate.qubits[g.qubits[0]],), g.params) for g in basis_gates(basis)]
    return [*turns, Gate(name, gate.qubits, gate.params), *(turn.inverse() for turn in turns)]


def _trimmed(gates: list[Gate]) -> Iterator[FusedGates]:
    """One qubit's gates, with the phases at both ends apart, which often leaves a real matrix."""
    mixing = [at for at, gate in enumerate(gates) if _mixes(FusedGates(gate.qubits, (gate,)))]
    cuts = [0, mixing[0], mixing[-1] + 1, len(gates)] if mixing else [0, len(gates)]
    for start, stop in pairwise(cuts):
        if start < stop:
            yield FusedGates(gates[0].qubits, tuple(gates[start:stop]))


def _mixes(block: FusedGates) -> bool:
    return not pattern(block).targets


def _layers(blocks: Iterable[FusedGates]) -> dict[int, list[FusedGates]]:
    """Each block at its earliest level: even if it makes superpositions, and otherwise odd."""
    layers: dict[int, list[FusedGates]] = defaultdict(list)
    reached: dict[int, int] = {}
    for block in blocks:
        level = max(reached.get(qubit, -1) for qubit in block.qubits)
        if _mixes(block):
            # Level 0 is the product state, which has no room for a pair.
            level = max(level + 2 - level % 2, 0 if len(block.qubits) == 1 else 2)
        else:
            level = max(1, level | 1)
        layers[level].append(block)
        reached |= dict.fromkeys(block.qubits, level)
    return layers


def _products(evolution: Evolution, blocks: list[FusedGates]) -> Iterator[Step]:
    """The steps of blocks that share no qubit."""
    order = list(range(evolution.qubits))
    singles = {block.qubits[0]: block for block in blocks if len(block.qubits) == 1}
    cuts = sorted({0, *range(len(order) - _LAST_TOGETHER, 0, -_TOGETHER), len(order)})
    for start, stop in pairwise(cuts):
        if used := [qubit for qubit in range(start, stop) if qubit in singles]:
            # Near the end of the axes, a narrower matrix would take too many calls.
            window = slice(start, stop) if stop in cuts[-2:] else slice(used[0], used[-1] + 1)
            yield Multiply(evolution, order, window, order[window], singles)
    for block in blocks:
        if len(block.qubits) == 2:
            wanted = [*block.qubits, *(qubit for qubit in order if qubit not in block.qubits)]
            yield Reorder(evolution, order, wanted)
            yield Multiply(evolution, wanted, slice(0, 2), block.qubits, {}, [block])
            yield Reorder(evolution, wanted, order)
