"""The low-rank part of a measured kernel, found without its diagonal.

The diagonal is filled with one common value, the mean of the low-rank part's own diagonal, and
gaps are filled with the current fit. The rank is the one that best predicts entries hidden
from the fit.
"""

from dataclasses import dataclass
from math import ceil

import numpy as np

from qjobs.arrays import Array, Floats, Ints
from qjobs.kernels.eigen import CHEAP_ROWS, Subspace, row_blocks
from qjobs.kernels.evidence import PairCounts

# Noise of variance v gives an n × n matrix eigenvalues up to √(4 v n): Wigner's semicircle law.
NOISE_EDGE = 4
EXACT_MISS = 1e-14  # A mean squared error that is only rounding.
# The rest were chosen by trial.
FEWEST_SAMPLES = 8  # With fewer there are too few entries to hide any.
UNTESTED_MISS = 0.01  # Added to the error of a fit to so few.
LARGEST_RANK = 400  # Bounds the time.
ROUGH_RANK, ROUGH_MISS = 32, 1e-6  # The rank of `rough_low_rank`, and the least error it claims.
FINE_GROWTH, FINE_SAMPLES, COARSE_GROWTH = 1.3, 100, 1.6  # From one rank tried to the next.
WORTHWHILE = 0.995  # A higher rank must cut the held-out error to this share of the best so far.
HIDDEN_SHARE = 0.1  # Of the entries, in one fold.
HIDDEN_ENTRIES = (400, 20_000)  # Enough in all for an error known to 7%; in one fold, to 1%.
VARIANCE_ROWS = 500  # Enough for a mean variance.
ERROR_LEFT, MOST_STEPS = 0.03, 40  # Gaps are refilled until either is reached.
TRUSTED_SHARE, REWEIGHTED_STEPS = 0.2, 16  # The most precise entries get full weight.


@dataclass(frozen=True)
class LowRank:
    """vectors · diag(values) · vectorsᵀ, and how well it predicts.

    Attributes:
        values: Eigenvalues, descending and not negative, shape (rank,).
        vectors: Orthonormal columns, shape (samples, rank).
        miss: Mean squared error on entries hidden from the fit, shot noise included.
        one_shot: Mean variance of an entry measured with a single shot.
        shot_noise: Mean variance of the entries with the shots that they have.
    """

    values: Floats
    vectors: Floats
    miss: float = 1.0
    one_shot: float = 0.0
    shot_noise: float = 0.0

    @property
    def rank(self) -> int:
        return len(self.values)

    def rows(self, block: slice = slice(None)) -> Floats:
        return (self.vectors[block] * self.values) @ self.vectors.T

    def entries(self, first: Ints, second: Ints) -> Floats:
        scaled = self.vectors * self.values
        entries: Floats = np.einsum("ik,ik->i", scaled[first], self.vectors[second])
        return entries


def fit_low_rank(pairs: PairCounts, rank: int | None) -> LowRank:
    """Fit symmetric counts whose diagonal is unmeasured; `rank` None chooses it."""
    size, rng = len(pairs.values), np.random.default_rng(0)
    one_shot, shot_noise = shot_variances(pairs)
    if size >= FEWEST_SAMPLES:
        rank, miss = _choose_rank(pairs, rank, shot_noise, rng)
    else:  # Nothing can be predicted, so an entry's whole size counts as missed.
        miss = float(np.nansum(pairs.values**2)) / max(size * (size - 1), 1) + UNTESTED_MISS
        miss += shot_noise
    rank = min(rank or 1, size)
    completion = _Completion(pairs, shot_noise, rng)
    for smaller in _ranks(rank, size) if completion.has_gaps else []:
        completion.settle(smaller)
    fit = completion.settle(rank, effort=3 if size <= CHEAP_ROWS else 2)
    # On a large matrix every direction is well measured without weights.
    if FEWEST_SAMPLES <= size <= CHEAP_ROWS:
        fit = completion.reweight(fit, max(miss - shot_noise, 1e-20))
    kept = max(np.count_nonzero(fit.values), 1)
    return LowRank(fit.values[:kept], fit.vectors[:, :kept].copy(), miss, one_shot, shot_noise)


