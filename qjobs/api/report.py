"""`report` and `plots`: a run as one HTML page, or as figures. Offline; the run is only read."""

from pathlib import Path

from matplotlib.figure import Figure

from qjobs.files import write_whole
from qjobs.keywords import takes
from qjobs.options import PlotsOptions, ReportOptions
from qjobs.reporting import facts
from qjobs.reporting.figures import draw
from qjobs.reporting.findings import examine
from qjobs.reporting.methods import write_methods
from qjobs.reporting.page import page_style, render
from qjobs.reporting.steps import reproduction
from qjobs.store.outputs import checked_output
from qjobs.store.run import StoredRun


@takes(ReportOptions)
def report(options: ReportOptions) -> Path:
    """Write a run's report to `out`, as one HTML file that needs nothing else. Returns its path."""
    run, path = StoredRun.open(options.name, options.store), checked_output(options.out, ".html")
    found = examine(run, options.model_name)
    steps, caveats = reproduction(found)
    with page_style():
        page = render(
            status=found.status,
            fit=found.analysis and found.analysis.fit,
            kernels=found.kernels,
            plots=draw(found),
            notes=found.notes,
            steps=steps,
            caveats=caveats,
            methods=write_methods(found),
            **facts.describe(found),
        )
    write_whole(path, page.encode(errors="replace"))
    return path


@takes(PlotsOptions)
def plots(options: PlotsOptions) -> dict[str, Figure]:
    """The report's figures by name, leaving out those that the run has nothing for.

    They are `kernels`, `spectrum`, `confusion` or `parity`, `comparison`, `tuning`, `circuit`,
    `spending`, `canary` and `chip`. pyplot does not know of them, so there is nothing to close.

    >>> import qjobs
    >>> sorted(qjobs.submit("iris", train=30, test=15, quiet=True).plots())
    ['circuit', 'comparison', 'confusion', 'kernels', 'spectrum', 'tuning']
    """
    return {**draw(examine(StoredRun.open(options.name, options.store), options.model_name))}
