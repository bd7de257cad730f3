"""`extend`: add rows to a run."""

from qjobs.api.handle import Run
from qjobs.jobs.growing import extend_run
from qjobs.keywords import takes
from qjobs.options import ExtendOptions


@takes(ExtendOptions)
def extend(options: ExtendOptions) -> Run:
    """Grow a run to `train` and `test` rows in all, keeping its preprocessing and its counts."""
    return Run(extend_run(options))
