"""What the canary of a placed run says about each qubit and place of a lattice.

Published calibrations flatter, so a whole chip that is a few times worse is no reason to stop: the
fit is told the measured readout, and more shots make up the rest. A qubit or a place is bad when it
falls much further short of its published figures than the others do.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np

from qjobs.arrays import Array, Bools, Floats, Ints
from qjobs.devices import Chip, edge
from qjobs.orders.controls import CONTROL, HAZARD_LIMIT, ONES, PROBES, SIGNIFICANCE, ZEROS, Canary

BAD_RATIO = 2.0  # Times what is typical. A day's drift stays under it.
# A chip is hopeless if its median place has this many times the published hazard, which is beyond
# the two or three times of public reports, and also gets fewer than this share of controls right.
HOPELESS_RATIO, HOPELESS_RIGHT = 4.0, 0.5
WORST_ERROR = 0.45  # Of a readout or an edge. Just short of a coin toss, which cannot be undone.
# Of the 15 Pauli errors after a CZ about 13 spoil a control, and so do 2 or 3 of the 3 after a
# turn. In the hazard, that is this many times an edge's and a qubit's published error.
_EDGE_WEIGHT, _QUBIT_WEIGHT = 2 * 1.1, 3 * 1.3  # Two CZ gates an edge, and three turns a qubit.


def published_misreads(chip: Chip, label: int) -> Floats:
    """The chances that a qubit's 0 and its 1 are misread, by calibration."""
    qubit = chip.qubits.get(label)
    if qubit is None or qubit.readout_fidelity is None:
        return np.full(2, WORST_ERROR)
    return np.array([qubit.misread_zero, qubit.misread_one])


