"""New rows against a saved model: what they still need measured, and their answers."""

from dataclasses import dataclass
from decimal import Decimal

import numpy as np

from qjobs import limits
from qjobs.analysis.matrices import Snapshot
from qjobs.analysis.saved_models import fit_command, load_model, model_standing, restore
from qjobs.arrays import Array, Floats, Ints
from qjobs.errors import InputError
from qjobs.jobs.job import NewWork, run_job
from qjobs.models.fitting import Model
from qjobs.options import JobOptions
from qjobs.orders.orders import Order
from qjobs.schedule.backlog import Backlog
from qjobs.store.run import StoredRun
from qjobs.store.samples import identify
from qjobs.store.schema import SavedModel
from qjobs.store.staleness import EXPLANATIONS
from qjobs.strategies import order_for
from qjobs.strategies.fitted import FittedKernel


@dataclass(frozen=True)
class RowsToPredict:
    """Rows to predict, matched with a model and with the run as it was at one moment.

    Attributes:
        ids: Each row's sample. `new` holds the angles of those that the run lacks.
        need: The cells that the answers take.
    """

    run: StoredRun
    saved: SavedModel
    kernel: FittedKernel
    model: Model
    outdated: bool
    ids: Ints
    new: Floats
    need: Order

    @classmethod
    def of(cls, run: StoredRun, model_name: str, angles: Floats) -> "RowsToPredict":
        saved = load_model(run, model_name)
        standing = model_standing(run, saved)
        if standing == "invalid":
            raise InputError(
                f"The model {model_name!r} cannot be used: {EXPLANATIONS[standing]}, as happens "
                "when an older ledger is put back. Nothing was measured or spent. "
                f"Fit it again with: {fit_command(run, model_name)}"
            )
        (kernel, model), support = restore(saved), saved["support"]
        ids, new = identify(run.angles(), angles)
        limits.require_memory(len(ids), len(support), copies=limits.WORKING_COPIES)
        unseen = ids[~kernel.repeats(ids)]
        need = order_for(run.plan, saved["shots"], unseen, kernel.needs(support))
        return cls(run, saved, kernel, model, standing == "outdated", ids, new, need)

    def is_stored(self) -> bool:
        """Whether the run can answer as it is."""
        if len(self.new):
            return False
        if self.kernel.repeats(self.ids).all() or not self.need.size():
            return True
        return Backlog.if_ordered(self.run, self.need).all_stored()

    def measure(self, options: JobOptions) -> Decimal:
        """Measure what the run lacks, and return the cost. The caller holds the run's lock."""
        before, orders = self.run.ledger.purse().spent, [self.need] if self.need.size() else []
        run_job(self.run, NewWork(orders, self.new, need=self.need), options)
        return self.run.ledger.purse().spent - before

    def answers(self) -> Array:
        ids, kernel, known = self.ids, self.kernel, self.saved["train_predictions"]
        predicted, repeats = np.empty(len(ids), known.dtype), kernel.repeats(ids)
        predicted[repeats] = known[np.searchsorted(kernel.train, ids[repeats])]
        rows = kernel.against(Snapshot(self.run).data, ids[~repeats], self.saved["support"])
        predicted[~repeats] = self.model.predict(rows)
        return predicted
