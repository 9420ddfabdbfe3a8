"""Names for the array types in signatures, and functions on columns of events."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from zemach.core.spill import spilled
from zemach.core.threads import in_threads

Array: TypeAlias = NDArray[Any]
Columns: TypeAlias = Mapping[str, Array]
#: A float, an array or a `Jet`. Formulas written for one work for all three.
Numeric: TypeAlias = Any

#: The number of events handled at once. It lets temporaries stay in the processor's cache.
BLOCK = 16384


def keep_freed_memory() -> None:
    """Let the memory of temporary arrays be used again, instead of going back to the system.

    glibc keeps twice as much as the largest block that has been freed. Below that, every step of a
    fit would wait for the system to clear fresh pages.
    """
    np.empty(2**24, np.uint8)


def length(columns: Columns) -> int:
    """Return the number of events, which is the length of the columns' last axis."""
    return next(iter(columns.values())).shape[-1]


def take(columns: Columns, which: Array | slice) -> dict[str, Array]:
    """Return the columns for the events that a mask, indices or a slice select."""
    return {name: column[..., which] for name, column in columns.items()}


def join(parts: list[dict[str, Array]]) -> dict[str, Array]:
    """Concatenate several sets of the same columns along the axis of events."""
    return {name: np.concatenate([part[name] for part in parts], axis=-1) for name in parts[0]}


def blocks(count: int, most: int | None = None) -> Iterator[slice]:
    """Yield slices of `most` events, or by default `BLOCK`, that together cover `count` events."""
    size = most or BLOCK
    for start in range(0, count, size):
        yield slice(start, min(start + size, count))


def by_block(function: Callable[[slice], Array], count: int) -> Array:
    """Return a column that `function` computes block by block, so it may be of any length."""
    if count <= BLOCK:
        return function(slice(0, count))
    return spilled(in_threads(function, blocks(count)))


def finite_median(values: Array) -> float:
    """Return the median of the finite values, or NaN if there is none."""
    finite = values[np.isfinite(values)]
    return float(np.median(finite)) if len(finite) else np.nan


def wrap(angle: Numeric) -> Numeric:
    """Return the same angle within (-π, π], in radians."""
    return angle - 2 * np.pi * np.ceil((angle - np.pi) / (2 * np.pi))
