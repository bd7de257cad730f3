"""The run that users hold."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import qjobs
from qjobs.jobs.status import Status, read_status
from qjobs.store.run import Location, StoredRun

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from qjobs.analysis.fit import Fit
    from qjobs.api.predict import Prediction
    from qjobs.api.verify import Verification
    from qjobs.arrays import Array
    from qjobs.plan.design import Source


_T = TypeVar("_T")


class Run:
    """A stored run. Each method is the function of the same name, for this run.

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

    def status(self) -> Status:
        return read_status(self._stored)

    def resume(self, **options: Any) -> "Run":
        return self._call(qjobs.resume, **options)

    def extend(self, data: "Source", **options: Any) -> "Run":
        return self._call(qjobs.extend, data, **options)

    def cancel(self, **options: Any) -> Status:
        return self._call(qjobs.cancel, **options)

    def fit(self, **options: Any) -> "Fit":
        return self._call(qjobs.fit, **options)

    def predict(self, data: "Source", **options: Any) -> "Prediction":
        return self._call(qjobs.predict, data, **options)

    def export(self, **options: Any) -> "dict[str, Array]":
        return self._call(qjobs.export, **options)

    def report(self, out: str | Path, **options: Any) -> Path:
        return self._call(qjobs.report, out=out, **options)

    def plots(self, **options: Any) -> "dict[str, Figure]":
        return self._call(qjobs.plots, **options)

    def verify(self, **options: Any) -> "Verification":
        return self._call(qjobs.verify, **options)

    def _call(self, function: Callable[..., _T], *arguments: Any, **options: Any) -> _T:
        if "name" in options:  # As `--name` does, for a model.
            options["model_name"] = options.pop("name")
        return function(self.name, *arguments, store=self.path.parent, **options)

    def __repr__(self) -> str:
        return f"open_run({self.name!r}, store={str(self.path.parent)!r})"

    def __str__(self) -> str:
        return str(self.status())

    def _repr_html_(self) -> str:
        return self.status()._repr_html_()


def open_run(name: str, store: Location = None) -> Run:
    """Open a run in `store`, `$QJOBS_STORE` or `./store`. No stored code is executed."""
    return Run(StoredRun.open(name, store))
