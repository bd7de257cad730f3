"""Cross-validation folds that hold up on tiny sets, rare classes and repeated rows."""

import numpy as np

from qjobs.arrays import Array, Ints

FOLDS = 5  # scikit-learn's default.

Fold = tuple[Ints, Ints]


def make_folds(targets: Array, groups: Array | None, *, ordered: bool, seed: int) -> list[Fold]:
    """Split rows into (fitted, held-out) pairs; none when there are too few rows.

    Args:
        targets: Integer classes, which are spread evenly over the folds, or real values.
        groups: Rows with the same value share a fold.
        ordered: Hold out consecutive blocks, each predicted from the rows before it.
        seed: Of the shuffle.
    """
    rows = np.arange(len(targets))
    if ordered:
        blocks = np.array_split(rows, FOLDS + 1)[1:]
        return [(rows[: block[0]], block) for block in blocks if block.size and block[0] >= 2]
    _, firsts, group = np.unique(
        rows if groups is None else groups, return_index=True, return_inverse=True
    )
    if len(firsts) < 3:  # A fold fits on two rows at least, and holds out another.
        return []
    fold = np.empty_like(firsts)
    fold[_dealing_order(targets[firsts], seed)] = np.arange(len(firsts)) % FOLDS
    return [(rows[fold[group] != k], rows[fold[group] == k]) for k in np.unique(fold)]


def tuning_rows(targets: Array, most: int, *, ordered: bool, seed: int) -> Ints:
    """At most `most` row numbers, ascending: the latest if `ordered`, else a stratified draw."""
    count = len(targets)
    if ordered or count <= most:
        return np.arange(max(count - most, 0), count)
    return np.sort(_dealing_order(targets, seed)[np.arange(most) * count // most])


def _dealing_order(targets: Array, seed: int) -> Ints:
    """Shuffled rows, each class together, so that every k-th of them is a stratified sample."""
    order = np.random.default_rng(seed).permutation(len(targets))
    if targets.dtype.kind == "f":
        return order
    return order[np.argsort(targets[order], kind="stable")]
