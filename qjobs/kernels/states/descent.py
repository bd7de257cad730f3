"""L-BFGS on many small problems at once.

SciPy takes one problem at a time, and its overhead for each is many times the arithmetic. Here
the problems step together, but each has its own history, step length and moment to stop, so its
answer does not depend on the others.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from qjobs.arrays import Floats, Ints

# (points (n, size), which problem each belongs to (n,)) -> (values (n,), gradients (n, size))
Loss: TypeAlias = Callable[[Floats, Ints], tuple[Floats, Floats]]

_SUFFICIENT_DECREASE = 1e-4  # The customary constant of Armijo's condition.
# The rest were chosen by trial.
_MEMORY = 8  # Steps remembered; SciPy's default is 10.
_MOST_STEPS = 1_000
_FIRST_STEP = 0.2  # Its greatest length, beside states of length 1.
_LONGER, _SHORTER = 2, 0.25  # What scales the next step, after a success and after a failure.


def minimise(loss: Loss, start: Floats, tolerance: Floats) -> tuple[Floats, Floats]:
    """Descend from each row of `start` until a step's expected gain is under its `tolerance`.

    Returns:
        The points reached, shape (n, size), and the loss at each.
    """
    points = start.copy()
    live = np.arange(len(points))
    values, gradient = loss(points, live)
    scale = _FIRST_STEP / np.sqrt(1 + np.vecdot(gradient, gradient))
    length = np.ones(len(points))
    history: list[tuple[Floats, Floats, Floats]] = []
    for _ in range(_MOST_STEPS):
        move = -length[:, None] * _newton_step(gradient, history, scale)
        promise = -np.vecdot(move, gradient)
        going = promise > tolerance[live]
        if not going.all():
            live, gradient, scale, length, move, promise = (
                array[going] for array in (live, gradient, scale, length, move, promise)
            )
            history = [(moved[going], turned[going], rho[going]) for moved, turned, rho in history]
            if not len(live):
                break
        new_values, new_gradient = loss(points[live] + move, live)
        is_better = new_values < values[live] - _SUFFICIENT_DECREASE * promise
        turn = new_gradient - gradient
        curvature = np.vecdot(move, turn)
        is_convex = is_better & (curvature > 0)
        rho = np.divide(1, curvature, out=np.zeros(len(live)), where=is_convex)
        history = [*history[1 - _MEMORY :], (move, turn, rho)]
        np.divide(curvature, np.vecdot(turn, turn), out=scale, where=is_convex)
        length = np.where(is_convex, 1, length * np.where(is_better, _LONGER, _SHORTER))
        points[live[is_better]] += move[is_better]
        values[live[is_better]] = new_values[is_better]
        gradient[is_better] = new_gradient[is_better]
    return points, values


def _newton_step(
    gradient: Floats, history: list[tuple[Floats, Floats, Floats]], scale: Floats
) -> Floats:
    """Apply the inverse Hessian that the history implies: Nocedal's two-loop recursion."""
    step = gradient.copy()
    weights = []
    for move, turn, rho in reversed(history):
        weights.append(rho * np.vecdot(move, step))
        step -= weights[-1][:, None] * turn
    step *= scale[:, None]
    for move, turn, rho in history:
        step += (weights.pop() - rho * np.vecdot(turn, step))[:, None] * move
    return step
