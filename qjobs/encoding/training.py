"""Minimises a loss of the exact kernel, plus the prior, over the angles' parameters."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Generic, Protocol, TypeVar

import numpy as np
from scipy.optimize import minimize

from qjobs.arrays import Array, Floats, Ints
from qjobs.circuits import FeatureMap
from qjobs.encoding.angles import AngleFunction
from qjobs.encoding.gradients import differentiable_states
from qjobs.encoding.losses import Loss
from qjobs.encoding.start import starting_weights
from qjobs.kernels.kind import Pullback

# The targets' own noise, relative to the kernel's diagonal, starts at that of a fair fit. Its
# logarithm has a wide prior, and moves by the step for each unit of its parameter: at a larger
# step it would be much stiffer than the other parameters.
_NOISE, _NOISE_SD, _NOISE_STEP = 0.2, 2.0, 0.5
# Evaluations in each of the two rounds. Stopping early is part of the regularisation: twice as
# many scored lower on new rows.
_EVALUATIONS = 11
# An entry's error acts on a model like noise on the targets. The factor on its square was chosen by
# test scores. Even exact kernels get a little, or the angles are bent to fit the training rows.
_NOISE_PER_SQUARED_ERROR, _EXACT_NOISE = 70.0, 0.02


def least_noise(error: float) -> float:
    """The noise on the targets that stands for a kernel measured with this RMSE."""
    return _EXACT_NOISE + _NOISE_PER_SQUARED_ERROR * error**2


@dataclass(frozen=True, eq=False)
class Objective:
    """A loss as a function of a feature map's inputs.

    Attributes:
        targets: Centred, shape (rows, outputs).
    """

    feature_map: FeatureMap
    kernel: Callable[[Array], tuple[Floats, Pullback]]
    loss: Loss
    targets: Floats

    def __call__(self, inputs: Floats, noise: float) -> tuple[float, Floats, float]:
        """The loss, and its derivatives by `inputs` (rows, features) and by `noise`."""
        checked = self.feature_map.checked_angles(inputs)
        final, to_inputs = differentiable_states(self.feature_map, checked)
        matrix, to_states = self.kernel(final)
        value, by_kernel, by_noise = self.loss(matrix, self.targets, noise)
        return value, to_inputs(to_states(by_kernel)), by_noise


class Trainable(Protocol):
    def angles(self, parameters: Floats) -> tuple[Floats, Callable[[Floats], Floats]]:
        """The angles (rows, inputs), and the way from a gradient at them to the parameters'."""


_Function = TypeVar("_Function", bound=Trainable)


@dataclass(frozen=True, eq=False)
class Posterior(Generic[_Function]):
    """The objective plus the prior, at a point: the noise's parameter, then the function's.

    Attributes:
        units: Each input for an angle of one radian, shape (features,).
        least_noise: What the measurement adds to the targets' own noise.
    """

    objective: Objective
    function: _Function
    units: Floats
    least_noise: float

    def noise(self, point: Floats) -> float:
        return self.least_noise + _NOISE * float(np.exp(_NOISE_STEP * point[0]))

    def __call__(self, point: Floats) -> tuple[float, Floats]:
        angles, pullback = self.function.angles(point[1:])
        noise = self.noise(point)
        value, by_input, by_noise = self.objective(angles * self.units, noise)
        by_first = by_noise * (noise - self.least_noise) * _NOISE_STEP
        pull = np.append(point[0] * (_NOISE_STEP / _NOISE_SD) ** 2, point[1:])
        gradient = np.append(by_first, pullback(by_input * self.units))
        return value + float(point @ pull) / 2, gradient + pull


def train(posterior: Posterior[AngleFunction], inputs: Ints) -> tuple[AngleFunction, Floats]:
    """Return the function and its trained parameters.

    The start's few directions are chosen before any column is known to matter. So there is a
    second round, from directions chosen again among the columns as the first round weighs them.
    """
    function = posterior.function
    point = _descend(posterior, np.append(0, function.zeros()))
    weighed = function.bent(point[1:]) * function.gains(point[1:])
    start = starting_weights(weighed, posterior.objective.targets, inputs, len(posterior.units))
    function = replace(function, start=start)
    point[1:] = function.without_changes(point[1:])
    point = _descend(replace(posterior, function=function), point)
    return function, point[1:]


def _descend(posterior: Posterior[AngleFunction], point: Floats) -> Floats:
    options = {"maxfun": _EVALUATIONS}
    return np.asarray(minimize(posterior, point, jac=True, method="L-BFGS-B", options=options).x)
