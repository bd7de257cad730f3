"""Pair counts that are summed once, for work that asks for them again and again."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from qjobs.arrays import Floats, Ints
from qjobs.kernels.evidence import Evidence, Histograms, Marginals, PairCounts


@dataclass(frozen=True)
class RememberedPairs:
    """`Evidence` that keeps the counts of the ascending samples `rows` against `columns`."""

    source: Evidence
    rows: Ints
    columns: Ints

    def pairs(self, rows: Ints, columns: Ints) -> PairCounts:
        if not (np.isin(rows, self.rows).all() and np.isin(columns, self.columns).all()):
            return self.source.pairs(rows, columns)
        block = np.ix_(np.searchsorted(self.rows, rows), np.searchsorted(self.columns, columns))
        return PairCounts(self._kept.values[block], self._kept.shots[block])

    @cached_property
    def _kept(self) -> PairCounts:
        return self.source.pairs(self.rows, self.columns)

    def marginals(self, samples: Ints) -> Marginals:
        return self.source.marginals(samples)

    def histograms(self, samples: Ints) -> Histograms:
        return self.source.histograms(samples)

    def readout_errors(self, samples: Ints) -> Floats:
        return self.source.readout_errors(samples)
