"""`compare`: rank feature maps, widths, bandwidths and feature sets, for free."""

import itertools
from dataclasses import dataclass
from typing import Any

from qjobs.circuits import MAP_NAMES
from qjobs.data.prepare import Dataset, prepare
from qjobs.data.read.sources import read_table
from qjobs.errors import InputError
from qjobs.jobs.terms import JobOptions
from qjobs.keywords import as_flags, read_number, split_list, with_config
from qjobs.plan.design import Source
from qjobs.plan.screening import (
    BANDWIDTHS,
    SCREENING_SHOTS,
    classical_score,
    screen,
    screening_rows,
)
from qjobs.plan.setup import Setup
from qjobs.show.sections import Section, Shown, number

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
        sets = any(each.features for each in self.ranking)
        rows = [
            (
                each.feature_map,
                str(each.qubits),
                f"{each.bandwidth:g}",
                *[each.features or "all"] * sets,
                *map(number, (each.score, each.target_alignment, each.classical)),
            )
            for each in self.ranking[:ROWS_SHOWN]
        ]
        header = (
            "Map",
            "Qubits",
            "Bandwidth",
            *["Features"] * sets,
            self.metric,
            "Alignment",
            "Classical",
        )
        title = (
            f"Best {len(rows)} of {len(self.ranking)}, cross-validated on {self.rows} training "
            "rows (simulated)"
        )
        remarks = [*self.notes, f"The winner's options: {self.ranking[0].options}"]
        return [Section(rows, title, header), Section([(remark,) for remark in remarks])]


def compare(data: Source, **options: Any) -> Comparison:
    """Score every combination of the given plan options. Test rows are never looked at.

    Args:
        **options: The plan options. `feature_map`, `qubits` and `bandwidth` take lists, and
            `features` a list of lists. By default every built-in map meets several bandwidths.

    >>> compare("iris", feature_map="z,suzuki", bandwidth=1).ranking[0].score > 0.9
    True
    """
    given = with_config(options)
    JobOptions.take(given)  # So that one config file serves `submit` too.
    for name in ("name", "store"):
        given.pop(name, None)
    maps = given.pop("feature_map", MAP_NAMES)
    maps = split_list(maps) if isinstance(maps, str | list | tuple) else [maps]
    bandwidths = given.pop("bandwidth", "auto")
    bandwidths = BANDWIDTHS if bandwidths == "auto" else split_list(bandwidths)
    widths, feature_sets = split_list(given.pop("qubits", None)), _sets(given.pop("features", None))
    table = read_table(data, Setup.parse(given).data)
    prepared: dict[tuple[Any, ...], tuple[Dataset, float | None]] = {}
    ranking, skipped, notes_of = [], [], {}
    for features, qubits, feature_map in itertools.product(feature_sets, widths, maps):
        choice = {"feature_map": feature_map, "qubits": qubits, "features": features}
        parsed = Setup.parse(given | choice)
        key = (features, *parsed.width())
        try:
            if key not in prepared:
                dataset = prepare(table, parsed.data, width=key[1], fixed_width=key[2])
                rows = screening_rows(dataset.train)
                prepared[key] = dataset, classical_score(*rows, dataset.target.task, parsed)
            dataset, classical = prepared[key]
            circuit = parsed.circuit(dataset.train.angles.shape[1])
            for value in bandwidths:
                bandwidth = Setup.parse(
                    {"bandwidth": read_number("bandwidth", value)}
                ).data.bandwidth
                scored = screen(dataset, parsed, bandwidth, parsed.wishes.shots or SCREENING_SHOTS)
                flags = as_flags(with_config(choice | {"bandwidth": bandwidth}))
                notes_of[flags] = dataset.notes
                ranking.append(
                    Contender(
                        circuit.name, circuit.qubits, bandwidth, features, *scored, classical, flags
                    )
                )
        except InputError as error:
            skipped.append((as_flags(with_config(choice)), error))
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
