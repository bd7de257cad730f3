"""Measuring a chain. Each site is (samples, left, outcome, right).

A product of sites along a string of outcomes is its amplitude when they are complex, and its
probability when they are real.
"""

from collections.abc import Sequence

import numpy as np

from qjobs.arrays import Array, Floats
from qjobs.simulate.engine import batch_size, draw, probabilities

_WORK_ENTRIES = 2**16  # Chosen by trial, like the point at which `sample` changes method.


def distribution(sites: Sequence[Array]) -> Floats:
    """(samples, 2**qubits). The two halves are multiplied out first, and then joined."""
    samples, middle = len(sites[0]), len(sites) // 2
    left = right = np.ones((samples, 1, 1), sites[0].dtype)
    for site in sites[:middle]:
        left = (left @ site.reshape(samples, site.shape[1], -1)).reshape(samples, -1, site.shape[3])
    for site in sites[middle:][::-1]:
        right = site.reshape(samples, -1, site.shape[3]) @ right
        right = right.reshape(samples, site.shape[1], -1)
    return probabilities(left @ right).reshape(samples, -1)


def marginals(sites: Sequence[Array]) -> Floats:
    """(samples, qubits): the probability that each bit is 1."""
    before = _tails([site.swapaxes(1, 3) for site in sites[::-1]])[::-1]
    ones = [
        (head * _passed(site[:, :, 1], tail)).sum(axis=(1, 2)).real
        for head, site, tail in zip(before, sites, _tails(sites), strict=True)
    ]
    return np.stack(ones, axis=1)


def sample(sites: Sequence[Array], shots: int, rng: np.random.Generator) -> Array:
    """(samples, shots, qubits): from the whole distribution if that is cheaper than bit by bit."""
    samples, qubits = len(sites[0]), len(sites)
    bits = np.empty((samples, shots, qubits), np.uint8)
    if 2**qubits <= min(8 * shots * qubits, 2**22):
        together = batch_size(_WORK_ENTRIES, 2**qubits, samples)
        for first in range(0, samples, together):
            part = slice(first, first + together)
            bits[part] = draw(distribution([site[part] for site in sites]), shots, rng)
        return bits
    tails, widest = _tails(sites), max(site.shape[3] for site in sites)
    run = batch_size(_WORK_ENTRIES, widest, max(shots, 1))
    together = batch_size(_WORK_ENTRIES, widest * run, samples)
    for first in range(0, samples, together):
        part = slice(first, first + together)
        chain = [(site[part], tail[part]) for site, tail in zip(sites, tails, strict=True)]
        for shot in range(0, shots, run):
            _draw_bit_by_bit(chain, bits[part, shot : shot + run], rng)
    return bits


def _draw_bit_by_bit(
    chain: list[tuple[Array, Array]], bits: Array, rng: np.random.Generator
) -> None:
    samples, shots, _ = bits.shape
    pure = np.iscomplexobj(chain[0][0])
    # The product of the sites along each shot's outcomes so far, scaled to probability 1.
    heads = np.ones((samples, 1, shots), chain[0][0].dtype)
    for qubit, (site, tail) in enumerate(chain):
        branches = site.reshape(samples, site.shape[1], -1).mT @ heads
        branches = branches.reshape(samples, 2, -1, shots)
        weights = tail.mT[:, None] @ branches
        weights = (weights * branches.conj()).real.sum(axis=2) if pure else weights[:, :, 0]
        zero, one = weights[:, 0], weights[:, 1]
        bits[:, :, qubit] = is_one = rng.random((samples, shots)) * (zero + one) < one
        chosen = np.where(is_one, one, zero)
        heads = np.where(is_one[:, None], branches[:, 1], branches[:, 0])
        heads *= 1 / (np.sqrt(chosen) if pure else chosen)[:, None]


def _tails(sites: Sequence[Array]) -> list[Array]:
    """For each site, everything to its right summed over outcomes, as a function of its bond."""
    tails = [np.ones((len(sites[0]), 1, 1), sites[0].dtype)]
    for site in sites[:0:-1]:
        tails.append(_passed(site[:, :, 0], tails[-1]) + _passed(site[:, :, 1], tails[-1]))
    return tails[::-1]


def _passed(matrix: Array, tail: Array) -> Array:
    """A tail carried through one outcome's matrix; through its conjugate too, for amplitudes."""
    carried = matrix @ tail
    return np.asarray(carried @ matrix.conj().mT if np.iscomplexobj(matrix) else carried)
