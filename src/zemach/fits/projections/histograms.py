"""The axes of projections, and the histograms that are filled on them."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from zemach.core.arrays import Array, Columns, blocks, take
from zemach.expressions.parsing import Node
from zemach.phasespace.base import values_of
from zemach.phasespace.binning import bin_of
from zemach.phasespace.quadrature import subdivided

#: The fewest, the usual and the most bins of a projection whose bins are not given.
_FEWEST, _USUAL, _MOST = 24, 40, 64
#: The first digits that a bin width may have, each with how much less round it is than the best.
_WIDTHS = {1: 0, 2: 0, 2.5: 0, 5: 0, 4: 0.15, 1.5: 0.3, 3: 0.3, 6: 0.3, 8: 0.3, 1.2: 0.6}
#: How far an event may lie beyond an axis by rounding, as a share of its range.
_SLACK = 0.00125


class Axis(NamedTuple):
    """One axis of a projection: its name, its label, its expression and its bin edges."""

    key: str
    label: str
    node: Node
    edges: Array
    #: Whether an event just beyond the edges is there by rounding, and counts in the outer bin.
    rounded: bool = True
    #: The name of its variable, if that is not `key`.
    column: str = ""

    def finer(self, parts: int) -> Axis:
        """Return the axis with each bin divided into this many equal parts."""
        return self._replace(edges=subdivided(self.edges, parts))


def round_edges(low: float, high: float) -> Array:
    """Return the edges of about 40 equal bins, of a round width, that start at `low`.

    Where no such width divides the range, the last bin reaches as little beyond it as possible.
    A full turn of an angle is divided exactly.
    """
    if math.isclose(high - low, math.tau):
        return np.linspace(low, high, _USUAL + 1)
    power, options = math.floor(math.log10((high - low) / _USUAL)), []
    for digits, penalty in _WIDTHS.items():
        for width in (digits * 10.0 ** (power + step) for step in (-1, 0, 1)):
            filled = (high - low) / width
            if _FEWEST <= (count := math.ceil(filled - 1e-6)) <= _MOST:
                cost = penalty + 3 * (count - filled) + abs(math.log(count / _USUAL))
                options.append((cost, count, width))
    _, count, width = min(options)
    return np.linspace(low, max(high, low + count * width), count + 1)


def filled(axes: list[Axis], columns: Columns, *weights: Array) -> Array:
    """Return each set of weights summed in each bin, as (sets, one dimension for each axis).

    The axes span the region, so a point lies beyond them only by rounding, or in a far tail.
    """
    shape = [len(axis.edges) - 1 for axis in axes]
    size = int(np.prod(shape))
    sums = np.zeros((len(weights), size + 1))
    for block in blocks(len(weights[0])):
        some, flat, inside = take(columns, block), np.zeros((), np.intp), np.ones((), bool)
        for axis, count in zip(axes, shape, strict=True):
            x = values_of(axis.node, some)
            slack = _SLACK * (axis.edges[-1] - axis.edges[0]) if axis.rounded else 0
            flat = flat * count + bin_of(axis.edges, x)
            inside = inside & (x >= axis.edges[0] - slack) & (x <= axis.edges[-1] + slack)
        flat = np.where(inside, flat, size)
        for row, each in zip(sums, weights, strict=True):
            row += np.bincount(flat, each[block], size + 1)
    return sums[:, :-1].reshape(-1, *shape)
