"""Trying a plan on the local simulator, to learn its error before paying for it.

A rehearsal draws counts for a subsample of the user's angles under the device's calibrated noise,
estimates the kernel just as a run would, and compares it with the noiseless one. Its counts are
then thrown away. It cannot foresee what calibration leaves out, such as crosstalk between packed
circuits; the controls are there for that.

Where more training samples make each entry more accurate, the error past the subsample's 300 is
extrapolated from the gain between 150 and 300.
"""

from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from qjobs.arrays import Floats, Ints
from qjobs.kernels import kernel_kind
from qjobs.options import KernelOptions
from qjobs.orders.plan import Plan
from qjobs.plan.exact import SimulatedStates
from qjobs.plan.simulated_counts import Hardware, SimulatedDevice, drawn_shots
from qjobs.simulate import Noise
from qjobs.strategies import strategy_named
from qjobs.strategies.fitted import TrainingKernel
from qjobs.strategies.strategy import Problem

_TRAIN, _TEST = 300, 100
_FEWEST_TRIALS = 80  # A smaller set is measured several times over, so that its error is steady.
_MOST_REPEATS = 8
_STAND_IN_SPREAD = 0.25  # Of each angle's standard deviation. Chosen by eye, not tuned.


@dataclass(frozen=True)
class RehearsalResult:
    """What a rehearsal found.

    Attributes:
        error: The RMSE against the noiseless kernel, over the training and the test block.
        trials: How many samples' measurements that rests on, repeats included.
        train: The ascending ids of some training samples.
        kernel: Their estimate.
    """

    error: float
    trials: int
    train: Ints
    kernel: TrainingKernel


