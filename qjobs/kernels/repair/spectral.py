"""Repairs that act on a matrix's eigenvalues or singular values."""

import numpy as np

from qjobs.arrays import Floats
from qjobs.kernels.diagnostics import alignments
from qjobs.kernels.eigen import leading_eigenpairs, noisy_eigh


def fix_eigenvalues(kernel: Floats, method: str) -> tuple[Floats, float]:
    """Remove negative eigenvalues by "clip", "flip" or "shift"; also return the lowest."""
    if method == "shift":
        lowest = float(np.linalg.eigvalsh(kernel)[0])
        kernel[np.diag_indices_from(kernel)] -= min(lowest, 0)
        return kernel, lowest
    values, vectors = np.linalg.eigh(kernel)
    vectors *= np.sqrt(np.abs(values) if method == "flip" else np.maximum(values, 0))
    return vectors @ vectors.T, float(values[0])


def truncate_training(
    kernel: Floats, rank: int | None, noiseless: Floats | None
) -> tuple[Floats, int]:
    """The leading `rank` eigenpairs, or as many as align best with `noiseless`."""
    values, vectors = leading_eigenpairs(kernel, len(kernel))
    if rank is None and noiseless is not None:
        rank = int(alignments(vectors, values, vectors, noiseless).argmax()) + 1
    values, vectors = values[:rank], vectors[:, :rank]
    truncated = (vectors * values) @ vectors.T
    return (truncated + truncated.T) / 2, len(values)


def truncate_rows(rows: Floats, rank: int | None, noiseless: Floats | None) -> Floats:
    """As many singular triples as align best with `noiseless`, or without it `rank`, in place."""
    measured = ~np.isnan(rows).any(axis=1)
    if measured.any():
        left, values, right = np.linalg.svd(rows[measured], full_matrices=False)
        if noiseless is not None:
            rank = int(alignments(left, values, right.T, noiseless[measured]).argmax()) + 1
        rows[measured] = (left[:, :rank] * values[:rank]) @ right[:rank]
    return rows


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
