"""Putting a model's answers together, some rows at a time."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from qjobs.arrays import Array
from qjobs.models.fitting import Answers


def blank(like: Answers, rows: int) -> Answers:
    """Room for so many rows of whatever `like` holds."""
    return _each(like, lambda part: np.empty((rows, *part.shape[1:]), part.dtype))


def taken(answers: Answers, rows: Array) -> Answers:
    """The answers of the rows that an index array or a mask picks."""
    return _each(answers, lambda part: part[rows])


def joined(pieces: list[Answers]) -> Answers:
    """The answers of one or more sets of rows, one after the other."""
    held = [name for name, part in vars(pieces[0]).items() if part is not None]
    parts = {name: np.concatenate([getattr(piece, name) for piece in pieces]) for name in held}
    return replace(pieces[0], **parts)


def put(answers: Answers, rows: Array, some: Answers) -> None:
    """Write `some` into these rows of `answers`."""
    for name, part in vars(answers).items():
        if part is not None:
            part[rows] = getattr(some, name)


def class_probabilities(answers: Answers, classes: int) -> Array:
    """Shape (rows, classes). The last classes get 0 if no training row had them."""
    assert answers.probabilities is not None
    return np.pad(answers.probabilities, [(0, 0), (0, classes - answers.probabilities.shape[1])])


def _each(answers: Answers, change: Callable[[Array], Array]) -> Answers:
    held = {name: change(part) for name, part in vars(answers).items() if part is not None}
    return replace(answers, **held)
