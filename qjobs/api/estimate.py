"""`estimate`: the plan and its price, offline and without credentials."""

from qjobs.keywords import takes
from qjobs.options import EstimateOptions
from qjobs.plan.design import Design
from qjobs.plan.estimate import Estimate, describe
from qjobs.plan.planning import make_plan
from qjobs.plan.setup import Setup


@takes(EstimateOptions)
def estimate(options: EstimateOptions) -> Estimate:
    """Plan and price a run. With `budget`, also find the best plan that it buys.

    >>> estimate("iris", train=20, test=10).circuits
    410
    """
    design = Design.of_table(options.data, Setup.of(options.given))
    return describe(make_plan(design, explain=True), options.dollars)
