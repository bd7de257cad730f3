"""Control circuits, whose answer is known, and the canary's verdict on them.

A control builds a GHZ state and takes it apart by other gates than those that built it, so that it
reads all zeros although a compiler finds no inverse pair to cancel.
"""

import math
from dataclasses import dataclass

import numpy as np

from qjobs.arrays import Floats
from qjobs.circuits import FeatureMap, Gate
from qjobs.devices import Calibration

# Hazard is -log(right answers / shots). A tripled two-qubit error multiplies it by about 2.5,
# and daily drift by well under these limits.
HAZARD_LIMIT = 1.8
SLOT_HAZARD_LIMIT = 3.0
# Standard errors by which an excess must also stand clear of shot noise.
SIGNIFICANCE = 3.0
SLOT_SIGNIFICANCE = 4.0
LEVELLING_DOUBT = 0.1


def control_map(qubits: int) -> FeatureMap:
    links = range(qubits - 1)
    gates = (
        Gate("h", (0,)),
        *(Gate("cx", (qubit, qubit + 1)) for qubit in links),
        *(Gate("cx", (qubit + 1, qubit)) for qubit in links),
        Gate("h", (qubits - 1,)),
    )
    return FeatureMap(qubits, 0, gates, "control")


def expected_wrong(qubits: int, calibration: Calibration) -> float:
    """The rate of wrong answers that calibration predicts, to first order in each error."""
    noise = calibration.noise_parameters()
    # Of the 16 Pauli errors after a CX, 4 leave the state alone at the first and last, else 2.
    harmful = 2 * (12 / 16) + (2 * qubits - 4) * (14 / 16)
    hazard = harmful * noise["two_qubit"] + noise["one_qubit"] + qubits * noise["readout"]
    return 1 - math.exp(-hazard)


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
        text = (
            f"{self.wrong_rate:.1%} of {self.shots.sum():,.0f} control shots were wrong, "
            f"where calibration predicts {self.expected:.1%}."
        )
        if 0 < len(self.bad_slots) < len(self.shots):
            rates = 1 - self.right / self.shots
            text += f" Worst: {', '.join(f'slot {at} ({rates[at]:.0%})' for at in self.bad_slots)}."
        return text

    def survival(self, gate_ratio: float) -> float:
        """The share of shots without an error in a typical slot, for a circuit that has
        `gate_ratio` times the control's two-qubit gates."""
        return float(np.median(self._rates()) ** gate_ratio)

    def slot_survival(self, gate_ratio: float) -> Floats:
        """Each slot's survival over a typical slot's: 1 unless it is clearly worse."""
        rates, typical = self._rates(), np.median(self._rates())
        margin = SIGNIFICANCE * np.sqrt(typical * (1 - typical) / self.shots)
        return np.where(rates < typical - margin, rates / typical, 1.0) ** gate_ratio

    def _rates(self) -> Floats:
        return (self.right + 0.5) / (self.shots + 1)

    def _too_wrong(self, right: float, shots: float, limit: float, significance: float) -> bool:
        margin = significance * math.sqrt(self.expected * (1 - self.expected) / shots)
        return bool(right / shots < min((1 - self.expected) ** limit, 1 - self.expected - margin))


def level(zeros: Floats, shots: Floats, survival: Floats, qubits: int) -> tuple[Floats, Floats]:
    """Counts from weak slots as the fewer, typical counts that they are worth.

    Any error spoils a control, but one on a single ion leaves much of a kernel entry standing.
    So half of a slot's excess hazard is undone, as depolarising. That is rough, and the more
    there is to undo, the fewer shots the result stands for, however many were taken.
    """
    kept = np.sqrt(survival)
    values = np.clip((zeros / shots - (1 - kept) * 0.5**qubits) / kept, 0, 1)
    worth = shots * survival / (1 + LEVELLING_DOUBT * shots * (1 - survival) ** 2)
    return values * worth, worth
