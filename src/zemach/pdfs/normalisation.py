"""The integral of a product of factors: in closed form, by quadrature, or on a sample."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property, partial, reduce
from operator import mul

import numpy as np

from zemach.autodiff.expansion import Expansion
from zemach.autodiff.jets import linear, value_of
from zemach.core.errors import InputError
from zemach.expressions.parsing import name
from zemach.parameters.space import ParameterValues
from zemach.pdfs.factors.base import Factor, Integral
from zemach.pdfs.factors.derived import FactorProduct, refuse_moving_edges, support_hull
from zemach.phasespace.base import Domain, Grid
from zemach.phasespace.breakpoints import Breakpoint
from zemach.phasespace.interval import Interval, IntervalGrid
from zemach.phasespace.junctions import misplacement, moving_gauss
from zemach.phasespace.quadrature import Rule

#: The order of the rule that estimates the error of the usual one.
_FINER_ORDER = 13
#: In two variables a coarser rule is tried first, as it has a seventh of the finer one's points. If
#: it differs from the usual rule by less than `_AGREED`, that difference bounds the error.
_COARSER_ORDER, _AGREED = 5, 5e-6


class Normalisation:
    """The integral over a domain, and over windows in it, as a function of the parameters.

    Its quadrature is made for the `reference_points`. With an `accepted` sample, the integral is
    the weighted mean over that sample.
    """

    def __init__(
        self,
        factors: Sequence[Factor],
        domain: Domain,
        reference_points: Sequence[ParameterValues],
        accepted: Rule | None,
    ) -> None:
        self.factors, self.domain, self.reference_points, self.accepted = (
            factors,
            domain,
            reference_points,
            accepted,
        )
        self.product = FactorProduct(factors, reference_points[0])
        self.moving_junctions = any(factor.moving_junctions for factor in factors)
        self.exact = accepted is None and self.product.exact_integral(domain) is not None
        self.whole = self._integral_over(domain)
        self._windows: dict[Domain, Integral] = {}
        size = self.whole(reference_points[0]).value
        if not 0 < size < np.inf:
            if self.exact:
                self._grid_over(domain)  # This names a missing range, if that is the cause.
            raise InputError(
                f"the model's integral over the region is {size:g} at the starting values. "
                "Check those, and that they are in the units of the columns."
            )

    def over(self, window: Domain) -> Integral:
        """Return the integral over a part of the domain."""
        if window not in self._windows:
            self._windows[window] = self._integral_over(window)
        return self._windows[window]

    def suited_to(self, point: ParameterValues) -> Normalisation:
        """Return the same integral with panels that are made for this point."""
        if not self.product.free or any(
            point is reference_point for reference_point in self.reference_points
        ):
            return self
        return Normalisation(self.factors, self.domain, [point], self.accepted)

    def error(self, point: ParameterValues) -> float:
        """Return the relative error of the quadrature at this point, or 0 if none is used."""
        if self.exact or self.accepted is not None or self.domain.sampled:
            return 0.0
        return self._kept("error", self.domain, lambda: self._error(point))

    @property
    def quasi_random(self) -> bool:
        """Whether it is a sum over a quasi-random sample, whose error `parts` gives."""
        return self.domain.sampled and self.accepted is None

    def parts(self, point: ParameterValues) -> list[Expansion]:
        """Return the integral over each part of a quasi-random sample."""
        return [each(point) for each in self.product.integrals_of_parts(self.grid.rule())]

    def _kept(self, label: str, domain: Domain, compute: Callable[[], float]) -> float:
        """Return a number that follows from the factors, and share it if they are all fixed."""
        product = self.product
        if product.array_cache is None or (definition := product.definition) is None:
            return compute()
        panels = product.probe_definition(self.reference_points[0])
        sample = self.accepted.definition if self.accepted else []
        made_from = [label, definition, panels, domain, *sample]
        return float(product.array_cache.get(made_from, lambda: (np.array(compute()),))[0])

    def _error(self, point: ParameterValues) -> float:
        if not isinstance(self.domain, Interval):
            bound = self._difference(point, _COARSER_ORDER)
            if bound < _AGREED:
                return bound
        return self._difference(point, _FINER_ORDER)

    def _difference(self, point: ParameterValues, order: int) -> float:
        """Return the relative difference between the integral and that by a rule of this order."""
        junctions = self.junctions(point)
        if np.isfinite([self.domain.extent(name(each)) for each in self.domain.names]).all():
            # The point's own breakpoints are added in case a peak has moved away from the panels.
            rule = self.grid.rule(order, [*self.product.breakpoints(point), *junctions])
        else:
            rule = self.suited_to(point).grid.rule(order)
        values = self.product.values(rule.columns, point)
        errors = [abs(self.whole(point).value / (rule.weights @ values) - 1)]
        if junctions and not isinstance(self.domain, Interval):
            before = [
                breakpoint
                for reference_point in self.reference_points
                for breakpoint in self.junctions(reference_point)
            ]
            errors.append(misplacement(junctions, before, rule, values))
        return max(errors)

    def nodes(self, point: ParameterValues, breakpoints: Sequence[Breakpoint]) -> Rule:
        """Return weighted points with which to fill histograms that have these edges."""
        if self.accepted is not None:
            return self.accepted
        grid = (self.suited_to(point) if self.exact else self).grid
        return self.domain.histogram_rule(
            grid, breakpoints, partial(self.product.probes, points=[point])
        )

    def junctions(self, point: ParameterValues) -> list[Breakpoint]:
        """Return the junctions of the factors whose junctions a floating value may move."""
        moving = [factor for factor in self.factors if factor.moving_junctions]
        return point.cached(
            (self, "junctions"),
            lambda: [breakpoint for f in moving for breakpoint in f.junctions(point)],
        )

    @cached_property
    def grid(self) -> Grid:
        """The quadrature panels over the whole domain, made for the reference points."""
        return self._grid_over(self.domain)

    def _grid_over(self, domain: Domain) -> Grid:
        product, reference_points = (
            self.product,
            self.reference_points if self.product.free else self.reference_points[:1],
        )
        return product.grid_over(
            domain,
            reference_points,
            [
                breakpoint
                for point in reference_points
                for breakpoint in (*product.breakpoints(point), *self.junctions(point))
            ],
            support_hull([product.support(point) for point in reference_points]),
        )

    def _integral_over(self, domain: Domain) -> Integral:
        if self.accepted is None and (exact := self.product.exact_integral(domain)):
            return exact
        if self.product.free:
            return self._summed(domain)
        start = self.reference_points[0]
        value = self._kept("integral", domain, lambda: self._summed(domain)(start).value)
        return lambda point: Expansion.of(value, point.size)

    def _grid_of(self, domain: Domain) -> Grid | None:
        if self.accepted is not None:
            return None
        return self.grid if domain is self.domain else self._grid_over(domain)

    def _rule_of(self, domain: Domain, grid: Grid | None) -> Rule:
        if grid is None:
            assert self.accepted is not None
            rule = domain.kept(self.accepted).divided(self.accepted.weights.sum())
        else:
            rule = grid.rule()
        refuse_moving_edges(self.factors)
        if not len(rule.weights):
            raise InputError("the ranges and cuts leave nothing to integrate.")
        return rule

    def rule(self, window: Domain) -> Rule:
        """Return the points of the accepted sample, or the nodes, that sum over this window."""
        return self._rule_of(window, self._grid_of(window))

    def _summed(self, domain: Domain) -> Integral:
        """Return the integral as a sum over the accepted sample or over a quadrature's nodes."""
        grid = self._grid_of(domain)
        rule = self._rule_of(domain, grid)
        if any(factor.moving_edge for factor in self.factors):
            assert isinstance(grid, IntervalGrid)
            return partial(self._along_edges, grid)
        fixed = self.product.integral(rule)
        if grid is None or not (isinstance(domain, Interval) and self.moving_junctions):
            return fixed

        def following(point: ParameterValues) -> Expansion:
            breakpoints = self.junctions(point)
            return (self.product.integral(grid.rule(more=breakpoints)) if breakpoints else fixed)(
                point
            )

        return following

    def _along_edges(self, grid: IntervalGrid, point: ParameterValues) -> Expansion:
        """Return the integral over an interval, on nodes that move with the factors' edges."""
        column, scan = grid.line.name, np.linspace(grid.edges[0], grid.edges[-1], 2001)
        edges = [edge for factor in self.factors for edge in factor.edges(point, column, scan)]
        x, weights = moving_gauss(grid.edges, [*edges, *np.ravel(grid.line.intervals)])
        weights = weights * grid.line.inside({column: value_of(x)})
        values = reduce(mul, [factor.formula({column: x}, point) for factor in self.factors])
        return Expansion.of(linear(np.sum, values * weights), point.size)
