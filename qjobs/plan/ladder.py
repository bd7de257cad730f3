"""The plans of one strategy in order of cost, and the search for the first that is good enough.

A shot in a new basis, or against a new landmark, tells more than another shot of the same circuit.
So a ladder first adds bases or landmarks at few shots each, and only then adds shots.
"""

import math
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal

from qjobs.devices import Device
from qjobs.orders.plan import Plan
from qjobs.strategies.strategy import Problem, Strategy, growing

_FEWEST_SHOTS = 25  # Where a device allows fewer, fees and fitting time outweigh the saving.
_MOST_SHOTS = 1_000_000
# These two bound the planner's time: rehearsals for a ladder, and growth from one to the next.
_MOST_TRIES = 8
_LONGEST_LEAP = 16
_FEE_SHARE = Decimal("0.07")  # About what twice the bases, at half the shots each, would save.


def fewest_shots(device: Device | None) -> int:
    """The shots that a ladder starts at: enough that tasks' fees add little to their price."""
    if device is None:
        return 1
    fee = device.task_price / device.max_programs
    return max(device.min_shots, min(int(fee / _FEE_SHARE / device.shot_price), device.max_shots))


@dataclass(frozen=True)
class Ladder:
    """Rungs of (size, shots), each dearer than the last."""

    problem: Problem
    strategy: Strategy
    rungs: list[tuple[int, int]]

    @classmethod
    def build(
        cls, problem: Problem, strategy: Strategy, min_shots: int, *, alone: bool
    ) -> "Ladder":
        """Vary only what the user left open."""
        size, given = strategy.given_size(problem.options), problem.options.shots
        sizes = [size] if size else strategy.sizes(problem, alone=alone)
        shots = growing(max(min_shots, _FEWEST_SHOTS), max(min_shots, _MOST_SHOTS), 1.1)
        shots = [given] if isinstance(given, int) else shots
        rungs = [(size, shots[0]) for size in sizes] + [(sizes[-1], more) for more in shots[1:]]
        return cls(problem, strategy, rungs)

    def plan(self, rung: int) -> Plan:
        return self.strategy.plan(self.problem, *self.rungs[rung])

    def climb(
        self,
        excess: Callable[[Plan], float],
        is_too_dear: Callable[[Plan], bool] = lambda plan: False,
    ) -> None:
        """Call `excess`, a plan's error over the error allowed, until it has just fallen to 1.

        It gives up early once every rung that is left `is_too_dear`.
        """
        efforts = [size * shots for size, shots in self.rungs]
        failed, passed = -1, len(efforts)
        wanted: float = self.strategy.first_size * self.rungs[0][1]
        ratios: dict[int, float] = {}
        for _ in range(_MOST_TRIES):
            if is_too_dear(self.plan(max(failed, 0))):
                return
            rung = min(max(bisect_left(efforts, wanted), failed + 1), passed - 1)
            ratio = ratios[rung] = max(excess(self.plan(rung)), 1e-6)
            if ratio <= 1:
                passed = rung
            else:
                is_leap = failed >= 0 and self.rungs[rung][1] > 4 * self.rungs[failed][1]
                # Four times the shots should halve the error.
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
