"""`compare`: rank feature maps, widths, bandwidths and feature sets, for free."""

import itertools
from dataclasses import dataclass
from typing import Any

from qjobs.circuits import MAP_NAMES
from qjobs.data.prepare import Dataset, prepare
from qjobs.data.read.sources import read_table
from qjobs.errors import InputError
from qjobs.keywords import as_flags, takes
from qjobs.options import CompareOptions
from qjobs.plan.screening import BANDWIDTHS, classical_score, screen, screening_rows
from qjobs.plan.setup import Setup
from qjobs.show.sections import Section, Shown, number
from qjobs.values import split_list

ROWS_SHOWN = 15


@dataclass(frozen=True)
class Contender:
    """`options` selects it on the command line. `classical` is an SVM on the same inputs."""

    feature_map: str
    qubits: int
    bandwidth: float
    features: str | None
    score: float | None
    target_alignment: float
    classical: float | None
    options: str


@dataclass(frozen=True)
class Comparison(Shown):
    """Contenders, best first, by cross-validation on training rows with simulated kernels."""

    metric: str
    rows: int
    ranking: list[Contender]
    notes: list[str]
    source: str = "simulated"

    def sections(self) -> list[Section]:
        header = ["Map", "Qubits", "Bandwidth", "Features", self.metric, "Alignment", "Classical"]
        rows = [
            [
                *(
                    each.feature_map,
                    str(each.qubits),
                    f"{each.bandwidth:g}",
                    each.features or "all",
                ),
                *map(number, (each.score, each.target_alignment, each.classical)),
            ]
            for each in self.ranking[:ROWS_SHOWN]
        ]
        if not any(each.features for each in self.ranking):
            for cells in (header, *rows):
                del cells[3]
        title = (
            f"Best {len(rows)} of {len(self.ranking)}, cross-validated on {self.rows} training "
            "rows (simulated)"
        )
        remarks = [*self.notes, f"The winner's options: {self.ranking[0].options}"]
        return [Section(rows, title, header), Section([(remark,) for remark in remarks])]


@takes(CompareOptions)
def compare(options: CompareOptions) -> Comparison:
    """Score every combination of the given maps, widths, bandwidths and feature sets.

    Test rows are never looked at.

    >>> compare("iris", feature_map="z,suzuki", bandwidth=1).ranking[0].score > 0.9
    True
    """
    maps = MAP_NAMES if options.feature_map is None else options.feature_map
    maps = split_list(maps) if isinstance(maps, str | list | tuple) else [maps]
    bandwidths = BANDWIDTHS if options.bandwidth == "auto" else options.bandwidth
    widths, feature_sets = options.qubits or [None], _sets(options.features)
    table = read_table(options.data, options)
    prepared: dict[tuple[Any, ...], tuple[Dataset, float | None]] = {}
    ranking, skipped, notes_of = [], [], {}
    for features, qubits, feature_map in itertools.product(feature_sets, widths, maps):
        choice = {"feature_map": feature_map, "qubits": qubits, "features": features}
        setup = Setup.of({**options.given, **choice, "bandwidth": None})
        key = (features, *setup.width())
        try:
            if key not in prepared:
                dataset = prepare(table, setup.options, width=key[1], fixed_width=key[2])
                rows = screening_rows(dataset.train)
                prepared[key] = dataset, classical_score(*rows, dataset.target.task, setup)
            dataset, classical = prepared[key]
            circuit = setup.circuit(dataset.train.angles.shape[1])
            for bandwidth in bandwidths:
                scored = screen(dataset, setup, bandwidth)
                flags = as_flags(choice | {"bandwidth": bandwidth})
                notes_of[flags] = dataset.notes
                ranking.append(
                    Contender(
                        circuit.name, circuit.qubits, bandwidth, features, *scored, classical, flags
                    )
                )
        except InputError as error:
            skipped.append((as_flags(choice), error))
    if not ranking:
        raise skipped[0][1] if skipped else InputError("There is nothing to compare.")
    if all(each.score is None for each in ranking):
        raise InputError("There are too few distinct training rows to cross-validate anything.")
    ranking.sort(
        key=lambda each: (each.score is not None, each.score, each.target_alignment), reverse=True
    )
    notes = [
        *notes_of[ranking[0].options],
        *(f"Skipped {flags}: {error}" for flags, error in skipped),
    ]
    metric = "Accuracy" if dataset.target.task == "classify" else "R²"
    return Comparison(metric, len(screening_rows(dataset.train)[1]), ranking, notes)


def _sets(features: Any) -> list[str | None]:
    """Feature sets as comma-separated names. A flat list of plain names is one set."""
    if not features:
        return [None]
    several = not isinstance(features, str) and not all(isinstance(each, str) for each in features)
    return [",".join(split_list(each)) for each in (features if several else [features])]
