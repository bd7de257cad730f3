"""Fitted decision functions. They need NumPy alone, so that predicting starts quickly."""

from dataclasses import dataclass, field
from itertools import combinations
from typing import Protocol

import numpy as np

from qjobs.arrays import Array, Floats, Ints

NOTHING = np.zeros(0, dtype=np.int64)


class Machine(Protocol):
    """A dataclass of arrays and JSON values, which is stored under the names of its fields."""

    @property
    def support(self) -> Ints:
        """The training rows that it reads."""

    def predict(self, kernel: Floats) -> Array:
        """Class indices or standardised targets, from a kernel of shape (rows, support)."""


@dataclass(frozen=True)
class DualMachine:
    """Weighted sums of a row's kernel entries.

    Attributes:
        support: The training rows that it reads, shape (support,).
        weights: Their coefficients, shape (support, outputs).
        intercepts: One for each output, or for each pair of classes when they vote.
        classes: The class indices it can predict; empty for regression.
        voters: For a one-against-one SVM, each class's number of support rows; else empty.
    """

    support: Ints
    weights: Floats
    intercepts: Floats
    classes: Ints = field(default_factory=NOTHING.copy)
    voters: Ints = field(default_factory=NOTHING.copy)

    def predict(self, kernel: Floats) -> Array:
        outputs = (
            self._votes(kernel) if self.voters.size else kernel @ self.weights + self.intercepts
        )
        return self.classes[outputs.argmax(axis=1)] if self.classes.size else outputs[:, 0]

    def _votes(self, kernel: Floats) -> Floats:
        # libsvm's layout: a row of class i holds its weight against each other class, in order.
        ends = np.cumsum(self.voters)
        blocks = [slice(end - size, end) for size, end in zip(self.voters, ends, strict=True)]
        sums = [kernel[:, block] @ self.weights[block] for block in blocks]
        votes = np.zeros((len(kernel), len(blocks)))
        pairs = combinations(range(len(blocks)), 2)
        for (first, second), intercept in zip(pairs, self.intercepts, strict=True):
            wins = sums[first][:, second - 1] + sums[second][:, first] + intercept > 0
            votes[:, first] += wins
            votes[:, second] += ~wins
        return votes
