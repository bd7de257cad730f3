"""One QPU: its limits, prices and calibration."""

from dataclasses import asdict, dataclass, replace
from decimal import Decimal
from typing import Any, Self

from qjobs import limits
from qjobs.devices.calibration import Calibration
from qjobs.devices.chip import Chip
from qjobs.errors import InputError

# Qiskit's name for each gate that Braket has too, and Braket's.
BRAKET_NAMES = {
    **{name: name for name in ("x", "y", "z", "h", "s", "t", "rx", "ry", "rz", "cy", "cz", "swap")},
    **{"sdg": "si", "tdg": "ti", "sx": "v", "sxdg": "vi", "p": "phaseshift", "cx": "cnot"},
    **{"rxx": "xx", "ryy": "yy", "rzz": "zz", "cp": "cphaseshift"},
}
# Braket takes 5 MB a task, and a gate is written in at most about 50 bytes.
TASK_GATES = 90_000

_COUNTS = ("qubits", "min_shots", "max_shots", "max_gates", "max_programs", "max_total_shots")
_WEEK_HOURS = 7 * 24
_PRICES = ("task_price", "shot_price")


@dataclass(frozen=True)
class Device:
    """A gate QPU on Amazon Braket.

    Attributes:
        gates: Braket's names of the gates that it accepts.
        min_shots: Fewest shots of one circuit.
        max_shots: Most shots of one circuit.
        max_gates: Most gates in one circuit.
        max_programs: Most circuits in one task; 1 means no program sets.
        max_total_shots: Most shots in one task, over all its circuits.
        task_price: US dollars for each task.
        shot_price: US dollars for each shot.
        priced_on: The ISO date of the prices.
        max_gate_shots: Most gates × shots in one task, over all its circuits; None for no limit.
        chip: Its lattice, qubit by qubit. None if it is all-to-all, or its layout is unknown.
        calibrated_on: The ISO date of `calibration` and `chip`, if it is known.
        open_hours: How many hours a week it runs tasks, if that is known.
    """

    name: str
    arn: str
    region: str
    qubits: int
    all_to_all: bool
    gates: frozenset[str]
    min_shots: int
    max_shots: int
    max_gates: int
    max_programs: int
    max_total_shots: int
    task_price: Decimal
    shot_price: Decimal
    priced_on: str
    calibration: Calibration | None = None
    max_gate_shots: int | None = None
    chip: Chip | None = None
    calibrated_on: str | None = None
    open_hours: float | None = None

    def __post_init__(self) -> None:
        optional = () if self.max_gate_shots is None else ("max_gate_shots",)
        for name in _COUNTS + optional:
            count = getattr(self, name)
            if type(count) is not int or count < 1:
                raise InputError(f"{name} must be a whole number of 1 or more, not {count!r}.")
        for name in _PRICES:
            price = getattr(self, name)
            if not (price.is_finite() and 0 < price <= limits.DOLLARS):
                raise InputError(
                    f"{name} must be above 0 and at most {limits.DOLLARS:,} dollars, not {price}."
                )
        if self.min_shots > min(self.max_shots, self.max_total_shots):
            raise InputError("min_shots must be at most max_shots and max_total_shots.")
        hours = self.open_hours
        if hours is not None and not (type(hours) in (int, float) and 0 < hours <= _WEEK_HOURS):
            raise InputError(f"open_hours must be above 0 and up to {_WEEK_HOURS}, not {hours!r}.")
        if not isinstance(self.all_to_all, bool):
            raise InputError(f"all_to_all must be true or false, not {self.all_to_all!r}.")

    @property
    def provider(self) -> str:
        """The maker as the ARN spells it, such as "ionq"."""
        return self.arn.split("/")[-2]

    @property
    def usable_gates(self) -> int:
        """The most gates in a circuit that can be measured to any number of shots."""
        if self.max_gate_shots is None:
            return self.max_gates
        # Equal rounds can be half as long as the limit allows, and must still reach min_shots.
        return min(self.max_gates, self.max_gate_shots // (2 * self.min_shots))

    def task_shots(self, gates: int) -> int:
        """The most shots in one task, over all its circuits, if each has this many gates."""
        if self.max_gate_shots is None:
            return self.max_total_shots
        return min(self.max_total_shots, self.max_gate_shots // gates)

    def price(self, total_shots: int) -> Decimal:
        """US dollars for one task."""
        return self.task_price + self.shot_price * int(total_shots)

    def state(self) -> dict[str, Any]:
        """The device as JSON values."""
        prices = {name: str(getattr(self, name)) for name in _PRICES}
        others = {"gates": sorted(self.gates), "chip": self.chip.state() if self.chip else None}
        return asdict(replace(self, chip=None)) | prices | others

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        calibration = state.get("calibration")
        typed: dict[str, Any] = {name: Decimal(str(state[name])) for name in _PRICES}
        typed["gates"] = frozenset(state["gates"])
        typed["calibration"] = Calibration(**calibration) if calibration else None
        typed["chip"] = Chip.from_state(state["chip"]) if state.get("chip") else None
        return cls(**state | typed)
