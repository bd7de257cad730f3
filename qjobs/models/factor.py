"""A kernel of many rows as F Fᵀ, so that fitting a model is linear in the rows.

A pivoted Cholesky factorisation picks rows, each the one that those before it explain least. The
fidelity kernel of n qubits has a rank of at most 4ⁿ, so on a few qubits that many explain all. Any
other kernel is cut off at `MOST_PIVOTS`, which is the Nyström approximation. A row's features
follow from its entries against the pivots, so a model needs no other training row.
"""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from qjobs.arrays import Floats, Ints
from qjobs.kernels.blocks import WHOLE_ROWS, Blocks, whole
from qjobs.kernels.eigen import row_blocks
from qjobs.limits import WORKING_COPIES
from qjobs.machine import memory

MOST_PIVOTS = 1_024  # All that five qubits need. The features of 50,000 rows then take 400 MB.
CANDIDATES = 2 * MOST_PIVOTS  # Pivots are picked among so many rows, in a fraction of a second.
# Shares of the kernel's trace. Below the first only rounding is left, and a pivot would amplify it.
ROUNDING, EXACT = 1e-9, 1e-8
CLOSE = 1e-3  # A factor that misses more is not used while the whole matrix is affordable.
AFFORDABLE_ROWS = 2 * WHOLE_ROWS  # 512 MB.
PASSES = 3  # The later ones take in rare rows that the first candidates did not span.


@dataclass(frozen=True)
class Factor:
    """A kernel's features.

    Attributes:
        features: F, shape (rows, pivots).
        basis: From a row's entries against the `pivots` to its features.
        diagonal: The mean of the kernel's.
        missing: The share of that which F Fᵀ lacks.
    """

    features: Floats
    pivots: Ints
    basis: Floats
    diagonal: float
    missing: float

    def __len__(self) -> int:
        return len(self.features)

    def describe(self, tuned_rows: int) -> str:
        """What was done with a model that is fitted on this, as a clause."""
        rows, rank = self.features.shape
        start = f"tuned on {tuned_rows:,} rows, and fitted on all {rows:,} through"
        if self.missing <= EXACT:
            return f"{start} an exact factor of its kernel, of rank {rank:,}"
        return (
            f"{start} a Nyström factor of rank {rank:,}, which leaves out "
            f"{100 * self.missing:.2g}% of its kernel's trace"
        )


Kernel: TypeAlias = Floats | Factor


def matrix_or_factor(kernel: Blocks, diagonal: Floats) -> Kernel:
    """The form to fit a model on. `diagonal` is each row's entry with itself."""
    if len(kernel) > WHOLE_ROWS:
        factor = factorise(kernel, diagonal)
        fits = 8 * WORKING_COPIES * len(kernel) ** 2 <= memory()
        if factor.missing < CLOSE or len(kernel) > AFFORDABLE_ROWS or not fits:
            return factor
        del factor
    return whole(kernel)


def factorise(kernel: Blocks, diagonal: Floats) -> Factor:
    from scipy.linalg import lapack, solve_triangular

    rows, size = np.arange(len(kernel)), float(diagonal.mean())
    candidates = np.random.default_rng(0).permutation(rows)[:CANDIDATES]
    for _ in range(PASSES):
        upper, order, rank, _ = lapack.dpstrf(kernel.between(candidates, None), ROUNDING * size)
        pivots = candidates[order[: min(rank, MOST_PIVOTS)] - 1]
        basis = solve_triangular(upper[: len(pivots), : len(pivots)], np.eye(len(pivots)))
        features = np.empty((len(rows), len(pivots)))
        for block in row_blocks(*features.shape):
            np.matmul(kernel.between(rows[block], pivots), basis, out=features[block])
        lacking = np.maximum(diagonal - np.vecdot(features, features), 0)
        if len(pivots) == MOST_PIVOTS or lacking.mean() <= EXACT * size:
            break
        candidates = np.union1d(pivots, np.argsort(-lacking)[: CANDIDATES - len(pivots)])
    return Factor(features, pivots, basis, size, float(lacking.mean()) / (size or 1))
