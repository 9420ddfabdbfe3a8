"""Two-dimensional domains: a rectangle or the phase space of a decay, with any cuts.

The integral is iterated. Each node of the outer variable has inner panels of its own, with edges
where that line crosses a peak, a bin edge or a veto, so no panel straddles one of those whichever
way it runs. The outer panels are then halved until the inner integrals are smooth across them.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from zemach.core.arrays import Array, blocks, take
from zemach.expressions.parsing import Node
from zemach.phasespace.base import Chart, Domain, Grid, Support, box_chart, positions, values_of
from zemach.phasespace.breakpoints import Breakpoint, crossings
from zemach.phasespace.interval import Interval
from zemach.phasespace.quadrature import (
    ORDER,
    Probe,
    Rule,
    edges_within,
    gauss,
    refined,
    subdivided,
)

_SCAN = 2001  # points along one variable when looking for crossings
_SCAN_ACROSS = 33  # the same, on each inner line
_SCAN_EXTENT = 201  # points along each variable when looking for the range of an expression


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
        spans = self.spans(support)
        breakpoints = [*breakpoints, *self.boundaries]
        sorted_breaks = self.sorted_breaks(breakpoints, spans)

        def integrate(low: Array, high: Array) -> Array:
            rule, panel = self.points(low, high, ORDER, spans, sorted_breaks)
            sums = np.zeros((1, len(low)))
            for block in blocks(len(panel)):
                values = probe(take(rule.columns, block)) * rule.weights[block]
                sums = sums + [np.bincount(panel[block], row, len(low)) for row in values]
            return sums

        seeds = self.to_angle(
            np.append(sorted_breaks.all(self.names[0]), self.corners(sorted_breaks)), spans
        )
        start = edges_within(0, np.pi, seeds, np.linspace(0, np.pi, 7))
        return _Grid2D(self, spans, breakpoints, refined(start, integrate))

    def to_angle(self, x: Array, spans: Support) -> Array:
        """Convert the outer variable x to the angle u, with x = low + (high - low) sin²(u/2).

        Square roots at the ends of the range are smooth in u.
        """
        low, high = spans[self.names[0]]
        return 2 * np.arcsin(np.sqrt(np.clip((x - low) / (high - low), 0, 1)))

    def points(
        self,
        left: Array,
        right: Array,
        order: int,
        spans: Support,
        sorted_breaks: SortedBreakpoints,
    ) -> tuple[Rule, Array]:
        """Return the rule for these outer panels in u, and the panel of each of its points."""
        low, high = spans[self.names[0]]
        u, du = gauss(left, right, order)
        x, dx = low + (high - low) * np.sin(u / 2) ** 2, du * (high - low) / 2 * np.sin(u)
        bottom, top, straight = self.inner(x, spans, sorted_breaks)
        lines = np.arange(len(x))
        row, edge = np.nonzero((straight > bottom[:, None]) & (straight < top[:, None]))
        found = [(lines, bottom), (lines, (bottom + top) / 2), (lines, top)]
        found.append((row, straight[row, edge]))
        for curve in sorted_breaks.curves:

            def function(line: Array, y: Array, node: Node = curve.node) -> Array:
                return values_of(node, self.point(x[line], y))

            scan = np.linspace(bottom, top, _SCAN_ACROSS, axis=1)
            found.append(crossings(function, scan, curve.values))
        line, y = (np.concatenate(part) for part in zip(*found, strict=True))
        ranked = np.lexsort((y, line))
        line, y = line[ranked], y[ranked]
        real = (line[1:] == line[:-1]) & (np.diff(y) > 1e-13 * np.abs(y[1:]))
        line, start, stop = line[1:][real], y[:-1][real], y[1:][real]
        kept = self.inside(self.point(x[line], (start + stop) / 2))
        y, dy = gauss(start[kept], stop[kept], order)
        line = np.repeat(line[kept], order)
        return Rule(self.point(x[line], y), dx[line] * dy), line // order


@dataclass(frozen=True)
class _Grid2D(Grid):
    """The outer panels of a two-dimensional domain, with edges in the angle of `to_angle`."""

    domain: Domain2D
    spans: Support
    breakpoints: list[Breakpoint]
    angles: Array

    def rule(self, order: int = ORDER, more: Sequence[Breakpoint] = ()) -> Rule:
        sorted_breaks = self.domain.sorted_breaks([*self.breakpoints, *more], self.spans)
        added = self.domain.to_angle(sorted_breaks.all(self.domain.names[0]), self.spans)
        angles = edges_within(0, np.pi, self.angles, added)
        return self.domain.points(angles[:-1], angles[1:], order, self.spans, sorted_breaks)[0]

    def charts(self) -> list[Chart]:
        return self.domain.charts(
            self.spans, self.domain.sorted_breaks(self.breakpoints, self.spans)
        )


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
