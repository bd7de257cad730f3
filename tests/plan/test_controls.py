from dataclasses import replace

import numpy as np
import pytest
from qiskit import qasm2, qasm3, transpile
from qiskit.quantum_info import Statevector
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, depolarizing_error, thermal_relaxation_error

from qjobs.backends.braket.programs import Programs
from qjobs.devices import find_device
from qjobs.orders.batches import Batch
from qjobs.orders.blocks import Blocks
from qjobs.orders.controls import Canary, control_map, expected_wrong

CALIBRATION = find_device("forte-1").calibration
# Qubits in a block, and blocks side by side.
SHAPES = [(2, 1), (3, 1), (4, 1), (5, 1), (12, 1), (2, 18), (4, 9)]


def as_sent(qubits, pack=1, device="forte-1"):
    """The program that Braket gets, as Qiskit reads it."""
    blocks = Blocks.for_device(control_map(qubits), replace(find_device(device), chip=None))
    batch = Batch("c-0", "controls", np.arange(pack), np.zeros(pack, int), 100, pack)
    (source,) = Programs(blocks, np.zeros((0, 0)), ()).sources(batch)
    return qasm3.loads(source.replace("cnot", "cx").replace(";", '; include "stdgates.inc";', 1))


def wrong_on_aer(qubits, two_qubit_scale=1, calibration=CALIBRATION):
    rates, model = calibration.noise_parameters(), NoiseModel()
    short, long = (
        thermal_relaxation_error(rates["t1"], rates["t2"], rates[f"{width}_qubit_seconds"])
        for width in ("one", "two")
    )
    one_qubit = depolarizing_error(rates["one_qubit"], 1).compose(short)
    two_qubit = depolarizing_error(rates["two_qubit"] * two_qubit_scale, 2)
    model.add_all_qubit_quantum_error(one_qubit, ["h", "ry"])
    model.add_all_qubit_quantum_error(two_qubit.compose(long.tensor(long)), ["cx"])
    circuit = as_sent(qubits).remove_final_measurements(inplace=False)
    circuit.save_probabilities()
    result = AerSimulator(method="density_matrix", noise_model=model).run(circuit).result()
    ones, flip = np.bitwise_count(np.arange(2**qubits)), rates["readout"]
    return 1 - result.data()["probabilities"] @ (flip**ones * (1 - flip) ** (qubits - ones))


@pytest.mark.parametrize("device", ["forte-1", "garnet"])
@pytest.mark.parametrize("qubits", [1, 2, 3, 4, 5, 8, 13])
def test_a_control_reads_all_zeros(qubits, device):
    circuit = as_sent(qubits, device=device).remove_final_measurements(inplace=False)
    assert Statevector(circuit).probabilities()[0] == pytest.approx(1, abs=1e-12)


@pytest.mark.parametrize("device", ["forte-1", "forte-enterprise-1"])
@pytest.mark.parametrize("qubits", [2, 3, 4, 7])
def test_the_predicted_rate_is_aers(qubits, device):
    calibration = find_device(device).calibration
    measured = wrong_on_aer(qubits, calibration=calibration)
    assert expected_wrong(qubits, calibration) == pytest.approx(measured, rel=0.02)


@pytest.mark.parametrize("entangler", ["cx", "rzz"])  # IonQ's own gate is a zz of any angle.
@pytest.mark.parametrize(("qubits", "pack"), SHAPES)
def test_qiskit_cannot_shorten_a_control(qubits, pack, entangler):
    basis = ["rx", "ry", "rz", entangler]
    kept = transpile(as_sent(qubits, pack), basis_gates=basis, optimization_level=3)
    assert kept.count_ops()[entangler] == 2 * (qubits - 1) * pack


@pytest.mark.parametrize("entangler", ["CX", "TK2"])
@pytest.mark.parametrize(("qubits", "pack"), SHAPES)
def test_tket_cannot_shorten_a_control(qubits, pack, entangler):
    tket = pytest.importorskip("pytket")
    from pytket import passes
    from pytket.qasm import circuit_from_qasm_str

    circuit = circuit_from_qasm_str(qasm2.dumps(as_sent(qubits, pack)), maxwidth=36)
    # The optimising steps of pytket-braket's default pass.
    passes.FullPeepholeOptimise(target_2qb_gate=getattr(tket.OpType, entangler)).apply(circuit)
    if entangler == "TK2":
        passes.NormaliseTK2().apply(circuit)
        passes.DecomposeTK2(ZZPhase_fidelity=lambda angle: 1.0).apply(circuit)
    else:
        passes.CliffordSimp(False).apply(circuit)
        passes.SynthesiseTket().apply(circuit)
    assert circuit.n_2qb_gates() == 2 * (qubits - 1) * pack


def alarms(wrong_rates, shots):
    rng, expected = np.random.default_rng(0), expected_wrong(4, CALIBRATION)
    readings = (rng.binomial(shots, 1 - wrong, 9).astype(float) for wrong in wrong_rates)
    return np.mean([not Canary(right, np.full(9, shots), expected).passed for right in readings])


@pytest.mark.parametrize("shots", [100, 500])
def test_tripled_error_is_caught_and_drift_is_not(shots):
    usual, tripled = wrong_on_aer(4), wrong_on_aer(4, 3)
    assert alarms([tripled] * 1000, shots) >= 0.99
    assert alarms(usual * np.random.default_rng(1).lognormal(0, 0.2, 1000), shots) < 0.02


def test_one_bad_slot_is_named():
    canary = Canary(np.array([470.0] * 8 + [350]), np.full(9, 500.0), 0.06)
    assert not canary.passed
    assert "slot 8 (30%)" in canary.evidence()
