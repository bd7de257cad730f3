"""The circuit that measures one cell, in a device's own gates, and how many fit side by side."""

from dataclasses import dataclass, replace
from typing import Self

from qjobs.circuits import FeatureMap, Gate, basis_gates, translate
from qjobs.devices import BRAKET_NAMES, Device
from qjobs.errors import InputError
from qjobs.orders.controls import control_map
from qjobs.orders.lattice import Layout, lay_out
from qjobs.orders.orders import Kind

# No lattice publishes a limit, yet long circuits get refused. This guess holds for each block,
# since blocks run at the same time, and one this long would return only noise.
LATTICE_BLOCK_GATES = 2000


@dataclass(frozen=True)
class Blocks:
    """A feature map, its inverse and the control, each in the gates of `device`.

    Attributes:
        device: It has a `chip` only if the blocks have a `layout`.
        layout: On a lattice, how the blocks are placed. They are then routed, and each two-qubit
            gate becomes one CZ. The control runs along the route's `chain`. None leaves both to
            the device's compiler.
    """

    device: Device
    forward: FeatureMap
    backward: FeatureMap
    control: FeatureMap
    layout: Layout | None = None

    @classmethod
    def for_device(cls, feature_map: FeatureMap, device: Device) -> Self:
        if feature_map.qubits > device.qubits:
            raise InputError(
                f"The feature map needs {feature_map.qubits} qubits and {device.name} has "
                f"{device.qubits}. Lower --qubits."
            )
        control = control_map(feature_map.qubits)
        if layout := device.chip and lay_out(feature_map, device.chip):
            routed = layout.route.circuit
            return cls(device, routed, routed.inverse(), control, layout)
        maps = (feature_map, feature_map.inverse(), control)
        forward, backward, control = (translate(each, _gate_names(device)) for each in maps)
        return cls(replace(device, chip=None), _touching_every_qubit(forward), backward, control)

    def rotation(self, basis: str) -> FeatureMap:
        gates = FeatureMap(self.forward.qubits, 0, basis_gates(basis))
        return gates if self.layout else translate(gates, _gate_names(self.device))

    def gates(self, kind: Kind) -> tuple[Gate, ...]:
        """The gates of the longest block of this kind."""
        if kind == "controls":
            return self.control.gates
        if kind == "pairs":
            return self.forward.gates + self.backward.gates
        endings = (self.rotation(axis * self.forward.qubits).gates for axis in "XY")
        return self.forward.gates + max(endings, key=len)

    def most_gates(self, *kinds: Kind) -> int:
        """Gates in the longest block of these kinds, or in the control if that is longer."""
        longest = [self.control.gates, *map(self.gates, kinds)]
        if self.layout is None:
            return max(map(len, longest))
        return max(self.layout.gate_set.most_gates(each, self.forward.qubits) for each in longest)

    @property
    def gate_limit(self) -> int:
        """The most gates in one block."""
        most = self.device.max_gates
        return min(most, LATTICE_BLOCK_GATES) if self.layout else most

    def most_packed(self, kind: Kind, wanted: int | None = None) -> int:
        """How many blocks fit in one circuit; 0 if even one has too many gates.

        On a lattice that is the places that pay, or as many of the `wanted` as its qubits hold.
        """
        if self.most_gates(kind) > self.gate_limit:
            return 0
        if self.layout:
            by_width = len(self.layout.places(wanted)) if wanted else self.layout.paying_count
        elif self.device.all_to_all:
            by_width = self.device.qubits // self.forward.qubits
        else:
            by_width = 1  # The compiler would route blocks through one another.
        return min(by_width, self.device.usable_gates // self.most_gates(kind))

    def two_qubit_gates(self, kind: Kind) -> int:
        return sum(len(gate.qubits) == 2 for gate in self.gates(kind))

    def shot_seconds(self, kind: Kind, pack: int) -> float | None:
        """One shot's gates, one after another, with readout and reset. None if unpublished."""
        timing = self.device.calibration
        if timing is None or not timing.two_qubit_seconds:
            return None
        pairs = self.two_qubit_gates(kind)
        singles = len(self.gates(kind)) - pairs
        block = singles * timing.one_qubit_seconds + pairs * timing.two_qubit_seconds
        return pack * block + timing.readout_seconds + timing.reset_seconds


def _touching_every_qubit(circuit: FeatureMap) -> FeatureMap:
    """Braket may drop a qubit that no gate touches, which would shift every later bit."""
    idle = set(range(circuit.qubits)).difference(*(gate.qubits for gate in circuit.gates))
    padding = tuple(Gate("rz", (qubit,), ("0",)) for qubit in sorted(idle))
    return replace(circuit, gates=circuit.gates + padding)


def _gate_names(device: Device) -> list[str]:
    return [ours for ours, theirs in BRAKET_NAMES.items() if theirs in device.gates]
