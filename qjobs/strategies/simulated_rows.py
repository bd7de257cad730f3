"""What an estimator needs in order to say what it would give for rows that are not measured.

A model learnt from measured values, which noise has shrunk and a repair has partly restored. Exact
overlaps are on another scale, so each estimator imitates its own path instead. A device's true
noise is unknown, but the training samples were both measured and simulated, and a line through
those corrects the rest. Such rows serve predictions alone, and never enter a stored kernel.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np

from qjobs.arrays import Floats, Ints
from qjobs.kernels.kind import ExactStates

# From angles (rows, features) to values (rows, columns). It can be pickled.
SimulatedRows: TypeAlias = Callable[[Floats], Floats]

COMPARED_SAMPLES = 300  # Their 45,000 pairs settle a line, and take no time.
# How far a slope or an offset is expected to be off, so that a few noisy values cannot tilt it.
LIKELY_CORRECTION = 0.2


@dataclass(frozen=True)
class Simulation:
    """The training samples on a simulator.

    Attributes:
        angles: Of the training samples, shape (train, features).
        shots: Of each cell of a new row; infinite if exact.
    """

    states: ExactStates
    angles: Floats
    shots: float

    def compared(self) -> Ints:
        """The places of the training samples whose measured and simulated values are compared."""
        return np.arange(0, len(self.angles), -(-len(self.angles) // COMPARED_SAMPLES))


@dataclass(frozen=True)
class Line:
    """From simulated values to the mean of measured ones."""

    slope: float
    offset: float

    @classmethod
    def through(cls, simulated: Floats, measured: Floats) -> Self:
        """Ridge regression towards no change. Both are flat, and NaN is unmeasured."""
        known = ~np.isnan(measured)
        design = np.column_stack([simulated[known], np.ones(known.sum())])
        gaps = (measured - simulated)[known]
        scatter = gaps @ gaps / max(len(gaps), 1)
        normal = design.T @ design + np.eye(2) * scatter / LIKELY_CORRECTION**2
        tilt, offset = np.linalg.lstsq(normal, design.T @ gaps)[0]
        return cls(1 + float(tilt), float(offset))

    def chances(self, simulated: Floats) -> Floats:
        """Correct probabilities, in place."""
        simulated *= self.slope
        simulated += self.offset
        return np.clip(simulated, 0, 1, out=simulated)
