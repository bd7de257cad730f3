"""Runs a task's circuits with the device's noise and any physical faults.

Independent blocks are simulated apart, so nine blocks of four qubits cost nine small problems.
Blocks that differ only in their angles are the samples of one feature map with an input for each
angle, and are simulated together.

Verbatim circuits on a lattice go to `lattice`. Otherwise the noise is the same on every qubit.
Faults that strike one place (a bad ion, a waiting qubit) are then kicks: Pauli gates drawn for
each shot and fed in as further inputs.
"""

import math
from collections import defaultdict
from functools import lru_cache
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from qjobs.arrays import Array, Floats
from qjobs.circuits import FeatureMap, Gate
from qjobs.devices import Device
from qjobs.emulator import lattice
from qjobs.emulator.compiler import Subcircuit, connected, subcircuits_of, without_inverses
from qjobs.emulator.faults import Faults
from qjobs.emulator.qasm import GATES, Circuit, Step
from qjobs.errors import InputError
from qjobs.simulate import Noise, Simulator
from qjobs.simulate.engine import STATE_BYTES

# The angles of Qiskit's u gate that make I, X, Y and Z.
_PAULI_ANGLES = np.pi * np.array([[0, 0, 0], [1, 0, 1], [1, 0.5, 0.5], [0, 0, 1]])
_ROWS_AT_ONCE = 512  # The simulator's largest batch.
# Up to this many qubits, even a dense noisy state fits: 4**qubits numbers of 8 bytes.
_ALWAYS_SIMULABLE = int(math.log2(STATE_BYTES / 8) / 2)


class BoundCircuit(NamedTuple):
    """A circuit, and the angles of each of its executables, (executables, angles)."""

    circuit: Circuit
    angles: Floats


class _Shape(NamedTuple):
    """What blocks must share to be simulated together."""

    qubits: int
    steps: tuple[Step, ...]
    neighbours: int = 0  # Other blocks with two-qubit gates, when there is crosstalk.
    bad_qubit: int | None = None


def run(
    executables: list[tuple[Circuit, Floats]],
    shots: int,
    device: Device,
    faults: Faults,
    rng: np.random.Generator,
) -> list[Array]:
    """The bits of each executable, (shots, measured qubits), from its circuit and its angles."""
    if device.chip is None:
        return _run_evenly(executables, shots, device, faults, rng)
    verbatim = [each for each in executables if each[0].is_verbatim]
    compiled = [each for each in executables if not each[0].is_verbatim]
    pinned = iter(lattice.run(verbatim, shots, device.chip, faults, rng))
    others = iter(_run_evenly(compiled, shots, device, faults, rng))
    return [next(pinned if circuit.is_verbatim else others) for circuit, _ in executables]


def _run_evenly(
    executables: list[tuple[Circuit, Floats]],
    shots: int,
    device: Device,
    faults: Faults,
    rng: np.random.Generator,
) -> list[Array]:
    """The same, with the device's typical noise on every qubit."""
    outcomes = [np.zeros((shots, circuit.width), np.uint8) for circuit, _ in executables]
    alike: defaultdict[_Shape, list[tuple[Array, Subcircuit, Floats]]] = defaultdict(list)
    for bits, (circuit, angles) in zip(outcomes, executables, strict=True):
        if faults.cancel_inverses and not circuit.is_verbatim:
            circuit, angles = without_inverses(circuit, angles)
        blocks = subcircuits_of(circuit)
        neighbours = sum(len(block.qubits) > 1 for block in blocks) - 1 if faults.crosstalk else 0
        for block in blocks:
            bad = block.qubits.index(faults.bad_ion) if faults.bad_ion in block.qubits else None
            shape = _Shape(len(block.qubits), block.steps, max(neighbours, 0), bad)
            alike[shape].append((bits, block, angles[block.angle_columns]))
    for shape, members in alike.items():
        rows = np.array([angles for _, _, angles in members])
        drawn = _sample(shape, rows, shots, device, faults, rng)
        for (bits, block, _), block_bits in zip(members, drawn, strict=True):
            bits[:, block.qubits] = block_bits
    pairs = zip(outcomes, executables, strict=True)
    return [bits[:, circuit.measured] for bits, (circuit, _) in pairs]


def require_simulable(circuit: Circuit, device: Device) -> None:
    """Refuse now, before it is billed, a circuit that could not be run later."""
    if max(map(len, connected(circuit.links).values()), default=1) > _ALWAYS_SIMULABLE:
        chip = device.chip if circuit.is_verbatim else None
        for qubits, steps, _ in subcircuits_of(circuit, by_first_use=chip is not None):
            if len(qubits) <= _ALWAYS_SIMULABLE:
                continue
            try:
                if chip:
                    lattice.require_simulable(qubits, steps, chip)
                else:
                    _require_simulable(_Shape(len(qubits), steps), device)
            except InputError as error:
                raise InputError(
                    f"The emulator cannot run a block of {len(qubits)} connected qubits: {error}"
                ) from error


