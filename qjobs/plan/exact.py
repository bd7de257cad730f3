"""A kernel without shot noise, from the simulator. It never enters an estimate."""

from dataclasses import dataclass, field

import numpy as np

from qjobs.arrays import Array, Floats
from qjobs.circuits import FeatureMap
from qjobs.kernels import kernel_kind
from qjobs.kernels.projected import bloch_vectors_of
from qjobs.simulate import Noise, Simulator, kernel_matrix
from qjobs.simulate.amplitudes import chains, state_vectors


@dataclass(frozen=True)
class SimulatedStates:
    """A feature map's states, as `ExactStates`."""

    feature_map: FeatureMap
    noise: Noise = field(default_factory=Noise)

    def values(self, kind: str, rows: Floats, columns: Floats | None = None) -> Floats:
        """The values of this kind of kernel, for angles of shape (samples, features)."""
        return kernel_kind(kind).exact(self, rows, columns)

    def overlaps(self, rows: Floats, columns: Floats | None) -> Floats:
        return kernel_matrix(self.feature_map, self.noise, rows, columns)

    def bloch_vectors(self, angles: Floats) -> Floats:
        simulator, ids = Simulator(self.feature_map, self.noise, angles), np.arange(len(angles))
        ones = [simulator.marginals(ids, axis * self.feature_map.qubits) for axis in "XYZ"]
        return 1 - 2 * np.stack(ones, axis=2)

    def amplitudes(self, angles: Floats, bond: int | None) -> Array:
        if bond is None:
            return state_vectors(self.feature_map, angles)
        return chains(self.feature_map, angles, bond)


class GivenStates:
    """As `SimulatedStates`, with state vectors, shape (samples, 2**qubits), in place of angles."""

    def values(self, kind: str, rows: Array, columns: Array | None = None) -> Floats:
        return kernel_kind(kind).exact(self, rows, columns)

    def overlaps(self, rows: Array, columns: Array | None) -> Floats:
        squares: Floats = np.abs(rows.conj() @ (rows if columns is None else columns).T) ** 2
        return squares

    def bloch_vectors(self, angles: Array) -> Floats:
        return bloch_vectors_of(angles)

    def amplitudes(self, angles: Array, bond: int | None) -> Array:
        assert bond is None  # Imported states are few qubits wide, and are fitted whole.
        return angles
