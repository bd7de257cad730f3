"""How work is shared among the cores. This is the only module that sets threads.

BLAS's threads wait for each other by spinning, so on a crowded machine a run of small products
can take a hundred times as long. Our own threads sleep. So BLAS gets one thread inside ours, and
wherever the matrices are small.
"""

import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

from qjobs.machine import cores

Item = TypeVar("Item")
Result = TypeVar("Result")

_POOL = "qjobs-core"

# The number of BLAS threads belongs to the process, so the last of its users restores it.
_lock = threading.Lock()
_limits = ExitStack()
_users = 0


def in_parallel(
    function: Callable[[Item], Result], items: Iterable[Item], *, only_if: bool = True
) -> list[Result]:
    """`function` of each item, in order, on every core. A nested call stays on its thread.

    Unless `only_if` holds, it is a plain loop, and BLAS keeps its threads.
    """
    if not only_if:
        return list(map(function, items))
    items = list(items)
    is_nested = threading.current_thread().name.startswith(_POOL)
    with one_blas_thread():
        if is_nested or min(len(items), cores()) < 2:
            return list(map(function, items))
        pool = ThreadPoolExecutor(cores(), _POOL)
        try:
            return list(pool.map(function, items))
        finally:
            pool.shutdown(cancel_futures=True)  # Ctrl-C does not wait for what has not begun.


@contextmanager
def in_background(function: Callable[[], Result]) -> Iterator[Callable[[], Result]]:
    """Start `function` on a thread of its own, and yield what waits for its result."""
    if cores() < 2:
        yield function
        return
    with one_blas_thread(), ThreadPoolExecutor(1, _POOL) as pool:
        yield pool.submit(function).result


@contextmanager
def one_blas_thread() -> Iterator[None]:
    global _users
    with _lock:
        _users += 1
        libraries = _blas(with_scipy="scipy.linalg" in sys.modules)
        if any(library.num_threads > 1 for library in libraries.lib_controllers):
            _limits.enter_context(libraries.limit(limits=1))
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _limits.close()


@cache  # Finding the loaded libraries is slow, and SciPy brings a second one.
def _blas(with_scipy: bool) -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
