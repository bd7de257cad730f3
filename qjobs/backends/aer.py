"""The `aer` backend: every circuit is really run, on Qiskit Aer."""

import numpy as np

from qjobs.arrays import Array, Ints
from qjobs.backends.simulated import Experiment, Sampler, listed_outcomes, single_shots
from qjobs.orders.batches import Batch
from qjobs.simulate.aer import AerRunner
from qjobs.simulate.engine import require_listable


class AerSampler(Sampler):
    def __init__(self, experiment: Experiment) -> None:
        super().__init__(experiment)
        self._runner = AerRunner(experiment.feature_map, experiment.noise)
        if experiment.exact:
            self._runner.exact_method()
        if experiment.exact and experiment.plan.bases:
            require_listable(experiment.feature_map.qubits)

    def zeros(self, batch: Batch, rng: np.random.Generator) -> Array:
        angles = self.experiment.angles
        shots = None if self.experiment.exact else batch.shots
        return self._runner.pair_zeros(angles[batch.first], angles[batch.second], shots, _seed(rng))

    def outcomes(
        self, samples: Ints, basis: str, shots: int, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        angles = self.experiment.angles[samples]
        if self.experiment.exact:
            return listed_outcomes(self._runner.distribution(angles, basis))
        return single_shots(self._runner.sample(angles, basis, shots, _seed(rng)))


def _seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**31))
