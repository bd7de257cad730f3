"""Scores of predictions. Not scikit-learn's, whose import would add over a second to `predict`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from qjobs.arrays import Array, Floats


def scores(task: str, y_true: Array, y_pred: Array, classes: Sequence[str] = ()) -> dict[str, Any]:
    """Test metrics as JSON values, None where undefined. Rows of unknown target are left out.

    Returns:
        For regression: r2, rmse and mape (a fraction; None if a target is zero). For classes:
        accuracy, balanced_accuracy, per_class ({name: {precision, recall, f1, support}}) and
        confusion (a row for each true class, a column for each predicted one).
    """
    known = np.isfinite(y_true)
    truth, predicted = np.asarray(y_true)[known], np.asarray(y_pred)[known]
    if task == "classify":
        return _class_scores(truth.astype(np.int64), predicted.astype(np.int64), classes)
    if not truth.size:
        return {"r2": None, "rmse": None, "mape": None}
    errors = predicted - truth
    return {
        "r2": r_squared(truth, predicted) if np.ptp(truth) else None,
        "rmse": float(np.sqrt(np.mean(errors**2))),
        "mape": float(np.mean(np.abs(errors / truth))) if truth.all() else None,
    }


def r_squared(truth: Floats, predicted: Floats) -> float:
    """The share of variance explained, for a target that varies."""
    return float(1 - np.mean((predicted - truth) ** 2) / truth.var())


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
