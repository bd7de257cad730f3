"""How many rows a training can afford, and which."""

import numpy as np

from qjobs.arrays import Array, Floats, Ints
from qjobs.circuits import FeatureMap
from qjobs.circuits.expressions import inputs_of
from qjobs.models.folds import tuning_rows

# A step's time grows with the cube of the rows. At this many, training takes under a second.
_MOST_ROWS = 500
# Operations on one row × rows in one step, which keeps training to a few seconds. A map that
# this leaves with fewer rows than the least is not trained.
_MOST_WORK, _LEAST_ROWS = 4_000_000, 50


def training_rows(
    feature_map: FeatureMap, targets: Floats, task: str, seed: int
) -> tuple[Ints, bool]:
    """The rows to train on, and whether the map is too large to train at all."""
    affordable = _MOST_WORK // _work(feature_map)
    too_large = affordable < min(len(targets), _LEAST_ROWS)
    most = _MOST_ROWS if too_large else min(affordable, _MOST_ROWS)
    return some_rows(targets, task, most, ordered=False, seed=seed), too_large


def some_rows(targets: Floats, task: str, most: int, *, ordered: bool, seed: int) -> Ints:
    """At most `most` row numbers, ascending, with the classes in proportion."""
    return tuning_rows(strata(targets, task), most, ordered=ordered, seed=seed)


def strata(targets: Floats, task: str) -> Array:
    """The targets as folds take them: classes are integers."""
    return targets.astype(np.int64) if task == "classify" else targets


def _work(feature_map: FeatureMap) -> int:
    """The larger part of a step: the gates, or each parameter's formula once for each input."""
    reads = [inputs_of(param) for gate in feature_map.gates for param in gate.params]
    formulas = sum(len(each) * len(set(each)) for each in reads)
    return max(max(len(feature_map.gates), 1) << feature_map.qubits, formulas)
