"""Threads: one pool for the kernels, with BLAS held to one thread inside them.

Work is cut into blocks whose size depends on the data alone, and results are combined in block
order, so no result depends on the number of threads.
"""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

import scipy.linalg  # noqa: F401  (loads scipy's BLAS, so that the controller finds it)
from threadpoolctl import ThreadpoolController

from nlreg.errors import NlregError
from nlreg.progress import check_cancelled

T = TypeVar("T")
R = TypeVar("R")

_local = threading.local()
_blas_lock = threading.Lock()
_blas_users = 0
_blas_limit: Any = None


@cache
def _cores() -> int:
    from joblib import cpu_count

    return cpu_count()


def thread_count() -> int:
    """The threads that this call may use: NLREG_THREADS, else OMP_NUM_THREADS, else every core.

    joblib and Dask set OMP_NUM_THREADS in their worker processes, to share the cores among them.
    """
    if getattr(_local, "serial", False):
        return 1
    setting = os.environ.get("NLREG_THREADS")
    if setting and not (setting.isdecimal() and int(setting) > 0):
        raise NlregError(f"NLREG_THREADS must be a whole number above 0, not {setting!r}.")
    if setting:
        return int(setting)
    # OpenMP's variable lists a count for each level of nesting, and is ignored if malformed.
    limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0]
    return min(int(limit), _cores()) if limit.isdecimal() and int(limit) > 0 else _cores()


@contextmanager
def serial() -> Iterator[None]:
    """Keep kernels on the calling thread, for work that is already spread over the cores."""
    before, _local.serial = getattr(_local, "serial", False), True
    try:
        yield
    finally:
        _local.serial = before


def _start_worker() -> None:
    _local.serial = True
    _per_thread_blas().limit(limits=1)


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    _blas()  # found here, so that the workers do not all search for the libraries at once
    return ThreadPoolExecutor(threads, "nlreg", _start_worker)


def blocks(n: int, size: int) -> list[slice]:
    """range(n), cut into slices of `size`."""
    return [slice(start, min(start + size, n)) for start in range(0, n, size)]


def imap_threads(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """`function` of each item, in order, on the pool. Ctrl-C drops the items not yet begun."""
    items = list(items)
    if len(items) < 2 or (threads := thread_count()) == 1:
        for item in items:
            check_cancelled()
            yield function(item)
    else:
        yield from _pool(threads).map(function, items)


def map_threads(function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """The same, as a list."""
    return list(imap_threads(function, items))


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def _has_per_thread_limit(library: dict[str, Any]) -> bool:
    """threadpoolctl limits MKL, and OpenBLAS built on OpenMP, in the calling thread alone."""
    api, layer = library["internal_api"], library.get("threading_layer")
    return api == "mkl" or (api, layer) == ("openblas", "openmp")


@cache
def _per_thread_blas() -> ThreadpoolController:
    paths = [each["filepath"] for each in _blas().info() if _has_per_thread_limit(each)]
    return _blas().select(filepath=paths)


@cache
def _process_wide_blas() -> ThreadpoolController:
    paths = [each["filepath"] for each in _blas().info() if not _has_per_thread_limit(each)]
    return _blas().select(filepath=paths)


@cache
def _no_libraries() -> ThreadpoolController:
    return _blas().select()


def _share_blas() -> None:
    """threadpoolctl heeds only the thread that last set a limit, until that one leaves a `with`."""
    with _no_libraries().limit():
        pass


@contextmanager
def single_blas() -> Iterator[None]:
    """Hold BLAS to one thread: numpy's and scipy's threads would compete with ours for cores.

    Where the limit is the whole process's, the last of several concurrent callers lifts it.
    Where it is a thread's own, each caller sets and restores its own.
    """
    global _blas_users, _blas_limit
    with _blas_lock:
        if not _blas_users:
            _blas_limit = _process_wide_blas().limit(limits=1)
            _share_blas()
        _blas_users += 1
    own_limit = _per_thread_blas().limit(limits=1)
    try:
        yield
    finally:
        own_limit.restore_original_limits()
        with _blas_lock:
            _blas_users -= 1
            if not _blas_users:
                _blas_limit.restore_original_limits()
                _share_blas()


def _reset_after_fork() -> None:
    """A child has none of its parent's threads, and must not wait for their locks."""
    global _blas_lock
    _blas_lock = threading.Lock()
    _pool.cache_clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_after_fork)
