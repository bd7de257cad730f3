"""The compiled inner loop of the chain engine. Importing this module imports Numba.

Gates such as CX leave most of a chain's entries exactly zero, for every sample. The loops follow
which partial sums can be other than zero, and do the rest for all columns at a time. Arrays have
shape (entries, parts, samples): one part for real numbers, and two for complex ones, because
separate real and imaginary parts fill the processor's vector registers.
"""

from typing import Any

import numba
import numpy as np

from qjobs.arrays import Array

# Rows that pass a site together, while the columns' tensors are in the cache (by trial).
_ROWS_TOGETHER = 8

_compiled: Any = numba.njit(cache=True, nogil=True, fastmath={"contract"})
_inlined: Any = numba.njit(inline="always")


@_inlined  # type: ignore[untyped-decorator]
def _add_scaled(half: Array, add: bool, a: float, b: float, sums: Array, source: int) -> None:
    """half = (half if add else 0) + (a + ib) × sums[source]"""
    if len(half) == 1:
        for c in range(half.shape[1]):
            half[0, c] = (half[0, c] if add else 0.0) + a * sums[source, 0, c]
    else:
        for c in range(half.shape[1]):
            x, y = sums[source, 0, c], sums[source, 1, c]
            half[0, c] = (half[0, c] if add else 0.0) + a * x - b * y
            half[1, c] = (half[1, c] if add else 0.0) + a * y + b * x


@_inlined  # type: ignore[untyped-decorator]
def _add_product(
    sums: Array, target: int, add: bool, half: Array, columns: Array, entry: int
) -> None:
    """sums[target] = (sums[target] if add else 0) + half × columns[entry]"""
    if len(half) == 1:
        for c in range(half.shape[1]):
            before = sums[target, 0, c] if add else 0.0
            sums[target, 0, c] = before + half[0, c] * columns[entry, 0, c]
    else:
        for c in range(half.shape[1]):
            a, b, x, y = half[0, c], half[1, c], columns[entry, 0, c], columns[entry, 1, c]
            sums[target, 0, c] = (sums[target, 0, c] if add else 0.0) + a * x - b * y
            sums[target, 1, c] = (sums[target, 1, c] if add else 0.0) + a * y + b * x


@_compiled  # type: ignore[untyped-decorator]
def contract(rows: Array, columns: Array, used: Array, bonds: Array, dimension: int) -> Array:
    """(R, parts, C): every row's inner product with every column.

    Args:
        rows: (entries, parts, R), the sites' tensors one after another.
        columns: (entries, parts, C), likewise.
        used: (entries,), whether any column's entry is other than zero.
        bonds: (2, qubits + 1), of the rows and of the columns.
        dimension: Of a site.
    """
    _, parts, height = rows.shape
    width, most = columns.shape[2], 1
    for cut in range(bonds.shape[1]):
        most = max(most, bonds[0, cut] * bonds[1, cut])
    together = _ROWS_TOGETHER if most * width <= 4096 else 1
    result, half = np.zeros((height, parts, width)), np.empty((parts, width))
    # Each row's partial sums, before and after a site, for each pair of bond indices.
    sums = np.empty((2 * together * most, parts, width))
    live = np.empty(len(sums), np.bool_)
    for top in range(0, height, together):
        count, now, then = min(together, height - top), 0, together * most
        for row in range(count):
            sums[row * most], live[row * most] = 0.0, True
            sums[row * most, 0] = 1.0
        row_entry = column_entry = 0
        for site in range(bonds.shape[1] - 1):
            left, right = bonds[0, site], bonds[0, site + 1]
            column_left, column_right = bonds[1, site], bonds[1, site + 1]
            for row in range(count):
                old, new = now + row * most, then + row * most
                for index in range(right * column_right):
                    live[new + index] = False
                for level, r, k in np.ndindex(dimension, right, column_left):
                    started = False
                    for j in range(left):
                        entry = row_entry + (j * dimension + level) * right + r
                        a, b = rows[entry, 0, top + row], rows[entry, parts - 1, top + row]
                        if (a != 0 or b != 0) and live[old + j * column_left + k]:
                            _add_scaled(half, started, a, b, sums, old + j * column_left + k)
                            started = True
                    for m in range(column_right if started else 0):
                        entry = column_entry + (k * dimension + level) * column_right + m
                        target = new + r * column_right + m
                        if used[entry]:
                            _add_product(sums, target, live[target], half, columns, entry)
                            live[target] = True
            row_entry += left * dimension * right
            column_entry += column_left * dimension * column_right
            now, then = then, now
        for row in range(count):
            if live[now + row * most]:
                for part, c in np.ndindex(parts, width):
                    result[top + row, part, c] = sums[now + row * most, part, c]
    return result
