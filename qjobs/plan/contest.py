"""What `compare` ranks: which combinations enter, and how each is scored."""

import itertools
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Any, TypeAlias

import numpy as np

from qjobs.circuits import FeatureMap
from qjobs.data.prepare import Dataset
from qjobs.data.table import Table
from qjobs.errors import InputError
from qjobs.keywords import as_flags
from qjobs.options import CompareOptions, later_defaults
from qjobs.plan.design import Design
from qjobs.plan.planning import make_plan
from qjobs.plan.repeated import Entrant, Splits
from qjobs.plan.scoring import RefoldedScorer, Scores, refolding_of
from qjobs.plan.screening import BANDWIDTHS, classical_score, screen, screen_each, screening_rows
from qjobs.plan.setup import Setup
from qjobs.strategies import free_plan
from qjobs.values import split_list

HAND_MADE_MAPS = ("suzuki", "z", "zz", "product", "ring", "reupload", "dense")
# A contender's options repeat these, since they decide whether its angles are learnt.
_SHAPING = ("reps", "entanglement", "reduce", "scale")
# Of the default maps, only the leaders are tried on fewer qubits, since each try takes a second.
_NARROWED = 2

# The keywords that set a feature map, a width and a set of columns apart from the others.
Entry: TypeAlias = dict[str, Any]


@dataclass(frozen=True)
class Contender:
    """One combination and its cross-validated scores.

    Attributes:
        classical: The score of an SVM on the same angles.
        options: What selects it on the command line.
        trained: Whether the targets shaped its angles, so that each fold trained them again.
        rows: How many training rows it was scored on.
        circuit: The start of a digest of its OpenQASM, as `compare` gives for a run.
        cost_usd: The price of its default plan, on a paid backend.
        scores: With `repeats`, the score on each split. `score` and `classical` are then means.
        interval: Of that mean, at 95%.
        against_best: The same for its difference from the leader, split by split.
    """

    feature_map: str
    qubits: int
    bandwidth: float
    features: str | None
    score: float | None
    target_alignment: float | None
    classical: float | None
    options: str
    trained: bool
    rows: int
    circuit: str
    cost_usd: float | None = None
    scores: list[float] | None = None
    interval: tuple[float, float] | None = None
    against_best: tuple[float, float] | None = None

    def merit(self) -> tuple[bool, float, float]:
        """What contenders are ranked by: the score, and then the alignment."""
        return self.score is not None, self.score or 0, self.target_alignment or 0


def _entries(options: CompareOptions, maps: list[Any]) -> list[Entry]:
    """Every combination of the maps, widths and feature sets that were given or are the default."""
    shaping = {name: options.given[name] for name in _SHAPING if name in options.given}
    combinations = itertools.product(
        _feature_sets(options.features), options.qubits or [None], maps
    )
    return [
        {"feature_map": feature_map, "qubits": qubits, "features": features} | shaping
        for features, qubits, feature_map in combinations
    ]


def _maps(options: CompareOptions) -> list[Any]:
    given = options.feature_map
    if given is not None:
        return split_list(given) if isinstance(given, str | list | tuple) else [given]
    default = None if options.pinned else later_defaults(options.given).get("feature_map")
    return [default, *HAND_MADE_MAPS] if default else list(HAND_MADE_MAPS)


def _feature_sets(features: Any) -> list[str | None]:
    """Feature sets as comma-separated names. A flat list of plain names is one set."""
    if not features:
        return [None]
    several = not isinstance(features, str) and not all(isinstance(each, str) for each in features)
    return [",".join(split_list(each)) for each in (features if several else [features])]


