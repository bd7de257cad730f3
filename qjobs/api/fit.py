"""`fit`: counts to a tuned model. Offline."""

from qjobs.analysis.matrices import kind_of
from qjobs.analysis.result import Fit
from qjobs.analysis.reuse import known_kernel, making_of, same_fit
from qjobs.analysis.saved_models import save_model, table_extent
from qjobs.jobs.status import located
from qjobs.keywords import subset, takes
from qjobs.options import AnalysisOptions, FitOptions
from qjobs.store.run import StoredRun, checked_name
from qjobs.store.schema import Making


@takes(FitOptions)
def fit(options: FitOptions) -> Fit:
    """Repair a run's kernel, tune a model on its training rows, and keep it as `model_name`."""
    run, name = StoredRun.open(options.name, options.store), options.model_name
    making = making_of(run, options)
    found = same_fit(run, checked_name(name, "model"), making) or _fit_afresh(run, options, making)
    # Only now, since a kept model goes into reports and must name no folder.
    if (more := found.diagnostics.get("more_shots")) and more["command"]:
        more["command"] = located(run, more["command"])
    return found


def _fit_afresh(run: StoredRun, options: FitOptions, making: Making) -> Fit:
    from qjobs.analysis.fit import analyse  # Importing it takes longer than reading a saved fit.

    extent = table_extent(run)  # First, so that what a writer adds meanwhile outdates the model.
    analysis = analyse(run, options.model_name, options, known_kernel(run, kind_of(run, options)))
    try:
        save_model(run, analysis, dict(subset(options, AnalysisOptions).given), extent, making)
    except OSError as error:  # A read-only copy of a run still gives its scores.
        analysis.fit.notes.append(f"The model was not kept: {error.strerror}.")
    return analysis.fit
