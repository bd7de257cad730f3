"""What a device should have given, and whether it did worse.

Counts are drawn for the run's own samples and shots, and go through the run's own estimator. They
only judge the kernel, and never enter it.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from qjobs.analysis.probe import Probe
from qjobs.arrays import Array, Floats, Ints
from qjobs.circuits import FeatureMap
from qjobs.kernels.evidence import Evidence, Histograms, Marginals, PairCounts
from qjobs.kernels.states.paulis import BRAS, axes_of
from qjobs.orders.controls import HAZARD_LIMIT
from qjobs.plan.exact import GivenStates, SimulatedStates
from qjobs.plan.simulated_counts import Hardware, SimulatedDevice, can_simulate, drawn_shots
from qjobs.simulate import Noise
from qjobs.simulate.amplitudes import state_vectors
from qjobs.strategies.fitted import TrainingKernel
from qjobs.strategies.strategy import Measurements

# Halfway to the 1.5 times that must not pass, and three times the scatter of 30 samples.
ERROR_LIMIT = 1.25
SIGNIFICANCE = 3.0  # Standard deviations, as for the canary.
LEAST_EXCESS = 0.01  # Of the RMSE: a third of the default target. Less is not worth a warning.
LEAST_EXCESS_NOISE = 0.03  # The fitted noise of a few samples scatters by about a third of this.
COMPARED_QUBITS = 14  # The widest states that are compared amplitude by amplitude.
_TYPICAL_WEIGHT = 2  # Qubits in a correlation that the noise is fitted from, of one to three.


@dataclass(frozen=True)
class Figures:
    """How good a kernel is. The last two are None for an estimator that does not give them.

    Attributes:
        rmse: Against the noiseless kernel.
        noise: The share of the signal that was lost to noise.
        infidelity: The mean of the fitted states against the intended ones.
    """

    rmse: float
    noise: float | None
    infidelity: float | None


@dataclass(frozen=True)
class Comparison:
    """A run beside what was expected of it. `scatter` is that of the ratio of their errors."""

    found: Figures
    expected: Figures
    scatter: float

    @property
    def is_worse(self) -> bool:
        """Whether the kernel is further from the noiseless one than was expected."""
        found, expected = self.found, self.expected
        limit = ratio_limit(self.scatter)
        if found.rmse**2 - expected.rmse**2 < LEAST_EXCESS**2:
            return False
        if found.infidelity is None or expected.infidelity is None:
            return found.rmse > limit * expected.rmse
        # The infidelity scatters least, so it tells a fault from chance. It does not decide alone,
        # since a rotation that all states share leaves the kernel as it is.
        are_states_off = found.infidelity > limit * expected.infidelity
        return are_states_off and found.rmse > ERROR_LIMIT * expected.rmse

    @property
    def is_noisier(self) -> bool:
        """Whether far more noise was removed than was expected, by the canary's limit."""
        found, expected = self.found.noise, self.expected.noise
        if found is None or expected is None:
            return False
        return found > max(HAZARD_LIMIT * expected, expected + LEAST_EXCESS_NOISE)


def ratio_limit(scatter: float) -> float:
    """The ratio of two errors above which they really differ."""
    return max(ERROR_LIMIT, 1 + SIGNIFICANCE * scatter)


def against_calibration(
    probe: Probe,
    rmse: float,
    feature_map: FeatureMap,
    angles: Floats,
    noise: Noise,
    rng: np.random.Generator,
    *,
    on_lattice: bool = False,
) -> Comparison | None:
    """Compare a kernel whose error is `rmse` with a device that has just its calibrated `noise`.

    Args:
        angles: Those of the probe's samples.

    Returns:
        None if the noisy map or its shots are too many to simulate.
    """
    data, ids = probe.kernel.data, np.arange(len(angles))
    plan = replace(data.plan, landmarks=tuple(np.searchsorted(probe.samples, data.plan.landmarks)))
    if not can_simulate(feature_map, noisy=True) or drawn_shots(plan, data.qubits) != plan.shots:
        return None
    hardware = Hardware.LATTICE if on_lattice else Hardware.DEVICE
    device = SimulatedDevice(feature_map, noise, angles, hardware)

    def draw() -> Measurements:
        drawn = device.measure(plan, ids, ids, rng)
        return drawn if data.survival else replace(drawn, survival=None)  # It had no canary.

    is_compared = plan.bases and data.qubits <= COMPARED_QUBITS
    noiseless = SimulatedStates(feature_map).values(probe.kernel.fitted.kind, angles)
    return _compare(
        probe, rmse, draw, noiseless, state_vectors(feature_map, angles) if is_compared else None
    )


