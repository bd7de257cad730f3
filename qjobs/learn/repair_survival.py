"""Depolarising shrinkage: how much there is, and its inverse."""

import numpy as np

from qjobs.arrays import Floats
from qjobs.learn.evidence import PairCounts
from qjobs.learn.repair_lowrank import LowRank

# Below this the counts are nearly all noise, and dividing by it would only amplify them.
LEAST_SURVIVAL = 0.05


def survival_of(peak: float, qubits: int) -> float:
    """The depolarising factor under which identical samples read all zeros with chance `peak`."""
    mixed = 0.5**qubits
    return float(np.clip((peak - mixed) / (1 - mixed), LEAST_SURVIVAL, 1))


def undepolarise(values: Floats, survival: float, qubits: int) -> Floats:
    """Invert measured = survival * kernel + (1 - survival) / 2**qubits, in place."""
    if survival < 1:
        values -= (1 - survival) * 0.5**qubits
        values /= survival
    return values


def peak_bounds(pairs: PairCounts, fit: LowRank) -> tuple[float, float]:
    """Bounds on what two identical samples would read, from different samples alone."""
    explained = float(fit.values.sum()) / len(pairs.values)
    return explained, explained + 3 * float(np.sqrt(fit.miss))
