"""The baseline: a classical SVM tuned over linear, polynomial and RBF kernels."""

from functools import partial
from typing import Any

import numpy as np

from qjobs.arrays import Array, Floats
from qjobs.models.fitting import Answers, Tuning
from qjobs.models.folds import make_folds, tuning_rows
from qjobs.models.goal import goal_of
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
    """The predictions of `classical_answers`, with its parameters and score."""
    answers, params, score = classical_answers(X_train, y_train, X_test, task, options, refolded)
    return answers.predictions, params, score


def classical_answers(
    X_train: Floats,
    y_train: Array,
    X_test: Floats,
    task: str,
    options: Tuning,
    refolded: Refolded | None = None,
) -> tuple[Answers, dict[str, Any], float | None]:
    """Tune on at most `TUNING_ROWS` training rows, fit on all, and answer for the test rows.

    The folds, metric, class weights and target's transform follow `options`. Its model, C, epsilon
    and gamma belong to the quantum kernel: the baseline is always tuned, on `refolded` angles if
    given.

    Returns:
        The answers, the chosen parameters, and the cross-validated score.
    """
    goal = goal_of(y_train, task, options, options.labels)
    targets, svm = goal.targets, Svm(goal.class_weights)
    centre, length = X_train.mean(axis=0), np.sqrt(X_train.var(axis=0).sum()) or 1.0
    X_train, X_test = (X_train - centre) / length, (X_test - centre) / length
    rows = tuning_rows(targets, TUNING_ROWS, ordered=options.ordered, seed=options.seed)
    tuned = X_train[rows]
    # Identical rows share a fold, numbered by first appearance as a run numbers its samples.
    _, firsts, copies = np.unique(tuned, axis=0, return_index=True, return_inverse=True)
    groups = firsts[copies.ravel()]
    folds = make_folds(targets[rows], groups, ordered=options.ordered, seed=options.seed)
    kernels = [partial(_kernel, tuned, tuned, **settings) for settings in KERNEL_GRID]
    validation = CrossValidation(kernels, targets[rows], goal, folds)
    if refolded:
        inputs = [(angles - centre) / length for angles in refolded.arrays]
        by_fold = [partial(_kernels, inputs, settings) for settings in KERNEL_GRID]
        known = refolded.targets.astype(targets.dtype)
        validation = CrossValidation(by_fold, known, goal, refolded.folds)
    best, _ = svm.tune(validation, {})

    params, score = KERNEL_GRID[best.kernel] | best.settings, validation.reported(best)
    if not len(X_test):
        return Answers(targets[:0], None, None), params, score
    machine = svm.solve(X_train, goal.standard, params)
    rows_to_support = _kernel(X_test, X_train[machine.support], **KERNEL_GRID[best.kernel])
    predictions = machine.predict(rows_to_support)
    if goal.scale:
        return Answers(goal.scale.inverse(predictions), None, None), params, score
    probabilities = validation.calibration(best).probabilities(machine.margins(rows_to_support))
    return Answers(predictions, None, probabilities), params, score


def _kernels(inputs: list[Floats], settings: dict[str, Any]) -> list[Floats]:
    return [_kernel(each, each, **settings) for each in inputs]


def _kernel(
    rows: Floats, columns: Floats, kernel: str, gamma: float = 1, degree: int = 1, coef0: float = 0
) -> Floats:
    """As libsvm defines them. scikit-learn's own would spend longer on checks than on sums."""
    products = rows @ columns.T
    if kernel != "rbf":
        return (gamma * products + coef0) ** degree
    squares = np.sum(rows**2, axis=1)[:, None] + np.sum(columns**2, axis=1)
    return np.asarray(np.exp(-gamma * np.maximum(squares - 2 * products, 0)))
