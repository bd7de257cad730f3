"""Stochastic regression imputation: a regression's prediction plus noise of its residual size.

One multivariate normal, fitted by expectation-maximisation, holds the regression of any set of
missing columns on all the others. So a new row may lack values that no training row lacked.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from qjobs import limits
from qjobs.arrays import Array, Bools, Floats, Ints
from qjobs.data.keys import distinct

_WIDEST = 2_000  # Each round inverts a matrix with this many rows.
_ROUNDS = 10  # Of expectation-maximisation; chosen by trial.


@dataclass(frozen=True, eq=False)
class Imputer:
    """A normal model of the encoded training rows.

    Attributes:
        mean, spread, low, high: (columns,) in each column's own units.
        precision: (columns, columns) inverse covariance of the standardised columns.
    """

    mean: Floats
    spread: Floats
    low: Floats
    high: Floats
    precision: Floats
    seed: int

    def fill(self, matrix: Floats, gaps: Bools, keys: Array) -> None:
        """Draw the gaps in place. A row's key seeds its draw, so other rows do not matter."""
        scores = (matrix - self.mean) / self.spread
        for rows, lacking, expected, covariance in _regressions(scores, gaps, self.precision):
            streams = (np.random.default_rng([self.seed, *keys[row].tolist()]) for row in rows)
            noise = np.array([stream.standard_normal(len(lacking)) for stream in streams])
            drawn = expected + noise @ np.linalg.cholesky(covariance).T
            values = self.mean[lacking] + self.spread[lacking] * drawn
            matrix[np.ix_(rows, lacking)] = np.clip(values, self.low[lacking], self.high[lacking])


def fit_imputer(matrix: Floats, gaps: Bools, seed: int) -> Imputer:
    """Fit to a (rows, columns) matrix whose `gaps` hold a first guess."""
    count, width = matrix.shape
    limits.require_at_most(width, _WIDEST, "columns to impute from", "Use --impute simple.")
    mean, spread = matrix.mean(axis=0), matrix.std(axis=0)
    spread[(np.ptp(matrix, axis=0) == 0) | (spread == 0)] = 1
    scores = (matrix - mean) / spread
    # One-hot columns are collinear, and a short table overfits. Both terms were chosen by trial.
    ridge = (1e-4 + 0.1 * width / count) * np.eye(width)
    precision = np.linalg.inv(scores.T @ scores / count + ridge)
    for _ in range(_ROUNDS if gaps.any() else 0):
        unexplained = np.zeros((width, width))
        for rows, lacking, expected, covariance in _regressions(scores, gaps, precision):
            scores[np.ix_(rows, lacking)] = expected
            unexplained[np.ix_(lacking, lacking)] += len(rows) * covariance
        shift = scores.mean(axis=0)
        mean, scores = mean + spread * shift, scores - shift
        precision = np.linalg.inv((scores.T @ scores + unexplained) / count + ridge)
    return Imputer(mean, spread, matrix.min(axis=0), matrix.max(axis=0), precision, seed)


def _regressions(
    scores: Floats, gaps: Bools, precision: Floats
) -> Iterator[tuple[Ints, Ints, Array, Array]]:
    """For each pattern of gaps: its rows, its columns, their expected scores and covariance."""
    _, pattern = distinct(np.packbits(gaps, axis=1))
    for rows in np.split(np.argsort(pattern), np.cumsum(np.bincount(pattern))[:-1]):
        lacking = np.flatnonzero(gaps[rows[0]])
        if len(lacking):
            covariance = np.linalg.inv(precision[np.ix_(lacking, lacking)])
            present = np.where(gaps[rows[0]], 0, scores[rows])
            yield rows, lacking, -present @ precision[:, lacking] @ covariance, covariance
