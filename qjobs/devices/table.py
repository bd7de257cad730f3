"""The dated table of devices, with the user's changes from the file that $QJOBS_PRICES names."""

import json
import os
import re
import tomllib
from collections.abc import Iterable
from dataclasses import asdict, fields
from datetime import date
from functools import cache
from pathlib import Path
from typing import Any

from qjobs.devices.calibration import Calibration
from qjobs.devices.chip import Chip
from qjobs.devices.device import Device
from qjobs.errors import InputError

_QPU_ARN = re.compile(r"arn:aws:braket:([a-z0-9-]+)::device/qpu/[\w.-]+/[\w.-]+")
_DERIVED_KEYS = ("name", "region", "chip")
_ENTRY_KEYS = [field.name for field in fields(Device) if field.name not in _DERIVED_KEYS]
_CALIBRATION_KEYS = [field.name for field in fields(Calibration)]


def known_devices() -> list[Device]:
    """Every live device with a known price."""
    table = _shipped_table()
    defaults = table["defaults"] | {"priced_on": table["priced_on"]}
    entries = {name: defaults | entry for name, entry in table["devices"].items()}
    path = os.environ.get("QJOBS_PRICES")
    if not path:
        return _devices(entries)
    try:
        for name, change in _read_changes(Path(path)).items():
            entry = entries.get(name, defaults)
            calibration = entry.get("calibration", {}) | change.get("calibration", {})
            entries[name] = entry | change | {"calibration": calibration}
        return _devices(entries)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot use the price file {path}: {str(error).rstrip('.')}. "
            "Correct it, or unset QJOBS_PRICES."
        ) from error


def retired_devices() -> dict[str, str]:
    """The ARN of each retired device, by name."""
    return dict(_shipped_table()["retired"])


def find_device(name_or_arn: str) -> Device:
    """The live device of this name or ARN, in any letter case.

    The name's first word serves too, if no other device shares it: "cepheus", but not "forte".

    >>> print(find_device("forte-1").price(100))
    8.30
    """
    wanted = name_or_arn.lower()
    devices = known_devices()
    for device in devices:
        if wanted in (device.name, device.arn.lower()):
            return device
    namesakes = [device for device in devices if device.name.split("-")[0] == wanted]
    if len(namesakes) == 1:
        return namesakes[0]
    live = ", ".join(device.name for device in devices)
    if any(wanted in (name, arn.lower()) for name, arn in retired_devices().items()):
        raise InputError(f"The device {name_or_arn!r} is retired. Choose a live one: {live}.")
    raise InputError(
        f"No price is known for the device {name_or_arn!r}. Choose one of {live}, "
        "or describe it in a TOML file and name that file in QJOBS_PRICES."
    )


@cache
def _shipped_table() -> dict[str, Any]:
    text = Path(__file__).with_name("devices.toml").read_text(encoding="utf-8")
    table = tomllib.loads(text)
    for path in Path(__file__).with_name("chips").glob("*.json"):
        layout = json.loads(path.read_text(encoding="utf-8"))
        summary = Chip.from_state(layout).summary()
        table["devices"][path.stem] |= {
            "chip": layout,
            "calibration": asdict(summary) if summary else {},
            "calibrated_on": layout["calibrated_on"],
        }
    return table


def _read_changes(path: Path) -> dict[str, dict[str, Any]]:
    table = tomllib.loads(path.read_text(encoding="utf-8"))
    _require_table(table, "the file", ["priced_on", "devices"])
    written_on = table.get("priced_on", date.fromtimestamp(path.stat().st_mtime))
    entries = table.get("devices")
    if not isinstance(entries, dict):
        raise InputError("it needs a table for each device, such as [devices.forte-1]")
    changes = {}
    for name, entry in entries.items():
        _require_table(entry, f"[devices.{name}]", _ENTRY_KEYS)
        _require_table(entry.get("calibration", {}), f"{name}'s calibration", _CALIBRATION_KEYS)
        sets_price = entry.keys() & {"task_price", "shot_price"}
        dates = {"priced_on": written_on} if sets_price else {}
        if "calibration" in entry:
            dates["calibrated_on"] = written_on
        changes[name.lower()] = dates | entry
    return changes


def _require_table(value: Any, what: str, keys: list[str]) -> None:
    if not isinstance(value, dict):
        raise InputError(f"{what} must be a table")
    if unknown := sorted(value.keys() - set(keys)):
        raise InputError(f"{what} has the unknown key {unknown[0]!r}; use {', '.join(keys)}")


def _require_keys(entry: dict[str, Any], keys: Iterable[str]) -> None:
    if missing := [key for key in keys if key not in entry]:
        raise InputError(f"give its {', '.join(missing)}")


def _devices(entries: dict[str, dict[str, Any]]) -> list[Device]:
    by_arn: dict[str, Device] = {}
    for name, entry in entries.items():
        try:
            device = _device(name, entry)
        except ValueError as error:
            raise InputError(f"for {name!r}, {error}") from error
        if device.arn in by_arn:
            raise InputError(f"{name!r} has the ARN of {by_arn[device.arn].name!r}; use that name")
        by_arn[device.arn] = device
    return list(by_arn.values())


def _device(name: str, entry: dict[str, Any]) -> Device:
    _require_keys(entry, ["arn", "qubits", "min_shots", "max_shots", "shot_price"])
    if entry.get("calibration"):
        required = [key for key in _CALIBRATION_KEYS if not key.endswith("seconds")]
        _require_keys(entry["calibration"], required)
    arn = _QPU_ARN.fullmatch(str(entry["arn"]))
    if arn is None:
        raise InputError("arn must look like arn:aws:braket:REGION::device/qpu/PROVIDER/NAME")
    for key in ("task_price", "shot_price"):
        if type(entry[key]) not in (int, float):
            raise InputError(f"{key} must be a number of dollars, not {entry[key]!r}")
    gates = entry["gates"]
    if not (isinstance(gates, list) and gates and all(isinstance(gate, str) for gate in gates)):
        raise InputError('gates must be a list of Braket\'s gate names, such as ["rx", "cnot"]')
    derived: dict[str, Any] = {"name": name, "region": arn[1]}
    for key in entry.keys() & {"priced_on", "calibrated_on"}:
        derived[key] = date.fromisoformat(str(entry[key])).isoformat()
    if entry["all_to_all"]:
        derived["chip"] = None
    return Device.from_state({"max_total_shots": entry["max_shots"]} | entry | derived)
