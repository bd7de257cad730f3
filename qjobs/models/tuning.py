"""Scoring a model's settings, and its candidate kernels, by cross-validation."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from math import log
from typing import Any, TypeAlias

import numpy as np

from qjobs.arrays import Array, Floats, Ints
from qjobs.models.calibration import Calibration, calibrate
from qjobs.models.folds import Fold
from qjobs.models.goal import Goal
from qjobs.models.machines import NOTHING, Machine, Uncertain, margins
from qjobs.models.metrics import METRICS, PLAIN_METRIC
from qjobs.threads import in_parallel

# The defaults of --C, in half decades, and of --epsilon, around scikit-learn's 0.1.
C_GRID = (0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0, 300.0, 1000.0)
EPSILON_GRID = (0.01, 0.03, 0.1, 0.2, 0.4)
# Chosen by trial. From this many rows on, scores are steady and fits are worth threads.
MANY_ROWS = 200
NO_DEVIATION = 1e-9  # Of a standardised target: zero but for rounding.

Settings: TypeAlias = dict[str, float]
Grid: TypeAlias = dict[str, Sequence[float]]
Solver: TypeAlias = Callable[[Settings], Machine]


@dataclass(frozen=True)
class Trial:
    """One point of a grid.

    Attributes:
        kernel: Indexes the candidates.
        score: The metric, divided by its unit so that higher is better; NaN for a guess.
        held_out: What calibration needs of the held-out rows: their margins, shape (rows, classes),
            or their errors in units of the machine's own deviations, if it has those.
    """

    kernel: int
    settings: Settings
    score: float
    held_out: Floats | None = None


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
        goal: That of all the training rows, of which these may be some.
        folds: Fitted and held-out rows.
        as_new: The one kernel's rows as they would be if they were new, for held-out rows.
    """

    kernels: Sequence[Callable[[], Floats | list[Floats]]]
    targets: Array
    goal: Goal
    folds: list[Fold]
    as_new: Floats | None = None

    @property
    def task(self) -> str:
        return "regress" if self.goal.scale else "classify"

    @property
    def held_targets(self) -> Array:
        return np.concatenate([self.targets[held] for _, held in self.folds])

    def can_score(self) -> bool:
        """False with too few rows for folds, or where the metric needs targets that differ."""
        if not self.folds:
            return False
        return self.goal.metric == PLAIN_METRIC["classify"] or bool(np.ptp(self.held_targets))

    def reported(self, trial: Trial) -> float | None:
        """A trial's score in the metric's own terms."""
        if np.isnan(trial.score):
            return None
        return trial.score * METRICS[self.goal.metric].unit(self.held_targets)

    def cautious(self, best: Trial, trials: list[Trial]) -> Trial:
        """The smallest C from 1 up, on the best kernel, that scores as well as can be told."""
        if "C" not in best.settings or not trials:
            return best
        doubt = METRICS[self.goal.metric].doubt(best.score, len(self.held_targets))
        near = [t for t in trials if t.kernel == best.kernel and t.score >= best.score - doubt]
        least = max(min(trial.settings["C"] for trial in near), 1)
        return best_trial([trial for trial in near if trial.settings["C"] <= least])

    def calibration(self, trial: Trial) -> Calibration:
        """From the margins of a classifier with this trial's settings to probabilities."""
        if trial.held_out is None:
            return Calibration(self.goal.classes, 1.0, np.zeros(len(self.goal.classes)))
        weighted = self.goal.class_weights is not None
        return calibrate(self.goal.classes, trial.held_out, self.held_targets, weighted=weighted)

    def missed_classes(self, trial: Trial) -> Ints:
        """The classes that were held out, and of which no row was then predicted rightly."""
        if self.goal.scale or trial.held_out is None:
            return NOTHING
        truth, predicted = self.held_targets, self.goal.classes[trial.held_out.argmax(axis=1)]
        return np.setdiff1d(truth, truth[predicted == truth])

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
        built, scale, as_new = validation.kernels[index](), validation.goal.scale, validation.as_new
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
        goal, truth = self._validation.goal, self._validation.held_targets

        def answer(part: tuple[Solver, Floats]) -> Floats:
            """Columns of margins; or of predictions, then any deviations."""
            solve, held_out = part
            machine = solve(settings)
            kernel = held_out.take(machine.support, axis=1)
            if not goal.scale:
                return margins(machine, kernel, goal.classes)
            if isinstance(machine, Uncertain):
                return np.column_stack([machine.predict(kernel), machine.deviations(kernel)])
            return machine.predict(kernel)[:, None]

        # Folds are pooled before scoring: R² of a fold of two rows would mean nothing.
        said, metric = np.concatenate(self._map(answer, self._parts)), METRICS[goal.metric]
        kept: Floats | None = None
        if goal.scale:
            score = metric.measure(truth, goal.scale.inverse(said[:, 0]))
            if said.shape[1] > 1:
                # A fold of equal targets has no deviation at all, and says nothing of the scale.
                errors, varies = goal.scale.forward(truth) - said[:, 0], said[:, 1] > NO_DEVIATION
                kept = errors[varies] / said[varies, 1] if varies.any() else None
        else:
            score, kept = metric.measure(np.searchsorted(goal.classes, truth), said), said
        assert score is not None  # By `can_score`.
        return Trial(self.index, settings, score / metric.unit(truth), kept)

    def _map(self, function: Callable[[Any], Any], folds: list[Any]) -> list[Any]:
        return in_parallel(function, folds, only_if=len(self._validation.targets) >= MANY_ROWS)