@lru_cache(maxsize=512)
def _require_simulable(shape: _Shape, device: Device) -> None:
    feature_map, _ = _feature_map(shape, Faults())
    noise = _noise(device, Faults(), 0)
    Simulator(feature_map, noise, np.zeros((1, feature_map.features)), pairs=0)


def _sample(
    shape: _Shape,
    angles: Floats,
    shots: int,
    device: Device,
    faults: Faults,
    rng: np.random.Generator,
) -> Array:
    """Outcomes of one block for each row of angles, (rows, shots, qubits)."""
    feature_map, kicks = _feature_map(shape, faults)
    noise = _noise(device, faults, shape.neighbours)

    def draw(inputs: Floats, times: int) -> Array:
        # Even a map without angles has one input.
        inputs = np.pad(inputs, ((0, 0), (0, feature_map.features - inputs.shape[1])))
        simulator = Simulator(feature_map, noise, inputs, pairs=0)
        return simulator.sample(np.arange(len(inputs)), "Z" * shape.qubits, times, rng)

    if not kicks:
        starts = range(0, len(angles), _ROWS_AT_ONCE)
        return np.concatenate([draw(angles[at : at + _ROWS_AT_ONCE], shots) for at in starts])
    # Shots of one row that met the same kicks are one case, simulated once.
    rows = np.repeat(np.arange(len(angles)), shots)
    paulis = np.column_stack([rng.choice(4, len(rows), p=chances) for chances in kicks])
    table = np.column_stack([rows, paulis])
    order = np.lexsort(table.T)
    changes = np.flatnonzero(np.diff(table[order], axis=0).any(axis=1))
    cases = sorted(np.split(order, changes + 1), key=len)
    bits = np.empty((len(rows), shape.qubits), np.uint8)
    for at in range(0, len(cases), _ROWS_AT_ONCE):
        batch = cases[at : at + _ROWS_AT_ONCE]
        firsts = [case[0] for case in batch]
        kick_angles = _PAULI_ANGLES[paulis[firsts]].reshape(len(batch), -1)
        drawn = draw(np.hstack([angles[rows[firsts]], kick_angles]), len(batch[-1]))
        for case, case_bits in zip(batch, drawn, strict=True):
            bits[case] = case_bits[: len(case)]
    return bits.reshape(len(angles), shots, shape.qubits)


def _feature_map(shape: _Shape, faults: Faults) -> tuple[FeatureMap, list[list[float]]]:
    """The block as a map, and the chances of I, X, Y and Z at each of its kicks.

    The map's inputs are the block's angles, and then three for each kick.
    """
    own_angles = sum(step.angles for step in shape.steps)
    angle_inputs, kick_inputs = count(), count(own_angles)
    gates: list[Gate] = []
    kicks: list[list[float]] = []

    def kick(qubit: int, x: float, y: float, z: float) -> None:
        gates.append(Gate("u", (qubit,), tuple(f"x{next(kick_inputs)}" for _ in range(3))))
        kicks.append([max(1 - x - y - z, 0), x, y, z])

    waits = _waits(shape.steps) if faults.idle_dephasing else {}
    for place, step in enumerate(shape.steps):
        name, *params = GATES[step.name]
        params += [f"x{next(angle_inputs)}" for _ in range(step.angles)]
        if name == "cx" and faults.over_rotation:
            # Turns the target about X by π and a little more, still as one noisy gate.
            name, params = "cu", [repr(np.pi + faults.over_rotation), "-pi/2", "pi/2", "pi/2"]
        gates.append(Gate(name, step.qubits, tuple(params)))
        for qubit in step.qubits:
            if qubit == shape.bad_qubit and len(step.qubits) == 2:
                kick(qubit, *[faults.bad_ion_rate / 3] * 3)
            if waits.get(qubit) == place:
                kick(qubit, 0, 0, faults.idle_dephasing)
    features = max(own_angles + 3 * len(kicks), 1)
    return FeatureMap(shape.qubits, features, tuple(gates), "block"), kicks


def _waits(steps: tuple[Step, ...]) -> dict[int, int]:
    """After which step each qubit waits: its last two-qubit gate, or else its last gate but one."""
    waits = {q: at for at, step in enumerate(steps) if len(step.qubits) == 2 for q in step.qubits}
    return waits or {0: len(steps) - 2}


def _noise(device: Device, faults: Faults, neighbours: int) -> Noise:
    rates: dict[str, Any] = device.calibration.noise_parameters() if device.calibration else {}
    crosstalk = faults.crosstalk * neighbours * 4 / 3  # From an infidelity to a depolarising rate.
    two_qubit = rates.get("two_qubit", 0) * faults.gate_scale * faults.two_qubit_scale
    rates["two_qubit"] = min(two_qubit + crosstalk, 1)
    rates["one_qubit"] = min(rates.get("one_qubit", 0) * faults.gate_scale, 1)
    rates["readout"] = min(rates.get("readout", 0) * faults.readout_scale, 0.5)
    return Noise(**rates)
