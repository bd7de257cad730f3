"""Commands that turn counts into models, predictions and files."""

from typing import TYPE_CHECKING, Any

import click

import qjobs
from qjobs.cli import options
from qjobs.cli.common import command, emit
from qjobs.cli.options import choice, given, option

if TYPE_CHECKING:
    from qjobs.show.sections import Shown


@command("qjobs fit pilot", "qjobs fit pilot --repair suzuki --C 0.3 --epsilon 0 --name paper")
@options.run_argument()
@options.repair
@choice("--model", "svm ridge", "[default: svm]")
@option("--C C", "X[,X]", "A value or a grid. [default: tuned]")
@option("--epsilon", "X[,X]", "In standard deviations of the target. [default: tuned]")
@option("--gamma", "X[,X]", "Of the projected kernel. [default: tuned]")
@option("--box-cox", "auto|X", "Transform a positive target.")
@options.model_name
@options.store
def fit(name: str, **keywords: Any) -> "Shown":
    """Repair the kernel and tune a model, offline."""
    return qjobs.fit(name, **given(keywords))


@command("qjobs predict pilot new-rows.csv --out predictions.csv")
@options.run_argument()
@options.data
@option("--out", "FILE.csv", "Where to write the predictions.", click.Path(), required=True)
@options.model_name
@options.reading
@options.spending
def predict(name: str, data: str, **keywords: Any) -> "Shown":
    """Score new rows, measuring only what the model needs."""
    return qjobs.predict(name, data, **given(keywords))


@command("qjobs export pilot --out kernel.npz --repair none")
@options.run_argument()
@option("--out", "FILE.npz", "Where to write the arrays.", click.Path(), required=True)
@options.repair
@option("--gamma", "X", "Of the projected kernel. [default: 1]", float)
@options.store
def export(name: str, out: str, **keywords: Any) -> None:
    """Write the kernel, angles and targets as NumPy arrays."""
    from qjobs.show.sections import Section

    arrays = qjobs.export(name, out=out, **given(keywords))
    origin = {key: str(arrays.pop(key)) for key in ("source", "strategy")}
    shapes = {key: array.shape for key, array in arrays.items()}
    rows = [("Written to", out), ("Counts", ", ".join(origin.values()))]
    rows += [(key, " × ".join(map(str, shape))) for key, shape in shapes.items()]
    emit({"name": name, "out": out, **origin, "shapes": shapes}, [Section(rows)])


@command("qjobs report pilot --out pilot.html")
@options.run_argument()
@option("--out", "FILE.html", "Where to write the report.", click.Path(), required=True)
@options.model_name
@options.store
def report(name: str, out: str, **keywords: Any) -> None:
    """Write one self-contained page of a run's kernels, scores and costs."""
    from qjobs.jobs.status import describe_source
    from qjobs.show.sections import Section

    qjobs.report(name, out=out, **given(keywords))
    status = qjobs.open_run(name, keywords["store"]).status()
    counts = f"{describe_source(status.backend, status.source)}, {status.strategy}"
    emit(
        {"name": name, "out": out, "source": status.source, "strategy": status.strategy},
        [Section([("Written to", out), ("Counts", counts)])],
    )


@command("qjobs import counts.csv --labels labels.csv --qubits 3 --name harmony", name="import")
@click.argument("counts", type=click.Path())
@option(
    "--labels", "FILE", "A label or value for each sample, in order.", click.Path(), required=True
)
@option("--qubits", "N", "The width of the circuits.", int, required=True)
@option("--name", "RUN", "The new run's name.", required=True)
@option("--test", "N", "Make the last N samples test rows. [default: 0]", int)
@choice("--task", "classify regress", "[default: inferred]")
@option("--readout-error", "P", "The chance that a bit was misread, for --repair readout.", float)
@options.reading
@options.store
def import_counts(counts: str, **keywords: Any) -> "Shown":
    """Make a run from counts measured elsewhere.

    COUNTS has the columns i, j, zeros and shots, with samples numbered from 0.
    """
    return qjobs.import_counts(counts, **given(keywords)).status()
