"""`fit`: counts to a tuned model. Offline."""

from qjobs.analysis.fit import Fit, analyse
from qjobs.analysis.saved_models import save_model, table_extent
from qjobs.jobs.status import located
from qjobs.keywords import subset, takes
from qjobs.options import AnalysisOptions, FitOptions
from qjobs.store.run import StoredRun, checked_name


@takes(FitOptions)
def fit(options: FitOptions) -> Fit:
    """Repair a run's kernel, tune a model on its training rows, and keep it as `model_name`."""
    run = StoredRun.open(options.name, options.store)
    extent = table_extent(run)  # First, so that what a writer adds meanwhile outdates the model.
    analysis = analyse(run, checked_name(options.model_name, "model"), options)
    try:
        save_model(run, analysis, dict(subset(options, AnalysisOptions).given), extent)
    except OSError as error:  # A read-only copy of a run still gives its scores.
        analysis.fit.notes.append(f"The model was not kept: {error.strerror}.")
    # Only now, since a kept model goes into reports and must name no folder.
    if (more := analysis.fit.diagnostics.get("more_shots")) and more["command"]:
        more["command"] = located(run, more["command"])
    return analysis.fit
