"""Cores: one Python thread for each, with BLAS held to one thread, so that casts and subtractions run in parallel too.

BLAS thread limits are process-wide. Large jobs therefore take turns, each on all the cores that the caller
allows: two at once would gain nothing, and would change each other's rounding.
"""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import copy_context
from functools import cache
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_turn = threading.RLock()
_held = threading.local()


def _new_turn() -> None:
    """A child that was forked during another thread's turn would otherwise wait for ever."""
    global _turn
    _turn = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_new_turn)


def _blas() -> Any:
    # SciPy carries a BLAS of its own. It is loaded only when needed, which saves a short job a fifth of a second.
    return _controller("scipy.linalg" in sys.modules)


@cache
def _controller(_with_scipy: bool) -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def _blas_limit() -> int:
    """0 where BLAS has no limit that can be read, as with Apple's."""
    return min((library.num_threads for library in _blas().lib_controllers), default=0)


def allowed() -> int:
    """The cores that this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def cores() -> int:
    """The cores that this thread holds: 1 outside a turn."""
    return getattr(_held, "cores", 0) or 1


@contextmanager
def turn() -> Iterator[None]:
    """Take the cores that the caller's BLAS limit allows, and restore that limit afterwards."""
    if getattr(_held, "cores", 0):
        yield
        return
    try:
        with _turn:
            _held.cores = _blas_limit() or allowed()
            if _held.cores > 1:
                with _blas().limit(limits=1):
                    if _blas_limit() > 1:  # threadpoolctl leaves it to another thread that set it first
                        _held.cores = 1
                    yield
                return
        yield  # on one core, as in a joblib or Dask worker, there is no limit to change and no need to wait
    finally:
        _held.cores = 0


def blas_threads(count: int) -> AbstractContextManager[Any]:
    """Inside a turn, let BLAS use `count` threads."""
    return _blas().limit(limits=count) if cores() > 1 else nullcontext()


def in_order(
    work: Callable[[Item], Result], items: Iterable[Item], consume: Callable[[Result], None], lanes: int
) -> None:
    """Run `work` on `lanes` threads, while this thread produces the next item and consumes the results in order."""
    pending: deque[Future[Result]] = deque()
    pool = ThreadPoolExecutor(lanes)
    try:
        for item in items:
            pending.append(pool.submit(copy_context().run, work, item))
            if len(pending) > lanes:
                consume(pending.popleft().result())
        while pending:
            consume(pending.popleft().result())
    finally:
        pool.shutdown(cancel_futures=True)
