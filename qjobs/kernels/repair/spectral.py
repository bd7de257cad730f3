"""Making a matrix a valid kernel: positive semi-definite, with a unit diagonal."""

import numpy as np

from qjobs.arrays import Floats
from qjobs.kernels.eigen import noisy_eigh


def at_most_unit(factors: Floats) -> Floats:
    """The rows, with those longer than 1 shortened to it."""
    lengths: Floats = np.maximum(np.linalg.norm(factors, axis=1), 1)
    return factors / lengths[:, None]


def kernel_from_factors(factors: Floats) -> Floats:
    """The Gram matrix of rows no longer than 1, its diagonal raised to 1."""
    kernel: Floats = factors @ factors.T
    np.fill_diagonal(kernel, 1)
    return kernel


def nearby_kernel(matrix: Floats, rounds: int) -> tuple[Floats, Floats]:
    """A positive semi-definite matrix with a unit diagonal, near a symmetric one that has it.

    Each round restores one property and disturbs the other less than the last did.

    Returns:
        The matrix, and the eigenvectors that the last round kept, strongest first.
    """
    for left in reversed(range(rounds)):
        values, vectors = noisy_eigh(matrix)
        # Clipping alone would add to the trace, so all eigenvalues are first lowered to keep it.
        values -= ((np.cumsum(values[::-1]) - len(values)) / np.arange(1, len(values) + 1)).max()
        values, vectors = values[values > 0], vectors[:, values > 0]
        factors = vectors * np.sqrt(values)
        matrix = kernel_from_factors(factors if left else at_most_unit(factors))
    return matrix, vectors[:, ::-1]
