"""From a run's counts to a tuned model, tested beside its rivals."""

import operator
from collections.abc import Callable
from contextlib import nullcontext, suppress
from functools import partial
from typing import Any

from qjobs.analysis.candidates import Candidate, best_candidate
from qjobs.analysis.diagnostics import diagnose
from qjobs.analysis.matrices import TableKernel, noiseless_values
from qjobs.analysis.probe import diagnosed_rows
from qjobs.analysis.refolds import refolding_of
from qjobs.analysis.result import Fit
from qjobs.analysis.rivals import Rivals, Tested
from qjobs.analysis.saved_models import Analysis
from qjobs.arrays import Floats
from qjobs.errors import InputError
from qjobs.kernels.blocks import WHOLE_ROWS, among
from qjobs.keywords import subset
from qjobs.models.fitting import Tuning
from qjobs.options import AnalysisOptions
from qjobs.store.run import StoredRun
from qjobs.strategies.fitted import FittedKernel
from qjobs.threads import in_parallel, one_blas_thread

__all__ = ["Analysis", "Fit", "analyse"]

# A round number. On small kernels BLAS's other threads mostly spin, waiting for work.
THREADED_ROWS = 500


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
    run, tuning = kernel.snapshot.run, subset(options, Tuning)
    tuning.ordered, tuning.seed = run.table["options"].get("split") == "ordered", run.manifest.seed
    target, refolding = run.target, refolding_of(run)
    tuning.labels = target.classes
    rivals, kind = Rivals.of(kernel, tuning, refolding), kernel.estimate.fitted.kind
    noiseless = diagnosed = None
    with suppress(InputError):  # Imported without intended states, or too wide to simulate.
        values = noiseless_values(run, kind, kernel.train.samples)
        noiseless, diagnosed = values, among(values, diagnosed_rows(len(values)))

    jobs: dict[str, Callable[[], Any]] = {"ours": partial(_tuned, rivals, options, diagnosed)}
    if options.baselines:
        jobs |= rivals.classical()
    # Larger kernels give every core enough to do, and two at once would double the memory.
    is_shared = len(jobs) > 1 and len(kernel.train) <= WHOLE_ROWS
    results = in_parallel(operator.call, jobs.values(), only_if=is_shared)
    tested = dict(zip(jobs, results, strict=True))
    best, diagnostics, notes = tested.pop("ours")
    kernel, model = best.kernel, best.model
    answers = model.answers(kernel.test_matrix(model.support))
    if options.baselines and noiseless is not None:
        tested["noiseless"] = rivals.noiseless(best, noiseless)
        if run.manifest.source != "imported":
            diagnostics["geometric_difference"] = rivals.geometric_difference(model, noiseless)

    compared = rivals.verdict(answers, tested.get("all_columns", Tested()))
    compared |= dict.fromkeys(("noiseless", "classical"))
    for name, rival in tested.items():
        compared[name] = rival.entry
        notes += rival.notes
    test = rivals.scores(answers)
    interval = test.pop("interval", None)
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
        notes=notes,
        metric=rivals.metric,
        **compared,
    )
    return Analysis(fit, kernel, model, answers.predictions)


def _tuned(
    rivals: Rivals, options: AnalysisOptions, noiseless: Floats | None
) -> tuple[Candidate, dict[str, Any], list[str]]:
    """The run's own model, with its diagnostics and notes. `noiseless` is as for `diagnose`."""
    best, choice = best_candidate(rivals.kernel, options, rivals.tuning, rivals.refolding)
    model, target = best.model, best.kernel.snapshot.run.target
    diagnostics, warnings = diagnose(best.kernel, model, noiseless, target)
    factor = [f"The model was {model.factor}."] if model.factor else []
    return best, diagnostics, [*model.notes, *choice, *warnings, *factor]
