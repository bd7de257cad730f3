"""A whole model in one file, with its own setting and its own stored machine."""

from dataclasses import dataclass

import numpy as np

from qjobs.models.kind import ModelKind

ENTRY = "tests.toys.model:Neighbours"


@dataclass(frozen=True)
class Vote:
    support: np.ndarray
    targets: np.ndarray
    neighbours: int

    def predict(self, kernel):
        nearest = self.targets[np.argsort(-kernel, axis=1)[:, : self.neighbours]]
        if self.targets.dtype.kind == "f":
            return nearest.mean(axis=1)
        return np.array([np.bincount(row).argmax() for row in nearest], dtype=np.int64)


class Neighbours(ModelKind):
    """The mean, or the commonest class, of the most similar training rows."""

    machine = Vote

    def title(self, task):
        return "nearest neighbours"

    def grid(self, task):
        return {"neighbours": (1, 3, 9)}

    def fit(self, kernel, targets, settings):
        return Vote(np.arange(len(targets)), targets, settings["neighbours"])
