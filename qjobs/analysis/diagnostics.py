"""How far a fitted kernel can be trusted."""

from typing import Any

import numpy as np

from qjobs.analysis.matrices import TableKernel
from qjobs.arrays import Floats
from qjobs.data.rows import Target
from qjobs.kernels.diagnostics import alignment, concentration, target_alignment
from qjobs.kernels.states import States
from qjobs.models.fitting import Model
from qjobs.store.canaries import Stretch

DIAGNOSED_SAMPLES = 2_000


def as_kernel(matrix: Floats, model: Model) -> Floats:
    """The kernel that `model` sees, where `matrix` may hold a projected kernel's distances."""
    gamma = model.params.get("gamma")
    return matrix if gamma is None else np.exp(-gamma * matrix)


def diagnose(
    kernel: TableKernel, model: Model, noiseless: Floats | None, target: Target
) -> tuple[dict[str, Any], list[str]]:
    some = slice(DIAGNOSED_SAMPLES)
    matrix = as_kernel(kernel.train_matrix[some, some], model)
    found: dict[str, Any] = {
        "target_alignment": target_alignment(matrix, kernel.train.targets[some], target.task)
    }
    notes = []
    if noiseless is not None:
        ideal = as_kernel(noiseless[some, some], model)
        found |= {"alignment": alignment(ideal, matrix), "rmse": _rms(matrix - ideal)}
    fitted, counts = kernel.fitted, kernel.measured.counts
    if fitted.method in ("pairs", "landmarks"):
        samples = np.array(kernel.measured.plan.landmarks or fitted.train[some])
        found["concentrated"], found["verdict"] = concentration(counts.pairs(samples, samples))
        notes += [found["verdict"]] if found["concentrated"] else []
    if isinstance(fitted.fitted, States):
        notes += filter(None, [fitted.fitted.warning()])
        if kernel.measured.plan.check_pairs:
            found["check_pairs"] = _check_pairs(kernel, fitted.fitted)
    if stretches := kernel.measured.stretches:
        found["controls"] = [_described(stretch) for stretch in stretches]
        notes += [_failure(stretch) for stretch in stretches if not stretch.canary.passed]
    selection = kernel.selection
    if selection.measured_share < 1:
        notes.append(
            f"Fitted from {selection.measured_share:.0%} of the measurements: {len(kernel.train)} "
            f"of {len(selection.train)} training rows, {len(kernel.test)} of {len(selection.test)} "
            "test rows."
        )
    elif not kernel.measured.finished:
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


def _failure(stretch: Stretch) -> str:
    return (
        f"The device was bad when {stretch.before:.0%} of the circuits had been sent, so counts "
        f"from about then on are doubtful: {stretch.canary.evidence()}"
    )


def _check_pairs(kernel: TableKernel, states: States) -> dict[str, Any] | None:
    """How entries that were measured directly agree with the overlaps of the fitted states."""
    train, measured = kernel.fitted.train, kernel.measured
    direct = measured.counts.pairs(train, train)
    where = np.nonzero(np.triu(direct.shots > 0))
    if not len(where[0]):
        return None
    values, overlaps = direct.values[where], states.overlaps()[where]
    # A direct entry is shrunk by gate noise, which the fitted states are not.
    floor = 0.5**measured.conditions.qubits
    survival = np.dot(values - floor, overlaps - floor) / max(
        np.sum((overlaps - floor) ** 2), 1e-12
    )
    return {
        "pairs": len(values),
        "rmse": _rms(values - overlaps),
        "survival": float(survival),
        "rescaled_rmse": _rms(values - floor - survival * (overlaps - floor)),
        "shot_noise": float(np.sqrt(np.mean(values * (1 - values) / direct.shots[where]))),
    }


def _rms(errors: Floats) -> float:
    return float(np.sqrt(np.mean(errors**2)))
