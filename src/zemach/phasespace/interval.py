"""The domain of a single observable."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from zemach.core.arrays import Array
from zemach.core.errors import InputError
from zemach.expressions.parsing import Node
from zemach.phasespace.base import (
    Chart,
    Domain,
    Grid,
    Support,
    box_chart,
    positions,
    satisfied,
    values_of,
)
from zemach.phasespace.breakpoints import Breakpoint, breakpoints_in
from zemach.phasespace.quadrature import (
    ORDER,
    Probe,
    Rule,
    edges_within,
    gauss,
    panel_sums,
    refined,
    subdivided,
)


@dataclass(frozen=True)
class Interval(Domain):
    """The domain of one observable, which is made of one or several intervals."""

    @property
    def name(self) -> str:
        """The name of the domain's only observable."""
        return self.names[0]

    @cached_property
    def intervals(self) -> list[tuple[float, float]]:
        """The separate ranges (low, high) that meet the conditions, sorted. Ends may be inf."""
        return list(_intervals(self))

    @property
    def empty(self) -> bool:
        return not self.intervals

    @property
    def span(self) -> tuple[float, float]:
        """The lowest and the highest allowed value. An empty domain is refused."""
        if not self.intervals:
            raise InputError(f"the ranges and cuts leave nothing of '{self.name}' to integrate.")
        return self.intervals[0][0], self.intervals[-1][1]

    def finite_span(self, support: Support) -> tuple[float, float]:
        """Return the span with infinite ends taken from `support`. Refuse it if not finite."""
        wanted = support.get(self.name, (-np.inf, np.inf))
        low, high = (b if np.isinf(a) else a for a, b in zip(self.span, wanted, strict=True))
        if not -np.inf < low < high < np.inf:
            raise InputError(
                f"the model cannot be integrated over '{self.name}' from {self.span[0]:g} to "
                f"{self.span[1]:g}. Add ranges: {{{self.name}: [low, high]}}."
            )
        return low, high

    def extent(self, node: Node) -> tuple[float, float]:
        if node.op == "name":
            return self.span
        if not np.isfinite(self.span).all():
            return -np.inf, np.inf
        values = values_of(node, {self.name: np.linspace(*self.span, 2001)})
        return float(np.nanmin(values)), float(np.nanmax(values))

    def grid(
        self, breakpoints: Sequence[Breakpoint], probe: Probe, support: Support
    ) -> IntervalGrid:
        low, high = self.finite_span(support)
        seeds = positions(breakpoints, self.name, np.linspace(low, high, 2001))

        def integrate(left: Array, right: Array) -> Array:
            x, weights = gauss(left, right)
            inside = self.inside({self.name: x})
            return panel_sums(np.where(inside, probe({self.name: x}), 0), weights)

        start = edges_within(low, high, seeds, np.ravel(self.intervals), np.linspace(low, high, 5))
        return IntervalGrid(self, refined(start, integrate))


@lru_cache(maxsize=256)
def _intervals(line: Interval) -> list[tuple[float, float]]:
    """Find the ranges that meet a line's conditions. Many models and fits have equal lines."""
    far = np.geomspace(1e-9, 1e12, 4000)
    roots = positions(line.boundaries, line.name, np.concatenate([-far[::-1], [0], far]))
    if len(roots) > 1:  # these give the scale for a second, evenly spaced scan
        scan = np.linspace(roots.min(), roots.max(), 4000)
        roots = np.concatenate([roots, positions(line.boundaries, line.name, scan)])
    roots = np.sort(roots)
    roots = roots[np.diff(roots, prepend=-np.inf) > 1e-13 * np.abs(roots)]
    edges = np.concatenate([[-np.inf], roots, [np.inf]])
    beyond = 1 + 2 * np.abs(roots).max(initial=0)
    finite = np.clip(edges, -beyond, beyond)
    kept = satisfied(line.conditions, {line.name: (finite[1:] + finite[:-1]) / 2})
    change = np.diff(kept.astype(int), prepend=0, append=0)
    return list(zip(edges[change > 0].tolist(), edges[change < 0].tolist(), strict=True))


@dataclass(frozen=True)
class IntervalGrid(Grid):
    """The integration panels of one observable, given by their edges."""

    line: Interval
    edges: Array

    @property
    def breakpoint(self) -> Breakpoint:
        """All edges of the panels, for another grid to have them too."""
        return breakpoints_in(self.line.name, self.edges)

    def rule(self, order: int = ORDER, more: Sequence[Breakpoint] = ()) -> Rule:
        low, high = self.edges[[0, -1]]
        added = positions(more, self.line.name, np.linspace(low, high, 2001))
        edges = edges_within(low, high, self.edges, added)
        x, weights = gauss(edges[:-1], edges[1:], order)
        columns = {self.line.name: x}
        return Rule(columns, weights).part(self.line.inside(columns))

    def charts(self) -> list[Chart]:
        chart = box_chart({self.line.name: subdivided(self.edges, 8)})
        return [chart._replace(within=len(self.line.intervals) == 1)]
