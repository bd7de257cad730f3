"""One training of a run's angles, which can be repeated on other rows."""

from dataclasses import dataclass, replace

import numpy as np

from qjobs.arrays import Floats
from qjobs.circuits import FeatureMap
from qjobs.data.learned import Trained
from qjobs.encoding.learner import DEFAULT_ERROR, learn_encoding
from qjobs.models.folds import tuning_rows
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
    """

    feature_map: FeatureMap
    kernel: str = "fidelity"
    loss: str = "likelihood"
    error: float = DEFAULT_ERROR
    seed: int = 0
    bandwidth: float = 1.0
    ordered: bool = False

    def __call__(self, matrix: Floats, targets: Floats, task: str) -> Trained:
        """Train on rows of shape (rows, columns), with class indices or real targets."""
        # One thread is faster on these small matrices, and gives the same digits on any count.
        with one_blas_thread():
            encoding = learn_encoding(
                matrix,
                targets,
                task,
                self.feature_map,
                kernel=self.kernel,
                loss=self.loss,
                error=self.error,
                seed=self.seed,
            )
        encoding = replace(encoding, units=encoding.units * self.bandwidth)
        strata = targets.astype(np.int64) if task == "classify" else targets
        kept = tuning_rows(strata, KEPT_ROWS, ordered=self.ordered, seed=self.seed)
        settings = {name: value for name, value in vars(self).items() if name != "feature_map"}
        return Trained(encoding, np.arange(0), np.zeros(0), settings, matrix[kept], targets[kept])
