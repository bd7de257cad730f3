"""`compare RUN RUN…`: stored runs side by side. Offline; the runs are only read."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

from qjobs.analysis.side_by_side import RunPair, RunScore, Tested, pair, shared_metric
from qjobs.api.handle import Run
from qjobs.models.metrics import METRICS
from qjobs.money import dollars
from qjobs.options import Location
from qjobs.show.labels import describe_source, describe_strategy, told_apart
from qjobs.show.sections import Section, Shown, number, span
from qjobs.store.run import StoredRun, find_run


@dataclass(frozen=True)
class RunComparison(Shown):
    """Runs in the order given, and a paired test of every two that share test rows."""

    runs: list[RunScore]
    pairs: list[RunPair]
    notes: list[str]

    def sections(self) -> list[Section]:
        maps = told_apart([(each.feature_map or "–", each.circuit) for each in self.runs])
        plans = [
            (
                each.name,
                describe_source(each.backend, each.source),
                feature_map,
                str(each.qubits),
                describe_strategy(each.strategy, each.shots),
                "–" if each.spent_usd is None else dollars(each.spent_usd),
            )
            for each, feature_map in zip(self.runs, maps, strict=True)
        ]
        scores = [
            (
                each.name,
                f"{each.train_rows:,} + {each.test_rows:,}",
                f"{METRICS[each.metric].title} {number(each.score)}",
                span(each.interval),
                number(each.kernel_error),
                number(each.shot_error),
            )
            for each in self.runs
        ]
        pairs = [
            (each.first, each.second, f"{each.rows:,}", *_outcome(each)) for each in self.pairs
        ]
        return [
            Section(plans, header=("Run", "Counts", "Map", "Qubits", "Strategy", "Spent")),
            Section(
                scores,
                header=("Run", "Rows", "Test score", "95% interval", "Kernel RMSE", "Shot error"),
            ),
            Section(
                pairs,
                "Paired on shared test rows",
                ("Run", "Against", "Rows", "Difference", "p", "Verdict"),
            ),
            Section([(note,) for note in self.notes], "Notes"),
        ]


def _outcome(found: RunPair) -> tuple[str, str, str]:
    needed = f"; needs about {found.rows_needed:,} rows" if found.rows_needed else ""
    return f"{found.difference:+.3f}", f"{found.p_value:.2g}", found.verdict + needed


def compare_runs(given: Sequence[str | Run], store: Location, notes: list[str]) -> RunComparison:
    """Compare runs given as objects, as names in `store` or paths, or as `RUN:MODEL`."""
    opened = [_open(each, store) for each in given]  # All first, since fitting takes time.
    names = [each if isinstance(each, str) else each.name for each in given]
    labels = told_apart([(name, f"#{place}") for place, name in enumerate(names, 1)])
    tested = [Tested.of(label, *each) for label, each in zip(labels, opened, strict=True)]
    metrics = {each.fit.task: shared_metric(tested, each.fit.task) for each in tested}
    runs, pairs = [each.summary(metrics[each.fit.task]) for each in tested], []
    for first, second in combinations(tested, 2):
        if found := pair(first, second, metrics[first.fit.task]):
            pairs.append(found)
        else:
            notes.append(f"{first.label} and {second.label} have no test rows to be paired on.")
    if len(pairs) > 1:
        notes.append(f"Each of the {len(pairs)} tests is at 5%, so together they err more often.")
    if unsaved := [each.name for each in runs if each.model == "unsaved"]:
        notes.append(f"Fitted now and not kept, for want of a current model: {', '.join(unsaved)}.")
    for each in runs:
        if each.measured_share < 1:
            notes.append(f"{each.name} has {each.measured_share:.0%} of its measurements.")
        if each.faults:
            notes.append(f"{each.name} had injected faults: {'; '.join(each.faults)}.")
    return RunComparison(runs, pairs, notes)


def _open(given: str | Run, store: Location) -> tuple[StoredRun, str | None]:
    if isinstance(given, Run):
        return StoredRun.open(given.name, given.store), None
    if find_run(given, store) or ":" not in given:
        return StoredRun.open(given, store), None
    name, _, model_name = given.rpartition(":")
    return StoredRun.open(name, store), model_name or None
