"""What the scheduler and the jobs need from a backend. Every method blocks, and is thread-safe."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import Protocol, TypeAlias

from qjobs.arrays import Ints
from qjobs.devices import LiveDevice
from qjobs.errors import QjobsError
from qjobs.orders.batches import Batch
from qjobs.orders.place_canary import PlaceCanary
from qjobs.store.ledger import Attempt
from qjobs.store.schema import CountsPart, Site

Keep: TypeAlias = Callable[[str], None]


class BackendError(QjobsError):
    """A call failed. Its subclass says whether a task may have come of it."""


class BusyError(BackendError):
    """Nothing happened, and the same call may work later."""


class MissingResultsError(BusyError):
    """A task has ended, but its results are not there or cannot be read."""


class RefusedError(BackendError):
    """Nothing happened, and nothing will until the user acts."""


class DeniedError(RefusedError):
    """The credentials are good but lack a permission."""


class UnknownOutcomeError(BackendError):
    """The call may or may not have taken effect."""


@dataclass(frozen=True)
class Pace:
    """How hard a backend may be driven. Times are in seconds.

    Attributes:
        window: The most batches in flight.
        workers: Threads that send, and as many again that collect.
        first_delay, longest_delay: The range of the backoff, for retries and for polling.
        search_delays: Waits before each search for a task whose fate is unknown.
        token_lifetime: How long after its first use a token is trusted to prevent a duplicate.
        price_lifetime: How long a price is trusted after it was read.
    """

    window: int
    workers: int
    sends_per_second: float = math.inf
    first_delay: float = 0.1
    longest_delay: float = 2.0
    search_delays: tuple[float, ...] = ()
    token_lifetime: float = math.inf
    price_lifetime: float = math.inf

    def delays(self) -> Iterator[float]:
        delay = self.first_delay
        while True:
            yield delay
            delay = min(2 * delay, self.longest_delay)


@dataclass(frozen=True)
class Reply:
    """How a task ended.

    Attributes:
        state: `done`, `failed` or `cancelled`. The last two may still hold counts.
        measured: Which of the task's circuits have counts, ascending.
        counts: Their readings, or None when there are none.
        retryable: Whether the circuits without counts could work on another try.
        ran_at: When the device finished it, if the service says.
    """

    state: str
    measured: Ints
    counts: CountsPart | None
    failure: str | None = None
    retryable: bool = True
    ran_at: float | None = None


@dataclass(frozen=True)
class Twin:
    """Another run of the same experiment, which keeps its results in the folder `s3`."""

    run_id: str
    name: str
    since: float
    s3: str


@dataclass(frozen=True)
class Survey:
    """What the account holds.

    Attributes:
        twin: A run that has paid, or is about to.
        searched: False if the credentials may not search, so that a twin may have been missed.
        claims: How many claims there are. All this holds for whoever makes the next.
        own_tasks: How many of this run's tasks were found.
    """

    twin: Twin | None
    searched: bool
    claims: int
    own_tasks: int


class Account(Protocol):
    """One run's view of the other runs that are billed to the same account."""

    def survey(self) -> Survey:
        """Look for another run that has paid for most of this one's samples."""

    def claim(self, survey: Survey) -> Twin | None:
        """Take the claim that `survey` left open. Returns any run that took it first."""

    def sent_the_same_circuits(self) -> bool:
        """Whether the tasks under this run's id turn a batch into the circuits that we would."""


class Backend(Protocol):
    pace: Pace

    @property
    def account(self) -> Account | None:
        """None if the backend is free."""

    def max_circuits(self, shots: int) -> int | None:
        """The most circuits of this many shots that one task may hold today, or None."""

    def price(self, shots: int) -> Decimal:
        """The price of one task with this many shots in all."""

    def refresh(self) -> str | None:
        """Read the price again, for `price` to give. Returns the device's calibration, as text."""

    def write_ahead(self, batch: Batch) -> None:
        """Do what can be done of a `request` for the whole batch before its turn comes."""

    def request(self, attempt: Attempt, batch: Batch) -> str:
        """Everything that `send` needs, as text that is stored before it is sent.

        Raises RunStoppedError if the device, as it is now, cannot run the batch.
        """

    def send(self, request: str) -> str:
        """Start a task and return its id. The same request again gives the same task."""

    def find(self, since: float) -> list[Attempt]:
        """The run's tasks that the service has made since then, whoever sent them.

        Their state is `cancelled` if someone has asked for that, and else `queued`.
        """

    def collect(self, attempt: Attempt, batch: Batch, keep: Keep) -> Reply | str:
        """The reply, or `queued` or `running`. A paid reply goes to `keep` before it is read."""


class PaidBackend(Backend, Protocol):
    site: Site
    live: LiveDevice

    @property
    def account(self) -> Account: ...

    def obstacle(self) -> QjobsError | None:
        """Why the device cannot take this run's tasks now, if it cannot."""

    def steer(self, canary: PlaceCanary) -> int:
        """Keep later batches off what `canary` found bad, wherever the chip has anything better.

        Returns how many of their places are doubtful all the same.
        """

    def prepare_bucket(self) -> None:
        """Make the place for results if need be. Raises if they could not be collected there."""

    def cancel(self, attempt: Attempt) -> None:
        """Ask for a task to be cancelled. Only collecting it tells whether that worked."""
