"""Figures that describe a kernel matrix: alignment, concentration and spectrum."""

import numpy as np

from qjobs.arrays import Array, Bools, Floats
from qjobs.kernels.eigen import leading_eigenpairs, row_blocks
from qjobs.kernels.evidence import PairCounts

NO_VARIANCE = 1e-14  # What rounding leaves of the variance of equal entries.
# A stray sample's row has an RMS error over this, and this many times the mean square of the rest.
# A state that was fitted to a wrong optimum gives 0.2 to 0.6, and shot noise seldom gives 5 times.
STRAY_ERROR, STRAY_RATIO = 0.1, 10


def alignment(A: Floats, B: Floats) -> float:
    """The cosine between two matrices, over the entries that both have; 0 if either is zero.

    >>> round(alignment(np.eye(2), np.ones((2, 2))), 4)
    0.7071
    """
    if np.isnan(A.sum() + B.sum()):
        both = ~np.isnan(A + B)
        A, B = A[both], B[both]
    return _ratio(float(np.vdot(A, B)), float(np.linalg.norm(A) * np.linalg.norm(B)))


def rmse(A: Floats, B: Floats) -> float:
    """The root mean squared difference of two matrices, over the entries that both have."""
    return float(np.sqrt(np.nanmean((A - B) ** 2)))


def strays(squares: Floats) -> Bools:
    """The few samples that are far further off than the rest, given each entry's squared error."""
    is_stray, sums = np.zeros(len(squares), bool), squares.sum(axis=1)
    for left in range(len(squares) - 1, len(squares) // 2 + 1, -1):
        worst = sums.argmax()
        row, rest = sums[worst] / left, (sums.sum() - 2 * sums[worst]) / (left * (left - 1))
        if row < max(STRAY_ERROR**2, STRAY_RATIO * rest):
            break
        is_stray[worst] = True
        sums = np.where(is_stray, 0, sums - squares[worst])
    return is_stray


def target_alignment(K: Floats, y: Array, task: str) -> float:
    """The alignment of a kernel with the ideal one, Y Yᵀ.

    For two classes Y is +1/n₊ or −1/n₋. For more, it has one such column for each class against
    the rest. For regression it is the centred target.
    """
    y = np.asarray(y)
    if np.ptp(y) == 0:
        return 0.0
    if task == "classify":
        member = y[:, None] == np.unique(y)
        labels = member / member.sum(axis=0) - ~member / (~member).sum(axis=0)
        labels /= np.linalg.norm(labels, axis=0)  # Or the rarest class would decide alone.
    else:
        labels = (y - y.mean())[:, None]
    norms = np.linalg.norm(K) * np.linalg.norm(labels.T @ labels)
    return _ratio(float(np.vdot(labels, K @ labels)), float(norms))


def concentration(train: PairCounts) -> tuple[bool, str]:
    """Whether the entries between different samples vary by less than their shot noise."""
    sums = np.zeros(4)
    for block in row_blocks(*train.values.shape):
        measured = train.shots[block] > 0
        if train.values.shape[0] == train.values.shape[1]:
            np.fill_diagonal(measured[:, block], False)
        values, shots = train.values[block][measured], train.shots[block][measured]
        noise = values * (1 - values) / np.maximum(shots - 1, 1)
        sums += np.array([values.size, values.sum(), values @ values, noise.sum()])
    if sums[0] < 3:
        return False, "Too few entries are measured to judge concentration."
    mean, square, variance = sums[1:] / sums[0]
    spread = np.sqrt(max(square - mean**2 - variance, 0))
    noise_size = np.sqrt(max(variance, 0))
    advice = "Try a smaller bandwidth, fewer qubits or the projected kernel"
    if mean > 0.5:
        advice = "Try a larger bandwidth"
    if square - mean**2 < NO_VARIANCE:
        return True, f"Concentrated: every entry is {mean:.3g}. {advice}."
    if spread < noise_size:
        return True, (
            f"Concentrated: entries vary by {spread:.2g} around {mean:.2g}, less than their shot "
            f"noise of {noise_size:.2g}. {advice}, or measure more shots."
        )
    against = f"against shot noise of {noise_size:.2g}" if noise_size else "with no shot noise"
    return False, f"Not concentrated: entries vary by {spread:.2g}, {against}."


def spectrum(
    K: Floats, noiseless: Floats | None = None, most: int = 64
) -> tuple[Floats, Floats | None]:
    """The `most` largest eigenvalues of a symmetric kernel, descending.

    Returns:
        Those, and with `noiseless` the alignment with it of K cut to rank 1, 2, and so on.
    """
    values, vectors = leading_eigenpairs(K, most)
    return values, None if noiseless is None else alignments(vectors, values, vectors, noiseless)


def alignments(left: Floats, values: Floats, right: Floats, noiseless: Floats) -> Floats:
    """Alignment with `noiseless` of each partial sum of left · diag(values) · rightᵀ."""
    overlaps = np.cumsum(values * np.einsum("ik,ik->k", left, noiseless @ right))
    norms = np.sqrt(np.cumsum(values**2)) * np.linalg.norm(noiseless)
    return np.asarray(overlaps / np.maximum(norms, 1e-300), dtype=np.float64)


def _ratio(part: float, whole: float) -> float:
    return part / whole if whole else 0.0
