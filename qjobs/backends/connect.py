"""Opening the backend that a run's manifest names."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from qjobs.arrays import Floats
from qjobs.backends.protocol import Backend
from qjobs.backends.simulated import CORES, Experiment, Sampler, SimulatedBackend
from qjobs.devices import Device, known_devices
from qjobs.errors import InputError
from qjobs.store.run import StoredRun

if TYPE_CHECKING:
    from qjobs.backends.braket.backend import BraketBackend


@dataclass(frozen=True)
class Connection:
    """How to reach a backend this time. None of it changes what is measured.

    Attributes:
        s3: Where a new paid run keeps its results.
        cluster: The address of a Dask scheduler, for a free backend.
        faults: What the emulator should get wrong.
    """

    s3: str | None = None
    cluster: str | None = None
    faults: str | None = None


@contextmanager
def open_backend(run: StoredRun, angles: Floats, access: Connection) -> Iterator[Backend]:
    manifest = run.manifest
    if access.cluster and manifest.paid:
        raise InputError("--cluster is for the local and aer backends.")
    if access.faults and manifest.source != "emulated":
        raise InputError("--faults is for an emulator backend, such as emulator:forte-1.")
    if manifest.paid:
        with open_braket(run, angles, access) as backend:
            yield backend
        return
    sampler: type[Sampler]
    if manifest.backend == "aer":
        from qjobs.backends.aer import AerSampler as sampler
    else:
        from qjobs.backends.local import LocalSampler as sampler
    experiment = _experiment(run, angles)
    measure = sampler(experiment).measure  # Refuses at once what no engine can hold.
    if access.cluster:
        from qjobs.backends.cluster import cluster_backend

        with cluster_backend(access.cluster, sampler, experiment) as remote:
            yield remote
        return
    from threadpoolctl import threadpool_limits

    # A batch on each core beats all cores on one batch, and gives the same bits on any machine.
    with threadpool_limits(1):
        yield SimulatedBackend(measure, workers=CORES + 1)


@contextmanager
def open_braket(run: StoredRun, angles: Floats, access: Connection) -> Iterator["BraketBackend"]:
    from qjobs.backends.braket.backend import AWS_PACE, BraketBackend
    from qjobs.backends.braket.service import Service
    from qjobs.backends.braket.site import Site, locate

    manifest, listed = run.manifest, _listed_device(run)
    with ExitStack() as stack:
        url, pace = None, AWS_PACE
        if manifest.source == "emulated":
            from qjobs.emulator import Emulator, Faults

            faults = Faults.parse(access.faults or "")
            emulator = Emulator(run.path / "emulator", faults=faults, seed=manifest.seed)
            url = stack.enter_context(emulator).url
            pace = replace(pace, first_delay=0.05, longest_delay=2)
        service = Service(listed.region, url)
        stack.callback(service.close)
        pinned = Site(**manifest.site) if manifest.site else None
        site = locate(service, listed.region, access.s3, pinned, emulated=url is not None)
        experiment = _experiment(run, angles)
        yield BraketBackend(service, site, listed, manifest.uuid, run.name, experiment, pace)


def _listed_device(run: StoredRun) -> Device:
    """Today's entry in the price table, or the stored one if the table has dropped it."""
    stored = run.device
    assert stored is not None
    return next((device for device in known_devices() if device.arn == stored.arn), stored)


def _experiment(run: StoredRun, angles: Floats) -> Experiment:
    feature_map, noise = run.feature_map, run.noise
    return Experiment(feature_map, noise, angles, run.plan, run.sharding, run.manifest.seed)
