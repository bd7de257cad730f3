"""From a classifier's margins to probabilities, by temperature scaling (Guo et al., 2017)."""

from dataclasses import dataclass

import numpy as np

from qjobs.arrays import Floats, Ints


@dataclass(frozen=True)
class Calibration:
    """A softmax of `sharpness` times the margins plus `offsets`, which has one for each class.

    Attributes:
        classes: The class indices that the training rows hold, ascending.
    """

    classes: Ints
    sharpness: float
    offsets: Floats

    def probabilities(self, margins: Floats) -> Floats:
        """Shape (rows, highest class + 1), from margins of shape (rows, classes)."""
        logits = self.sharpness * margins + self.offsets
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        found = np.zeros((len(margins), self.classes[-1] + 1))
        found[:, self.classes] = odds / odds.sum(axis=1, keepdims=True)
        return found
