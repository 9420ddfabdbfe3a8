"""Spreads the blocks of one large sample over the cores of this process.

numpy and the compiled loops release Python's lock while they work, so threads can share events
without a copy. The blocks never depend on the number of threads, and their results come in order.
So every sum is rounded in the same way on any number of cores.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import partial
from itertools import chain, islice
from threading import get_ident
from typing import Any, Generic, TypeVar

T = TypeVar("T")
R = TypeVar("R")


class _Threads:
    """The threads of a run. The run's own thread is one of the `count`, and works too."""

    def __init__(self, count: int) -> None:
        self.count, self.pool = count, ThreadPoolExecutor(max(count - 1, 1), "zemach")


_THREADS = ContextVar[_Threads | None]("threads", default=None)


@contextmanager
def using_threads(count: int) -> Iterator[None]:
    """Let `in_threads` use this many cores inside the block."""
    token = _THREADS.set(threads := _Threads(count))
    try:
        yield
    finally:
        _THREADS.reset(token)
        threads.pool.shutdown(cancel_futures=True)


@contextmanager
def without_threads() -> Iterator[None]:
    """Keep to one core inside the block, as other processes have the rest."""
    threads = _THREADS.get() or _Threads(1)
    count, threads.count = threads.count, 1
    try:
        yield
    finally:
        threads.count = count


def thread_count() -> int:
    """Return the number of cores that `in_threads` would use now."""
    return threads.count if (threads := _THREADS.get()) else 1


def _alone(function: Callable[[T], R], item: T) -> R:
    _THREADS.set(None)  # The other threads are busy with other items.
    return function(item)


class _Task(Generic[R]):
    """An item that waits for a thread. The thread that made it can take it back."""

    def __init__(self, pool: ThreadPoolExecutor, function: Callable[[T], R], item: T) -> None:
        # The context holds numpy's error state and the edition of the particle table.
        self._run = partial(copy_context().run, _alone, function, item)
        self.future: Future[R] = pool.submit(self._run)

    def run_here(self) -> bool:
        """Do the work now if no other thread has begun it, and tell whether that was so."""
        if not self.future.cancel():
            return False
        self.future = Future()
        try:
            self.future.set_result(self._run())
        except Exception as error:
            self.future.set_exception(error)
        return True


def in_threads(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Yield the function's result for each item, in order, and raise the first item's error.

    Only a few items are taken ahead. The function may share caches between items only if it does
    no harm that two threads fill the same entry.
    """
    if (threads := _THREADS.get()) is None or threads.count == 1:
        return map(function, items)
    first = list(islice(rest := iter(items), 2))
    return (
        map(function, first) if len(first) < 2 else _spread(threads, function, chain(first, rest))
    )


def _spread(threads: _Threads, function: Callable[[T], R], items: Iterator[T]) -> Iterator[R]:
    tasks = deque[_Task[R]]()
    try:
        while True:
            more = islice(items, 2 * threads.count - len(tasks))
            tasks.extend(_Task(threads.pool, function, item) for item in more)
            if not tasks:
                return
            if tasks[0].future.done() or not any(task.run_here() for task in tasks):
                yield tasks.popleft().future.result()
    finally:
        for task in tasks:
            task.future.cancel()


def remembering(function: Callable[[T], R]) -> Callable[[T], R]:
    """Return the same function, which keeps its result for each thread's latest argument."""
    latest = dict[int, tuple[Any, R]]()

    def remembered(argument: T) -> R:
        if (known := latest.get(get_ident())) is None or known[0] is not argument:
            known = latest[get_ident()] = argument, function(argument)
        return known[1]

    return remembered
