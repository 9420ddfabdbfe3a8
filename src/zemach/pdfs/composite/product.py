"""A product of normalised densities of different observables."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from operator import mul

import numpy as np

from zemach.autodiff.expansion import Expansion, total
from zemach.autodiff.perevent import multiplied
from zemach.core.arrays import Array, Columns, Numeric
from zemach.expressions.parsing import Node
from zemach.inference.density import DensityAtPoint, Prepared
from zemach.inference.tracer import Tracer
from zemach.parameters.space import ParameterValues
from zemach.pdfs.composite.base import CompositePdf, fixed_column, traced_pdf
from zemach.pdfs.normalised import NormalisedPdf, WeightedPoints
from zemach.phasespace.breakpoints import Breakpoint


class ProductPdf(CompositePdf):
    """A product of PDFs that have no observable in common."""

    def prepare(self, columns: Columns, into: Prepared | None = None) -> Prepared:
        """Do the work on these events that no parameter changes, and add it to `into` if given.

        The children without free parameters become one number for each event.
        """
        found = {} if into is None else into
        if self in found:
            return found
        for child in self.children:
            if child.free:
                child.prepare(columns, found)
            elif (child, "values") not in found:
                found[child, "values"] = child.density(columns, self.reference_point)
        fixed = [found[child, "values"] for child in self.children if not child.free]
        found[self] = reduce(mul, fixed) if fixed else None
        return found

    def combined(
        self,
        of_pdf: Callable[[NormalisedPdf], Array],
        point: ParameterValues,
        events: Columns | None = None,
    ) -> Array:
        return reduce(mul, [child.combined(of_pdf, point, events) for child in self.children])

    def density(self, columns: Columns, point: ParameterValues) -> Array:
        return reduce(mul, [child.density(columns, point) for child in self.children])

    def at(self, point: ParameterValues) -> DensityAtPoint:
        """Return the product at these parameter values, as a function of prepared events."""
        parts, size = [child.at(point).on for child in self.children if child.free], point.size
        return DensityAtPoint(
            lambda found: multiplied([on(found) for on in parts], found[self], size)
        )

    def formula(self, columns: Mapping[str, Numeric], point: ParameterValues) -> Numeric:
        """Return the product as a jet. The columns may be jets too."""
        return reduce(mul, [child.formula(columns, point) for child in self.children])

    def traced(self, tracer: Tracer) -> Numeric:
        """Return the product as a jet of symbols. Its fixed children make up one column."""
        parts = [traced_pdf(child, tracer) for child in self.children if child.free]
        fixed = [child for child in self.children if not child.free]
        return reduce(mul, [*parts, fixed_column(fixed, tracer)] if fixed else parts)

    def share(self, point: ParameterValues, conditions: Sequence[Node]) -> Expansion:
        """Return the share of the product's integral that meets the conditions."""
        shares = [[c.share(point, cell) for c in self.children] for cell in self.cells(conditions)]
        return total([reduce(mul, each) for each in shares] or [Expansion.of(0.0, point.size)])

    def weighted_points(
        self,
        point: ParameterValues,
        observable: str,
        breakpoints: Sequence[Breakpoint],
        conditions: Sequence[Node],
    ) -> list[WeightedPoints]:
        """Return the weighted points of the child that is a function of `observable`.

        Their weights are multiplied by the share of each other child that meets the conditions.
        """
        (own,) = [child for child in self.children if observable in child.observables]
        found = []
        for cell in self.cells(conditions):
            rest = math.prod(c.share(point, cell).value for c in self.children if c is not own)
            points = own.weighted_points(point, observable, breakpoints, cell)
            found += [each.scaled(rest) for each in points]
        return found

    def generate(
        self,
        point: ParameterValues,
        count: int,
        rng: np.random.Generator,
        advance: Callable[[int], None],
    ) -> dict[str, Array]:
        """Draw `count` events, taking the columns of each child independently."""
        columns: dict[str, Array] = {}
        for child in self.children:
            tell = advance if child is self.children[-1] else lambda _: None
            columns |= child.generate(point, count, rng, tell)
        return columns
