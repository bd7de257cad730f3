"""What an earlier `fit` of a run spares a later one.

Only a current model is reused, and only by the very code that made it. So no change to the way of
fitting has to be remembered in a version number.
"""

from contextlib import suppress
from functools import cache
from pathlib import Path

from qjobs.analysis.result import Fit
from qjobs.analysis.saved_models import load_model, restore
from qjobs.digest import digest
from qjobs.errors import DamagedRunError, InputError
from qjobs.keywords import subset
from qjobs.options import AnalysisOptions, FitOptions
from qjobs.store import staleness
from qjobs.store.run import StoredRun
from qjobs.store.schema import Making, SavedModel
from qjobs.strategies.fitted import FittedKernel


def making_of(run: StoredRun, options: FitOptions) -> Making:
    """All that decides a `Fit` besides the run's rows and counts."""
    asked, purse = subset(options, AnalysisOptions), run.ledger.purse()
    settings = repr(vars(asked) | {"given": sorted(asked.given)})
    # A fit names its run, and may quote a budget for more shots.
    return {"code": _code(), "inputs": digest(settings, run.name, options.model_name, repr(purse))}


def same_fit(run: StoredRun, model_name: str, making: Making) -> Fit | None:
    """The saved scores, if fitting again would give just those."""
    saved = _reusable(run, model_name)
    if saved is None or saved.get("making") != making:
        return None
    fit = Fit(**saved["fit"])
    # Damaged columns cost it a rival, and may have been restored since.
    lacks_rival = fit.classical and not fit.all_columns and run.ledger.parts("columns/")
    return None if lacks_rival else fit


def known_kernel(run: StoredRun, kind: str) -> FittedKernel | None:
    """The estimator of this kind of kernel that any of the run's models holds."""
    for path in sorted(run.path.glob("models/[!.]*.npz")):
        if (saved := _reusable(run, path.stem)) and saved["fit"]["kernel"] == kind:
            return restore(saved)[0]
    return None


def _reusable(run: StoredRun, model_name: str) -> SavedModel | None:
    with suppress(DamagedRunError, InputError):  # It is unreadable, or there is none.
        saved = load_model(run, model_name)
        is_ours = "making" in saved and saved["making"]["code"] == _code()
        if is_ours and staleness.standing(run, saved) == "current":
            return saved
    return None


@cache
def _code() -> str:
    return digest(*map(Path.read_bytes, sorted(Path(__file__).parents[1].rglob("*.py"))))
