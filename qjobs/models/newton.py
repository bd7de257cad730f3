"""The support vector problem by Newton's method, whose time hardly depends on C.

libsvm moves two rows at a time, which takes ever more steps as C and the rows grow, and most of all
on a kernel of low rank. This is the augmented Lagrangian method. Each round smooths the corners of
the loss around the last round's coefficients, more sharply than before, and minimises that. A step
solves only for the rows that lie in a corner, and those soon are few.

Both tasks are one problem, for a kernel K and a coefficient β for each row:

    maximise  targets · β − ε ‖β‖₁ − βᵀ K β / 2,  where  lowest ≤ β ≤ highest  and  Σ β = 0.

Classes have targets of ±1, ε = 0, and a β between 0 and ±C.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve

from qjobs.arrays import Floats, Ints
from qjobs.kernels.eigen import row_blocks

# These only affect speed, and were chosen by trial. The first corners are a tenth of a target wide.
FIRST_STIFFNESS, SHARPENING = 10.0, 5.0
FLAT_ENOUGH = 0.1  # A line search ends when this share of its first slope is left.
SPARSE = 0.2  # Picking out this share of the rows takes as long as reading them all.
MOST_ROUNDS, MOST_STEPS, MOST_PROBES = 12, 200, 50  # Only rounding errors use so many.


class Step(NamedTuple):
    """A change of the weights w and of the intercept.

    Attributes:
        moves: What that adds to each row's output.
        slope, curvature: Of ‖w‖² / 2 along the step.
    """

    change: Floats
    shift: float
    moves: Floats
    slope: float
    curvature: float


class Solution(NamedTuple):
    """`is_optimal` if no row's output is further than the tolerance from what its β implies."""

    beta: Floats
    weights: Floats
    intercept: float
    is_optimal: bool


@dataclass(frozen=True)
class OfRows:
    """Weights of the rows, given the whole kernel."""

    kernel: Floats

    def diagonal(self) -> Floats:
        return self.kernel.diagonal()

    def weights(self, beta: Floats) -> Floats:
        return beta

    def outputs(self, weights: Floats) -> Floats:
        return self.kernel @ weights

    def step(self, weights: Floats, gap: Floats, total: float, corner: Ints, rates: Floats) -> Step:
        """Newton's step.

        Args:
            gap: The weights that β stands for, less `weights`.
            total: Σ β.
            corner, rates: The rows whose β falls as their output rises, and how fast.
        """
        rows, change = self.kernel[corner], gap.copy()
        falls, shift = _falls(rows.take(corner, axis=1), rows @ gap, total, rates)
        change[corner] -= falls
        moves = self.outputs(change)
        return Step(change, shift, moves + shift, float(weights @ moves), float(change @ moves))


@dataclass(frozen=True)
class OfFeatures:
    """As `OfRows`, with weights of the columns of F, where K = F Fᵀ. It is linear in the rows."""

    features: Floats

    def diagonal(self) -> Floats:
        return np.asarray(np.vecdot(self.features, self.features))

    def weights(self, beta: Floats) -> Floats:
        used = np.flatnonzero(beta)
        if len(used) > SPARSE * len(beta):
            return beta @ self.features
        return beta[used] @ self.features[used]

    def outputs(self, weights: Floats) -> Floats:
        return self.features @ weights

    def step(self, weights: Floats, gap: Floats, total: float, corner: Ints, rates: Floats) -> Step:
        if len(corner) <= len(weights):  # Both ways give the same step, from the smaller system.
            rows = self.features[corner]
            falls, shift = _falls(rows @ rows.T, rows @ gap, total, rates)
            change = gap - falls @ rows
        else:
            system = np.diag(np.append(np.ones(len(weights)), 0))
            for block in row_blocks(len(corner), len(weights)):
                rows = np.column_stack([self.features[corner[block]], np.ones(len(rates[block]))])
                rows *= np.sqrt(rates[block, None])
                system += rows.T @ rows
            found = _solve(system, np.append(gap, total))
            change, shift = found[:-1], float(found[-1])
        moves = self.outputs(change) + shift
        return Step(change, shift, moves, float(weights @ change), float(change @ change))


