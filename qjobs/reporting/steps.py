"""The commands that would make a run again."""

import shlex
from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from qjobs.arrays import Ints
from qjobs.circuits import MAP_NAMES, most_inputs
from qjobs.jobs.growing import preprocessor_of
from qjobs.jobs.status import DEFAULT_MODEL
from qjobs.keywords import as_flags, flag_of
from qjobs.money import to_cents
from qjobs.options import AnalysisOptions
from qjobs.reporting.findings import Findings
from qjobs.store.run import StoredRun
from qjobs.store.schema import ROLES
from qjobs.strategies import strategy_named


def reproduction(found: Findings) -> tuple[list[str], list[str]]:
    """The commands, and what a reader needs to know to use them."""
    run, manifest = found.run, found.run.manifest
    if manifest.table is None:
        return [], ["This run was made from Python, by a QuantumKernel, and no command repeats it."]
    if manifest.command:
        steps, caveats = _measuring(run, shlex.split(manifest.command))
        if manifest.paid and found.status.state != "complete":
            steps = [f"{step} --partial" for step in steps]  # The budget may not cover the plan.
    else:
        steps, caveats = [_importing(run)], ["Words in capitals are the files that were imported."]
    if found.analysis:
        fit = found.analysis.fit
        partial = fit.measured_share < 1 and manifest.source != "imported"
        name = {} if fit.model_name == DEFAULT_MODEL else {"name": fit.model_name}
        flags = as_flags(found.options | {"partial": partial} | name, AnalysisOptions)
        steps.append(f"qjobs fit {shlex.quote(run.name)} {flags}")
    return [step.strip() for step in steps], caveats


def _measuring(run: StoredRun, words: list[str]) -> tuple[list[str], list[str]]:
    source = words[2]
    caveats = ["The command pins the plan that was chosen. Run it in another --store."]
    _remove(words, "--plan-for")
    for name, value in _pins(run, words).items():
        _set(words, flag_of(name), str(value))
    words += [] if "--pinned" in words else ["--pinned"]
    _remove(words, "--budget")
    _set(words, "--name", run.name)
    if run.manifest.paid:
        _set(words, "--budget", str(to_cents(run.ledger.purse().budget)).removesuffix(".00"))
    added_from = run.ledger.facts()["extended_from"] or {}
    later = _growth(run, defaultdict(lambda: source, added_from))
    has_objects = any(word.startswith("<") and word.endswith(">") for word in words)
    if has_objects or "TABLE" in (source, *added_from.values()):
        caveats.append("TABLE and anything in <brackets> stand for objects passed from Python.")
    if len(run.ledger.parts("rows/")) - 1 > len(added_from):  # 0.1.0 did not record the file.
        caveats.append("If the added rows came from another file, give that file to extend.")
    if run.plan.landmarks and "defaults" not in run.table:
        caveats.append(
            "An earlier qjobs made this run. Today's picks as many landmarks, but others."
        )
    if len(run.ledger.facts()["faults"] or ()) > words.count("--faults"):
        caveats.append("The faults that later commands injected are not repeated.")
    if run.manifest.source != "simulated":
        caveats.append("Measuring again costs again, and draws new shots.")
    return [shlex.join(words), *later], caveats


def _pins(run: StoredRun, typed: list[str]) -> dict[str, object]:
    """Options for what the defaults of the day, the planner or a search chose for the run."""
    plan, circuit, fitted = run.plan, run.feature_map, preprocessor_of(run)
    strategy = strategy_named(plan.strategy)
    defaults = run.table.get("defaults", {})
    pins = {name: value for name, value in defaults.items() if flag_of(name) not in typed}
    if circuit.name in MAP_NAMES:
        pins["feature_map"] = circuit.name
    # With an input to spare, naming the width would keep a constant column that was left out.
    if circuit.name not in MAP_NAMES or circuit.features == most_inputs(
        circuit.name, circuit.qubits
    ):
        pins["qubits"] = circuit.qubits
    if run.table["options"]["bandwidth"] == "auto":
        pins["bandwidth"] = fitted.bandwidth
    if fitted.trained:  # Naming the shots would train for another error than the planner's.
        pins["train_error"] = fitted.trained.settings["error"]
    pins |= {"strategy": plan.strategy, **strategy.flags(plan), "shots": plan.shots or "exact"}
    if run.manifest.paid:
        pins["pack"] = plan.pack
        if "check_pairs" in strategy.own_options:
            pins["check_pairs"] = plan.check_pairs
    return pins


def _remove(words: list[str], flag: str) -> None:
    if flag in words:
        del words[words.index(flag) : words.index(flag) + 2]


def _set(words: list[str], flag: str, value: str) -> None:
    if flag in words:
        words[words.index(flag) + 1] = value
    else:
        words += [flag, value]


def _growth(run: StoredRun, sources: Mapping[str, str]) -> list[str]:
    """Added rows and added shots, in the order they came: simulated counts depend on it."""
    orders = [each for each in run.orders() if each.kind in ("pairs", "bases") and not each.listed]

    def first_with(samples: Ints, shots: int) -> int:
        covering = (each.shots >= shots and np.isin(samples, each.rows).all() for each in orders)
        return next((at for at, covers in enumerate(covering) if covers), len(orders))

    steps, totals = [], dict.fromkeys(ROLES, 0)
    for index, segment in enumerate(run.read_parts("rows/")):
        totals = {role: held + len(segment[role]["samples"]) for role, held in totals.items()}
        if index:
            added = np.concatenate([segment[role]["samples"] for role in totals])
            flags = as_flags({"train": totals["train"], "test": totals["test"]})
            step = f"qjobs extend {shlex.join([run.name, sources[str(index)]])} {flags}"
            steps.append((first_with(added, 0), step))
    if first := run.plan.shots:
        for shots in sorted({each.shots for each in orders if each.shots > first}):
            step = f"qjobs resume {shlex.quote(run.name)} --shots {shots}"
            steps.append((first_with(np.empty(0, int), shots), step))
    return [step for _, step in sorted(steps, key=lambda step: step[0])]


def _importing(run: StoredRun) -> str:
    labelled = not run.manifest.unlabelled
    options = {
        "labels": labelled and "LABELS",
        "intended": run.intended_states() is not None and "STATES",
        "qubits": run.manifest.qubits,
        "name": run.name,
        "task": labelled and run.target.task,
        "test": len(run.splits()[1]),
        # Left out, that of per-sample counts would be estimated, so there 0 is said too.
        "readout_error": str(run.noise.readout) if run.plan.bases else run.noise.readout,
        "reverse_bits": run.table["options"].get("reverse_bits"),
    }
    given = {name: value for name, value in options.items() if value}
    return f"qjobs import COUNTS {as_flags(given)}"
