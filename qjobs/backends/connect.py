"""Opening the backend that a run's manifest names."""

from collections.abc import Iterator
from contextlib import contextmanager

from qjobs.arrays import Floats
from qjobs.backends.protocol import Backend
from qjobs.backends.simulated import Sampler, SimulatedBackend, experiment_of
from qjobs.errors import InputError
from qjobs.options import JobOptions
from qjobs.store.run import StoredRun
from qjobs.threads import CORES


@contextmanager
def open_backend(run: StoredRun, angles: Floats, options: JobOptions) -> Iterator[Backend]:
    manifest = run.manifest
    if options.cluster and manifest.paid:
        raise InputError("--cluster is for the local and aer backends.")
    if options.faults and manifest.source != "emulated":
        raise InputError("--faults is for an emulator backend, such as emulator:forte-1.")
    if manifest.paid:
        from qjobs.backends.braket.backend import open_braket

        with open_braket(run, angles, options) as backend:
            yield backend
        return
    sampler: type[Sampler]
    if manifest.backend == "aer":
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
        yield SimulatedBackend(measure, workers=CORES + 1)
