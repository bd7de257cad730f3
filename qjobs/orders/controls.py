"""Control circuits, whose answer is known, how many a run gets, and the verdict on them.

A control makes a Bell pair, passes it along the block and takes it apart, so it reads all zeros.
A compiler that shortened it would make a bad device look good, so each link's two CX gates have a
non-Clifford `ry` on both qubits between them. That leaves the pair as it is, but commutes with
neither gate. An `rz` would not do: it commutes out, or merges its two neighbours into one `zz`.

Each link's second CX is written back to front between Hadamards, so that the qubit which it frees
waits in |+⟩. Left in |0⟩, it would hide the dephasing that a feature map's qubits suffer.
"""

import math
from dataclasses import dataclass, replace
from decimal import Decimal

import numpy as np

from qjobs.arrays import Floats
from qjobs.circuits import FeatureMap, Gate
from qjobs.devices import Calibration, Device
from qjobs.orders.orders import Order
from qjobs.orders.plan import Sharding
from qjobs.orders.pricing import Quote, quote_order

# Hazard is -log(right answers / shots). A tripled two-qubit error multiplies it by about 2.5,
# and daily drift by well under these limits.
HAZARD_LIMIT = 1.8
SLOT_HAZARD_LIMIT = 3.0
# Standard errors by which an excess must also stand clear of shot noise.
SIGNIFICANCE = 3.0
SLOT_SIGNIFICANCE = 4.0

CONTROL_SHARE = Decimal("0.05")  # The most that controls may add to the price of the work.
# Five packed circuits of four-qubit blocks, which is enough to locate one bad slot.
CONTROL_BLOCKS = 45
CONTROL_SHOTS = 100  # The fewest that IonQ runs.
# Nine blocks of 100 shots put a tripled error on Forte some ten standard errors from calibration.
CHECK_BLOCKS = 9
# One check for about every two full tasks on Forte, and enough to date a fault to a tenth of a run.
CHECK_SHARE = Decimal("0.015")
MOST_CHECKS = 10
# Default check pairs. The RMSE of n pairs is known to 1 / √(2n) of itself: 17% for 18, 11% for 45.
FEWEST_CHECK_PAIRS, MOST_CHECK_PAIRS = 18, 45

# A placed run's canary has a circuit for each of these: the control, all qubits left at 0, and all
# turned to 1. A cell's second number is its probe, plus 3 on the spare places.
PROBES = CONTROL, ZEROS, ONES = range(3)
# The fewest give a readout error of 3% to a quarter of itself, and the most to a tenth.
FEWEST_PROBE_SHOTS, MOST_PROBE_SHOTS = 500, 4_000
PROBE_SHARE = Decimal("0.5")  # The most that the fewest may add to the price of the work.
FEWEST_SPARES = 2  # Unless the unused qubits are enough for so many places, they seldom form one.


def control_map(qubits: int) -> FeatureMap:
    """A circuit with two CX gates on each pair of neighbours, which reads all zeros."""
    gates = [Gate("h", (0,))]
    for qubit in range(qubits):
        has_next = qubit + 1 < qubits
        if has_next:
            gates.append(Gate("cx", (qubit, qubit + 1)))
        if qubit > 0:
            link = (qubit - 1, qubit)
            turn = [Gate("h", (each,)) for each in link]
            gates += [*turn, Gate("cx", link), *turn]
        if has_next:
            gates += [Gate("ry", (each,), ("pi/4",)) for each in (qubit, qubit + 1)]
    gates.pop()  # This H would cancel the one that takes the last qubit back to 0.
    return FeatureMap(qubits, 0, tuple(gates), "control")


def expected_wrong(qubits: int, calibration: Calibration) -> float:
    """The rate of wrong answers that calibration predicts, to first order in each error."""
    noise, links = calibration.noise_parameters(), qubits - 1
    # Of the 16 Pauli errors after a CX, 4 leave the state alone at the first and last, else 2.
    two_qubit = (2 * (12 / 16) + (2 * links - 2) * (14 / 16)) * noise["two_qubit"]
    # Of the 4 after a one-qubit gate, 3 do harm, or 2 on a qubit that is not entangled.
    one_qubit = ((links + 1) * (2 / 4) + (5 * links - 1) * (3 / 4)) * noise["one_qubit"]
    # A phase flip does harm after every gate, except on a qubit that is back at 0.
    exposed_seconds = (4 * links - 1) * noise["two_qubit_seconds"]
    exposed_seconds += 5 * links * noise["one_qubit_seconds"]
    dephasing = exposed_seconds / (2 * noise["t2"])
    return 1 - math.exp(-(two_qubit + one_qubit + dephasing + qubits * noise["readout"]))


