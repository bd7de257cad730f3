"""What the emulator does wrong on request. `docs/emulator.md` describes each fault."""

import math
from dataclasses import dataclass, field, fields
from typing import Any, Self

from qjobs import limits
from qjobs.errors import InputError
from qjobs.values import Count, Flag, Number, Value

_FLAG, _COUNT, _RATE, _SECONDS = Flag(), Count(), Number(0, 1), Number(0, 1e9)
_SCALE = Number(0, 1000)
_FLAG_WORDS = {"": True, "true": True, "1": True, "false": False, "0": False}


class _Edge(Value):
    def allowed(self) -> list[str]:
        return ["two different qubit labels, such as 4-9"]

    def _convert(self, value: Any) -> str:
        first, second = sorted({int(label) for label in str(value).split("-")})
        return f"{first}-{second}"


def _fault(kind: Value, default: float | None) -> Any:
    return field(default=default, metadata={"kind": kind})


@dataclass(frozen=True)
class Faults:
    """Faults of the service and of the machine. By default there are none.

    >>> print(Faults.parse("crosstalk=0.002, offline"))
    offline,crosstalk=0.002
    """

    # Requests
    throttle: float = _fault(_RATE, 0)
    quota_exceeded: float = _fault(_RATE, 0)
    error_before_accept: float = _fault(_RATE, 0)
    error_after_accept: float = _fault(_RATE, 0)
    drop_after_accept: float = _fault(_RATE, 0)
    s3_error: float = _fault(_RATE, 0)
    latency: float = _fault(_SECONDS, 0)
    expired_credentials: int | None = _fault(_COUNT, None)
    no_rate_limits: bool = _fault(_FLAG, False)
    # Tasks
    fail_task: float = _fault(_RATE, 0)
    fail_program: float = _fault(_RATE, 0)
    ignore_cancel: bool = _fault(_FLAG, False)
    queue_seconds: float = _fault(_SECONDS, 0)
    late_results: float = _fault(_SECONDS, 0)
    search_lag: float = _fault(_SECONDS, 0)
    token_lifetime: float | None = _fault(_SECONDS, None)
    record_lifetime: float = _fault(_SECONDS, 90 * 24 * 3600)
    # Devices
    offline: bool = _fault(_FLAG, False)
    paused: bool = _fault(_FLAG, False)
    no_program_sets: bool = _fault(_FLAG, False)
    measurements: bool = _fault(_FLAG, False)
    shot_price: float | None = _fault(Number(1e-9, limits.DOLLARS), None)
    recalibration: int = _fault(_COUNT, 0)
    dead_qubit: int | None = _fault(_COUNT, None)
    recalibrate_after: int = _fault(_COUNT, 0)
    # Physics
    gate_scale: float = _fault(_SCALE, 1)
    two_qubit_scale: float = _fault(_SCALE, 1)
    readout_scale: float = _fault(_SCALE, 1)
    crosstalk: float = _fault(_RATE, 0)
    idle_dephasing: float = _fault(_RATE, 0)
    over_rotation: float = _fault(Number(-math.pi, math.pi), 0)
    bad_ion: int | None = _fault(_COUNT, None)
    bad_ion_rate: float = _fault(_RATE, 0.1)
    cancel_inverses: bool = _fault(_FLAG, False)
    # Physics of verbatim programs on a lattice
    idling: float = _fault(_SECONDS, 0)
    neighbour_crosstalk: float = _fault(_RATE, 0)
    bad_qubit: int | None = _fault(_COUNT, None)
    bad_edge: str | None = _fault(_Edge("A-B"), None)
    bad_error: float = _fault(_RATE, 0.1)

    seed: int = _fault(_COUNT, 0)

    def __post_init__(self) -> None:
        for fault in fields(self):
            value, kind = getattr(self, fault.name), fault.metadata["kind"]
            if value is None and fault.default is None:
                continue
            try:
                object.__setattr__(self, fault.name, kind.read(value))
            except (ValueError, TypeError, OverflowError):
                wanted = f"The fault {fault.name} must be {' or '.join(kind.allowed())}"
                raise InputError(f"{wanted}, not {value!r}.") from None

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read `name=value` settings between commas. A flag needs only its name."""
        kinds = {fault.name: fault.metadata["kind"] for fault in fields(cls)}
        settings: dict[str, Any] = {}
        for setting in filter(str.strip, text.split(",")):
            name, _, value = (part.strip() for part in setting.partition("="))
            name = name.replace("-", "_")
            if name not in kinds:
                raise InputError(f"There is no fault {name!r}. Choose from {', '.join(kinds)}.")
            is_flag = kinds[name] is _FLAG
            settings[name] = _FLAG_WORDS.get(value.lower(), value) if is_flag else value
        return cls(**settings)

    def __str__(self) -> str:
        """The text that `parse` reads."""
        values = {fault: getattr(self, fault.name) for fault in fields(self)}
        return ",".join(
            fault.name if fault.metadata["kind"] is _FLAG else f"{fault.name}={value}"
            for fault, value in values.items()
            if value != fault.default
        )
