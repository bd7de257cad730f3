"""How today's calibration of a lattice compares with the one that a run was planned on.

A plan comes from the offline table, so that `estimate` quotes it and the same command always
repeats it. It has a margin for a worse day, and this says when a day is beyond that.
"""

from qjobs.devices import Chip
from qjobs.orders.lattice import lay_out
from qjobs.plan.device_noise import GATE_MARGIN, placed_noise, places_calibration
from qjobs.plan.simulated_counts import survival
from qjobs.store.run import StoredRun


def todays_chip(run: StoredRun, chip: Chip | None) -> list[tuple[str, str]]:
    """Rows to show before asking to spend; none unless the run places its blocks."""
    layout, feature_map = run.chip and lay_out(run.feature_map, run.chip), run.feature_map
    if not layout or chip is None:
        return []

    def faulty(day: Chip, margin: float) -> float | None:
        places = [place.qubits for place in layout.places(run.plan.pack, day)]
        if (calibration := places_calibration(layout, day, places)) is None:
            return None
        return 1 - survival(feature_map, placed_noise(feature_map, layout, calibration, margin), 1)

    today, allowed = faulty(chip, 1), faulty(layout.chip, GATE_MARGIN)
    if today is None or allowed is None:
        return []
    text = f"{today:.0%} of shots have an error by calibration; the plan allows for {allowed:.0%}"
    rows = [("Today's places", text)]
    if today > allowed:
        advice = (
            "The chip is noisier than planned, so expect a larger kernel error. Try another day, "
            "or go on: `qjobs fit` then prices the shots that would make up for it."
        )
        rows.append(("Warning", advice))
    return rows
