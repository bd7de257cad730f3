"""How sure a test score is, and whether two models differ on the same test rows.

Both treat the models as fixed and the test rows as a random sample. What another split would do to
the training is not in them.

Every function takes a name in `METRICS`, the true targets, and what a model `said` of each row: its
predicted class index or target, or for AUC a column of probabilities for each class index. Rows of
unknown target are left out.
"""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import bdtr, ndtri, stdtr

from qjobs.arrays import Array, Floats, Ints
from qjobs.models.metrics import METRICS
from qjobs.rounding import round_up

LEVEL = 0.05  # Of the paired test; an interval misses as often.
POWER = 0.8  # The usual chance with which a planned sample is to show a difference.
Z = float(ndtri(1 - LEVEL / 2))
DRAWS = 1999  # Of signs. A p-value near `LEVEL` is then within 0.01.
BOOTSTRAPS = 499
# With more rows than this the normal approximation holds, and resampling would take seconds.
RESAMPLED_ROWS = 2000
FEWEST_ROWS = 5  # With fewer, resamples are mostly copies of one or two rows.
LEAST_GAP = 0.01  # No number of rows would settle a tie, and a smaller gap rarely matters.
SKEW_ALLOWANCE = 1.5  # Chosen by trial, on log-normal targets.
WIDEST = 30.0  # An interval reaches at most e to this power times the error, and stays finite.
TINY = 1e-12  # A relative difference that is only rounding.

Verdict = Literal["better", "worse", "undecided"]


@dataclass(frozen=True)
class Paired:
    """One model against another on the same rows.

    Attributes:
        difference: The first's score less the second's. For MAE and MAPE, below 0 is better.
        p_value: Two-sided: the chance of so large a difference between equally good models.
        verdict: Of the first model, at the 5% level.
        rows_needed: If undecided, about how many test rows in all would show a true difference of
            `gap` four times in five.
        gap: The size of the difference, or a hundredth of the score's scale if that is more.
    """

    difference: float
    p_value: float
    verdict: Verdict
    rows_needed: int | None = None
    gap: float | None = None


def score_interval(metric: str, truth: Array, said: Array) -> tuple[float, float] | None:
    """The ends of a 95% interval of the score; None if the rows are too few or too alike.

    For classes it is Wilson's interval, of as many rows as would give a share the score's variance.
    For regression it is a studentised bootstrap of the logarithm of the error.
    """
    truth, said = _known(truth, said)
    if not _is_defined(metric, truth):
        return None
    if metric == "accuracy":
        return _wilson(float(np.mean(said == truth)), len(truth))
    if metric == "balanced-accuracy":
        return _balanced_interval(truth, said)
    if metric == "auc":
        return _auc_interval(truth, said)
    if len(truth) < FEWEST_ROWS:
        return None
    low, high = _error_interval(_errors(metric, truth, said), truth if metric == "r2" else None)
    return (1 - high, 1 - low) if metric == "r2" else (low, high)


def paired_test(metric: str, truth: Array, first: Array, second: Array) -> Paired | None:
    """Test two models' answers for the same rows; None if the score is undefined on them.

    If the models are equally good, each row is as likely to favour either, so the test flips the
    signs of the rows' differences. For accuracy that is McNemar's exact test. AUC has DeLong's.
    """
    first, (truth, second) = _known(truth, first)[1], _known(truth, second)
    if not _is_defined(metric, truth):
        return None
    if metric == "auc":
        difference, variance, p_value = _delong(truth, first, second)
    else:
        ours, theirs = _shares(metric, truth, first), _shares(metric, truth, second)
        gaps = np.where(np.isclose(ours, theirs, TINY, 0), 0, ours - theirs)
        difference, variance, p_value = float(gaps.sum()), float(gaps @ gaps), _sign_flips(gaps)
    unit = METRICS[metric].unit(truth)
    if p_value <= LEVEL:
        return Paired(difference, p_value, "better" if difference * unit > 0 else "worse")
    gap, per_row = max(abs(difference), LEAST_GAP * abs(unit)), variance * len(truth)
    if metric in ("accuracy", "balanced-accuracy"):
        per_row = max(per_row, gap)  # Models that far apart disagree at least that often.
    rows = max((Z + float(ndtri(POWER))) ** 2 * per_row / gap**2, 2 * len(truth))
    return Paired(difference, p_value, "undecided", round_up(rows), gap)


