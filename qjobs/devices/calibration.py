"""How good a QPU is, in a few figures for the whole device."""

import math
from dataclasses import asdict, dataclass

from qjobs.errors import InputError


@dataclass(frozen=True)
class Calibration:
    """Typical fidelities, and times in seconds. A duration that is not published is 0."""

    one_qubit_fidelity: float
    two_qubit_fidelity: float
    readout_fidelity: float
    t1: float
    t2: float
    one_qubit_seconds: float = 0.0
    two_qubit_seconds: float = 0.0
    readout_seconds: float = 0.0
    reset_seconds: float = 0.0

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            is_number = type(value) in (int, float) and math.isfinite(value)
            if name.endswith("fidelity"):
                allowed, is_valid = "from 0.5 to 1", is_number and 0.5 <= value <= 1
            elif name.endswith("seconds"):
                allowed, is_valid = "of 0 or more", is_number and value >= 0
            else:
                allowed, is_valid = "above 0", is_number and value > 0
            if not is_valid:
                raise InputError(f"{name} must be a number {allowed}, not {value!r}.")

    def noise_parameters(self) -> dict[str, float]:
        """Keywords for `qjobs.simulate.Noise`: depolarising rates with these gate fidelities."""
        # On d levels, depolarising rate = infidelity × d / (d − 1).
        return {
            "one_qubit": (1 - self.one_qubit_fidelity) * 2,
            "two_qubit": (1 - self.two_qubit_fidelity) * 4 / 3,
            "readout": 1 - self.readout_fidelity,
            "t1": self.t1,
            # Averages over qubits can break the physical bound that each qubit keeps.
            "t2": min(self.t2, 2 * self.t1),
            "one_qubit_seconds": self.one_qubit_seconds,
            "two_qubit_seconds": self.two_qubit_seconds,
        }
