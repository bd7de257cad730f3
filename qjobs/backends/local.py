"""The `local` backend: exact probabilities from one evolution a sample, then random draws."""

import numpy as np

from qjobs.arrays import Array, Ints
from qjobs.backends.simulated import Experiment, Sampler, listed_outcomes, single_shots
from qjobs.orders.batches import Batch
from qjobs.simulate import Simulator
from qjobs.simulate.engine import require_listable
from qjobs.strategies import strategy_named

# Up to this many outcomes, one multinomial draw over them all replaces drawing each shot.
MOST_LISTED_OUTCOMES = 256


class LocalSampler(Sampler):
    def __init__(self, experiment: Experiment) -> None:
        super().__init__(experiment)
        self._simulator = Simulator(experiment.feature_map, experiment.noise, experiment.angles)
        self._keeps_outcomes = strategy_named(experiment.plan.strategy).keeps_outcomes
        if experiment.exact and self._keeps_outcomes:
            require_listable(experiment.feature_map.qubits)

    def zeros(self, batch: Batch, rng: np.random.Generator) -> Array:
        (rows, row), (columns, column) = _distinct(batch.first), _distinct(batch.second)
        needed = None
        if self._simulator.uses_all_cores:  # Only then is skipping entries worth a mask.
            needed = np.zeros((len(rows), len(columns)), bool)
            needed[row, column] = True
        chances = self._simulator.pairs(rows, columns, needed)[row, column]
        return chances if self.experiment.exact else rng.binomial(batch.shots, chances)

    def outcomes(
        self, samples: Ints, basis: str, shots: int, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        if self.experiment.exact and not self._keeps_outcomes:
            # One "outcome" that holds each qubit's mean works at any width.
            return single_shots(self._simulator.marginals(samples, basis)[:, None, :])
        if self.experiment.exact:
            return listed_outcomes(self._simulator.distribution(samples, basis))
        if 2 ** len(basis) <= min(shots, MOST_LISTED_OUTCOMES):
            chances = self._simulator.distribution(samples, basis)
            return listed_outcomes(rng.multinomial(shots, chances / chances.sum(1, keepdims=True)))
        return single_shots(self._simulator.sample(samples, basis, shots, rng))


def _distinct(ids: Ints) -> tuple[Ints, Ints]:
    """`np.unique(ids, return_inverse=True)` for ids from one tile, without the sort."""
    lowest = ids.min()
    offsets = ids - lowest
    present = np.bincount(offsets) > 0
    return np.flatnonzero(present) + lowest, (np.cumsum(present) - 1)[offsets]
