"""Local batches computed by a Dask cluster. Workers only compute; this process still writes."""

from collections.abc import Iterator
from contextlib import contextmanager

from qjobs.backends.simulated import Experiment, Sampler, SimulatedBackend
from qjobs.errors import InputError
from qjobs.orders.batches import Batch
from qjobs.store.schema import CountsPart


@contextmanager
def cluster_backend(
    address: str, sampler: type[Sampler], experiment: Experiment
) -> Iterator[SimulatedBackend]:
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError("--cluster needs Dask: install qjobs with its [dask] extra.") from error
    try:
        client = Client(address, timeout=10, set_as_default=False)
        client.wait_for_workers(1, timeout=30)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler with workers answers at {address}: {error}") from error
    with client:
        # A task rather than scattered data, so that Dask makes it again if its worker dies.
        shared = client.submit(sampler, experiment, pure=False)

        def measure(batch: Batch) -> CountsPart:
            counts: CountsPart = client.submit(_measure, shared, [batch], pure=False).result()
            return counts

        yield SimulatedBackend(measure, workers=2 * sum(client.nthreads().values()))


def _measure(sampler: Sampler, boxed: list[Batch]) -> CountsPart:
    from threadpoolctl import threadpool_limits

    # The same single-threaded products as on one machine, so the same bits.
    with threadpool_limits(1):
        return sampler.measure(boxed[0])
