"""Running kernels side by side. They release the GIL, so plain threads do."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache

import numba
from threadpoolctl import ThreadpoolController


def thread_count() -> int:
    """OMP_NUM_THREADS if it is set, else NUMBA_NUM_THREADS, else the cores we may run on."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, int(asked)) if asked.isdigit() else numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """Keyed by process, since a forked child inherits a pool but not its threads."""
    return ThreadPoolExecutor(threads)


@cache
def _libraries() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (it brings a BLAS of its own)

    return ThreadpoolController()


@contextmanager
def serial_blas() -> Iterator[None]:
    """For code that shares out its own work. BLAS threads spin while they wait, which slows
    the kernels beside them, and everything severalfold on a busy machine."""
    with _libraries().limit(limits=1, user_api="blas"):
        yield


def in_parallel[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item], threads: int | None = None
) -> list[Result]:
    threads = threads or thread_count()
    return list(map(work, items) if threads == 1 else _pool(threads, os.getpid()).map(work, items))
