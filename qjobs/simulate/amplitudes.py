"""Noiseless states themselves, for overlaps with states that were fitted to counts."""

import numpy as np

from qjobs.arrays import Array, Floats
from qjobs.circuits import FeatureMap
from qjobs.simulate.chain import ChainEngine
from qjobs.simulate.dense import DenseEngine
from qjobs.simulate.engine import Engine, Vectors
from qjobs.simulate.evolution import evolutions
from qjobs.simulate.noise import Noise


def state_vectors(feature_map: FeatureMap, angles: Floats) -> Array:
    """Shape (samples, 2**qubits), with qubit 0 the most significant bit."""
    engine = DenseEngine(evolutions(feature_map, Noise()), len(angles))
    return engine.amplitudes(_evolved(engine, feature_map.checked_angles(angles)))


def chains(feature_map: FeatureMap, angles: Floats, bond: int) -> Array:
    """Matrix product states padded with zeros, shape (samples, qubits, 2, bond, bond).

    `bond` is at least the largest of `feature_map.bonds()`.
    """
    engine = ChainEngine(evolutions(feature_map, Noise()), pairs=0)
    padded = np.zeros((len(angles), feature_map.qubits, 2, bond, bond), complex)
    sites = engine.tensors(_evolved(engine, feature_map.checked_angles(angles)))
    for qubit, site in enumerate(sites):
        padded[:, qubit, :, : site.shape[1], : site.shape[3]] = site.swapaxes(1, 2)
    return padded


def _evolved(engine: Engine, angles: Floats) -> Array:
    return Vectors(engine, angles).take(0, np.arange(len(angles)))
