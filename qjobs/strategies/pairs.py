"""Every entry is measured: the chance of all zeros after U(x) U(x′)†."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from qjobs.arrays import Bools, Floats, Ints, State
from qjobs.kernels.diagnostics import concentration
from qjobs.kernels.evidence import PairCounts
from qjobs.kernels.kind import ExactStates
from qjobs.kernels.repair import Repair, fit_repair, repair_method
from qjobs.options import KernelOptions
from qjobs.orders.orders import Order
from qjobs.orders.plan import Plan
from qjobs.strategies.simulated_rows import Line, SimulatedRows, Simulation
from qjobs.strategies.strategy import Estimator, Measurements, Problem, SimulationRequest, Strategy


@dataclass(frozen=True)
class MeanCounts:
    """The counts that new samples would give on average against the samples `angles`."""

    states: ExactStates
    angles: Floats
    shots: float
    line: Line

    @classmethod
    def of(cls, data: Measurements, simulation: Simulation, train: Ints, columns: Ints) -> Self:
        """Against `train[columns]`, corrected by what was measured among the training samples."""
        landmarks = np.flatnonzero(np.isin(train, data.plan.landmarks))
        some = np.union1d(simulation.compared(), landmarks)
        simulated = simulation.states.overlaps(simulation.angles[some], None)
        measured, apart = data.counts.pairs(train[some], train[some]).values, some[:, None] < some
        line = Line.through(simulated[apart], measured[apart])
        return cls(simulation.states, simulation.angles[columns], simulation.shots, line)

    def __call__(self, angles: Floats) -> PairCounts:
        # As on a device, the training sample goes first, which noise can tell.
        values = np.ascontiguousarray(self.states.overlaps(self.angles, angles).T)
        return PairCounts(self.line.chances(values), np.broadcast_to(self.shots, values.shape))


@dataclass(frozen=True)
class RepairedPairs(Estimator):
    repair: Repair

    takes_any_repair = favours_training_rows = True

    @classmethod
    def fit(cls, data: Measurements, options: KernelOptions, train: Ints) -> tuple[Floats, Self]:
        matrix, repair = fit_repair(
            data.counts.pairs(train, train),
            options.repair,
            qubits=data.qubits,
            inputs=data.inputs,
            rank=options.rank,
            readout=float(data.counts.readout_errors(train).mean()),
            survival=data.survival,
            trust_diagonal=data.trust_diagonal,
            noiseless=_noiseless(data, options, train, train),
        )
        return matrix, cls(repair)

    def against(
        self, data: Measurements, options: KernelOptions, samples: Ints, train: Ints, columns: Ints
    ) -> Floats:
        wanted = train[columns]
        noiseless = _noiseless(data, options, samples, wanted)
        counts = data.counts.pairs(samples, wanted)
        itself = (samples[:, None] == wanted) & (counts.shots == 0)
        return np.where(itself, 1.0, self.repair.apply(counts, columns, noiseless))

    def simulated(self, request: SimulationRequest) -> SimulatedRows:
        counts = MeanCounts.of(request.data, request.simulation, request.train, request.columns)
        if repair_method(request.options.repair).joins_rows:
            # A row's answer must not depend on the others, so the training rows stand in for them.
            own = counts(request.simulation.angles).values
            directions = np.linalg.svd(own)[2][: self.repair.rank]
            return partial(_projected, counts, directions)
        return partial(self._repaired, counts, request.columns)

    def _repaired(self, counts: MeanCounts, columns: Ints, angles: Floats) -> Floats:
        return self.repair.apply(counts(angles), columns)

    @property
    def description(self) -> str:
        return self.repair.description

    @property
    def removed_noise(self) -> float | None:
        return self.repair.removed_noise

    def state(self) -> State:
        return self.repair.state()

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(Repair.from_state(state))

    def diagnose(self, data: Measurements, train: Ints, most: int) -> tuple[State, list[str]]:
        return diagnose_concentration(data, train[:most])


class Pairs(Strategy):
    estimators = {"fidelity": RepairedPairs}
    measures_entries = gains_from_samples = True

    def plan(self, problem: Problem, size: int, shots: int | None) -> Plan:
        return Plan(self.name, shots, diagonal=bool(problem.options.diagonal))

    def order(self, plan: Plan, shots: int, samples: Ints, against: Ints) -> Order:
        return Order("pairs", np.unique(samples), np.unique(against), shots, diagonal=plan.diagonal)

    def describe(self, plan: Plan) -> str:
        return "Each pair of samples is measured directly."

    def shot_noise_error(self, plan: Plan, qubits: int, survival: Callable[[int], float]) -> float:
        return pair_error(plan, survival(2))

    def usable(
        self, plan: Plan, covered: Bools, samples: Ints, train: Ints, *, gaps: bool
    ) -> Bools:
        # Samples are measured in turn against all before them, so those reached form a block.
        reached = covered[np.searchsorted(samples, train)].sum(axis=1) > 1
        usable: Bools = covered[:, reached].sum(axis=1) > (0 if gaps else reached.sum() / 2)
        return usable


def pair_error(plan: Plan, survival: float) -> float:
    """An entry of k reads as survival × k, whose variance is greatest at a half."""
    kept = max(survival, 1e-12)
    worst = min(kept, 0.5)
    return min(math.sqrt(worst * (1 - worst) / (plan.shots or math.inf)) / kept, 1)


def diagnose_concentration(data: Measurements, samples: Ints) -> tuple[State, list[str]]:
    concentrated, verdict = concentration(data.counts.pairs(samples, samples))
    return {"concentrated": concentrated, "verdict": verdict}, [verdict] if concentrated else []


def _projected(counts: MeanCounts, directions: Floats, angles: Floats) -> Floats:
    return counts(angles).values @ directions.T @ directions


def _noiseless(
    data: Measurements, options: KernelOptions, rows: Ints, columns: Ints
) -> Floats | None:
    is_needed = repair_method(options.repair).needs_noiseless and options.rank is None
    return data.noiseless(rows, columns) if is_needed and data.noiseless else None
