"""Whether a quantum kernel could differ from a classical one at all, whatever the targets.

This is the geometric difference of Huang et al., "Power of data in quantum machine learning"
(2021), equations F19 and F20. With both kernels scaled to a trace of N, for N rows,

    g = ‖√Q √C (C + λ)⁻² √C √Q‖^½,

at the largest λ for which the training error λ ‖√Q (C + λ)⁻² √Q‖^½ is small. Whatever Q can learn,
C can learn with a model at most g² times as complex. Only a g near √N leaves room for much gain.
"""

import math

import numpy as np

from qjobs.arrays import Floats
from qjobs.models.baselines import classical_kernel

PENALTIES = (0.1, 0.05, 0.025, 1e-2, 1e-3, 1e-4, 1e-5)  # Huang et al.'s values of λ.
TRAINING_ERROR = 0.045  # Theirs too.
# RBF kernels, in multiples of scikit-learn's "scale". The last is near enough to the identity to
# fit anything.
GAMMAS = (0.25, 0.5, 1.0, 2.0, 4.0, 16.0, 64.0)
ROWS = 200  # Keeps it to a tenth of a second.
# Our own line between "small" and "large": a classical model at most four times as complex.
SMALL = 2.0


def compared_rows(count: int) -> slice:
    """Which of so many training rows to compare kernels on: evenly spread."""
    return slice(None, None, math.ceil(count / ROWS))


def geometric_difference(quantum: Floats, angles: Floats) -> dict[str, float] | None:
    """The least g of a noiseless kernel from a linear or an RBF kernel on the same angles.

    Returns:
        It as `value`, with the `rows`. None if no classical kernel fits closely enough.
    """
    spread = np.sqrt(angles.var(axis=0).sum())
    if not spread:
        return None
    inputs = (angles - angles.mean(axis=0)) / spread
    kernels = [classical_kernel(inputs, inputs, "linear")]
    kernels += [classical_kernel(inputs, inputs, "rbf", gamma) for gamma in GAMMAS]
    least = min(difference(classical, quantum) for classical in kernels)
    return {"value": least, "rows": len(angles)} if math.isfinite(least) else None


def difference(classical: Floats, quantum: Floats) -> float:
    """g for one classical kernel; infinite if no λ keeps its training error small."""
    values, vectors = np.linalg.eigh(classical / classical.diagonal().mean())
    values, rotated = np.maximum(values, 0), vectors.T @ quantum @ vectors
    rotated /= quantum.diagonal().mean()

    def norm(factors: Floats) -> float:
        return math.sqrt(np.linalg.eigvalsh(factors[:, None] * rotated * factors)[-1])

    for penalty in PENALTIES:
        shrunk = penalty / (values + penalty)
        # No diagonal entry exceeds the norm, and that rules most penalties out for nothing.
        could_fit = np.max(shrunk**2 * rotated.diagonal()) <= TRAINING_ERROR**2
        if could_fit and norm(shrunk) <= TRAINING_ERROR:
            return norm(np.sqrt(values) / (values + penalty))
    return math.inf


def describe_difference(found: dict[str, float]) -> str:
    """What `geometric_difference` found, in a few plain words."""
    meaning = "a classical kernel can learn the same"
    if found["value"] > SMALL:
        meaning = f"could differ from a classical kernel (√rows = {math.sqrt(found['rows']):.0f})"
    return f"{found['value']:.1f}: {meaning}"
