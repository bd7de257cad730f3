"""The repair of Suzuki et al. (2024)."""

import numpy as np

from qjobs.arrays import Floats
from qjobs.kernels.diagnostics import alignments
from qjobs.kernels.eigen import leading_eigenpairs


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
