"""Factors that are made of other factors: a product, an inverse and a constant."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np

from zemach.autodiff.expansion import Expansion
from zemach.autodiff.perevent import Explicit, PerEvent, multiplied
from zemach.core.array_cache import fingerprint
from zemach.core.arrays import Array, Columns, Numeric, blocks, length, take
from zemach.core.errors import InputError, Place
from zemach.parameters.space import ParameterValues
from zemach.pdfs.factors.base import CellSums, Factor, FormulaFactor, Integral
from zemach.phasespace.base import Domain, Support
from zemach.phasespace.breakpoints import Breakpoint
from zemach.phasespace.quadrature import Rule


class Inverse(Factor):
    """A factor that is one over a fixed efficiency."""

    def __init__(self, factor: Factor, reference_point: ParameterValues, place: Place) -> None:
        self._factor, self._reference_point, self._place = factor, reference_point, place
        if factor.free:
            raise InputError(
                "beside 'accepted' the efficiency cannot float. Fix it, or fit it on its own and "
                "use FIT.MODEL here.",
                place,
            )

    def prepare(self, columns: Columns) -> Array:
        efficiency = self._factor.values(columns, self._reference_point)
        if not (efficiency > 0).all():
            raise InputError("the efficiency is not positive at every event.", self._place)
        return 1 / efficiency

    def at(self, point: ParameterValues) -> Callable[[Array], PerEvent]:
        return lambda values: Explicit(values, point.size)

    def breakpoints(self, point: ParameterValues) -> list[Breakpoint]:
        return self._factor.breakpoints(point)

    def closures(self) -> list[dict[str, Any]]:
        return self._factor.closures()


class UnitFactor(FormulaFactor):
    """A factor that is 1 everywhere."""

    def formula(self, columns: Mapping[str, Numeric], point: ParameterValues) -> Numeric:
        return np.ones(length(columns))

    def breakpoints(self, point: ParameterValues) -> list[Breakpoint]:
        return []


class FactorProduct(Factor):
    """A product of factors. Those without free parameters are evaluated once for given events."""

    def __init__(self, factors: Sequence[Factor], reference_point: ParameterValues) -> None:
        self._floating = [factor for factor in factors if factor.free]
        self._fixed = [factor for factor in factors if not factor.free]
        self._factors, self._reference_point = factors, reference_point
        self.free = frozenset().union(*(factor.free for factor in factors))
        self.array_cache = next((f.array_cache for f in factors if f.array_cache), None)

    @property
    def definition(self) -> bytes | None:
        definitions = [factor.definition for factor in self._factors]
        return None if None in definitions else fingerprint(definitions)

    def _constant(self, columns: Columns) -> Array:
        return _product(self._fixed, columns, self._reference_point)

    def values(self, columns: Columns, point: ParameterValues) -> Array:
        return _product(self._factors, columns, point)

    def prepare(self, columns: Columns) -> tuple[list[Any], Array | None]:
        constant = self._constant(columns) if self._fixed else None
        return [factor.prepare(columns) for factor in self._floating], constant

    def at(self, point: ParameterValues) -> Callable[[Any], PerEvent]:
        functions = [factor.at(point) for factor in self._floating]

        def evaluate(prepared: tuple[list[Any], Array | None]) -> PerEvent:
            events, constant = prepared
            parts = [function(each) for function, each in zip(functions, events, strict=True)]
            return multiplied(parts, constant, point.size)

        return evaluate

    def breakpoints(self, point: ParameterValues) -> list[Breakpoint]:
        return [breakpoint for factor in self._factors for breakpoint in factor.breakpoints(point)]

    def probe(self, columns: Columns, point: ParameterValues) -> Array:
        return self.probes(columns, [point])

    def probes(self, columns: Columns, points: Sequence[ParameterValues]) -> Array:
        fixed = [factor.probe(columns, points[0]) for factor in self._fixed]
        if len(self._floating) < 2:
            return reduce(
                _all_products, fixed + [f.probes(columns, points) for f in self._floating]
            )
        each = [[*fixed, *(f.probe(columns, point) for f in self._floating)] for point in points]
        return np.vstack([reduce(_all_products, rows) for rows in each])

    def probe_definition(self, point: ParameterValues) -> Hashable | None:
        definitions = tuple(factor.probe_definition(point) for factor in self._factors)
        return None if None in definitions else definitions

    def support(self, point: ParameterValues) -> Support:
        # The hull, not the overlap: a product of two tails peaks between them.
        return support_hull([factor.support(point) for factor in self._factors], finite=True)

    def exact_integral(self, domain: Domain) -> Integral | None:
        return self._factors[0].exact_integral(domain) if len(self._factors) == 1 else None

    def integral(self, rule: Rule) -> Integral:
        if len(self._floating) > 1:
            return super().integral(rule)

        if self._floating:
            return self._floating[0].integral(self.with_constant(rule))
        value = self.with_constant(rule).weights.sum()
        return lambda point: Expansion.of(value, point.size)

    def with_constant(self, rule: Rule) -> Rule:
        """Return the rule with its weights times the factors that no parameter changes."""
        if not self._fixed:
            return rule
        return Rule(rule.columns, rule.each(lambda s: s.weights * self._constant(s.columns)))

    def integrals_of_parts(self, rule: Rule) -> Iterable[Integral]:
        if len(self._floating) != 1:
            return super().integrals_of_parts(rule)
        return self._floating[0].integrals_of_parts(self.with_constant(rule))

    def in_cells(self, rule: Rule, cells: Array, count: int) -> CellSums:
        if len(self._floating) != 1:
            return super().in_cells(rule, cells, count)
        return self._floating[0].in_cells(self.with_constant(rule), cells, count)


def _all_products(a: Array, b: Array) -> Array:
    """Return the product of each row of one array with each row of the other."""
    return (a[:, None] * b).reshape(-1, a.shape[1])


def _product(factors: Sequence[Factor], columns: Columns, point: ParameterValues) -> Array:
    values = np.ones(length(columns))
    for block in blocks(len(values)):
        for factor in factors:
            values[block] *= factor.values(take(columns, block), point)
    return values


def support_hull(supports: Sequence[Support], finite: bool = False) -> Support:
    """Return for each column the smallest range that holds the ranges of all these supports.

    With `finite`, an infinite end counts only if no support has a finite end on that side.
    """
    hull = {}
    for name in {name for support in supports for name in support}:
        ends = np.array([support[name] for support in supports if name in support]).T
        lows, highs = (e[np.isfinite(e)] if finite and np.isfinite(e).any() else e for e in ends)
        hull[name] = (lows.min(), highs.max())
    return hull


def refuse_moving_edges(factors: Sequence[Factor]) -> None:
    """Refuse a factor with an edge that a floating value moves.

    Where an integral is a sum over fixed points, its derivatives would miss the edge.
    """
    for factor in factors:
        if factor.moving_edge and not factor.smeared:
            raise InputError(
                "a floating value moves a step, a kink or an end point of the shape. That can be "
                "fitted only inside a 'convolution' of one column, or for an 'argus' that stands "
                "alone in an unbinned fit. Fix the value, or make the edge smooth.",
                factor.moving_edge,
            )
