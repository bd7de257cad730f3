"""Inner products of chains, every row with every column, from left to right.

BLAS suits small jobs and wide bonds. Many pairs of narrow chains repay Numba's import.
`bonds` has shape (2, qubits + 1): those of the rows, and those of the columns.
"""

from collections.abc import Sequence

import numpy as np

from qjobs.arrays import Array, Ints
from qjobs.simulate.engine import batch_size

# Sizes and times in this file come from trial. They affect speed, and results only by rounding.
_NUMBA_IMPORT_SECONDS = 0.5
_WIDEST_COMPILED = 32
_WORK_ENTRIES = 2**16
_COMPILED_ENTRIES = 2**14


def blas(rows: Sequence[Array], columns: Sequence[Array]) -> Array:
    """(R, C), from each site's tensors (R or C, left, dimension, right)."""
    widest = max(a[0, 0].size * len(b[0]) for a, b in zip(rows, columns, strict=True))
    width = batch_size(_WORK_ENTRIES, widest, 64)
    height = batch_size(_WORK_ENTRIES, widest * width, 512)
    rows = [np.ascontiguousarray(site) for site in rows]
    columns = [np.ascontiguousarray(site) for site in columns]
    result = np.empty((len(rows[0]), len(columns[0])), rows[0].dtype)
    for top in range(0, len(rows[0]), height):
        for left in range(0, len(columns[0]), width):
            result[top : top + height, left : left + width] = _sweep(
                [site[top : top + height] for site in rows],
                [site[left : left + width] for site in columns],
            )
    return result


def compiled(rows: Array, columns: Array, bonds: Ints, dimension: int) -> Array:
    """(R, C), from flattened chains (R or C, entries). The columns are conjugated."""
    from qjobs.simulate.chain_compiled import contract

    result = np.empty((len(rows), len(columns)), rows.dtype)
    by_row = _planes(rows, 1)
    width = batch_size(_COMPILED_ENTRIES, int(bonds.max(axis=1).prod()), 256)
    for left in range(0, len(columns), width):
        part = _planes(columns[left : left + width], -1)
        planes = contract(by_row, part, part.any(axis=(1, 2)), bonds, dimension)
        real = planes[:, 0]
        result[:, left : left + width] = real + 1j * planes[:, 1] if dimension == 2 else real
    return result


def seconds(pairs: int, bonds: Ints, dimension: int) -> tuple[float, float]:
    """The predicted times of `blas` and of `compiled`."""
    a, b = bonds.astype(float)
    middle = dimension * a[1:] * b[:-1]
    parts = 2 if dimension == 2 else 1
    # The real multiplications for one pair, and the real numbers in its partial results.
    products, moved = float(parts**2 * middle @ (a[:-1] + b[1:])), float(parts * middle.sum())
    start = np.inf if bonds.max() > _WIDEST_COMPILED else _NUMBA_IMPORT_SECONDS
    return pairs * (1e-10 * products + 3e-9 * moved), start + pairs * 6e-11 * products


def _planes(chains: Array, sign: int) -> Array:
    """(entries, parts, chains): real parts and, if there are any, imaginary ones times `sign`."""
    planes = np.empty((chains.shape[1], 2 if np.iscomplexobj(chains) else 1, len(chains)))
    planes[:, 0] = chains.real.T
    if np.iscomplexobj(chains):
        np.multiply(chains.imag.T, sign, out=planes[:, 1])
    return planes


def _sweep(rows: Sequence[Array], columns: Sequence[Array]) -> Array:
    height, width = len(rows[0]), len(columns[0])
    # The sum over the sites so far: [column, row, row's bond, column's bond].
    partial = np.ones((width, height, 1, 1), rows[0].dtype)
    for a, b in zip(rows, columns, strict=True):
        _, left, _, right = a.shape
        by_row = partial.transpose(1, 0, 3, 2).reshape(height, -1, left)
        half = (by_row @ a.reshape(height, left, -1)).reshape(height, width, -1, right)
        by_column = half.transpose(1, 0, 3, 2).reshape(width, height * right, -1)
        partial = by_column @ b.reshape(width, -1, b.shape[3])
        partial = partial.reshape(width, height, right, -1)
    return partial[:, :, 0, 0].T
