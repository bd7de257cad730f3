"""Each sample is measured alone, in local Pauli bases, so the cost is linear in the samples."""

import math
from collections.abc import Callable, Mapping
from dataclasses import astuple, dataclass
from functools import lru_cache, partial
from itertools import combinations_with_replacement
from typing import ClassVar, Self

import numpy as np

from qjobs.arrays import Array, Floats, Ints, State
from qjobs.circuits import FeatureMap
from qjobs.errors import InputError
from qjobs.kernels.kind import ExactStates
from qjobs.kernels.projected import AXES, bloch_vectors, squared_distances
from qjobs.kernels.repair.survival import LEAST_SURVIVAL
from qjobs.kernels.states import States, fit_states
from qjobs.kernels.states.unmitigated import INVERTED_QUBITS, mixed_overlaps, pauli_means
from qjobs.options import KernelOptions
from qjobs.orders.orders import EXACT_SHOTS, Order
from qjobs.orders.plan import Plan
from qjobs.strategies.basis_design import design_bases
from qjobs.strategies.simulated_rows import Line, SimulatedRows
from qjobs.strategies.strategy import (
    Estimator,
    Measurements,
    PerSampleEstimator,
    Problem,
    SimulationRequest,
    Strategy,
)

DENSE_QUBITS = 10  # The widest state that is fitted amplitude by amplitude.
CHAIN_QUBITS = range(4, 257)  # Below four, a matrix product state has no fewer parameters.
CHAIN_BOND = 4
QUICK_BOND = 2  # A larger bond takes seconds a sample to fit, which is too slow to rehearse.
FREE_BASES = 27  # Enough to show every correlation among three qubits.
MOST_PLANNED_BASES = 36  # Beyond this the planner adds shots, which are quicker to fit.
# So many samples' histograms, or pairs, take some 100 MB. Each reading goes through all counts.
FITTED_AT_ONCE, PAIRED_AT_ONCE = 8_000, 2_000


@dataclass(frozen=True)
class BlochVectors(PerSampleEstimator):
    vectors: Floats

    description = "distances between measured one-qubit states"

    @classmethod
    def learn(cls, data: Measurements, train: Ints) -> Self:
        return cls(bloch_vectors(data.counts.marginals(train)))

    def between(self, rows: Ints, columns: Ints | None) -> Floats:
        vectors = self.vectors[rows]
        return squared_distances(vectors, vectors if columns is None else self.vectors[columns])

    def against(
        self, data: Measurements, options: KernelOptions, samples: Ints, train: Ints, columns: Ints
    ) -> Floats:
        vectors = bloch_vectors(data.counts.marginals(samples))
        return squared_distances(vectors, self.vectors[columns])

    def simulated(self, request: SimulationRequest) -> SimulatedRows:
        simulation, bases = request.simulation, request.data.plan.bases
        some = simulation.compared()
        exact = simulation.states.bloch_vectors(simulation.angles[some]).reshape(len(some), -1)
        measured = self.vectors[some].reshape(len(some), -1)
        lines = list(map(Line.through, exact.T, measured.T))  # Each qubit and axis has its own.
        readings = np.array([list(basis) for basis in bases])[..., None] == list(AXES)
        shots, vectors = simulation.shots * readings.sum(axis=0), self.vectors[request.columns]
        return partial(_mean_distances, simulation.states, lines, shots, vectors)

    def state(self) -> Floats:
        return self.vectors

    @classmethod
    def from_state(cls, state: Floats) -> Self:
        return cls(state)


