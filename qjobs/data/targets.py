"""Reads the column to predict, and works out the task."""

import numpy as np

from qjobs import limits
from qjobs.arrays import Floats
from qjobs.data.columns import Column, read_column, spell_label
from qjobs.data.rows import Target
from qjobs.data.spelling import clean, fold_label, spell_number
from qjobs.data.table import Table
from qjobs.errors import InputError
from qjobs.options import DataOptions
from qjobs.text import listing

_MOST_INFERRED_CLASSES = 20  # Like the recurrences below, a rule of thumb that --task overrules.


def find_target(table: Table, options: DataOptions) -> int:
    """The index of the column to predict."""
    name = options.target or table.default_target
    if name is None:
        raise InputError(
            f"Name the column of {table.name!r} to predict with --target. {table.outline()}"
        )
    return table.index(name, "--target")


def fit_target(table: Table, index: int, options: DataOptions) -> Target:
    """Decide the task, and list the classes."""
    name = table.headers[index]
    categorical = index in map(table.find, options.categorical)
    task = options.task or ("classify" if options.classes or categorical else None)
    # Numbers are read as numbers even when they are labels: a bad cell must not become a class.
    column = read_column(table, index, "category" if categorical else None)
    if column.kind == "date":
        raise InputError(f"The target {name!r} holds dates. Predict a number or a label.")
    if (task or _infer_task(column)) == "regress":
        return Target(name, "regress", notation=column.notation)
    if column.notation.get("unit"):  # Classes such as "5 kg" are matched as they are written.
        column = read_column(table, index, "category")

    classes = column.labels or tuple(map(spell_number, np.unique(column.known)))
    if options.classes:
        wanted = {fold_label(spell_label(clean(label))): label for label in options.classes}
        absent = [wanted[key] for key in wanted.keys() - set(map(fold_label, classes))]
        if absent:
            raise InputError(
                f"No row has the class {listing(sorted(absent))}, which --classes asks for. "
                f"The classes in {name!r} are {listing(classes)}."
            )
        classes = tuple(label for label in classes if fold_label(label) in wanted)
    advice = "Check --target, choose some with --classes, or pass --task regress."
    limits.require_at_most(len(classes), limits.CLASSES, f"classes in {name!r}", advice)
    if len(classes) < 2:
        raise InputError(
            f"The target {name!r} has "
            + (f"a single class, {listing(classes)}" if classes else "no values")
            + ". Classifying needs at least two classes: check --target and --classes."
        )
    return Target(name, "classify", classes)


def read_targets(table: Table, index: int, target: Target) -> Floats:
    """(rows,) class indices or values; NaN where missing, or of a class that `target` lacks."""
    if target.task == "regress":
        return read_column(table, index, "number", **target.notation).values
    return read_column(table, index, "category").codes(target.classes)


def _infer_task(column: Column) -> str:
    return "classify" if column.kind == "category" else task_of_numbers(column.known)


def task_of_numbers(numbers: Floats) -> str:
    """Numbers are labels when there are two, or a few whole ones that are small or recur."""
    values = np.unique(numbers)
    if len(values) <= 2:
        return "classify"
    if len(values) > _MOST_INFERRED_CLASSES or np.any(values != np.round(values)):
        return "regress"
    recurrence = len(numbers) / len(values)
    small = np.abs(values).max() <= _MOST_INFERRED_CLASSES
    return "classify" if recurrence >= (1.5 if small else 5) else "regress"


def describe_task(target: Target) -> str:
    if target.task == "regress":
        return f"Task: regression of {target.name!r}. Pass --task classify if it holds labels."
    classes = f"{len(target.classes)} classes ({listing(target.classes, 12)})"
    return f"Task: classification of {target.name!r} into {classes}."
