"""Picking the cheapest plan that is accurate enough.

The error that one run obtains scatters around the rehearsed one, the more so the fewer samples
either has. A plan therefore qualifies only with a margin of two and a half standard deviations:
about 14% for 80 samples and 8% for 400. A lattice gets half, since its noise has a margin too.
"""

import math
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import replace
from decimal import Decimal
from functools import cache, cached_property, partial

from qjobs.arrays import Floats
from qjobs.orders.plan import Plan
from qjobs.orders.pricing import BASELINE_SHOTS
from qjobs.plan.ladder import Ladder
from qjobs.plan.rehearsal import Rehearsal, RehearsalResult
from qjobs.plan.simulated_counts import Hardware, can_simulate, survival
from qjobs.registry import STRATEGIES
from qjobs.simulate import Noise
from qjobs.strategies import open_strategies, strategy_named
from qjobs.strategies.strategy import Problem

DEFAULT_ERROR = 0.03
SCATTER = 0.45  # One run's RMSE varies by this share of itself, over the root of its samples.
_DEVIATIONS = 2.5
_WIDEST_MARGIN = 1.25  # Or a handful of samples would pay mostly for the margin.
ABOUT_AS_GOOD = 1.2


def default_target(entries: Floats) -> float:
    """The RMSE to aim for, given some of a kernel's entries between different samples."""
    # A handful of entries, or equal ones, have no spread worth resolving.
    if len(entries) < 10 or entries.std() < 1e-6:
        return DEFAULT_ERROR
    return min(DEFAULT_ERROR, float(entries.std()) / 4)


def scatter_margin(samples: int, trials: int, hardware: Hardware) -> float:
    """How many times the rehearsed error of so many `trials` a run of `samples` may have."""
    deviations = _DEVIATIONS / 2 if hardware is Hardware.LATTICE else _DEVIATIONS
    return min(1 + deviations * SCATTER * math.sqrt(1 / samples + 1 / trials), _WIDEST_MARGIN)


