"""A run's Methods: one paragraph that can go into a paper, and the work that it cites.

It says only what the run records. Whoever copies it loses the report's banner, so the paragraph
itself says whether the counts are from hardware.
"""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TypeAlias

from qjobs import __version__
from qjobs.analysis.calibrations import calibration_of
from qjobs.analysis.matrices import kind_of
from qjobs.analysis.result import CHOSEN_REPAIR, Fit
from qjobs.analysis.saved_models import Analysis
from qjobs.circuits.named import map_citation
from qjobs.citations import CORTES, HUANG, JONES, STUEHLER, Citation
from qjobs.data.preprocessor import Preprocessor
from qjobs.jobs.growing import preprocessor_of
from qjobs.kernels import kernel_kind
from qjobs.kernels.repair import repair_method
from qjobs.models import model_kind
from qjobs.models.metrics import METRICS
from qjobs.options import KernelOptions
from qjobs.reporting.canvas import short
from qjobs.reporting.facts import LONGEST_NAME, describe_noise
from qjobs.reporting.findings import Findings
from qjobs.show.labels import rival_name
from qjobs.store.run import StoredRun
from qjobs.strategies import strategy_named
from qjobs.text import counted

# Notes that a work is cited, and gives the words that follow a claim: none without a work.
Cite: TypeAlias = Callable[[Citation | None], str]

_ORIGINS = {
    "hardware": "The circuits were run on the quantum computer {device} through Amazon Braket",
    "emulated": "No quantum hardware was used: a noise model of {device} was emulated",
    "simulated": "No quantum hardware was used: the circuits were simulated classically "
    "(backend {device})",
    "another endpoint": "Nothing shows that quantum hardware was used: the circuits went to a "
    "service other than Amazon Braket, which stood in for {device}",
}


@dataclass(frozen=True)
class Methods:
    paragraph: str
    references: list[str]


def write_methods(found: Findings) -> Methods:
    cited: set[str] = set()

    def cite(work: Citation | None) -> str:
        if work is None:
            return ""
        cited.add(work.reference)
        return f" ({work.in_text})"

    run, sentences = found.run, []
    if run.manifest.table:
        sentences += _rows(run)
    if run.manifest.feature_map:
        if run.manifest.table:
            sentences += _encoding(run, preprocessor_of(run), cite)
        sentences.append(_circuit(run, cite))
    sentences += _origin(found) + _plan(found, cite)
    if found.analysis:
        sentences += _mitigation(found.analysis, cite) + _tuning(found.analysis, run)
        sentences += _rivals(found.analysis.fit, cite)
    sentences.append(_versions(found))
    return Methods(" ".join(sentences), sorted(cited))


def _rows(run: StoredRun) -> list[str]:
    (train, test), target, options = run.splits(), run.target, run.table["options"]
    sizes = f"{len(train):,} training and {counted(len(test), 'test row')}"
    if run.manifest.unlabelled:
        return [f"The data were {sizes}, without labels."]
    task = f"{len(target.classes)} classes" if target.classes else "regression"
    text = (
        f"We predicted “{short(target.name, LONGEST_NAME)}” ({task}) in "
        f"“{short(run.table['name'], LONGEST_NAME)}”, with {sizes}"
    )
    if options.get("split") == "ordered":
        text += ", split in the table's order"
    elif "split" in options:
        text += f", split at random{' within classes' if target.classes else ''}"
        text += f" (seed {options['split_seed']})"
    steps = {
        "classes were balanced": options.get("balance"),
        "repeated rows were left out": options.get("drop_duplicates"),
        "rows with gaps were left out": options.get("impute") == "drop",
        "outliers were left out of training": options.get("drop_outliers")
        or options.get("outlier_columns"),
    }
    text += "".join(f"; {words}" for words, was_done in steps.items() if was_done)
    if len(run.ledger.parts("rows/")) > 1:
        return [f"{text}.", "Rows were added after the encoding had been fitted."]
    return [f"{text}."]


