"""Puts a wide block, with each qubit's and edge's noise, into the terms of the simulator."""

import json
from itertools import count

import numpy as np

from qjobs.arrays import Floats
from qjobs.circuits import FeatureMap, Gate
from qjobs.emulator.chip_noise import FREE_GATES, BlockNoise, depolarising, waits_after
from qjobs.emulator.qasm import GATES, Step
from qjobs.simulate import Noise

# The simulator attaches noise to gates by name. These do nothing but carry it.
_WAITING, _FINISHED = ("u1", ("0",)), ("u3", ("0", "0", "0"))


def chain_positions(qubits: int, steps: tuple[Step, ...]) -> list[int]:
    """Each qubit's place in a line that keeps linked qubits close, which the simulator needs."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    linked = np.zeros((qubits, qubits))
    for a, b in {step.qubits for step in steps if len(step.qubits) == 2}:
        linked[a, b] = linked[b, a] = 1
    order = reverse_cuthill_mckee(csr_array(linked), symmetric_mode=True)
    return [int(position) for position in np.argsort(order)]


def noisy_map(
    steps: tuple[Step, ...], noise: BlockNoise, positions: list[int], over_rotation: float
) -> tuple[FeatureMap, Noise]:
    """The block with its qubits at `positions` and an input for each angle, and its noise."""
    inputs, waits = count(), waits_after(steps)
    gates = []
    errors: dict[tuple[str, tuple[int, ...]], Floats] = {}
    for place, step in enumerate(steps):
        name, *params = GATES[step.name]
        params += [f"x{next(inputs)}" for _ in range(step.angles)]
        if name == "cz" and over_rotation:
            name, params = "cp", [repr(np.pi + over_rotation)]
        on = tuple(positions[qubit] for qubit in step.qubits)
        gates.append(Gate(name, on, tuple(params)))
        if len(on) == 2:
            struck = np.kron(*noise.struck[list(step.qubits)])
            errors[name, on] = struck @ depolarising(noise.two_qubit[step.qubits], 2)
            for qubit in step.qubits:
                layers, is_last = waits[place, qubit]
                carriers = [_WAITING] * layers + ([_FINISHED] if is_last else [])
                gates += [Gate(each, (positions[qubit],), zeros) for each, zeros in carriers]
        elif step.name not in FREE_GATES:
            errors[name, on] = depolarising(noise.one_qubit[step.qubits[0]], 1)
    for qubit, position in enumerate(positions):
        errors[_WAITING[0], (position,)] = noise.waiting[qubit]
        errors[_FINISHED[0], (position,)] = noise.finished[qubit]
        errors["readout", (position,)] = noise.confusion[qubit]
    model = json.dumps([(name, on, matrix.tolist()) for (name, on), matrix in errors.items()])
    feature_map = FeatureMap(len(positions), max(next(inputs), 1), tuple(gates), "block")
    return feature_map, Noise(model=model)
