"""What `estimate` reports."""

from dataclasses import dataclass
from typing import Any

from qjobs.jobs.status import describe_strategy
from qjobs.money import dollars
from qjobs.show.sections import Section, Shown, counted, number

COLUMNS_SHOWN = 30


@dataclass(frozen=True)
class Candidate:
    """A plan that the planner weighed. `options` selects it on the command line."""

    strategy: str
    options: str
    cost_usd: float
    expected_error: float | None
    saving: float | None
    chosen: bool


@dataclass(frozen=True)
class Estimate(Shown):
    """What a run would measure and cost.

    Attributes:
        shots: The total over all circuits.
        baseline_usd: The published protocol's price on the same device, or on Forte-1.
        machine_seconds: The device's published gate times added up; overheads are left out.
        expected_error: The kernel's RMSE against the noiseless one, from a rehearsal or a formula.
        scores: Cross-validated on training rows: the rehearsed kernel, and a classical SVM.
        other_devices: The price of the same plan elsewhere.
    """

    backend: str
    strategy: str
    circuits: int
    tasks: int
    shots: int
    shots_per_circuit: int | None
    pack: int
    cost_usd: float
    baseline_usd: float
    priced_on: str
    machine_seconds: float | None
    expected_error: float | None
    target_error: float | None
    data: dict[str, Any]
    candidates: list[Candidate]
    budget_usd: float | None
    best_within_budget: Candidate | None
    scores: dict[str, Any] | None
    other_devices: dict[str, float]
    notes: list[str]

    def sections(self) -> list[Section]:
        work = counted(self.circuits, "circuit") + (
            f" of {self.pack} blocks" if self.pack > 1 else ""
        )
        work += f" in {counted(self.tasks, 'task')}" if self.tasks else ""
        work += f", {self.shots:,} shots in all" if self.shots else ""
        cost = f"{dollars(self.cost_usd)} at the prices of {self.priced_on}"
        rows = [
            ("Backend", self.backend),
            ("Strategy", describe_strategy(self.strategy, self.shots_per_circuit)),
            ("Work", work),
            ("Cost", cost if self.cost_usd else "free"),
            (
                "Published protocol",
                f"{dollars(self.baseline_usd)}, at a task of 500 shots an entry",
            ),
        ]
        if self.machine_seconds:
            rows.append(("Machine time", f"at least {_duration(self.machine_seconds)}"))
        if self.expected_error is not None:
            error = (
                f"{self.expected_error:.3f} RMSE expected, for a target of {self.target_error:.3f}"
            )
            rows.append(("Kernel error", error))
        if self.scores:
            quantum, classical = (number(self.scores[key]) for key in ("quantum", "classical"))
            text = (
                f"{quantum} rehearsed, {classical} for a classical SVM ({self.scores['rows']} rows)"
            )
            rows.append((f"Cross-validated {self.scores['metric']}", text))
        if self.budget_usd is not None and len(self.candidates) > 1:
            best = self.best_within_budget
            buys = (
                best
                and f"{best.options}: {dollars(best.cost_usd)}, error {number(best.expected_error)}"
            )
            rows.append((f"Best for {dollars(self.budget_usd)}", buys or "no plan is that cheap"))
        candidates = [
            (
                "→" if each.chosen else "",
                each.options,
                dollars(each.cost_usd),
                number(each.expected_error),
                f"{each.saving:,.1f}×" if each.saving else "–",
            )
            for each in self.candidates
        ]
        elsewhere = [(name, dollars(cost)) for name, cost in self.other_devices.items()]
        return [
            data_section(self.data),
            Section([(note,) for note in self.notes], "Notes"),
            Section(
                candidates * (len(candidates) > 1),
                "Candidates",
                ("", "Options", "Cost", "Error", "Saving"),
            ),
            Section(elsewhere, "The same shots on other devices", ("Device", "Cost")),
            Section(rows, "Plan"),  # Last, so that it is on screen beside a question about money.
        ]


def data_section(data: dict[str, Any]) -> Section:
    classes = f" into {', '.join(data['classes'])}" if data["classes"] else ""
    columns = ", ".join(data["columns"][:COLUMNS_SHOWN])
    more = len(data["columns"]) - COLUMNS_SHOWN
    rows = [
        ("Target", f"{data['target']}: {data['task']}{classes}"),
        (
            "Columns",
            columns + (f" and {more:,} more (`estimate --json` lists them)" if more > 0 else ""),
        ),
        (
            "Rows",
            f"{data['train']:,} training, {data['test']:,} test; {data['samples']:,} distinct",
        ),
        ("Circuit", f"{data['feature_map']} on {data['qubits']} qubits"),
    ]
    return Section(rows, f"Data: {data['name']}")


def _duration(seconds: float) -> str:
    for unit, length in (("days", 86_400), ("hours", 3_600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.1f} {unit}"
    return f"{seconds:.0f} seconds"
