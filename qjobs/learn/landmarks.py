"""A whole kernel from every sample's entries against a few landmarks (the Nyström method).

With C the measured block and W its landmark rows, K ≈ C (W + μ)⁻¹ Cᵀ. Without μ, noise in W's
small eigenvalues would be amplified without bound; μ is the value that best predicts each
landmark's column from the others.
"""

from dataclasses import dataclass

import numpy as np

from qjobs.arrays import Floats, Ints, State
from qjobs.learn.evidence import PairCounts
from qjobs.learn.repair import Repair, fit_repair
from qjobs.learn.repair_spectral import kernel_from_factors

RIDGES = np.logspace(-10, 1, 34)
RIDGE_ROWS = 1_000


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
        return f"{len(self.projection)} landmarks; {self.repair.description}"

    def apply(self, rows: PairCounts) -> Floats:
        """From counts of shape (k, landmarks) to the kernel against all training samples."""
        features = self.repair.apply(rows, np.arange(len(self.projection))) @ self.projection
        return _at_most_unit(features) @ self.features.T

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
) -> tuple[Floats, Nystrom]:
    """Complete the training kernel from its columns at the landmarks.

    Args:
        block: Every training sample against the landmarks, shape (n, m).
        landmarks: The row of `block` that each column belongs to.
        qubits, survival, trust_diagonal: As for `fit_repair`.
        repair: Denoise the counts and undo their shrinkage first. Gaps are filled either way.
    """
    inner, fitted = fit_repair(
        PairCounts(block.values[landmarks], block.shots[landmarks]),
        "auto" if repair else "complete",
        qubits=qubits,
        survival=survival,
        trust_diagonal=trust_diagonal,
    )
    columns = fitted.apply(block, np.arange(len(landmarks)))
    columns[landmarks] = inner
    values, vectors = np.linalg.eigh(inner)
    values = np.maximum(values, 0)
    ridge = _choose_ridge(values, vectors, np.delete(columns, landmarks, axis=0)[:RIDGE_ROWS])
    projection = vectors / np.sqrt(values + ridge)
    features = _at_most_unit(columns @ projection)
    return kernel_from_factors(features), Nystrom(fitted, projection, features)


def _choose_ridge(values: Floats, vectors: Floats, others: Floats) -> float:
    rotated = others @ vectors
    errors = [
        np.sum(((rotated / (values + r)) @ vectors.T / (vectors**2 @ (1 / (values + r)))) ** 2)
        for r in RIDGES
    ]
    return float(RIDGES[np.argmin(errors)])


def _at_most_unit(features: Floats) -> Floats:
    lengths: Floats = np.maximum(np.linalg.norm(features, axis=1), 1)
    return features / lengths[:, None]