def _known(truth: Array, said: Array) -> tuple[Array, Array]:
    known = np.isfinite(truth)
    return np.asarray(truth)[known], np.asarray(said)[known]


def _is_defined(metric: str, truth: Array) -> bool:
    if not truth.size:
        return False
    if metric == "mape":
        return bool(truth.all())
    return metric in ("accuracy", "balanced-accuracy") or bool(np.ptp(truth))


def _errors(metric: str, truth: Floats, said: Floats) -> Floats:
    errors = np.abs(said - truth)
    if metric == "mape":
        return errors / np.abs(truth)
    return errors**2 if metric == "r2" else errors


def _shares(metric: str, truth: Array, said: Array) -> Floats:
    """What each row adds to the score, up to a constant."""
    if metric == "accuracy":
        return np.asarray((said == truth) / len(truth))
    if metric == "balanced-accuracy":
        _, classes, sizes = np.unique(truth, return_inverse=True, return_counts=True)
        return np.asarray((said == truth) / sizes[classes] / len(sizes))
    shares = _errors(metric, truth, said) / len(truth)
    return -shares / truth.var() if metric == "r2" else shares


def _sign_flips(gaps: Floats) -> float:
    gaps = gaps[gaps != 0]
    if not gaps.size:
        return 1.0
    if np.allclose(np.abs(gaps), abs(gaps[0]), TINY, 0):
        fewer = min(np.sum(gaps > 0), np.sum(gaps < 0))
        return min(2 * float(bdtr(fewer, len(gaps), 0.5)), 1.0)
    if len(gaps) > RESAMPLED_ROWS:
        return math.erfc(abs(gaps.sum()) / math.sqrt(2 * gaps @ gaps))
    signs = 2 * np.random.default_rng(0).integers(2, size=(DRAWS, len(gaps)), dtype=np.int8) - 1
    as_large = np.abs(signs @ gaps) >= abs(gaps.sum()) * (1 - TINY)
    return (int(as_large.sum()) + 1) / (DRAWS + 1)


def _wilson(share: float, rows: float) -> tuple[float, float]:
    pull = Z**2 / rows
    centre = (share + pull / 2) / (1 + pull)
    reach = math.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return max(min(centre - reach, share), 0.0), min(max(centre + reach, share), 1.0)


def _balanced_interval(truth: Ints, said: Ints) -> tuple[float, float]:
    _, classes, sizes = np.unique(truth, return_inverse=True, return_counts=True)
    hits = np.bincount(classes, said == truth)
    recalls = hits / sizes
    # Half a hit and half a miss more, or a small class without a miss would seem certain.
    shrunk = (hits + 0.5) / (sizes + 1)
    variance = np.sum(shrunk * (1 - shrunk) / sizes) / len(sizes) ** 2
    low, high = _wilson(float(recalls.mean()), shrunk.mean() * (1 - shrunk.mean()) / variance)
    # Where one small class decides the score, its own interval's ends must be reached too.
    ends = np.array([_wilson(*each) for each in zip(recalls, sizes, strict=True)])
    below, above = np.abs(ends - recalls[:, None]).max(axis=0) / len(sizes)
    return min(low, float(recalls.mean() - below)), max(high, float(recalls.mean() + above))


def _placements(truth: Array, beliefs: Floats) -> tuple[float, Floats]:
    """AUC, and how far each row moves it (DeLong, DeLong and Clarke-Pearson, 1988)."""
    classes = np.unique(truth).astype(np.int64)
    area, moves = 0.0, np.zeros(len(truth))
    for k in classes:
        belief = beliefs[:, k] if k < beliefs.shape[1] else np.zeros(len(truth))
        own = truth == k
        beats = _share_below(belief[own], belief[~own])
        beaten = 1 - _share_below(belief[~own], belief[own])
        area += beats.mean()
        for rows, shares in ((own, beats), (~own, beaten)):
            moves[rows] += (shares - shares.mean()) / math.sqrt(
                max(len(shares) ** 2 - len(shares), 1)
            )
    return area / len(classes), moves / len(classes)


