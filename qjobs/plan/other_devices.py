"""Roughly what the planner would choose on each other device, in the time of three rehearsals.

Where each sample is measured alone, the squared error is close to variance / shots + bias². The
variance grows exponentially with a device's hazard, -log(survival), and the bias in proportion to
the hazard of its gates. Rehearsals on the quietest and the noisiest device fix both, and so give
the error of every plan on the devices between them.
"""

import math
from bisect import bisect_left
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

from qjobs.devices import Device, known_devices
from qjobs.errors import InputError
from qjobs.orders.plan import Plan
from qjobs.plan.design import Design
from qjobs.plan.ladder import Ladder, fewest_shots
from qjobs.plan.planning import Planned, PlanPricer
from qjobs.plan.rehearsal import Rehearsal
from qjobs.plan.search import ABOUT_AS_GOOD, default_target, scatter_margin
from qjobs.plan.simulated_counts import Hardware, can_simulate, survival
from qjobs.strategies import open_strategies
from qjobs.strategies.strategy import Problem, Strategy

# Of the samples that the planner rehearses. States of more than four qubits are slow to fit.
_SHARE, _WIDE_SHARE, _NARROW_QUBITS = 0.5, 0.2, 4
_MORE_SHOTS = 4  # Enough to tell bias from variance. More would take longer to fit.
_LEAST_SURVIVAL = 1e-9  # So that a hazard is finite.


@dataclass(frozen=True)
class _Prospect:
    """One device's plans for the design, and how noisy it is."""

    design: Design
    device: Device
    ladder: Ladder
    hazard: float
    gate_hazard: float

    @classmethod
    def of(cls, design: Design, device: Device, strategy: Strategy) -> Self:
        noise = design.noise_on(device)
        problem, given = design.problem, design.setup.options.shots
        if isinstance(given, int) and given < device.min_shots:
            problem = replace(problem, options=replace(problem.options, shots=device.min_shots))
        ladder = Ladder.build(problem, strategy, fewest_shots(device), alone=True)
        whole, readout = (
            -math.log(max(survival(design.feature_map, noise, passes), _LEAST_SURVIVAL))
            for passes in (1, 0)
        )
        return cls(design, device, ladder, whole, whole - readout)

    def rehearsal(self, share: float) -> Rehearsal:
        noise = self.design.noise_on(self.device)
        return Rehearsal(self.design.problem, noise, Hardware.of(self.device), share=share)

    def first_guess(self, target: float) -> int:
        """The rung that the strategy's own formula gives."""
        design, ladder = self.design, self.ladder
        kept = partial(survival, design.feature_map, design.noise_on(self.device))

        def will_do(rung: int) -> bool:
            plan, qubits = ladder.plan(rung), design.feature_map.qubits
            return ladder.strategy.shot_noise_error(plan, qubits, kept) <= target

        return bisect_left(range(len(ladder.rungs) - 1), True, key=will_do)


