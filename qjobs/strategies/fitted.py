"""From counts to a kernel: the one path that `fit`, `predict`, rehearsals and `compare` all take.

An estimator is fitted on the training samples and then scores any other sample against them, one at
a time. So a test row gets the same values in `fit` and in a later `predict`.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from qjobs.arrays import Array, Bools, Floats, Ints, State
from qjobs.errors import InputError
from qjobs.kernels.blocks import Blocks, Values, among, between, spread, whole, whole_if_small
from qjobs.kernels.repair import repair_method
from qjobs.options import KernelOptions
from qjobs.registry import STRATEGIES
from qjobs.strategies import strategy_named
from qjobs.strategies.simulated_rows import SimulatedRows, Simulation
from qjobs.strategies.strategy import Estimator, Measurements, PerSampleEstimator, SimulationRequest


@dataclass(frozen=True)
class FittedKernel:
    """An estimator of the kernel kind `kind`, which has seen the distinct samples `train`."""

    strategy: str
    kind: str
    options: KernelOptions
    train: Ints
    estimator: Estimator

    def repeats(self, samples: Ints) -> Bools:
        """Which of `samples` are training samples that keep their training row.

        Denoising one again would bring back the very noise that the repair removed, along which a
        model's weights are unconstrained.
        """
        return np.isin(samples, self.train) & (not repair_method(self.options.repair).joins_rows)

    def needs(self, columns: Ints) -> Ints:
        """The training samples that new rows must meet, to give the kernel against `columns`."""
        return self.train if repair_method(self.options.repair).joins_rows else np.unique(columns)

    def against(self, data: Measurements, samples: Ints, columns: Ints) -> Floats:
        """`samples`, each as if new, against the training samples `columns`. Either may repeat."""
        if not len(samples) or not len(columns):
            return np.empty((len(samples), len(columns)))
        (rows, row), wanted = np.unique(samples, return_inverse=True), self.needs(columns)
        positions = np.searchsorted(self.train, wanted)
        matrix = self.estimator.against(data, self.options, rows, self.train, positions)
        return spread(matrix, row, np.searchsorted(wanted, columns))

    def simulated(self, data: Measurements, simulation: Simulation, columns: Ints) -> SimulatedRows:
        """Gives what `against` would on average, from new samples' angles and not their counts."""
        wanted = self.needs(columns)
        positions = np.searchsorted(self.train, wanted)
        request = SimulationRequest(data, self.options, simulation, self.train, positions)
        rows = self.estimator.simulated(request)
        return partial(_spread_columns, rows, np.searchsorted(wanted, columns))

    def state(self) -> State:
        recipe = {"kernel": self.kind, "repair": self.options.repair, "rank": self.options.rank}
        fitted = self.estimator.state()
        return {"method": self.strategy, "recipe": recipe, "train": self.train, "fitted": fitted}

    @classmethod
    def from_state(cls, state: State, kind: str) -> Self:
        options = KernelOptions(**state["recipe"])
        estimator = estimator_for(state["method"], kind, options).from_state(state["fitted"])
        return cls(state["method"], kind, options, state["train"], estimator)


