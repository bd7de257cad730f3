"""Free backends. A task is computed when it is collected, from a seed that its batch fixes."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from decimal import Decimal

import numpy as np

from qjobs.arrays import Array, Floats, Ints
from qjobs.backends.protocol import Keep, Pace, Reply
from qjobs.backends.readings import Draw, readings, zero_readings
from qjobs.circuits import FeatureMap
from qjobs.errors import QjobsError
from qjobs.orders.batches import Batch
from qjobs.orders.plan import Plan, Sharding
from qjobs.simulate import Noise
from qjobs.store.ledger import Attempt
from qjobs.store.run import StoredRun
from qjobs.store.schema import CountsPart

# Outcomes are drawn for a few samples at a time, to hold each thread's memory to 32 MB.
DRAW_BYTES = 2**25


@dataclass(frozen=True)
class Experiment:
    """All that a backend needs to turn a batch into circuits, and the manifest's `training`."""

    feature_map: FeatureMap
    noise: Noise
    angles: Floats
    plan: Plan
    sharding: Sharding
    seed: int
    training: str | None = None

    @property
    def exact(self) -> bool:
        return self.plan.shots is None


class Sampler(ABC):
    """Measures batches on a simulator."""

    def __init__(self, experiment: Experiment) -> None:
        self.experiment = experiment

    def __reduce__(self) -> tuple[type["Sampler"], tuple[Experiment]]:
        # A cluster's workers get the experiment and fill caches of their own.
        return type(self), (self.experiment,)

    def measure(self, batch: Batch) -> CountsPart:
        rng = np.random.default_rng([self.experiment.seed, *batch.key.encode()])
        if batch.kind == "pairs":
            return zero_readings(batch, self.zeros(batch, rng), batch.shots)
        return readings(batch, self._draws(batch, rng), self.experiment.plan)

    @abstractmethod
    def zeros(self, batch: Batch, rng: np.random.Generator) -> Array:
        """How often each pair reads all zeros, or the probability in an exact run."""

    @abstractmethod
    def outcomes(
        self, samples: Ints, basis: str, shots: int, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """The `bits` and `weights` of a `Draw`."""

    def _draws(self, batch: Batch, rng: np.random.Generator) -> Iterator[Draw]:
        step = max(1, DRAW_BYTES // (batch.shots * (self.experiment.feature_map.qubits + 8)))
        for index in np.unique(batch.second):
            basis, cells = self.experiment.plan.bases[index], np.flatnonzero(batch.second == index)
            for start in range(0, len(cells), step):
                some = cells[start : start + step]
                yield Draw(some, *self.outcomes(batch.first[some], basis, batch.shots, rng))


def listed_outcomes(weights: Array) -> tuple[Array, Array]:
    """Bits and weights for a weight on every outcome, shape (samples, 2**qubits)."""
    qubits = weights.shape[1].bit_length() - 1
    table = (np.arange(2**qubits)[:, None] >> np.arange(qubits)[::-1] & 1).astype(np.uint8)
    return np.broadcast_to(table, (len(weights), *table.shape)), weights


def single_shots(bits: Array) -> tuple[Array, Array]:
    """Bits and weights for one outcome a shot, shape (samples, shots, qubits)."""
    return bits, np.ones(bits.shape[:2], np.uint32)


class SimulatedBackend:
    account = None

    def __init__(self, measure: Callable[[Batch], CountsPart], workers: int) -> None:
        self._measure = measure
        self.pace = Pace(window=2 * workers, workers=workers)

    def max_circuits(self, shots: int) -> int | None:
        return None

    def price(self, shots: int) -> Decimal:
        return Decimal(0)

    def refresh(self) -> None:
        return None

    def write_ahead(self, batch: Batch) -> None:
        return None

    def request(self, attempt: Attempt, batch: Batch) -> str:
        return attempt.token

    def send(self, request: str) -> str:
        return request

    def find(self, since: float) -> list[Attempt]:
        return []

    def collect(self, attempt: Attempt, batch: Batch, keep: Keep) -> Reply:
        try:
            return Reply("done", np.arange(batch.circuits), self._measure(batch))
        except QjobsError:
            raise
        except Exception as error:  # A lost worker or a shortage of memory may pass.
            return Reply("failed", np.arange(0), None, f"{type(error).__name__}: {error}")


def experiment_of(run: StoredRun, angles: Floats) -> Experiment:
    seed, training = run.manifest.seed, run.manifest.training
    return Experiment(run.feature_map, run.noise, angles, run.plan, run.sharding, seed, training)
