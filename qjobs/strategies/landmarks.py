"""Every sample is measured against a few well-spread training samples, which give the rest."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from qjobs.arrays import Bools, Floats, Ints, State
from qjobs.kernels.nystrom import Nystrom, fit_landmarks
from qjobs.kernels.repair import repair_method
from qjobs.options import KernelOptions
from qjobs.orders.orders import Order
from qjobs.orders.plan import Plan
from qjobs.strategies.pairs import MeanCounts, diagnose_concentration, pair_error
from qjobs.strategies.simulated_rows import SimulatedRows, Simulation
from qjobs.strategies.strategy import Estimator, Measurements, Problem, Strategy, growing
from qjobs.text import counted

MOST_PLANNED = 300  # As many training samples as a rehearsal holds.
DRAWS = 8  # Each landmark is the best of this many, which spreads them more evenly than one.
POOL = 2_000  # Landmarks are picked from this many samples, so that picking takes no time.


@dataclass(frozen=True)
class CompletedRows(Estimator):
    nystrom: Nystrom

    favours_training_rows = True

    @classmethod
    def fit(cls, data: Measurements, options: KernelOptions, train: Ints) -> tuple[Floats, Self]:
        landmarks = np.array(data.plan.landmarks)
        matrix, nystrom = fit_landmarks(
            data.counts.pairs(train, landmarks),
            np.searchsorted(train, landmarks),
            qubits=data.qubits,
            inputs=data.inputs,
            repair=repair_method(options.repair).changes_entries,
            survival=data.survival,
            trust_diagonal=data.trust_diagonal,
        )
        return matrix, cls(nystrom)

    def against(
        self, data: Measurements, options: KernelOptions, samples: Ints, train: Ints, columns: Ints
    ) -> Floats:
        counts = data.counts.pairs(samples, np.array(data.plan.landmarks))
        return self.nystrom.apply(counts)[:, columns]

    def simulated(
        self,
        data: Measurements,
        options: KernelOptions,
        simulation: Simulation,
        train: Ints,
        columns: Ints,
    ) -> SimulatedRows:
        landmarks = np.searchsorted(train, data.plan.landmarks)
        nystrom = replace(self.nystrom, features=self.nystrom.features[columns])
        return partial(_completed, nystrom, MeanCounts.of(data, simulation, train, landmarks))

    @property
    def description(self) -> str:
        return self.nystrom.description

    @property
    def removed_noise(self) -> float | None:
        return self.nystrom.repair.removed_noise

    def state(self) -> State:
        return self.nystrom.state()

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(Nystrom.from_state(state))

    def diagnose(self, data: Measurements, train: Ints, most: int) -> tuple[State, list[str]]:
        return diagnose_concentration(data, np.array(data.plan.landmarks))


class Landmarks(Strategy):
    estimators = {"fidelity": CompletedRows}
    own_options, size_option, first_size = ("landmarks",), "landmarks", 32

    def plan(self, problem: Problem, size: int, shots: int | None) -> Plan:
        landmarks = spread_samples(problem.angles, problem.train, size, problem.options.seed)
        return Plan(self.name, shots, landmarks=landmarks, diagonal=bool(problem.options.diagonal))

    def order(self, plan: Plan, shots: int, samples: Ints, against: Ints) -> Order:
        landmarks = np.unique(plan.landmarks)
        rows = np.union1d(np.union1d(samples, against), landmarks)
        return Order("pairs", rows, landmarks, shots, diagonal=plan.diagonal)

    def for_other_samples(self, plan: Plan, angles: Floats, train: Ints, seed: int) -> Plan:
        return replace(plan, landmarks=spread_samples(angles, train, len(plan.landmarks), seed))

    def describe(self, plan: Plan) -> str:
        count = len(plan.landmarks)
        return f"Each sample is measured against {counted(count, 'landmark')}, which give the rest."

    def sizes(self, problem: Problem, *, alone: bool) -> list[int]:
        # With nearly every sample a landmark, it would be `pairs` by another name.
        most = min(MOST_PLANNED, len(problem.train) // (1 if alone else 2))
        return growing(min(2, most), most, 1.15)

    def free_size(self, problem: Problem) -> int:
        return math.ceil(4 * math.sqrt(len(problem.train)))

    def flags(self, plan: Plan) -> State:
        return super().flags(plan) | {"landmarks": len(plan.landmarks)}

    def is_worth_weighing(self, problem: Problem, *, rehearsed: bool) -> bool:
        # No formula gives the error of completing a matrix.
        return rehearsed and len(problem.train) > 4

    def shot_noise_error(self, plan: Plan, qubits: int, survival: Callable[[int], float]) -> float:
        return pair_error(plan, survival(2))

    def usable(
        self, plan: Plan, covered: Bools, samples: Ints, train: Ints, *, gaps: bool
    ) -> Bools:
        finished = np.asarray(covered.all(axis=1))
        # No row can be completed until all the landmarks are measured among themselves.
        usable: Bools = finished & finished[np.isin(samples, plan.landmarks)].all()
        return usable


def spread_samples(angles: Floats, among: Ints, count: int, seed: int) -> tuple[int, ...]:
    """Choose up to `count` of the samples `among` that cover them all, in ascending order.

    Taking the farthest each time would spend the landmarks on outliers; k-means++ does not.
    """
    ids = np.unique(among)
    if count < len(ids):
        from sklearn.cluster import kmeans_plusplus

        ids = np.random.default_rng(seed).permutation(ids)[: max(POOL, 2 * count)]
        _, picks = kmeans_plusplus(angles[ids], count, random_state=seed, n_local_trials=DRAWS)
        ids = np.unique(ids[picks])
    return tuple(ids.tolist())


def _completed(nystrom: Nystrom, counts: MeanCounts, angles: Floats) -> Floats:
    return nystrom.apply(counts(angles))
