"""Opening the backend that a run's manifest names, and reading the replies that it gave."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress

from qjobs.arrays import Floats
from qjobs.backends.braket.results import Document, read_reply, task_of
from qjobs.backends.protocol import Backend, PaidBackend, Reply
from qjobs.backends.simulated import Sampler, SimulatedBackend, experiment_of
from qjobs.errors import DamagedRunError
from qjobs.machine import cores
from qjobs.options import JobOptions
from qjobs.orders.batches import Batch
from qjobs.store.ledger import Attempt
from qjobs.store.replies import load_reply, reply_file
from qjobs.store.run import StoredRun


def open_paid(
    run: StoredRun, angles: Floats, options: JobOptions
) -> AbstractContextManager[PaidBackend]:
    from qjobs.backends.braket.backend import open_braket  # A free run does not wait for botocore.

    return open_braket(run, angles, options)


@contextmanager
def open_simulator(run: StoredRun, angles: Floats, options: JobOptions) -> Iterator[Backend]:
    sampler: type[Sampler]
    if run.manifest.backend == "aer":
        from qjobs.backends.aer import AerSampler as sampler
    else:
        from qjobs.backends.local import LocalSampler as sampler
    experiment = experiment_of(run, angles)
    measure = sampler(experiment).measure  # Refuses at once what no engine can hold.
    if options.cluster:
        from qjobs.backends.cluster import cluster_backend

        with cluster_backend(options.cluster, sampler, experiment) as remote:
            yield remote
        return
    from threadpoolctl import threadpool_limits

    # A batch on each core beats all cores on one batch, and gives the same bits on any machine.
    with threadpool_limits(1):
        yield SimulatedBackend(measure, workers=cores() + 1)


def read_saved_reply(run: StoredRun, attempt: Attempt, sent: Batch) -> Reply:
    """The counts in a paid attempt's saved reply. Uses no network."""
    saved = _own_reply(run, attempt)
    return read_reply(saved, sent, run.plan, run.manifest.qubits, placed=run.chip is not None)


def lost_replies(run: StoredRun) -> list[Attempt]:
    """The paid attempts that have counts, but no sound reply."""
    lost = []
    for attempt in run.ledger.attempts() if run.manifest.paid else ():
        try:
            if attempt.measured:
                _own_reply(run, attempt)
        except DamagedRunError:
            lost.append(attempt)
    return lost


def _own_reply(run: StoredRun, attempt: Attempt) -> Document:
    """The saved reply, unless another ledger has given the attempt's name to another task."""
    reply: Document = load_reply(run, attempt.name)
    with suppress(KeyError, TypeError):
        if task_of(reply) == attempt.task:
            return reply
    raise DamagedRunError(f"{reply_file(attempt.name)} is not the reply to {attempt.task}.")
