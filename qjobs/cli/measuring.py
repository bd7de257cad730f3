"""Commands that plan and measure."""

from typing import TYPE_CHECKING, Any

import click

import qjobs
from qjobs.cli import options
from qjobs.cli.common import command, emit
from qjobs.cli.options import flag, given, option

if TYPE_CHECKING:
    from qjobs.show.sections import Shown


@command("qjobs estimate table.csv --target price --train 40 --test 40 --backend forte-1")
@options.data
@options.plan()
@option("--budget", "USD", "Also show the best plan that this buys.")
@click.option("--store", hidden=True)
def estimate(data: str, **keywords: Any) -> "Shown":
    """Plan and price a run, offline.

    DATA is a table, or iris, wine, breast-cancer, digits or diabetes.
    """
    return qjobs.estimate(data, **given(keywords))


@command("qjobs compare wine --feature-map suzuki,zz --qubits 4,6")
@options.data
@options.plan(lists=True)
@click.option("--store", hidden=True)
def compare(data: str, features: tuple[str, ...], **keywords: Any) -> "Shown":
    """Rank feature maps and settings on the free simulator."""
    return qjobs.compare(
        data, features=[each.split(",") for each in features] or None, **given(keywords)
    )


@command(
    "qjobs submit iris --noise 0.001,0.005 --fit",
    "qjobs submit wine --backend emulator:forte-1 --name rehearsal --budget 2500",
)
@options.data
@options.plan()
@option("--name", "RUN", "Needed on a paid backend. [default: from the data]")
@option(
    "--s3",
    "s3://BUCKET/PREFIX",
    "For results: a bucket of yours that Braket may write to. [default: Braket's usual bucket]",
)
@option("--collect", "ID", "Take over the tasks of a lost run, whose id a refusal gave.")
@options.spending
@options.stopping
@options.fit_elsewhere
@flag("--fit", "Fit a model once the run is complete.")
def submit(data: str, fit: bool | None, **keywords: Any) -> None:
    """Measure a table's kernel. Repeat it to resume.

    DATA is a table, or iris, wine, breast-cancer, digits or diabetes.
    """
    run = qjobs.submit(data, **given(keywords))
    status = run.status()
    if fit and status.state == "complete":
        fitted = run.fit()
        emit(status.to_dict() | {"fit": fitted.to_dict()}, fitted.sections())
    else:
        emit(status.to_dict(), status.sections())


@command("qjobs resume pilot", "qjobs resume pilot --shots 200 --budget 2000")
@options.run_argument()
@option("--shots", "N", "A higher total of shots; only the difference is measured.")
@options.spending
@options.stopping
@flag("--retry-canary", "Measure the controls again.")
@flag("--ignore-canary", "Go on although the controls were bad.")
@flag("--resend-unsettled", "Send again what has no task, or no results, that can be found.")
def resume(name: str, **keywords: Any) -> "Shown":
    """Collect and finish a run, or add shots."""
    return qjobs.resume(name, **given(keywords)).status()


@command("qjobs extend pilot table.csv --train 300 --test 100 --budget 5000")
@options.run_argument()
@options.data
@option("--train", "N", "Training rows in all, with those that the run has.", int)
@option("--test", "N", "Test rows in all. [default for both: every new row]", int)
@options.reading
@options.spending
@options.stopping
@options.fit_elsewhere
def extend(name: str, data: str, **keywords: Any) -> "Shown":
    """Add rows to a run, measuring only what is new."""
    return qjobs.extend(name, data, **given(keywords)).status()


@command("qjobs cancel pilot", "qjobs cancel pilot --drop")
@options.run_argument()
@flag("--drop", "Also give up the rows, shots and predictions that are still owed.")
@options.faults
@options.store
def cancel(name: str, **keywords: Any) -> "Shown":
    """Cancel a run's waiting tasks, keeping its results."""
    return qjobs.cancel(name, **given(keywords))
