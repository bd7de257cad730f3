"""One training of a run's angles and weights, which can be repeated on other rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from qjobs.arrays import Floats
from qjobs.circuits import FeatureMap
from qjobs.circuits.weights import FIRST_WEIGHT
from qjobs.data.learned import LearnedEncoding, Trained
from qjobs.encoding.inputs import ignores_length
from qjobs.encoding.learner import DEFAULT_ERROR, learn_encoding
from qjobs.encoding.losses import LOSSES
from qjobs.encoding.sampling import some_rows, training_rows
from qjobs.encoding.targets import target_columns
from qjobs.encoding.training import Objective, least_noise
from qjobs.encoding.weights import WeightFunction, train_weights
from qjobs.errors import InputError
from qjobs.kernels import kernel_kind
from qjobs.machine import reuse_freed_memory
from qjobs.threads import one_blas_thread

# Rows kept for cross-validation. Five trainings on so many take about a second.
KEPT_ROWS = 300


@dataclass(frozen=True)
class Trainer:
    """How to train. All but the feature map is stored as `Trained.settings`.

    Attributes:
        kernel, loss, error, seed: As for `learn_encoding`.
        bandwidth: A factor on the learnt angles.
        ordered: Whether the rows are in time order.
        places: Which of the map's inputs are weights, ascending.
        learns_angles: Otherwise the rows are the map's other inputs already.
    """

    feature_map: FeatureMap
    kernel: str = "fidelity"
    loss: str = "likelihood"
    error: float = DEFAULT_ERROR
    seed: int = 0
    bandwidth: float = 1.0
    ordered: bool = False
    places: Sequence[int] = ()
    learns_angles: bool = True

    def __call__(self, matrix: Floats, targets: Floats, task: str) -> Trained:
        """Train on rows of shape (rows, columns), with class indices or real targets."""
        reuse_freed_memory()
        # One thread is faster on these small matrices, and gives the same digits on any count.
        with one_blas_thread():
            encoding, held = self._train(matrix, targets, task)
        kept = some_rows(targets, task, KEPT_ROWS, ordered=self.ordered, seed=self.seed)
        settings = {name: value for name, value in vars(self).items() if name != "feature_map"}
        places, weights = np.array(list(held), np.int64), np.array(list(held.values()), float)
        return Trained(encoding, places, weights, settings, matrix[kept], targets[kept])

    def _train(
        self, matrix: Floats, targets: Floats, task: str
    ) -> tuple[LearnedEncoding | None, dict[int, float]]:
        """The encoding, and the inputs that are the same in every row, by their place."""
        if not self.learns_angles:
            return None, self._weights(matrix, targets, task)
        held = dict.fromkeys(self.places, FIRST_WEIGHT)
        if held:
            # The angles are learnt again afterwards, since their limits depend on the weights.
            angles = self._encoding(matrix, targets, task, held).apply(matrix)
            held = self._weights(angles, targets, task)
        elif ignores_length(self.feature_map):
            # Angles lie about zero, where such a map cannot tell x from −x or from 2x.
            held = {0: 1.0}
        return self._encoding(matrix, targets, task, held), held

    def _encoding(
        self, matrix: Floats, targets: Floats, task: str, held: dict[int, float]
    ) -> LearnedEncoding:
        encoding = learn_encoding(
            matrix,
            targets,
            task,
            self.feature_map.bound(held),
            kernel=self.kernel,
            loss=self.loss,
            error=self.error,
            seed=self.seed,
        )
        return replace(encoding, units=encoding.units * self.bandwidth)

    def _weights(self, angles: Floats, targets: Floats, task: str) -> dict[int, float]:
        rows, too_large = training_rows(self.feature_map, targets, task, self.seed)
        if too_large:
            raise InputError(
                "The circuit is too large for its weights to be trained. Use fewer qubits or "
                "gates, or give the weights values yourself and leave out --weights."
            )
        if np.ptp(targets[rows]) == 0:  # Any weights suit such a target.
            return dict.fromkeys(self.places, FIRST_WEIGHT)
        kernel, coded = kernel_kind(self.kernel).of_states, target_columns(targets[rows], task)
        objective = Objective(self.feature_map, kernel, LOSSES[self.loss], coded)
        function = WeightFunction(angles[rows], np.array(self.places))
        weights = train_weights(objective, function, least_noise(self.error), self.seed)
        return dict(zip(self.places, weights.tolist(), strict=True))
