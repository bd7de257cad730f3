"""What classical models make of a table, on its training rows, before anything is paid."""

from typing import Any

import numpy as np

from qjobs.data.encode import coded
from qjobs.errors import InputError
from qjobs.kernels import kernel_kind
from qjobs.models.geometry import compared_rows, geometric_difference
from qjobs.models.rivals import best_on_all_columns
from qjobs.plan.design import Design
from qjobs.plan.exact import SimulatedStates
from qjobs.plan.screening import default_tuning, metric_title
from qjobs.plan.simulated_counts import can_simulate
from qjobs.threads import one_blas_thread


def all_columns_score(design: Design) -> dict[str, Any] | None:
    """The rival that a default `fit` will show: its `params`, and its `cv_score` in `metric`."""
    dataset = design.dataset
    assert dataset is not None
    train, fitted = dataset.train, dataset.preprocessor
    values = coded(fitted.encodings, [column.take(train.positions) for column in dataset.features])
    X, tuning = fitted.encoded(values, train.keys), default_tuning(design.setup.options)
    with one_blas_thread():
        best = best_on_all_columns(X, train.targets, dataset.target.task, tuning)
    if best.cv_score is None:
        return None
    return {"params": best.params, "cv_score": best.cv_score, "metric": metric_title(dataset)}


def planned_difference(design: Design) -> dict[str, float] | None:
    """The geometric difference, at the middle gamma if there is one. None if too wide for that."""
    if not can_simulate(design.feature_map, noisy=False):
        return None
    angles, name = design.angles[design.train], design.setup.options.kernel
    angles, kind = angles[compared_rows(len(angles))], kernel_kind(name)
    try:
        values = SimulatedStates(design.feature_map).values(name, angles)
    except InputError:
        return None
    gamma = float(np.median(kind.gamma_grid(values))) if kind.has_gamma else None
    with one_blas_thread():
        return geometric_difference(kind.similarity(values, gamma), angles)


def rival_figures(design: Design) -> dict[str, Any]:
    """The fields of an `Estimate` that `--no-baselines` leaves out."""
    return {
        "all_columns": all_columns_score(design),
        "geometric_difference": planned_difference(design),
    }
