"""The noise that a feature map meets on a device, as rates for the simulator.

On a lattice the rates are those of the places that the map runs on, and not the chip's medians.
The simulator runs the map as it was written, so its gates carry the errors of the native gates
that really run, a route's swaps among them.
"""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

from qjobs.circuits import FeatureMap
from qjobs.devices import Calibration, Chip, Device, edge
from qjobs.orders.lattice import Layout, lay_out
from qjobs.simulate import Noise

# Lattices do worse than their calibration, which leaves out idling and crosstalk. So plans hold
# for gate errors this many times the advertised ones. Beyond that, `fit` prices a top-up.
GATE_MARGIN = 1.5
_PAULI_SHARE = (3 / 4) / (15 / 16)  # A one-qubit depolarising rate, as a two-qubit one.


def planning_noise(device: Device, feature_map: FeatureMap, pack: int | None = None) -> Noise:
    """The noise to plan for: the calibration's, with a margin on a lattice.

    Args:
        pack: How many places of a lattice are used; by default as many as pay.
    """
    if device.calibration is None:
        return Noise()
    layout = device.chip and lay_out(feature_map, device.chip)
    if not layout:
        return calibrated_noise(device.calibration, GATE_MARGIN if device.chip else 1)
    places = [place.qubits for place in layout.places(pack or layout.paying_count)]
    calibration = device.calibration
    if calibration == layout.chip.summary():  # Unless a price file has given its own.
        calibration = places_calibration(layout, layout.chip, places) or calibration
    return placed_noise(feature_map, layout, calibration, GATE_MARGIN)


def calibrated_noise(calibration: Calibration, margin: float = 1) -> Noise:
    """The noise if the gates' errors are `margin` times those of the calibration."""
    rates: dict[str, Any] = calibration.noise_parameters()
    rates |= {name: min(margin * rates[name], 1) for name in ("one_qubit", "two_qubit")}
    return Noise(**rates)


def placed_noise(
    feature_map: FeatureMap, layout: Layout, calibration: Calibration, margin: float = 1
) -> Noise:
    """The noise on the map's own gates that stands for that on the layout's native ones."""
    native = calibrated_noise(calibration, margin)
    own = sum(len(gate.qubits) == 2 for gate in feature_map.gates)
    pairs = len(layout.route.gate_pairs)
    added_pulses = 2 * max(pairs - own, 0)  # Each added CZ has a quarter turn on either side.
    kept = (1 - native.two_qubit) ** pairs * (1 - _PAULI_SHARE * native.one_qubit) ** added_pulses
    # A run of one-qubit gates is played as one turn. The opening ones set the rate, since their
    # errors spread through the whole block.
    pulses = layout.gate_set.turn_pulses / max(_opening_gates(feature_map) / feature_map.qubits, 1)
    return Noise(
        one_qubit=1 - (1 - native.one_qubit) ** pulses,
        two_qubit=1 - kept ** (1 / max(own, 1)),
        readout=native.readout,
    )


def places_calibration(
    layout: Layout, chip: Chip, places: Sequence[Sequence[int]]
) -> Calibration | None:
    """The mean figures of these places' qubits, and of their edges as often as each is used.

    None if `chip` has no figure of some kind for any of them.
    """
    qubits = [chip.qubits[label] for place in places for label in place if label in chip.qubits]
    edges = [edge(place[a], place[b]) for place in places for a, b in layout.route.gate_pairs]
    figures: tuple[Sequence[float | None], ...] = (
        [qubit.fidelity for qubit in qubits],
        [chip.edges.get(pair) for pair in edges] or [1.0],
        [qubit.readout_fidelity for qubit in qubits],
        [qubit.t1 for qubit in qubits],
        [qubit.t2 for qubit in qubits],
    )
    known = [[figure for figure in each if figure] for each in figures]
    return Calibration(*map(fmean, known)) if all(known) else None


def _opening_gates(feature_map: FeatureMap) -> int:
    """How many one-qubit gates come before their qubit's first two-qubit gate."""
    count, joined = 0, set[int]()
    for gate in feature_map.gates:
        if len(gate.qubits) == 2:
            joined.update(gate.qubits)
        count += joined.isdisjoint(gate.qubits)
    return count
