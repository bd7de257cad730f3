"""Regression targets to and from the standard scale that models are fitted on."""

from dataclasses import dataclass

import numpy as np

from qjobs import limits
from qjobs.arrays import Floats
from qjobs.errors import InputError

# An inverse Box-Cox has a pole, so predictions stay within this factor of the training range.
REACH = 10.0
SKEWED = 0.5  # Bulmer's (1979) mark of moderate skewness.
# Of the powers 0, 0.25, 0.5 and 1, the square root kept R² best on real skewed targets.
SKEWED_POWER = 0.5


@dataclass(frozen=True)
class TargetScale:
    """An optional Box-Cox transform, then standardisation.

    Attributes:
        mean, spread: Of the training targets, after Box-Cox.
        power: Box-Cox's lambda, or None without it.
        unit: What targets are divided by before Box-Cox, so that large powers keep their digits.
        lowest, highest: The range of Box-Cox values that is inverted.
    """

    mean: float = 0.0
    spread: float = 1.0
    power: float | None = None
    unit: float = 1.0
    lowest: float = 0.0
    highest: float = 0.0

    def forward(self, targets: Floats) -> Floats:
        """Targets in their own units to standard deviations."""
        if self.power is not None:
            targets = _box_cox(targets / self.unit, self.power)
        return (targets - self.mean) / self.spread

    def inverse(self, standard: Floats) -> Floats:
        """Standard deviations back to the target's own units; always finite."""
        values = standard * self.spread + self.mean
        if self.power is None:
            return values
        values = np.clip(values, self.lowest, self.highest)
        if self.power != 0:  # Not SciPy's inv_boxcox, whose import would add 0.3 s to `predict`.
            values = np.log1p(np.maximum(self.power * values, -1 + 1e-15)) / self.power
        return self.unit * np.exp(values)


def default_power(targets: Floats, skewed: float = SKEWED) -> float | None:
    """The Box-Cox power for a target that is never negative and more than `skewed`, or None."""
    if targets.min() < 0 or np.ptp(targets) == 0:
        return None
    skewness = np.mean(((targets - targets.mean()) / targets.std()) ** 3)
    return SKEWED_POWER if skewness > skewed else None


def fit_scale(targets: Floats, box_cox: float | str | None) -> TargetScale:
    """Fit the scale to training targets. `box_cox` is None, "auto" or the power itself."""
    if box_cox is None:
        return TargetScale(float(targets.mean()), _spread(targets))
    takes_zero = box_cox != "auto" and float(box_cox) > 0 and targets.any()
    if targets.min() < 0 or (targets.min() == 0 and not takes_zero):
        raise InputError(
            f"Box-Cox needs positive targets, but the smallest is {targets.min():g}. "
            "Fit without --box-cox, or shift the target column."
        )
    unit = float(np.exp(np.log(targets[targets > 0]).mean()))
    targets = targets / unit
    power = _likeliest_power(targets) if box_cox == "auto" else float(box_cox)
    values = _box_cox(targets, power)
    lowest, highest = _box_cox(np.array([targets.min() / REACH, targets.max() * REACH]), power)
    return TargetScale(
        float(values.mean()), _spread(values), power, unit, float(lowest), float(highest)
    )


def _spread(values: Floats) -> float:
    return float(values.std()) if np.ptp(values) > 0 else 1.0


def _box_cox(values: Floats, power: float) -> Floats:
    from scipy.special import boxcox

    return np.asarray(boxcox(values, power))


def _likeliest_power(targets: Floats) -> float:
    from scipy.optimize import minimize_scalar

    if np.ptp(targets) == 0:
        return 1.0
    # With a geometric mean of 1 the likelihood has no Jacobian term: only the variance is left.
    best = minimize_scalar(
        lambda power: np.log(_box_cox(targets, power).var()),
        bounds=(-limits.POWER, limits.POWER),
    )
    return float(best.x)
