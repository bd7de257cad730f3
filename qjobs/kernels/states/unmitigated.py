"""tr(ρρ′) of the states that the device made, with their noise left in.

On a few qubits this is linear inversion: the sum over Pauli strings of the product of two measured
means, over 2**qubits. That is unbiased if the bases show every string. The strings that they do
not show are taken from the fitted state, shrunk as the others are seen to be.

On more qubits the bases show almost no string, so each fitted state is mixed with its fitted noise.
"""

import numpy as np

from qjobs.arrays import Floats
from qjobs.kernels.evidence import Histograms
from qjobs.kernels.states.fitted import States
from qjobs.kernels.states.paulis import WINDOW, Correlations, expectations

INVERTED_QUBITS = 4  # The table from readings to strings has 24**qubits numbers.


def pauli_means(states: States, counts: Histograms) -> tuple[Floats, Floats]:
    """Each sample's mean of every Pauli string, (samples, 4**qubits), and their summed variance."""
    measured = Correlations.measure(counts, window=INVERTED_QUBITS)
    means, is_shown = measured.means[:, 0], measured.shots[:, 0] > 0
    vectors = states.amplitudes
    fitted = expectations(vectors[:, :, None] * vectors[:, None].conj())
    shown = (fitted * is_shown)[:, 1:]  # Noise does not shrink the identity.
    shrink = np.vecdot(shown, means[:, 1:]) / np.vecdot(shown, shown).clip(1e-12)
    filled = np.where(is_shown, means, shrink.clip(0, 1)[:, None] * fitted)
    return filled, np.vecdot(is_shown, measured.variances[:, 0])


def mixed_overlaps(rows: States, columns: States, qubits: int) -> Floats:
    """The overlaps of fitted states that are each depolarised by their fitted noise."""
    # The noise is seen within windows. A deep circuit spreads an error over all of them, but in a
    # chain each window's worth of qubits suffers its own.
    windows = qubits / WINDOW if rows.amplitudes.ndim > 2 else 1
    kept = np.outer(1 - rows.depolarising, 1 - columns.depolarising) ** windows
    overlaps: Floats = kept * rows.overlaps(columns) + (1 - kept) * 0.5**qubits
    return overlaps
