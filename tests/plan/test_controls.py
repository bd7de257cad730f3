import numpy as np
import pytest
from qiskit import transpile
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, ReadoutError, depolarizing_error

from qjobs.devices import find_device
from qjobs.plan.controls import Canary, control_map, expected_wrong

CALIBRATION = find_device("forte-1").calibration


def wrong_on_aer(qubits, two_qubit_scale=1):
    rates, model = CALIBRATION.noise_parameters(), NoiseModel()
    model.add_all_qubit_quantum_error(depolarizing_error(rates["one_qubit"], 1), ["h"])
    two_qubit = depolarizing_error(rates["two_qubit"] * two_qubit_scale, 2)
    model.add_all_qubit_quantum_error(two_qubit, ["cx"])
    flip = rates["readout"]
    model.add_all_qubit_readout_error(ReadoutError([[1 - flip, flip], [flip, 1 - flip]]))
    circuit = control_map(qubits).to_qiskit()
    circuit.measure_all()
    simulator = AerSimulator(method="density_matrix", noise_model=model, seed_simulator=0)
    return 1 - simulator.run(circuit, shots=50_000).result().get_counts()["0" * qubits] / 50_000


@pytest.mark.parametrize("qubits", [2, 4, 7])
def test_the_predicted_rate_is_aers(qubits):
    assert expected_wrong(qubits, CALIBRATION) == pytest.approx(wrong_on_aer(qubits), rel=0.08)


def test_an_optimising_compiler_keeps_the_control():
    circuit = control_map(4).to_qiskit()
    circuit.measure_all()
    kept = transpile(circuit, basis_gates=["rx", "ry", "rz", "cx"], optimization_level=3)
    assert kept.count_ops()["cx"] == 6


def alarms(wrong_rates, shots):
    rng, expected = np.random.default_rng(0), expected_wrong(4, CALIBRATION)
    readings = (rng.binomial(shots, 1 - wrong, 9).astype(float) for wrong in wrong_rates)
    return np.mean([not Canary(right, np.full(9, shots), expected).passed for right in readings])


@pytest.mark.parametrize("shots", [100, 500])
def test_tripled_error_is_caught_and_drift_is_not(shots):
    usual, tripled = wrong_on_aer(4), wrong_on_aer(4, 3)
    assert alarms([tripled] * 1000, shots) >= 0.99
    assert alarms(usual * np.random.default_rng(1).lognormal(0, 0.2, 1000), shots) < 0.02


def test_one_bad_slot_is_named_and_levelled():
    canary = Canary(np.array([470.0] * 8 + [350]), np.full(9, 500.0), 0.06)
    assert not canary.passed
    assert "slot 8 (30%)" in canary.evidence()
    assert canary.slot_survival(1) == pytest.approx([1] * 8 + [350 / 470], abs=0.002)
