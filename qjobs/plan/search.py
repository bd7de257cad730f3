"""Choosing a plan."""

import math

from qjobs.arrays import Floats, Ints
from qjobs.circuits import FeatureMap
from qjobs.plan.plan import Plan
from qjobs.plan.shapes import Shapes
from qjobs.plan.wishes import Wishes

_FREE_SHOTS = 500
_FREE_BASES = 27


def free_plan(
    feature_map: FeatureMap, angles: Floats, train: Ints, wishes: Wishes, seed: int
) -> Plan:
    """Plan for a backend that costs nothing: the plainest strategy allowed, unrehearsed."""
    strategy = wishes.strategies[0]
    shots = None if wishes.shots == "exact" else wishes.shots or _FREE_SHOTS
    if strategy == "landmarks":
        size = wishes.landmarks or math.ceil(4 * math.sqrt(len(train)))
    else:
        size = wishes.bases or min(_FREE_BASES, 3**feature_map.qubits)
    return Shapes(feature_map, angles, train, wishes, seed).plan(strategy, size, shots)
