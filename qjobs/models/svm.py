"""Support vector machines."""

import numpy as np

from qjobs.arrays import Array, Floats
from qjobs.models.machines import NOTHING, DualMachine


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
                return DualMachine(svm.support_, svm.dual_coef_.T, svm.intercept_, NOTHING, NOTHING)
            if np.ptp(self._targets) == 0:  # An early time-ordered fold may hold one class.
                return DualMachine(
                    NOTHING, np.zeros((0, 1)), np.zeros(1), self._targets[:1], NOTHING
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
