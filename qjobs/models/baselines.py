"""The baseline: a classical SVM tuned over linear, polynomial and RBF kernels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from qjobs.arrays import Array, Floats, Ints
from qjobs.kernels.blocks import Blocks
from qjobs.models.factor import Factor, Kernel, matrix_or_factor
from qjobs.models.fitting import Answers, Tuning
from qjobs.models.folds import Fold, make_folds, tuning_rows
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
DIAGONAL_ROWS = 100  # A kernel's diagonal is read from blocks this small, which waste little.


@dataclass(frozen=True)
class Baseline:
    """A tuned classical model. `answers` fits it on all training rows, and applies it to others.

    Attributes:
        methods: For many rows, a clause on how it was fitted. `answers` may be what fills it in.
    """

    params: dict[str, Any]
    cv_score: float | None
    answers: Callable[[Floats], Answers]
    methods: Sequence[str] = ()


def fit_classical(
    X_train: Floats,
    y_train: Array,
    X_test: Floats,
    task: str,
    options: Tuning,
    refolded: Refolded | None = None,
) -> tuple[Array, dict[str, Any], float | None]:
    """The predictions of `tuned_svm` for the test rows, with its parameters and score."""
    svm = tuned_svm(X_train, y_train, task, options, refolded)
    predictions = svm.answers(X_test).predictions if len(X_test) else np.empty(0)
    return predictions, svm.params, svm.cv_score


def tuned_svm(
    X: Floats, y: Array, task: str, options: Tuning, refolded: Refolded | None = None
) -> Baseline:
    """Tune on at most `TUNING_ROWS` training rows, or on `refolded` angles if given.

    The folds, metric, class weights and target's transform follow `options`. Its model, C, epsilon
    and gamma belong to the quantum kernel: a baseline is always tuned.
    """
    goal = goal_of(y, task, options, options.labels)
    targets, svm = goal.targets, Svm(goal.class_weights)
    centre, length = X.mean(axis=0), np.sqrt(X.var(axis=0).sum()) or 1.0
    X = (X - centre) / length
    rows, folds = baseline_folds(X, targets, options)
    tuned = X[rows]
    kernels = [partial(classical_kernel, tuned, tuned, **settings) for settings in KERNEL_GRID]
    validation = CrossValidation(kernels, targets[rows], goal, folds)
    if refolded:
        inputs = [(angles - centre) / length for angles in refolded.arrays]
        by_fold = [partial(_kernels, inputs, settings) for settings in KERNEL_GRID]
        known = refolded.targets.astype(targets.dtype)
        validation = CrossValidation(by_fold, known, goal, refolded.folds)
    best, _ = svm.tune(validation, {})
    chosen = KERNEL_GRID[best.kernel]
    params, methods = chosen | best.settings, list[str]()

    def answers(new: Floats) -> Answers:
        kernel = _training_kernel(X, chosen)
        machine = svm.fit(kernel, goal.standard, best.settings)
        methods[:] = (
            [kernel.describe(len(validation.targets))] if isinstance(kernel, Factor) else []
        )
        del kernel
        rows_to_support = classical_kernel((new - centre) / length, X[machine.support], **chosen)
        predictions = machine.predict(rows_to_support)
        if goal.scale:
            return Answers(goal.scale.inverse(predictions), None, None)
        margins = machine.margins(rows_to_support)
        return Answers(predictions, None, validation.calibration(best).probabilities(margins))

    return Baseline(params, validation.reported(best), answers, methods)


def baseline_folds(X: Floats, targets: Array, options: Tuning) -> tuple[Ints, list[Fold]]:
    """The rows to tune on, and folds of those: the same as a quantum kernel's."""
    rows = tuning_rows(targets, TUNING_ROWS, ordered=options.ordered, seed=options.seed)
    # Identical rows share a fold, numbered by first appearance as a run numbers its samples.
    firsts: dict[bytes, int] = {}
    groups = np.array([firsts.setdefault(X[row].tobytes(), row) for row in rows])
    return rows, make_folds(targets[rows], groups, ordered=options.ordered, seed=options.seed)


def _training_kernel(X: Floats, settings: dict[str, Any]) -> Kernel:
    def between(rows: Ints, columns: Ints | None) -> Floats:
        return classical_kernel(X[rows], X[rows if columns is None else columns], **settings)

    # A row's entry with itself depends only on its length.
    pieces = np.array_split(np.linalg.norm(X, axis=1)[:, None], 1 + len(X) // DIAGONAL_ROWS)
    diagonal = [classical_kernel(piece, piece, **settings).diagonal().copy() for piece in pieces]
    return matrix_or_factor(Blocks(len(X), between), np.concatenate(diagonal))


def _kernels(inputs: list[Floats], settings: dict[str, Any]) -> list[Floats]:
    return [classical_kernel(each, each, **settings) for each in inputs]


def classical_kernel(
    rows: Floats, columns: Floats, kernel: str, gamma: float = 1, degree: int = 1, coef0: float = 0
) -> Floats:
    """As libsvm defines them. scikit-learn's own would spend longer on checks than on sums."""
    matrix: Floats = rows @ columns.T  # Changed in place, since it may be large.
    if kernel != "rbf":
        matrix *= gamma
        matrix += coef0
        powers = matrix.copy() if degree > 1 else matrix
        for _ in range(degree - 1):  # NumPy's own cube takes twenty times as long.
            powers *= matrix
        return powers
    matrix *= 2 * gamma
    matrix -= gamma * np.sum(rows**2, axis=1)[:, None]
    matrix -= gamma * np.sum(columns**2, axis=1)
    np.exp(np.minimum(matrix, 0, out=matrix), out=matrix)
    return matrix
