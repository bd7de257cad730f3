"""Kernel errors from shot noise alone, for maps too wide to rehearse.

Nothing is known of the kernel here, so these lean towards the worst case. They leave out the
bias of real noise, and the error of completing a matrix from landmarks.
"""

import math

import numpy as np

from qjobs.circuits import FeatureMap
from qjobs.kernels.repair.survival import LEAST_SURVIVAL
from qjobs.orders.plan import Plan
from qjobs.simulate import Noise


def survival(feature_map: FeatureMap, noise: Noise, passes: int) -> float:
    """The share of shots without any error, after `passes` times the map's gates."""
    channels = (noise.channel(gate.name, gate.qubits) for gate in feature_map.gates)
    gates = math.prod(float(np.trace(channel)) / len(channel) for channel in channels)
    readout = math.prod(float(noise.confusion(q)[0, 0]) for q in range(feature_map.qubits))
    return gates**passes * readout


def shot_noise_error(plan: Plan, feature_map: FeatureMap, noise: Noise) -> float:
    """The RMSE that the plan's shots leave, once the noise's shrinkage is undone."""
    if plan.shots is None:
        return 0.0
    if plan.strategy == "projected":
        # Each of the 3 * qubits averages errs by at most 1 / sqrt(shots), and they average out.
        return 1 / math.sqrt(plan.shots)
    if plan.strategy == "states":
        shots = plan.shots * len(plan.bases) * max(survival(feature_map, noise, 1), LEAST_SURVIVAL)
        # Scatter, and the overlap that a fit of this many complex parameters loses.
        parameters = sum(bond**2 for bond in plan.bonds) or 2**feature_map.qubits
        return min(math.hypot(1 / math.sqrt(shots), parameters / shots), 1)
    # An entry of k reads as survival * k, whose variance is greatest at a half.
    kept = max(survival(feature_map, noise, 2), 1e-12)
    worst = min(kept, 0.5)
    return min(math.sqrt(worst * (1 - worst) / plan.shots) / kept, 1)
