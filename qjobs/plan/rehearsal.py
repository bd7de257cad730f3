"""Trying a plan on the local simulator, to learn its error before paying for it.

A rehearsal draws counts for a subsample of the user's angles under the device's calibrated noise,
estimates the kernel just as a run would, and compares it with the noiseless one. Its counts are
then thrown away. It cannot foresee what calibration leaves out, such as crosstalk between packed
circuits; the controls are there for that.

- The error of `states` and `projected` does not depend on the number of samples.
- That of `pairs` falls as the training set grows, because repair has more to go on. Past the
  subsample's 300 training samples, it is extrapolated from the gain between 150 and 300.
- A map whose noisy state is too large to simulate is rehearsed without gate noise, and its shots
  are then depolarised as a whole. That is optimistic, since real errors are not so uniform.
"""

from dataclasses import dataclass, replace

import numpy as np

from qjobs.arrays import Array, Floats, Ints
from qjobs.circuits import FeatureMap
from qjobs.kernels.evidence import Histograms, PairCounts
from qjobs.kernels.nystrom import fit_landmarks
from qjobs.kernels.projected import bloch_vectors, squared_distances
from qjobs.kernels.repair import fit_repair
from qjobs.kernels.states import fit_states
from qjobs.orders.plan import Plan
from qjobs.plan.formulas import survival
from qjobs.simulate import Noise, Simulator
from qjobs.strategies.basis_design import projected_bases

_TRAIN, _TEST = 300, 100
_MOST_QUBITS = 40
_MOST_WORK = 3e7  # Gates times the numbers in a state: some tens of milliseconds a sample.
_LISTED_QUBITS = 10  # Up to here counts are drawn from the list of all outcomes.
_MOST_DRAWN_SHOTS = 1_000  # Beyond it they are drawn one by one, so there is a cap.


@dataclass(frozen=True)
class RehearsalResult:
    """What a rehearsal found.

    Attributes:
        error: The RMSE against the noiseless kernel, over the training and the test block.
        trials: How many samples' measurements that rests on, repeats included.
        train: The ids of some training samples.
        kernel: Their estimated kernel.
    """

    error: float
    trials: int
    train: Ints
    kernel: Floats


def can_simulate(feature_map: FeatureMap, *, noisy: bool) -> bool:
    """Whether some hundreds of samples take seconds rather than minutes."""
    gates, qubits = len(feature_map.gates), feature_map.qubits
    if qubits > _MOST_QUBITS:
        return False
    is_chain = max(feature_map.bonds(), default=1) <= (4 if noisy else 8) and gates <= 1_000
    return is_chain or gates * (4.0 if noisy else 2.0) ** qubits <= _MOST_WORK


