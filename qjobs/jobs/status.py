"""Where a run stands. Reads the ledger and JSON: no network, arrays or heavy imports."""

import shlex
from dataclasses import dataclass

from qjobs.money import dollars
from qjobs.show.labels import describe_source, describe_strategy
from qjobs.show.sections import Section, Shown
from qjobs.store.run import StoredRun, store_folder
from qjobs.store.staleness import EXPLANATIONS, standings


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
        rows += [("Model", _describe_model(*model)) for model in self.models.items()]
        return [Section([*rows, ("Next", self.next)] if self.next else rows)]

    def money(self) -> str:
        return (
            f"{dollars(self.spent_usd)} spent, {dollars(self.reserved_usd)} reserved, "
            f"{dollars(self.left_usd or 0)} left of {dollars(self.budget_usd or 0)}"
        )


def _describe_model(name: str, standing: str) -> str:
    if standing == "current":
        return f"{name}: current"
    return f"{name}: {standing}; {EXPLANATIONS[standing]}. Fit it again."


def command(run: StoredRun, verb: str, options: str = "") -> str:
    """A command for this run that works as typed, from the current folder."""
    return with_store(run, f"qjobs {verb} {run.name} {options}".strip())


def with_store(run: StoredRun, typed: str) -> str:
    """The command `typed`, with the run's store added unless that is the default one."""
    store = run.folder.parent if run.folder else store_folder(None)
    return typed if store == store_folder(None) else f"{typed} --store {shlex.quote(str(store))}"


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
    if live:
        state, follow_up = "running", command(run, "status", "--watch")
    elif done >= total and not in_flight:
        state, follow_up = "complete", command(run, "fit") if manifest.table else None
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
        models=standings(run),
        faults=facts["faults"] or [],
    )
