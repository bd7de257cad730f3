"""`devices`: the price table."""

from dataclasses import dataclass, replace
from typing import Any

from qjobs.devices import known_devices
from qjobs.show.sections import Section, Shown


@dataclass(frozen=True)
class DeviceList(Shown):
    devices: list[dict[str, Any]]

    def sections(self) -> list[Section]:
        rows = [
            (
                each["name"],
                each["region"],
                str(each["qubits"]),
                f"{each['min_shots']:,}–{each['max_shots']:,}",
                f"${float(each['task_price']):.2f}",
                f"${each['shot_price']}",
                each["priced_on"],
            )
            for each in self.devices
        ]
        header = ("Device", "Region", "Qubits", "Shots", "A task", "A shot", "Priced")
        remark = "Rehearse any of them for free with --backend emulator:DEVICE."
        return [Section(rows, header=header), Section([(remark,)])]


def list_devices() -> DeviceList:
    """The devices that qjobs has a price for. Needs no network."""
    return DeviceList([replace(device, chip=None).state() for device in known_devices()])
