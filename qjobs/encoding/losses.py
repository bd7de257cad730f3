"""How badly a kernel suits some targets.

A loss takes the kernel (rows, rows), centred targets (rows, outputs) that are not all zero, and
the noise variance relative to the kernel's diagonal. It returns its value, and its derivatives
with respect to the kernel and the noise. Both losses grow with the rows, so more rows outweigh
a prior.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy.linalg import blas, cho_solve, cholesky, lapack

from qjobs.arrays import Floats

Loss: TypeAlias = Callable[[Floats, Floats, float], tuple[float, Floats, float]]


def marginal_likelihood(
    kernel: Floats, targets: Floats, noise: float
) -> tuple[float, Floats, float]:
    """Minus the log evidence of a Gaussian process with covariance a (K + noise I).

    The outputs are independent and share a, which is set to its likeliest value. See Rasmussen
    and Williams, Gaussian Processes for Machine Learning, section 5.4.1.
    """
    rows, outputs = targets.shape
    # One matrix is reused throughout: allocating more would take as long as the arithmetic.
    matrix = kernel.copy().T
    matrix[np.diag_indices(rows)] += noise
    matrix = cholesky(matrix, lower=True, overwrite_a=True, check_finite=False)
    log_determinant = 2 * np.log(matrix.diagonal()).sum()
    weights = cho_solve((matrix, True), targets, check_finite=False)
    amplitude = np.vdot(targets, weights) / targets.size
    value = outputs / 2 * (rows * np.log(2 * np.pi * np.e * amplitude) + log_determinant)
    # The lower triangle of (outputs × the inverse − weights weightsᵀ / amplitude) / 2.
    matrix, _ = lapack.dpotri(matrix, lower=True, overwrite_c=True)
    matrix = blas.dsyrk(-0.5 / amplitude, weights, outputs / 2, matrix, lower=1, overwrite_c=1)
    slope = np.add(matrix, matrix.T, order="C")
    slope[np.diag_indices(rows)] /= 2
    return float(value), slope, float(np.trace(slope))


def target_alignment(kernel: Floats, targets: Floats, noise: float) -> tuple[float, Floats, float]:
    """Rows × (1 − the cosine between the centred kernel and the targets' own). Noise is ignored.

    Centring (Cortes, Mohri and Rostamizadeh, JMLR 13, 2012) keeps uneven classes from rewarding
    a constant kernel.
    """
    rows, means = len(kernel), kernel.mean(axis=0)
    centred = kernel - means - means[:, None] + means.mean()
    size = np.linalg.norm(centred)
    if size < 1e-12 * rows:  # Constant but for rounding, so it has no direction.
        return float(rows), np.zeros_like(kernel), 0.0
    ideal = np.dot(targets, targets.T) / np.linalg.norm(targets.T @ targets)
    cosine = np.vdot(centred, ideal) / size
    return float(rows * (1 - cosine)), rows / size * (cosine / size * centred - ideal), 0.0


LOSSES: dict[str, Loss] = {"likelihood": marginal_likelihood, "alignment": target_alignment}
