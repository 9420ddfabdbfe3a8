"""Bins as a file gives them, and sorting events into them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, TypeAlias

import numpy as np

from zemach.core.arrays import Array, Columns, blocks, length
from zemach.core.errors import InputError, Place
from zemach.expressions.parsing import Node
from zemach.parameters.scope import Scope
from zemach.parameters.specs import SCALAR, reader
from zemach.parameters.unknown import require_increasing
from zemach.parameters.values import Formula, Value, read_value
from zemach.phasespace.base import Support, values_of
from zemach.phasespace.breakpoints import Breakpoint, breakpoints_along
from zemach.phasespace.chebyshev import intervals
from zemach.phasespace.quadrature import Rule

_MOST_BINS = 1000
_FEW = 2000
#: A number of equal bins, or their edges.
Axis: TypeAlias = int | list[Value]


def _read_axis(given: Any) -> Axis:
    if isinstance(given, list) and len(given) > 1:
        edges = [read_value(edge) for edge in given]
        if all(isinstance(edge, Formula) for edge in edges):
            return edges
    elif isinstance(given, int) and not isinstance(given, bool) and 0 < given <= _MOST_BINS:
        return given
    raise InputError(
        f"each variable takes a number of bins from 1 to {_MOST_BINS}, or a list of edges. In a "
        "histogram's 'bins', that list goes inside another, as in [[0, 0.5, 1]]."
    )


def _read_axes(given: Any) -> Any:
    return [_read_axis(item) for item in given] if isinstance(given, list) else _read_axis(given)


_COUNT = {"type": "integer", "minimum": 1}
_AXIS = {"anyOf": [_COUNT, {"type": "array", "items": SCALAR}]}
Bins = Annotated[Axis, *reader(_read_axis, _AXIS)]
BinsForEach = Annotated[
    int | list[Axis], *reader(_read_axes, {"anyOf": [_COUNT, {"type": "array", "items": _AXIS}]})
]


def for_each(given: Any, count: int, place: Place) -> list[Any]:
    """Return one entry for each variable in 'of', given either one for all or a list of them."""
    each = given if isinstance(given, list) else [given] * count
    if len(each) != count:
        edges = " Edges go in a list of their own, as in [[0, 0.5, 1]]." * ("bins" in place)
        raise InputError(
            f"this needs one entry for each variable in 'of': {count}, not {len(each)}.{edges}",
            place,
        )
    return each


def equal(edges: Array) -> bool:
    """Tell whether all bins have the same width, to one part in a million."""
    widths = edges[1:] - edges[:-1]
    return bool((np.abs(widths - widths[0]) <= 1e-6 * abs(widths[0])).all())


def bin_of(edges: Array, x: Array) -> Array:
    """Return the index of the bin of each x. Values beyond the ends go to the first or last bin.

    For equal bins and many values it uses arithmetic, which is faster than a search.
    """
    if np.size(x) < _FEW:
        return np.searchsorted(edges[1:-1], x, "right")
    last = len(edges) - 2
    if last < 4 or not equal(edges):
        return intervals(np.nextafter(edges[1:-1], -np.inf), np.asarray(x))
    steps = (x - edges[0]) * ((last + 1) / (edges[-1] - edges[0]))
    guess = np.fmax(np.fmin(steps, last), 0).astype(np.intp)
    return np.clip(guess - (x < edges[guess]) + (x >= edges[guess + 1]), 0, last)


def bound_axis(axis: Axis, scope: Scope, place: Place) -> int | Array:
    """Return an axis's number of bins, or its edges as numbers, which must increase."""
    if isinstance(axis, int):
        return axis
    edges = [scope.number(edge, place) for edge in axis]
    require_increasing(edges, "bin edges must increase.", place)
    return np.array(edges)


