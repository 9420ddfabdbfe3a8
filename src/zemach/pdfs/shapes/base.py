"""What all shapes of one variable with a formula have in common."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np

from zemach.autodiff.combinations import Series, SummedSeries
from zemach.autodiff.expansion import Expansion
from zemach.autodiff.jets import value_of
from zemach.autodiff.perevent import PerEvent
from zemach.core.array_cache import fingerprint
from zemach.core.arrays import Array, Columns, Numeric
from zemach.core.errors import Place, at
from zemach.expressions.evaluation import evaluate
from zemach.expressions.parsing import Node
from zemach.parameters.formula_keys import FormulaKeys, Values, start_values
from zemach.parameters.space import ParameterValues, Quantity
from zemach.parameters.specs import Formulated, written
from zemach.pdfs.base import Binder, ModelSpec, Placement, Shape
from zemach.pdfs.factors.base import ClosedForm, Factor, FormulaFactor, Integral
from zemach.phasespace.base import Domain, Support, values_of
from zemach.phasespace.breakpoints import Breakpoint, breakpoints_along
from zemach.phasespace.interval import Interval
from zemach.phasespace.junctions import followed_zeros


class CurveSpec(ModelSpec, FormulaKeys):
    """A shape of one variable that has a formula.

    A subclass gives `density`. In every method, `p` has the values of the shape's keys by name.
    """

    of: Formulated
    """The variable x of the shape. It is a column, or an expression of one or two columns."""

    conditional: ClassVar = True
    #: Whether the shape has an edge, and the key that moves it, if one does.
    edged: ClassVar[bool] = False
    edge_key: ClassVar[str | None] = None
    #: Whether it can go below zero.
    signed: ClassVar[bool] = False
    #: Whether it has `junctions`.
    piecewise: ClassVar[bool] = False

    @abstractmethod
    def density(self, x: Numeric, p: Values) -> Numeric:
        """Return the density up to a constant. `p.span` is the range of x in the fit."""

    def integral(self, low: float, high: float, p: Values) -> Numeric | None:
        """Return the integral of `density` between the limits, or None without a closed form.

        The limits may be infinite. With finite ones, the values may be arrays of events: use
        `jets.branch` and not `if` on them.
        """
        return None

    def factors(self, p: Values) -> list[Numeric]:
        """Return the factors of its `functions`, if the density is a sum of fixed ones."""
        return []

    def functions(self, x: Numeric, p: Values) -> list[Numeric]:
        """Return those functions of x. A fit works them out once for each event."""
        return []

    def features(self, p: Values) -> Array:
        """Return positions around the peak, so that no integration rule can step over it."""
        return np.empty(0)

    def junctions(self, p: Values) -> list[Numeric]:
        """Return the positions where its pieces meet, and its curvature jumps."""
        return []

    def support(self, p: Values) -> tuple[float, float]:
        """Return the range outside which the shape is negligible."""
        return -np.inf, np.inf

    def check(self, p: Values) -> None:
        """Refuse starting values that make no sense. Some may be `Unknown`."""

    def check_span(self, p: Values) -> None:
        """Refuse a range of x, `p.span`, that the shape does not cover."""

    def bind(self, binder: Binder, name: str) -> Shape:
        scope, place = binder.scope, ("models", name)
        quantities = self.quantities(scope, name)
        self.check(start_values(quantities, scope))
        node = binder.coordinate(self.of, (*place, "of"))
        return _BoundCurve(name, place, (node,), self, quantities)


@dataclass(eq=False)
class _BoundCurve(Shape):
    """A shape of one variable, with a quantity for each of its keys."""

    name: str
    place: Place
    coordinates: tuple[Node, ...]
    spec: CurveSpec
    quantities: dict[str, Quantity]

    def columns_in_values(self) -> frozenset[str]:
        return frozenset().union(*(each.given for each in self.quantities.values()))

    def placed(self, placement: Placement) -> Factor:
        node = placement.expressed(self.coordinates[0])
        return _Curve(self, node, placement.domain.extent(node), placement.reference_points[0])


class _Curve(FormulaFactor):
    """A placed shape of one variable, which knows the range of that variable in the domain."""

    def __init__(
        self, shape: _BoundCurve, node: Node, span: tuple[float, float], start: ParameterValues
    ) -> None:
        self._start = start
        self._shape, self._spec, self._node, self._span = shape, shape.spec, node, span
        self.free = frozenset().union(*(q.free for q in shape.quantities.values()))
        self.edged, self.signed = self._spec.edged, shape.name if self._spec.signed else None
        self.piecewise = self._spec.piecewise
        self.moving_junctions = self.piecewise and bool(self.free)
        edge = self._spec.edge_key
        self.moving_edge = (*shape.place, edge) if edge and shape.quantities[edge].free else None
        with at(*shape.place):
            self._spec.check_span(self._values(start))
        self._is_linear = self._spec.factors(self._values(start)) and not shape.columns_in_values()

    def _values(self, point: ParameterValues) -> Values:
        quantities = self._shape.quantities
        return Values(span=self._span, **{key: point[q] for key, q in quantities.items()})

    @cached_property
    def definition(self) -> bytes | None:
        return None if self.free else self.probe_definition(self._start)

    def probe_definition(self, point: ParameterValues) -> bytes:
        values = [np.array(point[each], float) for each in self._shape.quantities.values()]
        return fingerprint([type(self._spec), written(self._spec), self._node, self._span, *values])

    def formula(self, columns: Mapping[str, Numeric], point: ParameterValues) -> Numeric:
        node = self._node
        x = columns[str(node.leaf)] if node.op == "name" else evaluate(node, columns.__getitem__)
        return self._spec.density(x, self._values(point))

    def prepare(self, columns: Columns) -> Any:
        if not self._is_linear:
            return columns
        x = values_of(self._node, columns)
        return np.array(self._spec.functions(x, self._values(self._start)))

    def at(self, point: ParameterValues) -> Callable[[Any], PerEvent]:
        if not self._is_linear:
            return super().at(point)
        factors = [Expansion.of(x, point.size) for x in self._spec.factors(self._values(point))]
        return partial(SummedSeries, Series.listed(factors))

    def breakpoints(self, point: ParameterValues) -> list[Breakpoint]:
        return breakpoints_along(self._node, self._spec.features(self._values(point)), self.edged)

    def junctions(self, point: ParameterValues) -> list[Breakpoint]:
        found = self._spec.junctions(self._values(point))
        return breakpoints_along(self._node, map(value_of, found)) if found else []

    def edges(self, point: ParameterValues, column: str, scan: Array) -> list[Numeric]:
        if (key := self._spec.edge_key) is None:
            return []
        edge = point[self._shape.quantities[key]]
        return followed_zeros(lambda x: evaluate(self._node, lambda _: x) - edge, scan)

    def support(self, point: ParameterValues) -> Support:
        if self._node.op != "name":
            return {}
        return {str(self._node.leaf): self._spec.support(self._values(point))}

    def exact_integral(self, domain: Domain) -> Integral | None:
        known = type(self._spec).integral is not CurveSpec.integral
        if not (known and isinstance(domain, Interval) and self._node.op == "name"):
            return None

        def area(point: ParameterValues) -> Numeric:
            p = self._values(point)
            parts: list[Any] = [self._spec.integral(a, b, p) for a, b in domain.intervals]
            return sum(parts[1:], parts[0])

        return ClosedForm(area)
