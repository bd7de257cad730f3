"""Putting a model's answers together, some rows at a time."""

import numpy as np

from qjobs.arrays import Array
from qjobs.models.fitting import Answers


def blank(like: Answers, rows: int) -> Answers:
    """Room for so many rows of whatever `like` holds."""
    return Answers(
        **{
            name: None if part is None else np.empty((rows, *part.shape[1:]), part.dtype)
            for name, part in vars(like).items()
        }
    )


def taken(answers: Answers, rows: Array) -> Answers:
    """The answers of the rows that an index array or a mask picks."""
    parts = vars(answers).items()
    return Answers(**{name: None if part is None else part[rows] for name, part in parts})


def put(answers: Answers, rows: Array, some: Answers) -> None:
    """Write `some` into these rows of `answers`."""
    for name, part in vars(answers).items():
        if part is not None:
            part[rows] = getattr(some, name)


def class_probabilities(answers: Answers, classes: int) -> Array:
    """Shape (rows, classes). The last classes get 0 if no training row had them."""
    assert answers.probabilities is not None
    return np.pad(answers.probabilities, [(0, 0), (0, classes - answers.probabilities.shape[1])])
