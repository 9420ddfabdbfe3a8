"""Workers on this machine.

They are plain subprocesses on pipes, not multiprocessing's or loky's. Each gets a sample only once,
one killed worker does not break the rest, none outlives a killed run, and a user's script needs no
guard around its main part.
"""

from __future__ import annotations

import os
import pickle
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from importlib import import_module
from queue import Empty, SimpleQueue
from threading import Lock, Thread
from typing import Any

from zemach.core.arrays import keep_freed_memory
from zemach.core.table import Table
from zemach.core.workers import R, T
from zemach.parallel.executors import Executor, Parcel, unpacked

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_RESTARTS = 2  # how often one worker may be restarted in one job


@dataclass
class _Job:
    """A function to run, the items that still wait for it, and the results that workers sent."""

    parcel: Parcel
    todo: deque[tuple[int, Any]]
    #: An item's index, whether it succeeded, and its result or its exception.
    done: SimpleQueue[tuple[int, bool, Any]] = field(default_factory=SimpleQueue)

    def next(self) -> tuple[int, Any] | None:
        with suppress(IndexError):
            return self.todo.popleft()
        return None


class Processes(Executor):
    """An executor that hands tasks to subprocesses on this machine.

    This process works too, so `count` cores take one worker fewer.
    """

    def __init__(self, count: int) -> None:
        self._count, self._helpers = count, list[_Helper]()

    @property
    def patience(self) -> float:
        return 0.4 if self._helpers else 2.0  # a worker takes about a second to start

    def start(self, module: str, items: int) -> None:
        self._helpers_for(items)
        for helper in self._helpers:
            if module not in helper.modules:
                helper.modules.add(module)
                helper.jobs.put(_Job(Parcel.of(_load), deque([(0, module)])))

    def _helpers_for(self, items: int) -> list[_Helper]:
        """Return the workers that a job of this many items can use, and start any that lack."""
        wanted = max(min(self._count, items) - 1, 0)
        self._helpers += [_Helper() for _ in range(wanted - len(self._helpers))]
        return self._helpers[:wanted]

    def _spread(
        self, function: Callable[[T], R], items: Mapping[int, T]
    ) -> Iterator[tuple[int, R]]:
        job = _Job(Parcel.of(function), deque(items.items()))
        for helper in self._helpers_for(len(items)):
            helper.jobs.put(job)
        try:
            for _ in items:
                yield self._one(job, function)
        finally:
            job.todo.clear()

    def _one(self, job: _Job, function: Callable[[T], R]) -> tuple[int, R]:
        """Return a result from a worker, or compute one here if none is ready."""
        while True:
            try:
                index, succeeded, result = job.done.get(timeout=0 if job.todo else 0.05)
            except Empty:
                if own := job.next():
                    return own[0], function(own[1])
                continue
            if not succeeded:
                raise result
            return index, result

    def close(self) -> None:
        for helper in self._helpers:
            helper.close()
        self._helpers = []


class _Helper:
    """A worker, and the thread that feeds it."""

    def __init__(self) -> None:
        self.jobs: SimpleQueue[_Job | None] = SimpleQueue()
        #: The modules that it has been asked to import ahead of its jobs.
        self.modules = set[str]()
        self._child: subprocess.Popen[bytes] | None = None
        self._has: set[str] = set()
        self._lock, self._closed = Lock(), False
        self._thread = Thread(target=self._feed, daemon=True)
        self._thread.start()

    def _feed(self) -> None:
        while job := self.jobs.get():
            for _ in range(1 + _RESTARTS):
                try:
                    self._work(job)
                    break
                except (OSError, EOFError, pickle.UnpicklingError):
                    self._discard_child()
        self._discard_child()

    def _work(self, job: _Job) -> None:
        with self._lock:
            if self._closed or not job.todo:
                return
            self._child = self._child or _started()
        new = {key: table for key, table in job.parcel.tables.items() if key not in self._has}
        succeeded, error = self._ask("job", (job.parcel.content, new))
        self._has |= set(new)
        if not succeeded:
            job.done.put((-1, False, error))
        while succeeded and (taken := job.next()):
            try:
                job.done.put((taken[0], *self._ask("item", taken[1])))
            except BaseException:
                job.todo.appendleft(taken)
                raise

    def _ask(self, kind: str, content: Any) -> tuple[bool, Any]:
        assert self._child and self._child.stdin and self._child.stdout
        pickle.dump((kind, content), self._child.stdin, pickle.HIGHEST_PROTOCOL)
        self._child.stdin.flush()
        return pickle.load(self._child.stdout)

    def _discard_child(self) -> None:
        with self._lock:
            child, self._child, self._has = self._child, None, set()
        if child:
            with suppress(OSError), child:
                child.kill()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            if self._child:
                self._child.kill()
        self.jobs.put(None)
        self._thread.join()


def _load(module: str) -> None:
    import_module(module)


def _started() -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | _ONE_THREAD | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
        start_new_session=True,  # Ctrl-C is for the run, which then ends its workers
    )


def serve() -> None:
    """Run a worker: answer the requests on standard input until the run ends, however it ends."""
    replies, tables = os.fdopen(os.dup(1), "wb"), dict[str, Table]()
    os.dup2(2, 1)
    keep_freed_memory()
    with suppress(EOFError, OSError, pickle.UnpicklingError):
        while True:
            kind, content = pickle.load(sys.stdin.buffer)
            try:
                if kind == "job":
                    tables |= content[1]
                    function, result = unpacked(content[0], tables), None
                else:
                    result = function(content)
                reply = pickle.dumps((True, result))
            except Exception as error:
                reply = pickle.dumps((False, error))
            replies.write(reply)
            replies.flush()
    os._exit(0)
