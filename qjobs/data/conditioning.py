"""Brings encoded columns to one bounded scale, without looking at the targets.

Plain standardising fails on ordinary tables. One wild value squeezes the rest of its column to
nothing, a category seen twice becomes the largest value in the table, and a new row can be
anywhere. So spreads ignore the extremes, flags keep a fixed step, and every score is bounded.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from qjobs.arrays import Bools, Floats

# The share of values at each end, and at least one, that cannot stretch a column's spread.
_TAIL = 0.01
# Scores level off at this many spreads. Tighter bounds cost accuracy on real tails.
_BOUND = 4.0
# Past an exponential distribution's skewness of 2, most rows crowd at one end: take logarithms.
_HEAVY_SKEW = 2.5
# A variation this small, in values of order one, is rounding.
_ROUNDING = 1e-12


@dataclass(frozen=True, eq=False)
class Scaler:
    """Each column's way to a bounded score. All attributes have shape (columns,).

    Attributes:
        unit: What values are divided by first.
        logarithmic: Whether arcsinh follows: a logarithm that also takes zero and below.
        centre, gain: Standardise the result. A constant column's gain is zero.
    """

    unit: Floats
    logarithmic: Bools
    centre: Floats
    gain: Floats

    @classmethod
    def fit(cls, matrix: Floats) -> Self:
        low, high = matrix.min(axis=0), matrix.max(axis=0)
        is_flag = ((matrix == low) | (matrix == high)).all(axis=0)
        core = _without_tails(matrix)
        unit = np.abs(core).max(axis=0)  # Keeps squares of huge and tiny values in range.
        unit[unit == 0] = 1
        skewness = np.mean(
            ((core / unit - (core / unit).mean(axis=0)) * _gain(core / unit)) ** 3, 0
        )
        logarithmic = (skewness > _HEAVY_SKEW) & (low >= 0) & ~is_flag
        for column in np.flatnonzero(logarithmic):
            unit[column] = np.median(core[core[:, column] > 0, column])
        core = _reshaped(core, unit, logarithmic)
        # A flag, however rare, takes the step between the two values of an even one.
        ends = np.stack([core.min(axis=0), core.max(axis=0)])
        centre = np.where(is_flag, ends.mean(axis=0), core.mean(axis=0))
        return cls(unit, logarithmic, centre, np.where(is_flag, _gain(ends), _gain(core)))

    def apply(self, matrix: Floats) -> Floats:
        scores = (_reshaped(matrix, self.unit, self.logarithmic) - self.centre) * self.gain
        return _BOUND * np.tanh(scores / _BOUND)


@dataclass(frozen=True, eq=False)
class Conditioner:
    """Gives each column's centred score, and then one more: how unusual the row is as a whole.

    A few directions cannot show that a row is far from the rest in all the others. The last
    score can, and some classes differ in little else.

    Attributes:
        columns: Scales the columns.
        mean: Of their scores, shape (columns,).
        distance: Scales a row's distance from that mean.
    """

    columns: Scaler
    mean: Floats
    distance: Scaler

    @classmethod
    def fit(cls, matrix: Floats) -> Self:
        """Fit to finite training rows, shape (rows, columns)."""
        columns = Scaler.fit(matrix)
        scores = columns.apply(matrix)
        mean = scores.mean(axis=0)
        return cls(columns, mean, Scaler.fit(_distances(scores - mean)))

    def apply(self, matrix: Floats) -> Floats:
        """Scores of shape (rows, columns + 1). Each row's depend on that row alone."""
        scores = self.columns.apply(matrix) - self.mean
        return np.hstack([scores, self.distance.apply(_distances(scores))])


def _distances(scores: Floats) -> Floats:
    return np.asarray(np.linalg.norm(scores, axis=1, keepdims=True))


def _without_tails(matrix: Floats) -> Floats:
    """Clip each column's extremes, unless nothing else varies in it."""
    low = np.quantile(matrix, _TAIL, axis=0, method="higher")
    high = np.quantile(matrix, 1 - _TAIL, axis=0, method="lower")
    return np.where(high > low, matrix.clip(low, high), matrix)


def _reshaped(matrix: Floats, unit: Floats, logarithmic: Bools) -> Floats:
    with np.errstate(over="ignore"):
        values = (matrix / unit).clip(-1e100, 1e100)  # Far past the bound, yet safe to square.
    return np.asarray(np.arcsinh(values, out=values, where=logarithmic))


def _gain(matrix: Floats) -> Floats:
    spread = matrix.std(axis=0)
    return np.asarray(1 / np.where(spread > _ROUNDING, spread, np.inf))
