"""Spreads work over processes. Restarts, reductions, toys and variations all come through here."""

from __future__ import annotations

import io
import pickle
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from zemach.core.table import Table
from zemach.core.threads import without_threads
from zemach.core.workers import R, T, Workers


class Parcel(NamedTuple):
    """A pickled function with all that it refers to, for sending to a worker.

    The tables of events are kept apart, because many jobs need the same ones.
    """

    content: bytes
    tables: dict[str, Table]

    @classmethod
    def of(cls, function: Callable[[Any], Any]) -> Parcel:
        """Pickle a function, with each `Table` that it refers to replaced by its identity."""
        from cloudpickle import Pickler

        buffer, tables = io.BytesIO(), dict[str, Table]()

        class Packer(Pickler):  # type: ignore[misc]
            def persistent_id(self, thing: object) -> str | None:
                if isinstance(thing, Table):
                    tables[thing.identity] = thing
                    return thing.identity
                return None

        Packer(buffer).dump(function)
        return cls(buffer.getvalue(), tables)


def unpacked(content: bytes, tables: Mapping[str, Table]) -> Callable[[Any], Any]:
    """Return the function of a `Parcel`, with its tables put back and numpy's warnings off."""

    class Unpacker(pickle.Unpickler):
        def persistent_load(self, identity: str) -> Table:
            return tables[identity]

    function = Unpacker(io.BytesIO(content)).load()

    def quiet(item: Any) -> Any:
        with np.errstate(all="ignore"):  # as in the run's own process
            return function(item)

    return quiet


class Executor(Workers):
    """A runner of tasks that starts a job in this process, and hands it out once that will pay."""

    _busy = False

    @property
    @abstractmethod
    def patience(self) -> float:
        """The time in seconds that the remaining work must exceed to be worth handing out."""

    @abstractmethod
    def _spread(
        self, function: Callable[[T], R], items: Mapping[int, T]
    ) -> Iterator[tuple[int, R]]:
        """Hand out the items, and yield each one's index and result as it arrives."""

    @abstractmethod
    def close(self) -> None:
        """Stop the workers that it has started, or release what it holds on a cluster."""

    def results(
        self, function: Callable[[T], R], items: Sequence[T], usual: float = 0.0
    ) -> Iterator[tuple[int, R]]:
        started = perf_counter()
        for index, item in enumerate(items):
            left = len(items) - index
            ahead = left * ((perf_counter() - started) / index if index else usual)
            if left > 1 and ahead > self.patience and not self._busy:
                self._busy = True
                try:
                    with without_threads():
                        yield from self._spread(function, dict(enumerate(items[index:], index)))
                finally:
                    self._busy = False
                return
            yield index, function(item)
