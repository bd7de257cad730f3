"""A plan with its price, its rivals and its rehearsed score, as `estimate` shows them."""

from dataclasses import asdict, dataclass, replace
from decimal import Decimal
from typing import Any

import numpy as np

from qjobs.devices import find_device
from qjobs.keywords import as_flags
from qjobs.money import dollars
from qjobs.orders.controls import CONTROL_SHARE, PROBE_SHARE
from qjobs.orders.plan import Plan
from qjobs.orders.pricing import baseline_quote
from qjobs.plan.design import Design
from qjobs.plan.device_noise import GATE_MARGIN
from qjobs.plan.planning import Planned, PlanPricer
from qjobs.show.labels import describe_strategy, rival_name
from qjobs.show.sections import Section, Shown, number
from qjobs.strategies import strategy_named
from qjobs.text import counted

COLUMNS_SHOWN = 30
BASELINE_DEVICE = "forte-1"
# The range is that of `states` on published counts from trapped ions and IBM devices.
FORECAST_CAVEAT = "this assumes the calibration; recorded hardware erred 1.2 to 1.7 times as much"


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
class Offer:
    """What one value of `--plan-for` buys. `options` asks for the same plan by hand."""

    options: str
    qubits: int
    cost_usd: float
    score: float | None
    expected_error: float | None
    chosen: bool


@dataclass(frozen=True)
class OtherPlan:
    """About what another device would take. Any figure that is not known is None.

    Attributes:
        expected_error: None if the device was not planned for, and `options` are those of here.
        machine_hours: Its published gate times added up; queues and overheads are left out.
        open_hours: How many hours a week it runs tasks.
    """

    options: str
    pack: int
    cost_usd: float
    expected_error: float | None
    machine_hours: float | None
    open_hours: float | None

    def cells(self) -> tuple[str, ...]:
        error, hours, weekly = self.expected_error, self.machine_hours, self.open_hours
        return (
            dollars(self.cost_usd),
            "unknown (same shots)" if error is None else number(error),
            f"over {_duration(hours * 3_600)}" if hours else "unpublished",
            f"{weekly:.0f} hours" if weekly else "unknown",
        )


