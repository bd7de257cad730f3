import numpy as np
import pytest
from qiskit.quantum_info import Pauli, partial_trace, random_statevector

from qjobs.errors import InputError
from qjobs.kernels.evidence import Histograms
from qjobs.kernels.projected import Projected, bloch_vectors, squared_distances

STATES = [random_statevector(4, seed=seed) for seed in range(3)]


def histograms(bases):
    """Exact outcome probabilities, from Qiskit's Pauli operators."""
    records = []
    for sample, state in enumerate(STATES):
        for index, basis in enumerate(bases):
            for bits in np.ndindex(2, 2):
                first, second = (
                    (np.eye(2) + (-1) ** bit * Pauli(axis).to_matrix()) / 2
                    for bit, axis in zip(bits, basis, strict=True)
                )
                chance = np.vdot(state.data, np.kron(second, first) @ state.data).real
                records.append((sample, index, bits, chance))
    sample, basis, bits, count = map(np.array, zip(*records, strict=True))
    return Histograms(3, bases, sample, basis, bits.astype(np.uint8), count, True).marginals()


@pytest.mark.parametrize("bases", [("XX", "YY", "ZZ"), ("XY", "YZ", "ZX", "XX")])
def test_distances_match_qiskits_reduced_states(bases):
    reduced = np.array([[partial_trace(state, [1 - q]).data for q in (0, 1)] for state in STATES])
    expected = (np.abs(reduced[:, None] - reduced) ** 2).sum(axis=(2, 3, 4))
    vectors = bloch_vectors(histograms(bases))
    np.testing.assert_allclose(squared_distances(vectors, vectors), expected, atol=1e-12)


def test_a_missing_axis_is_refused():
    with pytest.raises(InputError, match="no Y counts on qubit 1"):
        bloch_vectors(histograms(("XX", "YX", "ZZ")))


def test_gamma_grid_follows_the_scale_of_the_distances():
    assert Projected().gamma_grid(np.full((2, 2), 0.01)) == (10, 30, 100, 300, 1000)
    assert np.isfinite(Projected().gamma_grid(np.zeros((2, 2)))).all()
