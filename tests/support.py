"""Small tables and quick settings that several test files share."""

import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import pandas as pd
from qiskit import QuantumCircuit
from qiskit.quantum_info import Statevector

import qjobs
from qjobs.backends.braket.backend import AWS_PACE
from qjobs.emulator import Faults

QUICK_PACE = replace(
    AWS_PACE, sends_per_second=200, first_delay=0.005, longest_delay=0.05, search_delays=(0.05, 0.1)
)
# The columns are the angles, and the rows keep their order.
RAW = {"target": "y", "reduce": "none", "scale": "none", "split": "ordered", "quiet": True}
PAID = RAW | {"backend": "forte-1", "name": "paid", "yes": True, "strategy": "pairs", "shots": 100}


def angle_table(rows, qubits=4, seed=0):
    angles = np.random.default_rng(seed).uniform(-1, 1, (rows, qubits))
    table = pd.DataFrame(angles, columns=[f"a{q}" for q in range(qubits)])
    return table.assign(y=np.sin(2 * angles[:, 0]) + angles[:, -1] + 3)


def untied_circuit(x):
    first, middle, last = np.reshape(x, (3, -1))
    circuit = QuantumCircuit(len(first))
    for qubit in range(len(first)):
        circuit.h(qubit)
        circuit.rz(first[qubit], qubit)
        circuit.ry(middle[qubit], qubit)
    for qubit in range(len(first) - 1):
        circuit.cx(qubit, qubit + 1)
    for qubit, angle in enumerate(last):
        circuit.rz(angle, qubit)
    return circuit


def suzuki_circuit(x):
    return untied_circuit(np.tile(x, 3))


def qiskit_kernel(rows, columns, circuit=suzuki_circuit):
    left, right = (
        np.array([Statevector(circuit(x)).data for x in each]) for each in (rows, columns)
    )
    return np.abs(left.conj() @ right.T) ** 2


def faults(**settings):
    return Faults(no_rate_limits=True, **settings)


def assert_balanced(braket):
    status = qjobs.open_run("paid").status()
    assert status.spent_usd == float(braket.bill())
    assert status.reserved_usd == 0
    return status


def rmse(a, b):
    return float(np.sqrt(np.nanmean((a - b) ** 2)))


def sql(folder, statement):
    with closing(sqlite3.connect(folder / "ledger.sqlite")) as db, db:
        return db.execute(statement).fetchall()


def files_of(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file()
    }