@dataclass(frozen=True)
class Estimate(Shown):
    """What a run would measure and cost.

    Attributes:
        shots: The total over all circuits.
        baseline_usd: The published protocol's price on the same device, or on Forte-1.
        machine_seconds: The device's published gate times added up; overheads are left out.
        expected_error: The kernel's RMSE against the noiseless one, from a rehearsal or a formula.
        data: The table and the circuit. `leans_on` is each column's share of learned angles.
        scores: Cross-validated on training rows: the rehearsed kernel, and a classical SVM on the
            same angles. Angles that the targets have shaped are trained again in each fold.
        plan_for: The default plan, "kernel", and the one for "score"; empty unless both were made.
        other_devices: The dollars of each of `other_plans`.
        other_plans: By device, an approximation of what `estimate` would plan there.
        all_columns: The best classical model on all columns: `params`, `cv_score` and `metric`.
        geometric_difference: Of the noiseless kernel from classical ones: `value` and `rows`.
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
    plan_for: dict[str, Offer]
    other_devices: dict[str, float]
    other_plans: dict[str, OtherPlan]
    notes: list[str]
    all_columns: dict[str, Any] | None = None
    geometric_difference: dict[str, float] | None = None

    def sections(self) -> list[Section]:
        work = counted(self.circuits, "circuit") + (
            f" of {self.pack} blocks" if self.pack > 1 else ""
        )
        work += f" in {counted(self.tasks, 'task')}" if self.tasks else ""
        work += f", {counted(self.shots, 'shot')} in all" if self.shots else ""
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
        elif self.cost_usd:
            rows.append(("Machine time", "unknown: the device publishes no gate times"))
        if self.expected_error is not None:
            target = f", for a target of {self.target_error:.3f}" if self.target_error else ""
            rows.append(("Kernel error", f"{self.expected_error:.3f} RMSE expected{target}"))
            if self.cost_usd:
                rows.append(("", FORECAST_CAVEAT))
        rows += self._scores()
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
        elsewhere = [(name, *each.cells()) for name, each in self.other_plans.items()]
        return [
            data_section(self.data),
            Section([(note,) for note in self.notes], "Notes"),
            Section(
                candidates if len(candidates) > 1 else [],
                "Candidates",
                ("", "Options", "Cost", "Error", "Saving"),
            ),
            Section(
                elsewhere,
                "Other devices (approximate; give one as --backend for its own plan)",
                ("Device", "Cost", "Error", "Machine time", "Open a week"),
            ),
            self._offers(),
            Section(rows, "Plan"),  # Last, so that it is on screen beside a question about money.
        ]

    def _scores(self) -> list[tuple[str, str]]:
        from qjobs.models.geometry import describe_difference

        lines, rival = [], self.all_columns
        if self.scores:
            quantum, classical = (number(self.scores[key]) for key in ("quantum", "classical"))
            lines.append(f"{quantum} rehearsed, on {self.scores['rows']} rows")
            lines.append(f"{classical} for an SVM on the same angles")
        if rival:
            lines.append(f"{number(rival['cv_score'])} for {rival_name(rival)} on all columns")
        scored = self.scores or rival
        rows = [(f"Cross-validated {scored['metric']}", "\n".join(lines))] if scored else []
        if self.geometric_difference:
            rows.append(("Geometric difference", describe_difference(self.geometric_difference)))
        return rows

    def _offers(self) -> Section:
        rows = [
            (
                "→" if each.chosen else "",
                f"--plan-for {goal}",
                dollars(each.cost_usd),
                number(each.score),
                number(each.expected_error),
                each.options,
            )
            for goal, each in self.plan_for.items()
        ]
        header = ("", "Flag", "Cost", "Score", "Error", "Measures")
        return Section(rows, "An accurate kernel, or a cheaper model (rehearsed)", header)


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
        ("Circuit", f"{data['feature_map']} on {counted(data['qubits'], 'qubit')}"),
    ]
    return Section(rows, f"Data: {data['name']}")


def _duration(seconds: float) -> str:
    for unit, length in (("days", 86_400), ("hours", 3_600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.1f} {unit}"
    return f"{seconds:.0f} seconds"


def describe(
    planned: Planned,
    budget: Decimal | None,
    thrifty: Planned | None = None,
    *,
    is_decided: bool = False,
) -> Estimate:
    """Describe `planned`. `thrifty` is the plan for a score, to be shown beside a default one.

    Once the user `is_decided`, other plans and the score would only keep them waiting.
    """
    design, plan, search, pricer = planned.design, planned.plan, planned.search, planned.pricer
    device, quote = pricer.device, pricer.quote(plan)
    reference = device or find_device(BASELINE_DEVICE)
    train = len(np.unique(design.train))
    baseline = baseline_quote(train, len(design.angles) - train).cost(reference)

    def candidate(option: Plan) -> Candidate:
        cost = pricer.quote(pricer.packed(option)).cost(device)
        saving = float(baseline / cost) if cost else None
        chosen = pricer.packed(option) == plan
        return Candidate(
            option.strategy, _flags(option), float(cost), option.expected_error, saving, chosen
        )

    is_open = not is_decided or (budget is not None and quote.cost(device) > budget)
    others = search if is_open else None
    weighed = (
        [each for each in others.candidates if pricer.cost(each).is_finite()] if others else []
    )
    best = others.best_within(budget) if others and device and budget is not None else None
    notes = list(design.dataset.notes) if design.dataset else []
    notes += _device_notes(pricer, plan)
    # A plan that was cut down for its score aims at no kernel error.
    has_target = planned.instead_of is None or planned.instead_of.search is search
    if search and has_target and not search.meets_target:
        notes.append(
            "The expected error is above the target; no plan that the options allow meets it."
        )
    if search and not search.rehearsed:
        notes.append("This plan was not rehearsed: its error comes from shot-noise formulas.")
    if planned.instead_of and planned.score is None:
        notes.append("No score could be rehearsed, so --plan-for score keeps the default plan.")
    if plan.check_pairs and design.setup.options.check_pairs is None:
        notes.append(f"The controls include {plan.check_pairs} check pairs; see --check-pairs.")
    if device and plan.controls and pricer.quote(replace(plan, controls=False)) == quote:
        share = PROBE_SHARE if pricer.blocks and pricer.blocks.layout else CONTROL_SHARE
        why = f"one would cost over {share:.0%}"
        why = why if device.calibration else "the device table has no calibration"
        notes.append(f"There is no canary: {why}.")
    return Estimate(
        backend=design.setup.backend,
        strategy=plan.strategy,
        circuits=quote.circuits,
        tasks=quote.tasks if device else 0,
        shots=quote.shots if plan.shots else 0,
        shots_per_circuit=plan.shots,
        pack=plan.pack,
        cost_usd=float(quote.cost(device)),
        baseline_usd=float(baseline),
        priced_on=reference.priced_on,
        machine_seconds=pricer.machine_seconds(plan),
        expected_error=plan.expected_error if search else None,
        target_error=search.target_error if search and has_target else None,
        data=data_summary(design),
        candidates=[candidate(each) for each in weighed],
        budget_usd=None if budget is None else float(budget),
        best_within_budget=candidate(best) if best else None,
        scores=_scores(planned) if is_open else None,
        plan_for=_offers(thrifty or planned, planned),
        other_devices={},
        other_plans={},
        notes=notes,
    )


def data_summary(design: Design) -> dict[str, Any]:
    dataset = design.dataset
    assert dataset is not None
    return {
        "name": design.data_name,
        "target": dataset.target.name,
        "task": dataset.target.task,
        "classes": list(dataset.target.classes),
        "columns": list(dataset.columns),
        "leans_on": dataset.preprocessor.shares(),
        "train": len(design.train),
        "test": len(design.test),
        "samples": len(design.angles),
        "feature_map": design.feature_map.name,
        "qubits": design.feature_map.qubits,
    }


def _scores(planned: Planned) -> dict[str, Any] | None:
    dataset, scores = planned.design.dataset, planned.scores()
    if dataset is None or scores is None or not scores.rows:
        return None
    from qjobs.plan.screening import metric_title

    return {"metric": metric_title(dataset), **asdict(scores)}


def _offers(thrifty: Planned, chosen: Planned) -> dict[str, Offer]:
    def offer(planned: Planned) -> Offer:
        plan, qubits = planned.plan, planned.design.feature_map.qubits
        return Offer(
            options=f"--qubits {qubits} {_flags(plan)}",
            qubits=qubits,
            cost_usd=float(planned.pricer.quote(plan).cost(planned.pricer.device)),
            score=planned.score,
            expected_error=plan.expected_error,
            chosen=planned is chosen,
        )

    default = thrifty.instead_of
    if default is None or default.score is None:
        return {}
    return {"kernel": offer(default), "score": offer(thrifty)}


def other_devices(planned: Planned) -> dict[str, Any]:
    """The fields of an `Estimate` that say what the same request would take on other devices."""
    from qjobs.plan.other_devices import plans_elsewhere

    others = {}
    for pricer, plan in plans_elsewhere(planned):
        device, seconds = pricer.device, pricer.machine_seconds(plan)
        assert device is not None
        others[device.name] = OtherPlan(
            options=_flags(plan),
            pack=plan.pack,
            cost_usd=float(pricer.quote(plan).cost(device)),
            expected_error=plan.expected_error,
            machine_hours=seconds and seconds / 3_600,
            open_hours=device.open_hours,
        )
    costs = {name: each.cost_usd for name, each in others.items()}
    return {"other_devices": costs, "other_plans": others}


def _device_notes(pricer: PlanPricer, plan: Plan) -> list[str]:
    device, layout = pricer.device, pricer.blocks and pricer.blocks.layout
    if device is None:
        return []
    if device.calibration is None:
        return [f"The device table has no calibration for {device.name}: forecasts omit its noise."]
    if device.all_to_all:
        return []
    if not layout:
        return [
            f"qjobs has no place for this map on {device.name}, so each circuit holds one block "
            "and the device's compiler routes it. The forecast omits the gates that this adds."
        ]
    own = sum(len(gate.qubits) == 2 for gate in pricer.design.feature_map.gates)
    pairs, day = len(layout.route.gate_pairs), device.calibrated_on
    routed = f" The map's {own} two-qubit gates become {pairs} CZ gates." if pairs > own else ""
    return [
        f"Planned for {counted(plan.pack, 'place')} of the chip as calibrated on {day}, "
        f"and for gate errors {GATE_MARGIN} times those advertised.{routed}"
    ]


def _flags(plan: Plan) -> str:
    return as_flags(strategy_named(plan.strategy).flags(plan) | {"shots": plan.shots})
