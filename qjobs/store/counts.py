"""Summing a run's sealed counts. A cell that was never measured is NaN, never zero."""

import functools
from collections.abc import Iterable, Iterator

import numpy as np

from qjobs.arrays import Array, Floats, Ints
from qjobs.devices import Calibration
from qjobs.kernels.evidence import Histograms, Marginals, PairCounts
from qjobs.store.calibrations import Calibrations
from qjobs.store.ledger import Attempt
from qjobs.store.misreads import Misreads
from qjobs.store.run import StoredRun
from qjobs.store.schema import BasisCounts, CountsPart, ZeroCounts

# A part's name starts with the first letter of its order's kind. Imported pairs are numbered.
_PAIRS, _BASES = "counts/[p0-9]", "counts/b"


class Counts:
    """The counts that were sealed when this was made, whatever a writer adds meanwhile."""

    def __init__(self, run: StoredRun) -> None:
        self._run = run
        self._plan = run.plan
        with run.ledger.transaction():
            self._sealed = {prefix: run.ledger.parts(prefix) for prefix in (_PAIRS, _BASES)}
            self._orders = {order.key: order for order in run.orders()}
        # These grow with the samples, not with their square, so they are worth keeping.
        self._kept_bases: dict[str, BasisCounts] = {}

    def pairs(self, rows: Ints, columns: Ints) -> PairCounts:
        """Distinct samples against distinct samples, pooling both orders of a pair."""
        zeros, shots = np.zeros((2, len(rows) * len(columns)))
        for _, part in self._pair_parts(rows, columns):
            first, second, taken, _ = part["cells"]
            seen, taken = part["zeros"].astype(float), taken.astype(float)
            for one, other, counted in ((first, second, True), (second, first, first != second)):
                row, column = positions(one, rows), positions(other, columns)
                wanted = np.flatnonzero((row >= 0) & (column >= 0) & counted)
                flat = row[wanted] * len(columns) + column[wanted]
                np.add.at(zeros, flat, seen[wanted])
                np.add.at(shots, flat, taken[wanted])
        with np.errstate(invalid="ignore"):
            zeros /= shots
        if self._plan.shots is None:
            shots[shots > 0] = np.inf
        shape = (len(rows), len(columns))
        return PairCounts(zeros.reshape(shape), shots.reshape(shape))

    def readout_errors(self, samples: Ints) -> Floats:
        """The chance of a misread bit on the days that each of these samples was measured."""
        by_part, usual = readout_errors(self._run)
        if len(set(by_part.values())) <= 1 and not self._misreads:
            return np.full(len(samples), next(iter(by_part.values()), usual))
        parts: Iterable[tuple[str, CountsPart]]
        parts = self._basis_parts(samples) if self._plan.bases else self._pair_parts(samples)
        shots, errors = np.zeros((2, len(samples)))
        for name, part in parts:
            first, second, taken, _ = part["cells"]
            # A pair counts for the sample that came later, so later rows leave earlier ones alone.
            row = positions(first if self._plan.bases else np.maximum(first, second), samples)
            weights = np.bincount(row[row >= 0], taken[row >= 0], len(samples))
            shots += weights
            if self._misreads:
                chances = self._misreads.of(name, part)
                own = chances.mean(axis=(1, 2)) if self._plan.bases else chances[..., 0].mean(1)
                errors += np.bincount(row[row >= 0], (taken * own)[row >= 0], len(samples))
            else:
                errors += weights * by_part[name]
        # Rounded, so that samples of the same days are fitted together.
        means: Floats = np.divide(errors, shots, out=np.full(len(samples), usual), where=shots > 0)
        return means.round(5)

    def histograms(self, samples: Ints) -> Histograms:
        records = []
        for _, part in self._basis_parts(samples):
            sample, basis = part["cells"][:2, part["cell"]].astype(np.int64)
            row = positions(sample, samples)
            columns = (row, basis, part["outcome"], part["count"].astype(float))
            records.append([column[row >= 0] for column in columns])
        row, basis, packed, count = map(np.concatenate, zip(*records, strict=True))
        bits = np.unpackbits(packed, axis=1, count=self._run.manifest.qubits)
        exact = self._plan.shots is None
        misreads = self._cell_misreads(samples)
        return Histograms(len(samples), self._plan.bases, row, basis, bits, count, exact, misreads)

    def marginals(self, samples: Ints) -> Marginals:
        shots = np.zeros((len(samples), len(self._plan.bases)))
        ones = np.zeros((*shots.shape, self._run.manifest.qubits))
        for _, part in self._basis_parts(samples):
            sample, basis, taken, _ = part["cells"]
            row = positions(sample, samples)
            # A batch holds each cell once, so plain indexing adds them all.
            shots[row[row >= 0], basis[row >= 0]] += taken[row >= 0]
            ones[row[row >= 0], basis[row >= 0]] += part["ones"][row >= 0]
        return Marginals(self._plan.bases, shots, ones, self._cell_misreads(samples))

    def _cell_misreads(self, samples: Ints) -> Floats | None:
        """Those of `Marginals`. A cell that was measured on several places gets their mean."""
        if self._misreads is None:
            return None
        shots = np.zeros((len(samples), len(self._plan.bases), 1, 1))
        wrong = np.zeros((*shots.shape[:2], self._run.manifest.qubits, 2))
        for name, part in self._basis_parts(samples):
            sample, basis, taken, _ = part["cells"]
            row = positions(sample, samples)
            if (own := row >= 0).any():
                cells, weights = (row[own], basis[own]), taken[own, None, None]
                shots[cells] += weights
                wrong[cells] += weights * self._misreads.of(name, part)[own]
        means: Floats = wrong / shots.clip(1)
        return means

    @functools.cached_property
    def _misreads(self) -> Misreads | None:
        return Misreads(self._run) if self._run.chip else None

    def _pair_parts(self, *sides: Ints) -> Iterator[tuple[str, ZeroCounts]]:
        for name in self._names(_PAIRS, *sides):
            yield name, self._run.parts.read(name, self._sealed[_PAIRS][name])

    def _basis_parts(self, samples: Ints) -> Iterator[tuple[str, BasisCounts]]:
        # With none of the samples measured, any part still gives the shapes of the arrays.
        for name in self._names(_BASES, samples) or list(self._sealed[_BASES])[:1]:
            if name not in self._kept_bases:
                self._kept_bases[name] = self._run.parts.read(name, self._sealed[_BASES][name])
            yield name, self._kept_bases[name]

    def _names(self, prefix: str, *sides: Ints) -> list[str]:
        """The parts that may hold a cell with a sample from each side, by their orders.

        Each prediction adds a part, and needs none of those that the others added.
        """

        lowest = max(int(side.min()) if len(side) else 0 for side in sides)

        @functools.cache
        def may_hold(order_key: str) -> bool:
            order = self._orders.get(order_key)  # Imported counts have none.
            return order is None or (order.last_sample >= lowest and order.involves(*sides))

        names = self._sealed[prefix]
        return [name for name in names if may_hold(name.removeprefix("counts/").partition("-")[0])]


