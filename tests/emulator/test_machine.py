"""Outcomes against Braket's local simulator and Qiskit's density matrices."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from braket.circuits import Circuit
from braket.circuits.serialization import IRType
from braket.devices import LocalSimulator
from qiskit import QuantumCircuit
from qiskit.circuit.library import RXGate
from qiskit.quantum_info import DensityMatrix
from qiskit_aer.noise import depolarizing_error, pauli_error, thermal_relaxation_error
from scipy.stats import chisquare

from qjobs.devices import find_device
from qjobs.emulator import Faults, machine
from qjobs.emulator.qasm import GATES, angle_values, read_source

FORTE = find_device("forte-1")
NOISELESS = replace(FORTE, calibration=None)
SHOTS = 100_000


def run(source, device, faults="", shots=SHOTS):
    circuit, expressions = read_source(source)
    executable = (circuit, angle_values(expressions, {})[0])
    rng = np.random.default_rng(0)
    return machine.run([executable], shots, device, Faults.parse(faults), rng)[0]


def fit(bits, probabilities):
    """The p-value of the bits under probabilities whose first qubit is the most significant."""
    width = bits.shape[1]
    counts = np.bincount(bits @ 2 ** np.arange(width)[::-1], minlength=2**width)
    return chisquare(counts, probabilities / probabilities.sum() * len(bits)).pvalue


@pytest.mark.parametrize("name", GATES)
def test_each_gate_acts_as_in_brakets_simulator(name):
    circuit = Circuit().ry(0, 0.7).rz(0, 0.4).rx(1, 1.9).rz(1, 2.2).ry(2, 0.9)
    qubits = (2, 0) if name[0] == "c" or name in ("swap", "iswap", "xx", "yy", "zz") else (0,)
    has_angle = name in ("xx", "yy", "zz") or name.startswith(("r", "gpi", "phase", "cphase"))
    angles = [0.8, 0.3] if name == "prx" else [0.8] * has_angle
    getattr(circuit, name)(*qubits, *angles).rx(0, 0.5).ry(0, 0.6).rx(2, 1.1)
    bits = run(circuit.to_ir(IRType.OPENQASM).source, NOISELESS)
    assert fit(bits, LocalSimulator().run(circuit.probability()).result().values[0]) > 1e-4


def layers(qubits):
    first = [(name, (q,), angle) for q in qubits for name, angle in (("ry", 1 + q), ("rz", 0.5))]
    chain = [("cnot", pair, None) for pair in pairwise(qubits)]
    return first + chain + [("rx", (q,), 0.9) for q in qubits]


def qasm(gates):
    return "".join(
        f"{name}{'' if angle is None else f'({angle})'} {', '.join(f'${q}' for q in qubits)};"
        for name, qubits, angle in gates
    )


def reference(gates, faults):
    """Forte's noise and the faults, channel by channel, on two blocks among five qubits."""
    figures, circuit = FORTE.calibration, QuantumCircuit(5)
    two_qubit = (1 - figures.two_qubit_fidelity) * faults.two_qubit_scale + faults.crosstalk
    for name, qubits, angle in gates:
        if name == "cnot":
            circuit.cx(*qubits)
            circuit.append(RXGate(faults.over_rotation).control(), qubits)
            circuit.append(depolarizing_error(two_qubit * 4 / 3, 2), qubits)
            if faults.bad_ion in qubits:
                circuit.append(depolarizing_error(faults.bad_ion_rate * 4 / 3, 1), [faults.bad_ion])
        else:
            if name == "rx":
                flip = faults.idle_dephasing
                circuit.append(pauli_error([("Z", flip), ("I", 1 - flip)]), qubits)
            getattr(circuit, name)(angle, *qubits)
            circuit.append(depolarizing_error((1 - figures.one_qubit_fidelity) * 2, 1), qubits)
        seconds = figures.two_qubit_seconds if name == "cnot" else figures.one_qubit_seconds
        for qubit in qubits:
            circuit.append(thermal_relaxation_error(figures.t1, figures.t2, seconds), [qubit])
    right = figures.readout_fidelity
    for qubit in range(5):
        circuit.append(pauli_error([("X", 1 - right), ("I", right)]), [qubit])
    return DensityMatrix(circuit).probabilities([4, 3, 2, 1, 0])


@pytest.mark.parametrize(
    "faults",
    [
        "two_qubit_scale=3",
        "crosstalk=0.03",
        "idle_dephasing=0.05",
        "over_rotation=0.1",
        "bad_ion=2,bad_ion_rate=0.05",
    ],
)
def test_interleaved_blocks_follow_the_noise_and_each_fault(faults):
    gates = layers([4, 2, 0]) + layers([1, 3])
    healthy, faulty = (run(qasm(gates), FORTE, each) for each in ("", faults))
    as_calibrated = reference(gates, Faults())
    assert fit(healthy, as_calibrated) > 1e-3
    assert fit(faulty, reference(gates, Faults.parse(faults))) > 1e-3
    assert fit(faulty, as_calibrated) < 1e-6


def mirrored(gates):
    return gates + [(name, qubits, angle and -angle) for name, qubits, angle in reversed(gates)]


@pytest.mark.parametrize("width", [4, 8, 12])
def test_a_cancelled_mirror_circuit_shows_only_readout_error(width):
    source = qasm(mirrored(layers(range(width))))
    kept, cancelled = (
        1 - run(source, FORTE, faults, 20_000).any(axis=1).mean()
        for faults in ("", "cancel_inverses")
    )
    assert cancelled == pytest.approx(FORTE.calibration.readout_fidelity**width, abs=0.005)
    # Each two-qubit gate fails 0.9% of the time, and most failures show.
    assert 0.99 ** (2 * width) < kept / cancelled < 0.996 ** (2 * width)


def test_cancelling_keeps_gates_that_another_gate_separates():
    source = "h $0; cnot $0, $1; h $0; s $1; si $1; cnot $1, $0; cnot $0, $1; rx(1) $1; rx(1) $1;"
    plain, compiled = (run(source, NOISELESS, faults, 500) for faults in ("", "cancel_inverses"))
    assert np.array_equal(plain, compiled)


def test_bits_follow_the_measurements_and_idle_qubits_read_zero():
    head = "OPENQASM 3; // A comment.\nbit[3] b; qubit[3] q; rx((1 + 1)*pi/2) q[0];"
    assert run(head + "b[1] = measure q[0]; b[0] = measure q[2];", NOISELESS, "", 1).tolist() == [
        [1, 0]
    ]
    assert run(head + "b = measure q;", NOISELESS, "", 1).tolist() == [[1, 0, 0]]
    assert run(head, NOISELESS, "", 1).tolist() == [[1]]
