"""What a density is integrated over. Here: the common ground, and a single observable."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self, TypeAlias

import numpy as np

from zemach.core.arrays import Array, Columns, length
from zemach.core.errors import InputError
from zemach.expressions.evaluation import evaluate
from zemach.expressions.parsing import Node
from zemach.phasespace.breakpoints import Breakpoint, boundaries, crossings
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

#: For each observable, the stretch outside which a function is negligible.
Support: TypeAlias = Mapping[str, tuple[float, float]]


class Chart(NamedTuple):
    """Coordinates in which a domain is covered by a box of cells, for generating events."""

    edges: list[Array]
    to_columns: Callable[[list[Array]], dict[str, Array]]
    #: The coordinates, and the domain's measure for each unit of their volume.
    from_columns: Callable[[Columns], tuple[list[Array], Array | float]]
    #: Whether all of the box is known to lie in the domain.
    within: bool = False


def box_chart(edges: dict[str, Array]) -> Chart:
    return Chart(
        list(edges.values()),
        lambda coordinates: dict(zip(edges, coordinates, strict=True)),
        lambda columns: ([columns[name] for name in edges], 1.0),
    )


class Grid(ABC):
    """Panels that suit one integrand."""

    @abstractmethod
    def rule(self, order: int = ORDER, more: Sequence[Breakpoint] = ()) -> Rule:
        """`more` adds edges, such as those of a histogram to be filled."""

    @abstractmethod
    def charts(self) -> list[Chart]: ...


def computed(node: Node, columns: Columns) -> Array:
    if node.op == "name":
        return columns[str(node.leaf)]
    return np.broadcast_to(evaluate(node, columns.__getitem__), length(columns))


def satisfied(conditions: Sequence[Node], columns: Columns) -> Array:
    mask = np.ones(length(columns), dtype=bool)
    for condition in conditions:
        mask &= np.abs(computed(condition, columns)) > 0
    return mask


@dataclass(frozen=True)
class Domain(ABC):
    names: tuple[str, ...]
    conditions: tuple[Node, ...]

    def inside(self, columns: Columns) -> Array:
        return satisfied(self.conditions, columns)

    def narrowed(self, conditions: Sequence[Node]) -> Self:
        """With those of the conditions that concern this domain alone."""
        own = [c for c in conditions if set(c.names) <= set(self.names)]
        return replace(self, conditions=(*self.conditions, *own))

    def around(self, names: set[str]) -> Domain:
        """The smallest domain that has these observables and stands on its own."""
        return self

    @property
    def boundaries(self) -> list[Breakpoint]:
        return [mark for condition in self.conditions for mark in boundaries(condition)]

    @property
    def renamings(self) -> list[dict[str, str]]:
        """The exchanges of observables under which the physics is the same."""
        return [{name: name for name in self.names}]

    @abstractmethod
    def grid(self, marks: Sequence[Breakpoint], probe: Probe, support: Support) -> Grid: ...

    @abstractmethod
    def extent(self, node: Node) -> tuple[float, float]:
        """The least and greatest value of an expression of the observables; may be infinite."""


def positions(marks: Sequence[Breakpoint], name: str, scan: Array) -> Array:
    """Where the marks that depend on `name` alone lie along it."""
    found = [np.empty(0)]
    for mark in marks:
        if mark.node.op == "name" and mark.node.leaf == name:
            found.append(mark.values)
        elif mark.node.names == (name,):

            def function(_: Array, x: Array, node: Node = mark.node) -> Array:
                return computed(node, {name: x})

            found.append(crossings(function, scan[None], mark.values)[1])
    return np.concatenate(found)


@dataclass(frozen=True)
class Interval(Domain):
    """One observable, over one or several intervals."""

    @property
    def name(self) -> str:
        return self.names[0]

    @cached_property
    def intervals(self) -> list[tuple[float, float]]:
        far = np.geomspace(1e-9, 1e12, 4000)
        roots = positions(self.boundaries, self.name, np.concatenate([-far[::-1], [0], far]))
        if len(roots) > 1:  # once more, evenly, now that the scale is known
            scan = np.linspace(roots.min(), roots.max(), 4000)
            roots = np.concatenate([roots, positions(self.boundaries, self.name, scan)])
        roots = np.unique(roots)
        roots = roots[np.diff(roots, prepend=-np.inf) > 1e-13 * np.abs(roots)]
        edges = np.concatenate([[-np.inf], roots, [np.inf]])
        beyond = 1 + 2 * np.abs(roots).max(initial=0)
        finite = np.clip(edges, -beyond, beyond)
        kept = satisfied(self.conditions, {self.name: (finite[1:] + finite[:-1]) / 2})
        change = np.diff(kept.astype(int), prepend=0, append=0)
        return list(zip(edges[change > 0].tolist(), edges[change < 0].tolist(), strict=True))

    @property
    def span(self) -> tuple[float, float]:
        if not self.intervals:
            raise InputError(f"the ranges and cuts leave nothing of '{self.name}' to integrate.")
        return self.intervals[0][0], self.intervals[-1][1]

    def finite_span(self, support: Support) -> tuple[float, float]:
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
        values = computed(node, {self.name: np.linspace(*self.span, 2001)})
        return float(np.nanmin(values)), float(np.nanmax(values))

    def grid(self, marks: Sequence[Breakpoint], probe: Probe, support: Support) -> Grid:
        low, high = self.finite_span(support)
        seeds = positions(marks, self.name, np.linspace(low, high, 2001))

        def integrate(left: Array, right: Array) -> Array:
            x, weights = gauss(left, right)
            inside = self.inside({self.name: x})
            return panel_sums(np.where(inside, probe({self.name: x}), 0), weights)

        start = edges_within(low, high, seeds, np.ravel(self.intervals), np.linspace(low, high, 5))
        return _IntervalGrid(self, refined(start, integrate))


@dataclass(frozen=True)
class _IntervalGrid(Grid):
    line: Interval
    edges: Array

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