@dataclass(frozen=True)
class TrainingKernel:
    """The values among training rows, with the means to score any sample against them.

    Attributes:
        samples: Each row's sample. Rows may share one.
        values: Their matrix, or its `Blocks` if there are many and each was estimated by itself.
    """

    data: Measurements
    fitted: FittedKernel
    samples: Ints
    values: Values

    @classmethod
    def fit(
        cls,
        data: Measurements,
        kind: str,
        options: KernelOptions,
        samples: Ints,
        known: FittedKernel | None = None,
    ) -> Self:
        """`known` is an earlier estimate from the same counts, whose samples need no new fit."""
        train, row = np.unique(samples, return_inverse=True)
        strategy = data.plan.strategy
        method = estimator_for(strategy, kind, options)
        values: Values
        estimator: Estimator
        if issubclass(method, PerSampleEstimator):
            earlier = known.estimator if known and np.array_equal(known.train, train) else None
            estimator = earlier if isinstance(earlier, method) else method.learn(data, train)
            values = whole_if_small(Blocks(len(row), partial(_between_rows, estimator, row)))
        else:
            matrix, estimator = method.fit(data, options, train)
            values = spread(matrix, row, row)
        return cls(data, FittedKernel(strategy, kind, options, train, estimator), samples, values)

    @property
    def matrix(self) -> Floats:
        return whole(self.values)

    def take(self, rows: Ints) -> Self:
        return replace(self, samples=self.samples[rows], values=among(self.values, rows))

    def unmitigated(self) -> Self:
        """The kernel of the same rows with the device's noise left in."""
        fitted = self.fitted
        train = np.union1d(self.samples, np.array(self.data.plan.landmarks, int))
        columns, row = np.searchsorted(fitted.train, train), np.searchsorted(train, self.samples)
        matrix, estimator = fitted.estimator.unmitigated(self.data, fitted.train, columns)
        plain = replace(
            fitted, options=KernelOptions(repair="none"), train=train, estimator=estimator
        )
        return replace(self, fitted=plain, values=spread(matrix, row, row))

    def infidelity(self, intended: Array) -> float | None:
        """The mean of the rows' fitted states against these vectors, if it has fitted states."""
        columns = np.searchsorted(self.fitted.train, self.samples)
        each = self.fitted.estimator.infidelities(columns, intended)
        return None if each is None else float(each.mean())

    def rows(self, samples: Ints, columns: Ints | slice = slice(None)) -> Floats:
        """The values of any `samples` against the training rows `columns`."""
        repeats = self.fitted.repeats(samples)
        if not repeats.any():
            return self.fitted.against(self.data, samples, self.samples[columns])
        matrix = np.empty((len(samples), len(self.samples[columns])))
        matrix[repeats] = self.own_rows(samples[repeats], columns)
        matrix[~repeats] = self.fitted.against(self.data, samples[~repeats], self.samples[columns])
        return matrix

    def own_rows(self, samples: Ints, columns: Ints | slice) -> Floats:
        """The rows of `matrix` for these training samples."""
        held, first_row = np.unique(self.samples, return_index=True)
        rows = first_row[np.searchsorted(held, samples)]
        return between(self.values, rows, np.arange(len(self.samples))[columns])

    @property
    def as_new(self) -> Callable[[Ints], Floats] | None:
        """Gives the values among some rows as if each were new. None if that changes nothing."""
        is_repaired = (
            self.data.plan.shots and repair_method(self.fitted.options.repair).changes_entries
        )
        if not (is_repaired and self.fitted.estimator.favours_training_rows):
            return None
        return lambda rows: self.fitted.against(self.data, self.samples[rows], self.samples[rows])


def estimator_for(strategy: str, kind: str, options: KernelOptions) -> type[Estimator]:
    """The estimator that gives this kind of kernel from the strategy's counts."""
    estimator = strategy_named(strategy).estimators.get(kind)
    if estimator is None:
        able = [name for name in STRATEGIES if kind in strategy_named(name).estimators]
        raise InputError(
            f"This run's strategy, {strategy}, did not measure what the {kind} kernel needs. "
            f"Submit a run with --kernel {kind}; the strategies for it are {', '.join(able)}."
        )
    is_special = options.rank or not repair_method(options.repair).for_any_strategy
    if is_special and not estimator.takes_any_repair:
        raise InputError(
            f"The {strategy} estimate is positive semi-definite as it stands, so it takes "
            "--repair auto or none, and no --rank. The other repairs are for pairs."
        )
    return estimator


def _between_rows(
    estimator: PerSampleEstimator, place: Ints, rows: Ints, columns: Ints | None
) -> Floats:
    """The values between training rows, of which `place` gives each one's sample."""
    if columns is not None:
        return estimator.between(place[rows], place[columns])
    distinct, row = np.unique(place[rows], return_inverse=True)
    return spread(estimator.between(distinct, None), row, row)


def _spread_columns(rows: SimulatedRows, columns: Ints, angles: Floats) -> Floats:
    return rows(angles).take(columns, axis=1)
