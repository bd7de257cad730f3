"""Where a run stands. Reads the ledger and JSON: no network, arrays or heavy imports."""

from dataclasses import dataclass
from typing import Any

from qjobs.money import dollars
from qjobs.show.labels import describe_metric, describe_source, describe_strategy
from qjobs.show.sections import Section, Shown, number
from qjobs.store.run import StoredRun, store_folder, typed_command
from qjobs.store.schema import SavedModel
from qjobs.store.staleness import EXPLANATIONS, judged_models

DEFAULT_MODEL = "default"


@dataclass(frozen=True)
class Status(Shown):
    """A run at one moment.

    Attributes:
        state: `running`, `paused`, `interrupted`, `complete`, `failed` or `cancelled`.
        done, total: Circuits measured, and ordered.
        tasks: Tasks by state. `unsettled` ones may or may not have reached the service.
        source: `simulated`, `emulated`, `another endpoint`, `hardware` or `imported`.
        budget_usd, left_usd: None for a free run.
        models: Each saved model: `current`, `outdated`, `invalid` or `unreadable`.
        scores: For each model that is current or outdated, its `metric`, and in that its `test`
            score and that of the classical model on `all_columns`. Either may be None.
        next: The command that the run is waiting for, if any.
        faults: Each distinct `--faults` that a command gave its emulator.
    """

    name: str
    state: str
    reason: str | None
    backend: str
    source: str
    strategy: str
    shots: int | None
    done: int
    total: int
    tasks: dict[str, int]
    spent_usd: float
    reserved_usd: float
    budget_usd: float | None
    left_usd: float | None
    canary: str | None
    next: str | None
    models: dict[str, str]
    faults: list[str]
    scores: dict[str, dict[str, Any]]

    @property
    def running(self) -> bool:
        return self.state == "running"

    def sections(self) -> list[Section]:
        rows = [
            ("Run", self.name),
            ("State", f"{self.state}. {self.reason}" if self.reason else self.state),
            ("Counts", describe_source(self.backend, self.source)),
            ("Strategy", describe_strategy(self.strategy, self.shots)),
            ("Circuits", f"{self.done:,} of {self.total:,}"),
        ]
        if self.budget_usd is not None:
            tasks = ", ".join(f"{count:,} {state}" for state, count in self.tasks.items() if count)
            rows += [("Tasks", tasks or "none"), ("Money", self.money())]
        rows += [("Injected faults", "; ".join(self.faults))] if self.faults else []
        rows += [("Canary", self.canary)] if self.canary else []
        rows += [("Model", self._describe_model(name)) for name in self.models]
        return [Section(rows), Section([(f"Next: {self.next}",)] if self.next else [])]

    def score(self, model: str) -> str:
        """A model's test score in words, or nothing if it has none."""
        found = self.scores.get(model)
        if not found or found["test"] is None:
            return ""
        return f"test {describe_metric(found['metric'])} {number(found['test'])}"

    def _describe_model(self, name: str) -> str:
        standing, score = self.models[name], self.score(name)
        if score and (rival := self.scores[name]["all_columns"]) is not None:
            score += f" (classical on all columns: {number(rival)})"
        advice = "" if standing == "current" else f"{EXPLANATIONS[standing]}. Fit it again."
        return "; ".join(filter(None, [f"{name}: {standing}", score, advice]))

    def money(self) -> str:
        return (
            f"{dollars(self.spent_usd)} spent, {dollars(self.reserved_usd)} reserved, "
            f"{dollars(self.left_usd or 0)} left of {dollars(self.budget_usd or 0)}"
        )


def _scores(fit: dict[str, Any]) -> dict[str, Any]:
    # The first models did not record their metric.
    metric = fit.get("metric") or ("accuracy" if fit["task"] == "classify" else "r2")
    key = metric.replace("-", "_")
    return {"metric": metric} | {
        part: (fit.get(part) or {}).get(key) for part in ("test", "all_columns")
    }


def _fit_wanted(run: StoredRun, models: list[tuple[str, str, SavedModel | None]]) -> str | None:
    """The command for a first model, or for one that is stale, with the options that it had."""
    for name, standing, saved in models:
        if standing != "current":
            from qjobs.keywords import as_flags
            from qjobs.options import AnalysisOptions

            named = {} if name == DEFAULT_MODEL else {"name": name}
            given = saved["options"] if saved else {}
            return command(run, "fit", as_flags(given | named, AnalysisOptions))
    return None if models else command(run, "fit")


def command(run: StoredRun, verb: str, options: str = "") -> str:
    """A command for this run that works as typed, from the current folder."""
    return typed_command(run.folder or store_folder(None) / run.name, verb, options)


def located(run: StoredRun, typed: str) -> str:
    """The command `typed`, which has the run's bare name, as `command` would give it."""
    _, verb, rest = typed.split(" ", 2)
    return command(run, verb, rest.removeprefix(run.name).strip())


def read_status(run: StoredRun, *, running: bool | None = None) -> Status:
    """`running` says whether a writer is at work; by default the lock is asked."""
    ledger, manifest = run.ledger, run.manifest
    live = run.has_writer() if running is None else running
    with ledger.transaction():
        facts, tasks, purse = ledger.facts(), ledger.task_counts(), ledger.purse()
        done, total = (count + (facts["imported_circuits"] or 0) for count in ledger.progress())
        shots = run.shots()
    in_flight = sum(tasks.get(state, 0) for state in ("sending", "queued", "running", "missing"))
    reason = follow_up = None
    models = list(judged_models(run))
    if live:
        state, follow_up = "running", command(run, "status", "--watch")
    elif done >= total and not in_flight:
        state, follow_up = "complete", _fit_wanted(run, models) if manifest.table else None
        if manifest.unlabelled:
            follow_up = command(run, "export", "--out kernel.npz")
        if manifest.source == "imported":
            reason = " ".join(run.table["notes"]) or None
    else:
        stop = facts["stop"] or {"state": "interrupted"}
        state, reason = stop["state"], stop.get("reason")
        follow_up = command(run, "resume", stop.get("options", ""))
    if not live and "sending" in tasks:
        tasks["unsettled"] = tasks.pop("sending")
    return Status(
        name=run.name,
        state=state,
        reason=reason,
        backend=manifest.backend,
        source=manifest.source,
        strategy=run.plan.strategy,
        shots=shots,
        done=min(done, total),
        total=total,
        tasks=dict.fromkeys(("queued", "running", "done", "failed"), 0) | tasks,
        spent_usd=float(purse.spent),
        reserved_usd=float(purse.reserved),
        budget_usd=float(purse.budget) if manifest.paid else None,
        left_usd=float(purse.left) if manifest.paid else None,
        canary=facts["canary"],
        next=follow_up,
        models={name: standing for name, standing, _ in models},
        faults=facts["faults"] or [],
        scores={
            name: _scores(saved["fit"])
            for name, standing, saved in models
            if saved and standing != "invalid"
        },
    )
