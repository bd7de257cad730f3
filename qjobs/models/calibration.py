"""Honest probabilities and intervals, from what a model said of rows that it had not seen."""

import math
from dataclasses import dataclass

import numpy as np

from qjobs.arrays import Floats, Ints

COVERAGE = 0.95
LEAST_SHARPNESS = 1e-3  # Above zero, so that even useless margins keep their order.


@dataclass(frozen=True)
class Calibration:
    """Temperature scaling (Guo et al., 2017): a softmax of `sharpness` × margins + `offsets`.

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


def calibrate(classes: Ints, margins: Floats, truth: Ints, *, weighted: bool) -> Calibration:
    """The likeliest calibration for held-out `margins`, shape (rows, classes).

    Without offsets the likeliest class is the predicted one. Only a `weighted` model gets them:
    it leans towards its heavy classes on purpose, and its probabilities must not.
    """
    from scipy.optimize import minimize
    from scipy.special import log_softmax

    # Platt's (1999) soft targets: a class of n rows is never more certain than (n + 1) / (n + 2).
    member, size = truth[:, None] == classes, len(classes)
    doubt = 1 / (member @ member.sum(axis=0) + 2)[:, None]
    wanted = np.where(member, 1 - doubt, doubt / (size - 1))
    unit = float(margins.std(axis=1).mean()) or 1.0

    def loss(point: Floats) -> tuple[float, Floats]:
        logs = log_softmax(point[0] * margins / unit + point[1:], axis=1)
        slope = np.exp(logs) - wanted
        gradient = np.append(np.vdot(slope, margins) / unit, slope.sum(axis=0))
        return -float(np.vdot(wanted, logs)), gradient

    bounds = [(LEAST_SHARPNESS, None)] + [(None, None) if weighted else (0, 0)] * size
    best = minimize(loss, np.append(1.0, np.zeros(size)), jac=True, bounds=bounds).x
    return Calibration(classes, float(best[0]) / unit, best[1:])


def interval_reach(errors: Floats | None) -> float:
    """How many deviations either way make a 95% interval, from held-out `errors` in deviations.

    It is their conformal quantile (Lei et al., 2018), which assumes no shape of the errors. With
    too few of them for that, they are taken to be normal.
    """
    from scipy.special import ndtri, stdtrit

    upper = (1 + COVERAGE) / 2
    if errors is None:
        return float(ndtri(upper))
    rank = math.ceil(COVERAGE * (len(errors) + 1))
    if rank > len(errors):
        return float(stdtrit(len(errors), upper) * np.sqrt(np.mean(errors**2)))
    return float(np.sort(np.abs(errors))[rank - 1])
