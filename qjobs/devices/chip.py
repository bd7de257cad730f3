"""A lattice of qubits: which are joined, and how good each qubit and edge is."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from statistics import median
from typing import Any, NamedTuple, Self

from qjobs.devices.calibration import Calibration

Edge = tuple[int, int]


def edge(first: int, second: int) -> Edge:
    """The key of two qubits in `Chip.edges`."""
    return min(first, second), max(first, second)


class Qubit(NamedTuple):
    """One qubit's figures. Each is None if the device gave a placeholder, or nothing.

    Attributes:
        fidelity: Of a one-qubit gate.
        misread_zero: The chance that 0 is read as 1.
        misread_one: The chance that 1 is read as 0.
        t1: In seconds, like `t2`. A qubit is usable without them.
    """

    fidelity: float | None
    misread_zero: float | None
    misread_one: float | None
    t1: float | None
    t2: float | None

    @property
    def readout_fidelity(self) -> float | None:
        if self.misread_zero is None or self.misread_one is None:
            return None
        return 1 - (self.misread_zero + self.misread_one) / 2

    @property
    def usable(self) -> bool:
        return self.fidelity is not None and self.readout_fidelity is not None


@dataclass(frozen=True)
class Chip:
    """The layout and calibration of a device whose qubits reach only their neighbours.

    Attributes:
        qubits: Each qubit by its physical label. Labels need not start at 0, and may skip.
        edges: The CZ fidelity of every edge of the graph, lower label first; None if unusable.
        native_gates: Braket's names of what a verbatim box may hold, in lower case.
    """

    qubits: Mapping[int, Qubit] = field(hash=False, repr=False)
    edges: Mapping[Edge, float | None] = field(hash=False, repr=False)
    native_gates: frozenset[str]

    def usable_edges(self) -> dict[Edge, float]:
        """The fidelity of each usable edge between usable qubits."""
        return {
            pair: fidelity
            for pair, fidelity in self.edges.items()
            if fidelity is not None and all(self.qubits[label].usable for label in pair)
        }

    def summary(self) -> Calibration | None:
        """The median of each figure, without placeholders; None if one is wholly missing.

        Medians, since blocks are placed away from the few very bad qubits that sway a mean.
        """
        qubits = self.qubits.values()
        figures = (
            _known(qubit.fidelity for qubit in qubits),
            _known(self.edges.values()),
            _known(qubit.readout_fidelity for qubit in qubits),
            _known(qubit.t1 for qubit in qubits),
            _known(qubit.t2 for qubit in qubits),
        )
        return Calibration(*map(median, figures)) if all(figures) else None

    def state(self) -> dict[str, Any]:
        """The chip as JSON values: a row for each qubit and edge, that starts with its labels."""
        return {
            "native_gates": sorted(self.native_gates),
            "qubits": [[label, *qubit] for label, qubit in sorted(self.qubits.items())],
            "edges": [[*pair, self.edges[pair]] for pair in sorted(self.edges)],
        }

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        return cls(
            {label: Qubit(*figures) for label, *figures in state["qubits"]},
            {edge(first, second): fidelity for first, second, fidelity in state["edges"]},
            frozenset(state["native_gates"]),
        )


def _known(figures: Iterable[float | None]) -> list[float]:
    return [figure for figure in figures if figure is not None]
