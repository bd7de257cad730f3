"""The counts of a free kernel that has no store.

A model is sound only if predicting sees the plan and the counts that training saw. So a kernel
plans once for each choice of settings, and then adds to that run.

A run in memory cannot be pickled, and it holds a limited number of samples. But a simulator's
draws follow from the seed and the orders alone. So the additions are written down, and making them
again gives the same counts: after unpickling, on returning to earlier settings, or in a full run
that has to start again from its training rows.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from qjobs import limits
from qjobs.arrays import Floats, Ints
from qjobs.digest import digest
from qjobs.estimators.requests import KernelRequest
from qjobs.jobs.job import NewWork, open_job, run_job
from qjobs.options import JobOptions
from qjobs.store.manifest import Manifest
from qjobs.store.run import StoredRun
from qjobs.store.samples import first_matches


@dataclass(frozen=True, eq=False)
class History:
    """A run's manifest, and the work that was added to it, in order."""

    manifest: Manifest
    additions: list[NewWork]

    @classmethod
    def begin(cls, request: KernelRequest) -> "History":
        planned, orders = request.first_plan()
        return cls(planned.manifest(), [NewWork(orders, planned.design.angles)])

    def replay(self) -> StoredRun:
        run = StoredRun.in_memory(self.manifest)
        for work in self.additions:
            run_job(run, work, JobOptions(quiet=True))
        return run

    def with_room_for(self, request: KernelRequest) -> "History":
        """This history if the request fits. Otherwise as much of its start as training needs."""
        if self._fits(request):
            return self
        held, wanted = self._sample_ids(request.columns)
        columns = np.flatnonzero(np.isin(held, wanted))
        ends = np.cumsum([len(samples) for samples in self._samples()])
        needed = np.searchsorted(ends, columns.max(initial=0), side="right") + 1
        start = History(self.manifest, self.additions[:needed])
        return start if start._fits(request) else History.begin(request)

    def _fits(self, request: KernelRequest) -> bool:
        ids = self._sample_ids(np.r_[request.rows, request.columns])
        return len(np.union1d(*ids)) <= limits.SAMPLES

    def _sample_ids(self, angles: Floats) -> list[Ints]:
        """An id for each held sample, and for each row of `angles`. Equal samples share one."""
        ids = first_matches(np.concatenate([*self._samples(), angles]))
        return np.split(ids, [len(ids) - len(angles)])

    def _samples(self) -> list[Floats]:
        return [work.samples for work in self.additions if work.samples is not None]


class Memory:
    """A history for each choice of settings, and the run of the one that was used last."""

    def __init__(self) -> None:
        self._histories: dict[str, History] = {}
        self._latest: tuple[History, StoredRun] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_latest": None}

    def measure(self, request: KernelRequest) -> StoredRun:
        """Return a run that holds what `request` needs, measuring only what is new."""
        options = request.setup.options
        settings = digest(request.identity(), [options.shots, options.bandwidth])
        known = self._histories.get(settings)
        history = known.with_room_for(request) if known else History.begin(request)
        if self._latest is None or self._latest[0] is not history:
            self._latest = history, history.replay()
        self._histories[settings] = history
        run = self._latest[1]
        work = request.new_work(run)
        with open_job(run, work, JobOptions(quiet=True)) as job:
            if job.approval.orders or (work.samples is not None and len(work.samples)):
                history.additions.append(work)
            job.wait()
        return run
