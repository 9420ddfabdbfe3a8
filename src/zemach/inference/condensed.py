"""A small sample that stands for a large one, while a fit is still far from its minimum."""

from typing import NamedTuple

import numpy as np

from zemach.core.arrays import Array, Columns, take

#: A sample with fewer events than this is fitted as it is.
_LARGE = 50_000
#: The number of equal bins that the events of one observable are merged in.
_BINS = 8192
#: Of the events of several observables, one in this many is kept.
_THINNING = 12


class Condensed(NamedTuple):
    """Few weighted events that stand for many."""

    columns: Columns
    weights: Array
    #: The variance of a result from these events around that from all, in its squared errors.
    noise: float


def condensed(columns: Columns, weights: Array) -> Condensed | None:
    """Return few events with nearly the same NLL, or else None.

    In one observable, the events of each narrow bin become one, at their mean. In more, events are
    picked at random, as a file may be sorted.
    """
    bins = any(column.dtype.kind != "f" for column in columns.values())
    if len(weights) < _LARGE or bins or not weights.min() > 0:
        return None
    if len(columns) > 1:
        rng = np.random.default_rng(0)
        firsts = np.arange(0, len(weights) - _THINNING + 1, _THINNING)
        kept = firsts + rng.integers(_THINNING, size=len(firsts))
        scale = weights.sum() / weights[kept].sum()
        return Condensed(take(columns, kept), scale * weights[kept], _THINNING - 1)
    ((name, x),) = columns.items()
    low, high = x.min(), x.max()
    index = ((x - low) * (_BINS / ((high - low) or 1))).astype(np.intp)
    sums, moments = np.bincount(index, weights), np.bincount(index, weights * x)
    filled = sums > 0
    return Condensed({name: np.clip(moments[filled] / sums[filled], low, high)}, sums[filled], 0)
