"""Choosing a plan: outright where measuring is free, and by rehearsal where it is paid for.

`ladder` orders each strategy's plans by cost, `rehearsal` finds a plan's error, and `choice` picks.
"""

import math
from collections.abc import Callable
from decimal import Decimal
from typing import TYPE_CHECKING

import numpy as np

from qjobs.arrays import Floats, Ints
from qjobs.circuits import FeatureMap
from qjobs.errors import InputError
from qjobs.orders.plan import Plan
from qjobs.plan.shapes import Shapes
from qjobs.plan.wishes import PlanOptions

if TYPE_CHECKING:
    from qjobs.plan.choosing import PlanSearch
    from qjobs.simulate import Noise

_FREE_SHOTS = 500
_FREE_BASES = 27
_STAND_IN_SPREAD = 0.25  # Of each angle's standard deviation among the training samples.


def free_plan(
    feature_map: FeatureMap, angles: Floats, train: Ints, wishes: PlanOptions, seed: int
) -> Plan:
    """Plan for a backend that costs nothing: the plainest strategy allowed, unrehearsed."""
    strategy = wishes.strategies[0]
    shots = None if wishes.shots == "exact" else wishes.shots or _FREE_SHOTS
    if strategy == "landmarks":
        size = wishes.landmarks or math.ceil(4 * math.sqrt(len(train)))
    else:
        size = wishes.bases or min(_FREE_BASES, 3**feature_map.qubits)
    return Shapes(feature_map, angles, train, wishes, seed).plan(strategy, size, shots)


def search_plans(
    feature_map: FeatureMap,
    noise: "Noise | None",
    angles: Floats,
    train: Ints,
    wishes: PlanOptions,
    *,
    min_shots: int,
    cost: Callable[[Plan], Decimal],
    seed: int,
) -> "PlanSearch":
    """Rehearse the plans that `wishes` leave open, and choose the cheapest that is good enough.

    Args:
        noise: The device's calibration. Without one, only shot noise is rehearsed.
        angles: Every distinct sample, shape (samples, features).
        train: The ids of the training samples.
        min_shots: The fewest that the device takes for a circuit.
        cost: A plan's price in dollars, with packing, controls and fees.
    """
    # A free run never comes here, and should not wait for these imports.
    from qjobs.plan.choosing import PlanSearch
    from qjobs.simulate import Noise

    if isinstance(wishes.shots, int) and wishes.shots < min_shots:
        raise InputError(f"This device takes at least {min_shots} shots, not {wishes.shots}.")
    shapes = Shapes(feature_map, _with_stand_ins(angles, train, seed), train, wishes, seed)
    return PlanSearch(shapes, noise or Noise(), min_shots, cost)


def _with_stand_ins(angles: Floats, train: Ints, seed: int) -> Floats:
    """Replace each test sample by a point near a training one, so that no plan depends on it."""
    rng = np.random.default_rng(seed)
    nearby = angles[rng.choice(train, len(angles))]
    stand_ins: Floats = rng.normal(nearby, _STAND_IN_SPREAD * angles[train].std(axis=0))
    stand_ins[train] = angles[train]
    return stand_ins
