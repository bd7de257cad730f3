"""What a strategy provides: its plans, its orders, its estimators and its description.

A strategy must define `estimators`, `plan`, `order` and `describe`. The rest has defaults.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from qjobs.arrays import Array, Bools, Floats, Ints, State
from qjobs.circuits import FeatureMap
from qjobs.errors import InputError
from qjobs.kernels.evidence import Evidence
from qjobs.keywords import flag_of
from qjobs.options import KernelOptions, PlanOptions
from qjobs.orders.orders import Order
from qjobs.orders.plan import Plan
from qjobs.strategies.simulated_rows import SimulatedRows, Simulation


@dataclass(frozen=True)
class Problem:
    """What is to be planned.

    Attributes:
        angles: Every distinct sample, shape (samples, features).
        train: The ids of the training samples.
    """

    feature_map: FeatureMap
    angles: Floats
    train: Ints
    options: PlanOptions


@dataclass(frozen=True)
class Measurements:
    """Counts, and what is known about how they were taken. It holds no angles.

    Attributes:
        inputs: How many angles the feature map takes, where that is known.
        trust_diagonal: Whether a sample against itself suffered the same noise as any pair.
        survival: The share of shots without an error, if controls or a noise model tell.
        noiseless: Gives the noiseless kernel of two sets of samples, for Suzuki's choice of rank.
    """

    counts: Evidence
    plan: Plan
    qubits: int
    inputs: int | None = None
    trust_diagonal: bool = False
    survival: float | None = None
    noiseless: Callable[[Ints, Ints], Floats] | None = None


@dataclass(frozen=True)
class SimulationRequest:
    """New rows against `train[columns]`, as for `Estimator.against`, from a simulator."""

    data: Measurements
    options: KernelOptions
    simulation: Simulation
    train: Ints
    columns: Ints


class Estimator(ABC):
    """What is learnt from the training samples, in order to score any other against them.

    Attributes:
        takes_any_repair: Whether it takes every `--repair` and `--rank`, and not just auto or none.
        favours_training_rows: Whether a repair cleans those better than it can a new row.
        uses_check_pairs: Whether `diagnose` compares it with entries that were measured directly.
    """

    takes_any_repair = False
    favours_training_rows = False
    uses_check_pairs = False

    @classmethod
    @abstractmethod
    def fit(cls, data: Measurements, options: KernelOptions, train: Ints) -> tuple[Floats, Self]:
        """The values among the distinct, ascending samples `train`, and the fitted estimator."""

    @abstractmethod
    def against(
        self, data: Measurements, options: KernelOptions, samples: Ints, train: Ints, columns: Ints
    ) -> Floats:
        """The values of distinct `samples` against `train[columns]`."""

    def simulated(self, request: SimulationRequest) -> SimulatedRows:
        """A function from new samples' angles to what `against` would give them on average."""
        raise InputError(f"The {request.data.plan.strategy} strategy cannot simulate new rows.")

    @property
    @abstractmethod
    def description(self) -> str:
        """What was done to the counts, in a few words."""

    @abstractmethod
    def state(self) -> Any:
        """JSON values and arrays, for `from_state`."""

    @classmethod
    @abstractmethod
    def from_state(cls, state: Any) -> Self: ...

    @property
    def removed_noise(self) -> float | None:
        """The share of the signal that it found lost to noise, and restored; None if it does not
        mitigate."""
        return None

    def unmitigated(
        self, data: Measurements, train: Ints, columns: Ints
    ) -> tuple[Floats, "Estimator"]:
        """As `fit` on `train[columns]`, but with the device's noise left in."""
        return self.fit(data, KernelOptions(repair="none"), train[columns])

    def infidelities(self, columns: Ints, intended: Array) -> Floats | None:
        """How far the states of some training samples are from these, if it has fitted any."""
        return None

    def diagnose(self, data: Measurements, train: Ints, most: int) -> tuple[State, list[str]]:
        """Figures and warnings about the estimate, from about `most` training samples."""
        return {}, []


class PerSampleEstimator(Estimator):
    """One that learns each sample by itself, so that no matrix of them all is ever needed.

    Its kernel must be positive semi-definite with a unit diagonal, and take no options.
    """

    @classmethod
    @abstractmethod
    def learn(cls, data: Measurements, train: Ints) -> Self:
        """The estimator of `fit`, without the values."""

    @abstractmethod
    def between(self, rows: Ints, columns: Ints | None) -> Floats:
        """The values of `train[rows]` against `train[columns]`, or else among themselves."""

    @classmethod
    def fit(cls, data: Measurements, options: KernelOptions, train: Ints) -> tuple[Floats, Self]:
        estimator = cls.learn(data, train)
        return estimator.between(np.arange(len(train)), None), estimator


