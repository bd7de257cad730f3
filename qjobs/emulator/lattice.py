"""Runs verbatim circuits on a lattice, where every qubit and edge has its own noise."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from qjobs.arrays import Array, Floats
from qjobs.devices import Chip
from qjobs.emulator.chip_noise import BlockNoise, ChipNoise
from qjobs.emulator.compiler import subcircuits_of
from qjobs.emulator.faults import Faults
from qjobs.emulator.qasm import Circuit, Step
from qjobs.emulator.small_blocks import Block, distributions, layout_of
from qjobs.emulator.wide_blocks import chain_positions, noisy_map
from qjobs.simulate import Simulator

_SMALL_QUBITS = 6  # Beyond this, the simulator's chains are smaller than whole states.
_BLOCKS_AT_ONCE = 256  # Keeps the states of four-qubit blocks within a core's cache.


class _Placed(NamedTuple):
    """A block, and where its outcomes go: the columns `labels` of `bits`."""

    block: Block
    steps: tuple[Step, ...]
    labels: tuple[int, ...]
    bits: Array


def run(
    executables: list[tuple[Circuit, Floats]],
    shots: int,
    chip: Chip,
    faults: Faults,
    rng: np.random.Generator,
) -> list[Array]:
    """The bits of each executable, (shots, measured qubits), from its circuit and its angles."""
    outcomes = [np.zeros((shots, circuit.width), np.uint8) for circuit, _ in executables]
    chip_noise = ChipNoise(chip, faults)
    # Those that are simulated together, and among them those that have the same layout.
    groups: defaultdict[Hashable, defaultdict[Hashable, list[_Placed]]]
    groups = defaultdict(lambda: defaultdict(list))
    for bits, (circuit, angles) in zip(outcomes, executables, strict=True):
        parts = subcircuits_of(circuit, by_first_use=True)
        noises = chip_noise.of_blocks([part.qubits for part in parts])
        for (labels, steps, columns), noise in zip(parts, noises, strict=True):
            layout = layout_of(len(labels), steps)
            key = layout.pairs if len(labels) <= _SMALL_QUBITS else (layout, id(noise))
            block = Block(layout, angles[columns], noise)
            groups[key][layout].append(_Placed(block, steps, labels, bits))
    for group in groups.values():
        members = [each for alike in group.values() for each in alike]
        sample = _sample_small if len(members[0].labels) <= _SMALL_QUBITS else _sample_wide
        for start in range(0, len(members), _BLOCKS_AT_ONCE):
            batch = members[start : start + _BLOCKS_AT_ONCE]
            for placed, drawn in zip(batch, sample(batch, shots, faults, rng), strict=True):
                placed.bits[:, placed.labels] = drawn
    pairs = zip(outcomes, executables, strict=True)
    return [bits[:, circuit.measured] for bits, (circuit, _) in pairs]


@lru_cache(maxsize=512)
def require_simulable(labels: tuple[int, ...], steps: tuple[Step, ...], chip: Chip) -> None:
    """Raise InputError if the simulator cannot hold this block."""
    [noise] = ChipNoise(chip, Faults()).of_blocks([labels])
    _simulator(steps, noise, np.zeros((1, sum(step.angles for step in steps))), Faults())


def _sample_small(
    batch: Sequence[_Placed], shots: int, faults: Faults, rng: np.random.Generator
) -> Array:
    """(blocks, shots, qubits)"""
    chances = distributions([placed.block for placed in batch], faults.over_rotation)
    qubits = len(batch[0].labels)
    kinds = np.arange(2**qubits, dtype=np.uint8)
    in_order = np.repeat(np.tile(kinds, len(batch)), rng.multinomial(shots, chances).ravel())
    drawn = rng.permuted(in_order.reshape(len(batch), shots), axis=1)
    return np.unpackbits(drawn[:, :, None], axis=2)[:, :, -qubits:]


def _sample_wide(
    batch: Sequence[_Placed], shots: int, faults: Faults, rng: np.random.Generator
) -> Array:
    """(blocks, shots, qubits), for blocks with the same gates and noise."""
    angles = np.array([placed.block.angles for placed in batch])
    simulator, positions = _simulator(batch[0].steps, batch[0].block.noise, angles, faults)
    drawn = simulator.sample(np.arange(len(batch)), "Z" * len(positions), shots, rng)
    return drawn[:, :, positions]


def _simulator(
    steps: tuple[Step, ...], noise: BlockNoise, angles: Floats, faults: Faults
) -> tuple[Simulator, list[int]]:
    positions = chain_positions(len(noise.one_qubit), steps)
    feature_map, model = noisy_map(steps, noise, positions, faults.over_rotation)
    # Even a map without angles has one input.
    inputs = np.pad(angles, ((0, 0), (0, feature_map.features - angles.shape[1])))
    return Simulator(feature_map, model, inputs, pairs=0), positions
