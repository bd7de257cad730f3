"""The compiled inner loop of the chain engine. Importing this module imports Numba.

Gates such as CX leave most of a chain's entries exactly zero, for every sample. The loops follow
which partial sums can be other than zero, and do the rest a whole row of columns at a time.
"""

import numba
import numpy as np

from qjobs.arrays import Array

# Rows that pass a site together, while the columns' tensors are in the cache.
_ROWS_TOGETHER = 8


@numba.njit(cache=True, nogil=True, fastmath={"contract"})  # type: ignore[untyped-decorator]
def contract(rows: Array, columns: Array, used: Array, bonds: Array, dimension: int) -> Array:
    """Every row's inner product with every column.

    Args:
        rows: (entries, R), the sites' tensors one after another.
        columns: (entries, C), likewise.
        used: (entries,), whether any column's entry is other than zero.
        bonds: (2, qubits + 1), of the rows and of the columns.
        dimension: Of a site.
    """
    height, width = rows.shape[1], columns.shape[1]
    most = bonds[0].max() * bonds[1].max()
    result = np.zeros((height, width), rows.dtype)
    sums = np.empty((2 * _ROWS_TOGETHER * most, width), rows.dtype)
    live = np.empty(len(sums), np.bool_)
    half = np.empty(width, rows.dtype)
    for top in range(0, height, _ROWS_TOGETHER):
        together = min(_ROWS_TOGETHER, height - top)
        now, then = 0, _ROWS_TOGETHER * most
        for row in range(together):
            sums[row * most], live[row * most] = 1, True
        row_entry = column_entry = 0
        for site in range(bonds.shape[1] - 1):
            left, right = bonds[0, site], bonds[0, site + 1]
            column_left, column_right = bonds[1, site], bonds[1, site + 1]
            for row in range(together):
                old, new = now + row * most, then + row * most
                for index in range(right * column_right):
                    live[new + index] = False
                for level in range(dimension):
                    for r in range(right):
                        for k in range(column_left):
                            started = False
                            for j in range(left):
                                a = rows[row_entry + (j * dimension + level) * right + r, top + row]
                                source = old + j * column_left + k
                                if a == 0 or not live[source]:
                                    continue
                                if started:
                                    for c in range(width):
                                        half[c] += a * sums[source, c]
                                else:
                                    for c in range(width):
                                        half[c] = a * sums[source, c]
                                started = True
                            if not started:
                                continue
                            for m in range(column_right):
                                entry = column_entry + (k * dimension + level) * column_right + m
                                target = new + r * column_right + m
                                if not used[entry]:
                                    continue
                                if live[target]:
                                    for c in range(width):
                                        sums[target, c] += half[c] * columns[entry, c]
                                else:
                                    for c in range(width):
                                        sums[target, c] = half[c] * columns[entry, c]
                                live[target] = True
            row_entry += left * dimension * right
            column_entry += column_left * dimension * column_right
            now, then = then, now
        for row in range(together):
            if live[now + row * most]:
                result[top + row] = sums[now + row * most]
    return result
