"""Scoring a model's settings, and its candidate kernels, by cross-validation."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from math import log
from typing import Any, TypeAlias

import numpy as np

from qjobs.arrays import Array, Floats
from qjobs.models.folds import Fold
from qjobs.models.machines import Machine
from qjobs.models.metrics import r_squared
from qjobs.models.scaling import TargetScale
from qjobs.threads import CORES

# The defaults of --C, in half decades, and of --epsilon, around scikit-learn's 0.1.
C_GRID = (0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0, 300.0, 1000.0)
EPSILON_GRID = (0.01, 0.03, 0.1, 0.2, 0.4)
# Chosen by trial. From this many rows on, scores are steady and fits are worth threads.
MANY_ROWS = 200

Settings: TypeAlias = dict[str, float]
Grid: TypeAlias = dict[str, Sequence[float]]
Solver: TypeAlias = Callable[[Settings], Machine]


@dataclass(frozen=True)
class Trial:
    """One point of a grid. `kernel` indexes the candidates; `score` is accuracy, R² or NaN."""

    kernel: int
    settings: Settings
    score: float


def best_trial(trials: list[Trial]) -> Trial:
    """The highest score; among equals, which accuracy often gives, the C nearest 1."""
    return max(trials, key=lambda trial: (trial.score, -abs(log(trial.settings.get("C", 1)))))


@dataclass(frozen=True)
class Refolded:
    """Rows whose angles were trained afresh for each fold, without the rows that it holds out.

    Attributes:
        targets: Class indices, or targets in their own units.
        arrays: For each fold, every row's angles, or a kernel's values among all rows. Of those
            only the fitted rows' columns count, and the held-out rows are estimated as new ones.
    """

    targets: Floats
    folds: list[Fold]
    arrays: list[Floats]


@dataclass(frozen=True)
class CrossValidation:
    """The rows that a model is tuned on.

    Attributes:
        kernels: Each builds one candidate kernel, so that they need not all be in memory: one
            matrix for all folds, or a list with one for each.
        targets: Integer classes, or real targets in their own units.
        scale: What the solver sees of real targets; None for classes.
        folds: Fitted and held-out rows.
        as_new: The one kernel's rows as they would be if they were new, for held-out rows.
    """

    kernels: Sequence[Callable[[], Floats | list[Floats]]]
    targets: Array
    scale: TargetScale | None
    folds: list[Fold]
    as_new: Floats | None = None

    @property
    def task(self) -> str:
        return "regress" if self.scale else "classify"

    @property
    def held_targets(self) -> Array:
        return np.concatenate([self.targets[held] for _, held in self.folds])

    def can_score(self) -> bool:
        """False with too few rows for folds, or for the R² of a constant."""
        return bool(self.folds) and (self.scale is None or bool(np.ptp(self.held_targets)))

    def guess(self, grid: Grid) -> Trial:
        """The middle kernel and the middle of each setting's values, but the C nearest 1."""
        settings = {name: values[len(values) // 2] for name, values in grid.items()}
        if "C" in grid:
            settings["C"] = min(grid["C"], key=lambda C: abs(log(C)))
        return Trial(len(self.kernels) // 2, settings, np.nan)

    def scorers(self, solver: Callable[[Floats, Array], Solver]) -> Iterator["KernelScorer"]:
        """A scorer for each kernel in turn. `solver` is given each fold's kernel and targets."""
        return (KernelScorer(self, index, solver) for index in range(len(self.kernels)))


class KernelScorer:
    """One candidate kernel, sliced into its folds once."""

    def __init__(
        self, validation: CrossValidation, index: int, solver: Callable[[Floats, Array], Solver]
    ) -> None:
        self._validation, self.index = validation, index
        built, scale, as_new = validation.kernels[index](), validation.scale, validation.as_new
        kernels = built if isinstance(built, list) else [built] * len(validation.folds)
        among = validation.folds[0][0]
        first = built[0][np.ix_(among, among)] if isinstance(built, list) else built
        self.spread = float(first.diagonal().mean() - first.mean())
        targets = scale.forward(validation.targets) if scale else validation.targets

        def prepare(part: tuple[Fold, Floats]) -> tuple[Solver, Floats]:
            (fitted, held), kernel = part
            columns = kernel.take(fitted, axis=1)
            held_out = columns[held] if as_new is None else as_new[np.ix_(held, fitted)]
            return solver(columns[fitted], targets[fitted]), held_out

        self._parts = self._map(prepare, list(zip(validation.folds, kernels, strict=True)))

    def trial(self, settings: Settings) -> Trial:
        def predict(part: tuple[Solver, Floats]) -> Array:
            solve, held_out = part
            machine = solve(settings)
            return machine.predict(held_out.take(machine.support, axis=1))

        # Predictions are pooled before scoring: R² of a fold of two rows would mean nothing.
        predicted = np.concatenate(self._map(predict, self._parts))
        truth, scale = self._validation.held_targets, self._validation.scale
        score = r_squared(truth, scale.inverse(predicted)) if scale else np.mean(predicted == truth)
        return Trial(self.index, settings, float(score))

    def _map(self, function: Callable[[Any], Any], folds: list[Any]) -> list[Any]:
        if len(self._validation.targets) < MANY_ROWS:
            return list(map(function, folds))
        with ThreadPoolExecutor(CORES) as pool:
            return list(pool.map(function, folds))
