"""Reads GetDevice's capability documents, whichever provider wrote them."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

from qjobs.devices.device import Calibration, Device
from qjobs.errors import InputError

# Each names a kind of task: as a key under "action" here, and in the header of a request.
PROGRAM = "braket.ir.openqasm.program"
PROGRAM_SET = "braket.ir.openqasm.program_set"

_SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
_UNREADABLE = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)
_WEEK = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_GROUPS = {"Everyday": _WEEK, "Weekdays": _WEEK[:5], "Weekend": _WEEK[5:]}

Document = dict[str, Any]


def with_capabilities(device: Device, capabilities: Document) -> Device:
    """The table's entry, brought up to date from a parsed `deviceCapabilities` document.

    The higher of the two shot prices stands. So do the table's gate limits and task fee, which
    the document omits, and its calibration when the document has no complete one.
    """
    if PROGRAM not in (capabilities.get("action") or {}):
        raise InputError(f"{device.name} does not offer OpenQASM programs. Choose a gate QPU.")
    try:
        service, paradigm, actions = (capabilities[k] for k in ("service", "paradigm", "action"))
        min_shots, max_shots = service["shotsRange"]
        sets = actions.get(PROGRAM_SET) or {}
        has_sets = sets.get("maximumExecutables", 0) > 1
        return replace(
            device,
            qubits=paradigm["qubitCount"],
            all_to_all=paradigm["connectivity"]["fullyConnected"],
            gates=frozenset(gate.lower() for gate in actions[PROGRAM]["supportedOperations"]),
            min_shots=max(min_shots, 1),
            max_shots=max_shots,
            max_programs=sets["maximumExecutables"] if has_sets else 1,
            max_total_shots=sets["maximumTotalShots"] if has_sets else max_shots,
            shot_price=max(device.shot_price, _live_shot_price(service)),
            calibration=_calibration(capabilities) or device.calibration,
        )
    except _UNREADABLE as error:
        raise InputError(
            f"The capabilities that the service gave for {device.name} cannot be used "
            f"({error!r}). Check the endpoint, or choose another device."
        ) from error


def _live_shot_price(service: Document) -> Decimal:
    cost = service.get("deviceCost")
    if not cost:
        return Decimal(0)
    if cost["unit"] != "shot":
        raise ValueError(f"it is priced by the {cost['unit']}, not by the shot")
    return Decimal(str(cost["price"]))


def _calibration(capabilities: Document) -> Calibration | None:
    for section, read in (
        ("provider", _from_ionq),
        ("standardized", _from_device_averages),
        ("standardized", _from_each_qubit),
    ):
        with suppress(*_UNREADABLE):  # Another provider's schema, or figures missing from this one.
            return read(capabilities[section])
    return None


def _from_ionq(provider: Document) -> Calibration:
    fidelities = (provider["fidelity"][key]["mean"] for key in ("1Q", "2Q", "spam"))
    times = (provider["timing"][key] for key in ("T1", "T2", "1Q", "2Q", "readout", "reset"))
    return Calibration(*fidelities, *times)


def _from_device_averages(figures: Document) -> Calibration:
    """Version 3 of the standardized properties, as AQT and IonQ publish them."""
    one_qubit = figures.get("singleQubitFidelity") or _one_qubit_entries(figures)
    fidelities = (one_qubit, figures["twoQubitGateFidelity"], figures["readoutFidelity"])
    durations = ("singleQubitGate", "twoQubitGate", "readout", "activeReset")
    times = ("T1", "T2", *(f"{name}Duration" for name in durations))
    return Calibration(*map(_mean_fidelity, fidelities), *(_seconds(figures.get(t)) for t in times))


def _from_each_qubit(figures: Document) -> Calibration:
    """Versions 1 and 2, as IQM and Rigetti publish them, without durations."""
    qubits, pairs = figures["oneQubitProperties"].values(), figures["twoQubitProperties"].values()
    entries = _one_qubit_entries(figures)
    return Calibration(
        _mean_fidelity(e for e in entries if "BENCHMARKING" in e["fidelityType"]["name"]),
        _mean_fidelity(entry for pair in pairs for entry in pair["twoQubitGateFidelity"]),
        _mean_fidelity(e for e in entries if e["fidelityType"]["name"] == "READOUT"),
        _mean([_seconds(qubit["T1"]) for qubit in qubits]),
        _mean([_seconds(qubit["T2"]) for qubit in qubits]),
    )


def _one_qubit_entries(figures: Document) -> list[Document]:
    qubits = figures["oneQubitProperties"].values()
    return [entry for qubit in qubits for entry in qubit["oneQubitFidelity"]]


def _mean_fidelity(entries: Iterable[Document]) -> float:
    return _mean([entry["fidelity"] for entry in entries])


def _mean(values: list[float]) -> float:
    return sum(values) / len(values)


def _seconds(duration: Document | None) -> float:
    return float(duration["value"] * _SECONDS[duration["unit"].lower()]) if duration else 0.0


def next_window(capabilities: Document, now: datetime) -> datetime | None:
    """When the device next opens, in UTC; None if it is open now or publishes no windows.

    Args:
        capabilities: A parsed `deviceCapabilities` document.
        now: The present; without a time zone it is read as UTC.
    """
    now = now.astimezone(UTC) if now.tzinfo else now.replace(tzinfo=UTC)
    windows = capabilities.get("service", {}).get("executionWindows", [])
    days = [now.date() + timedelta(days=ahead) for ahead in range(-1, 8)]
    starts = [start for day in days for start, end in _spans(windows, day) if end > now]
    first = min(starts, default=now)
    return first if first > now else None


def _spans(windows: list[dict[str, str]], day: date) -> Iterator[tuple[datetime, datetime]]:
    for window in windows:
        days = window["executionDay"]
        if _WEEK[day.weekday()] in _GROUPS.get(days, (days,)):
            start, end = (
                datetime.combine(day, time.fromisoformat(window[key]), UTC)
                for key in ("windowStartHour", "windowEndHour")
            )
            if end < start:  # It runs past midnight.
                end += timedelta(days=1)
            yield start, end + timedelta(seconds=1)  # A window includes its last second.
