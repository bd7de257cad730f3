"""The calibration that was in force when each part of a run's counts was taken."""

import bisect
import json

from qjobs.devices import with_capabilities
from qjobs.store.run import StoredRun


def readout_errors(run: StoredRun) -> tuple[dict[str, float], float]:
    """The chance of a misread bit in each paid part, and the chance to assume elsewhere."""
    device = run.device
    if device is None:
        return {}, run.noise.readout
    seen_at, errors = [], []
    for when, text in run.ledger.calibrations():
        # A retired device describes nothing.
        if (document := json.loads(text)) and (
            calibration := with_capabilities(device, document).calibration
        ):
            seen_at.append(when)
            errors.append(1 - calibration.readout_fidelity)
    if not errors:
        return {}, 1 - device.calibration.readout_fidelity if device.calibration else 0.0
    by_part = {
        f"counts/{attempt.name}": errors[max(bisect.bisect(seen_at, attempt.sent_at) - 1, 0)]
        for attempt in run.ledger.attempts()
        if attempt.measured
    }
    return by_part, errors[0]
