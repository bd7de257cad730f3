"""New rows against a saved model: what they still need measured, and their answers."""

from dataclasses import dataclass
from decimal import Decimal

import numpy as np

from qjobs import limits
from qjobs.analysis.answers import blank, put, taken
from qjobs.analysis.matrices import Snapshot
from qjobs.analysis.saved_models import restore, training_answers
from qjobs.arrays import Floats, Ints
from qjobs.jobs.job import NewWork, run_job
from qjobs.models.fitting import Answers, Model
from qjobs.options import JobOptions
from qjobs.orders.orders import Order
from qjobs.schedule.backlog import Backlog
from qjobs.store.run import StoredRun
from qjobs.store.samples import identify
from qjobs.store.schema import SavedModel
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
    ids: Ints
    new: Floats
    need: Order

    @classmethod
    def of(cls, run: StoredRun, saved: SavedModel, angles: Floats) -> "RowsToPredict":
        (kernel, model), support = restore(saved), saved["support"]
        ids, new = identify(run.angles(), angles, limited=run.manifest.paid)
        limits.require_memory(len(ids), len(support), copies=limits.WORKING_COPIES)
        unseen = ids[~kernel.repeats(ids)]
        need = order_for(run.plan, saved["shots"], unseen, kernel.needs(support))
        return cls(run, saved, kernel, model, ids, new, need)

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

    def answers(self) -> Answers:
        ids, kernel = self.ids, self.kernel
        known, repeats = training_answers(self.saved), kernel.repeats(ids)
        rows = kernel.against(Snapshot(self.run).data, ids[~repeats], self.saved["support"])
        answers = blank(known, len(ids))
        put(answers, repeats, taken(known, np.searchsorted(kernel.train, ids[repeats])))
        put(answers, ~repeats, self.model.answers(rows))
        return answers
