"""Keeping scaled angles where a map is defined, if it has a function such as arccos or log.

Angles at which the map is defined already are never changed.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from qjobs.arrays import Bools, Floats
from qjobs.circuits.feature_map import FeatureMap

# Ranges are tried down to 1/64 of the usual width, and up to five half-widths from zero, in
# tenths. So log(x) starts at 0.1, and not next to its pole.
_HALVINGS, _FURTHEST, _STEPS = 6, 5, 10
# The shares of its range to which a row is cut in turn. Only inputs that limit each other, as in
# sqrt(1 - x*x - y*y), need more than the first.
_SHARES = np.linspace(1, 0, 11)


@dataclass(frozen=True)
class Domain:
    """Where a map is defined, as a limit on the inputs that take columns.

    A `placement` is the centre and the half-width, shape (2, columns), that the training rows
    have before the bandwidth. None stands for [-1, 1].

    Attributes:
        weights: The values of the map's other inputs, by their place.
    """

    feature_map: FeatureMap
    weights: Mapping[int, float] = field(default_factory=dict)

    @classmethod
    def of(cls, feature_map: FeatureMap, weights: Mapping[int, float]) -> Self | None:
        """None for a map that takes any angles."""
        return cls(feature_map, weights) if feature_map.has_limits() else None

    def with_weights(self, values: Floats) -> Self:
        return replace(self, weights=dict(zip(self.weights, values.tolist(), strict=True)))

    def placement(self, scaled: Floats, bandwidth: float) -> Floats | None:
        """Where the map takes all the training rows, which were `scaled` to [-1, 1].

        None if they can stay there, or if no range helps.
        """
        centres, halves = np.zeros(scaled.shape[1]), np.ones(scaled.shape[1])
        for tried, (centre, half) in enumerate(_ranges(bandwidth)):
            wrong = self._undefined((centres + halves * scaled) * bandwidth).any(axis=0)
            if not wrong.any():
                return np.array([centres, halves]) if tried else None
            centres[wrong], halves[wrong] = centre, half
        return None

    def clipped(self, angles: Floats, placement: Floats | None, bandwidth: float) -> Floats:
        """`angles`, with those that the map cannot take clipped to the training rows' range."""
        centres, halves = (0.0, 1.0) if placement is None else placement
        for share in _SHARES:
            wrong = self._undefined(angles)
            if not wrong.any():
                break
            low, high = ((centres + side * share * halves) * bandwidth for side in (-1, 1))
            angles = np.where(wrong, np.clip(angles, low, high), angles)
        return angles

    def _undefined(self, angles: Floats) -> Bools:
        inputs = np.empty((len(angles), self.feature_map.features))
        columns = [at for at in range(self.feature_map.features) if at not in self.weights]
        inputs[:, columns], inputs[:, list(self.weights)] = angles, list(self.weights.values())
        return self.feature_map.undefined(inputs)[:, columns]


def _ranges(bandwidth: float) -> Iterator[tuple[float, float]]:
    """Centres and half-widths: the widest first, and of those the nearest to zero."""
    halves = {widest / 2**k for widest in (1, min(1, 1 / bandwidth)) for k in range(_HALVINGS + 1)}
    steps = sorted(range(_FURTHEST * _STEPS, -_FURTHEST * _STEPS - 1, -1), key=abs)
    for half in sorted(halves, reverse=True):
        yield from ((step / _STEPS * half, half) for step in steps)
