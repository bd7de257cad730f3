"""Which figures a run gets."""

from qjobs.reporting import chip, circuit, device, facts, kernels, models
from qjobs.reporting.canvas import Plot
from qjobs.reporting.findings import Findings
from qjobs.show.labels import describe_source
from qjobs.store.canaries import latest_canary


def draw(found: Findings) -> dict[str, Plot]:
    """The figures by name, leaving out those that the run has nothing for."""
    run, status = found.run, found.status
    drawn = _model_plots(found)
    if found.kernels:
        drawn["kernels"] = kernels.heat_maps(found.kernels)
        drawn["spectrum"] = kernels.spectra(found.kernels)
    if status.budget_usd is not None and (attempts := run.ledger.attempts()):
        drawn["spending"] = device.spending(attempts, status.budget_usd)
    if latest := latest_canary(run):
        drawn["canary"] = device.canary(latest)
    if run.chip:
        drawn["chip"] = chip.places(run)
    signed = {name: plot for name, plot in drawn.items() if plot}
    for plot in signed.values():
        plot.sign(f"{describe_source(status.backend, status.source)} · {status.strategy}")
    if run.manifest.feature_map:
        signed["circuit"] = circuit.diagram(run.feature_map)
    return signed


def _model_plots(found: Findings) -> dict[str, Plot | None]:
    if found.analysis is None:
        return {}
    analysis, fit = found.analysis, found.analysis.fit
    key, metric = facts.main_metric(fit)
    drawn = {
        "comparison": models.comparison(fit.models(), key, metric),
        "tuning": models.tuning(analysis.model.surface, analysis.model.params, metric),
    }
    if fit.test and fit.task == "classify":
        drawn["confusion"] = models.confusion(fit.test["confusion"], list(fit.test["per_class"]))
    elif fit.test:
        truth = analysis.kernel.test.targets
        drawn["parity"] = models.parity(truth, analysis.predictions, fit.target)
    return drawn