class Strategy(ABC):
    """A way to measure a kernel.

    Attributes:
        estimators: By the name of the kind of kernel that each gives.
        own_options: The plan options that only this strategy takes. Giving one selects it.
        size_option: The one of them that sets a plan's size, which the planner otherwise chooses.
        first_size: Where the planner starts looking.
        measures_entries: Whether each entry of the kernel has a circuit of its own.
        measures_alone: Whether each sample is measured by itself, in the plan's bases.
        keeps_outcomes: Whether it needs whole bit strings stored, and not just each qubit's sum.
        gains_from_samples: Whether more training samples make each entry more accurate.
    """

    estimators: ClassVar[Mapping[str, type[Estimator]]]
    own_options: tuple[str, ...] = ()
    size_option: str | None = None
    first_size = 1
    measures_entries = False
    measures_alone = False
    keeps_outcomes = False
    gains_from_samples = False

    def __init__(self, name: str) -> None:
        self.name = name

    @abstractmethod
    def plan(self, problem: Problem, size: int, shots: int | None) -> Plan:
        """The plan of this size. Without `shots` it is exact."""

    @abstractmethod
    def order(self, plan: Plan, shots: int, samples: Ints, against: Ints) -> Order:
        """What must be measured to give the kernel of `samples` against those in `against`."""

    @abstractmethod
    def describe(self, plan: Plan) -> str:
        """One sentence for the report."""

    def for_other_samples(self, plan: Plan, angles: Floats, train: Ints, seed: int) -> Plan:
        """A plan of the same size and shots for other samples, with these training ones."""
        return plan

    def extra_orders(self, plan: Plan, train: Ints, seed: int) -> list[Order]:
        """What a new run measures besides its kernel."""
        return []

    def sizes(self, problem: Problem, *, alone: bool) -> list[int]:
        """The sizes to choose among, ascending. `alone` says that no other strategy is open."""
        return [1]

    def free_size(self, problem: Problem) -> int:
        """The size where shots cost nothing."""
        return 1

    def flags(self, plan: Plan) -> State:
        """The options, besides the shots, that select this plan."""
        return {"strategy": self.name}

    def can_rehearse(self, problem: Problem) -> bool:
        """Whether estimating is quick enough to try many plans."""
        return True

    def is_worth_weighing(self, problem: Problem, *, rehearsed: bool) -> bool:
        """Whether `auto` should consider it."""
        return self.can_rehearse(problem)

    def rehearsed_samples(self, plan: Plan, qubits: int) -> int | None:
        """How many samples take a second or two, if each is estimated apart from the others."""
        return None

    def shot_noise_error(self, plan: Plan, qubits: int, survival: Callable[[int], float]) -> float:
        """A cautious RMSE from shot noise alone, for a map too wide to rehearse.

        Args:
            survival: The share of shots without an error, after so many passes of the map.
        """
        return float((plan.shots or np.inf) ** -0.5)

    def coverage(self, data: Measurements, samples: Ints, train: Ints) -> Bools:
        """For each distinct sample, which of the cells that its row needs have counts."""
        need = self.order(data.plan, 1, samples, train)
        if need.kind == "bases":
            return data.counts.marginals(samples).shots > 0
        covered: Bools = data.counts.pairs(samples, need.columns).shots > 0
        covered |= samples[:, None] == need.columns
        return covered

    def usable(
        self, plan: Plan, covered: Bools, samples: Ints, train: Ints, *, gaps: bool
    ) -> Bools:
        """Which samples have enough of their `coverage`. With `gaps`, no more is to come."""
        return np.asarray(covered.all(axis=1))

    def given_size(self, options: PlanOptions) -> int | None:
        """The size that the user fixed, if any."""
        return getattr(options, self.size_option) if self.size_option else None

    def takes(self) -> str:
        kernels = f"--kernel {' or '.join(self.estimators)}"
        return ", ".join([kernels, *map(flag_of, self.own_options)])


def growing(least: int, most: int, factor: float) -> list[int]:
    """Whole numbers from `least` to `most`, each about `factor` times the last."""
    steps = 1 + math.ceil(math.log(most / least, factor))
    return sorted({round(value) for value in np.geomspace(least, most, steps).tolist()})
