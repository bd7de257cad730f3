"""A report's words and tables.

A report is sent to other people. So it is built from chosen fields, and never from the run's site
(account, bucket, endpoint), its paths, or a stop reason, which may quote the service.
"""

from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from qjobs.analysis.device_text import device_rows
from qjobs.analysis.result import Fit, describe_settings
from qjobs.models.metrics import METRICS
from qjobs.money import dollars
from qjobs.reporting.canvas import short
from qjobs.reporting.findings import Findings
from qjobs.show.labels import describe_source, describe_strategy
from qjobs.show.sections import Section, number
from qjobs.simulate import Noise
from qjobs.store.run import StoredRun
from qjobs.strategies import strategy_named
from qjobs.text import counted

MOST_COLUMNS, MOST_QASM_LINES, LONGEST_NAME = 40, 400, 120
# A report's reader may never have seen qjobs or its manual.
_GLOSSES = {
    "Target alignment": "How closely the kernel follows the targets, from 0 to 1.",
    "Geometric difference": "From the nearest classical kernel on the same angles (Huang et al., "
    "2021). Only a value near √rows leaves room for a large gain, and none promises one.",
    "Against noiseless": "The kernel that the model uses, against an exact simulation. An "
    "alignment of 1 and an RMSE of 0 would be perfect.",
    "Unmitigated": "The same counts before the noise was removed.",
    "Calibration": "The error rates that the device published, and the result that they predict.",
    "Shot error": "The part of the kernel's error that more shots would reduce.",
    "Checked pairs": "Entries measured a second way, as a check on the fitted states. They agree "
    "if the second figure is no more than about the shot noise.",
}


def describe(found: Findings) -> dict[str, Any]:
    """The text and tables that `page.html` takes."""
    manifest, fit = found.run.manifest, found.analysis and found.analysis.fit
    tables = {"measurement": _measurement(found), "data": _data(found.run)}
    if fit:
        quality = fit.quality()
        if "verdict" in fit.diagnostics:
            quality.append(("Concentration", fit.diagnostics["verdict"]))
        classes = fit.per_class()
        named = [(short(name, 60), *rest) for name, *rest in classes.rows]
        tables["comparison"] = fit.comparison()
        settings = [
            (name, describe_settings(each["params"])) for name, each in fit.models().items()
        ]
        tables["settings"] = Section(settings)
        tables["classes"] = replace(classes, rows=named)
        tables["quality"] = Section(quality)
        tables["device"] = Section(device_rows(fit.diagnostics))
    subject = [
        f"Quantum kernel of {manifest.table['name'] if manifest.table else 'given angles'}",
        counted(manifest.qubits, "qubit"),
        describe_strategy(found.status.strategy, found.status.shots),
        f"{datetime.fromtimestamp(manifest.created_at, UTC):%Y-%m-%d %H:%M} UTC",
    ]
    versions = ", ".join(f"{name} {version}" for name, version in manifest.versions.items())
    qasm = manifest.feature_map["qasm"].splitlines() if manifest.feature_map else []
    if len(qasm) > MOST_QASM_LINES:
        qasm[MOST_QASM_LINES:] = [f"// {len(qasm) - MOST_QASM_LINES:,} more lines are in run.json"]
    return {
        "subject": " · ".join(subject),
        "headline": _headline(found),
        "tables": tables,
        "glosses": _GLOSSES,
        "qasm": "\n".join(qasm),
        "versions": f"Fingerprint {manifest.fingerprint[:16]}. Made with {versions}.",
    }


def main_metric(fit: Fit) -> tuple[str, str]:
    """The key among the test scores, and the title, of the metric that a fit was tuned for."""
    return fit.metric_key, METRICS[fit.metric].title


