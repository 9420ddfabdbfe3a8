"""A shape of one observable whose values depend on other columns, normalised for each event."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, reduce
from operator import mul

import numpy as np

from zemach.autodiff.expansion import Expansion
from zemach.autodiff.jets import concatenated, linear
from zemach.autodiff.perevent import Explicit
from zemach.core.arrays import Array, Columns, Numeric, blocks, length, take
from zemach.core.errors import InputError, Place, at, listed
from zemach.expressions.parsing import Node
from zemach.inference.density import DensityAtPoint, Prepared, shared
from zemach.inference.tracer import Tracer
from zemach.parameters.space import ParameterValues
from zemach.pdfs.factors.base import ClosedForm, Factor
from zemach.pdfs.normalised import NormalisedPdf, WeightedPoints
from zemach.pdfs.per_event import PerEventPdf
from zemach.phasespace.base import Domain
from zemach.phasespace.breakpoints import Breakpoint
from zemach.phasespace.interval import Interval, IntervalGrid
from zemach.phasespace.quadrature import ORDER, Rule, gauss

#: The number of values of each column for which the integration panels are made.
_SPREAD = 49
#: The most pairs of an event and a node that are held at once.
_AT_ONCE = 2**18
#: Within one panel the density is taken to stay below this multiple of its highest node.
_HEADROOM = 1.5


def typical_values(events: Columns) -> dict[str, float]:
    """Return a middle value of each column."""
    return {name: np.quantile(x, 0.5, method="lower") for name, x in events.items()}


class ConditionalPdf(NormalisedPdf, PerEventPdf):
    """A density of one observable for given values of other columns.

    `events` show which values those columns take. The methods of a `NormalisedPdf` that average
    over them are refused here, and are left to the `JointPdf` around it.
    """

    domain: Interval

    def __init__(
        self,
        factors: Sequence[Factor],
        domain: Interval,
        reference_points: Sequence[ParameterValues],
        place: Place,
        events: Columns,
    ) -> None:
        self.given, self.typical = frozenset(events), typical_values(events)
        super().__init__(factors, domain, [p.given(self.typical) for p in reference_points], place)
        self._reference_points, self.reference_point = reference_points, reference_points[0]
        picks = np.linspace(0, length(events) - 1, 2 * _SPREAD - 1).astype(int)
        rows = np.array([np.argsort(x)[picks] for x in events.values()])
        #: Events across the columns' ranges: those that decide the panels, and others for a test.
        self._spread, self._between = (take(events, rows[:, i::2].ravel()) for i in (0, 1))

    @cached_property
    def definition(self) -> None:
        return None

    def _unnormalised(self, columns: Mapping[str, Numeric], point: ParameterValues) -> Numeric:
        given = point.given({name: columns[name] for name in self.given})
        return reduce(mul, [factor.formula(columns, given) for factor in self.factors])

    def _table(self, events: Columns, x: Array, point: ParameterValues) -> Numeric:
        """Return the unnormalised density for each event at the nodes x, as (events, nodes)."""
        columns = {name: events[name][:, None] for name in self.given} | {self.domain.name: x}
        shape = length(events), x.shape[-1]
        return linear(lambda d: np.broadcast_to(d, shape), self._unnormalised(columns, point))

    @cached_property
    def grid(self) -> IntervalGrid:
        """Panels that are fine enough for all values of the given columns."""
        seeds, points = [], self._reference_points
        for point in points:
            for row in range(length(self._spread)):
                own = point.given({name: x[row] for name, x in self._spread.items()})
                found = self.integral.product.breakpoints(own)
                # Halving finds the rest of a peak, once a panel ends at its middle.
                middles = [
                    b._replace(values=np.median(b.values)[None]) for b in found if len(b.values)
                ]
                seeds += middles if row % (_SPREAD // 2) else found

        def probe(columns: Columns) -> Array:
            x = columns[self.domain.name]
            return np.abs(np.vstack([self._table(self._spread, x, point) for point in points]))

        with at(*self.place):
            return self.domain.grid(seeds, probe, {})

    def _chunks(self, events: Columns, nodes: int) -> list[Columns]:
        size = max(_AT_ONCE // nodes, 1)
        return [take(events, slice(i, i + size)) for i in range(0, max(length(events), 1), size)]

    def _summed(self, rule: Rule, events: Columns, point: ParameterValues) -> Numeric:
        """Return each event's sum over the rule's nodes. Equal events are worked out once."""
        names, x = sorted(self.given), rule.columns[self.domain.name]
        rows, which = np.unique([events[name] for name in names], axis=1, return_inverse=True)
        sums = [
            linear(lambda d: d @ rule.weights, self._table(some, x, point))
            for some in self._chunks(dict(zip(names, rows, strict=True)), len(x))
        ]
        return linear(lambda d: d[which.ravel()], concatenated(sums))

    def _area(
        self, window: Domain, events: Mapping[str, Numeric], point: ParameterValues
    ) -> Numeric:
        """Return each event's integral over a part of the domain."""
        if isinstance(exact := self.integral.product.exact_integral(window), ClosedForm):
            return exact.area(point.given({name: events[name] for name in self.given}))
        return self._summed(window.kept(self.grid.rule(more=window.boundaries)), events, point)

    def formula(self, columns: Mapping[str, Numeric], point: ParameterValues) -> Numeric:
        return self._unnormalised(columns, point) / self._area(self.domain, columns, point)

    def traced(self, tracer: Tracer) -> Numeric:
        """Return the density as a jet of symbols, which needs an integral in closed form."""
        names = (*self.observables, *sorted(self.given))
        return self.formula({name: tracer.observable(name) for name in names}, tracer.point)

    def prepare(self, columns: Columns, into: Prepared | None = None) -> Prepared:
        found = {} if into is None else into
        found[self] = columns
        return found

    def at(self, point: ParameterValues) -> DensityAtPoint:
        def on(prepared: Prepared) -> Explicit:
            return Explicit(self.formula(prepared[self], point), point.size)

        return point.cached(self, lambda: shared(on))

    def values(self, columns: Columns, point: ParameterValues) -> Array:
        parts = [self.formula(take(columns, block), point) for block in blocks(length(columns))]
        return np.concatenate([[], *parts])

    density = values

    def shares(
        self, events: Columns, point: ParameterValues, conditions: Sequence[Node]
    ) -> Numeric:
        """Return for each event the share of its density that meets the conditions."""
        if (window := self.domain.narrowed(conditions)) == self.domain:
            return 1.0
        return self._area(window, events, point) / self._area(self.domain, events, point)

    def projected(
        self,
        events: Rule,
        point: ParameterValues,
        observable: str,
        breakpoints: Sequence[Breakpoint],
        cell: Sequence[Node],
    ) -> list[WeightedPoints]:
        """Return weighted nodes that follow the sum of the densities of these weighted events."""
        window = self.domain.narrowed(cell)
        columns, weights = self.grid.rule(more=[*breakpoints, *window.boundaries])
        x, summed = columns[self.domain.name], np.zeros(len(weights))
        for some in self._chunks({**events.columns, "": events.weights}, len(x)):
            table = self._table(some, x, point) * weights
            summed += some[""] / table.sum(axis=1) @ table
        return [WeightedPoints(columns, summed * window.inside(columns), {}, False)]

    def drawn(
        self, events: Columns, point: ParameterValues, rng: np.random.Generator
    ) -> dict[str, Array]:
        """Draw the observable for each event: first a panel, and then a place in it."""
        edges, found = self.grid.edges, [np.empty(0)]
        x, weights = gauss(edges[:-1], edges[1:])
        weights = weights * self.domain.inside({self.domain.name: x})
        for some in self._chunks(events, len(x)) if length(events) else ():
            table = self._table(some, x, point)
            below = np.cumsum((table * weights).reshape(len(table), -1, ORDER).sum(axis=2), axis=1)
            exact = self._area(self.domain, some, point)
            if not ((table >= 0).all() and (np.abs(below[:, -1] / exact - 1) < 1e-3).all()):
                raise InputError(
                    f"events cannot be generated: for some values of {listed(sorted(self.given))} "
                    "the shape is negative, undefined or too narrow. Narrow their ranges.",
                    self.place,
                )
            panels = (below < rng.random((len(table), 1)) * below[:, -1:]).sum(axis=1)
            tops = table.reshape(len(table), -1, ORDER)[np.arange(len(table)), panels].max(axis=1)
            tried, todo = np.empty(len(table)), np.arange(len(table))
            while len(todo):
                tried[todo] = rng.uniform(edges[panels[todo]], edges[panels[todo] + 1])
                heights = self._table(take(some, todo), tried[todo, None], point)[:, 0]
                todo = todo[heights < _HEADROOM * tops[todo] * rng.random(len(todo))]
            found.append(tried)
        return {self.domain.name: np.concatenate(found)}

    def breakpoints(self, point: ParameterValues) -> list[Breakpoint]:
        return [self.grid.breakpoint]

    def junctions(self, point: ParameterValues) -> list[Breakpoint]:
        return []

    def negative(self, point: ParameterValues) -> list[str]:
        signed = [str(factor.signed) for factor in self.factors if factor.signed]
        x = self.grid.rule().columns[self.domain.name] if signed else np.empty(0)
        return signed if signed and (self._table(self._spread, x, point) < 0).any() else []

    def error(self, point: ParameterValues) -> float:
        if self.integral.exact:
            return 0.0
        errors = []
        for row in range(length(self._between)):
            one = take(self._between, slice(row, row + 1))
            own = point.given({name: x[0] for name, x in one.items()})
            finer = self.grid.rule(13, self.integral.product.breakpoints(own))
            errors.append(self._area(self.domain, one, point) / self._summed(finer, one, point) - 1)
        return float(np.abs(errors).max())

    def _needs_columns(self) -> InputError:
        return InputError(f"its shape depends on {listed(sorted(self.given))}.", self.place)

    def share(self, point: ParameterValues, conditions: Sequence[Node]) -> Expansion:
        raise self._needs_columns()

    def generate(
        self,
        point: ParameterValues,
        count: int,
        rng: np.random.Generator,
        advance: Callable[[int], None],
    ) -> dict[str, Array]:
        raise self._needs_columns()
