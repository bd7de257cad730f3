"""Support vector machines on a quantum kernel."""

from typing import Any, Self

from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone
from sklearn.svm import SVC, SVR
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from qjobs.arrays import Array, Floats
from qjobs.errors import InputError
from qjobs.estimators.kernel import QuantumKernel

_FITTED = ("support_", "n_support_", "dual_coef_", "intercept_", "n_iter_")


class _QuantumMachine(BaseEstimator):
    quantum_kernel: QuantumKernel | None

    def set_params(self, **params: Any) -> Self:
        """Set parameters, nested ones such as `quantum_kernel__bandwidth` included."""
        nested = any(name.startswith("quantum_kernel__") for name in params)
        if nested and self.quantum_kernel is None:
            self.quantum_kernel = QuantumKernel()
        super().set_params(**params)
        return self

    def predict(self, X: ArrayLike) -> Array:
        """Predict from angles of shape (samples, features)."""
        kernel = self._against_training(X)
        predictions: Array = self.svm_.predict(kernel)
        return predictions

    def _fit(self, machine: type[SVC | SVR], X: Floats, y: Array) -> Self:
        settings = self.get_params(deep=False)
        given = settings.pop("quantum_kernel")
        if given is not None and not hasattr(given, "evaluate"):
            raise InputError(f"quantum_kernel must be a QuantumKernel, not {given!r}.")
        self.quantum_kernel_ = QuantumKernel() if given is None else clone(given, safe=False)
        self.X_fit_ = X.copy()
        self.kernel_matrix_ = self.quantum_kernel_.evaluate(X)
        self.svm_ = machine(kernel="precomputed", **settings).fit(self.kernel_matrix_, y)
        for name in _FITTED:
            setattr(self, name, getattr(self.svm_, name))
        self.support_vectors_ = X[self.support_]
        return self

    def _against_training(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        kernel: Floats = self.quantum_kernel_.evaluate(
            validate_data(self, X, reset=False), self.X_fit_
        )
        return kernel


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
        tol: float = 1e-3,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: int | None = None,
    ) -> None:
        self.quantum_kernel = quantum_kernel
        self.C = C
        self.class_weight = class_weight
        self.tol = tol
        self.max_iter = max_iter
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit on angles of shape (samples, features)."""
        angles, labels = validate_data(self, X, y)
        check_classification_targets(labels)
        self._fit(SVC, angles, labels)
        self.classes_ = self.svm_.classes_
        return self

    def decision_function(self, X: ArrayLike) -> Floats:
        kernel = self._against_training(X)
        margins: Floats = self.svm_.decision_function(kernel)
        return margins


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
        tol: float = 1e-3,
        max_iter: int = -1,
    ) -> None:
        self.quantum_kernel = quantum_kernel
        self.C = C
        self.epsilon = epsilon
        self.tol = tol
        self.max_iter = max_iter

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit on angles of shape (samples, features)."""
        return self._fit(SVR, *validate_data(self, X, y, y_numeric=True))
