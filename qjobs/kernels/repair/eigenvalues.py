"""Repairs that remove negative eigenvalues."""

import numpy as np

from qjobs.arrays import Floats


def fix_eigenvalues(kernel: Floats, method: str) -> tuple[Floats, float]:
    """Remove negative eigenvalues by "clip", "flip" or "shift"; also return the lowest."""
    if method == "shift":
        lowest = float(np.linalg.eigvalsh(kernel)[0])
        kernel[np.diag_indices_from(kernel)] -= min(lowest, 0)
        return kernel, lowest
    values, vectors = np.linalg.eigh(kernel)
    vectors *= np.sqrt(np.abs(values) if method == "flip" else np.maximum(values, 0))
    return vectors @ vectors.T, float(values[0])
