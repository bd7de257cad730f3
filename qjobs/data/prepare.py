"""From a table to a run's training and test rows, and to more of them later."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from qjobs.arrays import Array, Bools, Floats, Ints
from qjobs.circuits.domain import Domain
from qjobs.data.columns import Column
from qjobs.data.features import choose_features
from qjobs.data.keys import distinct, random_ranks, row_keys, with_targets
from qjobs.data.outliers import (
    fit_fences,
    outlier_candidates,
    watched_columns,
    without_outliers,
)
from qjobs.data.preprocessor import Preprocessor, Train, fit_preprocessor
from qjobs.data.rows import Rows, Target
from qjobs.data.split import deal, evening_out, line_up, require_few_enough, sizes, usable_rows
from qjobs.data.table import Table
from qjobs.data.targets import describe_task, find_target, fit_target, read_targets
from qjobs.errors import InputError
from qjobs.options import DataOptions
from qjobs.text import counted, listing


@dataclass(frozen=True, eq=False)
class Dataset:
    """A table as angles.

    Attributes:
        columns: The names of the columns used as features.
        notes: What was left out, filled in or inferred, a sentence each.
        features: Those columns, for every row of the table, in the preprocessor's order.
    """

    train: Rows
    test: Rows
    target: Target
    preprocessor: Preprocessor
    columns: tuple[str, ...]
    notes: list[str]
    features: tuple[Column, ...]


def prepare(
    table: Table,
    options: DataOptions,
    *,
    width: int,
    fixed_width: bool,
    may_be_fewer: bool = False,
    trainer: Train | None = None,
    domain: Domain | None = None,
) -> Dataset:
    """Split a table, fit the preprocessing on its training rows, and apply it to both sets.

    Args:
        width: How many angles the feature map takes.
        fixed_width: Whether it takes exactly that many. Otherwise a narrow table gives fewer, and
            `reduce="none"` gives all its columns.
        may_be_fewer: Whether a map of fixed width can repeat or pad too few columns.
        trainer: What learns the angles, or a circuit's weights.
        domain: Where the map is defined, if not everywhere.

    >>> from qjobs.data.read.sources import read_table
    >>> data = prepare(read_table("wine"), DataOptions(), width=4, fixed_width=False)
    >>> data.train.angles.shape, len(data.test), data.target.classes
    ((142, 4), 36, ('0', '1', '2'))
    """
    notes = list(table.notes)
    index = find_target(table, options)
    target = fit_target(table, index, options)
    targets = read_targets(table, index, target)
    columns = choose_features(table, options, index, notes)
    if options.task is None:
        notes.append(describe_task(target))

    usable = line_up(usable_rows(columns, targets, options, notes), targets, target.task, options)
    if options.balance:
        notes.append(f"Balancing the classes leaves {counted(len(usable), 'row')}.")
    train, test = deal(usable, *sizes(len(usable), options.train, options.test), options.split)
    dealt, fences = train, None
    if options.drop_outliers or options.outlier_columns:
        candidates = outlier_candidates(columns, targets, target)
        fences = fit_fences([c.take(train) for c in watched_columns(table, candidates, options)])
        train = without_outliers(fences, candidates, train, notes)
    _check_training(targets[train], target, options, notes)

    training = [column.take(train) for column in columns]
    preprocessor = fit_preprocessor(
        training,
        targets[train],
        target,
        options,
        notes,
        width=width,
        fixed_width=fixed_width,
        may_be_fewer=may_be_fewer,
        train=trainer,
        domain=domain,
    )
    by_name = {column.name: column for column in columns}
    used = [by_name[encoding.name] for encoding in preprocessor.encodings]
    rows, filled = preprocessor.apply(used, targets, np.concatenate([train, test]))
    if fences:
        rejected = np.setdiff1d(dealt, train)
        fences = replace(fences, rejected=row_keys([column.take(rejected) for column in used]))
    names = {column.name for column in used}
    return Dataset(
        train=rows.take(slice(len(train))),
        test=rows.take(slice(len(train), None)),
        target=target,
        preprocessor=replace(preprocessor, fences=fences),
        columns=tuple(name for name in by_name if name in names),
        notes=notes + filled,
        features=tuple(used),
    )


def grow(
    table: Table,
    options: DataOptions,
    preprocessor: Preprocessor,
    held_train: Rows,
    held_test: Rows,
    *,
    train: int | None,
    test: int | None,
) -> tuple[Rows, Rows, list[str]]:
    """Choose more rows for a run, with its preprocessing frozen.

    The table may repeat the rows that the run holds, in any order, or have only new ones. A run
    that has taken the result gets nothing more from the same call.

    Args:
        train: The total of training rows wanted; None leaves them as they are.
        test: Likewise. With both None, every new row is added, in the run's present proportion.

    Returns:
        The new training rows, the new test rows, and notes.
    """
    notes = list(table.notes)
    target, fences = preprocessor.target, preprocessor.fences
    columns = preprocessor.read(table)
    targets = read_targets(table, table.index(target.name, "the run's target"), target)
    held = held_train.joined(held_test)
    keys = row_keys(columns)
    usable = usable_rows(columns, targets, options, notes)
    fresh = _not_held(usable, keys, targets, held)
    if fences and fences.rejected is not None:
        rejected = set(map(bytes, fences.rejected))
        fresh = fresh[[bytes(key) not in rejected for key in keys[fresh]]]
    if options.balance:
        fresh = evening_out(fresh, targets, held.targets, options.split_seed)
        notes.append(f"Balancing the classes leaves {counted(len(fresh), 'new row')}.")
    # With outliers left out, every call must line rows up alike: see `_passed_over`.
    ranks = random_ranks(keys, options.split_seed) if fences else None
    fresh = line_up(fresh, targets, target.task, replace(options, balance=False), ranks)
    candidates = outlier_candidates(columns, targets, target)
    outside = fences.outside(candidates) if fences else np.zeros(len(table), dtype=bool)
    trained = np.setdiff1d(usable, _not_held(usable, keys, targets, held_train))
    groups = targets if target.task == "classify" else np.zeros(len(table))
    passed = _passed_over(fresh, outside, groups, trained, options.split)
    fresh, testable = np.r_[fresh[passed], fresh[~passed]], int(np.sum(~passed))

    if train is not None or test is not None:
        more_train, more_test = _more("train", train, held_train), _more("test", test, held_test)
    elif outside[fresh].all():
        # Outliers alone are what this call leaves over. They must not return as test rows.
        more_train, more_test = len(fresh), 0
    else:
        more_test = testable - round(testable * len(held_train) / len(held))
        more_train = len(fresh) - more_test
    if more_train + more_test > len(fresh) or more_test > testable:
        available = testable if more_test > testable else len(fresh)
        raise InputError(
            f"Those totals need {counted(more_train + more_test, 'new row')}, but {table.name!r} "
            f"has {available:,} that the run does not hold and can use. Lower --train or --test."
        )
    require_few_enough(len(held) + more_train + more_test)
    dealt = _rows_to_deal(outside[fresh[: len(fresh) - more_test]], more_train)
    new_train, new_test = deal(fresh, max(dealt, len(fresh) - testable), more_test, options.split)
    if fences:
        new_train = without_outliers(fences, candidates, new_train, notes)
    if options.split == "ordered" and len(new_train) and len(held_test):
        notes.append("The new training rows come after test rows that the run already holds.")

    rows, filled = preprocessor.apply(columns, targets, np.concatenate([new_train, new_test]))
    # A row equal to a held row takes its stored angles, so that it is not measured again.
    both = held.joined(rows)
    first, which = distinct(both.keys)
    rows = replace(rows, angles=both.angles[first[which[len(held) :]]])
    notes += filled
    return rows.take(slice(len(new_train))), rows.take(slice(len(new_train), None)), notes


def _passed_over(fresh: Ints, outside: Bools, groups: Floats, trained: Ints, split: str) -> Bools:
    """Which lined-up rows were left out of training as outliers, and so must not be tested.

    Nothing records them. But training takes each class from the front, so they are the outliers
    that lead their class or, in an ordered split, that come before a training row.

    Args:
        outside, groups: For every row of the table, whether it is an outlier, and its class.
        trained: The rows of the table that the run trains on.
    """
    if split == "ordered" or not len(trained):
        return np.asarray(outside[fresh] & (fresh < trained.max(initial=0)))
    passed = np.zeros(len(fresh), dtype=bool)
    for group in np.unique(groups[fresh]):
        members = groups[fresh] == group
        passed[members] = np.logical_and.accumulate(outside[fresh[members]])
    return passed


def _rows_to_deal(outside: Bools, wanted: int) -> int:
    """How many rows from the front hold `wanted` that are no outliers; all, if they hold fewer.

    A total that was left short would be made up by the next call, at a price.
    """
    kept_so_far = np.r_[0, np.cumsum(~outside)]
    return min(int(np.searchsorted(kept_so_far, wanted)), len(outside))


def _check_training(
    targets: Floats, target: Target, options: DataOptions, notes: list[str]
) -> None:
    if not len(targets):
        raise InputError("Every training row is an outlier somewhere. Set --outlier-columns.")
    met = {target.classes[int(code)] for code in np.unique(targets)} if target.classes else set()
    if len(met) == 1:
        advice = "use --split random" if options.split == "ordered" else "keep more rows"
        raise InputError(
            f"The training rows hold a single class, {listing(met)}, and classifying needs at "
            f"least two. Raise --train, or {advice}."
        )
    if unmet := [label for label in target.classes if label not in met]:
        notes.append(f"No training row has the class {listing(unmet)}.")


def _not_held(rows: Ints, keys: Array, targets: Floats, held: Rows) -> Ints:
    """`rows` without one row for each held row that has the same values and target."""
    owed = Counter(map(bytes, with_targets(held.keys, held.targets)))
    identities = with_targets(keys, targets)
    fresh = []
    # Among equal rows, prefer to remove the one at the held row's position.
    for row in rows[np.argsort(~np.isin(rows, held.positions), kind="stable")]:
        identity = bytes(identities[row])
        if owed[identity]:
            owed[identity] -= 1
        else:
            fresh.append(row)
    return np.sort(np.array(fresh, dtype=np.int64))


def _more(option: str, total: int | None, held: Rows) -> int:
    if total is not None and total < len(held):
        raise InputError(
            f"--{option} is a total, and the run already holds {len(held):,}: "
            f"it cannot shrink to {total:,}."
        )
    return 0 if total is None else total - len(held)
