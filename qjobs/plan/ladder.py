"""The plans of one strategy in order of cost, and the search for the first that is good enough.

A shot in a new basis, or against a new landmark, tells more than another shot of the same circuit.
So a ladder first adds bases or landmarks at few shots each, and only then adds shots.
"""

import math
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from qjobs.orders.plan import Plan, Strategy
from qjobs.plan.shapes import Shapes

_FEWEST_SHOTS = 25  # Where a device allows fewer, fees and fitting time outweigh the saving.
_MOST_SHOTS = 1_000_000
_MOST_BASES = 36
_MOST_LANDMARKS = 300
_FIRST_SIZE = {"states": 12, "landmarks": 32}
_MOST_TRIES = 8
_LONGEST_LEAP = 16


@dataclass(frozen=True)
class Ladder:
    """Rungs of (bases or landmarks, shots), each dearer than the last."""

    shapes: Shapes
    strategy: Strategy
    rungs: list[tuple[int, int | None]]

    @classmethod
    def build(cls, shapes: Shapes, strategy: Strategy, min_shots: int) -> "Ladder":
        """Vary only what the user left open."""
        wishes = shapes.wishes
        if strategy == "states":
            most = min(_MOST_BASES, 3**shapes.feature_map.qubits)
            sizes = [wishes.bases] if wishes.bases else list(range(3, most + 1))
        elif strategy == "landmarks":
            # With nearly every sample a landmark, it would be `pairs` by another name.
            share = 2 if "pairs" in wishes.strategies else 1
            most = min(_MOST_LANDMARKS, len(shapes.train) // share)
            sizes = [wishes.landmarks] if wishes.landmarks else _growing(min(2, most), most, 1.15)
        else:
            sizes = [1]
        shots: list[int | None]
        if wishes.shots is None:
            shots = [*_growing(max(min_shots, _FEWEST_SHOTS), max(min_shots, _MOST_SHOTS), 1.1)]
        else:
            shots = [None if wishes.shots == "exact" else wishes.shots]
        rungs = [(size, shots[0]) for size in sizes] + [(sizes[-1], more) for more in shots[1:]]
        return cls(shapes, strategy, rungs)

    def plan(self, rung: int) -> Plan:
        """Return the plan on a rung."""
        return self.shapes.plan(self.strategy, *self.rungs[rung])

    def climb(self, excess: Callable[[Plan], float]) -> None:
        """Call `excess`, a plan's error over the error allowed, until it has just fallen to 1."""
        efforts = [size * (shots or 1) for size, shots in self.rungs]
        failed, passed = -1, len(efforts)
        wanted: float = _FIRST_SIZE.get(self.strategy, 1) * (self.rungs[0][1] or 1)
        ratios: dict[int, float] = {}
        for _ in range(_MOST_TRIES):
            rung = min(max(bisect_left(efforts, wanted), failed + 1), passed - 1)
            ratio = ratios[rung] = max(excess(self.plan(rung)), 1e-6)
            if ratio <= 1:
                passed = rung
            else:
                is_leap = failed >= 0 and (self.rungs[rung][1] or 1) > 4 * (
                    self.rungs[failed][1] or 1
                )
                if is_leap and passed == len(efforts) and ratio > 0.9 * ratios[failed]:
                    return  # What is left is bias, which no shots remove.
                failed = rung
            if passed == failed + 1:
                return
            # The error is close to a power of the effort: the square root, until more is known.
            power = 2.0
            if failed in ratios and passed in ratios:
                power = math.log(efforts[passed] / efforts[failed], ratios[failed] / ratios[passed])
            wanted = efforts[rung] * min(ratio**power, _LONGEST_LEAP)


def _growing(least: int, most: int, factor: float) -> list[int]:
    """Whole numbers from `least` to `most`, each about `factor` times the last."""
    steps = 1 + math.ceil(math.log(most / least, factor))
    return sorted({round(value) for value in np.geomspace(least, most, steps).tolist()})
