"""A whole kernel from every sample's entries against a few landmarks (the Nyström method).

With C the measured block and W its landmark rows, K ≈ C W⁻¹ Cᵀ. Inverting W's small eigenvalues
would amplify noise without bound, so each 1/λ becomes λ / (λ² + μ²), where μ is the size of
eigenvalue that shot noise alone gives.
"""

from dataclasses import dataclass

import numpy as np

from qjobs.arrays import Floats, Ints, State
from qjobs.errors import InputError
from qjobs.kernels.eigen import at_most_unit, kernel_from_factors
from qjobs.kernels.evidence import PairCounts
from qjobs.kernels.repair import Repair, fit_repair
from qjobs.kernels.repair.lowrank import shot_variances
from qjobs.text import counted

LEAST_DAMPING = 1e-9  # Damps rounding errors in an exact block.
# Chosen by trial: μ is at least this share of the most negative eigenvalue, and of the shot noise
# once the counts are repaired.
NEGATIVE_SHARE, REPAIRED_SHARE = 0.5, 0.25


@dataclass(frozen=True)
class Nystrom:
    """Completes rows measured against the landmarks.

    Attributes:
        repair: Applied to such rows first.
        projection: From those rows to features, shape (landmarks, features).
        features: Of the training samples, shape (samples, features).
    """

    repair: Repair
    projection: Floats
    features: Floats

    @property
    def description(self) -> str:
        return f"{counted(len(self.projection), 'landmark')}; {self.repair.description}"

    def apply(self, rows: PairCounts) -> Floats:
        """From counts of shape (k, landmarks) to the kernel against all training samples."""
        features = self.repair.apply(rows, np.arange(len(self.projection))) @ self.projection
        return at_most_unit(features) @ self.features.T

    def state(self) -> State:
        return {**vars(self), "repair": self.repair.state()}

    @classmethod
    def from_state(cls, state: State) -> "Nystrom":
        return cls(**{**state, "repair": Repair.from_state(state["repair"])})


def fit_landmarks(
    block: PairCounts,
    landmarks: Ints,
    *,
    qubits: int,
    repair: bool,
    survival: float | None = None,
    trust_diagonal: bool = False,
    inputs: int | None = None,
) -> tuple[Floats, Nystrom]:
    """Complete the training kernel from its columns at the landmarks.

    Args:
        block: Every training sample against the landmarks, shape (n, m).
        landmarks: The row of `block` that each column belongs to.
        qubits, survival, trust_diagonal, inputs: As for `fit_repair`.
        repair: Denoise the counts and undo their survival first. Gaps are filled either way.
    """
    inner, fitted = fit_repair(
        PairCounts(block.values[landmarks], block.shots[landmarks]),
        "auto" if repair else "complete",
        qubits=qubits,
        survival=survival,
        trust_diagonal=trust_diagonal,
        inputs=inputs,
    )
    columns = fitted.apply(block, np.arange(len(landmarks)))
    columns[landmarks] = inner
    unmeasured = np.flatnonzero(np.isnan(columns).any(axis=1))
    if unmeasured.size:
        raise InputError(
            f"Training sample {unmeasured[0]} was never measured against a landmark "
            f"({unmeasured.size} of {len(columns)} were not). Resume the run to measure them."
        )
    values, vectors = np.linalg.eigh(inner)
    noise = np.sqrt(shot_variances(block)[1] * len(landmarks)) / fitted.survival
    noise *= REPAIRED_SHARE if repair else 1
    damping = max(noise, -values[0] * NEGATIVE_SHARE, LEAST_DAMPING)
    values, vectors = values[values > 0], vectors[:, values > 0]
    projection = vectors * np.sqrt(values / (values**2 + damping**2))
    features = at_most_unit(columns @ projection)
    return kernel_from_factors(features), Nystrom(fitted, projection, features)
