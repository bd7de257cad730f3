"""What a kind of model provides. To add one, subclass `ModelKind` and name it in `MODELS`."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from itertools import product

import numpy as np

from qjobs.arrays import Array, Floats
from qjobs.models.machines import DualMachine, Machine
from qjobs.models.tuning import CrossValidation, Grid, Settings, Solver, Trial, best_trial
from qjobs.threads import one_blas_thread


class ModelKind(ABC):
    """Targets reach a model as integer classes, or as floats in standard deviations."""

    machine: Callable[..., Machine] = DualMachine  # The class that `fit` returns.
    takes_factor = False  # Whether `fit` may get a `Factor` in place of a large matrix.

    def __init__(self, class_weights: Floats | None = None) -> None:
        self.class_weights = class_weights

    def row_weights(self, targets: Array) -> Floats:
        """How much each row's error counts."""
        return np.ones(len(targets)) if self.class_weights is None else self.class_weights[targets]

    @abstractmethod
    def title(self, task: str) -> str:
        """What people call it, for the task "classify" or "regress"."""

    @abstractmethod
    def grid(self, task: str) -> Grid:
        """Each setting's values to try, ascending. An option of the same name replaces them."""

    @abstractmethod
    def fit(self, kernel: Floats, targets: Array, settings: Settings) -> Machine:
        """Learn from a kernel of shape (rows, rows), which must not be changed."""

    def fold_solver(self, grid: Grid, kernel: Floats, targets: Array) -> Solver:
        """What fits one fold with many settings. Override it to share work between them."""
        return partial(self.fit, kernel, targets)

    def search(self, validation: CrossValidation, given: Grid) -> list[Trial]:
        """Score the whole grid, with the values that the user has `given`, on each kernel."""
        grid = self.grid(validation.task) | given
        return [
            scorer.trial(dict(zip(grid, values, strict=True)))
            for scorer in validation.scorers(partial(self.fold_solver, grid))
            for values in product(*grid.values())
        ]

    def tune(self, validation: CrossValidation, given: Grid) -> tuple[Trial, list[Trial]]:
        """The best trial and all of them. If nothing can be scored, a guess and none."""
        if not validation.can_score():
            return validation.guess(self.grid(validation.task) | given), []
        with one_blas_thread():
            trials = self.search(validation, given)
        return best_trial(trials), trials
