"""Telling which rows of angles are the same sample."""

import numpy as np

from qjobs import limits
from qjobs.arrays import Floats, Ints

# Radians. Transforming a row alone or in a batch changes its last bits, far below this.
TOLERANCE = 1e-9


def identify(held: Floats, rows: Floats) -> tuple[Ints, Floats]:
    """Give each row a sample id, numbering those that match nothing `held` after the others.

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
    limits.require_at_most(
        int(distinct.sum()), limits.SAMPLES, "distinct samples", "Use fewer rows, as with --train."
    )
    ids = (np.cumsum(distinct) - 1)[original]
    return ids[len(held) :], rows[distinct[len(held) :]]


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