class Contest:
    """Scores entries on the training rows of one table.

    Attributes:
        entries: Every combination that is to be scored.
        entrants: What each contender was made from, by its options.
    """

    def __init__(self, table: Table, options: CompareOptions) -> None:
        self._table, self._options = table, options
        self._bandwidths = None if options.bandwidth == "auto" else options.bandwidth
        self._prepared: dict[tuple[Any, ...], tuple[Dataset, float | None]] = {}
        self._priced: dict[str, tuple[Entry, Design]] = {}
        self.entrants: dict[str, Entrant] = {}
        self._maps = _maps(options)
        self.entries = _entries(options, self._maps)

    def contenders(self, entry: Entry) -> list[Contender]:
        """The entry at each bandwidth. Trained angles find their own, unless some were given.

        On a paid backend each contender takes a search for its plan, so of the default bandwidths
        only the best is kept.
        """
        setup = self._setup(entry)
        if setup.options.reduce == "learned":
            entry = entry | {"reduce": "learned"}
        bandwidths: Sequence[float | None] = self._bandwidths or [None]
        if setup.trainer() is None and not (setup.device and self._bandwidths):
            screened = self._screened(entry, setup)
            if setup.device is None:
                return screened
            bandwidths = [max(screened, key=Contender.merit).bandwidth]
        each = [entry | {"bandwidth": bandwidth} for bandwidth in bandwidths]
        return [self._designed(one, Design.prepared(self._table, self._setup(one))) for one in each]

    def narrower(self, ranking: list[Contender]) -> list[Contender]:
        """Priced contenders again on fewer qubits, where the options leave that open."""
        leaders = ranking if self._options.feature_map else ranking[:_NARROWED]
        found = []
        for entry, design in (self._priced[each.options] for each in leaders if each.cost_usd):
            for qubits in design.fewer_qubits():
                with suppress(InputError):  # Nobody asked for this width, so it is not missed.
                    narrower = design.with_options(qubits=qubits)
                    found.append(self._designed(entry | {"qubits": qubits}, narrower))
        return found

    def repeated(self, ranking: list[Contender], count: int) -> tuple[list[Contender], Splits]:
        """The contenders ranked again, by their mean over `count` splits of the training rows."""
        splits, found = Splits(self._table, list(self.entrants.values()), count), []
        for each in ranking:
            scores, classical = splits.scores(self.entrants[each.options])
            ends = splits.interval(scores)
            found.append(
                replace(
                    each,
                    score=fmean(scores),
                    classical=fmean(classical),
                    rows=splits.rows,
                    scores=scores,
                    interval=ends and (ends[0], min(ends[1], 1.0)),
                )
            )
        found.sort(key=Contender.merit, reverse=True)
        gaps = np.array([each.scores for each in found]) - np.array(found[0].scores)
        paired = zip(found, gaps.tolist(), strict=True)
        return [replace(each, against_best=splits.interval(gap)) for each, gap in paired], splits

    def flags(self, entry: Entry) -> str:
        """The entry's options. A circuit from Python is known by its place in the user's list."""
        circuit = entry["feature_map"]
        if isinstance(circuit, str | Path) or len(self._maps) == 1:
            return as_flags(entry)
        return as_flags(entry | {"feature_map": f"<{type(circuit).__name__} {self._place(entry)}>"})

    def _place(self, entry: Entry) -> int:
        return next(at for at, each in enumerate(self._maps, 1) if each is entry["feature_map"])

    def _name(self, entry: Entry, circuit: FeatureMap) -> str:
        """The map's name, or what tells it from another of the user's that shares that."""
        given = entry["feature_map"]
        if isinstance(given, str | Path):
            paths = {Path(each) for each in self._maps if isinstance(each, str | Path)}
            is_shared = sum(path.name == circuit.name for path in paths) > 1
            return str(given) if is_shared else circuit.name
        is_shared = sum(not isinstance(each, str | Path) for each in self._maps) > 1
        return f"{circuit.name} {self._place(entry)}" if is_shared else circuit.name

    def _setup(self, entry: Entry) -> Setup:
        return Setup.of({**self._options.given, "bandwidth": None, "plan_for": None, **entry})

    def _screened(self, entry: Entry, setup: Setup) -> list[Contender]:
        """Hand-made angles at each bandwidth. Maps of one width share their rows."""
        key = (entry["features"], *setup.width(), setup.domain() and setup.feature_map)
        if key not in self._prepared:
            dataset = setup.prepare(self._table)
            rows = screening_rows(dataset.train)
            self._prepared[key] = dataset, classical_score(*rows, dataset.target.task, setup)
        (dataset, classical), found = self._prepared[key], []
        count = len(screening_rows(dataset.train)[1])
        screened = screen_each(dataset, setup, self._bandwidths or BANDWIDTHS)
        for bandwidth, (score, alignment) in screened.items():
            scores = Scores(score, classical, alignment, count)
            found.append(self._contender(entry | {"bandwidth": bandwidth}, setup, dataset, scores))
        return found

    def _designed(self, entry: Entry, design: Design) -> Contender:
        """On a paid backend, the price and the scores are those that `estimate` gives."""
        setup, dataset = design.setup, design.dataset
        assert dataset is not None
        planned = make_plan(design, explain=True) if setup.device else None
        scores = (planned.scores() if planned else None) or _free_scores(design, dataset)
        contender = self._contender(entry, setup, dataset, scores)
        if planned is None:
            return contender
        self._priced[contender.options] = entry, design
        self.entrants[contender.options] = Entrant(setup, dataset, planned.plan)
        return replace(contender, cost_usd=float(planned.cost))

    def _contender(self, entry: Entry, setup: Setup, dataset: Dataset, scores: Scores) -> Contender:
        circuit, flags = setup.circuit(dataset.train.angles.shape[1]), self.flags(entry)
        trained = dataset.preprocessor.trained
        self.entrants[flags] = Entrant(self._setup(entry), dataset)
        return Contender(
            feature_map=self._name(entry, circuit),
            qubits=circuit.qubits,
            bandwidth=entry["bandwidth"] or 1.0,
            features=entry["features"],
            score=scores.quantum,
            target_alignment=scores.target_alignment,
            classical=scores.classical,
            options=flags,
            trained=trained is not None and trained.saw_targets,
            rows=scores.rows,
            circuit=circuit.short_digest(),
        )


def _free_scores(design: Design, dataset: Dataset) -> Scores:
    """The scores of the kernel that a free run would estimate."""
    if refolding := refolding_of(design):
        return RefoldedScorer(design, refolding).scores(free_plan(design.problem))
    rows = screening_rows(dataset.train)
    score, alignment = screen(dataset, design.setup, 1.0)
    classical = classical_score(*rows, dataset.target.task, design.setup)
    return Scores(score, classical, alignment, len(rows[1]))
