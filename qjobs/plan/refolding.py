"""Cross-validation for angles that the targets have shaped.

A score of the training rows on those angles flatters, so each fold trains them again without the
rows that it holds out. Nobody has measured the angles that result, so their kernels are simulated.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from qjobs.arrays import Floats
from qjobs.circuits import FeatureMap
from qjobs.data.learned import Trained
from qjobs.encoding.sampling import strata
from qjobs.encoding.trainer import Trainer
from qjobs.kernels import kernel_kind
from qjobs.kernels.diagnostics import target_alignment
from qjobs.models.folds import make_folds
from qjobs.models.tuning import MANY_ROWS, Refolded
from qjobs.options import KernelOptions
from qjobs.orders.plan import Plan
from qjobs.plan.exact import SimulatedStates
from qjobs.plan.simulated_counts import Hardware, SimulatedDevice
from qjobs.simulate import Noise
from qjobs.store.samples import first_matches
from qjobs.strategies import strategy_named
from qjobs.strategies.fitted import TrainingKernel
from qjobs.threads import in_parallel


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
        kinds, groups = strata(targets, self.task), first_matches(rows)
        folds = make_folds(kinds, groups, ordered=train.ordered, seed=train.seed)

        def retrained(number: int) -> Floats:
            fitted, _ = folds[number]
            return train(rows[fitted], targets[fitted], self.task).apply(rows)

        return Refolded(targets, folds, self._each_fold(retrained, len(folds)))

    def exact(self, kind: str, noise: Noise | None = None) -> Refolded:
        """Each fold's values without shot noise."""
        states = SimulatedStates(self.feature_map, noise or Noise())
        return replace(self.angles, arrays=[states.values(kind, x) for x in self.angles.arrays])

    def measured(
        self, plan: Plan, noise: Noise, kind: str, options: KernelOptions, hardware: Hardware
    ) -> Refolded:
        """Each fold's values as `plan` would estimate them."""
        if plan.shots is None:
            return self.exact(kind, noise)
        seed, everyone = self.trained.settings["seed"], np.arange(len(self.trained.rows))
        strategy = strategy_named(plan.strategy)

        def measure(number: int) -> Floats:
            (fitted, held), angles = self.angles.folds[number], self.angles.arrays[number]
            device = SimulatedDevice(self.feature_map, noise, angles, hardware)
            own = strategy.for_other_samples(plan, angles, fitted, seed)
            data = device.measure(own, everyone, fitted, np.random.default_rng([seed, number]))
            # A rank that suits the whole run may be more than a fold has rows.
            some = replace(options, rank=options.rank and min(options.rank, len(fitted)))
            if strategy.measures_alone:  # Then a held-out row is estimated like any other.
                return TrainingKernel.fit(data, kind, some, everyone).matrix
            kernel = TrainingKernel.fit(data, kind, some, fitted)
            matrix = np.zeros((len(angles), len(angles)))
            matrix[np.ix_(fitted, fitted)] = kernel.matrix
            matrix[np.ix_(held, fitted)] = kernel.rows(held)
            return matrix

        return replace(self.angles, arrays=self._each_fold(measure, len(self.angles.folds)))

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

    def _each_fold(self, function: Callable[[int], Floats], folds: int) -> list[Floats]:
        # With fewer rows, threads would mostly wait for the interpreter.
        return in_parallel(function, range(folds), only_if=len(self.trained.rows) >= MANY_ROWS)
