"""Compiled loops over matrix product states.

A state is an array of shape (qubits, 2, bond, bond): one matrix for each qubit and bit, padded
with zeros. An amplitude is the top-left entry of their product. `unrolled` is any tuple as long
as a matrix's side. Numba knows a tuple's length when it compiles, and unrolls the inner loops.
"""

import numpy as np
from numba import njit

from qjobs.arrays import Array, Floats, Ints

BLOCK = 3  # Qubits whose 6**BLOCK possible readings are multiplied out in advance.
_TABLE = (6 ** (BLOCK + 1) - 1) // 5  # Readings of up to BLOCK qubits; node n has 6n + 1 + reading.

_compiled = njit(cache=True, nogil=True, fastmath={"contract", "reassoc"}, error_model="numpy")


@_compiled
def likelihood(
    transfers: Array,
    scales: Floats,
    noise: Floats,
    spans: Ints,
    nodes: Array,
    shares: Floats,
    unrolled: tuple[int, ...],
) -> tuple[Floats, Array, Floats, Floats]:
    """Return minus the log-likelihood a shot, with its gradients in the first three arguments.

    Args:
        transfers: A real matrix for each reading, 2 * axis + bit, shape (n, qubits, 6, side,
            side). An outcome's probability is the top-left entry of their product.
        scales: 2**qubits over each state's squared norm. Its gradient is in the logarithm.
        noise: Each state's depolarising probability.
        spans: The first and the past-last record of each state, shape (n, 2).
        nodes: Each record's place in the table of each block, shape (records, blocks).
        shares: Each record's share of its sample's shots.
    """
    side, last = len(unrolled), nodes.shape[1] - 1
    values, by_scale, by_noise = np.zeros(len(noise)), np.zeros(len(noise)), np.zeros(len(noise))
    by_transfers = np.zeros(transfers.shape)
    table, pull = np.zeros((last + 1, _TABLE, side, side)), np.zeros((last + 1, _TABLE, side, side))
    left, right = np.zeros((last, side)), np.zeros((last, side))
    for state in range(len(noise)):
        _fill_table(transfers[state], table, unrolled)
        pull.fill(0)
        for record in range(spans[state, 0], spans[state, 1]):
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

            pure = max(total, 0.0) * scales[state]
            kept = 1 - noise[state]
            odds = 1 + kept * (pure - 1)
            ratio = shares[record] / odds
            values[state] -= shares[record] * np.log(odds)
            by_scale[state] -= ratio * kept * pure
            by_noise[state] += ratio * (pure - 1)

            slope = -ratio * kept * scales[state]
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
        _drain_table(transfers[state], table, pull, by_transfers[state], unrolled)
    return values, by_transfers, by_scale, by_noise


@_compiled
def _fill_table(transfers: Array, table: Array, unrolled: tuple[int, ...]) -> None:
    side = len(unrolled)
    for qubit in range(len(transfers)):
        block, depth = divmod(qubit, BLOCK)
        for i in range(side):
            table[block, 0, i, i] = 1
        for parent in range((6**depth - 1) // 5, (6 ** (depth + 1) - 1) // 5):
            for reading in range(6):
                for i in range(side if block else 1):
                    for j in range(side):
                        total = 0.0
                        for k in range(side):
                            total += table[block, parent, i, k] * transfers[qubit, reading, k, j]
                        table[block, 6 * parent + 1 + reading, i, j] = total


@_compiled
def _drain_table(
    transfers: Array, table: Array, pull: Array, by_transfers: Array, unrolled: tuple[int, ...]
) -> None:
    """Carry the gradient in the table, `pull`, back through `_fill_table`."""
    side = len(unrolled)
    for qubit in range(len(transfers) - 1, -1, -1):
        block, depth = divmod(qubit, BLOCK)
        for parent in range((6**depth - 1) // 5, (6 ** (depth + 1) - 1) // 5):
            for reading in range(6):
                for i in range(side if block else 1):
                    for j in range(side):
                        child = pull[block, 6 * parent + 1 + reading, i, j]
                        for k in range(side):
                            pull[block, parent, i, k] += child * transfers[qubit, reading, k, j]
                            by_transfers[qubit, reading, k, j] += child * table[block, parent, i, k]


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