@dataclass(frozen=True)
class PureStates(PerSampleEstimator):
    states: States

    description = "overlaps of fitted pure states"
    uses_check_pairs = True

    @classmethod
    def learn(cls, data: Measurements, train: Ints) -> Self:
        return cls(_fitted(data, train))

    def between(self, rows: Ints, columns: Ints | None) -> Floats:
        others = None if columns is None else self.states.take(columns)
        return self.states.take(rows).overlaps(others)

    def against(
        self, data: Measurements, options: KernelOptions, samples: Ints, train: Ints, columns: Ints
    ) -> Floats:
        return _fitted(data, samples).overlaps(self.states.take(columns))

    def simulated(self, request: SimulationRequest) -> SimulatedRows:
        some = request.simulation.compared()
        fitted, apart = self.states.take(some), some[:, None] != some
        exact = _exact_overlaps(request.simulation.states, fitted, request.simulation.angles[some])
        # Fitting a state to counts lowers its overlaps a little, which the line puts back.
        line = Line.through(exact[apart], fitted.overlaps()[apart])
        return partial(
            _mean_overlaps, request.simulation.states, line, self.states.take(request.columns)
        )

    def state(self) -> State:
        return self.states.state()

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(States.from_state(state))

    @property
    def removed_noise(self) -> float:
        return float(self.states.depolarising.mean())

    def unmitigated(
        self, data: Measurements, train: Ints, columns: Ints
    ) -> tuple[Floats, Estimator]:
        noisy, samples = NoisyStates(self.states.take(columns)), train[columns]
        return noisy.overlaps(data, noisy.states, samples, samples), noisy

    def infidelities(self, columns: Ints, intended: Array) -> Floats:
        return self.states.take(columns).infidelities(intended)

    def diagnose(self, data: Measurements, train: Ints, most: int) -> tuple[State, list[str]]:
        return {"check_pairs": self._checked(data, train)} if data.plan.check_pairs else {}, []

    def _checked(self, data: Measurements, train: Ints) -> State | None:
        """How entries that were measured directly agree with the overlaps of the fitted states."""
        pieces = combinations_with_replacement(_pieces(len(train), PAIRED_AT_ONCE), 2)
        found = [self._direct(data, train, rows, columns) for rows, columns in pieces]
        values, shots, overlaps = np.hstack(found)
        if not len(values):
            return None
        # A direct entry is shrunk by gate noise, which the fitted states are not.
        measured, fitted = values - 0.5**data.qubits, overlaps - 0.5**data.qubits
        survival = float(measured @ fitted) / max(float(fitted @ fitted), 1e-12)
        return {
            "pairs": len(values),
            "rmse": math.sqrt(np.mean((values - overlaps) ** 2)),
            "survival": survival,
            "rescaled_rmse": math.sqrt(np.mean((measured - survival * fitted) ** 2)),
            "shot_noise": math.sqrt(np.mean(values * (1 - values) / shots)),
        }

    def _direct(self, data: Measurements, train: Ints, rows: Ints, columns: Ints) -> Floats:
        """The value, shots and fitted overlap of each measured pair of a row and a later column."""
        direct = data.counts.pairs(train[rows], train[columns])
        where = np.nonzero((direct.shots > 0) & (rows[:, None] <= columns))
        (firsts, first), (seconds, second) = (np.unique(at, return_inverse=True) for at in where)
        overlaps = self.between(rows[firsts], columns[seconds])[first, second]
        return np.array([direct.values[where], direct.shots[where], overlaps])


class NoisyStates(PureStates):
    """The overlaps of the states as the device made them, to show beside the mitigated ones."""

    description = "overlaps of the noisy states"

    def against(
        self, data: Measurements, options: KernelOptions, samples: Ints, train: Ints, columns: Ints
    ) -> Floats:
        return self.overlaps(data, _fitted(data, samples), samples, train)[:, columns]

    def overlaps(self, data: Measurements, states: States, samples: Ints, train: Ints) -> Floats:
        """tr(ρρ′) of `samples`, whose fitted states are given, against all of `train`."""
        if data.qubits > INVERTED_QUBITS:
            return mixed_overlaps(states, self.states, data.qubits)
        rows, variance = pauli_means(states, data.counts.histograms(samples))
        columns, _ = pauli_means(self.states, data.counts.histograms(train))
        # A sample against itself squares its own shot noise.
        sums: Floats = rows @ columns.T - (samples[:, None] == train) * variance[:, None]
        return sums / 2.0**data.qubits


class Axes(Strategy):
    """All X, all Y and all Z: just what the projected kernel needs, at any width."""

    estimators: ClassVar[Mapping[str, type[Estimator]]] = {"projected": BlochVectors}
    measures_alone = True

    def plan(self, problem: Problem, size: int, shots: int | None) -> Plan:
        qubits = problem.feature_map.qubits
        return Plan(self.name, shots, bases=tuple(axis * qubits for axis in "XYZ"))

    def order(self, plan: Plan, shots: int, samples: Ints, against: Ints) -> Order:
        return Order("bases", np.union1d(samples, against), np.arange(len(plan.bases)), shots)

    def describe(self, plan: Plan) -> str:
        return "Each sample's qubits are measured in X, Y and Z, for the projected kernel."

    def flags(self, plan: Plan) -> State:
        return {"kernel": "projected"}

    def rehearsed_samples(self, plan: Plan, qubits: int) -> int:
        return 400 if qubits <= 4 else 1_200 // qubits


