"""Some of a kernel's samples, few enough to estimate again from other counts."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from qjobs.arrays import Bools, Floats, Ints
from qjobs.kernels.diagnostics import strays
from qjobs.kernels.halves import HalfOfShots
from qjobs.plan.search import SCATTER
from qjobs.strategies import strategy_named
from qjobs.strategies.fitted import TrainingKernel
from qjobs.strategies.strategy import Measurements

DIAGNOSED_SAMPLES = 2_000
_SHARE_OF_REHEARSAL = 0.2  # A rehearsal may take a second or two, and this a fifth of it.
_FEWEST_SAMPLES = 24  # Their error scatters by about 9%.
_TRIALS, _MOST_REPEATS = 80, 8  # A small set is estimated several times over, to steady it.


def diagnosed_rows(count: int) -> Ints:
    """Those of so many training rows that a kernel is judged on."""
    return np.arange(min(count, DIAGNOSED_SAMPLES))


@dataclass(frozen=True)
class Probe:
    """The kernel among distinct, ascending samples.

    Attributes:
        entries: Turns the kernel's values into its entries.
        total: How many distinct samples the whole kernel has.
        apart: Whether each sample is estimated apart from the others.
        trials: About how many samples' estimates an error should rest on.
    """

    kernel: TrainingKernel
    entries: Callable[[Floats], Floats]
    total: int
    apart: bool
    trials: int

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
        return cls(kernel, entries, len(ids), bool(apart), min(most, _TRIALS))

    @property
    def samples(self) -> Ints:
        return self.kernel.samples

    @property
    def repeats(self) -> int:
        """How many times each estimate is made."""
        return min(max(round(self.trials / self._sources(len(self.samples))), 1), _MOST_REPEATS)

    @property
    def scatter(self) -> float:
        """The standard deviation of the whole kernel's error over one found here."""
        trials = self.repeats * self._sources(len(self.samples))
        return SCATTER * math.sqrt(1 / self._sources(self.total) + 1 / trials)

    def _sources(self, samples: int) -> int:
        """How many independent errors a kernel has. Those of landmarks reach every entry."""
        return len(self.kernel.data.plan.landmarks) or samples

    def estimate(self, data: Measurements, samples: Ints) -> TrainingKernel:
        """The same estimate from other counts, in which these samples have the ids `samples`."""
        return TrainingKernel.fit(
            data, self.kernel.fitted.kind, self.kernel.fitted.options, samples
        )

    def error(self, estimates: list[TrainingKernel], values: Floats) -> float:
        """The RMSE of `estimates` against `values`, as it would be over the whole kernel.

        It leaves out stray samples. A fit goes astray by rare chance, and one would swamp the rest.
        """
        known = []
        for estimate in estimates:
            squares, is_stray = self.errors(estimate, values)
            counts = np.outer(~is_stray, ~is_stray) & ~np.isnan(squares)
            np.fill_diagonal(counts, False)
            known.append(squares[counts].sum() / max(counts.sum(), 1))
        # The median, since the inverse behind a completion from landmarks now and then blows up.
        return math.sqrt(np.median(known) * (1 - 1 / self.total))

    def errors(self, estimate: TrainingKernel, values: Floats) -> tuple[Floats, Bools]:
        """Each entry's squared error, and which rows are stray."""
        squares = (self.entries(estimate.matrix) - self.entries(values)) ** 2
        return squares, strays(squares) if self.apart else np.zeros(len(squares), bool)

    def shot_error(self, rng: np.random.Generator) -> float:
        """The RMSE against the kernel that infinitely many shots would give."""
        data = self.kernel.data
        half = replace(data, counts=HalfOfShots(data.counts, rng))
        estimates = [self.estimate(half, self.samples) for _ in range(self.repeats)]
        return self.error(estimates, self.kernel.matrix)
