"""Eigenpairs of large symmetric matrices, and valid kernels, with few full-size temporaries."""

from collections.abc import Iterator

import numpy as np

from qjobs.arrays import Array, Floats
from qjobs.threads import one_blas_thread

# These trade time for accuracy, and were chosen by trial.
CHEAP_ROWS = 500  # Up to this size every refinement is affordable.
BLOCK_ENTRIES = 2**20  # 8 MB.
SPARE_VECTORS = 8  # Extra directions carried along, which make the wanted ones converge sooner.
POWER_STEPS = 8  # Each costs a product with the matrix.
DIRECT_ROWS = 64  # Up to this size a full decomposition costs no more than a step.


def row_blocks(rows: int, columns: int) -> Iterator[slice]:
    """Slices that cover the rows of a matrix in pieces of a few megabytes."""
    step = max(BLOCK_ENTRIES // max(columns, 1), 1)
    return (slice(start, start + step) for start in range(0, rows, step))


def _noisy_eigh(matrix: Floats) -> tuple[Floats, Floats]:
    """Every eigenpair, ascending; in single precision, twice as fast, when the matrix is large."""
    if len(matrix) <= 2 * CHEAP_ROWS:
        return np.linalg.eigh(matrix)
    from scipy.linalg import eigh

    values, vectors = eigh(matrix.astype(np.float32).T, overwrite_a=True, driver="evd")
    return values.astype(np.float64), vectors


def leading_eigenpairs(matrix: Floats, count: int) -> tuple[Floats, Floats]:
    """The largest eigenvalues, descending, and their vectors as columns.

    Large matrices use subspace iteration, which resolves the eigenvalues that stand clear of
    the noise to many digits, and those within it only roughly.
    """
    if len(matrix) <= max(CHEAP_ROWS, POWER_STEPS * count):
        values, vectors = np.linalg.eigh(matrix)
        return values[::-1][:count], vectors[:, ::-1][:, :count]
    subspace = Subspace(len(matrix), np.random.default_rng(0))
    for _ in range(POWER_STEPS):
        values, vectors = subspace.step(matrix, 2 * count)
    return values[:count], vectors[:, :count]


class Subspace:
    """Follows the leading eigenvectors of a matrix that changes a little between steps.

    It converges on the largest magnitudes, so the matrix must be nearly positive semi-definite.
    """

    def __init__(self, size: int, rng: np.random.Generator) -> None:
        self._images = np.zeros((size, 0))
        self._rng = rng

    def step(self, matrix: Array, count: int) -> tuple[Floats, Floats]:
        """Improve and return `count` eigenpairs, for one product with the matrix."""
        size, width = len(matrix), count + SPARE_VECTORS
        if size <= max(2 * width, DIRECT_ROWS):
            values, vectors = np.linalg.eigh(matrix.astype(np.float64, copy=False))
            return values[::-1][:count], vectors[:, ::-1][:, :count]
        images = self._images[:, :width]
        if images.shape[1] < width:
            fresh = self._rng.standard_normal((size, width - images.shape[1]))
            images = np.hstack([images, matrix @ fresh.astype(matrix.dtype)])
        with one_blas_thread():
            basis = np.linalg.qr(images)[0]
        images = matrix @ basis.astype(matrix.dtype, copy=False)
        values, rotation = np.linalg.eigh(basis.T @ images)
        values, rotation = values[::-1], rotation[:, ::-1]
        self._images = images @ rotation
        return values[:count], basis @ rotation[:, :count]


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
        values, vectors = _noisy_eigh(matrix)
        # Clipping alone would add to the trace, so all eigenvalues are first lowered to keep it.
        values -= ((np.cumsum(values[::-1]) - len(values)) / np.arange(1, len(values) + 1)).max()
        values, vectors = values[values > 0], vectors[:, values > 0]
        factors = vectors * np.sqrt(values)
        matrix = kernel_from_factors(factors if left else at_most_unit(factors))
    return matrix, vectors[:, ::-1]
