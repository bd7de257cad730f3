"""What to measure, and how to estimate a kernel from it."""

from pkgutil import resolve_name

import numpy as np

from qjobs.arrays import Ints
from qjobs.errors import InputError
from qjobs.keywords import as_flags
from qjobs.options import PlanOptions
from qjobs.orders.orders import EXACT_SHOTS, Order
from qjobs.orders.plan import Plan
from qjobs.registry import STRATEGIES
from qjobs.strategies.strategy import Problem, Strategy

FREE_SHOTS = 500  # As in the published protocol.


def strategy_named(name: str) -> Strategy:
    """The strategy with this name in the registry."""
    strategy: Strategy = resolve_name(STRATEGIES[name])(name)
    return strategy


def open_strategies(options: PlanOptions) -> list[Strategy]:
    """The strategies that these options leave open, the plainest first."""
    every = [strategy_named(name) for name in STRATEGIES]
    used = {
        name: getattr(options, name)
        for strategy in every
        for name in strategy.own_options
        if getattr(options, name)
    }
    found = [
        strategy
        for strategy in every
        if options.strategy in ("auto", strategy.name)
        and options.kernel in strategy.estimators
        and used.keys() <= set(strategy.own_options)
    ]
    if not found:
        asked = as_flags({"strategy": options.strategy, "kernel": options.kernel} | used)
        takes = "; ".join(f"{each.name} takes {each.takes()}" for each in every)
        raise InputError(f"No strategy takes {asked}. Leave one of them out: {takes}.")
    return found


def free_plan(problem: Problem) -> Plan:
    """The plan where measuring costs nothing: the plainest strategy allowed, unrehearsed."""
    options = problem.options
    strategy = open_strategies(options)[0]
    size = strategy.given_size(options) or strategy.free_size(problem)
    shots = None if isinstance(options.shots, str) else options.shots or FREE_SHOTS
    return strategy.plan(problem, size, shots)


def order_for(plan: Plan, shots: int | None, samples: Ints, against: Ints) -> Order:
    """What `plan` must measure to give the kernel of `samples` against those in `against`."""
    return strategy_named(plan.strategy).order(plan, shots or EXACT_SHOTS, samples, against)


def table_order(plan: Plan, shots: int | None, train: Ints, test: Ints) -> Order:
    """What `plan` must measure for the training and the test block."""
    return order_for(plan, shots, np.r_[train, test], train)
