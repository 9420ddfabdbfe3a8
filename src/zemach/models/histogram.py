"""A density that is constant in each bin, made from a sample."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator, Field

from zemach.core.arrays import Array, Columns, length
from zemach.core.errors import InputError, Place, counted
from zemach.core.parameters import Point
from zemach.core.parsing import Node, name
from zemach.core.perevent import Explicit, PerEvent
from zemach.core.specs import SCALAR, Formulated, reader
from zemach.core.values import Formula, Value, read_value
from zemach.models.base import Binder, Factor, ModelSpec, Shape, Site
from zemach.models.domains import Support, computed
from zemach.models.marks import Mark, along
from zemach.models.quadrature import Rule

_MOST_BINS = 1000
Axis = int | list[Value]


def _read_bins(given: Any) -> Any:
    def axis(item: Any) -> Axis:
        if isinstance(item, list) and len(item) > 1:
            edges = [read_value(edge) for edge in item]
            if all(isinstance(edge, Formula) for edge in edges):
                return edges
        elif isinstance(item, int) and not isinstance(item, bool) and 0 < item <= _MOST_BINS:
            return item
        raise InputError(
            f"give a number of bins from 1 to {_MOST_BINS}, or a list with one entry for each "
            "variable: a number of bins, or a list of edges, as in [[0, 0.5, 1]]."
        )

    return [axis(item) for item in given] if isinstance(given, list) else axis(given)


_COUNT = {"type": "integer", "minimum": 1}
_AXES = {"type": "array", "items": {"anyOf": [_COUNT, {"type": "array", "items": SCALAR}]}}
Coordinates = Annotated[
    list[Formulated],
    Field(min_length=1, max_length=2),
    BeforeValidator(
        lambda given: given if isinstance(given, list) else [given],
        json_schema_input_type=str | list[str],
    ),
]


class Histogram(ModelSpec):
    """The weighted count in each bin, over the bin's size inside the region."""

    type: Literal["histogram"]
    of: Coordinates
    """One column or two."""
    sample: str
    bins: Annotated[int | list[Axis], *reader(_read_bins, {"anyOf": [_COUNT, _AXES]})]
    """A number of equal bins, or for each variable a number or a list of edges."""

    def bind(self, binder: Binder, name: str) -> Shape:
        place = ("models", name)
        given = self.bins if isinstance(self.bins, list) else [self.bins] * len(self.of)
        if len(given) != len(self.of):
            raise InputError(
                f"'bins' needs one entry for each variable in 'of': {len(self.of)}, not "
                f"{len(given)}. Edges go in a list of their own, as in [[0, 0.5, 1]].",
                (*place, "bins"),
            )
        if len({of.tree for of in self.of}) < len(self.of) or not all(
            of.tree.names for of in self.of
        ):
            raise InputError("'of' must name different columns.", (*place, "of"))
        axes: list[int | Array] = []
        for axis in given:
            if isinstance(axis, int):
                axes.append(axis)
                continue
            edges = np.array([binder.scope.number(edge, (*place, "bins")) for edge in axis])
            if (np.diff(edges) <= 0).any():
                raise InputError("bin edges must increase.", (*place, "bins"))
            axes.append(edges)
        return _BoundHistogram(name, place, tuple(of.tree for of in self.of), self.sample, axes)


@dataclass(eq=False)
class _BoundHistogram(Shape):
    name: str
    place: Place
    coordinates: tuple[Node, ...]
    sample: str = field()
    axes: list[int | Array]

    def placed(self, site: Site) -> Factor:
        assert site.sources is not None
        nodes = [site.expressed(node) for node in self.coordinates]
        domain = site.domain.around({name for node in nodes for name in node.names})
        events = site.sources.points(self.sample, domain, (*self.place, "sample"))
        binning = self._binning(site, nodes, events)
        # Where the sample's own cuts leave a hole, the rest of the bin speaks for it.
        seen = domain.narrowed(site.sources.conditions(self.sample, domain))
        if site.accepted is not None:
            measure = site.accepted.part(seen.inside(site.accepted.columns))
        else:
            steps = np.random.default_rng(0).uniform(1, 2, binning.size + 1)
            probe = lambda columns: binning.looked_up(steps, columns)[None]  # noqa: E731
            measure = seen.grid(binning.marks, probe, binning.support).rule()
        counts, sizes = binning.filled(events), binning.filled(measure)
        if (counts < 0).any():
            raise InputError(
                f"the weights of '{self.sample}' add up to less than zero in "
                f"{counted(int((counts < 0).sum()), 'bin')}. Use fewer bins.",
                (*self.place, "bins"),
            )
        if not counts.any():
            raise InputError(f"no event of '{self.sample}' falls in the bins.", self.place)
        heights = np.divide(counts, sizes, out=np.zeros_like(counts), where=sizes > 0)
        unknown = (counts > 0) & (sizes <= 0) & (site.accepted is not None)
        missed = int((binning.bins(events.columns)[0] == binning.size).sum())
        return _Steps(self, binning, np.append(heights, 0), np.append(unknown, False), missed)

    def _binning(self, site: Site, nodes: list[Node], events: Rule) -> Binning:
        edges, bounded = [], []
        for node, axis in zip(nodes, self.axes, strict=True):
            low, high = site.domain.extent(node)
            bounded.append(not isinstance(axis, int) or not np.isfinite([low, high]).all())
            if isinstance(axis, int):
                x = computed(node, events.columns)
                low, high = (low if low > -np.inf else x.min(), high if high < np.inf else x.max())
                if not low < high:
                    raise InputError(f"'{self.sample}' has no spread to bin.", self.place)
            edges.append(np.linspace(low, high, axis + 1) if isinstance(axis, int) else axis)
        images = [
            [node.substituted({old: name(new) for old, new in renaming.items()}) for node in nodes]
            for renaming in site.domain.renamings
        ]
        return Binning(images, edges, bounded)