class Rehearsal:
    """Rehearses plans for the samples `angles`, of which `train` are the training ones."""

    def __init__(
        self,
        feature_map: FeatureMap,
        noise: Noise,
        angles: Floats,
        train: Ints,
        *,
        projected: bool,
        seed: int,
    ) -> None:
        self._qubits, self._projected, self._seed = feature_map.qubits, projected, seed
        self._ideal = Simulator(feature_map, Noise(), angles, pairs=_TRAIN**2)
        self._survival = survival(feature_map, noise, 2)
        self._readout = noise.readout
        if can_simulate(feature_map, noisy=True):
            self._device = Simulator(feature_map, noise, angles, pairs=_TRAIN**2)
            self._unsimulated = 1.0
        else:
            self._device, self._unsimulated, self._readout = self._ideal, self._survival, 0.0
        self._known: dict[tuple[Simulator, bytes, bytes], Floats] = {}
        self._is_train = np.isin(np.arange(len(angles)), train)
        self._shuffled = np.random.default_rng(seed).permutation(len(angles))
        self._train = self._shuffled[self._is_train[self._shuffled]]
        self._test = np.sort(self._shuffled[~self._is_train[self._shuffled]][:_TEST])
        self._pool = np.union1d(self._train[:_TRAIN], self._test)
        self._gamma = 1 / max(self._distances(self._pool).mean(), 1e-3) if projected else 0.0

    def entries(self) -> Floats:
        """Return a subsample of the noiseless kernel's entries between different samples."""
        return self._noiseless(self._pool)[np.triu_indices(len(self._pool), 1)]

    def run(self, plan: Plan) -> RehearsalResult:
        """Rehearse `plan`. The outcome depends on the plan and the seed alone."""
        rng = np.random.default_rng([self._seed, len(plan.bases), len(plan.landmarks)])
        if plan.bases:
            return self._run_by_sample(plan, rng)
        outcome = self._run_by_pair(plan, _TRAIN, rng)
        if plan.landmarks or len(self._train) <= _TRAIN or not outcome.error:
            return outcome
        gain = np.clip(outcome.error / self._run_by_pair(plan, _TRAIN // 2, rng).error, 0.7, 1)
        # Gains dwindle as bias takes over, so each doubling counts for less than the last.
        doublings = np.log1p(np.log2(len(self._train) / _TRAIN))
        return replace(outcome, error=float(outcome.error * gain**doublings))

    def _run_by_pair(self, plan: Plan, most: int, rng: np.random.Generator) -> RehearsalResult:
        is_landmark = np.isin(self._train, plan.landmarks)
        landmarks = np.sort(self._train[is_landmark][: _TRAIN + _TEST])
        train = np.union1d(landmarks, self._train[~is_landmark][:most])
        rows = np.concatenate([train, self._test])
        columns = landmarks if plan.landmarks else train
        chances = self._depolarised(self._pairs(self._device, rows, columns), self._unsimulated)
        # A pair of training samples is measured in one order, and none against itself.
        is_measured = (rows[:, None] < columns) | ~np.isin(rows, columns)[:, None]
        truth = self._pairs(self._ideal, rows, train)
        squares = np.zeros(truth.shape)
        repeats = min(8, 1 + 79 // len(rows))
        for _ in range(repeats):
            values = rng.binomial(plan.shots, chances) / plan.shots if plan.shots else chances
            shots = np.where(is_measured, float(plan.shots or np.inf), 0)
            kernel = self._estimate(
                plan, np.where(is_measured, values, np.nan), shots, train, columns
            )
            squares += (kernel - truth) ** 2 / repeats
        kinds = self._is_train.astype(int) + np.isin(np.arange(len(self._is_train)), plan.landmarks)
        error = self._error(squares, rows, train, kinds)
        return RehearsalResult(error, repeats * len(rows), train, kernel[: len(train)])

    def _estimate(
        self, plan: Plan, values: Floats, shots: Floats, train: Ints, columns: Ints
    ) -> Floats:
        """The kernel's training block above its test block, from counts in the same order."""
        count, qubits = len(train), self._qubits
        block = PairCounts(values[:count], shots[:count])
        test = PairCounts(values[count:], shots[count:])
        if plan.landmarks:
            places = np.searchsorted(train, columns)
            kernel, nystrom = fit_landmarks(
                block, places, qubits=qubits, repair=True, survival=self._survival
            )
            return np.vstack([kernel, nystrom.apply(test)])
        kernel, repair = fit_repair(
            block, qubits=qubits, readout=self._readout, survival=self._survival
        )
        return np.vstack([kernel, repair.apply(test, np.arange(count))])

    def _run_by_sample(self, plan: Plan, rng: np.random.Generator) -> RehearsalResult:
        trials = self._affordable_trials(plan)
        # Training samples come first, and a small set is measured several times over.
        distinct = np.concatenate(
            [self._train[:1], self._shuffled[self._shuffled != self._train[0]]]
        )
        ids = np.sort(np.resize(distinct, trials))
        counts = self._histograms(plan, ids, rng)
        if self._projected:
            vectors = bloch_vectors(counts)
            kernel = self._projected_kernel(squared_distances(vectors, vectors))
        else:
            kernel = fit_states(counts, bonds=plan.bonds, readout=self._readout).overlaps()
        unique, firsts, inverse = np.unique(ids, return_index=True, return_inverse=True)
        squares = (kernel - self._noiseless(unique)[np.ix_(inverse, inverse)]) ** 2
        squares[ids[:, None] == ids] = 0
        is_train = self._is_train[ids]
        error = self._error(squares[:, is_train], ids, ids[is_train], self._is_train.astype(int))
        if plan.shots and self._qubits > _LISTED_QUBITS:
            error *= (min(plan.shots, _MOST_DRAWN_SHOTS) / plan.shots) ** 0.5
        shown = firsts[is_train[firsts]]
        return RehearsalResult(error, trials, ids[shown], kernel[np.ix_(shown, shown)])

    def _affordable_trials(self, plan: Plan) -> int:
        """How many samples can be measured and fitted in a second or two."""
        if self._qubits <= 4:
            return _TRAIN + _TEST
        if plan.bonds or self._projected:
            return 1_200 // self._qubits
        return max(24, 2 ** (13 - self._qubits))

    def _histograms(self, plan: Plan, ids: Ints, rng: np.random.Generator) -> Histograms:
        qubits, kept = self._qubits, self._unsimulated**0.5
        if qubits <= _LISTED_QUBITS:
            chances = np.stack([self._device.distribution(ids, b) for b in plan.bases], axis=1)
            chances = self._depolarised(chances / chances.sum(axis=2, keepdims=True), kept)
            counts = rng.multinomial(plan.shots, chances) if plan.shots else chances
            sample, basis, outcome = np.nonzero(counts)
            bits: Array = (outcome[:, None] >> np.arange(qubits)[::-1] & 1).astype(np.uint8)
            count = counts[sample, basis, outcome].astype(float)
        else:
            shots = min(plan.shots or _MOST_DRAWN_SHOTS, _MOST_DRAWN_SHOTS)
            bits = np.stack([self._device.sample(ids, b, shots, rng) for b in plan.bases], axis=1)
            sample, basis, _ = np.indices(bits.shape[:3]).reshape(3, -1)
            bits, count = bits.reshape(-1, qubits), np.ones(len(sample))
            is_lost = rng.random(len(bits)) > kept
            bits[is_lost] = rng.integers(2, size=(is_lost.sum(), qubits))
        exact = plan.shots is None and qubits <= _LISTED_QUBITS
        return Histograms(len(ids), plan.bases, sample, basis, bits, count, exact)

    def _pairs(self, simulator: Simulator, rows: Ints, columns: Ints) -> Floats:
        """Remembered, because plans that differ only in shots need the same entries."""
        key = (simulator, rows.tobytes(), columns.tobytes())
        if key not in self._known:
            self._known[key] = simulator.pairs(rows, columns)
        return self._known[key]

    def _depolarised(self, chances: Floats, kept: float) -> Floats:
        return kept * chances + (1 - kept) * 0.5**self._qubits

    def _noiseless(self, ids: Ints) -> Floats:
        if self._projected:
            return self._projected_kernel(self._distances(ids))
        return self._ideal.pairs(ids, ids)

    def _projected_kernel(self, distances: Floats) -> Floats:
        return np.exp(-self._gamma * distances)

    def _distances(self, ids: Ints) -> Floats:
        ones = [self._ideal.marginals(ids, basis) for basis in projected_bases(self._qubits)]
        vectors = 1 - 2 * np.stack(ones, axis=2)
        return squared_distances(vectors, vectors)

    def _error(self, squares: Floats, rows: Ints, columns: Ints, kinds: Ints) -> float:
        """The whole kernel's RMSE: each kind of sample counts as it does in the whole set."""

        def weights(ids: Ints) -> Floats:
            share: Floats = np.bincount(kinds)[kinds[ids]] / np.bincount(kinds[ids])[kinds[ids]]
            return share / float(share.sum())

        return float(np.sqrt(weights(rows) @ squares @ weights(columns)))
