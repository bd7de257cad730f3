"""What the device did to a kernel: its noise, its shot error, and both against what was expected.

The figures are part of `Fit.diagnostics`, and `docs/strategies.md` lists them.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial

import numpy as np

from qjobs.analysis.calibrations import calibration_of, used_calibration
from qjobs.analysis.expected import Comparison, against_calibration, against_fitted_noise
from qjobs.analysis.matrices import TableKernel, noiseless_states
from qjobs.analysis.more_shots import lasting_error, more_shots
from qjobs.analysis.probe import DIAGNOSED_SAMPLES, Probe, diagnosed_rows
from qjobs.arrays import Floats, State
from qjobs.errors import InputError
from qjobs.kernels import kernel_kind
from qjobs.kernels.diagnostics import alignment, rmse
from qjobs.orders.lattice import lay_out
from qjobs.plan.device_noise import calibrated_noise, placed_noise
from qjobs.plan.search import default_target

_FEWEST_SAMPLES = 3
_FEWEST_SHOTS = 8  # Half of fewer says little about the whole.


def examine_device(
    kernel: TableKernel, entries: Callable[[Floats], Floats], noiseless: Floats | None
) -> State:
    """The figures, as JSON values.

    Args:
        entries: Turns the kernel's values into its entries.
        noiseless: The values among the first `DIAGNOSED_SAMPLES` training rows, if they are known.
    """
    estimate, shots = kernel.estimate, kernel.snapshot.shots
    some = estimate.take(diagnosed_rows(len(estimate.samples)))
    noise = estimate.fitted.estimator.removed_noise
    found: State = {"mitigated": noise is not None}
    if noise is not None:
        found["noise"] = noise
    if calibration := calibration_of(kernel.snapshot.run):
        found["calibration"] = calibration
    if faults := kernel.snapshot.run.ledger.facts()["faults"]:
        found["faults"] = faults
    if noiseless is not None:
        ideal = entries(noiseless)
        found |= _against(ideal, entries(some.matrix))
        if noise is not None:
            found["unmitigated"] = _against(ideal, entries(some.unmitigated().matrix))
    if (shots or 0) < _FEWEST_SHOTS or len(estimate.fitted.train) < _FEWEST_SAMPLES:
        return found

    data = replace(estimate.data, plan=replace(estimate.data.plan, shots=shots))
    probe = Probe.of(replace(estimate, data=data), entries)
    rng = np.random.default_rng(kernel.snapshot.run.manifest.seed)
    error = None
    if noiseless is not None:
        error = probe.error([some], noiseless)
        found["stray_rows"] = np.flatnonzero(probe.errors(some, noiseless)[1]).tolist()
    with suppress(InputError):  # Half of the shots left an axis or a sample unmeasured.
        found |= _shots(kernel, probe, probe.shot_error(rng), error)
    if error is not None and (comparison := _comparison(kernel, probe, error, rng)):
        found |= {
            "infidelity": comparison.found.infidelity,
            "expected": asdict(comparison.expected),
            "worse_than_expected": comparison.is_worse,
            "noisier_than_expected": comparison.is_noisier,
        }
    return found


def examine_unlabelled(kernel: TableKernel, gamma: float | None) -> State:
    """The same figures for a kernel that has no model."""
    kind, noiseless = kernel.estimate.fitted.kind, None
    with suppress(InputError):  # It has no intended states.
        ideal, inputs = noiseless_states(kernel.snapshot.run)
        noiseless = ideal.values(kind, inputs[kernel.train.samples[:DIAGNOSED_SAMPLES]])
    return examine_device(kernel, partial(kernel_kind(kind).similarity, gamma=gamma), noiseless)


def _against(ideal: Floats, matrix: Floats) -> State:
    return {"alignment": alignment(ideal, matrix), "rmse": rmse(ideal, matrix)}


def _shots(kernel: TableKernel, probe: Probe, shot_error: float, error: float | None) -> State:
    run, held = kernel.snapshot.run, kernel.snapshot.shots
    assert held is not None
    entries = probe.entries(probe.kernel.matrix)[np.triu_indices(len(probe.samples), 1)]
    target = run.manifest.identity.get("error") or default_target(entries[~np.isnan(entries)])
    lasting = lasting_error(error, shot_error, probe.scatter)
    found: State = {"shot_error": shot_error, "lasting_error": lasting}
    if run.manifest.identity.get("plan_for") == "score":
        return found  # The user chose not to pay for an accurate kernel.
    found["target_error"] = target
    error = shot_error if error is None else error
    if error > target:
        more = more_shots(run, held, error, lasting, target)
        found["more_shots"] = more and asdict(more)
    return found


def _comparison(
    kernel: TableKernel, probe: Probe, error: float, rng: np.random.Generator
) -> Comparison | None:
    run = kernel.snapshot.run
    if (intended := run.intended_states()) is not None:
        return against_fitted_noise(probe, error, intended[probe.samples], rng)
    # Gaps add an error that is not the device's.
    has_gaps = kernel.selection.measured_share < 1 and kernel.snapshot.strategy.measures_entries
    if has_gaps or (main := used_calibration(run)) is None:
        return None
    calibration, layout = main[1], run.chip and lay_out(run.feature_map, run.chip)
    noise = (
        placed_noise(run.feature_map, layout, calibration)
        if layout
        else calibrated_noise(calibration)
    )
    angles = run.angles()[probe.samples]
    return against_calibration(
        probe, error, run.feature_map, angles, noise, rng, on_lattice=bool(layout)
    )