@dataclass(frozen=True)
class Binning:
    """Bins in some coordinates, seen once under each exchange of identical daughters."""

    images: list[list[Node]]
    edges: list[Array]
    #: Whether an axis can be overflown. If not, it spans the domain, and overflow is rounding.
    bounded: list[bool]

    @property
    def size(self) -> int:
        return int(np.prod([len(edges) - 1 for edges in self.edges]))

    @property
    def marks(self) -> list[Mark]:
        axes = dict.fromkeys((node, i) for image in self.images for i, node in enumerate(image))
        return [
            mark
            for node, i in axes
            for mark in along(node, self.edges[i] if self.bounded[i] else self.edges[i][1:-1], True)
        ]

    @property
    def support(self) -> Support:
        axes = zip(self.images[0], self.edges, strict=True)
        return {str(node.leaf): (e[0], e[-1]) for node, e in axes if node.op == "name"}

    def bins(self, columns: Columns) -> list[Array]:
        """For each image, each event's bin; `size` where it is in none."""
        found = []
        for image in self.images:
            index = np.zeros(length(columns), dtype=np.intp)
            outside = np.zeros(len(index), dtype=bool)
            for node, edges, bounded in zip(image, self.edges, self.bounded, strict=True):
                x = computed(node, columns)
                index = index * (len(edges) - 1) + np.searchsorted(edges[1:-1], x, side="right")
                outside |= ~((x >= edges[0]) & (x <= edges[-1])) if bounded else np.isnan(x)
            found.append(np.where(outside, self.size, index))
        return found

    def filled(self, points: Rule) -> Array:
        counts = [np.bincount(b, points.weights, self.size + 1) for b in self.bins(points.columns)]
        return np.mean(counts, axis=0)[:-1]

    def looked_up(self, contents: Array, columns: Columns) -> Array:
        return np.mean([contents[bins] for bins in self.bins(columns)], axis=0)


@dataclass(eq=False)
class _Steps(Factor):
    shape: _BoundHistogram
    binning: Binning
    heights: Array
    unknown: Array  # bins with events, but none of the accepted sample to divide by
    missed: int

    def prepare(self, columns: Columns) -> Array:
        return self.binning.looked_up(self.heights, columns)

    def at(self, point: Point) -> Callable[[Array], PerEvent]:
        return lambda values: Explicit(values, point.size)

    def marks(self, point: Point) -> list[Mark]:
        return self.binning.marks

    def support(self, point: Point) -> Support:
        return self.binning.support

    def remarks(self, data: Columns) -> list[str]:
        title, sample = f"histogram '{self.shape.name}'", self.shape.sample
        if stranded := int(np.count_nonzero(self.binning.looked_up(self.unknown, data))):
            raise InputError(
                f"the accepted sample has no event in the bins that hold "
                f"{counted(stranded, 'data event')}, so the efficiency there is unknown. "
                "Use fewer bins, or more simulation.",
                (*self.shape.place, "bins"),
            )
        found = []
        if empty := int((self.prepare(data) == 0).sum()):
            found.append(
                f"Data events in empty bins of {title}: {empty:,}. It says that they cannot occur; "
                f"use fewer bins, or more events in '{sample}'."
            )
        if self.missed:
            found.append(f"Events of '{sample}' outside the bins of {title}: {self.missed:,}.")
        return found
