"""Scores of predictions. Not scikit-learn's, whose import would add over a second to `predict`."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from qjobs.arrays import Array, Floats, Ints


def scores(
    task: str,
    y_true: Array,
    y_pred: Array,
    classes: Sequence[str] = (),
    probabilities: Floats | None = None,
) -> dict[str, Any]:
    """Test metrics as JSON values, None where undefined. Rows of unknown target are left out.

    Returns:
        For regression: r2, rmse, mae and mape (a fraction; None if a target is zero). For
        classes: accuracy, balanced_accuracy, per_class ({name: {precision, recall, f1, support}})
        and confusion (a row for each true class, a column for each predicted one). Given
        `probabilities`, with a column for each class index, also auc.
    """
    known = np.isfinite(y_true)
    truth, predicted = np.asarray(y_true)[known], np.asarray(y_pred)[known]
    if task == "classify":
        found = _class_scores(truth.astype(np.int64), predicted.astype(np.int64), classes)
        if probabilities is not None:
            found["auc"] = auc(truth.astype(np.int64), probabilities[known])
        return found
    if not truth.size:
        return {"r2": None, "rmse": None, "mae": None, "mape": None}
    errors = predicted - truth
    return {
        "r2": r_squared(truth, predicted) if np.ptp(truth) else None,
        "rmse": float(np.sqrt(np.mean(errors**2))),
        "mae": _mae(truth, predicted),
        "mape": _mape(truth, predicted) if truth.all() else None,
    }


def said_for(metric: str, predictions: Array, probabilities: Floats | None) -> Array:
    """Whichever of a model's answers the metric scores."""
    said = probabilities if metric == "auc" else predictions
    assert said is not None
    return said


def r_squared(truth: Floats, predicted: Floats) -> float:
    """The share of variance explained, for a target that varies."""
    return float(1 - np.mean((predicted - truth) ** 2) / truth.var())


def coverage(truth: Floats, intervals: Floats) -> float | None:
    """The share of the known targets that lie within their intervals, of shape (rows, 2)."""
    inside = (intervals[:, 0] <= truth) & (truth <= intervals[:, 1])
    return _ratio(inside.sum(), np.isfinite(truth).sum())


def auc(truth: Ints, beliefs: Floats) -> float | None:
    """The mean area under the ROC curve of each class present against the rest.

    `beliefs` has a column for each class index; a class beyond them is ranked by chance.
    """
    areas = []
    for k in np.unique(truth):
        belief = beliefs[:, k] if k < beliefs.shape[1] else np.zeros(len(truth))
        own, others = belief[truth == k], np.sort(belief[truth != k])
        if not others.size:
            return None
        beaten = np.searchsorted(others, own, "left") + np.searchsorted(others, own, "right")
        areas.append(beaten.mean() / 2 / len(others))
    return float(np.mean(areas)) if areas else None


def _accuracy(truth: Ints, beliefs: Floats) -> float:
    return float(np.mean(beliefs.argmax(axis=1) == truth))


def _balanced_accuracy(truth: Ints, beliefs: Floats) -> float:
    return float(
        np.mean([_accuracy(truth[truth == k], beliefs[truth == k]) for k in np.unique(truth)])
    )


def _mae(truth: Floats, predicted: Floats) -> float:
    return float(np.mean(np.abs(predicted - truth)))


def _mape(truth: Floats, predicted: Floats) -> float:
    return float(np.mean(np.abs(predicted / truth - 1)))


@dataclass(frozen=True)
class Metric:
    """Something to tune for.

    Attributes:
        measure: Of the true targets, and predicted ones or a column of beliefs for each class.
        unit: Of the true targets. A score divided by it is better when higher, on a scale of 1.
        perfect: The best possible score.
    """

    task: str
    title: str
    measure: Callable[[Array, Floats], float | None]
    unit: Callable[[Array], float] = lambda truth: 1.0
    perfect: float = 1.0

    def doubt(self, score: float, rows: int) -> float:
        """Roughly the standard error of a score over so many rows, whether or not in units."""
        return abs(self.perfect - score) / math.sqrt(rows)


METRICS = {
    "accuracy": Metric("classify", "accuracy", _accuracy),
    "balanced-accuracy": Metric("classify", "balanced accuracy", _balanced_accuracy),
    "auc": Metric("classify", "AUC", auc),
    "r2": Metric("regress", "R²", r_squared),
    "mae": Metric("regress", "MAE", _mae, lambda truth: -float(truth.std()), perfect=0),
    "mape": Metric("regress", "MAPE", _mape, lambda truth: -1.0, perfect=0),
}
PLAIN_METRIC = {"classify": "accuracy", "regress": "r2"}


def _class_scores(truth: Array, predicted: Array, classes: Sequence[str]) -> dict[str, Any]:
    size = len(classes)
    confusion = np.bincount(truth * size + predicted, minlength=size**2).reshape(size, size)
    hits, actual, called = confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0)
    recalls = hits[actual > 0] / actual[actual > 0]
    per_class = {
        name: {
            "precision": _ratio(hits[k], called[k]),
            "recall": _ratio(hits[k], actual[k]),
            "f1": _ratio(2 * hits[k], actual[k] + called[k]),
            "support": int(actual[k]),
        }
        for k, name in enumerate(classes)
    }
    return {
        "accuracy": _ratio(hits.sum(), len(truth)),
        "balanced_accuracy": _ratio(recalls.sum(), len(recalls)),
        "per_class": per_class,
        "confusion": confusion.tolist(),
    }


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None
