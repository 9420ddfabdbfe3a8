"""A component with conditional densities, together with the distribution of their columns."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from functools import reduce
from operator import mul
from typing import NamedTuple

import numpy as np

from zemach.autodiff.expansion import Expansion, total
from zemach.autodiff.jets import linear
from zemach.autodiff.perevent import Explicit, multiplied
from zemach.core.arrays import Array, Columns, Numeric, length, take
from zemach.core.errors import InputError, Place, listed
from zemach.expressions.parsing import Node
from zemach.parameters.space import ParameterValues
from zemach.pdfs.composite.base import Pdf
from zemach.pdfs.composite.product import ProductPdf
from zemach.pdfs.composite.sum import COMPONENT, SumPdf
from zemach.pdfs.nodes import merged, product_rule, rules_of
from zemach.pdfs.normalised import WeightedPoints
from zemach.pdfs.per_event import ONE_EVENT, PerEventPdf
from zemach.phasespace.base import satisfied
from zemach.phasespace.breakpoints import Breakpoint, boundaries
from zemach.phasespace.quadrature import Rule
from zemach.phasespace.sampling import RowDrawer

#: An average over the given columns works out the conditional densities at this many points.
_POINTS = 2000


class _Average(NamedTuple):
    """Some given columns, with the densities and the rows of the data that they follow."""

    names: list[str]
    parents: list[Pdf]
    rows: Rule | None


class JointPdf(ProductPdf):
    """A product in which some children are conditional on columns.

    Each such column follows the density of another child, or else the `rows` of the data. The
    `hidden` columns of those are no observables.
    """

    def __init__(
        self, children: Sequence[Pdf], rows: Rule | None, place: Place, hidden: Collection[str] = ()
    ) -> None:
        super().__init__(children)
        self.rows, self._place, self._hidden = rows, place, hidden
        self._names = sorted({*self.given, *(rows.columns if rows else ())})
        self.given, self.definition = frozenset(), None
        self._dependent = [child for child in children if child.given]
        self._parents = [c for c in children if not c.given and {*c.observables} & {*self._names}]
        self._others = [c for c in children if not c.given and c not in self._parents]

    @property
    def observables(self) -> tuple[str, ...]:
        given = self.rows.columns if self.rows else ()
        return (*super().observables, *(name for name in given if name not in self._hidden))

    def _averaged(self, cell: Sequence[Node], observable: str = "") -> _Average:
        """Return what must be averaged over for a window or a plot. Other columns drop out."""
        named = {observable, *(name for condition in cell for name in condition.names)}
        needed = named.union(*(_needs(child, named) for child in self._dependent))
        parents = [each for each in self._parents if needed.intersection(each.observables)]
        columns = {n: x for n, x in self.rows.columns.items() if n in needed} if self.rows else {}
        rows = Rule(columns, self.rows.weights) if self.rows and columns else None
        if names := [name for name in self._names if name in needed]:
            return _Average(names, parents, rows)
        assert not rows
        return _Average([*ONE_EVENT.columns], parents, ONE_EVENT)

    def _nodes(
        self,
        over: _Average,
        point: ParameterValues,
        breakpoints: Sequence[Breakpoint],
        conditions: Sequence[Node],
    ) -> Rule:
        """Return nodes in the given columns. Their weights lack the densities of the parents."""
        edges = [*breakpoints, *(each for c in conditions for each in boundaries(c))]
        own = [rules_of(parent, point.plain(), edges) for parent in over.parents]
        rules = [rule for each in own for rule in each or ()]
        rows = [over.rows.divided(over.rows.weights.sum())] if over.rows else []
        if rules and rows:
            rows = [merged(rows[0], list(rows[0].columns), _POINTS // 10)[0]]
        if None in own or (nodes := product_rule([*rules, *rows])) is None:
            raise InputError(
                f"the average over {listed(over.names)} has too many dimensions. Let the shapes "
                "depend on fewer columns.",
                self._place,
            )
        local = [c for c in conditions if set(c.names) <= set(nodes.columns)]
        return Rule(nodes.columns, nodes.weights * satisfied(local, nodes.columns))

    def _each_node(
        self, over: _Average, nodes: Rule, point: ParameterValues, cell: Sequence[Node]
    ) -> Numeric:
        """Return at each node the share of the conditional children that lies in the cell."""
        few, group = merged(nodes, over.names, _POINTS)
        shares = [_shares(child, few.columns, point, cell) for child in self._dependent]
        return linear(
            lambda each: each[group], reduce(mul, shares, 1.0) * np.ones(len(few.weights))
        )

    def share(self, point: ParameterValues, conditions: Sequence[Node]) -> Expansion:
        found = [Expansion.of(0.0 if conditions else 1.0, point.size)]
        for cell in self.cells(conditions) if conditions else ():
            nodes = self._nodes(over := self._averaged(cell), point, [], cell)
            parts = [each.at(point).on(each.prepare(nodes.columns)) for each in over.parents]
            parts.append(Explicit(self._each_node(over, nodes, point, cell), point.size))
            own = multiplied(parts, None, point.size).total(nodes.weights)
            found.append(reduce(mul, [each.share(point, cell) for each in self._others], own))
        return total(found)

    def weighted_points(
        self,
        point: ParameterValues,
        observable: str,
        breakpoints: Sequence[Breakpoint],
        conditions: Sequence[Node],
    ) -> list[WeightedPoints]:
        found = []
        for cell in self.cells(conditions):
            over = self._averaged(cell, observable)
            columns, weights = self._nodes(over, point, breakpoints, cell)
            nodes = Rule(
                columns, reduce(mul, [p.density(columns, point) for p in over.parents], weights)
            )
            if observable in columns:
                rest = np.prod([each.share(point, cell).value for each in self._others])
                weights = nodes.weights * self._each_node(over, nodes, point, cell) * rest
                found.append(WeightedPoints(columns, weights, {}, False))
            else:
                few = merged(nodes, over.names, _POINTS)[0]
                tree = ProductPdf([*self._dependent, *self._others])
                found += _projected(tree, few, point, observable, breakpoints, cell)
        return found

    def generate(
        self,
        point: ParameterValues,
        count: int,
        rng: np.random.Generator,
        advance: Callable[[int], None],
    ) -> dict[str, Array]:
        """Draw `count` events. A column without a density takes the data's values, at random."""
        events = dict[str, Array]()
        if rows := self.rows:
            drawer = point.cached((self, "rows"), lambda: RowDrawer(rows.weights))
            events |= take(rows.columns, drawer.draw(count, rng))
        for child in (*self._parents, *self._others):
            events |= child.generate(point, count, rng, lambda _: None)
        given = {name: events[name] for name in self._names}
        for child in self._dependent:
            events |= _drawn(child, given, point, rng)
        advance(count)
        return events


