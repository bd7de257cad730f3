"""`report` and `plots`: a run as one HTML page, or as figures. Offline; the run is only read."""

from pathlib import Path

from matplotlib.figure import Figure

from qjobs.jobs.status import describe_source
from qjobs.reporting import circuit, device, facts, kernels, models
from qjobs.reporting.canvas import Plot
from qjobs.reporting.findings import Findings, examine
from qjobs.reporting.page import page_style, render
from qjobs.reporting.steps import reproduction
from qjobs.store.canaries import latest_canary
from qjobs.store.files import write_whole
from qjobs.store.outputs import checked_output
from qjobs.store.run import Location, StoredRun


def report(
    name: str, *, out: str | Path, store: Location = None, model_name: str | None = None
) -> Path:
    """Write a run's report to `out`, as one HTML file that needs nothing else, and return its path.

    Args:
        model_name: A saved model. By default the run's default one, or else a fit that is not kept.
    """
    run, path = StoredRun.open(name, store), checked_output(out, ".html")
    found = examine(run, model_name)
    steps, caveats = reproduction(found)
    with page_style():
        page = render(
            status=found.status,
            fit=found.outcome and found.outcome.fit,
            kernels=found.kernels,
            plots=_draw(found),
            notes=found.notes,
            steps=steps,
            caveats=caveats,
            **facts.describe(found),
        )
    write_whole(path, page.encode(errors="replace"))
    return path


def plots(name: str, *, store: Location = None, model_name: str | None = None) -> dict[str, Figure]:
    """The report's figures by name, leaving out those that the run has nothing for.

    They are `kernels`, `spectrum`, `confusion` or `parity`, `comparison`, `tuning`, `circuit`,
    `spending` and `canary`. pyplot does not know of them, so there is nothing to close.

    >>> import qjobs
    >>> sorted(qjobs.submit("iris", train=30, test=15, quiet=True).plots())
    ['circuit', 'comparison', 'confusion', 'kernels', 'spectrum', 'tuning']
    """
    return {**_draw(examine(StoredRun.open(name, store), model_name))}


def _draw(found: Findings) -> dict[str, Plot]:
    run, status = found.run, found.status
    drawn = _model_plots(found)
    if found.kernels:
        drawn["kernels"] = kernels.heat_maps(found.kernels)
        drawn["spectrum"] = kernels.spectra(found.kernels)
    if status.budget_usd is not None and (attempts := run.ledger.attempts()):
        drawn["spending"] = device.spending(attempts, status.budget_usd)
    if latest := latest_canary(run):
        drawn["canary"] = device.canary(latest)
    signed = {name: plot for name, plot in drawn.items() if plot}
    for plot in signed.values():
        plot.sign(f"{describe_source(status.backend, status.source)} · {status.strategy}")
    if run.manifest.feature_map:
        signed["circuit"] = circuit.diagram(run.feature_map)
    return signed


def _model_plots(found: Findings) -> dict[str, Plot | None]:
    if found.outcome is None:
        return {}
    outcome, fit = found.outcome, found.outcome.fit
    key, metric = facts.MAIN_METRIC[fit.task]
    results = facts.results(fit)
    scores = {
        label: {kernel: result.get(score) for kernel, result in results.items()}
        for label, score in (("Test", key), ("Cross-validated", "cv_score"))
    }
    drawn = {
        "comparison": models.comparison(scores, metric),
        "tuning": models.tuning(outcome.model.surface, outcome.model.params, metric),
    }
    if fit.test and fit.task == "classify":
        drawn["confusion"] = models.confusion(fit.test["confusion"], list(fit.test["per_class"]))
    elif fit.test:
        drawn["parity"] = models.parity(
            outcome.kernel.test.targets, outcome.predictions, fit.target
        )
    return drawn
