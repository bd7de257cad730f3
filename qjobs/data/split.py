"""Deals rows into a training and a test set."""

import numpy as np

from qjobs import limits
from qjobs.arrays import Array, Floats, Ints
from qjobs.data.columns import Column
from qjobs.data.keys import distinct, row_keys, with_targets
from qjobs.errors import InputError
from qjobs.options import DataOptions
from qjobs.text import counted


def line_up(
    rows: Ints, targets: Floats, task: str, options: DataOptions, ranks: Array | None = None
) -> Ints:
    """Put `rows` in the order in which they are dealt.

    In a random split the classes are interleaved, so that any stretch holds them in proportion
    and a run that stops early has measured a fair sample.

    Args:
        targets: The target of every row of the table.
        ranks: A number for every row of the table, to sort by in place of shuffling.
    """
    if options.balance and task != "classify":
        raise InputError("--balance evens out classes, so it needs --task classify.")
    rng = np.random.default_rng(options.split_seed)
    rows = rng.permutation(rows) if ranks is None else rows[np.argsort(ranks[rows], kind="stable")]
    if task == "classify" and len(rows):
        classes = [rows[targets[rows] == label] for label in np.unique(targets[rows])]
        if options.balance:
            classes = [members[: min(map(len, classes))] for members in classes]
        # Each class is spread evenly over [0, 1], but starts at 0 so that training meets it.
        places = [np.r_[0, np.arange(1.5, len(members))] / len(members) for members in classes]
        rows = np.concatenate(classes)
        rows = rows[np.lexsort((rng.random(len(rows)), np.concatenate(places)))]
    return np.sort(rows) if options.split == "ordered" else rows


def evening_out(rows: Ints, targets: Floats, held: Floats, seed: int) -> Ints:
    """Those of `rows` that bring every class of a run up to the same size, as large as can be.

    Args:
        targets: The class of every row of the table.
        held: The class of each row that the run holds.
    """
    # Shuffle the whole table, so that the order does not depend on which rows the run holds.
    shuffled = np.random.default_rng(seed).permutation(len(targets))
    rows = shuffled[np.isin(shuffled, rows)]
    labels, counts = np.unique(np.r_[held, targets[rows]], return_counts=True)
    lacking = [max(counts.min() - np.count_nonzero(held == label), 0) for label in labels]
    chosen = [rows[targets[rows] == label][:n] for label, n in zip(labels, lacking, strict=True)]
    return np.sort(np.concatenate(chosen))


def sizes(available: int, train: int | None, test: int | None) -> tuple[int, int]:
    """How many rows each set gets: 80/20, or the rest when only the other's size is given.

    >>> sizes(150, None, None), sizes(150, 100, None), sizes(150, None, 0)
    ((120, 30), (100, 50), (150, 0))
    """
    if test is None:
        test = max(available - train, 0) if train else round(available / 5)
    if train is None:
        train = max(available - test, 1)
    if train + test > available:
        raise InputError(
            f"{train:,} training and {counted(test, 'test row')} are more than the "
            f"{counted(available, 'usable row')} of the table. Lower --train or --test."
        )
    require_few_enough(train + test)
    return train, test


def require_few_enough(rows: int) -> None:
    limits.require_at_most(rows, limits.SAMPLES, "rows", "Choose fewer with --train and --test.")


def deal(lined_up: Ints, train: int, test: int, split: str) -> tuple[Ints, Ints]:
    """Take the training rows from the front, and the test rows after them.

    A random split takes its test rows from the far end, so that they stay the same when only the
    number of training rows changes.
    """
    rest = lined_up[train:] if split == "ordered" else lined_up[train:][::-1]
    return lined_up[:train], rest[:test]


def usable_rows(
    columns: list[Column], targets: Floats, options: DataOptions, notes: list[str]
) -> Ints:
    rows: Ints = np.arange(len(targets))

    def keep(kept: Array, reason: str) -> Ints:
        if len(kept) < len(rows):
            notes.append(f"Left out {counted(len(rows) - len(kept), 'row')} {reason}.")
        return kept

    unwanted = "of other classes" if options.classes else "with a missing or unknown target"
    rows = keep(rows[~np.isnan(targets)], unwanted)
    if options.impute == "drop":
        gaps = np.any([np.isnan(column.values[rows]) for column in columns], axis=0)
        rows = keep(rows[~gaps], "with missing values")
    if options.drop_duplicates:
        first, _ = distinct(with_targets(row_keys(columns), targets)[rows])
        rows = keep(rows[np.sort(first)], "as duplicates")
    if not len(rows):
        raise InputError(" ".join(["The table has no usable row.", *notes]))
    return rows
