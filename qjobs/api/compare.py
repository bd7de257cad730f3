"""`compare`: rank feature maps, widths, bandwidths and feature sets, for free."""

from dataclasses import dataclass

from qjobs.data.read.sources import read_table
from qjobs.errors import InputError
from qjobs.keywords import as_flags, takes
from qjobs.money import dollars
from qjobs.options import CompareOptions
from qjobs.plan.contest import Contender, Contest, entries
from qjobs.plan.screening import metric_title
from qjobs.show.sections import Section, Shown, number

ROWS_SHOWN = 15


@dataclass(frozen=True)
class Comparison(Shown):
    """Contenders, best first, by cross-validation on training rows with simulated kernels."""

    metric: str
    rows: int
    ranking: list[Contender]
    notes: list[str]
    source: str = "simulated"

    def sections(self) -> list[Section]:
        shown = self.ranking[:ROWS_SHOWN]
        columns = {
            "Map": [each.feature_map + (" (trained)" if each.trained else "") for each in shown],
            "Qubits": [str(each.qubits) for each in shown],
            "Bandwidth": [f"{each.bandwidth:g}" for each in shown],
            "Features": [each.features or "all" for each in shown],
            self.metric: [number(each.score) for each in shown],
            "Cost": [dollars(each.cost_usd or 0) for each in shown],
            "Alignment": [number(each.target_alignment) for each in shown],
            "Classical": [number(each.classical) for each in shown],
        }
        if not any(each.features for each in self.ranking):
            del columns["Features"]
        if shown[0].cost_usd is None:
            del columns["Cost"]
        header, rows = list(columns), list(zip(*columns.values(), strict=True))
        title = (
            f"Best {len(rows)} of {len(self.ranking)}, cross-validated on {self.rows} training "
            "rows (simulated)"
        )
        remarks = [*self.notes, f"The winner's options: {self.ranking[0].options}"]
        return [Section(rows, title, header), Section([(remark,) for remark in remarks])]


@takes(CompareOptions)
def compare(options: CompareOptions) -> Comparison:
    """Score every combination of the given maps, widths, bandwidths and feature sets.

    Test rows are never scored. On a paid backend each contender has the price and the score of
    its default plan, and fewer qubits are tried too.

    >>> compare("iris", feature_map="z,suzuki", bandwidth=1).ranking[0].score > 0.9
    True
    """
    contest = Contest(read_table(options.data, options), options)
    ranking, skipped = [], []
    for entry in entries(options):
        try:
            ranking += contest.contenders(entry)
        except InputError as error:
            skipped.append((as_flags(entry), error))
    if not ranking:
        raise skipped[0][1] if skipped else InputError("There is nothing to compare.")
    if all(each.score is None for each in ranking):
        raise InputError("There are too few distinct training rows to cross-validate anything.")
    ranking.sort(key=Contender.merit, reverse=True)
    ranking = sorted(ranking + contest.narrower(ranking), key=Contender.merit, reverse=True)
    dataset, rows = contest.datasets[ranking[0].options], max(each.rows for each in ranking)
    notes = [*dataset.notes, *(f"Skipped {flags}: {error}" for flags, error in skipped)]
    if trained := [each.rows for each in ranking if each.trained]:
        notes.append(
            f"Trained angles are scored on {max(trained)} rows, by folds that train them again."
        )
    if options.plan_for == "score":
        notes.append("These are default plans; `estimate` gives the one for --plan-for score.")
    return Comparison(metric_title(dataset).capitalize(), rows, ranking, notes)
