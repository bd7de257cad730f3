"""Targets as the real columns that a loss compares a kernel with."""

import numpy as np
from scipy.linalg import helmert

from qjobs.arrays import Floats
from qjobs.models.scaling import default_power

# Above this skewness, the usual mark of "highly skewed", a target that is never negative is taken
# by its square root, so that its few large values do not decide the angles alone.
_SKEWED = 1.0


def target_columns(targets: Floats, task: str) -> Floats:
    """Centred columns: a standardised real target, or the k − 1 independent ones of k classes."""
    if task == "classify":
        member = targets[:, None] == np.unique(targets)
        return np.asarray((member - member.mean(axis=0)) @ helmert(member.shape[1]).T)
    if power := default_power(targets, _SKEWED):
        targets = targets**power
    spread = targets.std() if np.ptp(targets) > 0 else 1.0
    return np.asarray((targets - targets.mean()) / spread)[:, None]
