"""The trainable function from conditioned scores to angles, and its prior.

    angles = saturate((scores + bend × curve(scores)) @ weights)
    weights = size × relevance of each column × (start + change)

Free weights overfit a few hundred rows. So most of the freedom is in two numbers a column, its
relevance and its bend, and single weights may move only a little. The parameters are measured in
prior standard deviations: the prior is ‖parameters‖² / 2, and L-BFGS sees them equally scaled.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from qjobs.arrays import Floats
from qjobs.data.learned import saturate

# The root of the angles' total variance at the start, in radians. A typical kernel entry is then
# 0.75: smooth enough for 40 rows, yet well clear of shot noise.
_SIZE = 0.8
# Angles that no training will widen. At 0.75 the entries of a wide map hardly differ, and telling
# them apart took 30 times the shots. Here they are about 0.35, and four tables scored as well.
UNTRAINED_SIZE = 1.6
# Prior standard deviations, chosen by test scores on 24 tables, where they lie on a plateau.
# Of the logarithm of the size, and of a column's relevance: factors of 1.3 and 1.7.
_SIZE_SD, _RELEVANCE_SD = 0.25, 0.55
# Of a bend: at 1, a column's slope would go from 0 at one end to 2 at the other.
_BEND_SD = 0.4
# Of one weight, where a column that the start keeps whole has weights of length 1.
_CHANGE_SD = 0.06


@dataclass(frozen=True, eq=False)
class AngleFunction:
    """Training rows' angles, as a function of one flat vector of parameters.

    The vector holds the size, each column's relevance, each column's bend, and then the changes.

    Attributes:
        scores, curves: Shape (rows, columns).
        relevance: Each column's before training, shape (columns,).
        start: Shape (columns, inputs). It keeps the total variance of what it is applied to.
    """

    scores: Floats
    curves: Floats
    relevance: Floats
    start: Floats
    size: float = _SIZE

    def zeros(self) -> Floats:
        """The parameters at the centre of the prior."""
        return np.zeros(1 + 2 * len(self.start) + self.start.size)

    def bends(self, parameters: Floats) -> Floats:
        return _BEND_SD * self._split(parameters)[2]

    def bent(self, parameters: Floats) -> Floats:
        return self.scores + self.bends(parameters) * self.curves

    def gains(self, parameters: Floats) -> Floats:
        """Size times relevance, for each column."""
        size, relevance, _, _ = self._split(parameters)
        unit = self.size * self.relevance / np.linalg.norm(self.relevance * self._spreads)
        return np.asarray(unit * np.exp(_SIZE_SD * size + _RELEVANCE_SD * relevance))

    def weights(self, parameters: Floats) -> Floats:
        change = _CHANGE_SD * self._split(parameters)[3].reshape(self.start.shape)
        return self.gains(parameters)[:, None] * (self.start + change)

    def without_changes(self, parameters: Floats) -> Floats:
        kept = parameters.copy()
        self._split(kept)[3][:] = 0
        return kept

    def angles(self, parameters: Floats) -> tuple[Floats, Callable[[Floats], Floats]]:
        """The angles (rows, inputs), and the way from a gradient at them to the parameters'."""
        bent, weights = self.bent(parameters), self.weights(parameters)
        angles, slopes = saturate(bent @ weights)

        def pullback(by_angle: Floats) -> Floats:
            by_sum = by_angle * slopes
            by_weight = bent.T @ by_sum
            by_log_gain = np.sum(by_weight * weights, axis=1)
            parts = [
                [_SIZE_SD * by_log_gain.sum()],
                _RELEVANCE_SD * by_log_gain,
                _BEND_SD * np.sum((self.curves.T @ by_sum) * weights, axis=1),
                (_CHANGE_SD * self.gains(parameters)[:, None] * by_weight).ravel(),
            ]
            return np.concatenate(parts)

        return angles, pullback

    @cached_property
    def _spreads(self) -> Floats:
        return np.asarray(self.scores.std(axis=0))

    def _split(self, parameters: Floats) -> list[Floats]:
        columns = len(self.start)
        ends = (0, 1, 1 + columns, 1 + 2 * columns, None)
        return [parameters[first:end] for first, end in pairwise(ends)]
