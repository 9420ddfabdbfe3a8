"""Workers of a Dask cluster.

They need the same version of zemach. They need no shared disk, unless a variation selects events
from a file again.
"""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Any
from uuid import uuid4

from distributed import Client, KilledWorker, WorkerPlugin, as_completed, get_worker
from threadpoolctl import threadpool_limits

from zemach.core.errors import InputError
from zemach.core.keys import digest
from zemach.core.workers import R, T
from zemach.parallel.executors import Executor, Parcel, unpacked

_IN_FLIGHT = 4000
_WATCH = 2.0  # the seconds between two looks at the number of workers


class _Held(WorkerPlugin):  # type: ignore[misc]
    """A job or a sample that every worker keeps.

    It is a Dask plugin, which the scheduler gives to each worker once, also to those that join
    later.
    """

    def __init__(self, content: Any) -> None:
        self.content = content
        #: A function keeps work between calls, so each thread has a copy of its own.
        self.opened: dict[int, Callable[[Any], Any]] = {}


def _work(job: str, item: Any) -> Any:
    plugins = get_worker().plugins
    held, thread = plugins[job], threading.get_ident()
    if thread not in held.opened:
        content, names, code = held.content
        if code != digest(None):
            raise InputError("a worker of the cluster has another version of zemach than this run.")
        threadpool_limits(1, "blas")
        held.opened[thread] = unpacked(content, {k: plugins[n].content for k, n in names.items()})
    return held.opened[thread](item)


class Cluster(Executor):
    """An executor that hands tasks to the workers of a Dask cluster."""

    def __init__(self, scheduler: Any) -> None:
        """Connect to a scheduler's address, or use a Dask client, which `close` leaves open."""
        self._own, self._held = isinstance(scheduler, str), set[str]()
        if not self._own and not isinstance(scheduler, Client):
            raise InputError("'scheduler' must be an address or a dask.distributed.Client.")
        try:
            self._client = (
                Client(scheduler, timeout=10, set_as_default=False) if self._own else scheduler
            )
        except (OSError, ValueError) as error:
            raise InputError(
                f"cannot reach a Dask scheduler at '{scheduler}' ({str(error).splitlines()[0]}). "
                "Is it running, and is the address like tcp://host:8786?"
            ) from None

    @property
    def patience(self) -> float:
        return 0.3

    def _hold(self, name: str, content: Any) -> None:
        if name not in self._held:
            self._held.add(name)
            self._client.register_plugin(_Held(content), name=name)

    def _release(self, name: str) -> None:
        self._held.discard(name)
        with suppress(Exception):  # the cluster may be gone, and that must not hide why
            self._client.unregister_worker_plugin(name)

    @contextmanager
    def _watching(self) -> Iterator[None]:
        """Within the block, tell the user whenever the cluster is left without a worker."""
        ended = threading.Event()

        def watch() -> None:
            told = False
            with suppress(Exception):  # The run itself reports a cluster that is gone.
                while not ended.wait(_WATCH):
                    waiting = not self._client.nthreads()
                    if waiting and not told:
                        logging.getLogger("zemach").warning(
                            "Waiting for a worker: the Dask cluster has none now. The run goes on "
                            "when one joins."
                        )
                    told = waiting

        threading.Thread(target=watch, daemon=True).start()
        try:
            yield
        finally:
            ended.set()

    def _spread(
        self, function: Callable[[T], R], items: Mapping[int, T]
    ) -> Iterator[tuple[int, R]]:
        parcel, job = Parcel.of(function), f"zemach-job-{uuid4().hex}"
        names = {key: f"zemach-sample-{key}" for key in parcel.tables}
        todo, running, finished = (
            iter(items.items()),
            dict[Any, int](),
            as_completed(loop=self._client.loop),
        )

        def submit(count: int) -> None:
            for index, item in islice(todo, count):
                future = self._client.submit(_work, job, item, key=f"{job}-{index}")
                running[future] = index
                finished.add(future)

        try:
            for key, table in parcel.tables.items():
                self._hold(names[key], table)
            self._hold(job, (parcel.content, names, digest(None)))
            submit(_IN_FLIGHT)
            with self._watching():
                for future in finished:
                    yield running.pop(future), future.result()
                    submit(1)
        except (KilledWorker, OSError, ImportError, CancelledError) as error:
            raise InputError(
                f"the cluster failed: {str(error).splitlines()[0] if str(error) else 'it is gone'} "
                "What is done is kept, and the same command resumes. The scheduler and the workers "
                "need zemach installed, and enough memory."
            ) from None
        finally:
            with suppress(Exception):
                self._client.cancel(list(running))
            self._release(job)

    def close(self) -> None:
        for name in list(self._held):
            self._release(name)
        if self._own:
            self._client.close()
