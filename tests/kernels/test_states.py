from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.quantum_info import (
    DensityMatrix,
    Statevector,
    random_density_matrix,
    random_statevector,
    random_unitary,
    state_fidelity,
)
from scipy.optimize import rosen, rosen_der

from qjobs.kernels.evidence import Histograms
from qjobs.kernels.states import States, fit_states
from qjobs.kernels.states.dense import leading_vectors
from qjobs.kernels.states.descent import minimise
from qjobs.kernels.states.unmitigated import INVERTED_QUBITS, mixed_overlaps, pauli_means
from qjobs.strategies.basis_design import design_bases
from tests.support import untied_circuit

# Dense, split at the middle cut, wide dense, and two chains.
SHAPES = [(1, ()), (2, ()), (4, ()), (4, (2, 2, 2)), (5, ()), (5, (2,) * 4), (7, (2,) * 6)]


def chain_states(qubits, count, spread=1.5):
    states = []
    for angles in np.random.default_rng(0).uniform(-spread, spread, (count, qubits)):
        circuit = QuantumCircuit(qubits)
        for q, angle in enumerate(angles):
            circuit.h(q)
            circuit.rz(angle, q)
            circuit.ry(angle, q)
        for q in range(qubits - 1):
            circuit.cx(q, q + 1)
        states.append(Statevector(circuit))
    return states


def fidelities(states):
    return np.array([[state_fidelity(a, b) for b in states] for a in states])


def chances(state, basis):
    turn = QuantumCircuit(len(basis))
    for q, axis in enumerate(basis):
        if axis == "Y":
            turn.sdg(q)
        if axis != "Z":
            turn.h(q)
    return state.evolve(turn).reverse_qargs().probabilities().clip(0)


def measure(states, bases=18, shots=None, spoil=lambda table: table):
    qubits = states[0].num_qubits
    bases = design_bases(qubits, min(bases, 3**qubits))
    table = spoil(np.array([[chances(state, basis) for basis in bases] for state in states]))
    if shots:
        table = np.random.default_rng(1).multinomial(shots, table / table.sum(2, keepdims=True))
    sample, basis, outcome = np.nonzero(table)
    bits = np.array(list(product((0, 1), repeat=qubits)), dtype=np.uint8)[outcome]
    count = table[sample, basis, outcome].astype(float)
    return Histograms(len(table), bases, sample, basis, bits, count, shots is None)


def rmse(fitted, states):
    return np.sqrt(np.mean((fitted.overlaps() - fidelities(states)) ** 2))


@pytest.mark.parametrize(("qubits", "bonds"), SHAPES)
def test_exact_counts_give_the_exact_kernel(qubits, bonds):
    states = [*chain_states(qubits, 5), Statevector.from_label("0" * qubits)]
    fitted = fit_states(measure(states), bonds=bonds)
    np.testing.assert_allclose(fitted.overlaps(), fidelities(states), atol=2e-6)


def test_random_states_are_found_without_a_useful_start():
    states = [random_statevector(16, seed) for seed in range(20)]
    assert rmse(fit_states(measure(states, bases=12)), states) < 1e-6


def untied(angles):
    return Statevector(untied_circuit(angles))


def count_strays(angles, bonds, **plan):
    """How many fits are far off, among 100 draws of each state's counts under depolarising."""
    states = [untied(row) for row in angles]
    size = states[0].dim
    counts = measure(states, spoil=lambda p: np.repeat(0.97 * p + 0.03 / size, 100, axis=0), **plan)
    intended = np.repeat([state.reverse_qargs().data for state in states], 100, axis=0)
    return np.sum(fit_states(counts, bonds=bonds).infidelities(intended) > 0.25)


# Learned on breast-cancer. Their one-qubit averages are near zero, and so make a poor start.
ENTANGLED = [
    [-0.7, -1.5, -1.3, -1.5, -1.4, -1.5, -1.5, -1.2, 0.0, -1.4, -0.2, -0.1],
    [-1.2, -1.5, -1.2, -1.4, -1.4, -1.4, -1.5, -1.4, 0.0, -1.5, -0.3, -0.7],
    [-1.5, -1.6, -1.6, -1.6, -1.5, -1.5, -1.5, -1.5, 0.0, -1.6, -0.3, 0.1],
    [1.6, 1.6, 1.6, 1.6, 1.6, 1.6, 1.6, 1.3, -0.1, 1.6, -0.1, 0.4],
]


@pytest.mark.parametrize("bonds", [(), (2, 2, 2)])
def test_very_entangled_states_do_not_end_in_a_local_optimum(bonds):
    assert count_strays(ENTANGLED, bonds, bases=12, shots=50) == 0


def test_six_bases_tell_very_entangled_states_apart():
    assert count_strays(ENTANGLED, (2, 2, 2), bases=6, shots=100) <= 8


def test_a_chain_may_have_unequal_bonds():
    states = [state.expand(state) for state in chain_states(3, 4)]
    assert rmse(fit_states(measure(states), bonds=(2, 2, 1, 2, 2)), states) < 1e-6


def test_depolarising_is_measured_and_drops_out():
    states = chain_states(3, 5)
    fitted = fit_states(measure(states, spoil=lambda table: 0.8 * table + 0.2 / 8))
    assert rmse(fitted, states) < 1e-6
    np.testing.assert_allclose(fitted.depolarising, 0.2, atol=1e-6)


