"""The cores that a calculation may use: our own threads, and those of BLAS."""

import os
from contextlib import AbstractContextManager
from functools import cache

from threadpoolctl import ThreadpoolController

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def blas_threads() -> int:
    """How many threads BLAS would use now, which follows OMP_NUM_THREADS and the like."""
    return max((library["num_threads"] for library in _blas().info()), default=CORES)


def one_blas_thread() -> AbstractContextManager[object]:
    """For small matrices or our own threads, where BLAS's threads cost more than they save."""
    limit: AbstractContextManager[object] = _blas().limit(limits=1)
    return limit


@cache  # Finding the loaded libraries is slow.
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
