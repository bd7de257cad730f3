"""The cross-validated scores of a plan, on training rows and simulated counts.

Where the targets have shaped the angles, every figure comes from folds that train them again.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import TypeAlias

import numpy as np

from qjobs.arrays import Floats
from qjobs.data.prepare import Dataset
from qjobs.kernels.diagnostics import target_alignment
from qjobs.models.baselines import fit_classical
from qjobs.models.fitting import Model, fit_model
from qjobs.options import KernelOptions
from qjobs.orders.plan import Plan
from qjobs.plan.design import Design
from qjobs.plan.exact import SimulatedStates
from qjobs.plan.refolding import Refolding
from qjobs.plan.screening import classical_score, default_tuning, tuned_model
from qjobs.plan.search import PlanSearch
from qjobs.plan.simulated_counts import Hardware
from qjobs.strategies.fitted import TrainingKernel


@dataclass(frozen=True)
class Scores:
    """Accuracy or R² on `rows` training rows; None if those are too few or too alike.

    Attributes:
        classical: Of an SVM on the same angles.
    """

    quantum: float | None = None
    classical: float | None = None
    target_alignment: float | None = None
    rows: int = 0


class RefoldedScorer:
    """Scores plans for angles that the targets have shaped. Every plan meets the same folds."""

    def __init__(self, design: Design, refolding: Refolding) -> None:
        self._setup, self._refolding, self._noise = design.setup, refolding, design.noise
        self._tuning, self._kind = default_tuning(design.setup.options), design.setup.options.kernel
        self._targets, self._task = refolding.trained.targets, refolding.task
        self._angles = refolding.trained.apply(refolding.trained.rows)
        self._model, self.rows = cache(self._fit), len(self._targets)

    def score(self, plan: Plan) -> float | None:
        """The quantum model's score alone."""
        return self._model(plan).cv_score if np.ptp(self._targets) else None

    def scores(self, plan: Plan) -> Scores:
        if not np.ptp(self._targets):
            return Scores()
        model, angles, folds = self._model(plan), self._angles, self._refolding.angles
        fitted = fit_classical(angles, self._targets, angles[:0], self._task, self._tuning, folds)
        alignment = self._refolding.alignment(self._kind, model.params.get("gamma"))
        return Scores(model.cv_score, fitted[2], alignment, len(angles))

    def _fit(self, plan: Plan) -> Model:
        kind, noise, hardware = self._kind, self._noise, Hardware.of(self._setup.device)
        folds = self._refolding.measured(plan, noise, kind, KernelOptions(), hardware)
        return fit_model(
            self._values, self._targets, self._task, self._tuning, kernel=kind, refolded=folds
        )

    @cached_property
    def _values(self) -> Floats:
        """These set the scale of what is tuned. No score comes from them."""
        return SimulatedStates(self._refolding.feature_map).values(self._kind, self._angles)


class RehearsedScorer:
    """Scores plans for angles made without the targets, on the kernels of their rehearsals."""

    def __init__(self, design: Design, dataset: Dataset, search: PlanSearch) -> None:
        self._design, self._search = design, search
        self._train, self._task = dataset.train, dataset.target.task
        self._tuning = default_tuning(design.setup.options)

    @property
    def rows(self) -> int:
        return len(self._rehearsed(self._search.chosen)[2])

    def score(self, plan: Plan) -> float | None:
        """The quantum model's score alone."""
        kernel, _, targets = self._rehearsed(plan)
        if not np.ptp(targets):
            return None
        return tuned_model(kernel, targets, self._task, self._tuning).cv_score

    def scores(self, plan: Plan) -> Scores:
        (kernel, angles, targets), task = self._rehearsed(plan), self._task
        if not np.ptp(targets):
            return Scores()
        model = tuned_model(kernel, targets, task, self._tuning)
        classical = classical_score(angles, targets, task, self._design.setup)
        alignment = target_alignment(model.similarity(kernel.matrix), targets, task)
        return Scores(model.cv_score, classical, alignment, len(targets))

    def _rehearsed(self, plan: Plan) -> tuple[TrainingKernel, Floats, Floats]:
        """The kernel, angles and targets of the training rows that the rehearsal measured."""
        rehearsal, samples = self._search.result(plan), self._design.train
        assert rehearsal is not None
        rows = np.flatnonzero(np.isin(samples, rehearsal.train))
        kernel = rehearsal.kernel.take(np.searchsorted(rehearsal.train, samples[rows]))
        return kernel, self._train.angles[rows], self._train.targets[rows]


Scorer: TypeAlias = RefoldedScorer | RehearsedScorer


def scorer_for(design: Design, search: PlanSearch) -> Scorer | None:
    """What scores the plans of a rehearsed `search` honestly; None without targets."""
    if design.dataset is None:
        return None
    if refolding := refolding_of(design):
        return RefoldedScorer(design, refolding)
    return RehearsedScorer(design, design.dataset, search)


def refolding_of(design: Design) -> Refolding | None:
    """The design's honest folds; None if no target has shaped its angles."""
    if design.dataset is None:
        return None
    trained, task = design.dataset.preprocessor.trained, design.dataset.target.task
    return Refolding.of(trained, design.feature_map, task)