@dataclass(frozen=True)
class Canary:
    """What the controls read, slot by slot."""

    right: Floats
    shots: Floats
    expected: float

    @property
    def wrong_rate(self) -> float:
        return float(1 - self.right.sum() / self.shots.sum())

    @property
    def bad_slots(self) -> list[int]:
        return [
            slot
            for slot, counts in enumerate(zip(self.right, self.shots, strict=True))
            if self._too_wrong(*counts, SLOT_HAZARD_LIMIT, SLOT_SIGNIFICANCE)
        ]

    @property
    def passed(self) -> bool:
        overall = self._too_wrong(self.right.sum(), self.shots.sum(), HAZARD_LIMIT, SIGNIFICANCE)
        return not overall and not self.bad_slots

    def evidence(self) -> str:
        text = self._overall()
        if 0 < len(self.bad_slots) < len(self.shots):
            rates = 1 - self.right / self.shots
            text += f" Worst: {', '.join(f'slot {at} ({rates[at]:.0%})' for at in self.bad_slots)}."
        return text

    def survival(self, gate_ratio: float) -> float:
        """The share of shots without an error in a typical slot, for a circuit that has
        `gate_ratio` times the control's two-qubit gates."""
        return float(np.median(self._rates()) ** gate_ratio)

    def _overall(self) -> str:
        return (
            f"{self.wrong_rate:.1%} of {self.shots.sum():,.0f} control shots were wrong, "
            f"where calibration predicts {self.expected:.1%}."
        )

    def _rates(self) -> Floats:
        return (self.right + 0.5) / (self.shots + 1)

    def _too_wrong(self, right: float, shots: float, limit: float, significance: float) -> bool:
        margin = significance * math.sqrt(self.expected * (1 - self.expected) / shots)
        return bool(right / shots < min((1 - self.expected) ** limit, 1 - self.expected - margin))


def control_orders(
    device: Device, qubits: int, sharding: Sharding, guarded: Decimal
) -> list[Order]:
    """The canary and then the checks for work worth `guarded` dollars; none if it is too small.

    Args:
        device: With a `chip` only if the run places its blocks. It then gets no checks.
    """
    if device.chip:
        return _place_canary(device, qubits, sharding, guarded)
    canary = canary_order(device, qubits, sharding.pack, guarded)
    if canary is None:
        return []
    blocks = math.ceil(CHECK_BLOCKS / sharding.pack) * sharding.pack
    check = replace(canary, rows=canary.rows[:blocks])
    canary_cost, check_cost = (
        quote_controls([order], device, sharding).cost(device) for order in (canary, check)
    )
    room = min(guarded * CHECK_SHARE, guarded * CONTROL_SHARE - canary_cost)
    return [canary, *[check] * min(int(room / check_cost), MOST_CHECKS)]


def least_guarded(device: Device, qubits: int, sharding: Sharding) -> Decimal:
    """The dollars of work that surely get the smallest canary."""
    if device.chip:
        probes = _probes(device, qubits, sharding.pack)
        return quote_controls([probes], device, sharding).cost(device) / PROBE_SHARE
    return (device.price(max(CONTROL_SHOTS, device.min_shots)) + device.task_price) / CONTROL_SHARE


def quote_controls(orders: list[Order], device: Device, sharding: Sharding) -> Quote:
    quotes = (quote_order(each, [], sharding, lambda _: device.max_programs) for each in orders)
    return sum(quotes, Quote())


def canary_order(device: Device, qubits: int, pack: int, guarded: Decimal) -> Order | None:
    """Controls worth at most 5% of the `guarded` dollars, or None if not one circuit fits."""
    if device.calibration is None or qubits < 2:
        return None
    shots = max(CONTROL_SHOTS, device.min_shots)
    circuit_price = device.price(shots) if device.max_programs == 1 else shots * device.shot_price
    affordable = int((guarded * CONTROL_SHARE - device.task_price) / circuit_price)
    circuits = min(affordable, math.ceil(CONTROL_BLOCKS / pack))
    if circuits < 1:
        return None
    wrong = expected_wrong(qubits, device.calibration)
    return Order("controls", np.arange(circuits * pack), np.arange(1), shots, expected_wrong=wrong)


def _place_canary(device: Device, qubits: int, sharding: Sharding, guarded: Decimal) -> list[Order]:
    """Probes of as many shots as 5% of the `guarded` dollars buy, but at least the fewest."""
    if guarded < least_guarded(device, qubits, sharding):
        return []
    probes = _probes(device, qubits, sharding.pack)
    least = quote_controls([probes], device, sharding)
    room = guarded * CONTROL_SHARE - least.tasks * device.task_price
    shots = min(int(room / (least.circuits * device.shot_price)), MOST_PROBE_SHOTS)
    return [replace(probes, shots=max(shots, probes.shots))]


def _probes(device: Device, qubits: int, pack: int) -> Order:
    """The smallest canary of a placed run."""
    assert device.chip is not None
    usable = sum(qubit.usable for qubit in device.chip.qubits.values())
    has_spares = usable // qubits - pack >= FEWEST_SPARES
    probes = np.arange(len(PROBES) * (2 if has_spares else 1)).repeat(pack)
    shots = max(FEWEST_PROBE_SHOTS, device.min_shots)
    return Order("controls", np.arange(len(probes)), probes, shots, listed=True)
