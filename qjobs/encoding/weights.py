"""Trains the weights of a user's circuit, for angles that stay as they are.

A loss is periodic in a rotation's weight, with many local minima. So descents begin from the best
few of many starting points.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from qjobs.arrays import Floats, Ints
from qjobs.circuits.weights import FIRST_WEIGHT
from qjobs.data.learned import with_weights
from qjobs.encoding.training import Objective, Posterior
from qjobs.errors import InputError

# The prior's standard deviation about the first weight.
# It allows any rotation, but keeps factors in bounds.
_SD = np.pi
# These keep a training to about 130 steps, five times those of the angles.
_RANDOM_STARTS, _DESCENTS, _EVALUATIONS = 30, 5, 20
# The loss where a gate is undefined: above any other, yet finite so that a line search backs off.
_UNDEFINED = 1e10


@dataclass(frozen=True, eq=False)
class WeightFunction:
    """A circuit's inputs, as a function of its weights in prior standard deviations.

    Attributes:
        data: The inputs that are not weights, shape (rows, features − weights).
        places: Which inputs are weights, ascending.
    """

    data: Floats
    places: Ints

    def weights(self, parameters: Floats) -> Floats:
        return FIRST_WEIGHT + _SD * parameters

    def angles(self, parameters: Floats) -> tuple[Floats, Callable[[Floats], Floats]]:
        inputs = with_weights(self.data, self.places, self.weights(parameters))
        return inputs, lambda by_input: _SD * by_input[:, self.places].sum(axis=0)


def train_weights(
    objective: Objective, function: WeightFunction, least_noise: float, seed: int
) -> Floats:
    """The weights with the lowest loss found, shape (places,)."""
    posterior = Posterior(objective, function, np.ones(objective.feature_map.features), least_noise)

    def loss(point: Floats) -> tuple[float, Floats]:
        try:
            return posterior(point)
        except InputError:
            return _UNDEFINED, np.zeros_like(point)

    # From close to zero, where rotations do little, out to a whole turn either way.
    reach = np.linspace(0.1, 2 * np.pi, _RANDOM_STARTS)[:, None]
    drawn = reach * np.random.default_rng(seed).uniform(-1, 1, (len(reach), len(function.places)))
    starts = [np.append(0, row) for row in (drawn - FIRST_WEIGHT) / _SD]
    starts.append(np.zeros(1 + len(function.places)))
    starts.sort(key=lambda point: loss(point)[0])
    ends = [
        minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxfun": _EVALUATIONS})
        for start in starts[:_DESCENTS]
    ]
    best = min(ends, key=lambda end: end.fun).x[1:]
    objective.feature_map.checked_angles(function.angles(best)[0])  # Says so if none was defined.
    return function.weights(best)