def _headline(found: Findings) -> list[tuple[str, str]]:
    status, figures = found.status, []
    if found.analysis:
        fit = found.analysis.fit
        key, metric = main_metric(fit)
        key, metric = (key, f"Test {metric}") if fit.test else ("cv_score", f"CV {metric}")
        # The model, and the strongest of its classical rivals.
        (label, ours), *others = fit.models().items()
        rival = fit.all_columns or fit.classical
        figures.append((number(ours.get(key)), f"{metric}, {label.lower()}"))
        figures += [(number(each.get(key)), name) for name, each in others if each is rival]
        if "rmse" in fit.diagnostics:
            figures.append((number(fit.diagnostics["rmse"]), "Kernel error (RMSE)"))
    figures.append((f"{status.done:,}", "Circuits"))
    if status.budget_usd is not None:
        labels = {"hardware": "Spent", "emulated": "Emulated cost"}
        figures.append((dollars(status.spent_usd), labels.get(status.source, "At list prices")))
    return figures


def _measurement(found: Findings) -> Section:
    run, status = found.run, found.status
    plan, device = run.plan, run.device
    how = strategy_named(plan.strategy).describe(plan)
    packing = f", with up to {plan.pack} blocks side by side in each" if plan.pack > 1 else ""
    rows = [
        ("Counts", describe_source(status.backend, status.source)),
        ("Strategy", f"{describe_strategy(plan.strategy, status.shots)}. {how}"),
        ("Circuits", f"{status.done:,} of {status.total:,} measured{packing}"),
    ]
    if plan.expected_error is not None:
        rows.append(("Planned error", f"{plan.expected_error:.3f} RMSE, for the first plan"))
    if device:
        tasks = ", ".join(f"{count:,} {state}" for state, count in status.tasks.items() if count)
        prices = f"{dollars(device.task_price)} a task and ${device.shot_price:f} a shot"
        rows += [("Tasks", tasks or "none"), ("Cost", status.money())]
        rows.append(("Prices", f"{prices}, as listed on {device.priced_on}"))
        rows += [("Canary", status.canary)] if status.canary else []
    elif status.source == "simulated":
        rows += [("Noise", describe_noise(run.noise)), ("Cost", "nothing")]
    else:
        rows.append(("Cost", "not known"))
    return Section(rows)


def describe_noise(noise: Noise) -> str:
    if noise.noiseless:
        return "none"
    if noise.model:
        return "an Aer noise model"
    relaxation = f"; T1 {noise.t1:g} s" if noise.t1 else ""
    relaxation += f"; T2 {noise.t2:g} s" if noise.t2 else ""
    return (
        f"depolarising {noise.one_qubit:.3g} on one qubit and {noise.two_qubit:.3g} on two; "
        f"readout error {noise.readout:.3g}{relaxation}"
    )


def _data(run: StoredRun) -> Section:
    table, rows = run.manifest.table, []
    if table:
        target, (train, test) = run.target, run.splits()
        task = f"{len(target.classes)} classes" if target.classes else "regression"
        named = f"{short(target.name, LONGEST_NAME)} ({task})"
        rows += [
            ("Target", "none" if run.manifest.unlabelled else named),
            ("Rows", f"{len(train):,} training, {len(test):,} test"),
        ]
        if columns := table["columns"]:
            names = ", ".join(short(name, LONGEST_NAME) for name in columns[:MOST_COLUMNS])
            more = len(columns) - MOST_COLUMNS
            rows.append(("Columns", f"{names} and {more:,} more" if more > 0 else names))
        rows += [("Preparation", " ".join(table["notes"]))] if table["notes"] else []
    else:
        rows.append(("Samples", f"{len(run.angles()):,}"))
    if run.manifest.feature_map:
        circuit = run.feature_map
        entangling = sum(len(gate.qubits) == 2 for gate in circuit.gates)
        sizes = f"{counted(circuit.features, 'angle')} on {counted(circuit.qubits, 'qubit')}"
        gates = f"{counted(len(circuit.gates), 'gate')}, {entangling:,} of them on two qubits"
        rows.append(("Feature map", f"{circuit.name}: {sizes}; {gates}"))
    return Section(rows)
