"""Pauli correlations within windows of three neighbouring qubits.

However wide the state, a hundred shots measure these well. They show where a fitted state
disagrees with the counts, even when no outcome of the whole register is seen twice.
"""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from qjobs.arrays import Array, Floats, Ints
from qjobs.circuits.gates import PAULIS
from qjobs.kernels.evidence import Histograms

WINDOW = 3  # Each further qubit would leave a third of the shots for its correlations.
# A good fit's excess seldom passes this share of its shot noise, plus rounding. Chosen by trial.
_CHANCE_SHARE, _ROUNDING = 0.5, 1e-10

# BRAS[axis, bit] is the conjugate of the eigenvector of X, Y or Z that reads as `bit`.
BRAS = np.array([[[1, 1], [1, -1]], [[1, -1j], [1, 1j]], [[2**0.5, 0], [0, 2**0.5]]]) / 2**0.5

# What a reading, 2 * axis + bit, says of I, X, Y and Z; 0 where it says nothing.
_SIGNS = np.column_stack([np.ones(6), np.kron(np.eye(3), [[1], [-1]])])


def axes_of(bases: tuple[str, ...]) -> Array:
    """Return 0, 1 and 2 for X, Y and Z, shape (bases, qubits)."""
    return np.array([["XYZ".index(axis) for axis in basis] for basis in bases], dtype=np.uint8)


def readings_of(histograms: Histograms) -> Array:
    """Return 2 * axis + bit for each record and qubit."""
    readings: Array = 2 * axes_of(histograms.bases)[histograms.basis] + histograms.bits
    return readings


def as_number(digits: Array, base: int) -> Ints:
    """Read each row as one number, the most significant digit first."""
    number = np.zeros(len(digits), dtype=np.int64)
    for column in digits.T:
        number = number * base + column
    return number


def expectations(matrices: Array) -> Floats:
    """Return each Pauli string's mean in density matrices (..., d, d), shape (..., d * d)."""
    paulis = reduce(np.kron, [PAULIS] * (matrices.shape[-1].bit_length() - 1))
    flat = matrices.reshape(*matrices.shape[:-2], -1)
    means: Floats = (flat @ paulis.reshape(len(paulis), -1).conj().T).real
    return means


@dataclass(frozen=True)
class Correlations:
    """Measured Pauli expectations, each of shape (samples, windows, 4**width).

    Attributes:
        means: The average sign; 0 where no basis shows it.
        shots: The shots behind each mean.
        variances: The shot noise of each mean.
    """

    means: Floats
    shots: Floats
    variances: Floats

    @classmethod
    def measure(cls, histograms: Histograms, window: int = WINDOW) -> "Correlations":
        """Pool every basis that shows each correlation."""
        readings = readings_of(histograms)
        width = min(window, readings.shape[1])
        cells = histograms.sample.astype(np.int64) * 6**width
        tallies: Array = np.stack(
            [
                np.bincount(
                    cells + as_number(readings[:, first : first + width], 6),
                    histograms.count,
                    histograms.samples * 6**width,
                ).reshape(histograms.samples, -1)
                for first in range(readings.shape[1] - width + 1)
            ],
            axis=1,
        )
        signs = reduce(np.kron, [_SIGNS] * width)
        shots = tallies @ np.abs(signs)
        means = tallies @ signs / shots.clip(1e-12)
        if histograms.exact:
            return cls(means, shots, np.zeros_like(means))
        return cls(means, shots, np.where(shots > 1, (1 - means**2) / (shots - 1).clip(1), 1))

    def chance(self) -> Floats:
        """Return, for each sample, an excess that shot noise seldom gives a good fit."""
        shots, variances = self.shots[:, :, 1:], self.variances[:, :, 1:]
        noise: Floats = (shots * variances).sum((1, 2)) / shots.sum((1, 2))
        return _CHANCE_SHARE * noise + _ROUNDING

    def compare(self, matrices: Array, samples: Ints) -> tuple[Floats, Floats]:
        """Compare the `samples` with fitted windows, shape (len(samples), windows, d, d).

        Returns:
            Each sample's survival: the slope of its measured correlations on the fitted ones.
            And, allowing for that, each window's mean squared difference in excess of shot noise.
        """
        fitted = expectations(matrices)[..., 1:]  # All but the identity.
        means, shots, variances = (
            array[samples, :, 1:] for array in (self.means, self.shots, self.variances)
        )
        power = (shots * fitted**2).sum((1, 2)).clip(1e-12)
        survival = (shots * means * fitted).sum((1, 2)) / power
        squares = (means - survival[:, None, None] * fitted) ** 2 - variances
        return survival, (shots * squares).sum(axis=2) / shots.sum(axis=2)
