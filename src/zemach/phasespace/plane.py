"""Two-dimensional domains: a rectangle or the phase space of a decay, with any cuts.

The integral is iterated. Each node of the outer variable has inner panels of its own, with edges
where that line crosses a peak, a bin edge or a veto, so no panel straddles one of those whichever
way it runs. The outer panels are then halved until the inner integrals are smooth across them.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

import numpy as np

from zemach.core.array_cache import ArrayCache
from zemach.core.arrays import Array, Columns, blocks, take
from zemach.core.threads import in_threads
from zemach.expressions.parsing import Node
from zemach.phasespace.base import Chart, Domain, Grid, Support, box_chart, positions, values_of
from zemach.phasespace.breakpoints import Breakpoint
from zemach.phasespace.interval import Interval
from zemach.phasespace.quadrature import (
    MOST_PANELS,
    ORDER,
    TOLERANCE,
    Probe,
    Rule,
    edges_within,
    gauss,
    refined,
    subdivided,
)
from zemach.phasespace.roots import crossings

_SCAN = 2001  # points along one variable when looking for crossings
SCAN_ACROSS = 33  # the same, on each inner line
_SCAN_EXTENT = 201  # points along each variable when looking for the range of an expression
_PANELS_AT_ONCE = 512  # bounds the memory while a grid is laid out


@dataclass(frozen=True)
class SortedBreakpoints:
    """Breakpoints, sorted into positions along one variable and curves that involve several."""

    soft: dict[str, Array]
    hard: dict[str, Array]
    curves: list[Breakpoint]

    def all(self, name: str) -> Array:
        """Return the positions of the soft and the hard breakpoints along this variable."""
        return np.concatenate([self.soft[name], self.hard[name]])


@dataclass(frozen=True)
class Domain2D(Domain):
    """A two-dimensional domain. The first name is the outer variable, and the second the inner."""

    @abstractmethod
    def spans(self, support: Support) -> Support:
        """Return finite limits for each observable. `support` replaces infinite ones."""

    def point(self, x: Array, y: Array) -> dict[str, Array]:
        """Return the columns at these values of the outer and the inner variable."""
        return dict(zip(self.names, (x, y), strict=True))

    @abstractmethod
    def inner(
        self, x: Array, spans: Support, sorted_breaks: SortedBreakpoints
    ) -> tuple[Array, Array, Array]:
        """Return the lower and upper end of the inner variable at each x, and the edges between.

        The edges are where straight breakpoints cross each line, as (lines, breakpoints).
        """

    def corners(self, sorted_breaks: SortedBreakpoints) -> Array:
        """Return the outer values at which hard breakpoints meet the edge, or each other."""
        return np.empty(0)

    @abstractmethod
    def charts(self, spans: Support, sorted_breaks: SortedBreakpoints) -> list[Chart]:
        """Return the coordinates in which events are generated. None may reach over the edge."""

    def extent(self, node: Node) -> tuple[float, float]:
        """Return the least and the greatest value of an expression, found on a grid of points."""
        spans = self.spans({})
        if node.op == "name":
            return spans[str(node.leaf)]
        x = np.linspace(*spans[self.names[0]], _SCAN_EXTENT)
        bottom, top, _ = self.inner(x, spans, self.sorted_breaks([], spans))
        y = np.linspace(bottom, top, _SCAN_EXTENT, axis=1)
        values = values_of(node, self.point(np.repeat(x, _SCAN_EXTENT), y.ravel()))
        return float(np.nanmin(values)), float(np.nanmax(values))

    def sorted_breaks(self, breakpoints: Sequence[Breakpoint], spans: Support) -> SortedBreakpoints:
        """Sort breakpoints into positions along each variable, and curves in several variables."""
        soft, hard = (
            {
                name: np.unique(
                    positions(
                        [m for m in breakpoints if m.hard == kind],
                        name,
                        np.linspace(*spans[name], _SCAN),
                    )
                )
                for name in self.names
            }
            for kind in (False, True)
        )
        levels: dict[Node, list[Array]] = {}
        for breakpoint in breakpoints:
            if len(breakpoint.node.names) > 1:
                levels.setdefault(breakpoint.node, []).append(breakpoint.values)
        curves = [
            Breakpoint(node, np.unique(np.concatenate(found))) for node, found in levels.items()
        ]
        return SortedBreakpoints(soft, hard, curves)

    def grid(self, breakpoints: Sequence[Breakpoint], probe: Probe, support: Support) -> Grid:
        grid = self.seeded([*breakpoints, *self.boundaries], self.spans(support))
        return replace(grid, angles=grid.refined_angles(probe))

    def cached_grid(
        self,
        breakpoints: Sequence[Breakpoint],
        probe: Probe,
        support: Support,
        cache: ArrayCache,
        definition: Sequence[object],
    ) -> Grid:
        grid = self.seeded([*breakpoints, *self.boundaries], spans := self.spans(support))
        made_from = ["panels", self, spans, *chain(*breakpoints), *definition]
        (angles,) = cache.get(made_from, lambda: (grid.refined_angles(probe),))
        return replace(grid, angles=angles)

    def seeded(self, breakpoints: list[Breakpoint], spans: Support) -> Grid2D:
        """Return the grid that has only the outer edges which follow from the breakpoints."""
        return PlainGrid.seeded(self, spans, breakpoints)

    def to_angle(self, x: Array, spans: Support, name: str) -> Array:
        """Convert the outer variable x to the angle u, with x = low + (high - low) sin²(u/2).

        Square roots at the ends of the range are smooth in u.
        """
        low, high = spans[name]
        return 2 * np.arcsin(np.sqrt(np.clip((x - low) / (high - low), 0, 1)))


def inner_panels(
    domain: Domain,
    point: Callable[[Array, Array], Columns],
    bottom: Array,
    top: Array,
    known: list[tuple[Array, Array]],
    curves: Sequence[Breakpoint],
    scan: Array,
) -> tuple[Array, Array, Array]:
    """Return the line, the start and the end of each inner panel that lies in the domain.

    The lines run from `bottom` to `top`, and `point(line, y)` gives the columns on them. `known`
    holds the lines and positions of edges, and those of the `curves` are searched for along the
    rows of `scan`, which may reach beyond the lines.
    """
    lines = np.arange(len(bottom))
    found = [(lines, bottom), (lines, top), *known]
    for curve in curves:

        def function(line: Array, y: Array, node: Node = curve.node) -> Array:
            return values_of(node, point(line, y))

        line, y = crossings(function, scan, curve.values)
        within = (y > bottom[line]) & (y < top[line])
        found.append((line[within], y[within]))
    line, y = (np.concatenate(part) for part in zip(*found, strict=True))
    ranked = np.lexsort((y, line))
    line, y = line[ranked], y[ranked]
    real = (line[1:] == line[:-1]) & (np.diff(y) > 1e-13 * np.abs(y[1:]))
    line, start, stop = line[1:][real], y[:-1][real], y[1:][real]
    kept = domain.inside(point(line, (start + stop) / 2))
    return line[kept], start[kept], stop[kept]


@dataclass(frozen=True)
class Grid2D(Grid):
    """The outer panels of a two-dimensional domain, with edges in the angle of `to_angle`."""

    domain: Domain2D
    spans: Support
    breakpoints: list[Breakpoint]
    angles: Array

    @abstractmethod
    def panel_rule(self, left: Array, right: Array, order: int) -> tuple[Rule, Array]:
        """Return the rule for any outer panels, and the panel of each of its points."""

    def refined_angles(
        self, probe: Probe, order: int = ORDER, tolerance: float = TOLERANCE
    ) -> Array:
        """Return the edges after halving the panels until they are fine enough for the probe."""

        def summed(low: Array, high: Array) -> Array:
            (rule, panel), count = self.panel_rule(low, high, order), len(low)

            def in_block(block: slice) -> Array:
                values = probe(take(rule.columns, block)) * rule.weights[block]
                return np.array([np.bincount(panel[block], row, count) for row in values])

            return sum(in_threads(in_block, blocks(len(panel))), np.zeros((1, count)))

        def integrate(low: Array, high: Array) -> Array:
            sums = [summed(low[some], high[some]) for some in blocks(len(low), _PANELS_AT_ONCE)]
            rows = max(map(len, sums))
            return np.hstack([np.broadcast_to(own, (rows, own.shape[1])) for own in sums])

        most = MOST_PANELS * round(self.angles[-1] / np.pi)
        return refined(self.angles, integrate, most, tolerance)

    @cached_property
    def sorted_breaks(self) -> SortedBreakpoints:
        """The breakpoints, sorted by the observables that they depend on."""
        return self.domain.sorted_breaks(self.breakpoints, self.spans)

    def charts(self) -> list[Chart]:
        return self.domain.charts(self.spans, self.sorted_breaks)


@dataclass(frozen=True)
class PlainGrid(Grid2D):
    """The grid whose outer and inner variables are the domain's first two observables."""

    @classmethod
    def seeded(cls, domain: Domain2D, spans: Support, breakpoints: list[Breakpoint]) -> PlainGrid:
        """Return the grid that has only the edges which follow from the breakpoints."""
        sorted_breaks, name = domain.sorted_breaks(breakpoints, spans), domain.names[0]
        outer = np.append(sorted_breaks.all(name), domain.corners(sorted_breaks))
        start = edges_within(
            0, np.pi, domain.to_angle(outer, spans, name), np.linspace(0, np.pi, 7)
        )
        return cls(domain, spans, breakpoints, start)

    def panel_rule(self, left: Array, right: Array, order: int) -> tuple[Rule, Array]:
        return self._points(left, right, order, self.sorted_breaks)

    def rule(self, order: int = ORDER, more: Sequence[Breakpoint] = ()) -> Rule:
        domain, name, sorted_breaks = self.domain, self.domain.names[0], self.sorted_breaks
        if more:
            sorted_breaks = domain.sorted_breaks([*self.breakpoints, *more], self.spans)
        added = domain.to_angle(sorted_breaks.all(name), self.spans, name)
        angles = edges_within(0, np.pi, self.angles, added)
        return self._points(angles[:-1], angles[1:], order, sorted_breaks)[0]

    def _points(
        self, left: Array, right: Array, order: int, sorted_breaks: SortedBreakpoints
    ) -> tuple[Rule, Array]:
        low, high = self.spans[self.domain.names[0]]
        u, du = gauss(left, right, order)
        x, dx = low + (high - low) * np.sin(u / 2) ** 2, du * (high - low) / 2 * np.sin(u)
        bottom, top, straight = self.domain.inner(x, self.spans, sorted_breaks)
        row, edge = np.nonzero((straight > bottom[:, None]) & (straight < top[:, None]))
        known = [(np.arange(len(x)), (bottom + top) / 2), (row, straight[row, edge])]

        def point(line: Array, y: Array) -> dict[str, Array]:
            return self.domain.point(x[line], y)

        scan = np.linspace(bottom, top, SCAN_ACROSS if sorted_breaks.curves else 0, axis=1)
        line, start, stop = inner_panels(
            self.domain, point, bottom, top, known, sorted_breaks.curves, scan
        )
        y, dy = gauss(start, stop, order)
        line = np.repeat(line, order)
        return Rule(point(line, y), dx[line] * dy), line // order


