"""Times Qulacs and Aer on deep circuits. Runs in the peers' environment, without qjobs.

python peers_deep.py CIRCUIT.qpy ANGLES.npy

Each way of running the circuit is tried on a few samples, and the fastest computes the kernel.
"""

import json
import sys
from functools import partial
from pathlib import Path

import numpy as np
import qulacs
from qiskit import qpy
from qiskit_aer import AerSimulator
from qulacs.circuit import QuantumCircuitOptimizer
from scipy.linalg.blas import zherk
from sympy import lambdify
from timing import best_of

TRIAL_AMPLITUDES = 2**18
# Qulacs's RZ kernel is faster than its U1, and differs only by a global phase.
GATES = {"h": "H", "sx": "sqrtX", "sxdg": "sqrtXdag", "cx": "CNOT", "cz": "CZ"}
GATES |= {"rx": "RotX", "ry": "RotY", "rz": "RotZ", "p": "RotZ"}


def qulacs_ways(circuit):
    symbols = [parameter.sympify() for parameter in circuit.parameters]
    formulas = lambdify(symbols, [value.sympify() for step in circuit for value in step.params])
    steps = [
        (f"add_{GATES[s.name]}_gate", [circuit.find_bit(q).index for q in s.qubits], len(s.params))
        for s in circuit
    ]

    def states(angles, optimize):
        state = qulacs.QuantumState(circuit.num_qubits)
        vectors = np.empty((len(angles), 2**circuit.num_qubits), complex)
        for vector, values in zip(vectors, np.transpose(formulas(*angles.T)).tolist(), strict=True):
            bound, upcoming = qulacs.QuantumCircuit(circuit.num_qubits), iter(values)
            for adder, wires, params in steps:
                getattr(bound, adder)(*wires, *(next(upcoming) for _ in range(params)))
            optimize(bound)
            state.set_zero_state()
            bound.update_quantum_state(state)
            vector[:] = state.get_vector()
        return vectors

    optimizer = QuantumCircuitOptimizer()
    return {
        "Qulacs": partial(states, optimize=lambda bound: None),
        "Qulacs, gates merged": partial(states, optimize=optimizer.optimize_light),
    }


def aer_ways(circuit):
    saving, simulator = circuit.copy(), AerSimulator(method="statevector")
    saving.save_statevector()

    def states(angles, **options):
        binds = [dict(zip(circuit.parameters, angles.T.tolist(), strict=True))]
        result = simulator.run(saving, parameter_binds=binds, shots=1, **options).result()
        return np.array([result.data(row)["statevector"].data for row in range(len(angles))])

    return {
        "Aer": states,
        "Aer, samples in parallel": partial(states, max_parallel_experiments=0, fusion_threshold=1),
    }


def kernel(states, angles):
    """The upper triangle."""
    return np.abs(zherk(1, states(angles).T, trans=2)) ** 2


def main(circuit_path, angles_path):
    with Path(circuit_path).open("rb") as file:
        (circuit,) = qpy.load(file)
    angles, ways = np.load(angles_path), qulacs_ways(circuit) | aer_ways(circuit)
    few = angles[: max(2, TRIAL_AMPLITUDES >> circuit.num_qubits)]
    trials = {name: best_of(1, partial(kernel, states, few)) for name, states in ways.items()}
    fastest = min(trials, key=lambda name: trials[name][0])
    seconds, _ = best_of(1, partial(kernel, ways[fastest], angles))
    entries = [float(matrix[0, 1]) for _, matrix in trials.values()]
    print(json.dumps({"fastest": fastest, "seconds": seconds, "entries": entries}))


if __name__ == "__main__":
    main(*sys.argv[1:])
