"""How far a fitted kernel can be trusted."""

from typing import Any

from qjobs.analysis.device import examine_device
from qjobs.analysis.device_text import device_warnings
from qjobs.analysis.matrices import TableKernel
from qjobs.analysis.probe import DIAGNOSED_SAMPLES
from qjobs.arrays import Floats
from qjobs.data.rows import Target
from qjobs.kernels.diagnostics import target_alignment
from qjobs.models.fitting import Model
from qjobs.orders.controls import Canary
from qjobs.orders.place_canary import PlaceCanary
from qjobs.store.canaries import Stretch
from qjobs.text import counted


def diagnose(
    kernel: TableKernel, model: Model, noiseless: Floats | None, target: Target
) -> tuple[dict[str, Any], list[str]]:
    some, estimate = slice(DIAGNOSED_SAMPLES), kernel.estimate
    matrix = model.similarity(estimate.matrix[some, some])
    found, notes = estimate.fitted.estimator.diagnose(
        estimate.data, estimate.fitted.train, DIAGNOSED_SAMPLES
    )
    found["target_alignment"] = target_alignment(matrix, kernel.train.targets[some], target.task)
    found |= examine_device(kernel, model.similarity, noiseless)
    notes += device_warnings(found)
    if stretches := kernel.snapshot.stretches:
        found["controls"] = [_described(stretch) for stretch in stretches]
        notes += [_failure(stretch) for stretch in stretches if not stretch.canary.passed]
        notes += _flattered([stretch.canary for stretch in stretches])
    selection = kernel.selection
    if selection.measured_share < 1:
        notes.append(
            f"Fitted from {selection.measured_share:.0%} of the measurements: {len(kernel.train)} "
            f"of {len(selection.train)} training rows, {len(kernel.test)} of "
            f"{counted(len(selection.test), 'test row')}."
        )
    elif not kernel.snapshot.finished:
        notes.append("The run is unfinished: more shots are ordered than are stored.")
    return found, notes


def _described(stretch: Stretch) -> dict[str, Any]:
    canary = stretch.canary
    return {
        "sent_after": stretch.before,
        "wrong": canary.wrong_rate,
        "expected": canary.expected,
        "passed": canary.passed,
    }


def _flattered(canaries: list[Canary]) -> list[str]:
    """A warning if a lattice that was good enough to go on with was far below its calibration."""
    placed = [each for each in canaries if isinstance(each, PlaceCanary) and each.passed]
    worst = max(placed, key=lambda each: each.times_worse, default=None)
    if worst is None or not worst.is_worse:
        return []
    return [
        f"The canary found {worst.times_worse:.1f} times the published errors, so a given kernel "
        "error takes more shots than were planned. The fit uses the readout that it measured."
    ]


def _failure(stretch: Stretch) -> str:
    return (
        f"The device was bad when {stretch.before:.0%} of the circuits had been sent, so counts "
        f"from about then on are doubtful: {stretch.canary.evidence()}"
    )
