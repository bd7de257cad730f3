"""A stored run's honest folds, where its targets have shaped its angles."""

from dataclasses import replace

from qjobs.data.preprocessor import Preprocessor
from qjobs.models.tuning import Refolded
from qjobs.options import KernelOptions
from qjobs.plan.device_noise import planning_noise
from qjobs.plan.refolding import Refolding
from qjobs.plan.simulated_counts import Hardware
from qjobs.store.run import StoredRun


def refolding_of(run: StoredRun) -> Refolding | None:
    if run.manifest.source == "imported":
        return None
    (fitted,) = run.read_parts("preprocessing/")
    return Refolding.of(Preprocessor.from_state(fitted).trained, run.feature_map, run.target.task)


def as_measured(
    refolding: Refolding, run: StoredRun, shots: int | None, kind: str, options: KernelOptions
) -> Refolded:
    """The folds' kernels under the run's own plan and noise, at `shots`."""
    plan = replace(run.plan, shots=shots)
    noise = planning_noise(run.device, run.feature_map, plan.pack) if run.device else run.noise
    return refolding.measured(plan, noise, kind, options, Hardware.of(run.device))
