"""`predict`: score new rows, measuring only what the model needs."""

import csv
import io
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from qjobs import limits
from qjobs.api.design import Source
from qjobs.api.fit import DEFAULT_MODEL, load_model
from qjobs.api.job import Demand, Job
from qjobs.api.kernels import Measured
from qjobs.api.output import checked_output
from qjobs.api.status import describe_source
from qjobs.api.tables import read_more, take_reading
from qjobs.api.terms import Terms
from qjobs.errors import InputError
from qjobs.learn.kernels import FittedKernel
from qjobs.learn.metrics import scores
from qjobs.learn.models import Model
from qjobs.money import dollars
from qjobs.plan.orders import order_for
from qjobs.show.sections import Section, Shown, number
from qjobs.store import contents
from qjobs.store.files import write_whole
from qjobs.store.run import Location, StoredRun
from qjobs.store.samples import identify


@dataclass(frozen=True)
class Prediction(Shown):
    """A prediction for each row of a table, in its order.

    Attributes:
        predictions: Class names, or targets in their own units.
        scores: Metrics over the rows that came with a target, which may include training rows.
        cost_usd: What this call spent. `spent_usd` is the run's total.
    """

    name: str
    backend: str
    source: str
    strategy: str
    predictions: list[str] | list[float]
    new_samples: int
    cost_usd: float
    spent_usd: float
    scores: dict[str, Any] | None
    out: str | None

    def sections(self) -> list[Section]:
        rows = [
            ("Rows", f"{len(self.predictions):,} predicted; {self.new_samples:,} new samples"),
            ("Counts", f"{describe_source(self.backend, self.source)}, {self.strategy}"),
        ]
        if self.spent_usd:
            rows.append(("Cost", f"{dollars(self.cost_usd)} now, {dollars(self.spent_usd)} in all"))
        for key, label in (("accuracy", "Accuracy"), ("r2", "R²")):
            if self.scores and key in self.scores:
                rows.append(
                    (
                        label,
                        f"{number(self.scores[key])} on all rows with a target, training rows too",
                    )
                )
        return [Section([*rows, ("Written to", self.out)] if self.out else rows)]


def predict(
    name: str,
    data: Source,
    *,
    store: Location = None,
    out: str | Path | None = None,
    model_name: str = DEFAULT_MODEL,
    **terms: Any,
) -> Prediction:
    """Predict every row of `data` with a fitted model, and write them to the CSV file `out`."""
    reading = take_reading(terms)
    allowed, run = Terms.only(terms), StoredRun.open(name, store)
    if allowed.detach or allowed.partial:
        raise InputError("predict needs all its results, so it takes neither detach nor partial.")
    path = checked_output(out, ".csv", keep=data) if out is not None else None
    table, _, preprocessor = read_more(run, data, reading)
    saved, plan, target = load_model(run, model_name), contents.plan(run), contents.target(run)
    model, kernel = Model.from_state(saved["model"]), FittedKernel.from_state(saved["kernel"])
    rows, notes = preprocessor.transform(table)
    if saved["fit"]["train_rows"] < len(contents.splits(run)[0]) or saved[
        "shots"
    ] != contents.shots(run):
        notes.append("The run has grown since this model was fitted; fit it again to use the rest.")
    allowed.watcher.note(*notes)
    with run.writing():
        before = run.ledger.purse().spent
        ids, new = identify(contents.angles(run), rows.angles)
        limits.require_memory(len(ids), len(saved["support"]), copies=limits.WORKING_COPIES)
        repeats = kernel.repeats(ids)
        need = order_for(plan, saved["shots"], ids[~repeats], kernel.needs(saved["support"]))
        Job(run, Demand([need] if need.size() else [], new, need=need), allowed).wait()
        spent = run.ledger.purse().spent
    predicted = np.empty(len(ids), saved["train_predictions"].dtype)
    predicted[repeats] = saved["train_predictions"][np.searchsorted(kernel.train, ids[repeats])]
    predicted[~repeats] = model.predict(
        Measured(run).against(kernel, ids[~repeats], saved["support"])
    )
    values = (
        [target.classes[int(index)] for index in predicted]
        if target.classes
        else predicted.tolist()
    )
    if path:
        write_whole(path, _csv(rows.positions.tolist(), values))
    known = not np.isnan(rows.targets).all()
    return Prediction(
        name=name,
        backend=run.manifest.backend,
        source=run.manifest.source,
        strategy=plan.strategy,
        predictions=values,
        new_samples=len(new),
        cost_usd=float(spent - before),
        spent_usd=float(spent),
        scores=scores(target.task, rows.targets, predicted, target.classes) if known else None,
        out=str(path) if path else None,
    )


def _csv(positions: list[int], values: list[Any]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(("row", "prediction"))
    writer.writerows((at + 1, _inert(value)) for at, value in zip(positions, values, strict=True))
    return text.getvalue().encode()


def _inert(value: str | float) -> str | float:
    """Keep a spreadsheet from running a class name as a formula."""
    if not isinstance(value, str) or not value.startswith(("=", "+", "-", "@", "\t", "\r")):
        return value
    return value if value[1:].replace(".", "", 1).isdigit() and value[0] in "+-" else f"'{value}"
