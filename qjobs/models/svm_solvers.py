"""One fit of a support vector machine: by libsvm where that is quick, and else by Newton's method.

Both stop by the same rule, so the choice changes only the time.
"""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from qjobs.arrays import Array, Floats, Ints
from qjobs.errors import InputError
from qjobs.kernels.blocks import WHOLE_ROWS, spread
from qjobs.models.factor import Factor
from qjobs.models.machines import NOTHING, DualMachine
from qjobs.models.newton import OfFeatures, OfRows, Problem
from qjobs.models.tuning import Settings
from qjobs.threads import in_parallel

# So many of libsvm's iterations, or so many a row, were measured to cost as much as finishing by
# Newton's method.
PATIENCE, PATIENCE_PER_ROW = 2_000, 2
HARMLESS_SHORTFALL = 0.01  # Of the loss, where rounding keeps a few outputs from the tolerance.
NO_LIMIT = -1  # As scikit-learn spells it.


@dataclass(frozen=True)
class SupportVectors:
    """What is to be solved, for real `targets` or at least two classes.

    Attributes:
        weights: How much each row's error counts.
    """

    targets: Array
    weights: Floats
    settings: Settings
    tolerance: float

    @property
    def classes(self) -> Ints:
        return NOTHING if self.targets.dtype.kind == "f" else np.unique(self.targets)

    def on_matrix(self, kernel: Floats) -> DualMachine:
        if len(kernel) > WHOLE_ROWS:  # Newton's method would copy much of the matrix.
            return self._libsvm(kernel, NO_LIMIT)[0]
        patience = max(PATIENCE, PATIENCE_PER_ROW * len(kernel))
        machine, iterations = self._libsvm(kernel, patience)
        if iterations.max() < patience:
            return machine
        finished = self._finished(kernel, machine, iterations >= patience)
        # Only libsvm bears the negative eigenvalues of an unrepaired kernel.
        return finished or self._libsvm(kernel, NO_LIMIT)[0]

    def on_factor(self, factor: Factor) -> DualMachine:
        def solve(part: tuple[Ints, Ints, Problem]) -> Floats:
            rows, _, problem = part
            space = OfFeatures(factor.features[rows if len(rows) < len(factor) else slice(None)])
            found = problem.solve(space, np.zeros(len(rows)), 0.0, self.tolerance)
            if not found.is_optimal and problem.shortfall(space, found) > HARMLESS_SHORTFALL:
                raise InputError(
                    "The SVM does not converge on so many rows with errors weighted so heavily. "
                    "Give a smaller --C, or smaller class weights."
                )
            return np.append(factor.basis @ found.weights, found.intercept)

        parts = list(self._problems())
        found = np.transpose(in_parallel(solve, parts, only_if=len(parts) > 1))
        voters = np.zeros_like(self.classes)
        return DualMachine(factor.pivots, found[:-1], found[-1], self.classes, voters)

    def _libsvm(self, kernel: Floats, patience: int) -> tuple[DualMachine, Ints]:
        """Its machine after at most so many iterations, and those that each problem took."""
        from sklearn import config_context
        from sklearn.svm import SVC, SVR

        # Not within `catch_warnings`, which threads would undo for each other.
        warnings.filterwarnings("ignore", rf"Solver terminated early \(max_iter={patience}\)")
        given = {"kernel": "precomputed", "tol": self.tolerance, "max_iter": patience}
        # The caller has checked the input once; a search would repeat that hundreds of times.
        with config_context(assume_finite=True, skip_parameter_validation=True):
            if self.targets.dtype.kind == "f":
                svm = SVR(**given, **self.settings).fit(kernel, self.targets)
                machine = DualMachine(svm.support_, svm.dual_coef_.T, svm.intercept_)
                return machine, np.array([svm.n_iter_])
            svm = SVC(random_state=0, **given, **self.settings)
            svm.fit(kernel, self.targets, self.weights)
        sign = -1 if len(svm.classes_) == 2 else 1  # scikit-learn negates the binary case.
        weights, intercepts = sign * svm.dual_coef_.T, sign * svm.intercept_
        machine = DualMachine(svm.support_, weights, intercepts, svm.classes_, svm.n_support_)
        return machine, svm.n_iter_

    def _finished(self, kernel: Floats, begun: DualMachine, is_open: Array) -> DualMachine | None:
        """libsvm's machine with its open problems solved; None if Newton's method fails."""
        weights = np.zeros((len(kernel), begun.weights.shape[1]))
        weights[begun.support], intercepts = begun.weights, begun.intercepts.copy()
        for at, (rows, columns, problem) in enumerate(self._problems()):
            if is_open[at]:
                space = OfRows(spread(kernel, rows, rows))
                found = problem.solve(space, weights[rows, columns], intercepts[at], self.tolerance)
                if not found.is_optimal:
                    return None
                weights[rows, columns], intercepts[at] = found.beta, found.intercept
        support, classes = np.flatnonzero(weights.any(axis=1)), self.classes
        if classes.size:
            support = support[np.argsort(self.targets[support], kind="stable")]
        voters = np.sum(self.targets[support, None] == classes, axis=0)
        return DualMachine(support, weights[support], intercepts, classes, voters)

    def _problems(self) -> Iterator[tuple[Ints, Ints, Problem]]:
        """The regression, or each pair of classes: its rows, their columns in libsvm's layout."""
        bounds, classes = self.settings["C"] * self.weights, self.classes
        if not classes.size:
            rows, epsilon = np.arange(len(bounds)), self.settings["epsilon"]
            yield rows, np.zeros_like(rows), Problem(self.targets, -bounds, bounds, epsilon)
        for first, second in combinations(range(len(classes)), 2):
            rows = np.flatnonzero(np.isin(self.targets, classes[[first, second]]))
            signs = np.where(self.targets[rows] == classes[first], 1.0, -1.0)
            ends = signs * bounds[rows]
            problem = Problem(signs, np.minimum(ends, 0), np.maximum(ends, 0), 0.0)
            yield rows, np.where(signs > 0, second - 1, first), problem