def cell_edges(span: tuple[float, float], breakpoints: Array, least: int) -> Array:
    """Return the edges of cells for generating events along one variable.

    Each range between breakpoints is cut in three, and the edges of `least` equal cells are added.
    """
    edges = edges_within(*span, breakpoints)
    return edges_within(*span, subdivided(edges, 3), np.linspace(*span, least + 1))


@dataclass(frozen=True)
class Rectangle(Domain2D):
    """The domain of two ordinary observables: the product of their ranges, with any cuts."""

    def line(self, name: str) -> Interval:
        """Return the domain of one observable, with the conditions that use it alone."""
        return Interval((name,), ()).narrowed(self.conditions)

    def around(self, names: set[str]) -> Domain:
        separable = all(len(condition.names) == 1 for condition in self.conditions)
        return self.line(*names) if separable and len(names) == 1 else self

    def spans(self, support: Support) -> Support:
        return {name: self.line(name).finite_span(support) for name in self.names}

    def inner(
        self, x: Array, spans: Support, sorted_breaks: SortedBreakpoints
    ) -> tuple[Array, Array, Array]:
        low, high = spans[self.names[1]]
        edges = np.append(sorted_breaks.all(self.names[1]), np.linspace(low, high, 5))
        return np.full_like(x, low), np.full_like(x, high), np.tile(edges, (len(x), 1))

    def charts(self, spans: Support, sorted_breaks: SortedBreakpoints) -> list[Chart]:
        return [box_chart({n: cell_edges(spans[n], sorted_breaks.all(n), 48) for n in self.names})]

    def extent(self, node: Node) -> tuple[float, float]:
        if len(node.names) == 1:
            return self.line(node.names[0]).extent(node)
        return super().extent(node)
