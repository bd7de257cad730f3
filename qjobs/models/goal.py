"""What a model aims at: the target's scale, the classes' weights and the metric that tunes it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from qjobs.arrays import Array, Floats, Ints
from qjobs.data.columns import spell_label
from qjobs.data.spelling import clean, fold_label
from qjobs.errors import InputError
from qjobs.models.metrics import METRICS, PLAIN_METRIC
from qjobs.models.scaling import TargetScale, default_power, fit_scale
from qjobs.options import ModelOptions
from qjobs.text import listing
from qjobs.values import split_list

# A class is rare with fewer rows than this share of the largest class's: 13% of a table of two.
# Weights cost accuracy, so milder imbalance is left alone.
RARE = 0.15
HEAVIEST = 1e6  # A weight multiplies C, and far past this libsvm does not finish.


@dataclass(frozen=True)
class Goal:
    """The same for every model of a table, so that their scores compare.

    Attributes:
        targets: Integer classes, or floats in their own units.
        metric: A name in `METRICS`.
        scale: What a solver sees of real targets; None for classes.
        class_weights: One for each class index; None if all count the same.
        notes: What was decided for the user.
    """

    targets: Array
    metric: str
    scale: TargetScale | None = None
    class_weights: Floats | None = None
    notes: tuple[str, ...] = ()

    @property
    def standard(self) -> Array:
        return self.scale.forward(self.targets) if self.scale else self.targets

    @cached_property
    def classes(self) -> Ints:
        return np.unique(self.targets)


def goal_of(y: Array, task: str, options: ModelOptions, labels: Sequence[str] = ()) -> Goal:
    """Check training targets against the options. `labels` name the classes, in index order."""
    targets = np.asarray(y, dtype=np.float64)
    if not targets.size or not np.isfinite(targets).all():
        raise InputError("A model needs training rows, each with a known, finite target.")
    if options.metric and METRICS[options.metric].task != task:
        suitable = ", ".join(name for name, metric in METRICS.items() if metric.task == task)
        kind = "classes" if task == "classify" else "regression"
        raise InputError(f"--metric {options.metric} does not suit {kind}. Choose from {suitable}.")
    if task == "regress":
        return _for_regression(targets, options)
    indices = targets.astype(np.int64)
    return _for_classes(indices, options, labels or [str(k) for k in range(indices.max() + 1)])


def _for_regression(targets: Floats, options: ModelOptions) -> Goal:
    if options.class_weight not in ("auto", "none"):
        raise InputError("Class weights do not apply to regression. Leave out --class-weight.")
    if options.metric == "mape" and not targets.all():
        raise InputError("MAPE is undefined, because a training target is 0. Try --metric mae.")
    power, notes = None if options.box_cox == "none" else options.box_cox, []
    if options.box_cox is None and (power := default_power(targets)) is not None:
        notes.append(
            f"The target is skewed and never negative, so it is fitted with --box-cox {power:g}, "
            "and no prediction is negative. --box-cox none turns this off."
        )
    metric = options.metric or PLAIN_METRIC["regress"]
    return Goal(targets, metric, fit_scale(targets, power), notes=tuple(notes))


def _for_classes(targets: Ints, options: ModelOptions, labels: Sequence[str]) -> Goal:
    if options.box_cox not in (None, "none"):
        raise InputError("Box-Cox applies to regression, not to classes. Leave out --box-cox.")
    if np.ptp(targets) == 0:
        raise InputError("The training rows hold only one class. A classifier needs two or more.")
    counts, asked, notes = np.bincount(targets), options.class_weight, []
    rarest = int(np.where(counts > 0, counts, np.inf).argmin())
    if asked == "auto":
        is_rare = counts[rarest] < RARE * counts.max() and options.metric != "accuracy"
        asked = "balanced" if is_rare or options.metric == "balanced-accuracy" else "none"
        if is_rare:
            tuned = "" if options.metric else " and tuning improves balanced accuracy"
            notes.append(
                f"The class {labels[rarest]!r} has only {counts[rarest]:,} of {len(targets):,} "
                f"training rows, so the classes are weighted to count equally{tuned}. "
                "--class-weight none turns this off."
            )
    if asked == "none":
        return Goal(targets, options.metric or PLAIN_METRIC["classify"])
    if asked == "balanced":
        weights = len(targets) / np.count_nonzero(counts) / np.maximum(counts, 1)
    else:
        weights = _given_weights(asked, labels)
    # Tuning for plain accuracy would pick the settings under which the weights matter least.
    return Goal(targets, options.metric or "balanced-accuracy", None, weights, tuple(notes))


def _given_weights(given: Any, labels: Sequence[str]) -> Floats:
    """From a mapping or "LABEL=X,...". A class that is not named has the weight 1."""
    if isinstance(given, Mapping):
        pairs = list(given.items())
    else:
        pairs = [tuple(str(item).rsplit("=", 1)) for item in split_list(given)]
    if not pairs or any(len(pair) != 2 for pair in pairs):
        raise InputError(
            f"--class-weight must be auto, balanced, none or LABEL=X,..., not {given!r}."
        )
    weights = np.ones(len(labels))
    for label, weight in pairs:
        try:
            value = float(weight)
        except (TypeError, ValueError):
            value = math.nan
        if not 1 / HEAVIEST <= value <= HEAVIEST:
            raise InputError(
                f"--class-weight needs a number from {1 / HEAVIEST:g} to {HEAVIEST:g} for "
                f"{label!r}, not {weight!r}."
            )
        weights[_index_of(label, labels)] = value
    return weights


def _index_of(label: Any, labels: Sequence[str]) -> int:
    """Labels match as they do for --classes."""
    folded, wanted = (
        [fold_label(each) for each in labels],
        fold_label(spell_label(clean(str(label)))),
    )
    if wanted not in folded:
        raise InputError(
            f"--class-weight names {str(label)!r}, which is not a class. "
            f"The classes are {listing(labels)}."
        )
    return folded.index(wanted)