def _encoding(run: StoredRun, fitted: Preprocessor, cite: Cite) -> list[str]:
    options, trained, steps = run.table["options"], fitted.trained, []
    if fitted.projection and options["reduce"] == "autoencoder":
        steps.append(f"reduced by an autoencoder{cite(STUEHLER)}")
    elif fitted.projection:
        steps.append("reduced by principal component analysis")
    if fitted.rescale:
        span = "[−1, 1]" if fitted.placement is None else "a range where the circuit is defined"
        steps.append(f"scaled to {span} over the training rows")
    is_tuned = options["bandwidth"] == "auto" and not trained
    if is_tuned or fitted.bandwidth != 1:
        tuned = ", chosen by cross-validation" if is_tuned else ""
        steps.append(f"multiplied by a bandwidth of {fitted.bandwidth:g}{tuned}")
    if trained and trained.encoding:
        how = "principal components" if trained.encoding.note else "a learnt encoding"
        steps.append(f"turned into angles by {how}")
        if (factor := trained.settings["bandwidth"]) != 1:
            steps.append(f"multiplied by a bandwidth of {factor:g}")
    count = len(run.table["columns"])
    columns = f"The {counted(count, 'column')} {'was' if count == 1 else 'were'}"
    sentences = [f"{columns} {', then '.join(steps) or 'used as angles'}."]
    if trained and trained.saw_targets:
        learnt = ["encoding"] if trained.encoding and not trained.encoding.note else []
        learnt += ["circuit's weights"] if options.get("weights") else []
        loss = trained.settings["loss"]
        if loss == "alignment":
            loss = f"centred target alignment{cite(CORTES)}"
        if learnt:
            sentences.append(
                f"We trained the {' and the '.join(learnt)} for {loss} on training rows alone, "
                f"in classical simulation with adjoint gradients{cite(JONES)}."
            )
    return sentences


def _circuit(run: StoredRun, cite: Cite) -> str:
    circuit = run.feature_map
    entangling = sum(len(gate.qubits) == 2 for gate in circuit.gates)
    source = cite(map_citation(circuit.name)).replace("(", "(after ", 1)
    return (
        f"The feature map, “{short(circuit.name, LONGEST_NAME)}”{source}, takes "
        f"{counted(circuit.features, 'angle')} on {counted(circuit.qubits, 'qubit')} and has "
        f"{counted(len(circuit.gates), 'gate')}, {entangling:,} of them on two qubits."
    )


def _plan(found: Findings, cite: Cite) -> list[str]:
    run, status, fit = found.run, found.status, found.analysis and found.analysis.fit
    plan, kind = run.plan, fit.kernel if fit else kind_of(run, KernelOptions())
    kernel = f"We used the {kind} kernel{cite(kernel_kind(kind).citation)}"
    if status.source == "imported":
        return [
            f"{kernel}, from {counted(status.done, 'circuit')} on "
            f"{counted(run.manifest.qubits, 'qubit')}, with a median of {plan.shots:,} shots each."
        ]
    shots = counted(status.shots, "shot") if status.shots else "exact probabilities, without shots"
    packing = f", and holds up to {plan.pack} such blocks side by side" if plan.pack > 1 else ""
    how = strategy_named(plan.strategy).describe(plan)
    sentences = [f"{kernel}.", how, f"Each circuit gives {shots}{packing}."]
    if plan.check_pairs:
        sentences.append(
            f"As a check, we also sampled {counted(plan.check_pairs, 'pair')} directly."
        )
    if status.state != "complete":
        sentences.append(
            f"The run is unfinished, with {status.done:,} of its "
            f"{counted(status.total, 'circuit')} done."
        )
        if fit:
            sentences.append(
                f"The results are of the {fit.train_rows:,} training and "
                f"{counted(fit.test_rows, 'test row')} that it had reached"
                + (f", at {fit.shots:,} shots." if fit.shots != status.shots else ".")
            )
    return sentences


def _origin(found: Findings) -> list[str]:
    run, status = found.run, found.status
    if status.source == "imported":
        readout = f" A readout error of {run.noise.readout:g} was assumed."
        return [
            f"The counts were imported from a file on {_day(run.manifest.created_at)}. qjobs did "
            "not take them, and cannot tell whether they are from hardware, or the circuit, date "
            f"or calibration.{readout if run.noise.readout and run.plan.bases else ''}"
        ]
    if not status.done:
        return ["No circuit has been run yet, on hardware or otherwise."]
    device = run.device.name if run.device else status.backend
    text = f"{_ORIGINS[status.source].format(device=device)}, {_dates(run)}."
    if status.source == "simulated":
        noise = describe_noise(run.noise)
        return [text, "There was no noise." if run.noise.noiseless else f"Noise was {noise}."]
    sentences = [text]
    if rates := calibration_of(run):
        whose = f"The calibration that the service gave on {rates['date']}, for most circuits,"
        sentences.append(
            f"{'The noise model' if status.source == 'emulated' else whose} had fidelities of "
            f"{rates['one_qubit_fidelity']:.2%} for one-qubit gates, "
            f"{rates['two_qubit_fidelity']:.2%} for two-qubit gates and "
            f"{rates['readout_fidelity']:.2%} for readout, T1 {rates['t1']:.3g} s and "
            f"T2 {rates['t2']:.3g} s."
        )
    if status.faults:
        sentences.append(f"Faults were injected besides: {'; '.join(status.faults)}.")
    if (status.canary or "").startswith("overruled"):
        sentences.append("The work went on although control circuits had failed their check.")
    return sentences