class Rehearsal:
    """Rehearses plans for one problem.

    Args:
        share: Of the usual samples, where each is estimated apart from the others.
    """

    def __init__(
        self, problem: Problem, noise: Noise, hardware: Hardware, *, share: float = 1
    ) -> None:
        self._share, self._drawn = share, cache(self._extrapolated)
        feature_map, self._seed = problem.feature_map, problem.options.seed
        self._kind, self._qubits = problem.options.kernel, feature_map.qubits
        rng = np.random.default_rng(self._seed)
        self._shuffled = rng.permutation(len(problem.angles))
        self._angles = _with_stand_ins(problem.angles, problem.train, rng)
        self._ideal = SimulatedStates(feature_map)
        self._is_train = np.isin(np.arange(len(self._angles)), problem.train)
        self._train = self._shuffled[self._is_train[self._shuffled]]
        self._test = self._shuffled[~self._is_train[self._shuffled]][:_TEST]
        self._pool = np.union1d(self._train[:_TRAIN], self._test)
        device = partial(SimulatedDevice, feature_map, noise, hardware=hardware)
        self._device = self._pool_device = device(self._angles)
        if len(self._pool) < len(self._angles):  # A simulator evolves a sample's neighbours too.
            self._pool_device = device(self._angles[self._pool])
        self._pool_values = self._ideal.values(self._kind, self._angles[self._pool])
        gammas = kernel_kind(self._kind).gamma_grid(self._pool_values)
        self._gamma = gammas[len(gammas) // 2] if gammas else None

    def entries(self) -> Floats:
        """A subsample of the noiseless kernel's entries between different samples."""
        return self._entries(self._pool_values)[np.triu_indices(len(self._pool), 1)]

    def run(self, plan: Plan) -> RehearsalResult:
        """Rehearse `plan`. The result depends on the plan and the seed alone."""
        drawn = drawn_shots(plan, self._qubits)
        result = self._drawn(replace(plan, shots=drawn))
        return replace(result, error=result.error * (drawn / (plan.shots or 1)) ** 0.5)

    def _extrapolated(self, plan: Plan) -> RehearsalResult:
        rng = np.random.default_rng([self._seed, len(plan.bases), len(plan.landmarks)])
        result = self._run(plan, _TRAIN, rng)
        gains = strategy_named(plan.strategy).gains_from_samples and len(self._train) > _TRAIN
        if not (gains and result.error):
            return result
        # At best the error falls as one over the root of the samples, by 0.7 for a doubling.
        gain = np.clip(result.error / self._run(plan, _TRAIN // 2, rng).error, 0.7, 1)
        # Gains dwindle as bias takes over, so each doubling counts for less than the last.
        doublings = np.log1p(np.log2(len(self._train) / _TRAIN))
        return replace(result, error=float(result.error * gain**doublings))

    def _run(self, plan: Plan, most: int, rng: np.random.Generator) -> RehearsalResult:
        ids, repeats = self._subsample(plan, most)
        train, everyone = np.flatnonzero(self._is_train[ids]), np.arange(len(ids))
        truth, squares = self._noiseless(ids, ids[train]), np.zeros((len(ids), len(train)))
        # Where samples are estimated apart, one call for all of them is quicker than two.
        fitted = everyone if strategy_named(plan.strategy).measures_alone else train
        columns = np.searchsorted(fitted, train)
        for _ in range(repeats):
            if plan.landmarks:  # They may lie outside the pool.
                data = self._device.measure(plan, ids, train, rng)
            else:
                data = self._pool_device.measure(plan, np.searchsorted(self._pool, ids), train, rng)
            kernel = TrainingKernel.fit(data, self._kind, KernelOptions(), fitted)
            squares += (self._entries(kernel.rows(everyone, columns)) - truth) ** 2 / repeats
        squares[ids[:, None] == ids[train]] = 0
        error = self._whole_error(squares, ids, ids[train], plan)
        distinct, firsts = np.unique(ids[train], return_index=True)
        return RehearsalResult(error, repeats * len(ids), distinct, kernel.take(columns[firsts]))

    def _subsample(self, plan: Plan, most: int) -> tuple[Ints, int]:
        """The ascending samples to measure, and how many times over."""
        if count := strategy_named(plan.strategy).rehearsed_samples(plan, self._qubits):
            # They do not depend on one another, so repeats are just further samples.
            pool = self._shuffled[np.isin(self._shuffled, self._pool)]
            pool = np.r_[self._train[0], pool[pool != self._train[0]]]
            return np.sort(np.resize(pool, max(round(count * self._share), 2))), 1
        is_landmark = np.isin(self._train, plan.landmarks)
        landmarks = self._train[is_landmark][: _TRAIN + _TEST]
        ids = np.sort(np.r_[landmarks, self._train[~is_landmark][:most], self._test])
        return ids, min(_MOST_REPEATS, -(-_FEWEST_TRIALS // len(ids)))

    def _noiseless(self, rows: Ints, columns: Ints) -> Floats:
        if np.isin(rows, self._pool).all():
            places = (np.searchsorted(self._pool, ids) for ids in (rows, columns))
            return self._entries(self._pool_values[np.ix_(*places)])
        angles = self._angles[rows], self._angles[columns]
        return self._entries(self._ideal.values(self._kind, *angles))

    def _entries(self, values: Floats) -> Floats:
        return kernel_kind(self._kind).similarity(values, self._gamma)

    def _whole_error(self, squares: Floats, rows: Ints, columns: Ints, plan: Plan) -> float:
        """The whole kernel's RMSE: test, training and landmark rows count as they do in it."""
        roles = self._is_train.astype(int) + np.isin(np.arange(len(self._angles)), plan.landmarks)

        def weights(ids: Ints) -> Floats:
            share: Floats = np.bincount(roles)[roles[ids]] / np.bincount(roles[ids])[roles[ids]]
            return share / float(share.sum())

        return float(np.sqrt(weights(rows) @ squares @ weights(columns)))


def _with_stand_ins(angles: Floats, train: Ints, rng: np.random.Generator) -> Floats:
    """Replace each test sample by a point near a training one, so that no plan depends on it."""
    nearby = angles[rng.choice(train, len(angles))]
    stand_ins: Floats = rng.normal(nearby, _STAND_IN_SPREAD * angles[train].std(axis=0))
    stand_ins[train] = angles[train]
    return stand_ins
