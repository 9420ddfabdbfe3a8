"""A cache for costly arrays that the fits and variations of one run have in common."""

from collections.abc import Callable, Sequence
from threading import Lock
from typing import Any

import numpy as np
import xxhash

from zemach.core.arrays import Array

_BUDGET, _SHIPPED = 200e6, 2e6  # most bytes in all, and in one entry that goes to workers
_LOCK = Lock()  # The threads that share a sample's blocks may use one cache.


class ArrayCache:
    """A cache of arrays, in which the key is a hash of the ingredients that define them.

    The ingredients must be the whole definition. A few values of a function do not define it: two
    functions can agree at all of them.
    """

    def __init__(self) -> None:
        self._known: dict[bytes, tuple[Array, ...]] = {}
        self._held = 0

    def get(
        self, ingredients: Sequence[object], compute: Callable[[], tuple[Array, ...]]
    ) -> tuple[Array, ...]:
        """Return the arrays that these ingredients define, and call `compute` if they are missing.

        When the cache is full, the entries that were used longest ago are dropped. An entry that
        would fill half of it is not kept. Nor is one with an ingredient of None, which stands for
        something that has no definition.
        """
        if any(each is None for each in ingredients):
            return compute()
        key = fingerprint(ingredients)
        with _LOCK:
            if found := self._known.pop(key, ()):
                self._known[key] = found
                return found
        if _size(found := compute()) > _BUDGET / 2:
            return found
        with _LOCK:
            self._held += _size(found) - _size(self._known.pop(key, ()))
            self._known[key] = found
            while self._held > _BUDGET:
                self._held -= _size(self._known.pop(next(iter(self._known))))
        return found

    def __getstate__(self) -> dict[str, Any]:
        small = {key: entry for key, entry in self._known.items() if _size(entry) < _SHIPPED}
        return {"_known": small, "_held": sum(map(_size, small.values()))}


def fingerprint(ingredients: Sequence[object]) -> bytes:
    """Return a hash of arrays, and of other objects by their `repr`.

    An array must be an ingredient by itself, because the `repr` of a list of arrays rounds them.
    """
    hasher = xxhash.xxh3_128()  # Samples are hashed whole, so it must be quick.
    for each in ingredients:
        if isinstance(each, np.ndarray):
            hasher.update(np.ascontiguousarray(each).data)
            each = each.shape, each.dtype.str
        hasher.update(repr(each).encode())
    return hasher.digest()


def _size(entry: tuple[Array, ...]) -> int:
    return sum(array.nbytes for array in entry)
