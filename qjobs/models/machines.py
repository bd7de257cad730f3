"""Kernel machines: solved by libsvm or linear algebra, evaluated with numpy alone."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from qjobs.arrays import Array, Floats, Ints


@dataclass(frozen=True)
class DualMachine:
    """A fitted decision function.

    Attributes:
        support: The training rows that it reads, shape (support,).
        weights: Their coefficients, shape (support, outputs).
        intercepts: One for each output, or for each pair of classes when they vote.
        classes: The class indices it can predict; empty for regression.
        voters: For a one-against-one SVM, each class's number of support rows; else empty.
    """

    support: Ints
    weights: Floats
    intercepts: Floats
    classes: Ints
    voters: Ints

    def predict(self, kernel: Floats) -> Array:
        """Class indices or standardised targets, from a kernel of shape (rows, support)."""
        outputs = self._votes(kernel) if self.voters.size else self._sums(kernel)
        return self.classes[outputs.argmax(axis=1)] if self.classes.size else outputs[:, 0]

    def _sums(self, kernel: Floats) -> Floats:
        return kernel @ self.weights + self.intercepts

    def _votes(self, kernel: Floats) -> Floats:
        # libsvm's layout: a row of class i holds its weight against each other class, in order.
        ends = np.cumsum(self.voters)
        blocks = [slice(end - size, end) for size, end in zip(self.voters, ends, strict=True)]
        sums = [kernel[:, block] @ self.weights[block] for block in blocks]
        votes = np.zeros((len(kernel), len(blocks)))
        pairs = combinations(range(len(blocks)), 2)
        for (first, second), intercept in zip(pairs, self.intercepts, strict=True):
            wins = sums[first][:, second - 1] + sums[second][:, first] + intercept > 0
            votes[:, first] += wins
            votes[:, second] += ~wins
        return votes


_NOTHING = np.zeros(0, dtype=np.int64)


class SvmSolver:
    """Support vector classification (integer targets) or regression on one kernel."""

    def __init__(self, kernel: Floats, targets: Array, tolerance: float = 1e-3) -> None:
        self._kernel = np.ascontiguousarray(kernel)
        self._tolerance = tolerance
        self._targets = targets

    def solve(self, C: float, epsilon: float | None) -> DualMachine:
        from sklearn import config_context
        from sklearn.svm import SVC, SVR

        # The caller has checked the input once; a search would repeat that hundreds of times.
        with config_context(assume_finite=True, skip_parameter_validation=True):
            if self._targets.dtype.kind == "f":
                svm = SVR(kernel="precomputed", C=C, epsilon=epsilon, tol=self._tolerance)
                svm.fit(self._kernel, self._targets)
                return DualMachine(
                    svm.support_, svm.dual_coef_.T, svm.intercept_, _NOTHING, _NOTHING
                )
            if np.ptp(self._targets) == 0:  # An early time-ordered fold may hold one class.
                return DualMachine(
                    _NOTHING, np.zeros((0, 1)), np.zeros(1), self._targets[:1], _NOTHING
                )
            svm = SVC(kernel="precomputed", C=C, tol=self._tolerance, random_state=0)
            svm.fit(self._kernel, self._targets)
        sign = -1 if len(svm.classes_) == 2 else 1  # scikit-learn negates the binary case.
        return DualMachine(
            svm.support_,
            sign * svm.dual_coef_.T,
            sign * svm.intercept_,
            svm.classes_,
            svm.n_support_,
        )


class RidgeSolver:
    """Kernel ridge with penalty 1/C on centred targets; classes are one-hot columns."""

    def __init__(self, kernel: Floats, targets: Array) -> None:
        self._kernel = kernel
        classify = targets.dtype.kind != "f"
        self._classes = np.unique(targets) if classify else _NOTHING
        columns = targets[:, None] == self._classes if classify else targets[:, None]
        self._means = columns.mean(axis=0)
        self._centred = columns - self._means

    def solve(self, C: float, epsilon: float | None) -> DualMachine:
        support = np.arange(len(self._centred))
        return DualMachine(support, self._weights(1 / C), self._means, self._classes, _NOTHING)

    def _weights(self, penalty: float) -> Floats:
        system = self._kernel.copy()
        system[np.diag_indices_from(system)] += penalty
        try:
            return np.asarray(np.linalg.solve(system, self._centred), dtype=np.float64)
        except np.linalg.LinAlgError:  # An unrepaired kernel may have the eigenvalue -1/C.
            return np.asarray(np.linalg.lstsq(system, self._centred)[0], dtype=np.float64)


class RidgePathSolver(RidgeSolver):
    """Kernel ridge for many values of C, from one eigendecomposition."""

    def __init__(self, kernel: Floats, targets: Array) -> None:
        super().__init__(kernel, targets)
        self._values, self._vectors = np.linalg.eigh(kernel)
        self._rotated = self._vectors.T @ self._centred

    def _weights(self, penalty: float) -> Floats:
        shifted = self._values + penalty
        shifted[np.abs(shifted) < 1e-9 * penalty] = np.inf
        weights: Floats = self._vectors @ (self._rotated / shifted[:, None])
        return weights
