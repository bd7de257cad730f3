"""Simulates many small blocks at once, each with its own angles and its own noise.

A state is its 4**qubits Pauli coefficients. Depolarising commutes with one-qubit gates, so all
that a qubit does between its two-qubit gates is one turn and one shrinking. Blocks therefore need
to share only their two-qubit gates to be simulated together.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

import numpy as np

from qjobs.arrays import Array, Floats
from qjobs.circuits.gates import KINDS, PAULIS
from qjobs.emulator.chip_noise import FREE_GATES, BlockNoise, waits_after
from qjobs.emulator.qasm import GATES, Step

_ZERO = np.array([1.0, 0, 0, 1])
_DETECTOR = np.array([[0.5, 0, 0, 0.5], [0.5, 0, 0, -0.5]])
# Each column is a flattened Pauli matrix of norm 1, by the gate's size.
_BASES = {
    2: PAULIS.reshape(4, 4).T / np.sqrt(2),
    4: np.array([np.kron(a, b).ravel() for a in PAULIS for b in PAULIS]).T / 2,
}
# Takes a flattened U ⊗ U* to its transfer matrix in one product.
_TO_TRANSFER = np.kron(_BASES[2].conj(), _BASES[2])


@dataclass(frozen=True, eq=False)
class Layout:
    """A block's gates, cut into runs of one-qubit gates.

    Two runs come before each two-qubit gate, one on each of its qubits, and one ends each qubit.

    Attributes:
        pairs: The two-qubit gates.
        pair_columns: Which of the block's angles they take.
        run_qubits: The qubit of each run.
        noisy_gates: How many gates of each run bring noise.
        turns: In an order that keeps each run's: a gate's name, the runs that take it next, and
            the column of each one's first angle.
    """

    qubits: int
    pairs: tuple[Step, ...]
    pair_columns: list[int]
    run_qubits: list[int]
    noisy_gates: list[int]
    turns: list[tuple[str, Array, Array]]


class Block(NamedTuple):
    layout: Layout
    angles: Floats
    noise: BlockNoise


@lru_cache(maxsize=1024)
def layout_of(qubits: int, steps: tuple[Step, ...]) -> Layout:
    open_runs: list[list[tuple[str, int]]] = [[] for _ in range(qubits)]
    runs, pairs, pair_columns, column = [], [], list[int](), 0
    for step in steps:
        if len(step.qubits) == 1:
            open_runs[step.qubits[0]].append((step.name, column))
        else:
            pairs.append(step)
            pair_columns += range(column, column + step.angles)
            for qubit in step.qubits:
                runs.append(open_runs[qubit])
                open_runs[qubit] = []
        column += step.angles
    runs += open_runs
    together = defaultdict(list)
    for index, run in enumerate(runs):
        for depth, (name, first_angle) in enumerate(run):
            together[depth, name].append((index, first_angle))
    turns = [(name, np.array(each)) for (_, name), each in sorted(together.items())]
    return Layout(
        qubits,
        tuple(pairs),
        pair_columns,
        run_qubits=[*(qubit for step in pairs for qubit in step.qubits), *range(qubits)],
        noisy_gates=[sum(name not in FREE_GATES for name, _ in run) for run in runs],
        turns=[(name, each[:, 0], each[:, 1]) for name, each in turns],
    )


def distributions(blocks: Sequence[Block], over_rotation: float) -> Floats:
    """(blocks, 2**qubits), qubit 0 most significant, for blocks with the same two-qubit gates.

    It is quickest when blocks with the same layout are next to each other.
    """
    layout, count = blocks[0].layout, len(blocks)
    noise = BlockNoise(*map(np.array, zip(*(block.noise for block in blocks), strict=True)))
    alike = groupby(blocks, key=lambda block: block.layout)
    runs = np.concatenate([_runs(each, list(members)) for each, members in alike])
    noisy_gates = np.array([block.layout.noisy_gates for block in blocks])
    runs[:, :, 1:] *= (noise.one_qubit[:, layout.run_qubits] ** noisy_gates)[:, :, None, None]
    pair_angles = iter(np.array([block.angles[block.layout.pair_columns] for block in blocks]).T)
    state = np.ones((count, 1))
    for _ in range(layout.qubits):
        state = np.kron(state, _ZERO)
    state = state.reshape(count, *[4] * layout.qubits)
    # What befalls a qubit after a two-qubit gate is applied with its next run.
    pending = [np.eye(4)] * layout.qubits
    waits = waits_after(layout.pairs)
    for place, step in enumerate(layout.pairs):
        a, b = step.qubits
        first, second = runs[:, 2 * place] @ pending[a], runs[:, 2 * place + 1] @ pending[b]
        both = (first[:, :, None, :, None] * second[:, None, :, None, :]).reshape(count, 16, 16)
        angles = [next(pair_angles) for _ in range(step.angles)]
        channel = _pair_transfer(step.name, angles, over_rotation) @ both
        channel[:, 1:] *= noise.two_qubit[:, a, b, None, None]
        state = _applied(channel, state, step.qubits)
        for qubit in step.qubits:
            layers, is_last = waits[place, qubit]
            after = np.linalg.matrix_power(noise.waiting[:, qubit], layers) @ noise.struck[:, qubit]
            pending[qubit] = noise.finished[:, qubit] @ after if is_last else after
    for qubit in range(layout.qubits):
        last_run = runs[:, 2 * len(layout.pairs) + qubit] @ pending[qubit]
        state = _applied(noise.confusion[:, qubit] @ _DETECTOR @ last_run, state, (qubit,))
    chances = state.reshape(count, -1).clip(0)
    return np.asarray(chances / chances.sum(axis=1, keepdims=True))


def _runs(layout: Layout, blocks: list[Block]) -> Floats:
    """(blocks, runs, 4, 4): the transfer matrix of each run, without its noise."""
    angles = np.array([block.angles for block in blocks]).T
    product = np.zeros((2, 2, len(layout.run_qubits), len(blocks)), complex)
    product[0, 0] = product[1, 1] = 1
    for name, runs, columns in layout.turns:
        kind = KINDS[GATES[name][0]]
        gate = kind.matrix(*(angles[columns + index].ravel() for index in range(kind.params)))
        gate = gate.reshape(2, 2, len(runs) if kind.params else 1, -1)
        earlier = product[:, :, runs]
        product[:, :, runs] = gate[:, :1] * earlier[0] + gate[:, 1:] * earlier[1]
    doubled = product[:, None, :, None] * product.conj()[None, :, None, :]
    transfer = (doubled.reshape(16, -1).T @ _TO_TRANSFER).real
    return np.asarray(transfer.reshape(-1, len(blocks), 4, 4).swapaxes(0, 1))


def _pair_transfer(name: str, angles: list[Floats], over_rotation: float) -> Floats:
    """(1 or blocks, 16, 16): the transfer matrix of a two-qubit gate."""
    if name == "cz":
        gate = KINDS["cp"].matrix(np.array([np.pi + over_rotation]))
    else:
        gate = KINDS[GATES[name][0]].matrix(*angles)
    doubled = np.einsum("ikn,jln->nijkl", gate, gate.conj()).reshape(-1, 16, 16)
    return np.ascontiguousarray((_BASES[4].conj().T @ doubled @ _BASES[4]).real)


def _applied(channel: Floats, state: Floats, qubits: tuple[int, ...]) -> Floats:
    axes, front = [qubit + 1 for qubit in qubits], range(1, len(qubits) + 1)
    moved = np.moveaxis(state, axes, front)
    result = channel @ moved.reshape(len(state), channel.shape[-1], -1)
    shape = moved.shape if len(qubits) == 2 else (len(state), -1, *moved.shape[2:])
    return np.moveaxis(result.reshape(shape), front, axes)
