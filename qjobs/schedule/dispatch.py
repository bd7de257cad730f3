"""Getting circuits to a backend once, whatever goes wrong on the way.

A request that times out or meets a 500 may have made a task. Sending a new one could pay twice, and
giving up could lose shots that are paid for. So the request, its token and its price are written
down first; an unknown outcome is settled by finding the task, or by replaying the same token while
it can be trusted; and what stays unknown stays reserved, for the user to decide.
"""

import bisect
import itertools
import time
from dataclasses import replace
from decimal import Decimal

import anyio
from anyio import to_thread

from qjobs.arrays import Ints
from qjobs.backends.protocol import Backend, BusyError, RefusedError, UnknownOutcomeError
from qjobs.errors import BudgetError, QjobsError, RunStoppedError
from qjobs.money import to_micros
from qjobs.orders.batches import Batch
from qjobs.ranges import from_ranges, to_ranges
from qjobs.rate import RateLimit
from qjobs.schedule.recovery import adopt
from qjobs.store.ledger import Attempt
from qjobs.store.run import StoredRun

# Calls in a row that may meet a busy service before the run pauses.
PATIENCE = 12
REPLAYS = 5  # Of a request with an unknown outcome, before that is left to the user.
SEND_BURST = 10  # Tasks that may be sent at once before the rate limit applies.


