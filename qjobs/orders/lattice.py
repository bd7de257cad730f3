"""A feature map fitted to a lattice. Its route is fixed; its places follow the calibration."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

from qjobs.circuits import FeatureMap, translate
from qjobs.circuits.native import SOURCE_GATES, GateSet, gate_set
from qjobs.circuits.routing import Route, route, shapes
from qjobs.devices import Chip
from qjobs.devices.placement import Pattern, Place, find_places


@dataclass(frozen=True)
class Layout:
    """How a map runs on the `chip` that it was planned for, and on later calibrations of it."""

    chip: Chip
    gate_set: GateSet
    route: Route

    @property
    def pattern(self) -> Pattern:
        """The neighbours that the map needs, and those along which the control runs."""
        route = self.route
        return Pattern.of(route.circuit.qubits, route.gate_pairs, pairwise(route.chain))

    def places(
        self,
        count: int | None = None,
        chip: Chip | None = None,
        *,
        without_qubits: Collection[int] = (),
        without_places: Collection[Collection[int]] = (),
    ) -> tuple[Place, ...]:
        """As `find_places`, on `chip` or else on the one that was planned for."""
        return find_places(
            chip or self.chip,
            self.pattern,
            count,
            without_qubits=without_qubits,
            without_places=without_places,
        )


@lru_cache(maxsize=16)
def lay_out(feature_map: FeatureMap, chip: Chip) -> Layout | None:
    """The layout with the fewest two-qubit gates.

    None if the chip's native gates are unknown, or no chain of its usable qubits is long enough.
    """
    gates = gate_set(chip.native_gates)
    if gates is None:
        return None
    circuit, qubits = translate(feature_map, SOURCE_GATES), feature_map.qubits
    direct = Layout(chip, gates, Route(circuit, tuple(range(qubits))))
    if direct.places():
        return direct
    present = (each for each in shapes(qubits) if find_places(chip, Pattern.of(qubits, each), 1))
    routed = [Layout(chip, gates, route(circuit, shape)) for shape in present]
    placeable = [layout for layout in routed if layout.places()]
    return min(placeable, key=lambda layout: len(layout.route.gate_pairs), default=None)
