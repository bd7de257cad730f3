"""`predict`: score new rows, measuring only what the model needs, or simulating them."""

import csv
import io
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np

from qjobs.analysis.answers import class_probabilities
from qjobs.analysis.predicting import RowsToPredict
from qjobs.analysis.saved_models import fit_command, training_answers, usable_model
from qjobs.analysis.simulating import SimulatedModel
from qjobs.arrays import Array, Floats, Ints
from qjobs.errors import InputError
from qjobs.files import replacing
from qjobs.jobs.growing import read_more
from qjobs.keywords import subset, takes
from qjobs.models.fitting import Answers
from qjobs.models.metrics import scores
from qjobs.money import dollars
from qjobs.options import JobOptions, PredictOptions
from qjobs.show.labels import describe_source
from qjobs.show.sections import Section, Shown, number
from qjobs.show.watcher import Watcher
from qjobs.store.outputs import checked_output
from qjobs.store.run import StoredRun
from qjobs.store.samples import find_among
from qjobs.store.schema import SavedModel
from qjobs.text import counted


@dataclass(frozen=True)
class Prediction(Shown):
    """A prediction for each row of a table, in its order.

    A row with no values has None in every list.

    Attributes:
        backend, source: Where these rows' kernel came from, which may not be where the run's did.
        predictions: Class names, or targets in their own units.
        lower, upper: The ends of 95% intervals, if the model has them.
        probabilities: A list for each class name, if they were asked for.
        scores: Metrics over the rows that came with a target.
        training_rows: How many of those rows the model was trained on.
        cost_usd: What this call spent. `spent_usd` is the run's total.
    """

    name: str
    backend: str
    source: str
    strategy: str
    predictions: list[str | None] | list[float | None]
    lower: list[float | None] | None
    upper: list[float | None] | None
    probabilities: dict[str, list[float | None]] | None
    new_samples: int
    cost_usd: float
    spent_usd: float
    scores: dict[str, Any] | None
    training_rows: int
    out: str | None

    def to_dict(self) -> dict[str, Any]:
        return dict(vars(self))  # `asdict` would copy a million answers one by one.

    def sections(self) -> list[Section]:
        predicted = len(self.predictions) - self.predictions.count(None)
        rows = [
            ("Rows", f"{predicted:,} predicted; {counted(self.new_samples, 'new sample')}"),
            ("Counts", f"{describe_source(self.backend, self.source)}, {self.strategy}"),
        ]
        if self.spent_usd:
            rows.append(("Cost", f"{dollars(self.cost_usd)} now, {dollars(self.spent_usd)} in all"))
        for key, label in (("accuracy", "Accuracy"), ("r2", "R²")):
            if self.scores and key in self.scores:
                text = f"{number(self.scores[key])} on all rows with a target"
                rows.append((label, f"{text}, training rows too" if self.training_rows else text))
        return [Section([*rows, ("Written to", self.out)] if self.out else rows)]


