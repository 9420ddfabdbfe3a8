"""Spreads work over processes. Restarts, reductions, toys and variations all come through here."""

from __future__ import annotations

import io
import os
import pickle
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from zemach.core.table import Table
from zemach.core.workers import R, T, Workers


class Parcel(NamedTuple):
    """A function with all that it refers to. Samples travel apart, as many jobs need them."""

    content: bytes
    tables: dict[str, Table]

    @classmethod
    def of(cls, function: Callable[[Any], Any]) -> Parcel:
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
    class Unpacker(pickle.Unpickler):
        def persistent_load(self, identity: str) -> Table:
            return tables[identity]

    function = Unpacker(io.BytesIO(content)).load()

    def quiet(item: Any) -> Any:
        with np.errstate(all="ignore"):  # as in the run's own process
            return function(item)

    return quiet


class Executor(Workers):
    """A job starts here, and is handed out once it is clear that this will pay."""

    _busy = False

    @property
    @abstractmethod
    def patience(self) -> float:
        """Seconds of work that are not worth handing out."""

    @abstractmethod
    def _spread(
        self, function: Callable[[T], R], items: Mapping[int, T]
    ) -> Iterator[tuple[int, R]]: ...

    @abstractmethod
    def close(self) -> None: ...

    def results(self, function: Callable[[T], R], items: Sequence[T]) -> Iterator[tuple[int, R]]:
        started = perf_counter()
        for index, item in enumerate(items):
            left = len(items) - index
            ahead = (perf_counter() - started) * left / max(index, 1)
            if left > 1 and ahead > self.patience and not self._busy:
                self._busy = True
                try:
                    yield from self._spread(function, dict(enumerate(items[index:], index)))
                finally:
                    self._busy = False
                return
            yield index, function(item)


def cores() -> int:
    """Those that this process may use, up to a number that a shared machine can spare."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(allowed or 1, 16)
