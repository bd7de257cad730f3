"""What a paid run's device said of itself, at the time that each attempt was sent."""

import bisect
import json
from dataclasses import dataclass
from typing import Self

from qjobs.devices import Chip, Device, with_capabilities
from qjobs.store.run import StoredRun


@dataclass(frozen=True)
class Calibrations:
    """The device under each calibration that a run has seen, and when it first saw it."""

    times: list[float]
    devices: list[Device]
    planned: Chip | None

    @classmethod
    def of(cls, run: StoredRun) -> Self:
        times, devices = [], []
        for when, text in run.ledger.calibrations():
            document = json.loads(text)  # A retired device describes nothing.
            if run.device and document:
                device = with_capabilities(run.device, document)
                if device.calibration:
                    times.append(when)
                    devices.append(device)
        return cls(times, devices, run.chip)

    def index(self, time: float) -> int:
        """Which was in force at `time`: the last one seen by then, or else the first."""
        return max(bisect.bisect(self.times, time) - 1, 0)

    def chip(self, time: float) -> Chip:
        """The lattice of a placed run at `time`."""
        chip = (self.devices[self.index(time)].chip if self.devices else None) or self.planned
        assert chip is not None
        return chip
