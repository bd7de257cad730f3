"""Choosing C, epsilon and the kernel by cross-validation.

libsvm's time grows with C, so most of an exhaustive search is spent on large values that have
already stopped helping. The default grids are therefore walked: C ascends until the score
levels off, several kernels are compared on every other C, and the other values of C and epsilon
are tried only around the best point. A grid that the user gave is searched in full.
"""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from math import log
from typing import Any

import numpy as np

from qjobs.arrays import Array, Floats
from qjobs.models.folds import Fold
from qjobs.models.metrics import r_squared
from qjobs.models.ridge import RidgePathSolver, RidgeSolver
from qjobs.models.scaling import TargetScale
from qjobs.models.svm import SvmSolver
from qjobs.threads import CORES, one_blas_thread

C_GRID = (0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0, 300.0, 1000.0)
EPSILON_GRID = (0.01, 0.03, 0.1, 0.2, 0.4)

WORTHWHILE_GAIN = 0.001
# From this many rows on, scores are steady and fits are slow enough to be worth threads.
MANY_ROWS = 200
# libsvm's last digits take most of its time, and do not move a score over many rows.
ROUGH_TOLERANCE = 0.05


@dataclass(frozen=True)
class Trial:
    """One point of the grid. `kernel` indexes the candidates; `score` is accuracy or R²."""

    kernel: int
    C: float
    epsilon: float | None
    score: float | None


