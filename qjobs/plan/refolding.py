"""Cross-validation for angles that the targets have shaped.

A score of the training rows on those angles flatters, so each fold trains them again without the
rows that it holds out. Nobody has measured the angles that result, so their kernels are simulated.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from qjobs.circuits import FeatureMap
from qjobs.data.learned import Trained
from qjobs.encoding.trainer import Trainer
from qjobs.kernels import kernel_kind
from qjobs.kernels.diagnostics import target_alignment
from qjobs.models.folds import make_folds
from qjobs.models.tuning import Refolded
from qjobs.options import KernelOptions
from qjobs.orders.plan import Plan
from qjobs.plan.exact import SimulatedStates
from qjobs.plan.rehearsal import can_simulate
from qjobs.plan.simulated_counts import SimulatedDevice
from qjobs.simulate import Noise
from qjobs.store.samples import first_matches
from qjobs.strategies import strategy_named
from qjobs.strategies.fitted import TrainingKernel


@dataclass(frozen=True)
class Refolding:
    """The folds of the rows that a training kept."""

    trained: Trained
    feature_map: FeatureMap
    task: str

    @classmethod
    def of(cls, trained: Trained | None, feature_map: FeatureMap, task: str) -> "Refolding | None":
        """None if no target has shaped the angles, so that plain folds are honest."""
        return cls(trained, feature_map, task) if trained and trained.saw_targets else None

    @cached_property
    def angles(self) -> Refolded:
        rows, targets = self.trained.rows, self.trained.targets
        train = Trainer(self.feature_map, **self.trained.settings)
        strata = targets.astype(np.int64) if self.task == "classify" else targets
        folds = make_folds(strata, first_matches(rows), ordered=train.ordered, seed=train.seed)
        angles = [train(rows[fit], targets[fit], self.task).apply(rows) for fit, _ in folds]
        return Refolded(targets, folds, angles)

    def exact(self, kind: str, noise: Noise | None = None) -> Refolded:
        """Each fold's values without shot noise."""
        states = SimulatedStates(self.feature_map, noise or Noise())
        return replace(self.angles, arrays=[states.values(kind, x) for x in self.angles.arrays])

    def measured(
        self,
        plan: Plan,
        noise: Noise,
        kind: str,
        options: KernelOptions,
        *,
        paid: bool,
    ) -> Refolded:
        """Each fold's values as `plan` would estimate them."""
        if plan.shots is None:
            return self.exact(kind, noise)
        seed, uniform = (
            self.trained.settings["seed"],
            not can_simulate(self.feature_map, noisy=True),
        )
        rng, everyone = np.random.default_rng(seed), np.arange(len(self.trained.rows))
        matrices = []
        for (fitted, held), angles in zip(self.angles.folds, self.angles.arrays, strict=True):
            device = SimulatedDevice(self.feature_map, noise, angles, paid=paid, uniform=uniform)
            own = strategy_named(plan.strategy).for_other_samples(plan, angles, fitted, seed)
            # A rank that suits the whole run may be more than a fold has rows.
            some = replace(options, rank=options.rank and min(options.rank, len(fitted)))
            data = device.measure(own, everyone, fitted, rng)
            kernel, matrix = (
                TrainingKernel.fit(data, kind, some, fitted),
                np.zeros((len(angles),) * 2),
            )
            matrix[np.ix_(fitted, fitted)] = kernel.matrix
            matrix[np.ix_(held, fitted)] = kernel.rows(held)
            matrices.append(matrix)
        return replace(self.angles, arrays=matrices)

    def alignment(self, kind: str, gamma: float | None) -> float:
        """The noiseless kernel's target alignment among held-out rows, as a mean over the folds."""
        exact, similarity = self.exact(kind), kernel_kind(kind).similarity
        each = [
            target_alignment(
                similarity(values[np.ix_(held, held)], gamma), exact.targets[held], self.task
            )
            for (_, held), values in zip(exact.folds, exact.arrays, strict=True)
        ]
        return float(np.mean(each)) if each else 0.0
