"""Counts drawn in memory for a plan, to be estimated from as a run's would be and thrown away."""

import math
from dataclasses import replace
from enum import Enum
from functools import cached_property

import numpy as np

from qjobs.arrays import Array, Floats, Ints
from qjobs.circuits import FeatureMap
from qjobs.devices import Device
from qjobs.kernels.evidence import Histograms, Marginals, PairCounts
from qjobs.machine import reuse_freed_memory
from qjobs.orders.plan import Plan
from qjobs.plan.exact import SimulatedStates
from qjobs.simulate import Noise, Simulator
from qjobs.strategies import order_for
from qjobs.strategies.strategy import Measurements

LISTED_QUBITS = 10  # Up to here counts are drawn from the list of all outcomes.
MOST_DRAWN_SHOTS = 1_000  # Beyond it they are drawn one by one, so there is a cap.
_MOST_QUBITS = 40
_MOST_WORK = 3e7  # Gates times the numbers in a state: some tens of milliseconds a sample.


class Hardware(Enum):
    """What a simulated device stands for, which decides what an estimator may take as known."""

    NONE = "a free backend, whose diagonal is trusted"
    DEVICE = "a device, whose canary tells the survival"
    LATTICE = "a device whose places' readout is known too, so that marginals undo it"

    @classmethod
    def of(cls, device: Device | None) -> "Hardware":
        if device is None:
            return cls.NONE
        return cls.LATTICE if device.chip else cls.DEVICE


def can_simulate(feature_map: FeatureMap, *, noisy: bool) -> bool:
    """Whether some hundreds of samples take seconds rather than minutes."""
    gates, qubits = len(feature_map.gates), feature_map.qubits
    if qubits > _MOST_QUBITS:
        return False
    is_chain = max(feature_map.bonds(), default=1) <= (4 if noisy else 8) and gates <= 1_000
    return is_chain or gates * (4.0 if noisy else 2.0) ** qubits <= _MOST_WORK


def survival(feature_map: FeatureMap, noise: Noise, passes: int) -> float:
    """The share of shots without any error, after `passes` times the map's gates."""
    channels = (noise.channel(gate.name, gate.qubits) for gate in feature_map.gates)
    gates = math.prod(float(np.trace(channel)) / len(channel) for channel in channels)
    readout = math.prod(float(noise.confusion(q)[0, 0]) for q in range(feature_map.qubits))
    return gates**passes * readout


