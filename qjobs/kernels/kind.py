"""What a kind of kernel provides.

Estimators work in a kind's own *values*, such as squared distances, which `similarity` turns into
kernel entries. That lets a model tune gamma without estimating anything again.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Protocol, TypeAlias

from qjobs.arrays import Array, Floats
from qjobs.citations import Citation

# From a loss's symmetric slope at a kernel matrix to its slope at the states behind it.
Pullback: TypeAlias = Callable[[Floats], Array]


class ExactStates(Protocol):
    """A feature map's states, for judging a kernel. Arguments are angles, (samples, features)."""

    def overlaps(self, rows: Floats, columns: Floats | None) -> Floats:
        """The chance of all zeros for each pair. Without `columns`, among the rows."""

    def bloch_vectors(self, angles: Floats) -> Floats:
        """Each qubit's mean X, Y and Z, shape (samples, qubits, 3)."""

    def amplitudes(self, angles: Floats, bond: int | None) -> Array:
        """Noiseless state vectors, or with a `bond` chains, in the shapes that `States` keeps."""


class KernelKind(ABC):
    has_gamma = False
    citation: Citation | None = None

    @abstractmethod
    def exact(self, states: ExactStates, rows: Floats, columns: Floats | None = None) -> Floats:
        """The values without shot noise, shape (rows, columns)."""

    @abstractmethod
    def of_states(self, states: Array) -> tuple[Floats, Pullback]:
        """The kernel among state vectors, shape (samples, 2**qubits), for training them."""

    def similarity(self, values: Floats, gamma: float | None) -> Floats:
        """Kernel entries from values. `gamma` is ignored unless the kind has one."""
        return values

    def gamma_grid(self, values: Floats) -> tuple[float, ...]:
        """Values of gamma worth trying, ascending."""
        return ()
