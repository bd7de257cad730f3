"""What the service says of a device today."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime

from qjobs.devices.capabilities import next_window
from qjobs.devices.device import Device
from qjobs.devices.table import known_devices


@dataclass(frozen=True)
class LiveDevice:
    """A device as the service describes it today."""

    device: Device
    status: str
    capabilities: str

    def notice(self) -> str | None:
        opens = next_window(json.loads(self.capabilities), datetime.now(UTC))
        if opens:
            return f"{self.device.name} next runs tasks at {opens:%a %H:%M} UTC; they will queue."
        return (
            f"{self.device.name} is paused; tasks will queue." if self.status == "PAUSED" else None
        )


def retirement_notice(device: Device) -> str:
    others = ", ".join(other.name for other in known_devices() if other.arn != device.arn)
    return f"{device.name} has been retired. Live devices: {others}."
