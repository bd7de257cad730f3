"""Telling which rows of angles are the same sample."""

import numpy as np

from qjobs import limits
from qjobs.arrays import Floats, Ints

# Radians. Transforming a row alone or in a batch changes its last bits, far below this.
TOLERANCE = 1e-9
_ROWS_AT_ONCE = 2**16  # So that a long table is never copied whole.


def identify(held: Floats, rows: Floats, *, limited: bool = True) -> tuple[Ints, Floats]:
    """Give each row a sample id, numbering those that match nothing `held` after the others.

    Args:
        limited: Whether to refuse more samples in all than a run may hold.

    Returns:
        The ids, and the angles of the new samples.

    >>> ids, new = identify(np.array([[0.5]]), np.array([[0.1], [0.5 + 1e-12], [0.1]]))
    >>> ids.tolist(), new.tolist()
    ([1, 0, 1], [[0.1]])
    """
    everything = np.concatenate([held, rows])
    original = first_matches(everything)
    original[: len(held)] = np.arange(len(held))
    distinct = original == np.arange(len(everything))
    if limited:
        advice = "Use fewer rows, as with --train."
        limits.require_at_most(int(distinct.sum()), limits.SAMPLES, "distinct samples", advice)
    ids = (np.cumsum(distinct) - 1)[original]
    return ids[len(held) :], rows[distinct[len(held) :]]


def find_among(held: Floats, rows: Floats) -> Ints:
    """For each row, the first of `held` that is the same sample, or -1."""
    blocks = np.split(rows, range(_ROWS_AT_ONCE, len(rows), _ROWS_AT_ONCE))
    found = np.concatenate([first_matches(np.r_[held, block])[len(held) :] for block in blocks])
    return np.where(found < len(held), found, -1)


def first_matches(angles: Floats) -> Ints:
    """For each row, the first row within the tolerance of it."""
    # Matching rows are neighbours along any direction, so one sort finds every candidate.
    direction = np.random.default_rng(0).uniform(1, 2, angles.shape[1:])
    heights = angles @ direction
    order = np.argsort(heights)
    apart = np.diff(heights[order]) > 2 * TOLERANCE * direction.sum()
    edges = np.flatnonzero(np.r_[True, apart, True])
    original = np.arange(len(angles))
    for group in np.flatnonzero(np.diff(edges) > 1):
        members = np.sort(order[edges[group] : edges[group + 1]])
        while len(members):
            same = np.abs(angles[members] - angles[members[0]]).max(axis=1) <= TOLERANCE
            original[members[same]] = members[0]
            members = members[~same]
    return original