@pytest.mark.parametrize("bonds", [(), (2,) * 4])
def test_each_samples_known_readout_error_drops_out(bonds):
    states, readout = chain_states(5, 3), np.array([0.03, 0.01, 0.03])
    differing = np.bitwise_count(np.arange(32)[:, None] ^ np.arange(32))
    flips = readout[:, None, None]
    counts = measure(
        states, spoil=lambda p: p @ (flips**differing * (1 - flips) ** (5 - differing))
    )
    assert rmse(fit_states(counts, bonds=bonds, readout=readout), states) < 1e-5
    assert rmse(fit_states(counts, bonds=bonds), states) > 1e-4


@pytest.mark.parametrize(("qubits", "bonds"), SHAPES[2:])
def test_shots_give_a_close_and_valid_kernel(qubits, bonds):
    states = chain_states(qubits, 12)
    fitted = fit_states(measure(states, bases=13, shots=100), bonds=bonds)
    kernel = fitted.overlaps()
    assert rmse(fitted, states) < 0.03
    assert np.array_equal(kernel, kernel.T)
    assert np.array_equal(kernel.diagonal(), np.ones(12))
    assert np.linalg.eigvalsh(kernel).min() > -1e-12


@pytest.mark.parametrize(("qubits", "bonds"), SHAPES[2:])
def test_a_fit_ignores_other_samples_and_the_order_of_records(qubits, bonds):
    counts = measure(chain_states(qubits, 6), bases=12, shots=100)
    own = np.random.default_rng(0).permutation(np.flatnonzero(counts.sample == 4))
    records = {name: getattr(counts, name)[own] for name in ("basis", "bits", "count")}
    alone = fit_states(replace(counts, samples=1, sample=0 * own, **records), bonds=bonds)
    together = fit_states(counts, bonds=bonds)
    np.testing.assert_allclose(
        alone.overlaps(together), together.take([4]).overlaps(together), atol=1e-10, rtol=0
    )


@pytest.mark.parametrize(("qubits", "bonds"), [(3, ()), (5, (2,) * 4)])
def test_infidelities_with_other_states_are_qiskits(qubits, bonds):
    states = chain_states(qubits, 6, spread=0.5)
    others = np.array([state.reverse_qargs().data for state in states[3:]])
    found = fit_states(measure(states[:3]), bonds=bonds).infidelities(others)
    np.testing.assert_allclose(found, 1 - fidelities(states).diagonal(3), atol=1e-5)


@pytest.mark.parametrize(("shots", "tolerance"), [(None, 1e-9), (20, 0.025)])
def test_complete_bases_give_the_overlaps_of_any_mixed_states_without_bias(shots, tolerance):
    mixed = [random_density_matrix(4, rank=2, seed=seed) for seed in range(2)]
    counts = measure(mixed * 100 if shots else mixed, shots=shots)
    means, variance = pauli_means(fit_states(counts), counts)
    overlap, purity = np.vecdot(means[::2], means[1::2]), (np.vecdot(means, means) - variance)[::2]
    truth = np.trace(mixed[0].data @ mixed[1].data).real
    assert overlap.mean() / 4 == pytest.approx(truth, abs=tolerance)
    assert purity.mean() / 4 == pytest.approx(mixed[0].purity().real, abs=tolerance)


@pytest.mark.parametrize("qubits", [4, 5])
def test_few_bases_give_the_overlaps_of_depolarised_states(qubits):
    pure, size = chain_states(qubits, 4, spread=0.5), 2**qubits
    mixed = [DensityMatrix(0.8 * DensityMatrix(s).data + 0.2 * np.eye(size) / size) for s in pure]
    counts = measure(mixed, bases=12)
    fitted = fit_states(counts)
    if qubits <= INVERTED_QUBITS:
        means, _ = pauli_means(fitted, counts)
        found = means @ means.T / size
    else:
        found = mixed_overlaps(fitted, fitted, qubits)
    truth = [[np.trace(a.data @ b.data).real for b in mixed] for a in mixed]
    np.testing.assert_allclose(found, truth, atol=1e-5)


@pytest.mark.parametrize("bonds", [(), (2,) * 4])
def test_stored_states_come_back_the_same(bonds):
    fitted = fit_states(measure(chain_states(5, 3), bases=9, shots=50), bonds=bonds)
    restored = States.from_state(fitted.state())
    assert np.array_equal(restored.overlaps(), fitted.overlaps())
    assert all(array.dtype == float for array in fitted.state().values())


@pytest.mark.parametrize(
    "values", [(0.8, 0.1, -0.2), (0.5, 0.45, 0), (0.5, 0.38, 0.38), (0.3, -0.6, 0)]
)
def test_powers_find_the_leading_eigenvector(values):
    turn = random_unitary(4, seed=0).data
    matrix = (turn * [*values, 0]) @ turn.conj().T
    (vector,), (is_close,) = leading_vectors(matrix[None], close=0.8)
    assert abs(np.vdot(turn[:, 0], vector)) == pytest.approx(1, abs=1e-6)
    assert is_close == (values[1] > 0.8 * values[0])


def test_descent_reaches_the_bottom_of_rosenbrocks_valley():
    start = np.random.default_rng(0).uniform(-1, 1, (5, 3))
    points, _ = minimise(lambda x, _: (rosen(x.T), rosen_der(x.T).T), start, np.full(5, 1e-18))
    np.testing.assert_allclose(points, 1, atol=1e-6)