class Dispatcher:
    """Sends attempts until `halt` is called. `halted` then holds the first reason.

    Args:
        shown_price: What a task of one shot cost when the work was approved. By default, the
            backend's present price.
    """

    def __init__(
        self, run: StoredRun, backend: Backend, shown_price: Decimal | None = None
    ) -> None:
        self.halted: QjobsError | None = None
        self._run = run
        self._ledger = run.ledger
        self._backend = backend
        self._rate = RateLimit(backend.pace.sends_per_second, SEND_BURST, anyio.current_time)
        self._senders = anyio.Semaphore(backend.pace.workers)
        self._writer = anyio.CapacityLimiter(1)  # More would only share the interpreter's lock.
        self._till = anyio.Lock()
        self._searching = anyio.Lock()
        self._searched_at = -float("inf")
        self._shown_price = backend.price(1) if shown_price is None else shown_price
        self._priced_at = -float("inf")

    def halt(self, reason: QjobsError) -> None:
        self.halted = self.halted or reason

    def doubt_price(self) -> None:
        """Have the price read again before the next task is sent."""
        self._priced_at = -float("inf")

    async def send(self, batch: Batch, circuits: Ints, number: int) -> None:
        """Send as many of `circuits` as the budget allows, as try `number` of the batch."""
        async with self._senders:
            is_whole = len(circuits[: self._backend.max_circuits(batch.shots)]) == batch.circuits
            if is_whole and not self.halted:
                await to_thread.run_sync(self._backend.write_ahead, batch, limiter=self._writer)
            for tries, delay in enumerate(self._backend.pace.delays(), start=1):
                # One at a time, and only when its turn has come: a crash then leaves hardly
                # anything that is reserved but was never sent.
                async with self._till:
                    if not self.halted:
                        await anyio.sleep(self._rate.delay())
                        await self._check_price()
                    if self.halted:
                        return None
                    with anyio.CancelScope(shield=True):
                        attempt = await to_thread.run_sync(self._reserve, batch, circuits, number)
                if attempt is None:
                    return None
                try:
                    with anyio.CancelScope(shield=True):
                        return await to_thread.run_sync(self._deliver, attempt)
                except UnknownOutcomeError:
                    return await self.trace(attempt, batch)
                except (BusyError, RefusedError) as error:
                    self._ledger.release(attempt)
                    if isinstance(error, RefusedError) or tries == PATIENCE:
                        return self.halt(RunStoppedError(str(error)))
                await anyio.sleep(delay)

    async def trace(self, attempt: Attempt, batch: Batch) -> None:
        """Find out what became of an attempt that has no task yet."""
        pace = self._backend.pace
        for delay in itertools.islice(pace.delays(), REPLAYS):
            for wait in pace.search_delays if self._replayable(attempt) else ():
                await anyio.sleep(wait)
                await self._search()
                if attempt not in self._ledger.attempts(attempt.batch):
                    return None
            await anyio.sleep(self._rate.delay())
            if self._replayable(attempt):
                async with self._till:
                    await self._check_price()
            # A replay may be the first copy to arrive, and is then billed at today's price.
            if not self._replayable(attempt) or self._price_has_changed(attempt, batch):
                return None
            try:
                return await to_thread.run_sync(self._deliver, attempt)
            except RefusedError as error:
                # This says nothing about the first try, so the money stays reserved.
                return self.halt(RunStoppedError(str(error)))
            except (BusyError, UnknownOutcomeError):
                await anyio.sleep(delay)

    async def _check_price(self) -> None:
        """Halt unless the price is known, and no higher than the one that was approved."""
        if anyio.current_time() - self._priced_at > self._backend.pace.price_lifetime:
            try:
                calibration = await to_thread.run_sync(self._backend.refresh)
            except QjobsError as error:
                self.halted = RunStoppedError(f"Today's price could not be read. {error}")
                return
            self._priced_at = anyio.current_time()
            if calibration:
                self._ledger.add_calibration(calibration)
        if self._backend.price(1) > self._shown_price:
            self.halt(RunStoppedError("The price has risen, so the rest needs a new approval."))

    def _price_has_changed(self, attempt: Attempt, batch: Batch) -> bool:
        shots = len(from_ranges(attempt.circuits)) * batch.shots
        return to_micros(self._backend.price(shots)) != attempt.price

    def _replayable(self, attempt: Attempt) -> bool:
        fresh = abs(time.time() - attempt.sent_at) < self._backend.pace.token_lifetime
        # The money is already reserved, so a stop for the budget need not hold it back.
        return fresh and (self.halted is None or isinstance(self.halted, BudgetError))

    def _reserve(self, batch: Batch, circuits: Ints, number: int) -> Attempt | None:
        def price(count: int) -> int:
            return to_micros(self._backend.price(count * batch.shots))

        counts = range(1, len(circuits[: self._backend.max_circuits(batch.shots)]) + 1)
        count = bisect.bisect_right(counts, to_micros(self._ledger.purse().left), key=price)
        if count < len(counts):
            self.halt(BudgetError("The budget is used up."))
        if count == 0:
            return None
        chosen = circuits[:count]
        attempt = Attempt.new(
            self._run.manifest.uuid, batch.key, number, to_ranges(chosen), price(count), time.time()
        )
        try:
            request = self._backend.request(attempt, batch.only(chosen))
        except RunStoppedError as error:
            self.halt(error)
            return None
        with self._ledger.transaction():
            if any(held.name == attempt.name for held in self._ledger.attempts(batch.key)):
                return None  # A search has just found another copy's task for this very try.
            self._ledger.reserve(attempt, request)
        return attempt

    def _deliver(self, attempt: Attempt) -> None:
        task = self._backend.send(self._ledger.request(attempt))
        with self._ledger.transaction():
            if attempt in self._ledger.attempts(attempt.batch):
                self._ledger.update(attempt, task=task, state="queued")
            else:  # A search got there first, and may have found another task than this one.
                adopt(self._ledger, [replace(attempt, task=task, state="queued")])

    async def _search(self) -> None:
        asked_at = anyio.current_time()
        async with self._searching:
            if self._searched_at >= asked_at:
                return  # A search that began after we asked has answered for us too.
            self._searched_at = anyio.current_time()
            try:
                found = await to_thread.run_sync(self._backend.find, self._run.manifest.created_at)
                await to_thread.run_sync(adopt, self._ledger, found)
            except (RefusedError, BudgetError) as error:
                self.halt(RunStoppedError(str(error)))
            except (BusyError, UnknownOutcomeError):
                pass  # The token still protects a replay.
