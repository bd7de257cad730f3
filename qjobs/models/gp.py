"""A Gaussian process with covariance a (K + I / C), on centred targets or one-hot classes.

Its mean is kernel ridge, and the amplitude a takes its likeliest value (Rasmussen and Williams,
Gaussian Processes for Machine Learning, sections 2.2 and 6.5). A measured kernel may have negative
eigenvalues, which no covariance has. Those directions hold only noise, so they are left out.
"""

from dataclasses import dataclass

import numpy as np

from qjobs.arrays import Array, Floats
from qjobs.models.factor import Factor, Kernel
from qjobs.models.kind import ModelKind
from qjobs.models.machines import DualMachine, Machine
from qjobs.models.ridge import centred_columns, spectrum_of
from qjobs.models.tuning import C_GRID, Grid, Settings, Solver

# Bounds the size of a saved model. Leaving out weaker directions can only widen an interval.
MOST_DIRECTIONS = 1_000


@dataclass(frozen=True, kw_only=True)
class Posterior(DualMachine):
    """The mean's weights, and what the variance needs.

    Attributes:
        whitener: W, with W Wᵀ the inverse of K + I / C; shape (support, directions).
        prior: A row's kernel entry with itself.
        noise: 1 / C.
    """

    whitener: Floats
    prior: float
    noise: float
    amplitude: float

    def deviations(self, kernel: Floats) -> Floats:
        explained = np.sum((kernel @ self.whitener) ** 2, axis=1)
        # Noise in a row's entries can seem to explain more than all of its variance.
        unexplained = np.maximum(self.prior - explained, 0)
        return np.asarray(np.sqrt(self.amplitude * (unexplained + self.noise)))


class GaussianProcess(ModelKind):
    machine = Posterior
    takes_factor = True

    def title(self, task: str) -> str:
        return "Gaussian process"

    def grid(self, task: str) -> Grid:
        return {"C": C_GRID}

    def fit(self, kernel: Kernel, targets: Array, settings: Settings) -> Machine:
        return self.fold_solver({}, kernel, targets)(settings)

    def fold_solver(self, grid: Grid, kernel: Kernel, targets: Array) -> Solver:
        weights = self.row_weights(targets)
        centred, means, classes = centred_columns(targets, weights)
        support, values, vectors, rotated = spectrum_of(kernel, weights, centred)
        kept = np.flatnonzero(values > 0)
        strongest = kept[:0] if classes.size else kept[-MOST_DIRECTIONS:]
        vectors, leading = vectors[:, kept], vectors[:, strongest]
        if isinstance(kernel, Factor):  # What its directions leave of the targets is all noise.
            prior, rest = kernel.diagonal, max(np.sum(weights @ centred**2) - np.sum(rotated**2), 0)
        else:
            prior, rest = kernel.diagonal().mean(), 0

        def solve(settings: Settings) -> Posterior:
            variances = np.maximum(values, 0) + 1 / settings["C"]
            shrunk = rotated / variances[:, None]
            return Posterior(
                support,
                vectors @ shrunk[kept],
                means,
                classes,
                whitener=leading / np.sqrt(variances[strongest]),
                prior=float(prior),
                noise=1 / settings["C"],
                amplitude=float(np.sum(rotated * shrunk) + rest * settings["C"]) / centred.size,
            )

        return solve
