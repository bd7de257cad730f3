"""Reads GetDevice's capability documents, whichever provider wrote them."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from statistics import fmean
from typing import Any

from qjobs.devices.calibration import Calibration
from qjobs.devices.chip import Chip, Qubit, edge
from qjobs.devices.device import Device
from qjobs.errors import InputError

# Each names a kind of task: as a key under "action" here, and in the header of a request.
PROGRAM = "braket.ir.openqasm.program"
PROGRAM_SET = "braket.ir.openqasm.program_set"

_SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
# Blocks run side by side, so the figure measured that way is preferred.
_GATE_FIGURES = ("SIMULTANEOUS_RANDOMIZED_BENCHMARKING", "RANDOMIZED_BENCHMARKING")
# Rigetti shows a fidelity of 0.5 or 0 for what is broken or was not measured.
_PLACEHOLDER = 0.5
_UNREADABLE = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)
_WEEK = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_GROUPS = {"Everyday": _WEEK, "Weekdays": _WEEK[:5], "Weekend": _WEEK[5:]}

Document = dict[str, Any]


def with_capabilities(device: Device, capabilities: Document) -> Device:
    """The table's entry, brought up to date from a parsed `deviceCapabilities` document.

    The higher of the two shot prices stands. So do the table's gate limits and task fee, which
    the document omits, and its calibration and chip when the document has no complete ones.
    """
    if PROGRAM not in (capabilities.get("action") or {}):
        raise InputError(f"{device.name} does not offer OpenQASM programs. Choose a gate QPU.")
    try:
        service, paradigm, actions = (capabilities[k] for k in ("service", "paradigm", "action"))
        min_shots, max_shots = service["shotsRange"]
        sets = actions.get(PROGRAM_SET) or {}
        has_sets = sets.get("maximumExecutables", 0) > 1
        all_to_all = paradigm["connectivity"]["fullyConnected"]
        chip = None if all_to_all else read_chip(capabilities)
        calibration = (chip and chip.summary()) or _calibration(capabilities)
        return replace(
            device,
            qubits=paradigm["qubitCount"],
            all_to_all=all_to_all,
            gates=frozenset(gate.lower() for gate in actions[PROGRAM]["supportedOperations"]),
            min_shots=max(min_shots, 1),
            max_shots=max_shots,
            max_programs=sets["maximumExecutables"] if has_sets else 1,
            max_total_shots=sets["maximumTotalShots"] if has_sets else max_shots,
            shot_price=max(device.shot_price, _live_shot_price(service)),
            calibration=calibration or device.calibration,
            chip=None if all_to_all else chip or device.chip,
            calibrated_on=updated_on(capabilities) if calibration else device.calibrated_on,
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
    for section, read in (("provider", _from_ionq), ("standardized", _from_device_averages)):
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


def updated_on(capabilities: Document) -> str | None:
    """The ISO date of a parsed `deviceCapabilities` document, if it gives one."""
    with suppress(*_UNREADABLE):
        return datetime.fromisoformat(capabilities["service"]["updatedAt"]).date().isoformat()
    return None


def read_chip(capabilities: Document) -> Chip | None:
    """The lattice in a parsed `deviceCapabilities` document; None if it does not describe one.

    IQM and Rigetti do, in versions 1 and 2 of the standardized properties.
    """
    with suppress(*_UNREADABLE):
        paradigm, figures = capabilities["paradigm"], capabilities["standardized"]
        graph = paradigm["connectivity"]["connectivityGraph"]
        edges = sorted({edge(int(a), int(b)) for a in graph for b in graph[a]})
        labels = sorted({label for pair in edges for label in pair})
        pairs = {
            edge(*map(int, name.split("-"))): _cz_fidelity(pair["twoQubitGateFidelity"])
            for name, pair in figures["twoQubitProperties"].items()
        }
        qubits = figures["oneQubitProperties"]
        if edges:
            return Chip(
                qubits={label: _qubit(qubits.get(str(label), {})) for label in labels},
                edges={pair: pairs.get(pair) for pair in edges},
                native_gates=frozenset(gate.lower() for gate in paradigm["nativeGateSet"]),
            )
    return None


def _qubit(properties: Document) -> Qubit:
    entries = properties.get("oneQubitFidelity") or []
    named = {entry["fidelityType"]["name"]: entry["fidelity"] for entry in entries}
    readout = _measured(named.get("READOUT"))
    # IQM gives each direction's error. Rigetti gives one fidelity for both.
    either = round(1 - (readout or 0), 12)  # So that 0.964 gives the table's 0.036 exactly.
    misread_zero, misread_one = (
        None if readout is None else named.get(f"READOUT_ERROR_{direction}", either)
        for direction in ("0_TO_1", "1_TO_0")
    )
    fidelity = _measured(*(named.get(name) for name in _GATE_FIGURES))
    t1, t2 = (_seconds(properties.get(name)) or None for name in ("T1", "T2"))
    return Qubit(fidelity, misread_zero, misread_one, t1, t2)


def _cz_fidelity(entries: list[Document]) -> float | None:
    return _measured(*(entry["fidelity"] for entry in entries if entry["gateName"].upper() == "CZ"))


def _measured(*fidelities: float | None) -> float | None:
    """The first of these that is neither missing nor a placeholder."""
    return next((each for each in fidelities if each and _PLACEHOLDER < each <= 1), None)


def _one_qubit_entries(figures: Document) -> list[Document]:
    qubits = figures["oneQubitProperties"].values()
    return [entry for qubit in qubits for entry in qubit["oneQubitFidelity"]]


def _mean_fidelity(entries: Iterable[Document]) -> float:
    return fmean(filter(None, (_measured(entry["fidelity"]) for entry in entries)))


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
