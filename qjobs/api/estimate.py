"""`estimate`: the plan and its price, offline and without credentials."""

from dataclasses import replace
from functools import partial
from typing import Any

from qjobs.keywords import takes
from qjobs.options import EstimateOptions
from qjobs.plan.design import Design
from qjobs.plan.estimate import Estimate, describe, other_devices
from qjobs.plan.rivals import rival_figures
from qjobs.plan.setup import Setup
from qjobs.plan.thrift import plan_for_score, plan_table
from qjobs.threads import in_background


@takes(EstimateOptions)
def estimate(options: EstimateOptions) -> Estimate:
    """Plan and price a run. With `budget`, also find the best plan that it buys.

    On a paid backend the plan of `plan_for="score"` is shown beside the default one.

    >>> estimate("iris", train=20, test=10).circuits
    410
    """
    design = Design.of_table(options.data, Setup.of(options.given))
    planned = plan_table(design, explain=True)
    is_default = not planned.instead_of and not options.fixed_sizes()
    rivals = partial(rival_figures, planned.design) if options.baselines else dict[str, Any]
    with in_background(partial(other_devices, planned)) as others, in_background(rivals) as scores:
        thrifty = plan_for_score(planned) if design.setup.device and is_default else None
        return replace(describe(planned, options.dollars, thrifty), **others(), **scores())