class PlanSearch:
    """Rehearses the plans that the options leave open, and chooses among them.

    Args:
        noise: The device's calibration, or the free backend's noise.
        cost: A plan's price, with packing, controls and fees.
        min_shots: The fewest for a circuit that suit the device.

    Attributes:
        chosen: The cheapest plan within `target_error`. If there is none, the cheapest of those
            about as accurate as any, and no dearer than the plainest strategy at 500 shots.
        meets_target: Whether `chosen` is expected to be within `target_error`.
        target_error: The RMSE that was asked for.
        rehearsed: False if the errors come from shot-noise formulas.
    """

    def __init__(
        self,
        problem: Problem,
        noise: Noise,
        cost: Callable[[Plan], Decimal],
        min_shots: int,
        hardware: Hardware,
    ) -> None:
        self._hardware = hardware
        self._problem, self._noise, self._cost = problem, noise, cache(cost)
        self._errors: dict[Plan, float] = {}
        self._results: dict[Plan, RehearsalResult] = {}
        strategies = open_strategies(problem.options)
        alone = len(strategies) == 1
        is_quick = strategies[0].can_rehearse(problem)
        self.rehearsed = is_quick and can_simulate(problem.feature_map, noisy=False)
        self._stage = Rehearsal(problem, noise, hardware) if self.rehearsed else None
        self.target_error = problem.options.error or self._default_target()
        self._ladders = [
            Ladder.build(problem, strategy, min_shots, alone=alone)
            for strategy in strategies
            if alone or strategy.is_worth_weighing(problem, rehearsed=self.rehearsed)
        ]
        self._climbed: dict[Plan, float] = {}
        # A cost that is linear in the samples mostly wins, and then spares the others' rehearsals.
        for ladder in sorted(self._ladders, key=lambda each: not each.strategy.measures_alone):
            ladder.climb(self._climb_to, self._is_beaten)
        chosen = self._pick(list(self._climbed))
        self.chosen = self._labelled(chosen)
        self.meets_target = self._error(chosen) <= self.target_error

    @cached_property
    def candidates(self) -> list[Plan]:
        """Each strategy's best plan and a dearer, more accurate one, cheapest first."""
        for ladder in self._ladders:
            ladder.climb(self._climb_to)
        chosen = replace(self.chosen, expected_error=None)
        return [self._labelled(plan) for plan in self._worth_showing(chosen)]

    def best_within(self, budget: Decimal) -> Plan | None:
        """The most accurate plan that `budget` dollars buy, or None if they buy none."""
        plans = [self._dearest_within(ladder, budget) for ladder in self._ladders]
        shown = [replace(plan, expected_error=None) for plan in self.candidates]
        weighed = (*self._climbed, *shown, *plans)
        affordable = [plan for plan in weighed if plan and self._cost(plan) <= budget]
        return self._labelled(min(affordable, key=self._error)) if affordable else None

    def result(self, plan: Plan) -> RehearsalResult | None:
        """The rehearsal of a plan, if plans are rehearsed."""
        plan = replace(plan, expected_error=None)
        self._error(plan)
        return self._results.get(plan)

    def _worth_showing(self, chosen: Plan) -> list[Plan]:
        shown, tried = {chosen: None}, list(self._climbed)
        for ladder in self._ladders:
            own = [plan for plan in tried if plan.strategy == ladder.strategy.name]
            shown[self._pick(own)] = None
            dearer = self._dearest_within(ladder, 2 * self._cost(chosen)) if chosen in own else None
            is_dearer = dearer is not None and self._cost(dearer) > self._cost(chosen)
            if dearer and is_dearer and self._error(dearer) < self._error(chosen):
                shown[dearer] = None
        return sorted(shown, key=self._cost)

    def _climb_to(self, plan: Plan) -> float:
        self._climbed[plan] = self._excess(plan)
        return self._climbed[plan]

    def _is_beaten(self, plan: Plan) -> bool:
        """Whether a cheaper plan is known to be accurate enough."""
        good = (each for each, excess in self._climbed.items() if excess <= 1)
        return any(self._cost(each) < self._cost(plan) for each in good)

    def _default_target(self) -> float:
        return default_target(self._stage.entries()) if self._stage else DEFAULT_ERROR

    def _error(self, plan: Plan) -> float:
        if plan not in self._errors:
            if self._stage is None:
                feature_map = self._problem.feature_map
                self._errors[plan] = strategy_named(plan.strategy).shot_noise_error(
                    plan, feature_map.qubits, partial(survival, feature_map, self._noise)
                )
            else:
                self._results[plan] = self._stage.run(plan)
                self._errors[plan] = self._results[plan].error
        return self._errors[plan]

    def _excess(self, plan: Plan) -> float:
        """The plan's error, with its margin, over the target."""
        ratio = self._error(plan) / self.target_error
        if self._stage is None:
            return ratio
        samples, trials = len(self._problem.angles), self._results[plan].trials
        return ratio * scatter_margin(samples, trials, self._hardware)

    def _pick(self, plans: list[Plan]) -> Plan:
        good = [plan for plan in plans if self._excess(plan) <= 1]
        good = good or [plan for plan in plans if self._error(plan) <= self.target_error]
        if not good:
            plainest = Plan(next(iter(STRATEGIES)), BASELINE_SHOTS)
            ceiling = max(self._cost(plainest), min(map(self._cost, plans)))
            sensible = [plan for plan in plans if self._cost(plan) <= ceiling]
            least = min(map(self._error, sensible))
            good = [plan for plan in sensible if self._error(plan) <= ABOUT_AS_GOOD * least]
        return min(good, key=lambda plan: (self._cost(plan), self._error(plan)))

    def _dearest_within(self, ladder: Ladder, budget: Decimal) -> Plan | None:
        rungs = range(len(ladder.rungs))
        count = bisect_right(rungs, budget, key=lambda rung: self._cost(ladder.plan(rung)))
        return ladder.plan(count - 1) if count else None

    def _labelled(self, plan: Plan) -> Plan:
        return replace(plan, expected_error=self._error(plan))
