"""Staying under a service's rate limit."""

import threading
import time
from collections.abc import Callable


class RateLimit:
    """A token bucket that hands out waiting times, so threads and coroutines can both use it."""

    def __init__(
        self, per_second: float, burst: int = 1, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._interval = 1 / per_second
        self._burst = burst
        self._clock = clock
        self._next = -float("inf")
        self._lock = threading.Lock()

    def delay(self) -> float:
        """Take a turn, and return the seconds until it comes."""
        with self._lock:
            now = self._clock()
            turn = max(self._next, now - (self._burst - 1) * self._interval)
            self._next = turn + self._interval
        return max(0.0, turn - now)
