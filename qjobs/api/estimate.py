"""`estimate`: the plan and its price, offline and without credentials."""

from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from typing import Any

import numpy as np

from qjobs.devices import Device, find_device, known_devices
from qjobs.errors import InputError
from qjobs.jobs.terms import JobOptions
from qjobs.keywords import as_flags, with_config
from qjobs.orders.plan import Plan
from qjobs.orders.pricing import baseline_quote
from qjobs.plan.design import Design, Source
from qjobs.plan.estimate import Candidate, Estimate
from qjobs.plan.planning import Planned, PlanPricer, make_plan
from qjobs.plan.setup import Setup

BASELINE_DEVICE = "forte-1"


def estimate(data: Source, **options: Any) -> Estimate:
    """Plan and price a run, as `qjobs estimate` does.

    Args:
        data: A table's path, a DataFrame, or the name of a bundled set.
        **options: The plan options. With `budget`, also find the best plan that it buys.

    >>> estimate("iris", train=20, test=10).circuits
    410
    """
    keywords = with_config(options)
    budget = JobOptions.take(keywords).budget
    for name in ("name", "store"):  # So that one config file serves `submit` too.
        keywords.pop(name, None)
    return describe(make_plan(Design.of_table(data, Setup.parse(keywords)), explain=True), budget)


def describe(planned: Planned, budget: Decimal | None) -> Estimate:
    design, plan, search, pricer = planned.design, planned.plan, planned.search, planned.pricer
    device, quote = pricer.device, pricer.quote(plan)
    reference = device or find_device(BASELINE_DEVICE)
    train = len(np.unique(design.train))
    baseline = baseline_quote(train, len(design.angles) - train).cost(reference)
    seconds = pricer.blocks and pricer.blocks.shot_seconds(
        "bases" if plan.bases else "pairs", plan.pack
    )

    def candidate(option: Plan) -> Candidate:
        cost = pricer.quote(pricer.packed(option)).cost(device)
        saving = float(baseline / cost) if cost else None
        chosen = pricer.packed(option) == plan
        return Candidate(
            option.strategy, _flags(option), float(cost), option.expected_error, saving, chosen
        )

    weighed = (
        [each for each in search.candidates if pricer.cost(each).is_finite()] if search else []
    )
    best = search.best_within(budget) if search and device and budget is not None else None
    notes = list(design.dataset.notes) if design.dataset else []
    if search and not search.meets_target:
        notes.append(
            "The expected error is above the target; no plan that the options allow meets it."
        )
    if search and not search.rehearsed:
        notes.append("This plan was not rehearsed: its error comes from shot-noise formulas.")
    if device and plan.controls and pricer.quote(replace(plan, controls=False)) == quote:
        why = (
            "one would cost over 5%"
            if device.calibration
            else "the device table has no calibration"
        )
        notes.append(f"There is no canary: {why}.")
    return Estimate(
        backend=design.options.backend,
        strategy=plan.strategy,
        circuits=quote.circuits,
        tasks=quote.tasks if device else 0,
        shots=quote.shots if plan.shots else 0,
        shots_per_circuit=plan.shots,
        pack=plan.pack,
        cost_usd=float(quote.cost(device)),
        baseline_usd=float(baseline),
        priced_on=reference.priced_on,
        machine_seconds=seconds * quote.shots if seconds else None,
        expected_error=plan.expected_error if search else None,
        target_error=search.target_error if search else None,
        data=data_summary(design),
        candidates=[candidate(each) for each in weighed],
        budget_usd=None if budget is None else float(budget),
        best_within_budget=candidate(best) if best else None,
        scores=_scores(planned),
        other_devices=_elsewhere(planned, device),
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
        "train": len(design.train),
        "test": len(design.test),
        "samples": len(design.angles),
        "feature_map": design.feature_map.name,
        "qubits": design.feature_map.qubits,
    }


def _scores(planned: Planned) -> dict[str, Any] | None:
    design, search = planned.design, planned.search
    rehearsal = search.rehearsal(search.chosen) if search else None
    if rehearsal is None or design.dataset is None:
        return None
    from qjobs.models.fitting import fit_model
    from qjobs.plan.screening import classical_score, model_options

    samples, matrix = rehearsal
    rows = np.flatnonzero(np.isin(design.train, samples))
    by_id = np.argsort(samples)
    at = by_id[np.searchsorted(samples[by_id], design.train[rows])]
    targets, task = design.dataset.train.targets[rows], design.dataset.target.task
    if len(np.unique(targets)) < 2:
        return None
    model = fit_model(
        matrix[np.ix_(at, at)], targets, task, model_options(design.options), groups=at
    )
    angles = design.angles[design.train[rows]]
    return {
        "metric": "accuracy" if task == "classify" else "R²",
        "quantum": model.cv_score,
        "classical": classical_score(angles, targets, task, design.options),
        "rows": len(rows),
    }


def _elsewhere(planned: Planned, here: Device | None) -> dict[str, float]:
    design = replace(planned.design, options=replace(planned.design.options, pack=None))
    costs = {}
    for device in known_devices() if planned.plan.shots else ():
        plan = replace(planned.plan, shots=max(planned.plan.shots or 0, device.min_shots))
        with suppress(InputError):  # The circuit does not fit that device.
            if device != here:
                pricer = PlanPricer(design, device)
                costs[device.name] = float(pricer.quote(pricer.packed(plan)).cost(device))
    return costs


def _flags(plan: Plan) -> str:
    chosen = {"kernel" if plan.strategy == "projected" else "strategy": plan.strategy}
    counts = {
        "landmarks": len(plan.landmarks),
        "bases": len(plan.bases) * (plan.strategy == "states"),
    }
    return as_flags(chosen | {name: n for name, n in counts.items() if n} | {"shots": plan.shots})