def _dates(run: StoredRun) -> str:
    """From the sending of the first task that gave counts, to the collecting of the last."""
    measured = [each for each in run.ledger.attempts() if each.measured]
    times = [time for each in measured for time in (each.sent_at, each.ended_at) if time]
    first, last = (_day(pick(times, default=run.manifest.created_at)) for pick in (min, max))
    return f"on {first} (UTC)" if first == last else f"between {first} and {last} (UTC)"


def _day(time: float) -> str:
    return f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d}"


def _mitigation(analysis: Analysis, cite: Cite) -> list[str]:
    fitted, found = analysis.kernel.estimate.fitted, analysis.fit.diagnostics
    source = cite(repair_method(fitted.options.repair).citation)
    text = f"The kernel was estimated as “{analysis.fit.repair}”{source}"
    if (noise := fitted.estimator.removed_noise) is None:
        sentences = [f"{text}, with no correction for depolarising noise."]
    else:
        sentences = [
            f"{text}, which mitigates errors: it restores the {noise:.1%} of the signal that it "
            "puts down to noise."
        ]
    if any(note.startswith(CHOSEN_REPAIR) for note in analysis.fit.notes):
        sentences.append("Cross-validation chose between the repaired and the plain estimate.")
    if "rmse" in found:
        plain = found.get("unmitigated")
        sentences.append(
            f"Its RMSE against the noiseless kernel was {found['rmse']:.4f}"
            + (f", and {plain['rmse']:.4f} without mitigation." if plain else ".")
        )
    return sentences


def _tuning(analysis: Analysis, run: StoredRun) -> list[str]:
    fit, trials = analysis.fit, analysis.model.surface
    values = {name: value for name, value in fit.params.items() if name != "model"}
    settings = ", ".join(f"{name} = {value:.3g}" for name, value in values.items())
    text = f"The model was {model_kind(fit.model).title(fit.task)} ({settings})"
    tuned = [name for name in values if len({trial.get(name) for trial in trials}) > 1]
    factor = [f"It was {analysis.model.factor}."] if analysis.model.factor else []
    if not tuned:
        return [f"{text}, whose settings were not tuned.", *factor]
    chosen = " and ".join(filter(None, [", ".join(tuned[:-1]), tuned[-1]]))
    folds = "forward-chaining " if run.table["options"].get("split") == "ordered" else ""
    text += (
        f"; {folds}cross-validation of {METRICS[fit.metric].title} on the training rows chose "
        f"{chosen} among {counted(len(trials), 'setting')}"
    )
    trained = preprocessor_of(run).trained if run.manifest.feature_map else None
    if trained and trained.saw_targets:
        text += ", in simulated folds that each trained the angles again"
    return [f"{text}.", *factor]


def _rivals(fit: Fit, cite: Cite) -> list[str]:
    sentences = []
    if fit.all_columns:
        test = ", by a two-sided paired test at 5% on the test rows" if fit.verdict else ""
        sentences.append(
            f"We compared it with {rival_name(fit.all_columns)} on all columns, the better "
            f"classical model in cross-validation{test}."
        )
    if difference := fit.diagnostics.get("geometric_difference"):
        sentences.append(
            f"The noiseless kernel's geometric difference{cite(HUANG)} from a classical one was "
            f"{difference['value']:.3g}, on {counted(difference['rows'], 'training row')}."
        )
    return sentences


def _versions(found: Findings) -> str:
    versions = found.run.manifest.versions
    text = f"The run was made with {', '.join(' '.join(each) for each in versions.items())}"
    is_older = versions.get("qjobs") != __version__
    return f"{text}, and reported with qjobs {__version__}." if is_older else f"{text}."
