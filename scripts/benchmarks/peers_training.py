"""Times PennyLane's gradient of the marginal likelihood. Runs in the peers' environment.

python peers_training.py STEP.npz
"""

import json
import sys

import numpy
import pennylane as qml
from autograd import value_and_grad
from pennylane import numpy as np
from timing import best_of

QUBITS = 4


@qml.qnode(qml.device("default.qubit", wires=QUBITS), interface="autograd", diff_method="backprop")
def untied(angles):
    """Every row's state at once, by broadcasting."""
    for qubit in range(QUBITS):
        qml.H(qubit)
        qml.RZ(angles[:, qubit], qubit)
        qml.RY(angles[:, QUBITS + qubit], qubit)
    for qubit in range(QUBITS - 1):
        qml.CNOT([qubit, qubit + 1])
    for qubit in range(QUBITS):
        qml.RZ(angles[:, 2 * QUBITS + qubit], qubit)
    return qml.state()


def loss(weights, scores, targets, noise):
    states, rows = untied(np.dot(scores, weights)), len(scores)
    overlaps = np.dot(states, np.conj(states).T)
    matrix = np.real(overlaps * np.conj(overlaps)) + noise * numpy.eye(rows)
    amplitude = np.sum(targets * np.linalg.solve(matrix, targets)) / rows
    return (rows * np.log(2 * np.pi * np.e * amplitude) + np.linalg.slogdet(matrix)[1]) / 2


def main(path):
    given = dict(numpy.load(path))
    weights = given.pop("weights")
    seconds, (value, gradient) = best_of(30, lambda: value_and_grad(loss)(weights, **given))
    print(json.dumps({"seconds": seconds, "loss": float(value), "gradient": gradient.tolist()}))


if __name__ == "__main__":
    main(*sys.argv[1:])
