"""Picking the cheapest plan that is accurate enough.

The error that one run obtains scatters around the rehearsed one, the more so the fewer samples
either has. A plan therefore qualifies only with a margin of two and a half standard deviations:
about 14% for 80 samples and 8% for 400.
"""

import math
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import replace
from decimal import Decimal

from qjobs.arrays import Floats, Ints
from qjobs.orders.plan import Plan, Strategy
from qjobs.plan.formulas import shot_noise_error
from qjobs.plan.ladder import Ladder
from qjobs.plan.rehearsal import Rehearsal, RehearsalResult, can_simulate
from qjobs.plan.shapes import QUICK_BOND, Shapes
from qjobs.simulate import Noise

DEFAULT_ERROR = 0.03
_SCATTER = 0.45  # One run's RMSE varies by this share of itself, over the root of its samples.
_WIDEST_MARGIN = 1.25
_SENSIBLE = Plan("pairs", 500)


class PlanSearch:
    """The plans that were tried, and the choice among them.

    Attributes:
        chosen: The cheapest plan within `target_error`. If there is none, the cheapest of those
            about as accurate as any, and no dearer than measuring every pair at 500 shots.
        meets_target: Whether `chosen` is expected to be within `target_error`.
        candidates: Each strategy's best plan and a dearer, more accurate one, cheapest first.
        target_error: The RMSE that was asked for.
        rehearsed: False if the errors come from shot-noise formulas.
    """

    def __init__(
        self, shapes: Shapes, noise: Noise, min_shots: int, cost: Callable[[Plan], Decimal]
    ) -> None:
        self._shapes, self._noise, self._cost = shapes, noise, cost
        self._errors: dict[Plan, float] = {}
        self._outcomes: dict[Plan, RehearsalResult] = {}
        self._stage = None
        needs_slow_fit = shapes.wishes.strategies == ("states",) and not self._fits_quickly()
        self.rehearsed = can_simulate(shapes.feature_map, noisy=False) and not needs_slow_fit
        if self.rehearsed:
            self._stage = Rehearsal(
                shapes.feature_map,
                noise,
                shapes.angles,
                shapes.train,
                projected=shapes.wishes.kernel == "projected",
                seed=shapes.seed,
            )
        self.target_error = shapes.wishes.error or self._default_target()
        self._ladders = [Ladder.build(shapes, name, min_shots) for name in self._strategies()]
        for ladder in self._ladders:
            ladder.climb(self._excess)

        tried = list(self._errors)
        chosen = self._pick(tried)
        shown = [
            self._pick([plan for plan in tried if plan.strategy == ladder.strategy])
            for ladder in self._ladders
        ]
        own_ladder = next(each for each in self._ladders if each.strategy == chosen.strategy)
        dearer = self._dearest_within(own_ladder, 2 * cost(chosen))
        if dearer and cost(dearer) > cost(chosen) and self._error(dearer) < self._error(chosen):
            shown.append(dearer)
        shown = [chosen, *(plan for plan in shown if plan != chosen)]
        self.candidates = [self._labelled(plan) for plan in sorted(shown, key=cost)]
        self.chosen = self._labelled(chosen)
        self.meets_target = self._error(chosen) <= self.target_error

    def best_within(self, budget: Decimal) -> Plan | None:
        """Return the most accurate plan that `budget` dollars buy, or None if they buy none."""
        plans = [self._dearest_within(ladder, budget) for ladder in self._ladders]
        affordable = [
            plan for plan in (*self._errors, *plans) if plan and self._cost(plan) <= budget
        ]
        return self._labelled(min(affordable, key=self._error)) if affordable else None

    def rehearsal(self, plan: Plan) -> tuple[Ints, Floats] | None:
        """Return some training samples' ids and their kernel as `plan` would estimate it."""
        if self._stage is None:
            return None
        bare = replace(plan, pack=1, controls=False, expected_error=None)
        self._error(bare)
        return self._outcomes[bare].train, self._outcomes[bare].kernel

    def _default_target(self) -> float:
        if self._stage is None:
            return DEFAULT_ERROR
        entries = self._stage.entries()
        # A handful of entries, or equal ones, have no spread worth resolving.
        if len(entries) < 10 or entries.std() < 1e-6:
            return DEFAULT_ERROR
        return min(DEFAULT_ERROR, float(entries.std()) / 4)

    def _strategies(self) -> list[Strategy]:
        """Those that the user left open and that are worth a rehearsal."""
        allowed = self._shapes.wishes.strategies
        if len(allowed) == 1 or "projected" in allowed:
            return [allowed[0]]
        suits = {
            "states": self._fits_quickly(),
            # No formula gives the error of completing a matrix.
            "landmarks": self.rehearsed and len(self._shapes.train) > 4,
        }
        return [name for name in allowed if suits.get(name, True)]

    def _fits_quickly(self) -> bool:
        bonds = self._shapes.bonds
        return bonds is not None and max(bonds, default=1) <= QUICK_BOND

    def _error(self, plan: Plan) -> float:
        if plan not in self._errors:
            if self._stage is None:
                self._errors[plan] = shot_noise_error(plan, self._shapes.feature_map, self._noise)
            else:
                self._outcomes[plan] = self._stage.run(plan)
                self._errors[plan] = self._outcomes[plan].error
        return self._errors[plan]

    def _excess(self, plan: Plan) -> float:
        """The plan's error, with its margin, over the target."""
        ratio = self._error(plan) / self.target_error
        if self._stage is None:
            return ratio
        scatter = _SCATTER * math.sqrt(
            1 / len(self._shapes.angles) + 1 / self._outcomes[plan].trials
        )
        return ratio * min(1 + 2.5 * scatter, _WIDEST_MARGIN)

    def _pick(self, plans: list[Plan]) -> Plan:
        good = [plan for plan in plans if self._excess(plan) <= 1]
        good = good or [plan for plan in plans if self._error(plan) <= self.target_error]
        if not good:
            ceiling = max(self._cost(_SENSIBLE), min(map(self._cost, plans)))
            sensible = [plan for plan in plans if self._cost(plan) <= ceiling]
            least = min(map(self._error, sensible))
            good = [plan for plan in sensible if self._error(plan) <= 1.2 * least]
        return min(good, key=lambda plan: (self._cost(plan), self._error(plan)))

    def _dearest_within(self, ladder: Ladder, budget: Decimal) -> Plan | None:
        rungs = range(len(ladder.rungs))
        count = bisect_right(rungs, budget, key=lambda rung: self._cost(ladder.plan(rung)))
        return ladder.plan(count - 1) if count else None

    def _labelled(self, plan: Plan) -> Plan:
        return replace(plan, expected_error=self._error(plan))
