"""Readout errors that differ by cell, by qubit and by direction."""

from dataclasses import replace
from functools import reduce

import numpy as np
import pytest
from qiskit.quantum_info import Pauli

from qjobs.kernels.projected import bloch_vectors
from qjobs.kernels.states import fit_states
from qjobs.kernels.states.paulis import axes_of
from qjobs.strategies.basis_design import design_bases
from tests.kernels.test_states import chain_states, measure, rmse


def misread(states, bases=12, shots=None, by_axis=False):
    """Counts, each cell of which went through a confusion matrix of its own."""
    qubits = states[0].num_qubits
    axes = axes_of(design_bases(qubits, min(bases, 3**qubits)))
    chances = np.random.default_rng(2).uniform(0, [0.04, 0.16], (len(states), *axes.shape, 2))
    if by_axis:
        chances = chances[:, axes, np.arange(qubits)]

    def spoil(table):
        for cell in np.ndindex(table.shape[:2]):
            flips = [[[1 - zero, one], [zero, 1 - one]] for zero, one in chances[cell]]
            table[cell] = reduce(np.kron, flips) @ table[cell]
        return table

    return replace(measure(states, bases, shots, spoil), misreads=chances)


@pytest.mark.parametrize(
    ("qubits", "bonds"), [(1, ()), (3, ()), (4, (2, 2, 2)), (5, ()), (5, (2,) * 4)]
)
def test_the_fit_undoes_them(qubits, bonds):
    states = chain_states(qubits, 4)
    counts = misread(states, 18, by_axis=len(bonds) > 3)
    assert rmse(fit_states(counts, bonds=bonds), states) < 1e-4
    even = fit_states(replace(counts, misreads=None), bonds=bonds, readout=0.05)
    assert rmse(even, states) > 0.005


def test_a_chain_pools_those_of_one_axis():
    states = chain_states(5, 6)
    counts = misread(states, 18)
    even = fit_states(replace(counts, misreads=None), bonds=(2,) * 4, readout=0.05)
    assert rmse(fit_states(counts, bonds=(2,) * 4), states) < rmse(even, states) / 3


@pytest.mark.parametrize(("qubits", "bonds"), [(4, (2, 2, 2)), (5, (2,) * 4)])
def test_a_sample_is_fitted_as_it_would_be_alone(qubits, bonds):
    counts = misread(chain_states(qubits, 5), shots=200)
    own = counts.sample == 3
    records = {name: getattr(counts, name)[own] for name in ("basis", "bits", "count")}
    alone = replace(
        counts, samples=1, sample=counts.sample[own] * 0, misreads=counts.misreads[3:4], **records
    )
    together, apart = (fit_states(each, bonds=bonds).amplitudes for each in (counts, alone))
    assert np.array_equal(together[3], apart[0])


def test_bloch_vectors_undo_them():
    states = chain_states(3, 4)
    exact = [
        [[state.expectation_value(Pauli(axis), [q]).real for axis in "XYZ"] for q in range(3)]
        for state in states
    ]
    np.testing.assert_allclose(bloch_vectors(misread(states).marginals()), exact, atol=1e-12)
