"""The baseline: a classical SVM tuned over linear, polynomial and RBF kernels."""

from functools import partial
from typing import Any

import numpy as np

from qjobs.arrays import Array, Floats
from qjobs.models.fitting import Tuning, prepare_targets
from qjobs.models.folds import make_folds, tuning_rows
from qjobs.models.svm import Svm
from qjobs.models.tuning import CrossValidation, Refolded

# For inputs centred and scaled to a mean squared length of 1, where gamma = 1 is scikit-learn's
# "scale". The middle one is used when there are too few rows to cross-validate.
KERNEL_GRID: tuple[dict[str, Any], ...] = (
    {"kernel": "linear"},
    {"kernel": "poly", "degree": 2, "gamma": 0.5, "coef0": 1.0},
    {"kernel": "poly", "degree": 3, "gamma": 0.5, "coef0": 1.0},
    {"kernel": "rbf", "gamma": 1.0},
    {"kernel": "rbf", "gamma": 0.25},
    {"kernel": "rbf", "gamma": 4.0},
    {"kernel": "rbf", "gamma": 16.0},
)
TUNING_ROWS = 800  # Fewer than for a quantum kernel, as there are seven kernels to search.


def fit_classical(
    X_train: Floats,
    y_train: Array,
    X_test: Floats,
    task: str,
    options: Tuning,
    refolded: Refolded | None = None,
) -> tuple[Array, dict[str, Any], float | None]:
    """Tune on at most `TUNING_ROWS` training rows, fit on all, and predict the test rows.

    The folds and the target's transform follow `options`. Its model, C, epsilon and gamma
    belong to the quantum kernel: the baseline is always tuned, on `refolded` angles if given.

    Returns:
        The predictions, the chosen parameters, and the cross-validated accuracy or R².
    """
    from sklearn.svm import SVC, SVR

    targets, scale = prepare_targets(y_train, task, options)
    centre, length = X_train.mean(axis=0), np.sqrt(X_train.var(axis=0).sum()) or 1.0
    X_train, X_test = (X_train - centre) / length, (X_test - centre) / length
    rows = tuning_rows(targets, TUNING_ROWS, ordered=options.ordered, seed=options.seed)
    tuned = X_train[rows]
    # Identical rows share a fold, numbered by first appearance as a run numbers its samples.
    _, firsts, copies = np.unique(tuned, axis=0, return_index=True, return_inverse=True)
    groups = firsts[copies.ravel()]
    folds = make_folds(targets[rows], groups, ordered=options.ordered, seed=options.seed)
    kernels = [partial(_kernel, tuned, **settings) for settings in KERNEL_GRID]
    validation = CrossValidation(kernels, targets[rows], scale, folds)
    if refolded:
        inputs = [(angles - centre) / length for angles in refolded.arrays]
        by_fold = [partial(_kernels, inputs, settings) for settings in KERNEL_GRID]
        known = refolded.targets.astype(targets.dtype)
        validation = CrossValidation(by_fold, known, scale, refolded.folds)
    best, trials = Svm().tune(validation, {})

    params, score = KERNEL_GRID[best.kernel] | best.settings, best.score if trials else None
    if not len(X_test):
        return targets[:0], params, score
    if scale:
        svm = SVR(**params).fit(X_train, scale.forward(targets))
        return scale.inverse(svm.predict(X_test)), params, score
    return SVC(**params, random_state=0).fit(X_train, targets).predict(X_test), params, score


def _kernels(inputs: list[Floats], settings: dict[str, Any]) -> list[Floats]:
    return [_kernel(each, **settings) for each in inputs]


def _kernel(inputs: Floats, kernel: str, **settings: float) -> Floats:
    from sklearn.metrics.pairwise import pairwise_kernels

    matrix: Floats = pairwise_kernels(inputs, metric=kernel, **settings)
    return matrix
