"""A random half of the shots, from which a kernel's shot error follows.

An estimate from half of the shots differs from that of all of them by as much as that one differs
from the estimate of infinitely many. This holds for the scatter, whose variance goes as one over
the shots, and for a bias that does so too. It needs no simulator and no model of the estimator.
"""

from dataclasses import dataclass, replace

import numpy as np

from qjobs.arrays import Floats, Ints
from qjobs.kernels.evidence import Evidence, Histograms, Marginals, PairCounts

_MOST_SHOTS = 9e8  # NumPy draws from under a billion. At so many the error is nothing anyway.


@dataclass(frozen=True)
class HalfOfShots:
    """`Evidence` that draws half of the shots in `whole` afresh for each request."""

    whole: Evidence
    rng: np.random.Generator

    def pairs(self, rows: Ints, columns: Ints) -> PairCounts:
        counts = self.whole.pairs(rows, columns)
        zeros, shots = self._halve(np.nan_to_num(counts.values) * counts.shots, counts.shots)
        # A pair that appears in both orders was measured once, so it gets one draw.
        _, row, column = np.intersect1d(rows, columns, return_indices=True)
        shared = np.ix_(row, column)
        zeros[shared] = np.triu(zeros[shared]) + np.triu(zeros[shared], 1).T
        with np.errstate(invalid="ignore"):
            return PairCounts(zeros / shots, shots)

    def marginals(self, samples: Ints) -> Marginals:
        # Each qubit is drawn apart, since which ones came in the same shot may not be stored.
        counts = self.whole.marginals(samples)
        ones, shots = self._halve(counts.ones, counts.shots[..., None])
        return replace(counts, shots=shots[..., 0], ones=ones)

    def histograms(self, samples: Ints) -> Histograms:
        counts = self.whole.histograms(samples)
        kept = self.rng.binomial(counts.count.round().astype(np.int64), 0.5)
        return replace(counts, count=kept.astype(float))

    def readout_errors(self, samples: Ints) -> Floats:
        return self.whole.readout_errors(samples)

    def _halve(self, hits: Floats, shots: Floats) -> tuple[Floats, Floats]:
        """The hits among half of the shots, drawn without replacement, and those shots."""
        scale = _MOST_SHOTS / shots.max(initial=_MOST_SHOTS)
        good, total = ((scale * array).round().astype(np.int64) for array in (hits, shots))
        half = (total + 1) // 2
        return self.rng.hypergeometric(good, total - good, half).astype(float), half.astype(float)
