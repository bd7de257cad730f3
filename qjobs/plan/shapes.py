"""Turning a strategy, a size and a number of shots into a `Plan`."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from qjobs.arrays import Floats, Ints
from qjobs.circuits import FeatureMap
from qjobs.errors import InputError
from qjobs.orders.plan import Plan, Strategy
from qjobs.plan.wishes import PlanOptions
from qjobs.strategies.basis_design import design_bases, projected_bases

_DENSE_QUBITS = 10  # The widest state that is fitted amplitude by amplitude.
_CHAIN_QUBITS = range(4, 257)  # Below four, a matrix product state has no fewer parameters.
_CHAIN_BOND = 4
QUICK_BOND = 2  # A larger bond takes seconds a sample to fit, which is too slow to rehearse.
_LANDMARK_POOL = 2_000


@dataclass(frozen=True)
class Shapes:
    """The plans that suit one feature map and one training set.

    Attributes:
        angles: Every distinct sample, shape (samples, features).
        train: The ids of the training samples.
    """

    feature_map: FeatureMap
    angles: Floats
    train: Ints
    wishes: PlanOptions
    seed: int

    @cached_property
    def bonds(self) -> tuple[int, ...] | None:
        """The bonds that `states` fits: empty for a dense state, None if nothing can be fitted."""
        qubits = self.feature_map.qubits
        bonds = self.feature_map.bonds()
        widest = QUICK_BOND if qubits <= _DENSE_QUBITS else _CHAIN_BOND
        if qubits in _CHAIN_QUBITS and max(bonds) <= widest:
            return bonds
        return () if qubits <= _DENSE_QUBITS else None

    def plan(self, strategy: Strategy, size: int, shots: int | None) -> Plan:
        """Build a plan. `size` counts the landmarks or bases, where the strategy has a choice."""
        qubits, wishes = self.feature_map.qubits, self.wishes
        if strategy == "pairs":
            return Plan(strategy, shots, diagonal=wishes.diagonal)
        if strategy == "landmarks":
            landmarks = spread_samples(self.angles, self.train, size, self.seed)
            return Plan(strategy, shots, landmarks=landmarks, diagonal=wishes.diagonal)
        if strategy == "projected":
            return Plan(strategy, shots, bases=projected_bases(qubits))
        if self.bonds is None:
            raise InputError(
                f"The 'states' strategy fits up to {_DENSE_QUBITS} qubits, or a chain of up to "
                f"{_CHAIN_QUBITS[-1]} with bond dimension up to {_CHAIN_BOND}. This map has "
                f"{qubits} qubits and is not such a chain. Use the 'landmarks' strategy."
            )
        bases = design_bases(qubits, size)
        return Plan(strategy, shots, bases=bases, bonds=self.bonds, check_pairs=wishes.check_pairs)


def spread_samples(angles: Floats, among: Ints, count: int, seed: int) -> tuple[int, ...]:
    """Choose up to `count` of the samples `among` that cover them all, in ascending order.

    Each is drawn in proportion to its squared distance from those before it, as k-means++ does,
    and is the best of a few draws. Taking the farthest would spend the landmarks on outliers.
    """
    ids = np.unique(among)
    if count >= len(ids):
        return tuple(ids.tolist())
    rng = np.random.default_rng(seed)
    ids = rng.permutation(ids)[: max(_LANDMARK_POOL, 2 * count)]
    points = angles[ids]
    norms = (points**2).sum(axis=1)
    nearest = np.full(len(ids), 4 * norms.max() + 1)
    chosen = []
    for _ in range(count):
        drawn = rng.choice(len(ids), size=8, p=nearest / nearest.sum())
        distances = norms[drawn, None] + norms - 2 * points[drawn] @ points.T
        after = np.minimum(nearest, distances.clip(1e-12))
        best = after.sum(axis=1).argmin()
        nearest = after[best]
        nearest[drawn[best]] = 0
        chosen.append(int(ids[drawn[best]]))
    return tuple(sorted(chosen))
