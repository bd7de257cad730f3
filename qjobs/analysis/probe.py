"""Some of a kernel's samples, few enough to estimate again from other counts."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from qjobs.arrays import Floats, Ints
from qjobs.kernels.halves import HalfOfShots
from qjobs.plan.search import SCATTER
from qjobs.strategies import strategy_named
from qjobs.strategies.fitted import TrainingKernel
from qjobs.strategies.strategy import Measurements

DIAGNOSED_SAMPLES = 2_000
_SHARE_OF_REHEARSAL = 0.2  # A rehearsal may take a second or two, and this a fifth of it.
_FEWEST_SAMPLES = 24  # Their error scatters by about 9%.
_TRIALS, _MOST_REPEATS = 80, 8  # A small set is estimated several times over, to steady it.


@dataclass(frozen=True)
class Probe:
    """The kernel among distinct, ascending samples.

    Attributes:
        entries: Turns the kernel's values into its entries.
        total: How many distinct samples the whole kernel has.
        repeats: How many times each estimate is made.
    """

    kernel: TrainingKernel
    entries: Callable[[Floats], Floats]
    total: int
    repeats: int

    @classmethod
    def of(cls, whole: TrainingKernel, entries: Callable[[Floats], Floats]) -> Self:
        data, fitted = whole.data, whole.fitted
        ids, rows = np.unique(whole.samples, return_index=True)
        apart = strategy_named(data.plan.strategy).rehearsed_samples(data.plan, data.qubits)
        most = DIAGNOSED_SAMPLES
        if apart:
            most = max(_FEWEST_SAMPLES, int(apart * _SHARE_OF_REHEARSAL))
        is_chosen = np.isin(ids, data.plan.landmarks)
        is_chosen[np.linspace(0, len(ids) - 1, min(most, len(ids))).astype(int)] = True
        if apart or is_chosen.all():
            kernel = whole.take(rows[is_chosen])
        else:  # Each entry depends on the other samples.
            kernel = TrainingKernel.fit(data, fitted.kind, fitted.options, ids[is_chosen])
        repeats = round(min(most, _TRIALS) / len(kernel.samples))
        return cls(kernel, entries, len(ids), min(max(repeats, 1), _MOST_REPEATS))

    @property
    def samples(self) -> Ints:
        return self.kernel.samples

    @property
    def scatter(self) -> float:
        """The standard deviation of the whole kernel's error over one found here."""
        return SCATTER * math.sqrt(1 / self.total + 1 / (self.repeats * len(self.samples)))

    def estimate(self, data: Measurements, samples: Ints) -> TrainingKernel:
        """The same estimate from other counts, in which these samples have the ids `samples`."""
        return TrainingKernel.fit(
            data, self.kernel.fitted.kind, self.kernel.fitted.options, samples
        )

    def error(self, estimates: list[TrainingKernel], values: Floats) -> float:
        """The RMSE of `estimates` against `values`, as it would be over the whole kernel."""
        truth, off_diagonal = self.entries(values), ~np.eye(len(values), dtype=bool)
        squares = np.array([(self.entries(e.matrix) - truth)[off_diagonal] ** 2 for e in estimates])
        known = squares[~np.isnan(squares)]
        return math.sqrt(known.sum() / max(len(known), 1) * (1 - 1 / self.total))

    def shot_error(self, rng: np.random.Generator) -> float:
        """The RMSE against the kernel that infinitely many shots would give."""
        data = self.kernel.data
        half = replace(data, counts=HalfOfShots(data.counts, rng))
        estimates = [self.estimate(half, self.samples) for _ in range(self.repeats)]
        return self.error(estimates, self.kernel.matrix)
