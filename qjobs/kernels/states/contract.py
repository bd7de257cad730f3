"""Compiled loops over matrix product states.

A state is an array of shape (qubits, 2, bond, bond): one matrix for each qubit and bit, padded
with zeros. An amplitude is the top-left entry of their product. `unrolled` is any tuple as long
as a matrix's side. Numba knows a tuple's length when it compiles, and unrolls the inner loops.
"""

import numpy as np
from numba import njit

from qjobs.arrays import Array, Bools, Floats, Ints

BLOCK = 3  # Qubits whose 6**BLOCK possible readings are multiplied out in advance.
# A table is a tree of the readings of up to BLOCK qubits: node n's children are 6n + 1 + reading.
_LEVELS = tuple((6**depth - 1) // 5 for depth in range(BLOCK + 2))  # Where each depth starts.
TABLE = _LEVELS[-1]

_compiled = njit(cache=True, nogil=True, fastmath={"contract", "reassoc"}, error_model="numpy")


@_compiled
def likelihood(
    kets: Array,
    flips: Floats,
    noise: Floats,
    spans: Ints,
    nodes: Array,
    shares: Floats,
    is_read: Bools,
    unrolled: tuple[int, ...],
    squared: tuple[int, ...],
) -> tuple[Floats, Array, Floats, Floats]:
    """Return minus the log-likelihood a shot, with its gradients in the first three arguments.

    Args:
        kets: The matrix of each reading, 2 * axis + bit, shape (n, qubits, 6, bond, bond).
        flips: The chance that each comes out flipped, shape (n, qubits, 6). Its gradient is for
            a change of all of a state's chances at once.
        noise: Each state's depolarising probability.
        spans: The first and the past-last record of each state, shape (n, 2).
        nodes: Each record's place in the table of each block, shape (records, blocks).
        shares: Each record's share of its sample's shots.
        is_read: Which places of the tables lie on the way to any record's, shape (blocks, TABLE).
        squared: As `unrolled`, for the transfer matrices, whose side is bond².
    """
    side, qubits = len(squared), kets.shape[1]
    values, by_flips, by_noise = np.zeros(len(noise)), np.zeros(len(noise)), np.zeros(len(noise))
    by_kets = np.zeros_like(kets)
    pure = np.zeros((qubits, 6, side, side))
    read, by_read = np.zeros_like(pure), np.zeros_like(pure)
    table = np.zeros((len(is_read), TABLE, side, side))
    pull = np.zeros_like(table)
    for state in range(len(noise)):
        _fill_transfers(kets[state], flips[state], pure, read, unrolled)
        _fill_table(read, is_read, table, squared)
        before = _partial_norms(read, squared)
        first, end = spans[state]
        scale = 2.0**qubits / before[-1, 0]
        values[state], by_scale, by_noise[state] = _score_records(
            table, pull, scale, 1 - noise[state], nodes[first:end], shares[first:end], squared
        )
        by_read.fill(0)
        _drain_table(read, is_read, table, pull, by_read, squared)
        _drain_norm(read, before, -by_scale / before[-1, 0], by_read, squared)
        by_flips[state] = _drain_transfers(
            kets[state], flips[state], pure, by_read, by_kets[state], unrolled
        )
    return values, by_kets, by_flips, by_noise


@_compiled
def _score_records(
    table: Floats,
    pull: Floats,
    scale: float,
    kept: float,
    nodes: Array,
    shares: Floats,
    squared: tuple[int, ...],
) -> tuple[float, float, float]:
    """Return one state's loss, and its gradients in log(scale) and in the noise.

    An outcome's odds are `scale` times the top-left entry of its blocks' product. The gradient in
    the table is added to `pull`.
    """
    side, last = len(squared), nodes.shape[1] - 1
    value = by_scale = by_noise = 0.0
    left, right = np.zeros((last, side)), np.zeros((last, side))
    for record in range(len(shares)):
        # Only the first matrix's top row and the last one's left column are needed.
        opening, closing = nodes[record, 0], nodes[record, last]
        for j in range(side):
            left[0, j] = table[0, opening, 0, j]
        for block in range(1, last):
            node = nodes[record, block]
            for j in range(side):
                total = 0.0
                for i in range(side):
                    total += left[block - 1, i] * table[block, node, i, j]
                left[block, j] = total
        total = 0.0
        for i in range(side):
            total += left[last - 1, i] * table[last, closing, i, 0]

        pure = max(total, 0.0) * scale
        odds = 1 + kept * (pure - 1)
        ratio = shares[record] / odds
        value -= shares[record] * np.log(odds)
        by_scale -= ratio * kept * pure
        by_noise += ratio * (pure - 1)

        slope = -ratio * kept * scale
        for i in range(side):
            pull[last, closing, i, 0] += slope * left[last - 1, i]
            right[last - 1, i] = slope * table[last, closing, i, 0]
        for block in range(last - 1, 0, -1):
            node = nodes[record, block]
            for i in range(side):
                total, before = 0.0, left[block - 1, i]
                for j in range(side):
                    total += table[block, node, i, j] * right[block, j]
                    pull[block, node, i, j] += before * right[block, j]
                right[block - 1, i] = total
        for j in range(side):
            pull[0, opening, 0, j] += right[0, j]
    return value, by_scale, by_noise


@_compiled
def _fill_transfers(
    kets: Array, flips: Floats, pure: Floats, read: Floats, unrolled: tuple[int, ...]
) -> None:
    """Each matrix A's map ρ → AᵀρĀ as a real one on Re ρ + Im ρ: `pure`, and as it is `read`."""
    bond = len(unrolled)
    for qubit in range(len(kets)):
        for reading in range(6):
            ket = kets[qubit, reading]
            for row in range(bond**2):
                for column in range(bond**2):
                    (i, k), (j, m) = divmod(row, bond), divmod(column, bond)
                    straight, crossed = (
                        ket[i, j] * ket[k, m].conjugate(),
                        ket[i, m] * ket[k, j].conjugate(),
                    )
                    pure[qubit, reading, row, column] = straight.real + crossed.imag
        for reading in range(6):
            stays, arrives = 1 - flips[qubit, reading], flips[qubit, reading ^ 1]
            for row in range(bond**2):
                for column in range(bond**2):
                    own, other = (
                        pure[qubit, reading, row, column],
                        pure[qubit, reading ^ 1, row, column],
                    )
                    read[qubit, reading, row, column] = stays * own + arrives * other


@_compiled
def _drain_transfers(
    kets: Array,
    flips: Floats,
    pure: Floats,
    by_read: Floats,
    by_kets: Array,
    unrolled: tuple[int, ...],
) -> float:
    """Carry `by_read` back through `_fill_transfers`, and return the gradient in the flips."""
    bond, by_flips = len(unrolled), 0.0
    for qubit in range(len(kets)):
        for reading in range(6):
            ket, by_ket = kets[qubit, reading], by_kets[qubit, reading]
            for row in range(bond**2):
                for column in range(bond**2):
                    (i, k), (j, m) = divmod(row, bond), divmod(column, bond)
                    own = by_read[qubit, reading, row, column]
                    change = by_read[qubit, reading ^ 1, row, column] - own
                    by_flips += change * pure[qubit, reading, row, column]
                    slope = own + flips[qubit, reading] * change
                    by_ket[i, j] += slope * ket[k, m]
                    by_ket[k, m] += slope * ket[i, j]
                    by_ket[i, m] += complex(0, slope) * ket[k, j]
                    by_ket[k, j] -= complex(0, slope) * ket[i, m]
    return by_flips


@_compiled
def _partial_norms(read: Floats, squared: tuple[int, ...]) -> Floats:
    """The top row of the product left of each cut, summed over all outcomes of one basis."""
    side = len(squared)
    before = np.zeros((len(read) + 1, side))
    before[0, 0] = 1
    for qubit in range(len(read)):
        for i in range(side):
            for j in range(side):
                either = read[qubit, 0, i, j] + read[qubit, 1, i, j]
                before[qubit + 1, j] += before[qubit, i] * either
    return before


@_compiled
def _drain_norm(
    read: Floats, before: Floats, by_norm: float, by_read: Floats, squared: tuple[int, ...]
) -> None:
    """Carry the gradient in the squared norm back through `_partial_norms`."""
    side = len(squared)
    after = np.zeros_like(before)
    after[-1, 0] = by_norm
    for qubit in range(len(read) - 1, -1, -1):
        for bit in range(2):
            for i in range(side):
                for j in range(side):
                    after[qubit, i] += read[qubit, bit, i, j] * after[qubit + 1, j]
                    by_read[qubit, bit, i, j] += before[qubit, i] * after[qubit + 1, j]


@_compiled
def _fill_table(read: Floats, is_read: Bools, table: Floats, squared: tuple[int, ...]) -> None:
    side = len(squared)
    for qubit in range(len(read)):
        block, depth = divmod(qubit, BLOCK)
        for i in range(side):
            table[block, 0, i, i] = 1
        for node in range(_LEVELS[depth + 1], _LEVELS[depth + 2]):
            if is_read[block, node]:
                parent, reading = divmod(node - 1, 6)
                for i in range(side if block else 1):
                    for j in range(side):
                        total = 0.0
                        for k in range(side):
                            total += table[block, parent, i, k] * read[qubit, reading, k, j]
                        table[block, node, i, j] = total


@_compiled
def _drain_table(
    read: Floats,
    is_read: Bools,
    table: Floats,
    pull: Floats,
    by_read: Floats,
    squared: tuple[int, ...],
) -> None:
    """Carry the gradient in the table, `pull`, back through `_fill_table`, and clear it."""
    side = len(squared)
    for qubit in range(len(read) - 1, -1, -1):
        block, depth = divmod(qubit, BLOCK)
        for node in range(_LEVELS[depth + 1], _LEVELS[depth + 2]):
            if is_read[block, node]:
                parent, reading = divmod(node - 1, 6)
                for k in range(side):
                    for j in range(side):
                        total = 0.0
                        for i in range(side):
                            total += table[block, parent, i, k] * pull[block, node, i, j]
                        by_read[qubit, reading, k, j] += total
                for i in range(side if block else 1):
                    for k in range(side):
                        total = 0.0
                        for j in range(side):
                            total += pull[block, node, i, j] * read[qubit, reading, k, j]
                        pull[block, parent, i, k] += total
                    for j in range(side):
                        pull[block, node, i, j] = 0


@_compiled
def _advance(bra: Array, ket: Array, edges: Array, unrolled: tuple[int, ...]) -> None:
    """Fill `edges[q + 1]` with the inner products of two states' qubits up to q, bond by bond."""
    bond = len(unrolled)
    for qubit in range(len(ket)):
        for i in range(bond):
            for j in range(bond):
                edges[qubit + 1, i, j] = 0
        for bit in range(2):
            for k in range(bond):
                for j in range(bond):
                    half = 0j
                    for i in range(bond):
                        half += edges[qubit, k, i] * ket[qubit, bit, i, j]
                    for i in range(bond):
                        edges[qubit + 1, i, j] += bra[qubit, bit, k, i].conjugate() * half


@_compiled
def left_edges(states: Array, unrolled: tuple[int, ...]) -> Array:
    """Return each state's inner products with itself left of each cut, the bra's bond first."""
    edges = np.zeros(
        (len(states), states.shape[1] + 1, len(unrolled), len(unrolled)), np.complex128
    )
    for state in range(len(states)):
        edges[state, 0, 0, 0] = 1
        _advance(states[state], states[state], edges[state], unrolled)
    return edges


@_compiled
def fidelities(rows: Array, columns: Array, unrolled: tuple[int, ...]) -> Floats:
    """Return the squared overlap of every two normalised states."""
    result = np.zeros((len(rows), len(columns)))
    edges = np.zeros((rows.shape[1] + 1, len(unrolled), len(unrolled)), np.complex128)
    edges[0, 0, 0] = 1
    for row in range(len(rows)):
        for column in range(len(columns)):
            _advance(rows[row], columns[column], edges, unrolled)
            result[row, column] = edges[-1, 0, 0].real ** 2 + edges[-1, 0, 0].imag ** 2
    return result