class SimulatedDevice:
    """Measures the samples `angles` under noise.

    A map whose noisy state is too large to simulate is simulated without noise, and its shots are
    then depolarised as a whole. That is optimistic, since real errors are not so uniform.
    """

    def __init__(
        self, feature_map: FeatureMap, noise: Noise, angles: Floats, hardware: Hardware
    ) -> None:
        reuse_freed_memory()
        uniform = not can_simulate(feature_map, noisy=True)
        self.on_lattice = hardware is Hardware.LATTICE
        self.feature_map, self.readout = feature_map, 0.0 if uniform else noise.readout
        self._paid, self._uniform = hardware is not Hardware.NONE, uniform
        self._survival = 1.0 if noise.noiseless else survival(feature_map, noise, 2)
        self._simulator = Simulator(feature_map, Noise() if uniform else noise, angles, pairs=10**5)
        self._known: dict[tuple[bytes, bytes], Floats] = {}

    def measure(self, plan: Plan, ids: Ints, train: Ints, rng: np.random.Generator) -> Measurements:
        """Measure the ascending samples `ids`, which are numbered from 0 in the result.

        Args:
            train: The places in `ids` of the training samples.
        """
        plan = replace(plan, landmarks=tuple(np.flatnonzero(np.isin(ids, plan.landmarks)).tolist()))
        is_known, angles = self._paid or self._survival == 1, self._simulator.angles[ids]
        ideal = SimulatedStates(self.feature_map)
        return Measurements(
            SimulatedCounts(self, plan, ids, train, rng),
            plan,
            self.feature_map.qubits,
            self.feature_map.features,
            trust_diagonal=not self._paid,
            survival=self._survival if is_known else None,
            noiseless=lambda rows, columns: ideal.overlaps(angles[rows], angles[columns]),
        )

    def zeros(self, rows: Ints, columns: Ints) -> Floats:
        """The chance of all zeros. Remembered, since plans that differ in shots need the same."""
        key = (rows.tobytes(), columns.tobytes())
        if key not in self._known:
            self._known[key] = self._depolarised(self._simulator.pairs(rows, columns), passes=2)
        return self._known[key]

    def histograms(self, ids: Ints, plan: Plan, rng: np.random.Generator) -> Histograms:
        qubits, shots = self.feature_map.qubits, drawn_shots(plan, self.feature_map.qubits)
        if qubits <= LISTED_QUBITS:
            chances = np.stack([self._simulator.distribution(ids, b) for b in plan.bases], axis=1)
            chances = self._depolarised(chances / chances.sum(axis=2, keepdims=True), passes=1)
            counts = rng.multinomial(shots, chances)
            sample, basis, outcome = np.nonzero(counts)
            bits: Array = (outcome[:, None] >> np.arange(qubits)[::-1] & 1).astype(np.uint8)
            count = counts[sample, basis, outcome].astype(float)
        else:
            bits = np.stack([self._simulator.sample(ids, b, shots, rng) for b in plan.bases], 1)
            sample, basis, _ = np.indices(bits.shape[:3]).reshape(3, -1)
            bits, count = bits.reshape(-1, qubits), np.ones(len(sample))
            is_lost = rng.random(len(bits)) > self._kept(passes=1)
            bits[is_lost] = rng.integers(2, size=(is_lost.sum(), qubits))
        return Histograms(len(ids), plan.bases, sample, basis, bits, count)

    def _kept(self, passes: int) -> float:
        return float(self._survival ** (passes / 2)) if self._uniform else 1.0

    def _depolarised(self, chances: Floats, passes: int) -> Floats:
        kept = self._kept(passes)
        return kept * chances + (1 - kept) * 0.5**self.feature_map.qubits


def drawn_shots(plan: Plan, qubits: int) -> int:
    """The shots that are really drawn for each cell of a sampled plan."""
    assert plan.shots is not None
    return (
        min(plan.shots, MOST_DRAWN_SHOTS) if plan.bases and qubits > LISTED_QUBITS else plan.shots
    )


class SimulatedCounts:
    """`Evidence` for the cells that a plan orders. Sample k is the device's sample `ids[k]`."""

    def __init__(
        self, device: SimulatedDevice, plan: Plan, ids: Ints, train: Ints, rng: np.random.Generator
    ) -> None:
        self._device, self._plan, self._ids, self._train, self._rng = device, plan, ids, train, rng

    def pairs(self, rows: Ints, columns: Ints) -> PairCounts:
        values = self._pair_values[np.ix_(rows, columns)]
        return PairCounts(values, np.where(np.isnan(values), 0.0, self._plan.shots or 0))

    def histograms(self, samples: Ints) -> Histograms:
        # Drawn afresh, which is sound because an estimator asks once for each sample.
        return self._device.histograms(self._ids[samples], self._plan, self._rng)

    def marginals(self, samples: Ints) -> Marginals:
        found = self.histograms(samples).marginals()
        if not self._device.on_lattice:
            return found
        return replace(found, misreads=np.full((*found.ones.shape, 2), self._device.readout))

    def readout_errors(self, samples: Ints) -> Floats:
        return np.full(len(samples), self._device.readout)

    @cached_property
    def _pair_values(self) -> Floats:
        everyone = np.arange(len(self._ids))
        order = order_for(self._plan, self._plan.shots, everyone, self._train)
        chances = np.full((len(everyone), len(everyone)), np.nan)
        block = self._device.zeros(self._ids[order.rows], self._ids[order.columns])
        chances[np.ix_(order.columns, order.rows)] = block.T
        chances[np.ix_(order.rows, order.columns)] = block
        first, second = np.nonzero(order.covers(everyone[:, None], everyone))
        values = np.full_like(chances, np.nan)
        zeros = self._rng.binomial(order.shots, chances[first, second])
        values[first, second] = values[second, first] = zeros / order.shots
        return values
