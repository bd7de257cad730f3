"""From a run's counts to a tuned model, beside the noiseless kernel's and a classical one."""

from contextlib import nullcontext, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from qjobs.analysis.candidates import best_candidate
from qjobs.analysis.device_text import device_rows, kernel_label
from qjobs.analysis.diagnostics import diagnose
from qjobs.analysis.matrices import TableKernel, noiseless_states
from qjobs.analysis.refolds import refolding_of
from qjobs.arrays import Array, Floats
from qjobs.data.rows import Target
from qjobs.errors import InputError
from qjobs.keywords import subset
from qjobs.models import model_kind
from qjobs.models.baselines import TUNING_ROWS, classical_answers
from qjobs.models.fitting import Answers, Model, Tuning, fit_model
from qjobs.models.metrics import METRICS, PLAIN_METRIC, coverage, scores
from qjobs.options import AnalysisOptions
from qjobs.plan.refolding import Refolding
from qjobs.show.labels import describe_source, describe_strategy
from qjobs.show.sections import Section, Shown, number
from qjobs.store.run import StoredRun
from qjobs.threads import one_blas_thread

# A round number. On small kernels BLAS's other threads mostly spin, waiting for work.
THREADED_ROWS = 500

_COLUMNS = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced",
    "auc": "AUC",
    "r2": "R²",
    "rmse": "RMSE",
    "mape": "MAPE",
    "coverage": "In 95% interval",
}


@dataclass(frozen=True)
class Fit(Shown):
    """A fitted model's scores.

    Attributes:
        test: Metrics on the test rows, in the target's own units; None without test rows.
        noiseless, classical: The same metrics, with `params` and `cv_score`, for the noiseless
            quantum kernel and for a classical SVM on the same angles. An imported run has only
            the first, if it was given its intended states.
        cv_score: The cross-validated `metric` on the training rows.
        measured_share: Below 1 when the run was unfinished or has gaps.
        diagnostics: `alignment` and `rmse` against the noiseless kernel, `target_alignment`,
            and where they apply `concentrated`, `verdict`, `check_pairs`, and the figures of
            the device that `docs/strategies.md` lists, such as `mitigated` and `shot_error`.
        metric: What tuning improved, as `--metric` names it.
    """

    name: str
    model_name: str
    backend: str
    source: str
    strategy: str
    shots: int | None
    kernel: str
    repair: str
    model: str
    target: str
    task: str
    train_rows: int
    test_rows: int
    measured_share: float
    params: dict[str, Any]
    cv_score: float | None
    support_vectors: int
    test: dict[str, Any] | None
    noiseless: dict[str, Any] | None
    classical: dict[str, Any] | None
    diagnostics: dict[str, Any]
    notes: list[str]
    metric: str = ""

    def __post_init__(self) -> None:
        if not self.metric:  # Saved before there was a choice.
            object.__setattr__(self, "metric", PLAIN_METRIC[self.task])

    def sections(self) -> list[Section]:
        found = self.diagnostics
        kind = model_kind(self.model).title(self.task)
        rows = [
            ("Run", f"{self.name}, model {self.model_name}"),
            ("Counts", describe_source(self.backend, self.source)),
            ("Strategy", describe_strategy(self.strategy, self.shots)),
            (
                "Kernel",
                f"{self.kernel}{', mitigated' if found.get('mitigated') else ''}; {self.repair}",
            ),
            ("Model", f"{kind} for {self.target}, {self.support_vectors:,} support vectors"),
            ("Rows", f"{self.train_rows:,} training, {self.test_rows:,} test"),
            ("Target alignment", number(found["target_alignment"])),
            *device_rows(found),
        ]
        return [
            Section(rows),
            self.comparison(),
            self.per_class(),
            Section([(note,) for note in self.notes], "Notes"),
        ]

    def comparison(self) -> Section:
        metrics = {key: title for key, title in _COLUMNS.items() if key in (self.test or {})}
        ours: dict[str, Any] = (self.test or {}) | {
            "params": self.params,
            "cv_score": self.cv_score,
        }
        models: dict[str, dict[str, Any] | None] = {
            kernel_label(self.diagnostics): ours,
            "Noiseless": self.noiseless,
            "Classical": self.classical,
        }
        rows = [
            (
                label,
                *(number(result.get(key)) for key in [*metrics, "cv_score"]),
                _settings(result["params"]),
            )
            for label, result in models.items()
            if result
        ]
        score = f"CV {METRICS[self.metric].title}"
        title = "Test scores" if self.test else "Scores (there are no test rows)"
        return Section(rows, title, ("Kernel", *metrics.values(), score, "Settings"))

    def per_class(self) -> Section:
        rows = [
            (
                name,
                *(number(each[key]) for key in ("precision", "recall", "f1")),
                str(each["support"]),
            )
            for name, each in (self.test or {}).get("per_class", {}).items()
        ]
        return Section(rows, header=("Class", "Precision", "Recall", "F1", "Rows"))


def _settings(params: dict[str, Any]) -> str:
    return ", ".join(
        value if isinstance(value, str) else f"{name}={value:.3g}"
        for name, value in params.items()
        if value is not None
    )