def positions(ids: Array, wanted: Ints) -> Ints:
    """Where each id stands in `wanted`, or -1."""
    table = np.full(wanted.max(initial=0) + 2, -1)
    table[wanted] = np.arange(len(wanted))
    return table.take(ids, mode="clip")


def readout_errors(run: StoredRun) -> tuple[dict[str, float], float]:
    """The calibrated chance of a misread bit in each paid part, and the one to assume elsewhere."""
    if run.device is None:
        return {}, run.noise.readout
    seen = Calibrations.of(run)
    if not seen.times:
        listed = run.device.calibration
        return {}, 1 - listed.readout_fidelity if listed else 0.0
    errors = [1 - calibration.readout_fidelity for calibration in seen.summaries]
    by_part = {f"counts/{each.name}": errors[seen.index(each.sent_at)] for each in _measured(run)}
    return by_part, errors[0]


def main_calibration(run: StoredRun) -> tuple[float, Calibration] | None:
    """The calibration that most circuits were sent under, after when it was first seen."""
    seen = Calibrations.of(run)
    if not seen.times:
        return None
    circuits = np.zeros(len(seen.times))
    for attempt in _measured(run):
        circuits[seen.index(attempt.sent_at)] += attempt.measured_count
    return seen.times[circuits.argmax()], seen.summaries[circuits.argmax()]


def _measured(run: StoredRun) -> list[Attempt]:
    return [attempt for attempt in run.ledger.attempts() if attempt.measured]
