"""The learned encoding, and a circuit's trained weights, as a scikit-learn transformer."""

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from qjobs.arrays import Array, Floats
from qjobs.data.targets import task_of_numbers
from qjobs.errors import InputError
from qjobs.plan.setup import Setup
from qjobs.sklearn_input import checking, dense
from qjobs.text import counted


class LearnedAngles(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Turns numeric columns into every input of a feature map, trained on the free simulator.

    Put it in a `Pipeline` before a `QuantumKernel` with the same `feature_map`, `reps`,
    `entanglement` and `kernel`. Their defaults agree; "untied" learns more.

    Args:
        feature_map: A built-in name, an OpenQASM 3 file or a parameterised Qiskit circuit.
        qubits, reps, entanglement: Shape a built-in map. By default it has 4 qubits.
        weights: Parameters of your circuit to train: names, `Parameter`s or a `ParameterVector`.
        reduce: "learned", or "none" if the columns are angles already and only weights are trained.
        kernel: "fidelity" or "projected".
        loss: "likelihood" or "alignment".
        error: The RMSE with which the kernel will be measured. By default it is exact.
        task: "classify" or "regress". By default it is inferred from the targets.
        seed: Chooses the rows of a large table, and where weights start.

    Attributes:
        weights_: Each weight's trained value, by its name. `transform` puts it in every row.
        feature_importances_: Each column's share of the learnt angles' variation.

    >>> from sklearn.datasets import load_wine
    >>> LearnedAngles("untied", qubits=2).fit_transform(*load_wine(return_X_y=True)).shape
    (178, 6)
    """

    def __init__(
        self,
        feature_map: Any = "suzuki",
        *,
        qubits: int | None = None,
        reps: int | None = None,
        entanglement: str | None = None,
        weights: Any = None,
        reduce: str = "learned",
        kernel: str = "fidelity",
        loss: str = "likelihood",
        error: float | None = None,
        task: str | None = None,
        seed: int = 0,
    ) -> None:
        self.feature_map = feature_map
        self.qubits = qubits
        self.reps = reps
        self.entanglement = entanglement
        self.weights = weights
        self.reduce = reduce
        self.kernel = kernel
        self.loss = loss
        self.error = error
        self.task = task
        self.seed = seed

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Train on columns without gaps, shape (rows, columns), and their labels or values."""
        with checking("X and y"):
            matrix, given = validate_data(self, dense(X), y, dtype=np.float64, ensure_min_samples=2)
        keywords = self.get_params(deep=False) | {"shots": None if self.error else "exact"}
        setup = Setup.of(keywords, defaults={})
        trainer = setup.trainer()
        if trainer is None or setup.options.reduce not in ("learned", "none"):
            raise InputError("reduce must be 'learned', or else 'none' with weights to train.")
        if not trainer.learns_angles and matrix.shape[1] != setup.width()[0]:
            raise InputError(
                f"The circuit takes {counted(setup.width()[0], 'angle')} beside its weights, but "
                f"X has {counted(matrix.shape[1], 'column')}."
            )
        self.trained_ = trainer(matrix, *_targets_and_task(given, setup.options.task))
        self.weights_ = setup.weights(self.trained_)
        self._n_features_out = trainer.feature_map.features
        if encoding := self.trained_.encoding:
            self.feature_importances_ = encoding.shares[:-1]  # The last belongs to no one column.
            if encoding.note:
                warnings.warn(encoding.note, stacklevel=2)
        return self

    def transform(self, X: ArrayLike) -> Floats:
        """The feature map's inputs in its own order, weights included: (rows, features)."""
        with checking("X"):
            check_is_fitted(self, "trained_")
            matrix = validate_data(self, dense(X), dtype=np.float64, reset=False)
        return self.trained_.apply(matrix)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.input_tags.sparse = True
        return tags


def _targets_and_task(given: Array, task: str | None) -> tuple[Floats, str]:
    """Class indices or real values, and which of the two they are."""
    values = np.array(given.tolist())  # Numbers that were held as objects become numbers.
    is_numeric = values.dtype.kind in "iuf"
    task = task or (task_of_numbers(values) if is_numeric else "classify")
    if task == "classify":
        values = np.unique(values, return_inverse=True)[1]
    elif not is_numeric:
        raise InputError("Regression needs numbers as targets. For labels, use task='classify'.")
    return values.astype(np.float64), task
