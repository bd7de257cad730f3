"""A feature map fitted to a lattice. Its route is fixed; its places follow the calibration."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise
from statistics import fmean

from qjobs.circuits import FeatureMap, translate
from qjobs.circuits.native import SOURCE_GATES, GateSet, gate_set
from qjobs.circuits.routing import Route, route, shapes
from qjobs.devices import Chip
from qjobs.devices.placement import Pattern, Place, find_places

# Of the chip's qubits. The rest stand in when a place fails its canary or the calibration changes.
MOST_USED = 0.8
# The shots that an error takes grow as this power of one over the share of shots without a fault.
# Fitted to rehearsals of four qubits on 14 to 25 places of Cepheus.
SHOTS_POWER = 4
LEAST_SAVING = 0.02  # Less does not repay the bias of a worse place, which no shots remove.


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

    @cached_property
    def paying_count(self) -> int:
        """How many places to use: the good ones, and more while each lowers the price."""
        count, most = len(self.places()), int(MOST_USED * len(self.chip.qubits))
        places = self.places(max(most // self.pattern.qubits, count))
        while _worth(places[: count + 1]) > _worth(places[:count]) * (1 + LEAST_SAVING):
            count += 1
        return count


def _worth(places: Sequence[Place]) -> float:
    """What one shot of all these places tells, in shots of one flawless place."""
    return len(places) * fmean(1 - place.error for place in places) ** SHOTS_POWER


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