@dataclass(frozen=True)
class Problem:
    """The problem above, but for its kernel. Each array has the shape (rows,)."""

    targets: Floats
    lowest: Floats
    highest: Floats
    epsilon: float

    def solve(
        self, space: OfRows | OfFeatures, beta: Floats, intercept: float, tolerance: float
    ) -> Solution:
        """Go on from this `beta` and `intercept`. Negative eigenvalues may stop it short."""
        weights = wanted = space.weights(beta)
        errors = self.targets - space.outputs(weights) - intercept
        stiffness = FIRST_STIFFNESS * np.maximum(self.highest, -self.lowest)
        stiffness /= np.maximum(space.diagonal(), 1)  # Or an outlier would swamp every system.
        for _ in range(MOST_ROUNDS):
            smoothed, pieces, length = _Smoothed(self, beta, stiffness), np.zeros(0), 0.0
            for _ in range(MOST_STEPS):
                (last, before), (beta, pieces) = (beta, pieces), smoothed.coefficients(errors)
                wanted = wanted + space.weights(beta - last)
                corner = np.flatnonzero(np.abs(pieces) == 1)
                # Each piece of the loss is quadratic, so a whole step within them is exact.
                if length == 1 and np.array_equal(before, pieces) and len(corner):
                    break
                try:
                    step = space.step(
                        weights, wanted - weights, beta.sum(), corner, stiffness[corner]
                    )
                except np.linalg.LinAlgError:
                    return Solution(beta, weights, intercept, is_optimal=False)
                if not (length := smoothed.length(step, errors, beta)):
                    break
                weights, intercept = weights + length * step.change, intercept + length * step.shift
                errors = errors - length * step.moves
            least, most = self._intercepts(beta, space.outputs(wanted))
            # A Σ β that is not 0 matters as much as it would move a row's output.
            if least - most < tolerance and abs(beta.sum()) < tolerance:
                return Solution(beta, wanted, (least + most) / 2, is_optimal=True)
            stiffness = stiffness * SHARPENING
        return Solution(beta, weights, intercept, is_optimal=False)

    def shortfall(self, space: OfFeatures, found: Solution) -> float:
        """The most by which the weights' loss can exceed the least, as a share: the duality gap."""
        errors = self.targets - space.outputs(found.weights) - found.intercept
        below, above = np.maximum([errors - self.epsilon, -errors - self.epsilon], 0)
        loss = found.weights @ found.weights / 2 + self.highest @ below - self.lowest @ above
        least = self.targets @ found.beta - self.epsilon * np.abs(found.beta).sum()
        return float(1 - (least - np.sum(space.weights(found.beta) ** 2) / 2) / loss)

    def _intercepts(self, beta: Floats, outputs: Floats) -> tuple[float, float]:
        """The least and the most under which no β should change. libsvm stops by the same rule."""
        errors = self.targets - outputs
        to_rise = errors - np.where(beta < 0, -self.epsilon, self.epsilon)
        to_fall = errors - np.where(beta > 0, self.epsilon, -self.epsilon)
        least = to_rise.max(where=beta < self.highest, initial=-np.inf)
        return float(least), float(to_fall.min(where=beta > self.lowest, initial=np.inf))


@dataclass(frozen=True)
class _Smoothed:
    """One round's loss. Each row's β follows its error at the rate `stiffness`, from `anchor`."""

    problem: Problem
    anchor: Floats
    stiffness: Floats

    def coefficients(self, errors: Floats) -> tuple[Floats, Floats]:
        """β, and each row's piece of the loss: 0 if flat, ±1 in a corner, ±2 at a bound."""
        problem, pull = self.problem, self.anchor + self.stiffness * errors
        tube = self.stiffness * problem.epsilon
        free = np.maximum(pull - tube, 0) + np.minimum(pull + tube, 0)
        beta = np.minimum(np.maximum(free, problem.lowest), problem.highest)
        return beta, np.sign(beta) * (1 + (beta != free))

    def length(self, step: Step, errors: Floats, beta: Floats) -> float:
        """The share of a step that about minimises the loss; 0 if it does not lower it."""

        def slope(length: float) -> float:
            moved = self.coefficients(errors - length * step.moves)[0]
            return float(step.slope + length * step.curvature - moved @ step.moves)

        falling = float(step.slope - beta @ step.moves)
        if falling >= 0:
            return 0.0
        short, long, length, flat = 0.0, 1.0, 1.0, -FLAT_ENOUGH * falling
        if (rising := slope(length)) < flat:
            return length
        for _ in range(MOST_PROBES):
            # Where a straight line would cross zero, but never so near an end as to gain nothing.
            length = short + (long - short) * min(max(falling / (falling - rising), 0.1), 0.9)
            if abs(found := slope(length)) < flat:
                break
            if found < 0:
                short, falling = length, found
            else:
                long, rising = length, found
        return length


def _falls(kernel: Floats, moves: Floats, total: float, rates: Floats) -> tuple[Floats, float]:
    """How far a step lowers the corner rows' β, which takes up their `total`, and its shift.

    Args:
        kernel: Among those rows. It is overwritten.
        moves: Of their outputs, if no β fell.
    """
    if not len(rates):  # The loss is a straight line in the intercept, until a row meets a corner.
        return rates, float(np.sign(total))
    kernel.flat[:: len(kernel) + 1] += 1 / rates
    unshifted, by_shift = _solve(kernel, np.column_stack([moves, np.ones(len(moves))])).T
    shift = float((total - unshifted.sum()) / by_shift.sum())
    return unshifted + shift * by_shift, shift


def _solve(system: Floats, right: Floats) -> Floats:
    lower = np.linalg.cholesky(system)  # SciPy's would keep other threads waiting.
    return np.asarray(cho_solve((lower.T, False), right, check_finite=False))
