"""The calibration that a paid run was measured under."""

from dataclasses import asdict
from datetime import UTC, datetime

from qjobs.arrays import State
from qjobs.devices import Calibration
from qjobs.orders.lattice import lay_out
from qjobs.plan.device_noise import places_calibration
from qjobs.store.calibrations import Calibrations
from qjobs.store.counts import main_calibration
from qjobs.store.places import used_places
from qjobs.store.run import StoredRun


def calibration_of(run: StoredRun) -> State | None:
    """The calibration that most circuits were sent under, and the `date` it was first seen."""
    if (main := used_calibration(run)) is None:
        return None
    seen_at, calibration = main
    return {"date": f"{datetime.fromtimestamp(seen_at, UTC):%Y-%m-%d}", **asdict(calibration)}


def used_calibration(run: StoredRun) -> tuple[float, Calibration] | None:
    """As `main_calibration`, but on a lattice of the places that were used."""
    main, layout = main_calibration(run), run.chip and lay_out(run.feature_map, run.chip)
    if main is None or not layout:
        return main
    seen_at, whole = main
    chip = Calibrations.of(run).chip(seen_at)
    return seen_at, places_calibration(layout, chip, list(used_places(run))) or whole
