"""Where training starts: a few directions through the columns, spread over a map's inputs."""

import numpy as np
from scipy.fft import dct

from qjobs.arrays import Floats, Ints

# The spread of a linear model's predictions, beside columns whose total variance is 1, when the
# principal directions are found. It puts that model's direction at or near the front.
_LINEAR_MODEL = 0.8
# Its penalties, for columns of total variance 1: from almost none to almost everything.
_PENALTIES = np.geomspace(0.003, 30, 13)
# Weak directions often carry the target, so each is divided by this power of its spread; full
# whitening would be 1. The floor, a share of the strongest spread, keeps noise from blowing up.
_WHITENING, _WHITENING_FLOOR = 0.25, 0.1
# A column that explains this many times its chance share passes a test at about the 5% level.
_BEYOND_CHANCE = 4.0
# The power that screening reaches in a table with far more columns than rows. It was the best
# of 0 to 2.5 on real tables.
_SCREENING = 1.5
# Directions weaker than this share of the strongest are rounding.
_NEGLIGIBLE = 1e-8


def screen(scores: Floats, targets: Floats) -> Floats:
    """A first guess at each column's relevance, from its own correlation with centred targets.

    With far fewer columns than rows it is near 1 for all, since training can find what matters
    by itself. With more, a few useful columns would be lost among chance correlations.
    """
    centred = scores - scores.mean(axis=0)
    squares = np.sum(centred**2, axis=0)
    varies = squares > _NEGLIGIBLE
    explained = np.sum((centred.T @ targets) ** 2, axis=1) / np.where(varies, squares, np.inf)
    times_chance = len(scores) * explained / np.sum(targets**2)
    crowding = varies.sum() / (varies.sum() + len(scores))
    return np.asarray((1 + times_chance / _BEYOND_CHANCE) ** (_SCREENING * crowding))


def starting_weights(scores: Floats, targets: Floats | None, inputs: Ints, width: int) -> Floats:
    """Weights (columns, width) whose angles have a total variance equal to that of `scores`.

    Args:
        scores: Shape (rows, columns), not all constant.
        targets: Centred, shape (rows, outputs). None gives a start that uses no targets.
        inputs: Those of the `width` inputs that are to be used.
    """
    scores = scores - scores.mean(axis=0)
    scores /= _spread(scores)
    linear = np.zeros((scores.shape[1], 0)) if targets is None else _ridge(scores, targets)
    _, spreads, axes = np.linalg.svd(np.hstack([scores, scores @ linear]), full_matrices=False)
    count = min(len(inputs), int(np.sum(spreads > _NEGLIGIBLE * spreads[0])))
    axes = axes[:count].T
    # Signs are LAPACK's choice, so fix them. Rounding lets the first of a one-hot pair win.
    axes *= np.sign(axes[np.abs(axes).round(9).argmax(axis=0), np.arange(count)])
    axes /= (spreads[:count] + _WHITENING_FLOOR * spreads[0]) ** _WHITENING
    directions = axes[: len(linear)] + linear @ axes[len(linear) :]
    # One rotation alone can only give a sine of its angle. An orthogonal mix gives each
    # direction a part in every rotation, which keeps distances and allows far richer functions.
    weights = np.zeros((len(linear), width))
    weights[:, inputs] = directions @ dct(np.eye(len(inputs)), type=4, norm="ortho")[:count]
    return weights / _spread(scores @ weights)


def _ridge(scores: Floats, targets: Floats) -> Floats:
    """Ridge coefficients (columns, outputs) at the likeliest penalty, scaled to `_LINEAR_MODEL`."""
    left, spreads, right = np.linalg.svd(scores, full_matrices=False)
    along = left.T @ targets
    ratios = spreads**2 / _PENALTIES[:, None]
    unexplained = np.sum(targets**2) - (ratios / (1 + ratios)) @ np.sum(along**2, axis=1)
    costs = len(scores) * np.log(unexplained) + np.log1p(ratios).sum(axis=1)
    shrunk = spreads / (spreads**2 + _PENALTIES[costs.argmin()])
    coefficients: Floats = right.T @ (shrunk[:, None] * along)
    explained = _spread(scores @ coefficients)
    if explained < _NEGLIGIBLE:  # No linear trend at all, as in a balanced XOR.
        return coefficients[:, :0]
    return _LINEAR_MODEL / explained * coefficients


def _spread(matrix: Floats) -> float:
    return float(np.sqrt(matrix.var(axis=0).sum()))
