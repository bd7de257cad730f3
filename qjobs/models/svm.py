"""Support vector classification and regression.

A fit's time grows with C, so most of an exhaustive search is spent on large values that have
already stopped helping. The default grids are therefore walked: C ascends until the score
levels off, several kernels are compared on every other C, and the other values of C and epsilon
are tried only around the best point. A grid that the user gave is searched in full.
"""

from functools import partial

import numpy as np

from qjobs.arrays import Array
from qjobs.models.factor import Factor, Kernel
from qjobs.models.kind import ModelKind
from qjobs.models.machines import NOTHING, DualMachine
from qjobs.models.tuning import (
    C_GRID,
    EPSILON_GRID,
    MANY_ROWS,
    CrossValidation,
    Grid,
    KernelScorer,
    Settings,
    Trial,
    best_trial,
)

# Gains in score that justify the next C, and the next but one. Both were chosen by trial.
WORTHWHILE_GAIN, COARSE_GAIN = 0.001, 0.003
TOLERANCE = 1e-3  # libsvm's default.
# Chosen by trial. libsvm's last digits take most of its time, and move no score over many rows.
ROUGH_TOLERANCE = 0.05
_MIDDLE = len(EPSILON_GRID) // 2


class Svm(ModelKind):
    takes_factor = True

    def title(self, task: str) -> str:
        return "QSVC" if task == "classify" else "QSVR"

    def grid(self, task: str) -> Grid:
        return {"C": C_GRID} if task == "classify" else {"C": C_GRID, "epsilon": EPSILON_GRID}

    def fit(
        self, kernel: Kernel, targets: Array, settings: Settings, tolerance: float = TOLERANCE
    ) -> DualMachine:
        from qjobs.models.svm_solvers import SupportVectors  # SciPy would slow `predict` down.

        if targets.dtype.kind != "f" and np.ptp(targets) == 0:  # As in an early time-ordered fold.
            return DualMachine(NOTHING, np.zeros((0, 1)), np.zeros(1), targets[:1])
        task = SupportVectors(targets, self.row_weights(targets), settings, tolerance)
        return task.on_factor(kernel) if isinstance(kernel, Factor) else task.on_matrix(kernel)

    def search(self, validation: CrossValidation, given: Grid) -> list[Trial]:
        is_large, coarse = len(validation.targets) >= MANY_ROWS, len(validation.kernels) > 1
        fit = partial(self.fit, tolerance=ROUGH_TOLERANCE if is_large else TOLERANCE)
        starts: list[Settings] = [{}]
        if validation.task == "regress":
            starts = [{"epsilon": value} for value in given.get("epsilon", [EPSILON_GRID[_MIDDLE]])]
        trials: list[Trial] = []
        for scorer in validation.scorers(lambda kernel, targets: partial(fit, kernel, targets)):
            for start in starts:
                if "C" in given:
                    trials += [scorer.trial({"C": C, **start}) for C in given["C"]]
                elif coarse and is_large:
                    rival = max((trial.score for trial in trials), default=-np.inf)
                    trials += _ascend(scorer, start, coarse, 1, rival)
                else:
                    trials += _ascend(scorer, start, coarse, 1 if coarse or is_large else 2)
            if best_trial(trials).kernel == scorer.index:
                leader = scorer
        trials += _vary_C(leader, trials, given)
        if validation.task == "regress" and "epsilon" not in given:
            trials += _vary_epsilon(leader, best_trial(trials), given)
            trials += _vary_C(leader, trials, given)
        return trials


def _ascend(
    scorer: KernelScorer, start: Settings, coarse: bool, patience: int, rival: float | None = None
) -> list[Trial]:
    """Raise C until the score has stalled `patience` times running; by decades if `coarse`.

    Where scores are steady, give the best `rival` score so far. It then also stops where the next
    C can be foreseen to stall, or to stay behind that.
    """
    Cs, gain = (C_GRID[2::2], COARSE_GAIN) if coarse else (C_GRID, WORTHWHILE_GAIN)
    trials, record, stalls = [], -np.inf, 0
    for C in Cs:
        trials.append(scorer.trial({"C": C, **start}))
        # While C times the kernel's spread is small, a flat score means "not started yet".
        has_started = C * scorer.spread >= 1
        stalls = stalls + 1 if has_started and trials[-1].score < record + gain else 0
        record = max(record, trials[-1].score)
        if stalls == patience:
            break
        if rival is not None and has_started and _next_gain(trials) < max(gain, rival - record):
            break
    return trials


def _next_gain(trials: list[Trial]) -> float:
    """About the most that a further step adds: the last gain, shrinking again as it did."""
    gains = np.diff([trial.score for trial in trials])
    if len(gains) > 1 and gains[-2] > gains[-1] > 0:
        return float(gains[-1] ** 2 / gains[-2])
    return float(gains[-1]) if len(gains) else np.inf


def _vary_epsilon(scorer: KernelScorer, start: Trial, given: Grid) -> list[Trial]:
    """Move away from the middle epsilon in both directions, for as long as that helps."""
    Cs, trials = given.get("C", [start.settings["C"]]), []
    for outwards in (EPSILON_GRID[_MIDDLE + 1 :], EPSILON_GRID[_MIDDLE - 1 :: -1]):
        for epsilon in outwards:
            step = [scorer.trial({"C": C, "epsilon": epsilon}) for C in Cs]
            trials += step
            if best_trial(step).score < start.score:
                break
    return trials


def _vary_C(scorer: KernelScorer, trials: list[Trial], given: Grid) -> list[Trial]:
    """Try the best point's neighbours, but no C above those that the ascent reached."""
    if "C" in given:
        return []
    best = best_trial(trials).settings
    tried = [trial.settings for trial in trials if trial.kernel == scorer.index]
    at, highest = C_GRID.index(best["C"]), max(settings["C"] for settings in tried)
    near = [best | {"C": C} for C in C_GRID[max(at - 1, 0) : at + 2] if highest >= C]
    return [scorer.trial(settings) for settings in near if settings not in tried]