def _needs(tree: Pdf, named: Collection[str]) -> frozenset[str]:
    """Return the given columns that matter to a window or a plot of the `named` columns."""
    if isinstance(tree, PerEventPdf):
        return tree.needs(named)
    if not isinstance(tree, SumPdf | ProductPdf) or not tree.given:
        return tree.given
    own = [p.weight.given for p in tree.mixture.components] if isinstance(tree, SumPdf) else []
    return frozenset().union(*own, *(_needs(child, named) for child in tree.children))


def _shares(tree: Pdf, events: Columns, point: ParameterValues, cell: Sequence[Node]) -> Numeric:
    """Return for each event the share of a density that lies in the cell."""
    if not tree.given:
        return tree.share(point, cell).jet()
    if isinstance(tree, PerEventPdf):
        return tree.shares(events, point, cell)
    assert isinstance(tree, SumPdf | ProductPdf)
    parts = [_shares(child, events, point, cell) for child in tree.children]
    if isinstance(tree, SumPdf):
        return sum(map(mul, tree.weights_at(events, point), parts))
    return reduce(mul, parts)


def _projected(
    tree: Pdf,
    events: Rule,
    point: ParameterValues,
    observable: str,
    breakpoints: Sequence[Breakpoint],
    cell: Sequence[Node],
) -> list[WeightedPoints]:
    """Return weighted points in one observable, for the densities of all these weighted events."""
    if not tree.given:
        points = tree.weighted_points(point, observable, breakpoints, cell)
        return [each.scaled(events.weights.sum()) for each in points]
    if isinstance(tree, PerEventPdf):
        return tree.projected(events, point, observable, breakpoints, cell)
    assert isinstance(tree, SumPdf | ProductPdf)
    if isinstance(tree, SumPdf):
        parts = list(zip(tree.children, tree.weights_at(events.columns, point), strict=True))
    else:
        (own,) = [child for child in tree.children if observable in child.observables]
        rest = [_shares(c, events.columns, point, cell) for c in tree.children if c is not own]
        parts = [(own, reduce(mul, rest, 1.0))]
    return [
        points
        for child, factor in parts
        for points in _projected(
            child,
            Rule(events.columns, events.weights * factor),
            point,
            observable,
            breakpoints,
            cell,
        )
    ]


def _drawn(
    tree: Pdf, events: Columns, point: ParameterValues, rng: np.random.Generator
) -> dict[str, Array]:
    """Draw a density's observables once for each of these events."""
    count = length(events)
    if not tree.given:
        return tree.generate(point, count, rng, lambda _: None)
    if isinstance(tree, PerEventPdf):
        return tree.drawn(events, point, rng)
    assert isinstance(tree, SumPdf | ProductPdf)
    if isinstance(tree, ProductPdf):
        return {k: x for c in tree.children for k, x in _drawn(c, events, point, rng).items()}
    fractions = np.array([np.broadcast_to(w, count) for w in tree.weights_at(events, point)])
    if (fractions < 0).any():
        raise InputError(
            "events cannot be generated, as a fraction is negative.", tree.mixture.place
        )
    chosen = (fractions.cumsum(axis=0)[:-1] < rng.random(count)).sum(axis=0)
    found = {name: np.empty(count) for name in tree.observables}
    for index, child in enumerate(tree.children):
        own = _drawn(child, take(events, chosen == index), point, rng)
        for name, column in found.items():
            column[chosen == index] = own[name]
    return found | {COMPONENT: chosen + 1.0}
