"""`predict`: score new rows, measuring only what the model needs."""

import csv
import io
from dataclasses import dataclass, replace
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np

from qjobs import limits
from qjobs.analysis.matrices import Measured
from qjobs.analysis.saved_models import DEFAULT_MODEL, fit_command, load_model, model_standing
from qjobs.arrays import Array, Floats, Ints, State
from qjobs.errors import InputError
from qjobs.jobs.job import Job, NewWork
from qjobs.jobs.status import describe_source
from qjobs.jobs.tables import lined_up, read_more, take_reading
from qjobs.jobs.terms import JobOptions
from qjobs.models.fitting import Model
from qjobs.models.metrics import scores
from qjobs.money import dollars
from qjobs.orders.orders import Order, order_for
from qjobs.plan.design import Source
from qjobs.schedule.backlog import Backlog
from qjobs.show.sections import Section, Shown, number
from qjobs.store.files import write_whole
from qjobs.store.outputs import checked_output
from qjobs.store.run import Location, StoredRun
from qjobs.store.samples import identify
from qjobs.store.staleness import EXPLANATIONS
from qjobs.strategies.fitted import FittedKernel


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
                rows.append(
                    (
                        label,
                        f"{number(self.scores[key])} on all rows with a target, training rows too",
                    )
                )
        return [Section([*rows, ("Written to", self.out)] if self.out else rows)]


@dataclass(frozen=True)
class _Request:
    """Rows to predict, matched with a model and with the run as it was at one moment.

    Attributes:
        ids: Each row's sample. `new` holds the angles of those that the run lacks.
        need: The cells that the answers take.
    """

    run: StoredRun
    saved: State
    kernel: FittedKernel
    outdated: bool
    ids: Ints
    new: Floats
    need: Order

    @classmethod
    def of(cls, run: StoredRun, model_name: str, angles: Floats) -> "_Request":
        saved = load_model(run, model_name)
        standing = model_standing(run, saved)
        if standing == "invalid":
            raise InputError(
                f"The model {model_name!r} cannot be used: {EXPLANATIONS[standing]}, as happens "
                "when an older ledger is put back. Nothing was measured or spent. "
                f"Fit it again with: {fit_command(run, model_name)}"
            )
        kernel, support = FittedKernel.from_state(saved["kernel"]), saved["support"]
        ids, new = identify(run.angles(), angles)
        limits.require_memory(len(ids), len(support), copies=limits.WORKING_COPIES)
        unseen = ids[~kernel.repeats(ids)]
        need = order_for(run.plan, saved["shots"], unseen, kernel.needs(support))
        return cls(run, saved, kernel, standing == "outdated", ids, new, need)

    def is_stored(self) -> bool:
        """Whether the run can answer as it is."""
        if len(self.new):
            return False
        if self.kernel.repeats(self.ids).all() or not self.need.size():
            return True
        return Backlog(self.run, [replace(self.need, key="unplaced")], self.need).all_stored()

    def measure(self, terms: JobOptions) -> Decimal:
        """Measure what the run lacks, and return the cost. The caller holds the run's lock."""
        before, orders = self.run.ledger.purse().spent, [self.need] if self.need.size() else []
        Job(self.run, NewWork(orders, self.new, need=self.need), terms).wait()
        return self.run.ledger.purse().spent - before

    def answers(self) -> Array:
        ids, kernel, known = self.ids, self.kernel, self.saved["train_predictions"]
        predicted, repeats = np.empty(len(ids), known.dtype), kernel.repeats(ids)
        predicted[repeats] = known[np.searchsorted(kernel.train, ids[repeats])]
        rows = Measured(self.run).against(kernel, ids[~repeats], self.saved["support"])
        predicted[~repeats] = Model.from_state(self.saved["model"]).predict(rows)
        return predicted


def predict(
    name: str,
    data: Source,
    *,
    store: Location = None,
    out: str | Path | None = None,
    model_name: str = DEFAULT_MODEL,
    **terms: Any,
) -> Prediction:
    """Predict every row of `data` with a fitted model, and write them to the CSV file `out`.

    Rows that are already measured need no network and write nothing to the run.
    """
    reading = take_reading(terms)
    allowed, run = JobOptions.only(terms), StoredRun.open(name, store)
    if allowed.detach or allowed.partial:
        raise InputError("predict needs all its results, so it takes neither detach nor partial.")
    path = checked_output(out, ".csv", keep=data) if out is not None else None
    table, _, preprocessor = read_more(run, data, reading, every_row=True)
    plan, target = run.plan, run.target
    rows, notes = preprocessor.transform(table)
    request, cost = _Request.of(run, model_name, rows.angles), Decimal(0)
    if request.outdated:
        notes.append(
            f"The model {model_name!r} is outdated: {EXPLANATIONS['outdated']}. It still answers "
            "rightly; fit it again to use the run as it is now."
        )
    allowed.watcher.note(*notes)
    if not request.is_stored():
        with run.writing():
            # Until now a writer could add samples, and the model or the ledger could be replaced.
            request = _Request.of(StoredRun.open(name, store), model_name, rows.angles)
            cost = request.measure(allowed)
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