@dataclass(frozen=True)
class PlaceCanary(Canary):
    """What the controls read, with a slot for each place that they ran on.

    Attributes:
        places: The labels along each place's chain, shape (places, qubits).
        is_spare: Whether each place was measured only in case another is bad.
        misreads: By label, the measured chances that 0 and that 1 are misread.
        readings: By label, the shots behind the two together.
        chip: The calibration that was published at the time.
    """

    places: Ints
    is_spare: Bools
    misreads: Mapping[int, Floats]
    readings: Mapping[int, float]
    chip: Chip

    @classmethod
    def of(cls, cells: Array, labels: Array, zeros: Array, ones: Array, chip: Chip) -> Self:
        """From the arrays that the canary's parts store, joined."""
        probe, shots, labels = cells[1] % len(PROBES), cells[2].astype(float), labels.astype(int)
        wrong, taken = np.zeros((2, labels.max() + 1, 2))
        for bit, (kind, flipped) in enumerate([(ZEROS, ones), (ONES, shots[:, None] - ones)]):
            own = probe == kind
            np.add.at(wrong[:, bit], labels[own], flipped[own])
            np.add.at(taken[:, bit], labels[own], shots[own, None])
        # A circuit that was sent again after a recalibration may have run on other qubits.
        read = np.flatnonzero(taken.all(axis=1)).tolist()
        misreads = {label: wrong[label] / taken[label] for label in read}
        own = probe == CONTROL
        places, place = np.unique(labels[own], axis=0, return_inverse=True)
        right, total = (np.bincount(place, each[own]).astype(float) for each in (zeros, shots))
        is_spare = np.bincount(place, cells[1][own] == CONTROL) == 0
        expected = float(np.average(1 - np.exp(-_published_hazards(chip, places)), weights=total))
        readings = {label: float(taken[label].sum()) for label in read}
        return cls(right, total, expected, places, is_spare, misreads, readings, chip)

    @cached_property
    def bad_qubits(self) -> list[int]:
        """The labels whose readout is bad."""
        labels = list(self.misreads)
        found = np.array([self.misreads[label].mean() for label in labels])
        published = np.array([published_misreads(self.chip, label).mean() for label in labels])
        noise = np.sqrt(found * (1 - found) / [self.readings[label] for label in labels])
        return [labels[at] for at in np.flatnonzero(_excess(found, published, noise))]

    @property
    def bad_slots(self) -> list[int]:
        has_bad_qubit = np.isin(self.places, self.bad_qubits).any(axis=1)
        return np.flatnonzero(has_bad_qubit | (self._gate_excess > 0)).tolist()

    @property
    def times_worse(self) -> float:
        """The median place's hazard, over what its calibration predicts."""
        ratios = self._hazards / _published_hazards(self.chip, self.places)
        return float(np.median(ratios[~self.is_spare]))

    @property
    def passed(self) -> bool:
        is_usable = np.median(self._rates()[~self.is_spare]) >= HOPELESS_RIGHT
        return bool(is_usable) or self.times_worse <= HOPELESS_RATIO

    @property
    def is_worse(self) -> bool:
        return self.times_worse > HAZARD_LIMIT

    def evidence(self) -> str:
        text = self._overall()
        text += f" A typical place has {self.times_worse:.1f} times its published errors."
        if bad := self.bad_slots:
            names = ("-".join(map(str, self.places[at])) for at in bad)
            text += f" Bad places: {', '.join(names)}."
        return text

    def survival(self, gate_ratio: float) -> float:
        hazards = self._hazards + (gate_ratio - 1) * self._gate_hazards
        return min(math.exp(-np.median(hazards[~self.is_spare])), 1.0)

    def corrected(self, chip: Chip) -> Chip:
        """A calibration with the bad qubits and places as they were found, to place blocks by."""
        qubits, edges = dict(chip.qubits), dict(chip.edges)
        for label in self.bad_qubits:
            if label in qubits and qubits[label].usable:
                zero, one = self.misreads[label].clip(max=WORST_ERROR).tolist()
                qubits[label] = qubits[label]._replace(misread_zero=zero, misread_one=one)
        # Any edge of a place may be the one at fault, so each is charged with all of the excess.
        for pair, excess in self._bad_edges().items():
            if (fidelity := edges.get(pair)) is not None:
                edges[pair] = max(fidelity - excess / _EDGE_WEIGHT, 1 - WORST_ERROR)
        return replace(chip, qubits=qubits, edges=edges)

    def faults(self, chain: list[int]) -> bool:
        """Whether a chain of labels has a bad qubit, or an edge of a place with bad gates."""
        has_bad_edge = any(edge(*pair) in self._bad_edges() for pair in pairwise(chain))
        return has_bad_edge or not set(chain).isdisjoint(self.bad_qubits)

    def _bad_edges(self) -> dict[tuple[int, int], float]:
        places = zip(self.places.tolist(), self._gate_excess.tolist(), strict=True)
        return {edge(*pair): more for chain, more in places if more for pair in pairwise(chain)}

    @property
    def _hazards(self) -> Floats:
        return -np.log(self._rates())

    @cached_property
    def _gate_hazards(self) -> Floats:
        """Each place's hazard, less that of reading its zeros."""
        misread = [
            [self.misreads.get(label, published_misreads(self.chip, label))[0] for label in chain]
            for chain in self.places.tolist()
        ]
        hazards: Floats = self._hazards + np.log1p(-np.minimum(misread, WORST_ERROR)).sum(axis=1)
        return hazards

    @cached_property
    def _gate_excess(self) -> Floats:
        # The variance of a hazard is wrong / right over the shots, and the readout's adds its own.
        readout = self._hazards - self._gate_hazards
        noise = np.sqrt((np.expm1(self._hazards) + readout) / self.shots)
        return _excess(self._gate_hazards, _published_gate_hazards(self.chip, self.places), noise)


def _excess(found: Floats, published: Floats, noise: Floats) -> Floats:
    """How far each bad one is above its published figure, scaled as is typical; 0 for the rest."""
    if not len(found):
        return found
    typical = published * max(np.quantile(found / published.clip(1e-6), 0.5, method="lower"), 1)
    is_bad = found > np.maximum(BAD_RATIO * typical, typical + SIGNIFICANCE * noise)
    return np.where(is_bad, found - typical, 0.0)


def _published_hazards(chip: Chip, places: Ints) -> Floats:
    misread = [[published_misreads(chip, label)[0] for label in chain] for chain in places.tolist()]
    hazards: Floats = _published_gate_hazards(chip, places) - np.log1p(-np.array(misread)).sum(1)
    return hazards.clip(1e-6)


def _published_gate_hazards(chip: Chip, places: Ints) -> Floats:
    def error(fidelity: float | None) -> float:
        return WORST_ERROR if fidelity is None else 1 - fidelity

    return np.array(
        [
            _EDGE_WEIGHT * sum(error(chip.edges.get(edge(*pair))) for pair in pairwise(chain))
            + _QUBIT_WEIGHT * sum(error(chip.qubits[q].fidelity) for q in chain if q in chip.qubits)
            for chain in places.tolist()
        ]
    )
