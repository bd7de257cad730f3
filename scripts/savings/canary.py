"""How often the canary pauses a run, and what the faults that it misses do to the kernel."""

from pathlib import Path

import numpy as np
from scipy.stats import binomtest
from trials import SIZES, experiment, header, kernel_error, row, submitted

import qjobs

PLAN = {"bases": 12, "shots": 100}  # Fixed, so that no run waits for a rehearsal.
TRIPLED_RUNS, DRIFTING_RUNS, FAULTY_RUNS = 100, 300, 6
DRIFT = 0.25  # The standard deviation of log(true / advertised two-qubit error).
FAULTS = (
    *("", "two_qubit_scale=1.5", "two_qubit_scale=3", "crosstalk=0.0005", "crosstalk=0.002"),
    *("bad_ion=5,bad_ion_rate=0.03", "bad_ion=5,bad_ion_rate=0.1"),
    *("idle_dephasing=0.02", "idle_dephasing=0.05", "over_rotation=0.04", "over_rotation=0.15"),
)


def alarms(folder: Path) -> None:
    header("Two-qubit error", "Paused", "95% interval", "Spent when paused")
    drifts = np.random.default_rng(0).lognormal(0, DRIFT, DRIFTING_RUNS)
    for label, scales in (("Tripled", [3.0] * TRIPLED_RUNS), ("Drifting", drifts)):
        statuses = [_detached(folder, seed, scale) for seed, scale in enumerate(scales)]
        spent = [each.spent_usd + each.reserved_usd for each in statuses if not _passed(each)]
        low, high = binomtest(len(spent), len(scales)).proportion_ci()
        most = f"${max(spent):.2f}" if spent else "–"
        row(label, f"{len(spent)} of {len(scales)}", f"{low:.1%} to {high:.1%}", most)


def faults(folder: Path) -> None:
    header("Fault", "Paused", "RMSE if passed", "RMSE if overruled")
    for fault in FAULTS:
        errors: dict[bool, list[float]] = {True: [], False: []}
        for seed in range(FAULTY_RUNS):
            options = experiment(folder, SIZES[0], seed) | PLAN
            with submitted(**options, faults=fault, ignore_canary=True) as run:
                errors[_passed(run.status())].append(kernel_error(run.export()))
        means = (f"{np.mean(each):.3f}" if each else "–" for each in errors.values())
        label = f"`{fault}`" if fault else "None"
        row(label, f"{len(errors[False])} of {FAULTY_RUNS}", *means)


def _detached(folder: Path, seed: int, scale: float) -> qjobs.Status:
    """A run's status once its canary is judged. The rest is at most queued, never simulated."""
    fault = f"two_qubit_scale={scale}"
    with submitted(**experiment(folder, SIZES[0], seed), **PLAN, faults=fault, detach=True) as run:
        while run.status().canary is None:
            try:
                run.resume(faults=fault, detach=True, quiet=True)
            except qjobs.RunStoppedError:
                break
        return run.status()


def _passed(status: qjobs.Status) -> bool:
    assert status.canary, status
    return status.canary.startswith("passed")
