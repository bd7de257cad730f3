"""Stored runs beside each other: their test scores, and paired tests where they share test rows."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from qjobs.analysis.fit import Fit, analyse
from qjobs.analysis.saved_models import (
    DEFAULT_MODEL,
    chosen_model,
    model_standing,
    on_test_rows,
    saved_predictions,
)
from qjobs.arrays import Array, Floats
from qjobs.data.spelling import fold_label
from qjobs.keywords import read_options
from qjobs.models.metrics import PLAIN_METRIC
from qjobs.models.statistics import paired_test, score_interval
from qjobs.options import AnalysisOptions
from qjobs.store.rows import StoredRows
from qjobs.store.run import StoredRun


@dataclass(frozen=True)
class RunScore:
    """One run in a comparison.

    Attributes:
        model: `saved` if a current saved model gave the scores; `unsaved` if one was fitted now.
        circuit: The start of a digest of the feature map's OpenQASM. An imported run has none.
        score, interval: Of `metric`, on the test rows that the run has reached.
        kernel_error: The RMSE against the noiseless kernel.
        spent_usd: None for an imported run. Only with the `source` `hardware` is it real.
    """

    name: str
    model: str
    backend: str
    source: str
    faults: list[str]
    feature_map: str | None
    circuit: str | None
    qubits: int
    strategy: str
    shots: int | None
    train_rows: int
    test_rows: int
    measured_share: float
    metric: str
    score: float | None
    interval: tuple[float, float] | None
    kernel_error: float | None
    shot_error: float | None
    spent_usd: float | None


@dataclass(frozen=True)
class RunPair:
    """Two runs on the `rows` test rows that they share. The rest is as in `Paired`."""

    first: str
    second: str
    rows: int
    metric: str
    difference: float
    p_value: float
    verdict: str
    rows_needed: int | None
    gap: float | None


@dataclass(frozen=True)
class Tested:
    """A run with a model. `predictions` are NaN for the test rows that it has not reached."""

    label: str
    run: StoredRun
    fit: Fit
    predictions: Floats
    is_saved: bool

    @classmethod
    def of(cls, label: str, run: StoredRun, model_name: str | None) -> "Tested":
        """With the saved model if that is current, or else one of its options that is not kept."""
        saved = chosen_model(run, model_name)
        if saved and model_standing(run, saved) == "current":
            return cls(label, run, Fit(**saved["fit"]), saved_predictions(run, saved), True)
        given = (saved["options"] if saved else {}) | {"partial": True, "baselines": False}
        found = analyse(run, model_name or DEFAULT_MODEL, read_options(AnalysisOptions, given))
        return cls(label, run, found.fit, on_test_rows(found.kernel, found.predictions), False)

    def summary(self, metric: str) -> RunScore:
        run, fit, reached = self.run, self.fit, ~np.isnan(self.predictions)
        truth = run.splits()[1].targets
        circuit = run.feature_map if run.manifest.feature_map else None
        return RunScore(
            name=self.label,
            model="saved" if self.is_saved else "unsaved",
            backend=run.manifest.backend,
            source=run.manifest.source,
            faults=run.ledger.facts()["faults"] or [],
            feature_map=circuit.name if circuit else None,
            circuit=circuit.short_digest() if circuit else None,
            qubits=run.manifest.qubits,
            strategy=fit.strategy,
            shots=fit.shots,
            train_rows=fit.train_rows,
            test_rows=fit.test_rows,
            measured_share=fit.measured_share,
            metric=metric,
            score=(fit.test or {}).get(metric.replace("-", "_")),
            interval=score_interval(metric, truth[reached], self.predictions[reached]),
            kernel_error=fit.diagnostics.get("rmse"),
            shot_error=fit.diagnostics.get("shot_error"),
            spent_usd=float(run.ledger.purse().spent) if circuit else None,
        )

    def named(self, values: Floats) -> list[Any]:
        """Targets in a form that other runs share, since each numbers its own classes."""
        classes = [fold_label(name) for name in self.run.target.classes]
        return [classes[int(value)] for value in values] if classes else list(values)


def shared_metric(tested: list[Tested], task: str) -> str:
    """What the runs of this task were all tuned for, or else its plainest metric.

    Never AUC, since the test rows' probabilities are not kept.
    """
    first, *others = {each.fit.metric for each in tested if each.fit.task == task}
    return PLAIN_METRIC[task] if others or first == "auc" else first


def pair(first: Tested, second: Tested, metric: str) -> RunPair | None:
    """The paired test; None if the two share no test rows that the metric can score."""
    ours, theirs = _shared_rows(first, second)
    if first.fit.task != second.fit.task or not ours:
        return None
    answers: Array = np.array(
        [
            first.named(first.run.splits()[1].targets[ours]),
            first.named(first.predictions[ours]),
            second.named(second.predictions[theirs]),
        ]
    )
    if first.run.target.classes:
        answers = np.unique(answers, return_inverse=True)[1].reshape(answers.shape)
    found = paired_test(metric, *answers)
    return RunPair(first.label, second.label, len(ours), metric, **asdict(found)) if found else None


def _shared_rows(first: Tested, second: Tested) -> tuple[list[int], list[int]]:
    """Where each run has the test rows that both have predicted.

    Runs of the same columns know a row by its values, in whatever file. Others can only go by its
    place in the table.
    """
    columns = [set(each.run.table["columns"]) for each in (first, second)]
    by_values = bool(columns[0]) and columns[0] == columns[1]
    if not by_values and not _same_table(first, second):
        return [], []
    ours, theirs = (_test_rows(each, by_values=by_values) for each in (first, second))
    shared = [row for row in ours if row in theirs]
    return [ours[row] for row in shared], [theirs[row] for row in shared]


def _test_rows(tested: Tested, *, by_values: bool) -> dict[Hashable, int]:
    """Each predicted test row's place, by an identity that also counts off equal rows."""
    test, seen = tested.run.splits()[1], Counter[Hashable]()
    marks = map(bytes, test.keys) if by_values else test.positions.tolist()
    found: dict[Hashable, int] = {}
    for at, row in enumerate(zip(marks, tested.named(test.targets), strict=True)):
        if not np.isnan(tested.predictions[at]):
            found[row, seen[row]] = at
            seen[row] += 1
    return found


def _same_table(first: Tested, second: Tested) -> bool:
    """Whether the tables have one name, or are both labels of imports, and their targets agree."""

    def name(each: Tested) -> str | None:
        return None if each.fit.source == "imported" else each.run.table["name"]

    def targets(each: Tested) -> set[tuple[int, Any]]:
        splits: tuple[StoredRows, ...] = each.run.splits()
        pairs = (zip(r.positions.tolist(), each.named(r.targets), strict=True) for r in splits)
        return {row for rows in pairs for row in rows}

    both = targets(first) | targets(second)
    return name(first) == name(second) and len(both) == len(dict(both))