@dataclass(frozen=True)
class Analysis:
    """A fit with what lies behind it. `predictions` are for the test rows."""

    fit: Fit
    kernel: TableKernel
    model: Model
    predictions: Array


def analyse(run: StoredRun, model_name: str, options: AnalysisOptions) -> Analysis:
    if run.manifest.unlabelled:
        raise InputError(
            f"{run.name!r} has no labels to learn. Import its counts again with --labels FILE, or "
            "take the kernel alone with export."
        )
    is_small = len(run.splits()[0]) < THREADED_ROWS
    with one_blas_thread() if is_small else nullcontext():
        return _analyse(run, model_name, options)


def _analyse(run: StoredRun, model_name: str, options: AnalysisOptions) -> Analysis:
    kernel, target = TableKernel.of(run, options, partial=options.partial), run.target
    tuning = subset(options, Tuning)
    tuning.ordered, tuning.seed = run.table["options"].get("split") == "ordered", run.manifest.seed
    tuning.labels, refolding = target.classes, refolding_of(run)
    best, choice = best_candidate(kernel, options, tuning, refolding)
    kernel, model, kind = best.kernel, best.model, best.kernel.estimate.fitted.kind
    answers = model.answers(kernel.test_matrix(model.support))
    noiseless = noiseless_fit = classical = None
    if run.manifest.source != "imported":
        classical = _classical(kernel, target, tuning, refolding)
    with suppress(InputError):  # Imported without intended states, or too wide to simulate.
        noiseless, noiseless_fit = _noiseless(kernel, target, tuning, model, refolding)

    diagnostics, notes = diagnose(kernel, model, noiseless, target)
    if refolding:
        diagnostics["target_alignment"] = refolding.alignment(kind, model.params.get("gamma"))
        notes.append(
            "The angles were trained on the targets, so the CV scores and the target alignment "
            "come from simulated folds that train them again."
        )
    fit = Fit(
        name=run.name,
        model_name=model_name,
        backend=run.manifest.backend,
        source=run.manifest.source,
        strategy=run.plan.strategy,
        shots=kernel.snapshot.shots,
        kernel=kernel.estimate.fitted.kind,
        repair=kernel.estimate.fitted.estimator.description,
        model=tuning.model,
        target=target.name,
        task=target.task,
        train_rows=len(kernel.train),
        test_rows=len(kernel.test),
        measured_share=kernel.selection.measured_share,
        params=model.params,
        cv_score=model.cv_score,
        support_vectors=len(model.support),
        test=_tested(answers, kernel, target) or None,
        noiseless=noiseless_fit,
        classical=classical,
        diagnostics=diagnostics,
        notes=[*model.notes, *choice, *notes],
        metric=model.metric or "",
    )
    return Analysis(fit, kernel, model, answers.predictions)


def _angles(kernel: TableKernel) -> tuple[Floats, Floats]:
    angles = kernel.snapshot.run.angles()
    return angles[kernel.train.samples], angles[kernel.test.samples]


def _classical(
    kernel: TableKernel, target: Target, tuning: Tuning, refolding: Refolding | None
) -> dict[str, Any]:
    train, test = _angles(kernel)
    guesses, params, cv_score = classical_answers(
        train,
        kernel.train.targets,
        test,
        target.task,
        tuning,
        refolding.angles if refolding else None,
    )
    return _tested(guesses, kernel, target) | {"params": params, "cv_score": cv_score}


def _noiseless(
    kernel: TableKernel, target: Target, tuning: Tuning, model: Model, refolding: Refolding | None
) -> tuple[Floats, dict[str, Any]]:
    """The noiseless training values, and the scores of a model tuned on them."""
    (ideal, inputs), kind = noiseless_states(kernel.snapshot.run), kernel.estimate.fitted.kind
    train, test = inputs[kernel.train.samples], inputs[kernel.test.samples]
    matrix = ideal.values(kind, train)
    if kernel.snapshot.shots or not np.allclose(matrix, kernel.estimate.matrix, 0, 1e-12):
        # On as few rows as the classical baseline: without noise C climbs, and libsvm slows down.
        settings: dict[str, Any] = {"groups": kernel.train.samples, "most_tuned": TUNING_ROWS}
        settings["refolded"] = refolding.exact(kind) if refolding else None
        model = fit_model(
            matrix, kernel.train.targets, target.task, tuning, kernel=kind, **settings
        )
    rows = np.empty((len(test), len(model.support)))
    if rows.size:
        rows = ideal.values(kind, test, train[model.support])
    chosen = {"params": model.params, "cv_score": model.cv_score}
    return matrix, _tested(model.answers(rows), kernel, target) | chosen


def _tested(answers: Answers, kernel: TableKernel, target: Target) -> dict[str, Any]:
    if not len(kernel.test):
        return {}
    truth = kernel.test.targets
    found = scores(target.task, truth, answers.predictions, target.classes, answers.probabilities)
    if answers.intervals is not None:
        found["coverage"] = coverage(truth, answers.intervals)
    return found
