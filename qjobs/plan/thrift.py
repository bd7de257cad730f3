"""`--plan-for score`: the cheapest plan that scores nearly as well as the default one.

One rehearsed score scatters by about the tolerance itself, so taking the cheapest plan that happens
to pass would pick luck. Instead a few plans of each width are scored, on the same folds, and a
curve through them gives every plan's loss. That loss is then drawn towards what such a saving
usually loses, the more so the fewer rows there are.
"""

from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import TYPE_CHECKING

import numpy as np

from qjobs.arrays import Floats
from qjobs.errors import InputError
from qjobs.orders.plan import Plan
from qjobs.plan.design import Design
from qjobs.plan.ladder import Ladder, fewest_shots
from qjobs.plan.planning import Planned, PlanPricer, make_plan, search_plan
from qjobs.plan.setup import Setup
from qjobs.strategies import strategy_named

if TYPE_CHECKING:
    from qjobs.plan.scoring import Scorer

# Users are promised 0.01 of accuracy or R². The cheapest of many plans to pass has had some luck,
# so it must pass by a margin. This and the rest were chosen by test scores on eight real tables.
MOST_LOSS = 0.008
_LEAST_SHARE = 1 / 3  # Of the default plan's price for each qubit. Scores fall fast below it.
_POWER = 2  # A rehearsed loss grows as this power of one over the price.
_USUAL_LOSS = 0.008  # For each unit by which the default price over the plan's exceeds 1.
_USUAL_ROWS = 100  # A rehearsal on this many rows counts for as much as the usual loss.


@dataclass(frozen=True)
class _Choice:
    design: Design
    plan: Plan
    cost: float
    loss: float = 0.0


def plan_table(design: Design, *, explain: bool) -> Planned:
    """The plan for a table's design: for a kernel or for a score, as its options say."""
    planned = make_plan(design, explain=explain)
    return plan_for_score(planned) if design.setup.options.plan_for == "score" else planned


def plan_for_score(default: Planned) -> Planned:
    """The plan to use instead of `default`. Its design may be narrower, and has the same options.

    It measures the same as `default` if nothing cheaper will do, or no score can be rehearsed.
    """
    best = _cheapest(default) if default.score is not None else None
    if best is None or best.cost >= float(default.cost):
        return replace(default, instead_of=default)
    design, plan, asked = best.design, best.plan, default.design.setup
    fixed = {"plan_for": None, "strategy": plan.strategy, "shots": plan.shots}
    fixed |= strategy_named(plan.strategy).flags(plan)
    if asked.trainer():
        design = design.with_options(**fixed)  # Trained again, for this plan's noise.
    else:
        design = replace(design, setup=Setup.of({**asked.options.given, **fixed}, asked.defaults))
    planned = search_plan(design)
    design = replace(design, setup=asked)
    return replace(planned, design=design, instead_of=default, score_lost=max(best.loss, 0.0))


def _cheapest(default: Planned) -> _Choice:
    """Search the default width and then, for learned angles, each narrower one."""
    from qjobs.plan.scoring import RefoldedScorer, refolding_of

    assert default.search and default.scorer
    design, full_cost = default.design, float(default.cost)
    best = _Choice(design, default.search.chosen, full_cost)
    choices = [*_cheaper(design, default, best), best]
    # Hand-made angles keep their width, since each qubit holds columns of its own.
    widths = design.fewer_qubits() if refolding_of(design) else ()
    # A third probe hardly moves the slope, but steadies the score that other widths must match.
    scores = _fitted_scores(default.scorer, choices, probes=3 if widths else 2)
    full_score, trust = scores[-1], default.scorer.rows / (default.scorer.rows + _USUAL_ROWS)

    def first_good(choices: list[_Choice], scores: Floats) -> _Choice | None:
        for choice, score in zip(choices, scores, strict=True):
            usual = _USUAL_LOSS * (full_cost / choice.cost - 1)
            loss = float(trust * (full_score - score) + (1 - trust) * usual)
            if loss <= MOST_LOSS:
                return replace(choice, loss=loss)
        return None

    best = first_good(choices, scores) or best
    for qubits in widths:
        with suppress(InputError):  # The options do not suit this width.
            narrower = design.with_options(qubits=qubits)
            choices, refolding = _cheaper(narrower, default, best), refolding_of(narrower)
            if choices and refolding:
                scores = _fitted_scores(RefoldedScorer(narrower, refolding), choices, probes=2)
                best = first_good(choices, scores) or best
    return best


def _cheaper(design: Design, default: Planned, than: _Choice) -> list[_Choice]:
    """The plans of the default's strategy that are worth weighing for `design`, cheapest first."""
    device, strategy = design.setup.device, strategy_named(default.plan.strategy)
    ladder = Ladder.build(design.problem, strategy, fewest_shots(device), alone=True)
    pricer, plans = PlanPricer(design, device), map(ladder.plan, range(len(ladder.rungs)))
    priced = (_Choice(design, plan, float(pricer.cost(plan))) for plan in plans)
    width = design.feature_map.qubits / default.design.feature_map.qubits
    least = _LEAST_SHARE * width * float(default.cost)
    return [each for each in takewhile(lambda c: c.cost < than.cost, priced) if each.cost >= least]


def _fitted_scores(scorer: "Scorer", choices: list[_Choice], *, probes: int) -> Floats:
    """Every choice's score, from a curve through a few that never falls as the price rises."""
    costs = np.array([each.cost for each in choices])
    wanted = np.geomspace(costs[0], costs[-1], probes)
    probed = np.unique(np.abs(costs[:, None] - wanted).argmin(axis=0))
    # A score of None becomes NaN, which no plan passes with.
    scores = np.array([scorer.score(choices[at].plan) for at in probed], dtype=float)
    noisiness = (costs[-1] / costs) ** _POWER
    offsets = noisiness - noisiness[probed].mean()
    slope = np.linalg.lstsq(offsets[probed, None], scores - scores.mean())[0].item()
    return np.asarray(scores.mean() + min(slope, 0.0) * offsets)
