"""A job manager for quantum kernel methods.

    table → angles → plan → batches → counts → kernel → model

Names are imported on first use, so that `qjobs --help` and `qjobs status` start at once.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from qjobs.analysis.fit import Fit as Fit
    from qjobs.api.cancel import cancel as cancel
    from qjobs.api.compare import compare as compare
    from qjobs.api.devices import list_devices as list_devices
    from qjobs.api.estimate import estimate as estimate
    from qjobs.api.export import export as export
    from qjobs.api.extend import extend as extend
    from qjobs.api.fit import fit as fit
    from qjobs.api.handle import Run as Run
    from qjobs.api.handle import open_run as open_run
    from qjobs.api.importing import import_counts as import_counts
    from qjobs.api.predict import predict as predict
    from qjobs.api.report import plots as plots
    from qjobs.api.report import report as report
    from qjobs.api.resume import resume as resume
    from qjobs.api.status import list_runs as list_runs
    from qjobs.api.submit import submit as submit
    from qjobs.api.submit import submit_async as submit_async
    from qjobs.api.verify import verify as verify
    from qjobs.errors import BudgetError as BudgetError
    from qjobs.errors import DamagedRunError as DamagedRunError
    from qjobs.errors import InputError as InputError
    from qjobs.errors import NotMeasuredError as NotMeasuredError
    from qjobs.errors import QjobsError as QjobsError
    from qjobs.errors import RunBusyError as RunBusyError
    from qjobs.errors import RunStoppedError as RunStoppedError
    from qjobs.estimators.kernel import QuantumKernel as QuantumKernel
    from qjobs.estimators.learned import LearnedAngles as LearnedAngles
    from qjobs.estimators.svm import QSVC as QSVC
    from qjobs.estimators.svm import QSVR as QSVR
    from qjobs.jobs.status import Status as Status
    from qjobs.plan.estimate import Estimate as Estimate

_NAMES = {
    "api.cancel": ("cancel",),
    "api.compare": ("compare",),
    "api.devices": ("list_devices",),
    "api.estimate": ("estimate",),
    "plan.estimate": ("Estimate",),
    "api.export": ("export",),
    "api.fit": ("fit",),
    "analysis.fit": ("Fit",),
    "api.handle": ("Run", "open_run"),
    "api.importing": ("import_counts",),
    "api.extend": ("extend",),
    "api.resume": ("resume",),
    "api.submit": ("submit", "submit_async"),
    "api.predict": ("predict",),
    "api.report": ("plots", "report"),
    "api.status": ("list_runs",),
    "jobs.status": ("Status",),
    "api.verify": ("verify",),
    "errors": (
        *("BudgetError", "DamagedRunError", "InputError", "NotMeasuredError"),
        *("QjobsError", "RunBusyError", "RunStoppedError"),
    ),
    "estimators.kernel": ("QuantumKernel",),
    "estimators.learned": ("LearnedAngles",),
    "estimators.svm": ("QSVC", "QSVR"),
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'qjobs' has no attribute {name!r}")
    return getattr(import_module(f"qjobs.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