def rough_low_rank(pairs: PairCounts) -> LowRank:
    """A quick fit to an exact matrix without gaps, kept in case new rows have some."""
    size = len(pairs.values)
    matrix = np.nan_to_num(pairs.values, nan=1.0)
    values, vectors = Subspace(size, np.random.default_rng(0)).step(matrix, min(size, ROUGH_RANK))
    miss = max(float(np.vdot(matrix, matrix) - values @ values) / size**2, ROUGH_MISS)
    return LowRank(np.maximum(values, 0), vectors.copy(), miss, one_shot=0.25)  # p(1 − p) ≤ ¼.


def shot_variances(pairs: PairCounts) -> tuple[float, float]:
    """The mean variance of an entry from one shot, and from the shots that it has."""
    sampled = slice(None, None, len(pairs.values) // VARIANCE_ROWS + 1)
    measured = pairs.shots[sampled] > 0
    if not measured.any():
        return 0.0, 0.0
    values, shots = pairs.values[sampled][measured], pairs.shots[sampled][measured].astype(float)
    one_shot = np.maximum(values * (1 - values), 0) / np.maximum(1 - 1 / shots, 0.5)
    one_shot[shots == 1] = values.mean() * (1 - values.mean())  # One shot shows no scatter.
    return float(one_shot.mean()), float(np.mean(one_shot / shots))


def _ranks(largest: int, size: int) -> list[int]:
    ranks, growth = [1], FINE_GROWTH if size <= FINE_SAMPLES else COARSE_GROWTH
    while ranks[-1] < largest:
        ranks.append(min(max(int(ranks[-1] * growth), ranks[-1] + 1), largest))
    return ranks


def _choose_rank(
    pairs: PairCounts, rank: int | None, shot_noise: float, rng: np.random.Generator
) -> tuple[int, float]:
    """The rank that best predicts hidden entries, and its mean squared error there."""
    size = len(pairs.values)
    folds = [
        (hidden, _Completion(pairs, shot_noise, rng, hidden)) for hidden in _hide(pairs.shots, rng)
    ]
    best, least, rises = 1, np.inf, 0
    # A rank too high costs less than one too low, so a tie within one standard error goes up.
    tie = 1 + np.sqrt(2 / sum(len(first) for (first, _), _ in folds))
    for candidate in _ranks(min(rank or min(size // 2, LARGEST_RANK), size), size):
        fits = [(hidden, completion.settle(candidate)) for hidden, completion in folds]
        errors = [fit.entries(*hidden) - pairs.values[hidden] for hidden, fit in fits]
        miss = float(np.mean(np.concatenate(errors) ** 2))
        rises = 0 if miss < WORTHWHILE * least else rises + 1
        if rank or not rises:
            best, least = candidate, miss
        elif miss < tie * least:
            best = candidate
        in_the_noise = all(fit.values[-1] == 0 for _, fit in fits)
        if not rank and (rises == 2 or in_the_noise or miss < EXACT_MISS):
            break
    return best, least


def _hide(shots: Array, rng: np.random.Generator) -> list[tuple[Ints, Ints]]:
    """Disjoint sets of measured upper-triangle entries; several when one would be too small."""
    fewest, most = HIDDEN_ENTRIES
    measured = np.count_nonzero(shots) // 2
    share = min(2 * most / measured, 1.0)
    drawn = rng.choice(shots.size, ceil(share * shots.size), replace=False)
    first, second = np.divmod(drawn, len(shots))
    usable = (first < second) & (shots[first, second] > 0)
    first, second = first[usable], second[usable]
    each = min(ceil(HIDDEN_SHARE * measured), most)
    starts = range(0, min(fewest, len(first)), each)
    return [(first[at : at + each], second[at : at + each]) for at in starts]


class _Completion:
    """A working copy of the matrix whose gaps follow its low-rank fit."""

    def __init__(
        self,
        pairs: PairCounts,
        shot_noise: float,
        rng: np.random.Generator,
        hidden: tuple[Ints, Ints] | None = None,
    ) -> None:
        self._pairs = pairs
        self._gaps = pairs.shots == 0
        if hidden:
            self._gaps[hidden] = self._gaps[hidden[::-1]] = True
        precision = np.float64 if len(self._gaps) <= CHEAP_ROWS else np.float32
        self._filled: Array = pairs.values.astype(precision)
        self._filled[self._gaps] = 0
        known = self._gaps.size - np.count_nonzero(self._gaps)
        np.fill_diagonal(self._gaps, False)
        self.has_gaps = bool(self._gaps.any())
        self._filled[self._gaps] = self._filled.sum() / max(known, 1)
        np.fill_diagonal(self._filled, 1)
        self._edge = NOISE_EDGE * shot_noise * known / len(self._filled)
        # Each step leaves about the missing share of the error, more for sparsely measured rows.
        missing = max(float(self._gaps.mean(axis=1).max()), 1e-3)
        self._steps = min(max(ceil(np.log(ERROR_LEFT) / np.log(missing)), 2), MOST_STEPS)
        self._subspace = Subspace(len(self._filled), rng)

    def settle(self, rank: int, effort: int = 1) -> LowRank:
        """Fit at this rank and refill the gaps in turn, for `effort` times the usual steps."""
        for _ in range(effort * self._steps):
            fit = self._truncate(rank, self._edge)
            if self.has_gaps:
                vectors = fit.vectors.astype(self._filled.dtype)
                scaled = vectors * fit.values.astype(vectors.dtype)
                for block in row_blocks(*self._filled.shape):
                    fitted = scaled[block] @ vectors.T
                    np.copyto(self._filled[block], fitted, where=self._gaps[block])
        return fit

    def reweight(self, fit: LowRank, excess: float) -> LowRank:
        """Refit, trusting each entry by its precision: small entries are measured best."""
        values, shots = self._pairs.values, np.maximum(self._pairs.shots, 1e-9)
        measured = self._pairs.shots > 0
        typical = float(values[measured].mean())
        if not 0 < typical < 1:
            return fit
        level = (np.clip(fit.rows(), 0, 1) + typical) / 2
        shot_noise = level * (1 - level) / shots
        # What shots do not explain grows with the entry, whether it is drift or finer structure.
        variance = shot_noise + excess * level**2 / np.mean(level[measured] ** 2)
        trusted = np.quantile(variance[measured], TRUSTED_SHARE)
        weights = np.minimum(trusted / variance, 1) * measured
        known = np.where(measured, values, 0)
        # Each step lowers the eigenvalues again, so each lowers them by only the mean weight.
        edge = NOISE_EDGE * np.sum(weights**2 * shot_noise) / len(values) * weights[measured].mean()
        for _ in range(REWEIGHTED_STEPS):
            self._filled = weights * known + (1 - weights) * fit.rows()
            np.fill_diagonal(self._filled, 1)
            fit = self._truncate(fit.rank, edge)
        return fit

    def _truncate(self, rank: int, edge: float) -> LowRank:
        # A common diagonal d only shifts the eigenvalues, so d = trace / size has a closed form.
        size = len(self._filled)
        values, vectors = self._subspace.step(self._filled, rank)
        values = values - 1  # The diagonal of 1 only keeps the matrix nearly positive.
        diagonal = min(values.sum() / (size - rank), 1.0) if rank < size else 1.0
        # Noise inflates eigenvalues and tilts their vectors; √(λ² − edge) has the least error.
        squares = np.maximum(values + diagonal, 0) ** 2 - edge
        return LowRank(np.sqrt(np.maximum(squares, 0)), vectors)