class _Forecast:
    """The error of any plan on any of the `prospects`, from at most three small rehearsals."""

    def __init__(
        self, prospects: list[_Prospect], target: float | None, known: tuple[_Prospect, Plan] | None
    ) -> None:
        """`known` is a plan that was rehearsed in full. On a quiet device it saves a rehearsal."""
        quiet, noisy = (pick(prospects, key=lambda each: each.hazard) for pick in (min, max))
        quiet_plan = None
        if known and known[0].hazard < (quiet.hazard + noisy.hazard) / 2:
            quiet, quiet_plan = known
        problem = noisy.ladder.problem
        share = _SHARE if problem.feature_map.qubits <= _NARROW_QUBITS else _WIDE_SHARE
        stage = noisy.rehearsal(share)
        self.target = target or default_target(stage.entries())
        self._quiet, self._noisy = quiet, noisy

        plan = noisy.ladder.plan(noisy.first_guess(self.target))
        result = stage.run(plan)
        longer = stage.run(replace(plan, shots=_MORE_SHOTS * (plan.shots or 0)))
        bias_squared = (_MORE_SHOTS * longer.error**2 - result.error**2) / (_MORE_SHOTS - 1)
        self._noisy_bias = min(math.sqrt(max(bias_squared, 0)), result.error)
        self._noisy_variance = self._variance(noisy, plan, result.error)

        plan = quiet_plan or quiet.ladder.plan(quiet.first_guess(self.target))
        error = plan.expected_error or quiet.rehearsal(share).run(plan).error
        self._quiet_variance = self._variance(quiet, plan, error)
        self._margin = partial(scatter_margin, len(problem.angles), round(result.trials / share))

    def cheapest(self, prospect: _Prospect) -> Plan:
        """The first plan within the target, or failing that about as good as any."""
        errors = [self._error(prospect, size * shots) for size, shots in prospect.ladder.rungs]
        margin = self._margin(Hardware.of(prospect.device))
        limits = (self.target / margin, self.target, ABOUT_AS_GOOD * errors[-1])
        rung = next(at for limit in limits for at, error in enumerate(errors) if error <= limit)
        return replace(prospect.ladder.plan(rung), expected_error=errors[rung])

    def _error(self, prospect: _Prospect, shots: int) -> float:
        span = self._noisy.hazard - self._quiet.hazard
        along = (prospect.hazard - self._quiet.hazard) / span if span else 0.0
        variance = self._quiet_variance ** (1 - along) * self._noisy_variance**along
        return min(math.sqrt(variance / shots + self._bias(prospect) ** 2), 1)

    def _bias(self, prospect: _Prospect) -> float:
        most = self._noisy.gate_hazard
        return self._noisy_bias * prospect.gate_hazard / most if most else 0.0

    def _variance(self, prospect: _Prospect, plan: Plan, error: float) -> float:
        """A tenth of the error at least is taken for shot noise, since the bias is itself rough."""
        squared = max(error**2 - self._bias(prospect) ** 2, (error / 10) ** 2)
        return squared * len(plan.bases) * (plan.shots or 0)


def plans_elsewhere(planned: Planned) -> list[tuple[PlanPricer, Plan]]:
    """A packed plan for each other device that the map fits, with its pricer.

    Where no forecast can be made, it is the same plan as here, without an `expected_error`.
    """
    design, here = _unpacked(planned.design), planned.plan
    pricers: dict[Device, PlanPricer] = {}
    for device in known_devices() if here.shots else ():
        with suppress(InputError):  # The map is too wide for that device.
            if device != design.setup.device:
                pricers[device] = PlanPricer(design, device)
    plans = {
        device: replace(here, shots=max(here.shots or 0, device.min_shots), expected_error=None)
        for device in pricers
    }
    strategy = _quick_strategy(design.problem)
    if strategy and (calibrated := [device for device in pricers if device.calibration]):
        prospects = {each: _Prospect.of(design, each, strategy) for each in calibrated}
        # A plan that was cut down for its score sets the error to match.
        target = here.expected_error if planned.instead_of else design.setup.options.error
        own, known = design.setup.device, None
        if own and own.calibration and planned.search and here.strategy == strategy.name:
            known = _Prospect.of(design, own, strategy), here
        with suppress(InputError):  # The options fix too few bases to estimate from.
            forecast = _Forecast(list(prospects.values()), target, known)
            plans |= {device: forecast.cheapest(each) for device, each in prospects.items()}
    found = []
    for device, plan in plans.items():
        with suppress(InputError):  # The map is too long for that device.
            found.append((pricers[device], pricers[device].packed(plan)))
    return found


def _unpacked(design: Design) -> Design:
    """The design without its `--pack`, which suits one device."""
    options = replace(design.setup.options, pack=None)
    return replace(design, setup=replace(design.setup, options=options))


def _quick_strategy(problem: Problem) -> Strategy | None:
    """An open strategy that measures each sample alone and can be rehearsed, if there is one."""
    strategies = open_strategies(problem.options)
    for strategy in strategies if can_simulate(problem.feature_map, noisy=False) else ():
        is_weighed = len(strategies) == 1 or strategy.is_worth_weighing(problem, rehearsed=True)
        if strategy.measures_alone and is_weighed and strategy.can_rehearse(problem):
            return strategy
    return None