class Tomography(Axes):
    """Enough bases to fit each sample's pure state. The fidelity kernel is their overlaps."""

    estimators = {"fidelity": PureStates, **Axes.estimators}
    own_options, size_option, first_size = ("bases", "check_pairs"), "bases", 12
    keeps_outcomes = True

    def plan(self, problem: Problem, size: int, shots: int | None) -> Plan:
        qubits, bonds = problem.feature_map.qubits, fitted_bonds(problem.feature_map)
        if bonds is None:
            raise InputError(
                f"The 'states' strategy fits up to {DENSE_QUBITS} qubits, or a chain of up to "
                f"{CHAIN_QUBITS[-1]} with bond dimension up to {CHAIN_BOND}. This map has "
                f"{qubits} qubits and is not such a chain. Use the 'landmarks' strategy."
            )
        checks, train = problem.options.check_pairs or 0, len(problem.train)
        if checks > math.comb(train, 2):
            raise InputError(f"{train} training samples do not make {checks} pairs to check.")
        bases = design_bases(qubits, size)
        return Plan(self.name, shots, bases=bases, bonds=bonds, check_pairs=checks)

    def describe(self, plan: Plan) -> str:
        count = len(plan.bases)
        return f"Each sample is measured in {count} Pauli bases, from which the entries follow."

    def extra_orders(self, plan: Plan, train: Ints, seed: int) -> list[Order]:
        """Random training pairs, measured directly to check the fitted states."""
        if not plan.check_pairs:
            return []
        rng = np.random.default_rng(seed)
        picks = np.sort(rng.choice(math.comb(len(train), 2), plan.check_pairs, replace=False))
        second = ((1 + np.sqrt(1 + 8 * picks)) // 2).astype(np.int64)
        first = picks - second * (second - 1) // 2
        return [Order("pairs", train[first], train[second], plan.shots or EXACT_SHOTS, listed=True)]

    def sizes(self, problem: Problem, *, alone: bool) -> list[int]:
        return list(range(3, min(MOST_PLANNED_BASES, 3**problem.feature_map.qubits) + 1))

    def free_size(self, problem: Problem) -> int:
        return int(min(FREE_BASES, 3**problem.feature_map.qubits))

    def flags(self, plan: Plan) -> State:
        return {"strategy": self.name, "bases": len(plan.bases)}

    def can_rehearse(self, problem: Problem) -> bool:
        bonds = fitted_bonds(problem.feature_map)
        return bonds is not None and max(bonds, default=1) <= QUICK_BOND

    def is_worth_weighing(self, problem: Problem, *, rehearsed: bool) -> bool:
        # For one-qubit states, more bases than three add nothing.
        return self.estimators[problem.options.kernel] is PureStates and self.can_rehearse(problem)

    def rehearsed_samples(self, plan: Plan, qubits: int) -> int:
        is_quick = bool(plan.bonds) or qubits <= 4
        return super().rehearsed_samples(plan, qubits) if is_quick else max(24, 8_192 >> qubits)

    def shot_noise_error(self, plan: Plan, qubits: int, survival: Callable[[int], float]) -> float:
        shots = (plan.shots or math.inf) * len(plan.bases) * max(survival(1), LEAST_SURVIVAL)
        # Scatter, and the overlap that a fit of this many complex parameters loses.
        parameters = sum(bond**2 for bond in plan.bonds) or 2**qubits
        return min(math.hypot(1 / math.sqrt(shots), parameters / shots), 1)


@lru_cache(maxsize=8)
def fitted_bonds(feature_map: FeatureMap) -> tuple[int, ...] | None:
    """The bonds of the state to fit: empty for a dense state, None if nothing can be fitted."""
    qubits, bonds = feature_map.qubits, feature_map.bonds()
    widest = QUICK_BOND if qubits <= DENSE_QUBITS else CHAIN_BOND
    if qubits in CHAIN_QUBITS and max(bonds) <= widest:
        return bonds
    return () if qubits <= DENSE_QUBITS else None


def _fitted(data: Measurements, samples: Ints) -> States:
    parts = []
    for piece in _pieces(len(samples), FITTED_AT_ONCE):
        histograms = data.counts.histograms(samples[piece])
        readout = data.counts.readout_errors(samples[piece])
        parts.append(astuple(fit_states(histograms, bonds=data.plan.bonds, readout=readout)))
    return States(*map(np.concatenate, zip(*parts, strict=True)))


def _pieces(count: int, most: int) -> list[Ints]:
    return np.split(np.arange(count), range(most, count, most))


def _mean_distances(
    states: ExactStates, lines: list[Line], shots: Floats, others: Floats, angles: Floats
) -> Floats:
    """The mean squared distances to `others` of vectors read with `shots` (qubits, 3)."""
    vectors = states.bloch_vectors(angles)
    vectors *= np.reshape([line.slope for line in lines], shots.shape)
    vectors += np.reshape([line.offset for line in lines], shots.shape)
    variances = (1 - vectors**2).clip(min=0) / shots  # Shot noise lengthens every distance.
    distances = squared_distances(vectors, others)
    distances += variances.sum(axis=(1, 2))[:, None] / 2
    return distances


def _mean_overlaps(states: ExactStates, line: Line, fitted: States, angles: Floats) -> Floats:
    return line.chances(_exact_overlaps(states, fitted, angles))


def _exact_overlaps(states: ExactStates, fitted: States, angles: Floats) -> Floats:
    """The noiseless states of `angles` against the `fitted` ones, shape (angles, fitted)."""
    bond = None if fitted.amplitudes.ndim == 2 else fitted.amplitudes.shape[-1]
    flawless = np.zeros(len(angles))
    return States(states.amplitudes(angles, bond), flawless, flawless).overlaps(fitted)
