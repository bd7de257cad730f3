"""What a user could do without a quantum computer: learn from all the columns, or not at all."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

# Here and not where they are used: two threads that import parts of scikit-learn can deadlock.
from sklearn import config_context
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor

from qjobs.arrays import Array, Floats
from qjobs.kernels.blocks import WHOLE_ROWS
from qjobs.models.baselines import Baseline, baseline_folds, tuned_svm
from qjobs.models.fitting import Answers, Tuning
from qjobs.models.goal import Goal, goal_of
from qjobs.models.metrics import METRICS, said_for
from qjobs.models.tuning import CrossValidation

# Each tree takes a millisecond however few the rows, so folds get a smaller forest than the test.
FOLD_TREES, TREES = 30, 100
# A split weighs this many columns, or the root of their number if that is more. Bounds the time.
SPLIT_COLUMNS = 32
MOST_LEAVES = 4_000  # Roughly, in a tree. Bounds the memory.
# A column that is nearly always zero has a tiny deviation, and dividing by that would let its few
# other values swamp every distance. A normal sample spans about this many deviations, or more.
RANGE_IN_DEVIATIONS = 4
FARTHEST = 1e6  # In deviations. A wilder value could overflow a polynomial, or the trees' floats.


def best_on_all_columns(X: Floats, y: Array, task: str, options: Tuning) -> Baseline:
    """The better, by cross-validation, of a tuned SVM and extremely randomised trees.

    Args:
        X: The training rows' encoded columns, in their own units, shape (rows, columns).
        options: As for `tuned_svm`.
    """
    goal = goal_of(y, task, options, options.labels)
    centre, spread = X.mean(axis=0), np.maximum(X.std(axis=0), np.ptp(X, 0) / RANGE_IN_DEVIATIONS)
    spread[np.ptp(X, axis=0) == 0] = np.inf
    X = (X - centre) / spread
    best = tuned_svm(X, y, task, options)
    best = replace(best, params={"model": "svm", **best.params})
    if best.cv_score is not None:
        rows, folds = baseline_folds(X, goal.targets, options)
        validation = CrossValidation([], goal.targets[rows], goal, folds)
        grow = partial(_trees, goal, options.seed)
        said = [grow(FOLD_TREES, X[rows[f]], goal.targets[rows[f]], X[rows[h]]) for f, h in folds]
        score = _pooled_score(validation, said)
        if (score - best.cv_score) * METRICS[goal.metric].unit(goal.targets) > 0:
            params = {"model": "trees", "trees": TREES}
            method = f"chosen on {len(rows):,} rows, and its trees grown on all {len(X):,}"
            methods = [method] if len(X) > WHOLE_ROWS else []
            best = Baseline(params, score, partial(grow, TREES, X, goal.targets), methods)

    def answers(new: Floats) -> Answers:
        return best.answers(np.clip((new - centre) / spread, -FARTHEST, FARTHEST))

    return replace(best, answers=answers)


def constant(X: Floats, y: Array, task: str, options: Tuning) -> Baseline:
    """Always the commonest class, or the mean. `X` only says which rows share a fold."""
    goal = goal_of(y, task, options, options.labels)
    rows, folds = baseline_folds(X, goal.targets, options)
    validation, score = CrossValidation([], goal.targets[rows], goal, folds), None
    if validation.can_score():
        # One answer for all folds: a fold's own commonest class is the rarest in its held-out rows.
        score = _pooled_score(validation, [_same(goal, validation.held_targets)])
    return Baseline({"model": "mean" if goal.scale else "majority"}, score, partial(_same, goal))


def _same(goal: Goal, rows: Array) -> Answers:
    if goal.scale:
        return Answers(np.full(len(rows), goal.targets.mean()), None, None)
    shares = np.tile(np.bincount(goal.targets) / len(goal.targets), (len(rows), 1))
    return Answers(shares.argmax(axis=1), None, shares)


def _trees(goal: Goal, seed: int, trees: int, X: Floats, y: Array, new: Floats) -> Answers:
    """Fit a forest to `X` and `y`, and answer for the `new` rows."""
    width = X.shape[1]
    settings = {
        "n_estimators": trees,
        "max_features": min(width, max(SPLIT_COLUMNS, math.isqrt(width))),
        "min_samples_leaf": math.ceil(len(X) / MOST_LEAVES),
        "random_state": seed % 2**32,
    }
    with config_context(assume_finite=True, skip_parameter_validation=True):
        if goal.scale:
            forest = ExtraTreesRegressor(**settings).fit(X, goal.scale.forward(y))
            return Answers(goal.scale.inverse(forest.predict(new)), None, None)
        forest = ExtraTreesClassifier(**settings).fit(X, y)
        shares = np.zeros((len(new), goal.classes[-1] + 1))
        shares[:, forest.classes_] = forest.predict_proba(new)
    # A leaf of one row ignores its weight, so the weights go on the votes.
    weights = 1 if goal.class_weights is None else goal.class_weights[: shares.shape[1]]
    return Answers((shares * weights).argmax(axis=1), None, shares)


def _pooled_score(validation: CrossValidation, by_fold: list[Answers]) -> float:
    goal = validation.goal
    said = np.concatenate([said_for(goal.metric, a.predictions, a.probabilities) for a in by_fold])
    if not goal.scale and said.ndim == 1:
        said = np.eye(goal.classes[-1] + 1)[said]
    score = METRICS[goal.metric].measure(validation.held_targets, said)
    assert score is not None  # By `can_score`.
    return score
