"""From a run's counts to a tuned model, tested beside its rivals."""

from contextlib import nullcontext, suppress
from dataclasses import asdict, dataclass
from typing import Any

from qjobs.analysis.candidates import best_candidate
from qjobs.analysis.diagnostics import diagnose
from qjobs.analysis.matrices import TableKernel, noiseless_values
from qjobs.analysis.probe import diagnosed_rows
from qjobs.analysis.refolds import refolding_of
from qjobs.analysis.result import Fit
from qjobs.analysis.rivals import Rivals
from qjobs.arrays import Array
from qjobs.errors import InputError
from qjobs.kernels.blocks import Values, among
from qjobs.keywords import subset
from qjobs.models.fitting import Answers, Model, Tuning
from qjobs.models.statistics import paired_test, said_for
from qjobs.options import AnalysisOptions
from qjobs.store.run import StoredRun
from qjobs.strategies.fitted import FittedKernel
from qjobs.threads import one_blas_thread

__all__ = ["Analysis", "Fit", "analyse"]

# A round number. On small kernels BLAS's other threads mostly spin, waiting for work.
THREADED_ROWS = 500


@dataclass(frozen=True)
class Analysis:
    """A fit with what lies behind it. `predictions` are for the test rows."""

    fit: Fit
    kernel: TableKernel
    model: Model
    predictions: Array


def analyse(
    run: StoredRun, model_name: str, options: AnalysisOptions, known: FittedKernel | None = None
) -> Analysis:
    """Fit and test a model. `known` is an earlier estimate from the counts that the run has now."""
    if run.manifest.unlabelled:
        raise InputError(
            f"{run.name!r} has no labels to learn. Import its counts again with --labels FILE, or "
            "take the kernel alone with export."
        )
    is_small = len(run.splits()[0]) < THREADED_ROWS
    with one_blas_thread() if is_small else nullcontext():
        kernel = TableKernel.of(run, options, partial=options.partial, known=known)
        return _analyse(kernel, model_name, options)


def _analyse(kernel: TableKernel, model_name: str, options: AnalysisOptions) -> Analysis:
    run = kernel.snapshot.run
    target = run.target
    tuning = subset(options, Tuning)
    tuning.ordered, tuning.seed = run.table["options"].get("split") == "ordered", run.manifest.seed
    tuning.labels, refolding = target.classes, refolding_of(run)
    best, choice = best_candidate(kernel, options, tuning, refolding)
    kernel, model, kind = best.kernel, best.model, best.kernel.estimate.fitted.kind
    answers = model.answers(kernel.test_matrix(model.support))
    assert model.metric is not None
    rivals, noiseless = Rivals(kernel, model, model.metric, tuning, refolding), None
    diagnosed = None
    with suppress(InputError):  # Imported without intended states, or too wide to simulate.
        values = noiseless_values(run, kind, kernel.train.samples)
        noiseless, diagnosed = values, among(values, diagnosed_rows(len(values)))

    diagnostics, notes = diagnose(kernel, model, diagnosed, target)
    if model.factor:
        notes.append(f"The model was {model.factor}.")
    test, compared = rivals.scores(answers), dict[str, Any](noiseless=None, classical=None)
    interval = test.pop("interval", None)
    if options.baselines:
        compared |= _compared(rivals, answers, noiseless, notes)
        notes += rivals.notes
        if noiseless is not None and run.manifest.source != "imported":
            diagnostics["geometric_difference"] = rivals.geometric_difference(noiseless)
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
        test=test or None,
        interval=interval,
        diagnostics=diagnostics,
        notes=[*model.notes, *choice, *notes],
        metric=model.metric,
        **compared,
    )
    return Analysis(fit, kernel, model, answers.predictions)


def _compared(
    rivals: Rivals, ours: Answers, noiseless: Values | None, notes: list[str]
) -> dict[str, Any]:
    """The fields of a `Fit` that come from other models. Adds to `notes` if one is missing."""
    found: dict[str, Any] = {"constant": rivals.constant().entry}
    if noiseless is not None:
        found["noiseless"] = rivals.noiseless(noiseless).entry
    if rivals.kernel.snapshot.run.manifest.source == "imported":
        return found
    found["classical"] = rivals.same_angles().entry
    try:
        best = rivals.all_columns()
    except InputError as reason:
        notes.append(f"No classical model on all columns can be shown: {reason}.")
        return found
    found["all_columns"], metric = best.entry, rivals.metric
    if best.answers:
        said = (
            said_for(metric, each.predictions, each.probabilities) for each in (ours, best.answers)
        )
        if paired := paired_test(metric, rivals.kernel.test.targets, *said):
            found["paired"] = asdict(paired)
            found["verdict"] = found["paired"].pop("verdict")
    return found
