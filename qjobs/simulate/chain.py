"""The chain engine: exact matrix product states, for circuits that entangle little along a line.

A two-qubit block is a short sum of products, so applying it multiplies the bonds between its
qubits by that sum's length. A bond that outgrows its neighbour times the site's dimension is
rewritten at that size. Both steps are exact and need no factorisation, so every bond's size is
known from the circuit alone, before any work, and nothing is ever truncated.

A site's tensor has shape (left bond, dimension, right bond, samples).
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from qjobs.arrays import Array, Floats
from qjobs.circuits.fusion import ProductSum, act, splits, widen
from qjobs.simulate import chain_overlaps, chain_readout
from qjobs.simulate.engine import BATCH, STATE_BYTES, batch_size
from qjobs.simulate.evolution import Evolution

_BATCH_BYTES = 2**26  # Chosen by trial, like the times below, which only choose the engine.


class _BondSizes:
    """The splits and bonds of one evolution. Planning stops once a sample is too large to hold."""

    def __init__(self, evolution: Evolution) -> None:
        self.evolution = evolution
        self.splits: list[ProductSum] = []
        self.bonds = bonds = [1] * (evolution.qubits + 1)
        dimension, itemsize = evolution.dimension, evolution.start.itemsize
        peak = work = 0
        for block, split in splits(
            evolution.blocks, evolution.operator, dimension, uniform=evolution.uniform
        ):
            lower, upper = block.qubits
            grown = [bonds[lower], *(b * split.rank for b in bonds[lower + 1 : upper + 1])]
            grown.append(bonds[upper + 1])
            size = dimension * sum(left * right for left, right in pairwise(grown))
            peak, work = max(peak, size), work + size * (2 * dimension + max(grown) // 16)
            self.splits.append(split)
            widen(bonds, block.qubits, split.rank, dimension)
            if peak * itemsize > STATE_BYTES:
                break
        self.size = dimension * sum(left * right for left, right in pairwise(bonds))
        self.bytes = (self.size + peak) * itemsize
        self.seconds = 2e-9 * work + 3e-7 * len(self.splits)

    def tensors(self, states: Array) -> list[Array]:
        """Each site's tensor (samples, left, dimension, right), from rows made by `evolve`."""
        shapes = [(left, self.evolution.dimension, right) for left, right in pairwise(self.bonds)]
        ends = np.cumsum([left * dimension * right for left, dimension, right in shapes])
        parts = np.split(states, ends[:-1], axis=1)
        return [part.reshape(-1, *shape) for part, shape in zip(parts, shapes, strict=True)]


class ChainEngine:
    """An `Engine` for a job of `pairs` entries. A large job is worth importing Numba for."""

    name = "chain"
    uses_all_cores = False

    def __init__(self, evolutions: Sequence[Evolution], pairs: int) -> None:
        self._plans = [_BondSizes(evolution) for evolution in evolutions]
        self.sample_bytes = max(plan.bytes for plan in self._plans)
        self.batch = batch_size(_BATCH_BYTES, self.sample_bytes, BATCH)
        self.sample_seconds = self._plans[0].seconds
        self._bonds = np.array([self._plans[0].bonds, self._plans[-1].bonds])
        self._dimension = evolutions[0].dimension
        blas, compiled = chain_overlaps.seconds(pairs, self._bonds, self._dimension)
        self.compiled = compiled < blas

    def pair_seconds(self, pairs: int) -> float:
        blas, compiled = chain_overlaps.seconds(pairs, self._bonds, self._dimension)
        return compiled if self.compiled else blas

    def evolve(self, side: int, inputs: Floats) -> Array:
        plan = self._plans[side]
        evolution, upcoming = plan.evolution, iter(plan.splits)
        sites = [start.reshape(1, -1, 1, 1) for start in evolution.start]
        for block in evolution.blocks:
            matrix = evolution.matrix(block, inputs)
            lower, upper = block.qubits[0], block.qubits[-1]
            if lower == upper:
                sites[lower] = act(matrix, sites[lower])
            else:
                _entangle(sites, lower, upper, *next(upcoming).factors(matrix))
                _tighten(sites, lower, upper)
        flat = [site.reshape(-1, site.shape[3]) for site in sites]
        return np.concatenate([np.broadcast_to(f, (len(f), inputs.shape[1])) for f in flat]).T

    def overlaps(self, states: Array, effects: Array) -> Floats:
        first, second = self._plans[0], self._plans[-1]
        if self.compiled:
            values = chain_overlaps.compiled(states, effects, self._bonds, self._dimension)
        else:
            values = chain_overlaps.blas(first.tensors(states), second.tensors(effects.conj()))
        return np.asarray(values.real**2 + values.imag**2 if first.evolution.pure else values)

    def distribution(self, states: Array, readers: Array) -> Floats:
        return chain_readout.distribution(self._read(states, readers))

    def marginals(self, states: Array, readers: Array) -> Floats:
        return chain_readout.marginals(self._read(states, readers))

    def sample(self, states: Array, readers: Array, shots: int, rng: np.random.Generator) -> Array:
        return chain_readout.sample(self._read(states, readers), shots, rng)

    def tensors(self, states: Array) -> list[Array]:
        """Each site's tensor, shape (samples, left, dimension, right)."""
        return self._plans[0].tensors(np.ascontiguousarray(states))

    def _read(self, states: Array, readers: Array) -> list[Array]:
        return [reader @ site for reader, site in zip(readers, self.tensors(states), strict=True)]


def _entangle(sites: list[Array], lower: int, upper: int, first: Array, second: Array) -> None:
    """Apply the sum over k of first[k] ⊗ second[k], carrying k along the bonds between them."""
    rank, dimension = first.shape[:2]

    def applied(factors: Array, site: Array) -> Array:
        result = act(factors.reshape(rank * dimension, dimension, -1), site)
        return result.reshape(len(site), rank, dimension, site.shape[2], -1)

    site = applied(first, sites[lower]).transpose(0, 2, 3, 1, 4)
    sites[lower] = site.reshape(len(site), dimension, -1, site.shape[4])
    for between in range(lower + 1, upper):
        sites[between] = np.kron(sites[between], np.eye(rank)[:, None, :, None])
    site = applied(second, sites[upper])
    sites[upper] = site.reshape(-1, *site.shape[2:])


def _tighten(sites: list[Array], lower: int, upper: int) -> None:
    """Shrink bonds to what `widen` predicts, by moving a whole tensor into its neighbour."""
    for index in range(lower, upper):
        left, dimension, right, _ = sites[index].shape
        if left * dimension < right:
            moved = sites[index].reshape(left * dimension, right, -1)
            sites[index + 1] = act(moved, sites[index + 1].swapaxes(0, 1)).swapaxes(0, 1)
            sites[index] = np.eye(len(moved), dtype=moved.dtype).reshape(left, dimension, -1, 1)
    for index in range(upper, lower, -1):
        left, dimension, right, _ = sites[index].shape
        if dimension * right < left:
            moved = sites[index].reshape(left, dimension * right, -1).swapaxes(0, 1)
            sites[index - 1] = act(moved, sites[index - 1].swapaxes(1, 2)).swapaxes(1, 2)
            sites[index] = np.eye(len(moved), dtype=moved.dtype).reshape(-1, dimension, right, 1)
