"""What all shapes of one variable with a formula have in common."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from types import SimpleNamespace
from typing import ClassVar, TypeAlias

import numpy as np

from zemach.core.arrays import Array, Columns, Numeric
from zemach.core.errors import InputError, Place
from zemach.core.expansion import Expansion
from zemach.core.parameters import Point, Quantity
from zemach.core.parsing import Node
from zemach.core.perevent import Explicit, PerEvent
from zemach.core.specs import Formulated, slots
from zemach.models.base import Binder, Factor, Integral, ModelSpec, Shape, Site
from zemach.models.domains import Domain, Line, Support, computed
from zemach.models.marks import Mark, along

#: A shape's parameters by their keys, and `span`: the range of its variable in the fit.
Values: TypeAlias = SimpleNamespace


class CurveSpec(ModelSpec):
    of: Formulated
    """The column that the shape is a function of."""

    #: Keys whose values must stay above zero.
    positive: ClassVar[tuple[str, ...]] = ()

    @abstractmethod
    def density(self, x: Array, p: Values) -> Numeric:
        """Up to a constant."""

    def integral(self, low: float, high: float, p: Values) -> Numeric | None:
        """Of `density`, where there is a closed form. The limits may be infinite."""
        return None

    def features(self, p: Values) -> Array:
        """Positions that frame the peak, so that no integration rule can step over it."""
        return np.empty(0)

    def support(self, p: Values) -> tuple[float, float]:
        """Outside this the shape is negligible."""
        return -np.inf, np.inf

    def bind(self, binder: Binder, name: str) -> Shape:
        place = ("models", name)
        if not self.of.tree.names:
            raise InputError("'of' must name a column.", (*place, "of"))
        quantities = {
            key: binder.scope.value(f"{name}.{key}", 0 if key in self.positive else -np.inf)
            for key, _ in slots(self, "", place)
        }
        return _BoundCurve(name, place, (self.of.tree,), self, quantities)


@dataclass(eq=False)
class _BoundCurve(Shape):
    name: str
    place: Place
    coordinates: tuple[Node, ...]
    spec: CurveSpec
    quantities: dict[str, Quantity]

    def placed(self, site: Site) -> Factor:
        node = site.expressed(self.coordinates[0])
        return _Curve(self.spec, self.quantities, node, site.domain.extent(node))


class _Curve(Factor):
    def __init__(
        self,
        spec: CurveSpec,
        quantities: dict[str, Quantity],
        node: Node,
        span: tuple[float, float],
    ) -> None:
        self._spec, self._quantities, self._node, self._span = spec, quantities, node, span
        self.free = frozenset().union(*(q.free for q in quantities.values()))

    def _values(self, point: Point) -> Values:
        return Values(span=self._span, **{key: point[q] for key, q in self._quantities.items()})

    def prepare(self, columns: Columns) -> Array:
        return computed(self._node, columns)

    def at(self, point: Point) -> Callable[[Array], PerEvent]:
        p = self._values(point)
        return lambda x: Explicit(self._spec.density(x, p), point.size)

    def marks(self, point: Point) -> list[Mark]:
        return along(self._node, self._spec.features(self._values(point)))

    def support(self, point: Point) -> Support:
        if self._node.op != "name":
            return {}
        return {str(self._node.leaf): self._spec.support(self._values(point))}

    def exact_integral(self, domain: Domain) -> Integral | None:
        known = type(self._spec).integral is not CurveSpec.integral
        if not (known and isinstance(domain, Line) and self._node.op == "name"):
            return None

        def integrate(point: Point) -> Expansion:
            p = self._values(point)
            parts: list[Numeric] = [self._spec.integral(a, b, p) for a, b in domain.intervals]
            return Expansion.of(sum(parts), point.size)

        return integrate
