"""Designed sets of local Pauli bases.

A basis shows a correlation between some qubits only if it measures each of them along the right
axis. Bases drawn at random miss some correlations and repeat others. Here every qubit gets each
axis equally often, and the axes are shuffled among the bases until any two bases agree on as few
groups of qubits as possible, near neighbours counting most. The result is close to an orthogonal
array, for any count.

A few bases cannot tell all states apart, and which ones they confuse depends on which axis is
called X, Y or Z on each qubit. Learned angles favour nearly maximally entangled states, which are
the easiest to confuse. So small designs have their axes renamed to suit such states.
"""

from functools import cache

import numpy as np

from qjobs.arrays import Floats, Ints
from qjobs.errors import InputError
from qjobs.text import counted

_PERIOD = 12  # Qubits this far apart share a column of the design, so any width takes as long.
_DECAY = 0.6  # How much less an agreement matters with each further qubit of distance.
_RESTARTS = 4
# By (qubits, count). Found by the random search of scripts/choose_bases.py.
_CHOSEN = {
    (2, 4): "XZ YX YZ ZY",
    (2, 5): "XY XZ YZ ZX ZY",
    (2, 6): "XY XZ YX YZ ZX ZY",
    (3, 4): "XZY YYX ZXY ZYZ",
    (3, 5): "XZX YXX YYY ZYZ ZZY",
    (3, 6): "XXY XZZ YXX YYY ZYZ ZZX",
    (3, 7): "XXY XYX XZZ YXX YZY ZYZ ZZX",
    (3, 8): "XXZ XZY YXX YYY YZZ ZXY ZYZ ZZX",
    (3, 9): "XXX XYZ XZY YXZ YYY YZX ZXY ZYX ZZZ",
    (3, 10): "XXY XYX XZZ YXX YYZ YZY ZXZ ZYY ZYZ ZZX",
    (4, 5): "XXZX XZXY YXYZ YYXX ZYZY",
    (4, 6): "XXXX XZZY YYYX YZXZ ZXYY ZYZZ",
    (4, 7): "XYYX XZZY YXZZ YYXY YZYZ ZXYY ZZXX",
    (4, 8): "XXYX XYXZ XZZY YXZZ YYYY YZXX ZXXY ZYZX",
    (4, 9): "XXXZ XYYX XZZY YXZX YYXY YZYZ ZXYY ZYZZ ZZXX",
    (4, 10): "XXYX XYXY XZZZ YXZY YYYZ YYZZ YZXX ZXXZ ZYZX ZZYY",
    (4, 11): "XXYX XYXY XYYZ XZZZ YXXZ YYZX YZYY ZXYY ZXZZ ZYZY ZZXX",
}


@cache
def design_bases(qubits: int, count: int) -> tuple[str, ...]:
    """Return `count` distinct bases, always the same ones. Character q is the axis of qubit q.

    >>> design_bases(1, 3)
    ('X', 'Y', 'Z')
    """
    if count > 3**qubits:
        raise InputError(
            f"There are only {3**qubits} Pauli bases on {counted(qubits, 'qubit')}, not {count}. "
            "Ask for fewer bases and more shots."
        )
    if (qubits, count) in _CHOSEN:
        return tuple(_CHOSEN[qubits, count].split())
    return spread_bases(qubits, count)


def spread_bases(qubits: int, count: int) -> tuple[str, ...]:
    """Return `count` distinct bases that differ as much as they can, whatever the states."""
    rng = np.random.default_rng(0)
    width = min(qubits, _PERIOD)
    designs = [_descend(width, count, rng) for _ in range(_RESTARTS)]
    _, best = min(designs, key=lambda design: design[0])
    axes = best[np.arange(qubits) % width]
    return tuple(sorted("".join(basis) for basis in np.array(list("XYZ"))[axes.T]))


def _descend(width: int, count: int, rng: np.random.Generator) -> tuple[float, Ints]:
    """Improve a random design, shape (width, count), qubit by qubit. Return its score too."""
    axes = np.array([rng.permutation((np.arange(count) + q) % 3) for q in range(width)])
    score = 0.0
    for _ in range(4):
        score = sum(_spread_axes(axes[q], _likeness(axes, q)) for q in range(width))
    return score, axes


def _likeness(axes: Ints, qubit: int) -> Floats:
    """The penalty for each two bases, shape (count, count), if they agree on `qubit` too."""
    others = np.delete(np.arange(len(axes)), qubit)
    gaps = np.abs(others - qubit)
    weights = 2 * _DECAY ** np.minimum(gaps, _PERIOD - gaps)
    agree = axes[others, :, None] == axes[others, None, :]
    likeness: Floats = np.prod(1 + weights[:, None, None] * agree, axis=0)
    likeness += 1000 * agree.all(axis=0)  # They would be the same basis.
    np.fill_diagonal(likeness, 0)
    return likeness


def _spread_axes(column: Ints, likeness: Floats) -> float:
    """Swap one qubit's axes between bases, in place, while that helps. Return the penalty left."""
    rows = np.arange(len(column))
    while True:
        penalty = likeness @ np.eye(3)[column]
        move = penalty[:, column] - penalty[rows, column][:, None] - likeness
        change = np.where(column[:, None] == column, 0, move + move.T).round(6)
        first, second = np.unravel_index(change.argmin(), change.shape)
        if change[first, second] >= 0:
            return round(float(penalty[rows, column].sum()), 6)
        column[[first, second]] = column[[second, first]]
