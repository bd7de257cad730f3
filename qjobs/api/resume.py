"""`resume`: collect and finish a run."""

from qjobs.api.handle import Run
from qjobs.jobs.growing import resume_run
from qjobs.keywords import takes
from qjobs.options import ResumeOptions


@takes(ResumeOptions)
def resume(options: ResumeOptions) -> Run:
    """Collect and finish a run. With more `shots`, measure only the difference."""
    return Run(resume_run(options))
