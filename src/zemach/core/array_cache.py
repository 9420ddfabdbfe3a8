"""Costly work that fits and variations of one run have in common."""

import hashlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from zemach.core.arrays import Array

_BUDGET, _SHIPPED = 200e6, 2e6  # bytes: in all, and for one entry that goes to workers


class ArrayCache:
    """Arrays kept under their ingredients, which must be the whole definition of what is kept.
    A few values of a function are no definition: two functions can agree at all of them."""

    def __init__(self) -> None:
        self._known: dict[bytes, tuple[Array, ...]] = {}

    def get(
        self, ingredients: Sequence[object], compute: Callable[[], tuple[Array, ...]]
    ) -> tuple[Array, ...]:
        hasher = hashlib.sha1(usedforsecurity=False)
        for each in ingredients:
            if isinstance(each, np.ndarray):
                hasher.update(np.ascontiguousarray(each).data)
            hasher.update(repr(getattr(each, "shape", each)).encode())
        key = hasher.digest()
        found = self._known[key] = self._known.pop(key, ()) or compute()
        while len(self._known) > 1 and sum(map(_size, self._known.values())) > _BUDGET:
            del self._known[next(iter(self._known))]
        return found

    def __getstate__(self) -> dict[str, Any]:
        return {"_known": {k: entry for k, entry in self._known.items() if _size(entry) < _SHIPPED}}


def _size(entry: tuple[Array, ...]) -> int:
    return sum(array.nbytes for array in entry)
