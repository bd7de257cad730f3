"""A run's model as a scikit-learn estimator of raw rows."""

import copy
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from qjobs.analysis.answers import class_probabilities
from qjobs.analysis.saved_models import usable_model
from qjobs.analysis.simulating import SimulatedModel
from qjobs.arrays import Array, Floats
from qjobs.data.preprocessor import Preprocessor
from qjobs.data.read.sources import read_table
from qjobs.data.targets import read_targets
from qjobs.errors import InputError
from qjobs.jobs.growing import preprocessor_of
from qjobs.models.fitting import Answers
from qjobs.options import DataOptions
from qjobs.show.labels import describe_source
from qjobs.show.watcher import Watcher
from qjobs.sklearn_input import checking
from qjobs.store.run import StoredRun
from qjobs.text import counted, listing

_Method = TypeVar("_Method")


@dataclass(frozen=True)
class FrozenRun:
    """All that is needed of a run to answer raw rows.

    Attributes:
        origin: The run, the model and where their counts came from, for people.
        columns: The feature columns, in the training table's order.
    """

    origin: str
    columns: tuple[str, ...]
    reading: DataOptions
    preprocessor: Preprocessor
    model: SimulatedModel

    def answers(self, X: Any) -> Answers:
        columns = self.preprocessor.read(read_table(self._frame(X), self.reading))
        rows = np.arange(len(columns[0].values))
        angles = self.preprocessor.apply(columns, np.full(len(rows), np.nan), rows)[0].angles
        return self.model.answers(angles)

    def _frame(self, X: Any) -> pd.DataFrame:
        if isinstance(X, pd.DataFrame):
            return X
        values = np.asarray(X, dtype=None if isinstance(X, np.ndarray) else object)
        names = list(getattr(X, "columns", self.columns))
        if values.ndim != 2 or values.shape[1] != len(names):
            raise InputError(
                f"Give a DataFrame, or an array with the {counted(len(names), 'column')} that the "
                f"model reads: {listing(names)}. This has shape {values.shape}."
            )
        return pd.DataFrame(values, columns=names, copy=False).infer_objects()


def _only_with(part: str) -> Callable[[_Method], _Method]:
    """Hide a method unless the model's answers have this part, so that `hasattr` tells."""
    hide: Callable[[_Method], _Method] = available_if(
        lambda estimator: getattr(estimator.frozen.model.known, part) is not None
    )
    return hide


class _SimulatedEstimator(BaseEstimator):
    source_ = "simulated"

    def __init__(self, frozen: FrozenRun) -> None:
        self.frozen = frozen

    @property
    def feature_names_in_(self) -> Array:
        return np.array(self.frozen.columns, dtype=object)

    @property
    def n_features_in_(self) -> int:
        return len(self.frozen.columns)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Change nothing, as with scikit-learn's `FrozenEstimator`: the run has fitted it."""
        return self

    def __sklearn_clone__(self) -> Self:
        return copy.copy(self)

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.frozen.origin}; new rows are simulated>"


class SimulatedClassifier(ClassifierMixin, _SimulatedEstimator):
    """A run's fitted classifier. New rows are simulated, whatever measured the training rows.

    `X` is a DataFrame, whose columns are found by name, or an array of `feature_names_in_`.
    Every gap is filled as in training. `fit` changes nothing, and a clone is fitted too.

    Attributes:
        classes_: Sorted. Whole numbers or booleans if all the class names are, and else text.
        source_: "simulated".
    """

    @property
    def classes_(self) -> Array:
        return np.sort(self._labels())

    def predict(self, X: Any) -> Array:
        """Each row's class."""
        return self._labels().take(self.frozen.answers(X).predictions.astype(int))

    @_only_with("probabilities")
    def predict_proba(self, X: Any) -> Floats:
        """Shape (rows, classes), in the order of `classes_`."""
        labels = self._labels()
        return class_probabilities(self.frozen.answers(X), len(labels)).take(labels.argsort(), 1)

    @checking("y")
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy. Labels may be spelled in any way that the run's table could spell them."""
        table = read_table(pd.DataFrame({"y": np.ravel(y)}), self.frozen.reading)
        truth = np.nan_to_num(read_targets(table, 0, self.frozen.preprocessor.target), nan=-1)
        predicted = self.frozen.answers(X).predictions
        return float(accuracy_score(truth, predicted, sample_weight=sample_weight))

    def _labels(self) -> Array:
        """Each class index's label, of the type that the user's own column most likely has."""
        names = self.frozen.preprocessor.target.classes
        if all(re.fullmatch(r"-?[0-9]{1,15}", name) for name in names):
            return np.array([int(name) for name in names])
        if set(names) == {"False", "True"}:
            return np.array([name == "True" for name in names])
        return np.array(names, dtype=object)


class SimulatedRegressor(RegressorMixin, _SimulatedEstimator):
    """A run's fitted regressor. New rows are simulated, whatever measured the training rows.

    `X` is a DataFrame, whose columns are found by name, or an array of `feature_names_in_`.
    Every gap is filled as in training. `fit` changes nothing, and a clone is fitted too.

    Attributes:
        source_: "simulated".
    """

    def predict(self, X: Any) -> Floats:
        """Each row's target, in its own units."""
        return self.frozen.answers(X).predictions

    @checking("y")
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R²."""
        return float(super().score(X, y, sample_weight))

    @_only_with("intervals")
    def predict_interval(self, X: Any) -> Floats:
        """The ends of each row's 95% interval, shape (rows, 2). Only a Gaussian process has it."""
        intervals = self.frozen.answers(X).intervals
        assert intervals is not None
        return intervals


def estimator_of(run: StoredRun, model_name: str) -> SimulatedClassifier | SimulatedRegressor:
    preprocessor = preprocessor_of(run)
    saved, notes = usable_model(run, model_name)
    Watcher(quiet=False).note(*notes)
    counts = describe_source(run.manifest.backend, run.manifest.source)
    frozen = FrozenRun(
        origin=f"model {model_name!r} of {run.name!r}, trained on {counts}",
        columns=tuple(run.table["columns"]),
        reading=DataOptions(**run.table["options"]),
        preprocessor=preprocessor,
        model=SimulatedModel.of(run, saved),
    )
    return SimulatedClassifier(frozen) if run.target.classes else SimulatedRegressor(frozen)