@takes(PredictOptions)
def predict(options: PredictOptions) -> Prediction:
    """Predict every row of `data` with a fitted model, and write them to the CSV file `out`.

    Rows that are already measured need no network and write nothing to the run. Nor does any row
    with `backend="local"`, which simulates them.
    """
    run = StoredRun.open(options.name, options.store)
    path = None if options.out is None else checked_output(options.out, ".csv", keep=options.data)
    table, _, preprocessor = read_more(run, options.data, options, every_row=True)
    saved, outdated = _model(run, options)
    (rows, notes), length, target = preprocessor.transform(table), len(table), run.target
    del table  # A long one is most of the memory.
    Watcher(options.quiet).note(*notes, *outdated)
    if options.backend:
        answers = SimulatedModel.of(run, saved).answers(rows.angles)
        new_samples, cost = 0, Decimal(0)
    else:
        answers, new_samples, cost = _measured(run, saved, rows.angles, options)

    def column(values: Array) -> list[Any]:
        return _lined_up(values, rows.positions, length)

    predicted, lower, upper, probabilities = answers.predictions, None, None, None
    if answers.intervals is not None:
        lower, upper = map(column, answers.intervals.T)
    if options.probabilities:
        by_class = class_probabilities(answers, len(target.classes)).T
        probabilities = dict(zip(target.classes, map(column, by_class), strict=True))
    named = np.array(target.classes, object)[predicted.astype(int)] if target.classes else predicted
    scored = rows.angles[~np.isnan(rows.targets)]
    trained = find_among(run.angles()[saved["kernel"]["train"]], scored) >= 0
    found = scores(target.task, rows.targets, predicted, target.classes, answers.probabilities)
    prediction = Prediction(
        name=run.name,
        backend=options.backend or run.manifest.backend,
        source="simulated" if options.backend else run.manifest.source,
        strategy=run.plan.strategy,
        predictions=column(named),
        lower=lower,
        upper=upper,
        probabilities=probabilities,
        new_samples=new_samples,
        cost_usd=float(cost),
        spent_usd=float(StoredRun.open(options.name, options.store).ledger.purse().spent),
        scores=found if len(scored) else None,
        training_rows=int(trained.sum()),
        out=str(path) if path else None,
    )
    if path:
        _write_csv(path, prediction)
    return prediction


def _model(run: StoredRun, options: PredictOptions) -> tuple[SavedModel, list[str]]:
    """The saved model and its notes, if it can give all that is asked."""
    saved, notes = usable_model(run, options.model_name)
    if options.probabilities and not run.target.classes:
        raise InputError(
            f"{run.name!r} predicts a number, so it has no classes to give --probabilities for. "
            "For intervals, fit it with --model gp."
        )
    if options.probabilities and training_answers(saved).probabilities is None:
        raise InputError(
            f"The model {options.model_name!r} was saved without probabilities. "
            f"Fit it again, which is free, with: {fit_command(run, options.model_name)}"
        )
    return saved, notes


def _measured(
    run: StoredRun, saved: SavedModel, angles: Floats, options: PredictOptions
) -> tuple[Answers, int, Decimal]:
    """The answers from the run's own backend, how many samples were new, and what they cost."""
    request, cost = RowsToPredict.of(run, saved, angles), Decimal(0)
    if not request.is_stored():
        with run.writing():
            # Until now a writer could add samples, and the model or the ledger could be replaced.
            run = StoredRun.open(options.name, options.store)
            request = RowsToPredict.of(run, _model(run, options)[0], angles)
            cost = request.measure(subset(options, JobOptions))
    return request.answers(), len(request.new), cost


def _lined_up(values: Array, positions: Ints, length: int) -> list[Any]:
    """A list of `length` with `values` at `positions`, and None elsewhere."""
    items = np.full(length, None)
    items[positions] = values
    return list(items.tolist())


def _write_csv(path: Path, prediction: Prediction) -> None:
    columns: dict[str, Iterable[Any]] = {
        "row": range(1, len(prediction.predictions) + 1),
        "prediction": map(_inert, prediction.predictions),
    }
    if prediction.lower and prediction.upper:
        columns |= {"lower": prediction.lower, "upper": prediction.upper}
    # After the prefix, a class name can be neither a formula nor another column's name.
    columns |= {f"probability_{name}": p for name, p in (prediction.probabilities or {}).items()}
    with replacing(path) as file, io.TextIOWrapper(file, "utf-8", newline="") as text:
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(columns)
        writer.writerows(zip(*columns.values(), strict=True))


def _inert(value: str | float | None) -> str | float | None:
    """Keep a spreadsheet from running a class name as a formula."""
    if not isinstance(value, str) or not value.startswith(("=", "+", "-", "@", "\t", "\r")):
        return value
    return value if value[1:].replace(".", "", 1).isdigit() and value[0] in "+-" else f"'{value}"
