"""Measured counts, in the two shapes that kernels are estimated from."""

from dataclasses import dataclass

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
    """

    samples: int
    bases: tuple[str, ...]
    sample: Ints
    basis: Ints
    bits: Array
    count: Floats
    exact: bool = False
