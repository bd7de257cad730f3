"""The run that users hold."""

from pathlib import Path
from typing import TYPE_CHECKING

from qjobs.errors import file_errors
from qjobs.jobs.status import Status, read_status
from qjobs.keywords import run_takes
from qjobs.options import (
    CancelOptions,
    ExportOptions,
    ExtendOptions,
    FitOptions,
    Location,
    PlotsOptions,
    PredictOptions,
    ReportOptions,
    ResumeOptions,
    VerifyOptions,
)
from qjobs.store.run import StoredRun

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from qjobs.analysis.estimator import SimulatedClassifier, SimulatedRegressor
    from qjobs.analysis.fit import Fit
    from qjobs.api.predict import Prediction
    from qjobs.api.verify import Verification
    from qjobs.arrays import Array


class Run:
    """A stored run. Each method is the function of the same name, for this run.

    >>> import qjobs
    >>> run = qjobs.submit("iris", train=30, test=15, quiet=True)
    >>> run.fit().test["accuracy"] > 0.8
    True
    >>> run.export()["K_test"].shape
    (15, 30)
    """

    def __init__(self, stored: StoredRun) -> None:
        self._stored = stored

    @property
    def name(self) -> str:
        return self._stored.name

    @property
    def path(self) -> Path:
        return self._stored.path

    @property
    def store(self) -> Path:
        return self.path.parent

    def status(self) -> Status:
        return read_status(self._stored)

    @run_takes(ResumeOptions)
    def resume(self, options: ResumeOptions) -> "Run":
        """Collect and finish the run, or add shots."""
        from qjobs.jobs.growing import resume_run

        return Run(resume_run(options))

    @run_takes(ExtendOptions)
    def extend(self, options: ExtendOptions) -> "Run":
        """Add rows, measuring only what is new."""
        from qjobs.jobs.growing import extend_run

        return Run(extend_run(options))

    @run_takes(CancelOptions)
    def cancel(self, options: CancelOptions) -> Status:
        """Cancel waiting tasks, keeping their results."""
        from qjobs.api.cancel import cancel

        return cancel(**options.given)

    @run_takes(FitOptions)
    def fit(self, options: FitOptions) -> "Fit":
        """Repair the kernel and tune a model."""
        from qjobs.api.fit import fit

        return fit(**options.given)

    @run_takes(PredictOptions)
    def predict(self, options: PredictOptions) -> "Prediction":
        """Score new rows, measuring only what the model needs."""
        from qjobs.api.predict import predict

        return predict(**options.given)

    def estimator(self, model_name: str = "default") -> "SimulatedClassifier | SimulatedRegressor":
        """A fitted model as a scikit-learn estimator, which takes raw rows and simulates them.

        It measures and stores nothing, and its pickle works without the run.
        """
        from qjobs.analysis.estimator import estimator_of

        return estimator_of(StoredRun.open(self.name, self.store), model_name)

    @run_takes(ExportOptions)
    def export(self, options: ExportOptions) -> "dict[str, Array]":
        """The kernel, angles and targets as arrays."""
        from qjobs.api.export import export

        return export(**options.given)

    @run_takes(ReportOptions)
    def report(self, options: ReportOptions) -> Path:
        """Write the report as one HTML file."""
        from qjobs.api.report import report

        return report(**options.given)

    @run_takes(PlotsOptions)
    def plots(self, options: PlotsOptions) -> "dict[str, Figure]":
        """The report's figures, by name."""
        from qjobs.api.report import plots

        return plots(**options.given)

    @run_takes(VerifyOptions)
    def verify(self, options: VerifyOptions) -> "Verification":
        """Check for damage."""
        from qjobs.api.verify import verify

        return verify(**options.given)

    def __repr__(self) -> str:
        return f"open_run({self.name!r}, store={str(self.store)!r})"

    def __str__(self) -> str:
        return str(self.status())

    def _repr_html_(self) -> str:
        return self.status()._repr_html_()


@file_errors()
def open_run(name: str | Path, store: Location = None) -> Run:
    """Open a run by its folder, or by its name in `store`, `$QJOBS_STORE` or `./store`.

    No stored code is executed.
    """
    return Run(StoredRun.open(name, store))