@dataclass(frozen=True)
class Binning:
    """A grid of bins in some expressions of the observables.

    `images` holds those expressions once for each exchange of identical daughters.
    """

    images: list[list[Node]]
    edges: list[Array]
    #: Whether events can lie beyond each axis. If not, it spans the domain; overflow is rounding.
    bounded: list[bool]

    @property
    def shape(self) -> list[int]:
        """The number of bins along each axis."""
        return [len(edges) - 1 for edges in self.edges]

    @cached_property
    def size(self) -> int:
        """The total number of bins."""
        return int(np.prod(self.shape))

    @cached_property
    def shares(self) -> dict[tuple[Node, ...], float]:
        """The distinct images, each with its share of all images."""
        counts = Counter(map(tuple, self.images))
        return {image: count / len(self.images) for image, count in counts.items()}

    @property
    def breakpoints(self) -> list[Breakpoint]:
        """The bin edges of every image, as breakpoints at which a histogram jumps."""
        axes = dict.fromkeys((node, i) for image in self.images for i, node in enumerate(image))
        return [
            breakpoint
            for node, i in axes
            for breakpoint in breakpoints_along(
                node, self.edges[i] if self.bounded[i] else self.edges[i][1:-1], True
            )
        ]

    @property
    def support(self) -> Support:
        """The range of the bins along each axis that is a plain observable."""
        axes = zip(self.images[0], self.edges, strict=True)
        return {str(node.leaf): (e[0], e[-1]) for node, e in axes if node.op == "name"}

    @property
    def definition(self) -> list[object]:
        """All that defines the bins, as ingredients for an `ArrayCache`."""
        return [self.images, *self.edges, self.bounded]

    def bins(self, columns: Columns) -> list[Array]:
        """Return for each image the flat index of each event's bin, or `size` if it is in none."""
        found = {image: self._bins(image, columns) for image in self.shares}
        return [found[tuple(image)] for image in self.images]

    def _bins(self, image: Sequence[Node], columns: Columns) -> Array:
        index = np.zeros(length(columns), dtype=np.intp)
        outside = np.zeros(len(index), dtype=bool)
        for node, edges, bounded in zip(image, self.edges, self.bounded, strict=True):
            x = values_of(node, columns)
            index = index * (len(edges) - 1) + bin_of(edges, x)
            outside |= ~((x >= edges[0]) & (x <= edges[-1])) if bounded else np.isnan(x)
        return np.where(outside, self.size, index)

    def filled(self, points: Rule) -> Array:
        """Return the sum of the weights in each bin, as (size,), averaged over the images."""
        sums = np.zeros(self.size + 1)
        for block in blocks(len(points.weights)):
            columns, weights = points.part(block)
            for bins in self.bins(columns):
                sums += np.bincount(bins, weights, self.size + 1)
        return sums[:-1] / len(self.images)

    def looked_up(self, contents: Array, columns: Columns) -> Array:
        """Return the content of each event's bin, averaged over the images.

        `contents` has the shape (size + 1,). Its last entry is for the events that are in no bin.
        """
        first, *others = (contents[bins] for bins in self.bins(columns))
        return sum(others, first) / len(self.images)


def rows_of_cells(ends: Sequence[tuple[Array, Array]]) -> tuple[list[Array], Array]:
    """Lay out a table whose rows are bins, given each variable's lower and upper edges as (rows,).

    Return the edges of the grid that all rows make, and the row that covers each cell of that grid,
    or −1 where none does. Refuse a bin that has no size or overlaps another.
    """
    edges = [np.unique(pair) for pair in ends]
    first, last = (
        np.array([np.searchsorted(e, pair[side]) for e, pair in zip(edges, ends, strict=True)])
        for side in (0, 1)
    )
    rows = np.full([max(len(each) - 1, 0) for each in edges], -1)
    for row, (low, high) in enumerate(zip(first.T.tolist(), last.T.tolist(), strict=True)):
        box = rows[tuple(map(slice, low, high))]
        if not box.size or box.max() >= 0:
            raise InputError(f"the bin in row {row + 1} has no size, or overlaps another.")
        box[...] = row
    return edges, rows
