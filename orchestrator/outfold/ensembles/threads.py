"""A thread for each core, in a process that may be the user's own."""

import sys
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

from outfold_workers.process import usable_cores

_lock, _limits = threading.Lock(), ExitStack()
_open_pools: set[ThreadPoolExecutor] = set()


@cache
def _controller(has_scipy: bool) -> ThreadpoolController:
    """Finding the loaded libraries is slow. SciPy, which is imported late, brings a BLAS of its own."""
    return ThreadpoolController()


@contextmanager
def all_cores() -> Iterator[ThreadPoolExecutor]:
    """BLAS's own threads would fight these, so it has one until the last pool closes."""
    pool = ThreadPoolExecutor(usable_cores())
    with _lock:
        if not _open_pools:
            _limits.enter_context(
                _controller("scipy.linalg" in sys.modules).limit(limits=1, user_api="blas")
            )
        _open_pools.add(pool)
    try:
        with pool:
            yield pool
    finally:
        with _lock:
            _open_pools.remove(pool)
            if not _open_pools:
                _limits.close()