def _share_below(values: Floats, others: Floats) -> Floats:
    others = np.sort(others)
    below = np.searchsorted(others, values, "left") + np.searchsorted(others, values, "right")
    return below / 2 / len(others)


def _smallest_class(truth: Array) -> int:
    return int(np.unique(truth, return_counts=True)[1].min())


def _auc_interval(truth: Array, beliefs: Floats) -> tuple[float, float]:
    area, moves = _placements(truth, beliefs)
    # A few rows often understate the variance, so Hanley and McNeil's (1982) formula is its floor.
    sizes = np.unique(truth, return_counts=True)[1]
    others, half = len(truth) - sizes, len(truth) / 2 - 1
    shape = 1 + half * ((1 - area) / (2 - area) + area / (1 + area))
    # The two areas of two classes are one; those of more overlap by about half.
    rows = len(sizes) / 2 / float(np.mean(shape / (sizes * others)))
    if variance := float(moves @ moves):
        rows = min(rows, area * (1 - area) / variance)
    return _wilson(area, rows)


def _delong(truth: Array, first: Floats, second: Floats) -> tuple[float, float, float]:
    """The difference in AUC, its variance and the p-value."""
    (ours, our_moves), (theirs, their_moves) = _placements(truth, first), _placements(truth, second)
    variance = float(np.sum((our_moves - their_moves) ** 2))
    freedom = len(np.unique(truth)) * (_smallest_class(truth) - 1)
    if not freedom:  # A class of one row shows no variance, but has that of a uniform rank.
        return ours - theirs, max(variance, 1 / 12), 1.0
    size = abs(ours - theirs) / max(math.sqrt(variance), TINY)
    return ours - theirs, variance, 2 * float(stdtr(freedom, -size))


def _error_interval(errors: Floats, truth: Floats | None) -> tuple[float, float]:
    """Of the mean error, as a share of the variance of `truth` if that is given."""
    if not errors.any():
        return 0.0, 0.0
    (centre, doubt), count = _log_error(errors, truth), len(errors)
    reach = Z
    if count <= RESAMPLED_ROWS and doubt > TINY:
        rows = np.random.default_rng(0).integers(count, size=(BOOTSTRAPS, count))
        with np.errstate(all="ignore"):  # A resample may have no error, or one target.
            centres, doubts = _log_error(errors[rows], None if truth is None else truth[rows])
            sizes = np.abs(centres - centre) / doubts
        reach = float(np.quantile(sizes[np.isfinite(sizes)], 1 - LEVEL))
    # The jackknife's error is the larger where one row dominates, which resampling understates.
    below = above = reach * max(float(doubt), _jackknife(errors, truth))
    if truth is not None:
        # Most samples of a skewed target miss its tail, and so understate its variance.
        skewness = np.mean(((truth - truth.mean()) / truth.std()) ** 3)
        below *= 1 + SKEW_ALLOWANCE * abs(skewness) / math.sqrt(count)
    return math.exp(centre - below), math.exp(centre + min(above, WIDEST))


def _jackknife(errors: Floats, truth: Floats | None) -> float:
    """The standard error of that logarithm, from leaving out each row in turn."""
    count, rest = len(errors), errors.sum() - errors
    with np.errstate(all="ignore"):  # The other rows may have no error, or one target.
        if truth is not None:
            squares = (truth - truth.mean()) ** 2
            rest = rest / (squares.sum() - squares * count / (count - 1))
        logs = np.log(rest)
    return float(logs.std() * math.sqrt(count - 1)) if np.isfinite(logs).all() else 0.0


def _log_error(errors: Floats, truth: Floats | None) -> tuple[Floats, Floats]:
    """The logarithm of that mean or share, and its standard error, along the last axis."""
    mean = errors.mean(axis=-1, keepdims=True)
    centre, moves = np.log(mean), errors / mean
    if truth is not None:
        squares = (truth - truth.mean(axis=-1, keepdims=True)) ** 2
        variance = squares.mean(axis=-1, keepdims=True)
        centre, moves = centre - np.log(variance), moves - squares / variance
    return centre[..., 0], moves.std(axis=-1) / math.sqrt(errors.shape[-1])