def against_fitted_noise(
    probe: Probe, rmse: float, intended: Array, rng: np.random.Generator
) -> Comparison | None:
    """Without a calibration, compare with the `intended` states under the noise that was fitted.

    Returns:
        None unless the kernel comes from fitted states.
    """
    data, fitted = probe.kernel.data, probe.kernel.fitted
    noise = fitted.estimator.removed_noise
    if noise is None or not data.plan.bases:
        return None
    readout = float(data.counts.readout_errors(probe.samples).mean())
    # The fitted noise includes the misread bits, which are drawn apart.
    kept = min((1 - noise) / max(1 - 2 * readout, 1e-6) ** _TYPICAL_WEIGHT, 1)
    counts: Evidence = _Depolarised(
        intended, data.counts.marginals(probe.samples), kept, readout, rng
    )
    noiseless = GivenStates().values(fitted.kind, intended)
    found = _compare(probe, rmse, partial(replace, data, counts=counts), noiseless, intended)
    return replace(found, expected=replace(found.expected, noise=None))


def _compare(
    probe: Probe,
    rmse: float,
    draw: Callable[[], Measurements],
    noiseless: Floats,
    intended: Array | None,
) -> Comparison:
    """`draw` gives new counts of the probe's samples, numbered from 0."""

    def figures(error: float, kernels: list[TrainingKernel]) -> Figures:
        noises = [each.fitted.estimator.removed_noise for each in kernels]
        infidelities = [] if intended is None else [each.infidelity(intended) for each in kernels]
        return Figures(error, _mean(noises), _mean(infidelities))

    trials = [probe.estimate(draw(), np.arange(len(noiseless))) for _ in range(probe.repeats)]
    expected = figures(probe.error(trials, noiseless), trials)
    return Comparison(figures(rmse, [probe.kernel]), expected, probe.scatter)


def _mean(values: list[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return float(np.mean(known)) if known else None


@dataclass(frozen=True)
class _Depolarised:
    """`Evidence` from state vectors, of which a share is `kept`, with the shots of `like`."""

    vectors: Array
    like: Marginals
    kept: float
    readout: float
    rng: np.random.Generator

    def histograms(self, samples: Ints) -> Histograms:
        shots, qubits = self.like.shots[samples], self.like.ones.shape[2]
        sample, basis = np.nonzero(shots)
        amplitudes = self.vectors[samples[sample]]
        for qubit, axes in enumerate(axes_of(self.like.bases)[basis].T):
            amplitudes = BRAS[axes, None] @ amplitudes.reshape(len(sample), 2**qubit, 2, -1)
        chances = self.kept * np.abs(amplitudes) ** 2 + (1 - self.kept) * 0.5**qubits
        for qubit in range(qubits):
            chances = chances.reshape(len(sample), 2**qubit, 2, -1)
            chances = (1 - self.readout) * chances + self.readout * chances[:, :, ::-1]
        chances = chances.reshape(len(sample), -1)
        chances /= chances.sum(axis=1, keepdims=True)
        counts = self.rng.multinomial(shots[sample, basis].astype(np.int64), chances)
        cell, outcome = np.nonzero(counts)
        bits = (outcome[:, None] >> np.arange(qubits)[::-1] & 1).astype(np.uint8)
        seen = counts[cell, outcome].astype(float)
        return Histograms(len(samples), self.like.bases, sample[cell], basis[cell], bits, seen)

    def marginals(self, samples: Ints) -> Marginals:
        return self.histograms(samples).marginals()

    def readout_errors(self, samples: Ints) -> Floats:
        return np.full(len(samples), self.readout)

    def pairs(self, rows: Ints, columns: Ints) -> PairCounts:
        shape = (len(rows), len(columns))
        return PairCounts(np.full(shape, np.nan), np.zeros(shape))  # No pair is measured.
