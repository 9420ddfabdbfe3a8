"""Polynomials in two variables, on a basis that is orthonormal on a rectangle or a phase space."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field

from zemach.autodiff.expansion import Expansion
from zemach.autodiff.jets import Jet, as_jet
from zemach.autodiff.perevent import PerEvent
from zemach.core.arrays import Array, Columns, Numeric, blocks
from zemach.core.errors import InputError, Place
from zemach.expressions.evaluation import evaluate
from zemach.expressions.parsing import Node
from zemach.parameters.space import ParameterValues, Quantity
from zemach.parameters.specs import Adjustable, Bounds, Formulas
from zemach.parameters.unknown import require_increasing
from zemach.parameters.values import read_value
from zemach.pdfs.base import Binder, ModelSpec, Placement, Shape
from zemach.pdfs.factors.base import Factor, Integral
from zemach.phasespace.base import values_of
from zemach.phasespace.breakpoints import Breakpoint, breakpoints_along, kinks
from zemach.phasespace.quadrature import Rule, gauss


def _powers(order: int, symmetric: bool) -> list[tuple[int, int]]:
    """Return the pairs of powers of x and y by rising degree.

    If `symmetric`, they are the powers of x + y and (x - y)².
    """
    step = 1 + symmetric
    return [(n - step * j, j) for n in range(order + 1) for j in range(n // step + 1)]


class Surface(ModelSpec):
    """The polynomial 1 + c₁ Q₁(x, y) + c₂ Q₂(x, y) + … in two variables.

    The polynomials Q are orthogonal. Each has the mean 0 and the mean square 1.
    """

    type: Literal["polynomial_2d"]
    of: Annotated[Formulas, Field(min_length=2, max_length=2)]
    """The two variables x and y. Each is a column, or an expression of columns."""
    order: Annotated[int, Field(ge=1, le=30)]
    """The highest total degree in x and y."""
    symmetric: bool = False
    """With `true`, zemach keeps only the polynomials that do not change when x and y are
    exchanged."""
    range: Annotated[list[Bounds], Field(min_length=2, max_length=2)] | None = None
    """The rectangle on which the polynomials Q are orthonormal, as [low, high] for x and for y.
    Default: the whole Dalitz plot."""
    coefficients: list[Adjustable] = []
    """The coefficients c₁, c₂, …, starting with the lowest degree. By default, all of them float
    and start from 0."""

    def resolved(self, place: Place) -> Self:
        count = len(_powers(self.order, self.symmetric)) - 1
        if self.coefficients and len(self.coefficients) != count:
            cause = f"this order has {count} coefficients, not {len(self.coefficients)}."
            raise InputError(cause, (*place, "coefficients"))
        floating = [read_value({"start": 0}) for _ in range(count)]
        return self.model_copy(update={"coefficients": self.coefficients or floating})

    def bind(self, binder: Binder, name: str) -> Shape:
        scope, place = binder.scope, ("models", name)
        nodes = tuple(binder.coordinate(of, (*place, "of")) for of in self.of)
        if nodes[0] == nodes[1]:
            raise InputError("'of' must name different columns.", (*place, "of"))
        box = [[scope.number(end, (*place, "range")) for end in ends] for ends in self.range or []]
        for ends in box:
            require_increasing(ends, "each range must go from low to high.", (*place, "range"))
        count = len(self.coefficients)
        values = [scope.value(f"{name}.coefficients.{i + 1}") for i in range(count)]
        return _BoundSurface(name, place, nodes, self, box, values)


@dataclass(eq=False)
class _BoundSurface(Shape):
    """A polynomial in two variables with bound coefficients. `box` is its `range`, if given."""

    name: str
    place: Place
    coordinates: tuple[Node, ...]
    spec: Surface
    box: list[list[float]]
    coefficients: list[Quantity]

    def placed(self, placement: Placement) -> Factor:
        nodes, order = [placement.expressed(node) for node in self.coordinates], self.spec.order
        if self.box:
            rules = [gauss(np.array([low]), np.array([high]), order + 1) for low, high in self.box]
            x, y = (each.ravel() for each in np.meshgrid(rules[0][0], rules[1][0], indexing="ij"))
            weights = np.outer(rules[0][1], rules[1][1]).ravel()
        elif space := placement.domain.phase_space:
            breakpoints = [breakpoint for node in nodes for breakpoint in kinks(node)]
            columns, weights = space.domain().flat_grid(breakpoints).rule(order + 8)
            x, y = (values_of(node, columns) for node in nodes)
        else:
            raise InputError("off a Dalitz plot it needs a 'range' for each variable.", self.place)
        spans = [(each.min(), each.max()) for each in (x, y)]
        return _Surface(self, nodes, spans, _Basis(x, y, weights, order, self.spec.symmetric))


class _Basis:
    """Polynomials in two variables that are orthonormal on the given weighted points.

    Each is an earlier one times a variable, minus its overlap with all before it (Arnoldi's
    method). Unlike a sum of powers, that stays accurate at any order.
    """

    def __init__(self, x: Array, y: Array, weights: Array, order: int, symmetric: bool) -> None:
        self._symmetric, weights = symmetric, weights / weights.sum()
        powers = _powers(order, symmetric)
        self._steps = [
            (0, powers.index((i - 1, j))) if i else (1, powers.index((i, j - 1)))
            for i, j in powers[1:]
        ]
        self._means = [weights @ each for each in self._variables(x, y)]
        variables = [v - mean for v, mean in zip(self._variables(x, y), self._means, strict=True)]
        rows, self._overlaps = np.ones((len(powers), len(x))), np.zeros((len(powers),) * 2)
        for k, (axis, parent) in enumerate(self._steps, 1):
            row = variables[axis] * rows[parent]
            for _ in range(2):
                overlaps = rows[:k] @ (weights * row)
                row, self._overlaps[k, :k] = (
                    row - overlaps @ rows[:k],
                    self._overlaps[k, :k] + overlaps,
                )
            self._overlaps[k, k] = np.sqrt(weights @ row**2)
            rows[k] = row / self._overlaps[k, k]

    def _variables(self, x: Array, y: Array) -> tuple[Array, Array]:
        return (x + y, (x - y) ** 2) if self._symmetric else (x, y)

    def __call__(self, x: Array, y: Array) -> Array:
        """Return the value of each polynomial at these points, as (polynomials, points)."""
        variables = [v - mean for v, mean in zip(self._variables(x, y), self._means, strict=True)]
        rows = np.ones((len(self._overlaps), len(x)))
        for k, (axis, parent) in enumerate(self._steps, 1):
            lower = self._overlaps[k, :k] @ rows[:k]
            rows[k] = (variables[axis] * rows[parent] - lower) / self._overlaps[k, k]
        return rows


class _Linear(PerEvent):
    """A weighted sum of fixed rows, of shape (rows, events), in which only the weights float."""

    def __init__(self, weights: list[Numeric], rows: Array, size: int) -> None:
        self._weights, self._rows, self._size = [as_jet(w) for w in weights], rows, size
        self.combination = np.array([weight.value for weight in self._weights])
        self.value, self.mixing = self.combination @ rows, np.zeros((size, len(weights)))
        for column, weight in enumerate(self._weights):
            self.mixing[list(weight.first), column] = list(weight.first.values())

    def fill(self, out: Array, scale: Numeric) -> None:
        np.multiply(self._rows, scale, out=out)

    def total(self, weights: Array) -> Expansion:
        return Expansion.of(_combined(self._weights, self._rows @ weights), self._size)


def _combined(weights: list[Numeric], rows: Array) -> Numeric:
    if not any(isinstance(weight, Jet) for weight in weights):
        return np.dot(weights, rows)
    return sum(weight * row for weight, row in zip(weights, rows, strict=True))


class _Surface(Factor):
    """A placed polynomial in two variables. Its basis is evaluated once for given events."""

    def __init__(
        self,
        shape: _BoundSurface,
        nodes: list[Node],
        spans: list[tuple[float, float]],
        basis: _Basis,
    ) -> None:
        self._spans = spans
        self._shape, self._nodes, self._basis, self.signed = shape, nodes, basis, shape.name
        self.free = frozenset().union(*(each.free for each in shape.coefficients))

    def _weights(self, point: ParameterValues) -> list[Numeric]:
        return [1.0, *(point[each] for each in self._shape.coefficients)]

    def prepare(self, columns: Columns) -> Array:
        return self._basis(*(values_of(node, columns) for node in self._nodes))

    def at(self, point: ParameterValues) -> Callable[[Any], PerEvent]:
        return lambda rows: _Linear(self._weights(point), rows, point.size)

    def formula(self, columns: Mapping[str, Numeric], point: ParameterValues) -> Numeric:
        x, y = (evaluate(node, columns.__getitem__) for node in self._nodes)
        if isinstance(x, Jet) or isinstance(y, Jet):
            raise InputError(
                "this polynomial cannot be moved by floating values.", self._shape.place
            )
        return _combined(self._weights(point), self._basis(*np.broadcast_arrays(x, y)))

    def integral(self, rule: Rule) -> Integral:
        parts = map(rule.part, blocks(len(rule.weights)))
        sums = np.sum([self.prepare(part.columns) @ part.weights for part in parts], axis=0)
        return lambda point: Expansion.of(_combined(self._weights(point), sums), point.size)

    def probe(self, columns: Columns, point: ParameterValues) -> Array:
        """Return its size and, if it floats, 1 + the square of its highest polynomial.

        The second row is needed because the coefficients may start from zero.
        """
        rows = self.prepare(columns)
        return np.array([np.abs(self._weights(point) @ rows), 1 + rows[-1] ** 2])[
            : 1 + bool(self.free)
        ]

    def breakpoints(self, point: ParameterValues) -> list[Breakpoint]:
        parts = self._shape.spec.order // 4 + 1
        edges = [np.linspace(*ends, parts + 1) for ends in self._spans]
        return [
            breakpoint
            for node, e in zip(self._nodes, edges, strict=True)
            for breakpoint in breakpoints_along(node, e[1:-1])
        ]
