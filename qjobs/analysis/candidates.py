"""Which estimate of a run's kernel its model is fitted on.

A repair brings a kernel nearer the noiseless one, but can smooth away what told the rows apart. So
unless the user has chosen, a model is also tuned on the counts as measured, and validation decides.
"""

from dataclasses import dataclass, replace

import numpy as np

from qjobs.analysis.matrices import TableKernel
from qjobs.analysis.refolds import as_measured
from qjobs.analysis.result import CHOSEN_REPAIR
from qjobs.keywords import subset
from qjobs.models.fitting import Model, Tuning
from qjobs.models.metrics import METRICS
from qjobs.options import KernelOptions
from qjobs.plan.refolding import Refolding
from qjobs.plan.screening import tuned_model
from qjobs.registry import UNREPAIRED


@dataclass(frozen=True)
class Candidate:
    kernel: TableKernel
    model: Model


def best_candidate(
    kernel: TableKernel, options: KernelOptions, tuning: Tuning, refolding: Refolding | None
) -> tuple[Candidate, list[str]]:
    """The kernel and model to keep, and a note if there was a choice. `kernel` is by `options`."""
    first = _tuned(kernel, tuning, refolding)
    is_open = "repair" not in options.given and options.rank is None
    if not (is_open and kernel.estimate.as_new) or first.model.cv_score is None:
        return first, []
    plain = replace(subset(options, KernelOptions), repair=UNREPAIRED)
    other = replace(kernel, estimate=kernel.snapshot.fit(plain, kernel.train.samples))
    if np.isnan(other.estimate.matrix).any() or np.isnan(other.test_matrix()).any():
        return first, []  # Only a repair fills gaps.
    second = _tuned(other, tuning, refolding)
    assert second.model.cv_score is not None
    assert first.model.metric is not None
    metric, scores = METRICS[first.model.metric], (first.model.cv_score, second.model.cv_score)
    unit = metric.unit(kernel.train.targets)
    gain = (scores[1] - scores[0]) / unit
    best, lenience = second if gain > 0 else first, ""
    # A repair assumes the noise that a simulator has. On real counts it must prove its worth.
    if kernel.snapshot.run.manifest.source in ("hardware", "imported"):
        doubt = metric.doubt(scores[0], len(kernel.train)) / abs(unit)
        if -doubt < gain <= 0:
            best, lenience = second, " On real counts a repair must win by more than chance."
    note = (
        f"{CHOSEN_REPAIR} {best.kernel.estimate.fitted.options.repair}: "
        f"{metric.title} {scores[0]:.3f} with {options.repair}, {scores[1]:.3f} with {UNREPAIRED}."
    )
    return best, [note + lenience]


def _tuned(kernel: TableKernel, tuning: Tuning, refolding: Refolding | None) -> Candidate:
    snapshot, fitted, refolded = kernel.snapshot, kernel.estimate.fitted, None
    if refolding:
        refolded = as_measured(refolding, snapshot.run, snapshot.shots, fitted.kind, fitted.options)
    task = snapshot.run.target.task
    return Candidate(
        kernel, tuned_model(kernel.estimate, kernel.train.targets, task, tuning, refolded)
    )
