"""`predict`: score new rows, measuring only what the model needs."""

import csv
import io
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np

from qjobs.analysis.predicting import RowsToPredict
from qjobs.files import write_whole
from qjobs.jobs.growing import lined_up, read_more
from qjobs.keywords import subset, takes
from qjobs.models.metrics import scores
from qjobs.money import dollars
from qjobs.options import JobOptions, PredictOptions
from qjobs.show.labels import describe_source
from qjobs.show.sections import Section, Shown, number
from qjobs.show.watcher import Watcher
from qjobs.store.outputs import checked_output
from qjobs.store.run import StoredRun
from qjobs.store.staleness import EXPLANATIONS


@dataclass(frozen=True)
class Prediction(Shown):
    """A prediction for each row of a table, in its order.

    Attributes:
        predictions: Class names, or targets in their own units. None for a row with no values.
        scores: Metrics over the rows that came with a target, which may include training rows.
        cost_usd: What this call spent. `spent_usd` is the run's total.
    """

    name: str
    backend: str
    source: str
    strategy: str
    predictions: list[str | None] | list[float | None]
    new_samples: int
    cost_usd: float
    spent_usd: float
    scores: dict[str, Any] | None
    out: str | None

    def sections(self) -> list[Section]:
        predicted = sum(value is not None for value in self.predictions)
        rows = [
            ("Rows", f"{predicted:,} predicted; {self.new_samples:,} new samples"),
            ("Counts", f"{describe_source(self.backend, self.source)}, {self.strategy}"),
        ]
        if self.spent_usd:
            rows.append(("Cost", f"{dollars(self.cost_usd)} now, {dollars(self.spent_usd)} in all"))
        for key, label in (("accuracy", "Accuracy"), ("r2", "R²")):
            if self.scores and key in self.scores:
                text = f"{number(self.scores[key])} on all rows with a target, training rows too"
                rows.append((label, text))
        return [Section([*rows, ("Written to", self.out)] if self.out else rows)]


@takes(PredictOptions)
def predict(options: PredictOptions) -> Prediction:
    """Predict every row of `data` with a fitted model, and write them to the CSV file `out`.

    Rows that are already measured need no network and write nothing to the run.
    """
    name, store, model_name, out = options.name, options.store, options.model_name, options.out
    run = StoredRun.open(name, store)
    path = checked_output(out, ".csv", keep=options.data) if out is not None else None
    table, _, preprocessor = read_more(run, options.data, options, every_row=True)
    plan, target = run.plan, run.target
    rows, notes = preprocessor.transform(table)
    request, cost = RowsToPredict.of(run, model_name, rows.angles), Decimal(0)
    if request.outdated:
        notes.append(
            f"The model {model_name!r} is outdated: {EXPLANATIONS['outdated']}. It still answers "
            "rightly; fit it again to use the run as it is now."
        )
    Watcher(options.quiet).note(*notes)
    if not request.is_stored():
        with run.writing():
            # Until now a writer could add samples, and the model or the ledger could be replaced.
            request = RowsToPredict.of(StoredRun.open(name, store), model_name, rows.angles)
            cost = request.measure(subset(options, JobOptions))
    predicted = request.answers()
    values = (
        [target.classes[int(index)] for index in predicted]
        if target.classes
        else predicted.tolist()
    )
    values = lined_up(values, rows, table)
    if path:
        write_whole(path, _csv(values))
    known = not np.isnan(rows.targets).all()
    return Prediction(
        name=name,
        backend=run.manifest.backend,
        source=run.manifest.source,
        strategy=plan.strategy,
        predictions=values,
        new_samples=len(request.new),
        cost_usd=float(cost),
        spent_usd=float(request.run.ledger.purse().spent),
        scores=scores(target.task, rows.targets, predicted, target.classes) if known else None,
        out=str(path) if path else None,
    )


def _csv(values: list[Any]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(("row", "prediction"))
    writer.writerows((row, _inert(value)) for row, value in enumerate(values, start=1))
    return text.getvalue().encode()


def _inert(value: str | float | None) -> str | float | None:
    """Keep a spreadsheet from running a class name as a formula."""
    if not isinstance(value, str) or not value.startswith(("=", "+", "-", "@", "\t", "\r")):
        return value
    return value if value[1:].replace(".", "", 1).isdigit() and value[0] in "+-" else f"'{value}"
