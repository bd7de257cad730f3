"""Opening the backend that a run's manifest names."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

from qjobs.arrays import Floats
from qjobs.backends.protocol import Backend
from qjobs.backends.simulated import Experiment, Sampler, SimulatedBackend
from qjobs.devices import Device, known_devices
from qjobs.errors import InputError
from qjobs.options import JobOptions
from qjobs.store.run import StoredRun
from qjobs.threads import CORES

if TYPE_CHECKING:
    from qjobs.backends.braket.backend import BraketBackend


@contextmanager
def open_backend(run: StoredRun, angles: Floats, options: JobOptions) -> Iterator[Backend]:
    manifest = run.manifest
    if options.cluster and manifest.paid:
        raise InputError("--cluster is for the local and aer backends.")
    if options.faults and manifest.source != "emulated":
        raise InputError("--faults is for an emulator backend, such as emulator:forte-1.")
    if manifest.paid:
        with open_braket(run, angles, options) as backend:
            yield backend
        return
    sampler: type[Sampler]
    if manifest.backend == "aer":
        from qjobs.backends.aer import AerSampler as sampler
    else:
        from qjobs.backends.local import LocalSampler as sampler
    experiment = _experiment(run, angles)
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


@contextmanager
def open_braket(run: StoredRun, angles: Floats, options: JobOptions) -> Iterator["BraketBackend"]:
    from qjobs.backends.braket.backend import AWS_PACE, BraketBackend
    from qjobs.backends.braket.service import Service
    from qjobs.backends.braket.site import locate

    manifest, listed = run.manifest, _listed_device(run)
    with ExitStack() as stack:
        url, pace = None, AWS_PACE
        if manifest.source == "emulated":
            from qjobs.emulator import Emulator, Faults

            faults = Faults.parse(options.faults or "")
            emulator = Emulator(run.path / "emulator", faults=faults, seed=manifest.seed)
            url = stack.enter_context(emulator).url
            pace = replace(pace, first_delay=0.05, longest_delay=2)
        service = Service(listed.region, url)
        stack.callback(service.close)
        site = locate(service, listed.region, options.s3, manifest.site, emulated=url is not None)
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