@dataclass(frozen=True)
class CrossValidation:
    """A tuning problem.

    Attributes:
        targets: Integer classes, or real targets in their own units.
        scale: What the solver sees of real targets; None for classes.
        folds: Fitted and held-out rows.
        ridge: Kernel ridge in place of an SVM.
        Cs: The values to try, ascending; None walks the default grid.
        epsilons: The same, for support vector regression.
        as_new: The one kernel's rows as they would be if they were new, for held-out rows.
    """

    targets: Array
    scale: TargetScale | None
    folds: list[Fold]
    ridge: bool = False
    Cs: Sequence[float] | None = None
    epsilons: Sequence[float] | None = None
    as_new: Floats | None = None

    def run(self, kernels: Sequence[Callable[[], Floats]]) -> tuple[Trial, list[Trial]]:
        """The best trial and all of them, over kernels that are built one at a time."""
        epsilons = self._first_epsilons()
        if not self.folds or (np.ptp(self.targets[self._held_out()]) == 0 and self.scale):
            C = min(self.Cs or C_GRID, key=lambda C: abs(log(C)))
            return Trial(len(kernels) // 2, C, epsilons[len(epsilons) // 2], None), []
        if len(self.targets) < MANY_ROWS:
            with one_blas_thread():
                return self._walk(kernels, map)
        workers = min(len(self.folds), CORES)
        with one_blas_thread(), ThreadPoolExecutor(workers) as pool:
            return self._walk(kernels, pool.map)

    def _held_out(self) -> Array:
        return np.concatenate([held for _, held in self.folds])

    def _first_epsilons(self) -> Sequence[float | None]:
        if self.ridge or self.scale is None:
            return (None,)
        return self.epsilons or (EPSILON_GRID[len(EPSILON_GRID) // 2],)

    def _walk(
        self, kernels: Sequence[Callable[[], Floats]], each: Callable[..., Iterable[Any]]
    ) -> tuple[Trial, list[Trial]]:
        trials: list[Trial] = []
        coarse = len(kernels) > 1
        for index, build in enumerate(kernels):
            scorer = KernelScorer(self, index, build(), each)
            for epsilon in self._first_epsilons():
                trials += self._ascend(scorer, epsilon, coarse)
            if best_trial(trials).kernel == index:
                leader = scorer
        trials += self._vary_C(leader, trials)
        if self.scale and not self.ridge and self.epsilons is None:
            trials += self._vary_epsilon(leader, best_trial(trials))
            trials += self._vary_C(leader, trials)
        return best_trial(trials), trials

    def _ascend(self, scorer: "KernelScorer", epsilon: float | None, coarse: bool) -> list[Trial]:
        if self.Cs or self.ridge:
            return [scorer.trial(C, epsilon) for C in self.Cs or C_GRID]
        patience = 1 if coarse or len(self.targets) >= MANY_ROWS else 2
        trials, record, stalls = [], -np.inf, 0
        for C in C_GRID[2::2] if coarse else C_GRID:
            trials.append(scorer.trial(C, epsilon))
            score = _score(trials[-1])
            gain = WORTHWHILE_GAIN * (3 if coarse else 1)
            # While C times the kernel's spread is small, a flat score means "not started yet".
            stalled = score < record + gain and C * scorer.spread >= 1
            stalls = stalls + 1 if stalled else 0
            record = max(record, score)
            if stalls == patience:
                break
        return trials

    def _vary_epsilon(self, scorer: "KernelScorer", start: Trial) -> list[Trial]:
        """Move away from the middle epsilon in both directions, for as long as that helps."""
        middle, trials = len(EPSILON_GRID) // 2, []
        for outwards in (EPSILON_GRID[middle + 1 :], EPSILON_GRID[middle - 1 :: -1]):
            for epsilon in outwards:
                step = [scorer.trial(C, epsilon) for C in self.Cs or [start.C]]
                trials += step
                if _score(best_trial(step)) < _score(start):
                    break
        return trials

    def _vary_C(self, scorer: "KernelScorer", trials: list[Trial]) -> list[Trial]:
        """Try the best point's neighbours, but no C above those that the ascent reached."""
        best = best_trial(trials)
        if self.Cs:
            return []
        same = [trial for trial in trials if trial.kernel == best.kernel]
        tried = {trial.C for trial in same if trial.epsilon == best.epsilon}
        at, highest = C_GRID.index(best.C), max(trial.C for trial in same)
        near = [C for C in C_GRID[max(at - 1, 0) : at + 2] if highest >= C and C not in tried]
        return [scorer.trial(C, best.epsilon) for C in near]


class KernelScorer:
    """One kernel, sliced into its folds once."""

    def __init__(
        self,
        search: CrossValidation,
        index: int,
        kernel: Floats,
        each: Callable[..., Iterable[Any]],
    ) -> None:
        self._index, self._each, self._scale = index, each, search.scale
        self.spread = float(kernel.diagonal().mean() - kernel.mean())
        targets = search.scale.forward(search.targets) if search.scale else search.targets
        solver: Callable[[Floats, Array], SvmSolver | RidgeSolver] = SvmSolver
        if len(targets) >= MANY_ROWS:
            solver = partial(SvmSolver, tolerance=ROUGH_TOLERANCE)
        if search.ridge:  # An eigendecomposition costs about as much as several solves.
            solver = RidgePathSolver if len(search.Cs or C_GRID) > 4 else RidgeSolver

        def prepare(fold: Fold) -> tuple[SvmSolver | RidgeSolver, Floats]:
            fitted, held = fold
            columns = kernel.take(fitted, axis=1)
            held_out = (
                columns[held] if search.as_new is None else search.as_new[np.ix_(held, fitted)]
            )
            return solver(columns[fitted], targets[fitted]), held_out

        self._parts = list(each(prepare, search.folds))
        self._truth = np.concatenate([search.targets[held] for _, held in search.folds])

    def trial(self, C: float, epsilon: float | None) -> Trial:
        def predict(part: tuple[SvmSolver | RidgeSolver, Floats]) -> Array:
            solver, held_out = part
            machine = solver.solve(C, epsilon)
            return machine.predict(held_out.take(machine.support, axis=1))

        # Predictions are pooled before scoring: R² of a fold of two rows would mean nothing.
        predicted = np.concatenate(list(self._each(predict, self._parts)))
        if self._scale is None:
            return Trial(self._index, C, epsilon, float(np.mean(predicted == self._truth)))
        return Trial(
            self._index, C, epsilon, r_squared(self._truth, self._scale.inverse(predicted))
        )


def _score(trial: Trial) -> float:
    return -np.inf if trial.score is None else trial.score


def best_trial(trials: list[Trial]) -> Trial:
    """The highest score; among equals, which accuracy often gives, the most moderate C."""
    return max(trials, key=lambda trial: (_score(trial), -abs(log(trial.C))))
