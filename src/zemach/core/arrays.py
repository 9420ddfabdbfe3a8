"""Names for the array types that signatures use."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from zemach.core.spill import spilled

Array: TypeAlias = NDArray[Any]
Columns: TypeAlias = Mapping[str, Array]
#: A float, an array or a `Jet`. Formulas written for one work for all three.
Numeric: TypeAlias = Any

#: Events handled at once: small enough for temporaries to stay in the processor's cache.
BLOCK = 16384


def length(columns: Columns) -> int:
    return next(iter(columns.values())).shape[-1]


def take(columns: Columns, which: Array | slice) -> dict[str, Array]:
    return {name: column[..., which] for name, column in columns.items()}


def join(parts: list[dict[str, Array]]) -> dict[str, Array]:
    return {name: np.concatenate([part[name] for part in parts], axis=-1) for name in parts[0]}


def blocks(count: int) -> Iterator[slice]:
    for start in range(0, count, BLOCK):
        yield slice(start, min(start + BLOCK, count))


def by_block(function: Callable[[slice], Array], count: int) -> Array:
    """A column that is worked out a block at a time, and so may be of any length."""
    return function(slice(0, count)) if count <= BLOCK else spilled(map(function, blocks(count)))


def finite_median(values: Array) -> float:
    """Return the median of the finite values, or NaN if there is none."""
    finite = values[np.isfinite(values)]
    return float(np.median(finite)) if len(finite) else np.nan


def wrap(angle: Numeric) -> Numeric:
    """The same angle in (-pi, pi]."""
    return angle - 2 * np.pi * np.ceil((angle - np.pi) / (2 * np.pi))
