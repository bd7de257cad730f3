"""Measured counts, in the shapes that kernels are estimated from."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from qjobs.arrays import Array, Floats, Ints


@dataclass(frozen=True)
class PairCounts:
    """How often compute-uncompute circuits read all zeros.

    Attributes:
        values: Zeros over shots, shape (rows, columns). NaN where nothing was measured.
        shots: Shots behind each value, as floats: 0 where unmeasured, infinite where exact.
    """

    values: Floats
    shots: Array


@dataclass(frozen=True)
class Marginals:
    """How often each qubit read 1, for samples measured in local Pauli bases.

    Attributes:
        bases: One string per basis, such as "XZYY". Character q is the axis of qubit q.
        shots: Shape (samples, bases); 0 where unmeasured.
        ones: Shape (samples, bases, qubits).
        misreads: The chances that 0 and that 1 were misread, shape (samples, bases, qubits, 2).
            None unless it is known which qubits of the device each cell was read on.
    """

    bases: tuple[str, ...]
    shots: Floats
    ones: Floats
    misreads: Floats | None = None


@dataclass(frozen=True)
class Histograms:
    """Outcomes of samples measured in local Pauli bases, as flat records that may repeat.

    Attributes:
        samples: How many samples there are; each has at least one record.
        bases: One string per basis, such as "XZYY". Character q is the axis of qubit q.
        sample: Which sample each record belongs to, shape (records,).
        basis: Each record's index into `bases`.
        bits: The outcome, shape (records, qubits), uint8. 0 is the +1 eigenvalue.
        count: How often it was seen, or its probability when `exact`.
        exact: Whether the counts are probabilities, free of shot noise.
        misreads: As for `Marginals`.
    """

    samples: int
    bases: tuple[str, ...]
    sample: Ints
    basis: Ints
    bits: Array
    count: Floats
    exact: bool = False
    misreads: Floats | None = None

    def marginals(self) -> Marginals:
        shape = (self.samples, len(self.bases))
        cells = np.ravel_multi_index((self.sample, self.basis), shape)

        def total(weights: Floats) -> Floats:
            return np.bincount(cells, weights, shape[0] * shape[1]).astype(float).reshape(shape)

        ones = [total(self.count * bit) for bit in self.bits.T]
        return Marginals(self.bases, total(self.count), np.stack(ones, axis=2), self.misreads)


class Evidence(Protocol):
    """Counts, stored or rehearsed. Each method takes distinct sample ids."""

    def pairs(self, rows: Ints, columns: Ints) -> PairCounts: ...

    def marginals(self, samples: Ints) -> Marginals: ...

    def histograms(self, samples: Ints) -> Histograms: ...

    def readout_errors(self, samples: Ints) -> Floats:
        """The chance that a bit was misread, for each sample; for pairs, that a 0 was."""
