"""Fitted decision functions. They need NumPy alone, so that predicting starts quickly."""

from dataclasses import dataclass, field
from typing import Protocol, runtime_checkable

import numpy as np

from qjobs.arrays import Array, Floats, Ints
from qjobs.kernels.eigen import row_blocks

NOTHING = np.zeros(0, dtype=np.int64)
TIE_BREAK = 1e-9  # Ahead of any margin that lost, and too small to move a probability.


class Machine(Protocol):
    """A dataclass of arrays and JSON values, which is stored under the names of its fields."""

    @property
    def support(self) -> Ints:
        """The training rows that it reads."""

    def predict(self, kernel: Floats) -> Array:
        """Class indices or standardised targets, from a kernel of shape (rows, support)."""


@runtime_checkable
class Uncertain(Protocol):
    """A machine whose regression has intervals."""

    def deviations(self, kernel: Floats) -> Floats:
        """The standard deviation of each row's standardised target around its prediction."""


@dataclass(frozen=True)
class DualMachine:
    """Weighted sums of a row's kernel entries.

    Attributes:
        support: The training rows that it reads, shape (support,).
        weights: Their coefficients, shape (support, outputs).
        intercepts: One for each output, or for each pair of classes when they vote.
        classes: The class indices it can predict; empty for regression.
        voters: For a one-against-one SVM, each class's number of support rows; else empty. All
            zero if the classes share them, and `weights` has a column for each pair.
    """

    support: Ints
    weights: Floats
    intercepts: Floats
    classes: Ints = field(default_factory=NOTHING.copy)
    voters: Ints = field(default_factory=NOTHING.copy)

    def predict(self, kernel: Floats) -> Array:
        outputs = self._contest(kernel)[0] if self.voters.size else self.margins(kernel)
        return self.classes[outputs.argmax(axis=1)] if self.classes.size else outputs[:, 0]

    def margins(self, kernel: Floats) -> Floats:
        """How strongly each row is taken for each of `classes`, shape (rows, outputs)."""
        if not self.voters.size:
            return np.asarray(kernel @ self.weights + self.intercepts)
        votes, margins = self._contest(kernel)
        # Where the votes go round in a circle, the class that is predicted must still lead.
        leading = np.maximum(margins.max(axis=1), TIE_BREAK)
        margins[np.arange(len(kernel)), votes.argmax(axis=1)] = leading
        return margins

    def _contest(self, kernel: Floats) -> tuple[Floats, Floats]:
        """Each class's votes, and its decision value against its strongest rival."""
        size = len(self.voters)
        first, second = np.triu_indices(size, 1)
        votes, closest = np.empty((2, len(kernel), size))
        for block in row_blocks(len(kernel), size**2):
            leads = self._pair_sums(kernel[block], first, second) + self.intercepts[:, None]
            table = np.full((size, size, leads.shape[1]), np.inf)
            table[first, second], table[second, first] = leads, -leads
            closest[block] = table.min(axis=1).T
            table[second, first] = leads <= 0  # A tie goes to the second class.
            votes[block] = np.sum(table > 0, axis=1).T - 1
        return votes, closest

    def _pair_sums(self, kernel: Floats, first: Ints, second: Ints) -> Floats:
        """Each pair of classes' weighted sum for each row, shape (pairs, rows)."""
        if not self.voters.any():
            return (kernel @ self.weights).T
        # libsvm's layout: a row of class i holds its weight against each other class, in order.
        ends = np.cumsum(self.voters)
        blocks = [slice(end - size, end) for size, end in zip(self.voters, ends, strict=True)]
        sums = np.array([kernel[:, block] @ self.weights[block] for block in blocks])
        return np.asarray(sums[first, :, second - 1] + sums[second, :, first])


def margins(machine: Machine, kernel: Floats, classes: Ints) -> Floats:
    """A classifier's margins for each of the ascending `classes`, shape (rows, classes).

    A machine of another type has only its predictions to go by. A class that a machine never saw,
    as happens in a fold, gets the row's lowest margin, and at most -1.
    """
    if not isinstance(machine, DualMachine):
        return np.asarray((machine.predict(kernel)[:, None] == classes).astype(float))
    own = machine.margins(kernel)
    found: Floats = np.repeat(own.min(axis=1, keepdims=True, initial=-1.0), len(classes), axis=1)
    found[:, np.searchsorted(classes, machine.classes)] = own
    return found
