"""What the emulator does wrong on request. `docs/emulator.md` describes each fault."""

import math
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple, Self

from qjobs import limits
from qjobs.errors import InputError


class _Allowed(NamedTuple):
    words: str
    kind: type
    lowest: float
    highest: float


_FLAG = _Allowed("true or false", bool, 0, 1)
_RATE = _Allowed("a rate from 0 to 1", float, 0, 1)
_SECONDS = _Allowed("a number of seconds from 0 to 1e9", float, 0, 1e9)
_COUNT = _Allowed("a whole number of 0 or more", int, 0, math.inf)
_FACTOR = _Allowed("a factor from 0 to 1000", float, 0, 1000)
_ANGLE = _Allowed("an angle from -π to π radians", float, -math.pi, math.pi)
_PRICE = _Allowed("a price in dollars above 0", float, 1e-9, limits.DOLLARS)


def _fault(allowed: _Allowed, default: float | None) -> Any:
    return field(default=default, metadata={"allowed": allowed})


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
    shot_price: float | None = _fault(_PRICE, None)
    # Physics
    two_qubit_scale: float = _fault(_FACTOR, 1)
    crosstalk: float = _fault(_RATE, 0)
    idle_dephasing: float = _fault(_RATE, 0)
    over_rotation: float = _fault(_ANGLE, 0)
    bad_ion: int | None = _fault(_COUNT, None)
    bad_ion_rate: float = _fault(_RATE, 0.1)
    cancel_inverses: bool = _fault(_FLAG, False)

    seed: int = _fault(_COUNT, 0)

    def __post_init__(self) -> None:
        for fault in fields(self):
            value, allowed = getattr(self, fault.name), fault.metadata["allowed"]
            if value is None and fault.default is None:
                continue
            is_flag = isinstance(value, bool)
            is_kind = is_flag == (allowed is _FLAG) and isinstance(value, (int, allowed.kind))
            if not (is_kind and allowed.lowest <= value <= allowed.highest):
                raise InputError(f"The fault {fault.name} must be {allowed.words}, not {value!r}.")

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read `name=value` settings between commas. A flag needs only its name."""
        kinds = {fault.name: fault.metadata["allowed"].kind for fault in fields(cls)}
        settings = {}
        for setting in filter(str.strip, text.split(",")):
            name, _, value = (part.strip() for part in setting.partition("="))
            name = name.replace("-", "_")
            if name not in kinds:
                raise InputError(f"There is no fault {name!r}. Choose from {', '.join(kinds)}.")
            settings[name] = _read(value, kinds[name])
        return cls(**settings)

    def __str__(self) -> str:
        """The text that `parse` reads."""
        values = {fault: getattr(self, fault.name) for fault in fields(self)}
        return ",".join(
            fault.name if fault.metadata["allowed"] is _FLAG else f"{fault.name}={value}"
            for fault, value in values.items()
            if value != fault.default
        )


def _read(text: str, kind: type) -> Any:
    """The value, or else the text itself, for the constructor to refuse."""
    if kind is bool:
        flags = {"": True, "true": True, "1": True, "false": False, "0": False}
        return flags.get(text.lower(), text)
    try:
        return kind(text)
    except ValueError:
        return text
