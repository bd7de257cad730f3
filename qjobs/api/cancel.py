"""`cancel`: the only thing that cancels paid tasks."""

from qjobs.jobs.cancelling import cancel_tasks, drop_owed
from qjobs.jobs.status import Status, read_status
from qjobs.keywords import subset, takes
from qjobs.options import CancelOptions, JobOptions
from qjobs.store.run import StoredRun


@takes(CancelOptions)
def cancel(options: CancelOptions) -> Status:
    """Cancel a run's waiting tasks, and keep the results of those that it is too late to stop."""
    run = StoredRun.open(options.name, options.store)
    with run.writing():
        cancel_tasks(run, subset(options, JobOptions))
        if options.drop:
            drop_owed(run)
    return read_status(run)
