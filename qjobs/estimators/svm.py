"""Support vector machines on a quantum kernel."""

from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone
from sklearn.svm import SVC, SVR
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from qjobs.arrays import Array, Floats
from qjobs.errors import InputError
from qjobs.estimators.kernel import QuantumKernel
from qjobs.sklearn_input import NotFittedError, checking, dense

_Method = TypeVar("_Method")
_FITTED = ("n_support_", "dual_coef_", "intercept_", "n_iter_", "fit_status_")


class _QuantumMachine(BaseEstimator):
    quantum_kernel: QuantumKernel | None

    def set_params(self, **params: Any) -> Self:
        """Set parameters, nested ones such as `quantum_kernel__bandwidth` included."""
        nested = any(name.startswith("quantum_kernel__") for name in params)
        if nested and self.quantum_kernel is None:
            self.quantum_kernel = QuantumKernel()
        with checking("these parameters"):
            super().set_params(**params)
        return self

    def predict(self, X: ArrayLike) -> Array:
        """Predict from angles of shape (samples, features)."""
        return self._ask("predict", X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _fit(
        self, machine: type[SVC | SVR], X: Floats, y: Array, sample_weight: ArrayLike | None
    ) -> Self:
        settings = self.get_params(deep=False)
        given = settings.pop("quantum_kernel")
        if given is not None and not hasattr(given, "evaluate"):
            raise InputError(f"quantum_kernel must be a QuantumKernel, not {given!r}.")
        if settings.get("probability") is False:  # scikit-learn 1.9 warns of either value.
            del settings["probability"]
        weights = _weights(sample_weight, len(X))
        kernel = QuantumKernel() if given is None else clone(given, safe=False)
        matrix = kernel.evaluate(X)
        # With a precomputed kernel, LIBSVM confuses the rows that follow one of no weight.
        used = np.flatnonzero(weights > 0)
        part = matrix if len(used) == len(X) else matrix[np.ix_(used, used)]
        with checking(f"this {type(self).__name__}"):
            svm = machine(kernel="precomputed", **settings).fit(part, y[used], weights[used])
        self.quantum_kernel_, self.kernel_matrix_, self.svm_ = kernel, matrix, svm
        self.X_fit_, self.shape_fit_, self._used = X.copy(), X.shape, used
        for name in _FITTED:
            setattr(self, name, getattr(svm, name))
        self.support_ = used[svm.support_].astype(svm.support_.dtype)
        self.support_vectors_ = X[self.support_]
        return self

    def _ask(self, method: str, X: ArrayLike) -> Array:
        """What a method of the fitted machine gives for these angles."""
        with checking("X"):
            check_is_fitted(self, "svm_")
            angles = validate_data(self, dense(X), reset=False)
        matrix = self.quantum_kernel_.evaluate(angles, self.X_fit_)
        part = matrix if len(self._used) == len(self.X_fit_) else matrix[:, self._used]
        with checking(f"this {type(self).__name__}"):
            answers: Array = getattr(self.svm_, method)(part)
        return answers


def _weights(given: ArrayLike | None, count: int) -> Floats:
    with checking("sample_weight"):
        weights = np.asarray(1 if given is None else given, np.float64)
    if weights.shape not in ((), (count,)) or not np.isfinite(weights).all():
        raise InputError(f"sample_weight must have a finite number for each row: {count:,} in all.")
    if not (weights > 0).any():
        raise InputError("Every sample_weight is zero or negative, so there is nothing to fit.")
    return np.broadcast_to(weights, count)


def _with_probabilities(method: _Method) -> _Method:
    """Hide a method unless `probability` is set, so that `hasattr` tells."""
    hidden: _Method = available_if(lambda model: model.probability)(method)
    return hidden


class QSVC(ClassifierMixin, _QuantumMachine):
    """A quantum support vector classifier. The other arguments are scikit-learn's `SVC`'s.

    Args:
        quantum_kernel: By default, the exact `suzuki` kernel.

    Attributes:
        kernel_matrix_: The training kernel. Reading it measures nothing.

    >>> QSVC(C=10).fit([[-1.0], [-0.8], [0.8], [1.0]], ["a", "a", "b", "b"]).predict([[0.7]])
    array(['b'], dtype='<U1')
    """

    def __init__(
        self,
        quantum_kernel: QuantumKernel | None = None,
        *,
        C: float = 1.0,
        class_weight: dict[Any, float] | str | None = None,
        probability: bool = False,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float = 200,
        verbose: bool = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: int | None = None,
    ) -> None:
        self.quantum_kernel = quantum_kernel
        self.C = C
        self.class_weight = class_weight
        self.probability = probability
        self.shrinking = shrinking
        self.tol = tol
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit on angles of shape (samples, features). A row's weight multiplies its `C`."""
        with checking("X and y"):
            angles, labels = validate_data(self, dense(X), y)
            check_classification_targets(labels)
        self._fit(SVC, angles, labels, sample_weight)
        self.classes_, self.class_weight_ = self.svm_.classes_, self.svm_.class_weight_
        return self

    def decision_function(self, X: ArrayLike) -> Floats:
        return self._ask("decision_function", X)

    @_with_probabilities
    def predict_proba(self, X: ArrayLike) -> Floats:
        """The chance of each of `classes_`, shape (samples, classes)."""
        if hasattr(self, "svm_") and not hasattr(self.svm_, "predict_proba"):
            raise NotFittedError("This QSVC was fitted without probability=True. Fit it again.")
        return self._ask("predict_proba", X)

    @_with_probabilities
    def predict_log_proba(self, X: ArrayLike) -> Floats:
        logarithms: Floats = np.log(self.predict_proba(X))
        return logarithms

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The accuracy."""
        with checking("y"):
            return float(super().score(X, y, sample_weight))

    @property
    def probA_(self) -> Floats:
        return np.asarray(self.svm_.probA_)

    @property
    def probB_(self) -> Floats:
        return np.asarray(self.svm_.probB_)


class QSVR(RegressorMixin, _QuantumMachine):
    """A quantum support vector regressor. The other arguments are scikit-learn's `SVR`'s.

    Args:
        quantum_kernel: By default, the exact `suzuki` kernel.
        epsilon: In the target's own units, as in scikit-learn.

    >>> X, y = [[-1.0], [-0.5], [0.0], [0.5], [1.0]], [1, 0.25, 0, 0.25, 1]
    >>> QSVR(C=100, epsilon=0.01).fit(X, y).score(X, y) > 0.9
    True
    """

    def __init__(
        self,
        quantum_kernel: QuantumKernel | None = None,
        *,
        C: float = 1.0,
        epsilon: float = 0.1,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float = 200,
        verbose: bool = False,
        max_iter: int = -1,
    ) -> None:
        self.quantum_kernel = quantum_kernel
        self.C = C
        self.epsilon = epsilon
        self.shrinking = shrinking
        self.tol = tol
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit on angles of shape (samples, features). A row's weight multiplies its `C`."""
        with checking("X and y"):
            angles, targets = validate_data(self, dense(X), y, y_numeric=True)
        return self._fit(SVR, angles, targets, sample_weight)

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """R²."""
        with checking("y"):
            return float(super().score(X, y, sample_weight))
