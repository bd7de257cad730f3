"""What a paid run's device said of itself, at the time that each attempt was sent."""

import bisect
import json
from dataclasses import dataclass
from typing import Self

from qjobs.devices import Calibration, Chip, with_capabilities
from qjobs.store.run import StoredRun


@dataclass(frozen=True)
class Calibrations:
    """Each calibration that a run has seen, oldest first, and when it first saw it.

    Attributes:
        planned: The lattice that a placed run was planned for.
    """

    times: list[float]
    summaries: list[Calibration]
    chips: list[Chip | None]
    planned: Chip | None

    @classmethod
    def of(cls, run: StoredRun) -> Self:
        times, summaries, chips = [], [], []
        for when, text in run.ledger.calibrations():
            document = json.loads(text)  # A retired device describes nothing.
            device = with_capabilities(run.device, document) if run.device and document else None
            if device and device.calibration:
                times.append(when)
                summaries.append(device.calibration)
                chips.append(device.chip)
        return cls(times, summaries, chips, run.chip)

    def index(self, time: float) -> int:
        """Which was in force at `time`: the last one seen by then, or else the first."""
        return max(bisect.bisect(self.times, time) - 1, 0)

    def chip(self, time: float) -> Chip:
        """The lattice of a placed run at `time`."""
        chip = (self.chips[self.index(time)] if self.chips else None) or self.planned
        assert chip is not None
        return chip
