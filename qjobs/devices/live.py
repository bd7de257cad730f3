"""What the service says of a device today."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime

from qjobs.devices.capabilities import next_window
from qjobs.devices.device import Device
from qjobs.devices.table import known_devices
from qjobs.errors import InputError, QjobsError, RunStoppedError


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

    def obstacle(self) -> QjobsError | None:
        """Why the device takes no tasks now, if it does not."""
        name = self.device.name
        if self.status == "RETIRED":
            others = ", ".join(each.name for each in known_devices() if each.arn != self.device.arn)
            return InputError(f"{name} has been retired. Live devices: {others}.")
        if self.status == "OFFLINE":
            return RunStoppedError(f"{name} is offline, so nothing was sent. Try again later.")
        return None
