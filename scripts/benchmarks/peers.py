"""Times the exact-kernel peers on one circuit. Runs in the peers' environment, without qjobs.

python peers.py CIRCUIT.qpy ANGLES.npy
"""

import json
import sys
from pathlib import Path

import numpy as np
import pennylane as qml
from qiskit import qpy
from qiskit_machine_learning.kernels import FidelityStatevectorKernel
from squlearn import Executor
from squlearn.encoding_circuit import QiskitEncodingCircuit
from squlearn.kernel import FidelityKernel
from sympy import lambdify
from timing import best_of

GATES = {"h": qml.H, "rx": qml.RX, "ry": qml.RY, "rz": qml.RZ, "p": qml.PhaseShift, "cx": qml.CNOT}


def pennylane_kernel(circuit):
    symbols = [parameter.sympify() for parameter in circuit.parameters]
    steps = [
        (
            GATES[step.name],
            [lambdify(symbols, value.sympify()) for value in step.params],
            [circuit.find_bit(qubit).index for qubit in step.qubits],
        )
        for step in circuit.data
    ]

    @qml.qnode(qml.device("default.qubit", wires=circuit.num_qubits))
    def states(columns):
        for gate, formulas, wires in steps:
            gate(*(formula(*columns) for formula in formulas), wires=wires)
        return qml.state()

    def evaluate(angles):
        vectors = states(angles.T)
        return np.abs(vectors @ vectors.conj().T) ** 2

    return evaluate


def main(circuit_path, angles_path):
    with Path(circuit_path).open("rb") as file:
        (circuit,) = qpy.load(file)
    angles = np.load(angles_path)
    encoding = QiskitEncodingCircuit(circuit, feature_label="x")
    # Each peer, the samples that it is given, and its repeats. Caches make a repeat unfair.
    peers = {
        "PennyLane": (pennylane_kernel(circuit), len(angles), 5 if circuit.num_qubits < 12 else 2),
        "sQUlearn": (FidelityKernel(encoding, Executor("qulacs")).evaluate, 1000, 1),
        "FidelityStatevectorKernel": (
            FidelityStatevectorKernel(feature_map=circuit, enforce_psd=False).evaluate,
            500,
            1,
        ),
    }
    found = {}
    for name, (evaluate, samples, repeats) in peers.items():
        seconds, matrix = best_of(repeats, lambda f=evaluate, n=samples: f(angles[:n]))
        found[name] = {"rate": samples**2 / seconds, "entry": float(matrix[3, 7])}
    print(json.dumps(found))


if __name__ == "__main__":
    main(*sys.argv[1:])
