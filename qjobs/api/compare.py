"""`compare`: rank feature maps, widths, bandwidths and feature sets for free, or compare runs."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from qjobs.api.handle import Run
from qjobs.data.read.sources import names_table, read_table
from qjobs.errors import InputError
from qjobs.keywords import flag_of, takes
from qjobs.money import dollars
from qjobs.options import CompareOptions, Location, Source
from qjobs.plan.contest import Contender, Contest
from qjobs.plan.screening import metric_title
from qjobs.show.sections import Section, Shown, number, span
from qjobs.store.run import find_run

if TYPE_CHECKING:
    from qjobs.api.compare_runs import RunComparison

ROWS_SHOWN = 15


@dataclass(frozen=True)
class Comparison(Shown):
    """Contenders, best first, by cross-validation on training rows with simulated kernels."""

    metric: str
    rows: int
    ranking: list[Contender]
    notes: list[str]
    source: str = "simulated"
    repeats: int | None = None

    def sections(self) -> list[Section]:
        shown = self.ranking[:ROWS_SHOWN]
        columns = {
            "Map": [each.feature_map + (" (trained)" if each.trained else "") for each in shown],
            "Qubits": [str(each.qubits) for each in shown],
            "Bandwidth": [f"{each.bandwidth:g}" for each in shown],
            "Features": [each.features or "all" for each in shown],
            self.metric: [number(each.score) for each in shown],
            "95% interval": [span(each.interval) for each in shown],
            "Against best": [span(each.against_best) for each in shown],
            "Cost": [dollars(each.cost_usd or 0) for each in shown],
            "Alignment": [number(each.target_alignment) for each in shown],
            "Classical": [number(each.classical) for each in shown],
        }
        if not any(each.features for each in self.ranking):
            del columns["Features"]
        if shown[0].cost_usd is None:
            del columns["Cost"]
        how = f"means over {self.repeats} splits of" if self.repeats else "cross-validated on"
        if self.repeats:
            del columns["Alignment"]  # It is not from the splits.
        else:
            del columns["95% interval"], columns["Against best"]
        header, rows = list(columns), list(zip(*columns.values(), strict=True))
        title = (
            f"Best {len(rows)} of {len(self.ranking)}, {how} {self.rows} training rows (simulated)"
        )
        remarks = [*self.notes, f"The winner's options: {self.ranking[0].options}"]
        return [Section(rows, title, header), Section([(remark,) for remark in remarks])]


@takes(CompareOptions)
def compare(options: CompareOptions) -> "Comparison | RunComparison":
    """Score every combination of the given maps, widths, bandwidths and feature sets.

    Given runs in place of a table, it sets them side by side instead.

    Test rows are never scored. On a paid backend each contender has the price and the score of
    its default plan, and fewer qubits are tried too.

    >>> compare("iris", feature_map="z,suzuki", bandwidth=1).ranking[0].score > 0.9
    True
    """
    data = options.data
    given = list(data) if isinstance(data, list | tuple) else [data]
    if not given or not all(isinstance(each, str | Path | Run) for each in given):
        return _rank(data, options, [])
    names = [each if isinstance(each, Run) else str(each) for each in given]
    runs = [each for each in names if isinstance(each, Run) or _names_run(each, options.store)]
    both = [each for each in runs if isinstance(each, str) and names_table(each)]
    if len(given) == 1 and (both or not runs):
        note = "{!r} is a table and also a run. This is the table; name two runs to compare runs."
        return _rank(given[0], options, list(map(note.format, both)))
    if tables := [each for each in names if each not in runs and names_table(str(each))]:
        raise InputError(f"Compare one table, or several runs. {tables[0]!r} is not a run.")
    if others := sorted(options.given.keys() - {"data", "store"}):
        raise InputError(f"{flag_of(others[0])} is for a table. Runs are compared as they stand.")
    from qjobs.api.compare_runs import compare_runs

    note = "{!r} is a table and also a run. This is the run; name it alone to rank its maps."
    return compare_runs(names, options.store, list(map(note.format, both)))


def _names_run(given: str, store: Location) -> bool:
    """Whether this is a run, or `RUN:MODEL`."""
    return bool(find_run(given, store) or find_run(given.rpartition(":")[0], store))


def _rank(data: Source, options: CompareOptions, notes: list[str]) -> Comparison:
    if options.repeats and options.split == "ordered":
        raise InputError("--repeats shuffles the rows, so it cannot go with --split ordered.")
    contest = Contest(read_table(data, options), options)
    ranking, skipped = [], []
    for entry in contest.entries:
        try:
            ranking += contest.contenders(entry)
        except InputError as error:
            skipped.append((contest.flags(entry), error))
    if not ranking:
        raise skipped[0][1] if skipped else InputError("There is nothing to compare.")
    if all(each.score is None for each in ranking):
        raise InputError("There are too few distinct training rows to cross-validate anything.")
    ranking.sort(key=Contender.merit, reverse=True)
    ranking = sorted(ranking + contest.narrower(ranking), key=Contender.merit, reverse=True)
    splits = None
    if options.repeats:
        ranking, splits = contest.repeated(ranking, options.repeats)
    dataset, rows = contest.entrants[ranking[0].options].dataset, max(e.rows for e in ranking)
    notes += [*dataset.notes, *(f"Skipped {flags}: {error}" for flags, error in skipped)]
    if splits:
        notes.append(
            f"Each split fits everything again and scores {splits.held_out} other rows. Splits "
            "overlap, so intervals have Nadeau and Bengio's correction. Where 'Against best' "
            "includes 0, the order may be chance; and the best of many scores flatters."
        )
    elif trained := [each.rows for each in ranking if each.trained]:
        notes.append(
            f"Trained angles are scored on {max(trained)} rows, by folds that train them again."
        )
    if options.plan_for == "score":
        notes.append("These are default plans; `estimate` gives the one for --plan-for score.")
    return Comparison(
        metric_title(dataset).capitalize(), rows, ranking, notes, repeats=options.repeats
    )
