"""A weighted sum of normalised densities."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property, reduce
from operator import add, mul

import numpy as np

from zemach.autodiff.expansion import Expansion, total
from zemach.autodiff.jets import value_of
from zemach.autodiff.perevent import Added, Scaled
from zemach.core.arrays import Array, Columns, Numeric, join, length, take
from zemach.core.errors import InputError
from zemach.expressions.parsing import Node
from zemach.inference.compiled import CompiledDensity
from zemach.inference.density import DensityAtPoint, Prepared, shared
from zemach.inference.tracer import Tracer
from zemach.parameters.space import ParameterValues
from zemach.pdfs.composite.base import CompositePdf, Pdf, traced_pdf
from zemach.pdfs.composite.product import ProductPdf
from zemach.pdfs.mixture import Mixture
from zemach.pdfs.normalised import NormalisedPdf, WeightedPoints
from zemach.phasespace.breakpoints import Breakpoint

#: The column of a generated sample that tells each event's component, counted from 1.
COMPONENT = "component"
#: The share of an interpolation that may lie below zero, and the events that measure it.
_NEGLIGIBLE_AREA, _PROBES = 0.005, 5000


class RegionChange:
    """The factors that carry the yields of a sum's components from one region to another.

    The `components` are normalised in a region that holds both.
    """

    def __init__(
        self, components: Sequence[Pdf], before: Sequence[Node], after: Sequence[Node]
    ) -> None:
        self.components, self._before, self._after = components, before, after
        with np.errstate(all="ignore"):
            self._at_reference = [
                self._ratio(each, each.reference_point).value for each in components
            ]
        if not all(0 < ratio < np.inf for ratio in self._at_reference):
            raise InputError("the integral of a component is not above zero there.")

    def _ratio(self, component: Pdf, point: ParameterValues) -> Expansion:
        before, after = (component.share(point, each) for each in (self._before, self._after))
        return after * before.reciprocal()

    def factors(self, point: ParameterValues) -> list[Expansion]:
        """Return each component's integral over the new region divided by that over the old."""
        return point.cached(
            self,
            lambda: [
                self._ratio(each, point) if each.free else Expansion.of(ratio, point.size)
                for each, ratio in zip(self.components, self._at_reference, strict=True)
            ],
        )


class SumPdf(CompositePdf):
    """A weighted sum of PDFs, with one child for each component of a mixture.

    Only the outermost sum can be extended: inside a product, yields are relative.
    """

    def __init__(
        self,
        children: Sequence[Pdf],
        mixture: Mixture,
        extended: bool = False,
        change: RegionChange | None = None,
        charge_shares: Sequence[Callable[[ParameterValues], Expansion]] = (),
    ) -> None:
        """Make the sum. It needs `change` if its fractions or yields refer to another region."""
        super().__init__(children)
        self.mixture, self.extended, self.change = mixture, extended, change
        self.free = self.free.union(*(part.weight.free for part in mixture.components))
        #: In a fit of both charges: the share of each component that has this sum's charge.
        self.charge_shares = charge_shares

    def _own_numbers(self) -> list[float]:
        return [each.value for each in self.weights(self.reference_point)]

    def prepare(self, columns: Columns, into: Prepared | None = None) -> Prepared:
        """Do the work on these events that no parameter changes, and add it to `into` if given."""
        found = {} if into is None else into
        for child in self.children:
            child.prepare(columns, found)
        return found

    def weights(self, point: ParameterValues) -> list[Expansion]:
        """Return the yields in the sum's own region if it is extended, and else the fractions."""
        weights = [point.expand(part.weight) for part in self.mixture.components]
        if self.change:
            moved = [w * f for w, f in zip(weights, self.change.factors(point), strict=True)]
            if not self.mixture.extended or self.mixture.total is not None:
                # Fractions keep their sum.
                scale = total(weights) * total(moved).reciprocal()
                moved = [weight * scale for weight in moved]
            weights = moved
        if self.charge_shares:
            return [w * share(point) for w, share in zip(weights, self.charge_shares, strict=True)]
        if self.mixture.extended and not self.extended:
            scale = total(weights).reciprocal()
            return [weight * scale for weight in weights]
        return weights

    def weights_at(self, events: Mapping[str, Numeric], point: ParameterValues) -> list[Numeric]:
        """Return the `weights` for these events, as numbers or jets."""
        return [weight.jet() for weight in self.weights(point)]

    def fractions(self, point: ParameterValues) -> Array:
        """Return each component's share of the sum, as (components,), without derivatives."""
        weights = np.array([weight.value for weight in self.weights(point)])
        return weights / weights.sum()

    def at(self, point: ParameterValues) -> DensityAtPoint:
        """Return the sum at these parameter values, as a function of prepared events."""
        if len(self.children) == 1 and not self.extended:
            return self.children[0].at(point)

        def evaluated() -> DensityAtPoint:
            parts, weights = [child.at(point).on for child in self.children], self.weights(point)
            return shared(
                lambda found: Added(
                    [Scaled(on(found), w) for on, w in zip(parts, weights, strict=True)]
                ),
                total(weights) if self.extended else None,
            )

        return point.cached(self, evaluated)

    def formula(self, columns: Mapping[str, Numeric], point: ParameterValues) -> Numeric:
        """Return the sum as a jet. The columns may be jets too."""
        terms = zip(self.weights(point), self.children, strict=True)
        return reduce(
            add, [weight.jet() * child.formula(columns, point) for weight, child in terms]
        )

    @cached_property
    def compiled(self) -> CompiledDensity:
        """The same density, with its NLL as a compiled loop if its formulas can be traced."""
        return CompiledDensity(self._traced_with_yield, self.reference_point)

    def _traced_with_yield(self, tracer: Tracer) -> tuple[Numeric, Numeric]:
        weights = self._traced_weights(tracer) if self.extended else []
        return self.traced(tracer), sum(weights, 0.0)

    def _traced_weights(self, tracer: Tracer) -> list[Numeric]:
        """Return `weights` as jets of symbols."""
        if self.change or self.charge_shares:
            return tracer.untraced(
                self, self.weights, len(self.children), [*range(tracer.point.size)]
            )
        weights = [tracer.point[part.weight] for part in self.mixture.components]
        if self.mixture.extended and not self.extended:
            return [weight / sum(weights) for weight in weights]
        return weights

    def traced(self, tracer: Tracer) -> Numeric:
        """Return the sum as a jet of symbols."""
        parts = [traced_pdf(child, tracer) for child in self.children]
        if len(parts) == 1 and not self.extended:
            return parts[0]
        return reduce(add, map(mul, self._traced_weights(tracer), parts))

    def combined(
        self,
        of_pdf: Callable[[NormalisedPdf], Array],
        point: ParameterValues,
        events: Columns | None = None,
    ) -> Array:
        terms = zip(self.weights_at(events or {}, point), self.children, strict=True)
        return reduce(
            add, [value_of(w) * child.combined(of_pdf, point, events) for w, child in terms]
        )

    def density(self, columns: Columns, point: ParameterValues) -> Array:
        terms = zip(self.weights_at(columns, point), self.children, strict=True)
        return reduce(add, [value_of(w) * child.density(columns, point) for w, child in terms])

    def contents(self, point: ParameterValues, conditions: Sequence[Node]) -> list[Expansion]:
        """Return each component's weight, times the share of it that meets the conditions."""
        shares = [child.share(point, conditions) for child in self.children]
        return [w * share for w, share in zip(self.weights(point), shares, strict=True)]

    def share(self, point: ParameterValues, conditions: Sequence[Node]) -> Expansion:
        """Return the integral where the conditions are met: a yield if the sum is extended."""
        return total(self.contents(point, conditions))

    def weighted_points(
        self,
        point: ParameterValues,
        observable: str,
        breakpoints: Sequence[Breakpoint],
        conditions: Sequence[Node],
    ) -> list[WeightedPoints]:
        """Return the weighted points of all components, each scaled by its fraction."""
        return [
            weighted.scaled(fraction)
            for child, fraction in zip(self.children, self.fractions(point), strict=True)
            for weighted in child.weighted_points(point, observable, breakpoints, conditions)
        ]

    def sum_pdfs(self) -> list[SumPdf]:
        """Return this sum and the sums in its components, but not those inside a shape."""
        inner = [c.children if isinstance(c, ProductPdf) else [c] for c in self.children]
        nested = [child for group in inner for child in group if isinstance(child, SumPdf)]
        return [self, *(sum_pdf for child in nested for sum_pdf in child.sum_pdfs())]

    def generate(
        self,
        point: ParameterValues,
        count: int,
        rng: np.random.Generator,
        advance: Callable[[int], None],
    ) -> dict[str, Array]:
        """Draw `count` events. The column `COMPONENT` tells the component of each."""
        fractions = point.cached((self, "fractions"), lambda: self.fractions(point))
        if (fractions < 0).any():
            events = self._thinned(point, fractions, count, rng)
            advance(count)
            return events
        return self._drawn(point, fractions, count, rng, advance)

    def _drawn(
        self,
        point: ParameterValues,
        fractions: Array,
        count: int,
        rng: np.random.Generator,
        advance: Callable[[int], None],
    ) -> dict[str, Array]:
        counts = rng.multinomial(count, fractions)
        parts = [
            child.generate(point, int(n), rng, advance) | {COMPONENT: np.full(n, index + 1.0)}
            for index, (child, n) in enumerate(zip(self.children, counts, strict=True))
            if n or not count
        ]
        return take(join(parts), rng.permutation(count)) if len(parts) > 1 else parts[0]

    def _proposed(
        self, point: ParameterValues, fractions: Array, count: int, rng: np.random.Generator
    ) -> tuple[dict[str, Array], Array]:
        """Return events of the positive components, and the sum's ratio to those at each."""
        positive = np.maximum(fractions, 0)
        events = self._drawn(point, positive / positive.sum(), count, rng, lambda _: None)
        each = [c.children if type(c) is ProductPdf else [c] for c in self.children]
        density = cache(lambda pdf: pdf.density(events, point))  # Components share factors.
        parts = np.array([reduce(mul, map(density, factors)) for factors in each])
        return events, (fractions @ parts) / (positive @ parts)

    def is_nearly_positive(self, point: ParameterValues) -> bool:
        """Tell whether the part of the sum that lies below zero is too small to matter."""

        def area() -> float:
            if (fractions := self.fractions(point)).min() >= 0:
                return 0.0
            _, odds = self._proposed(point, fractions, _PROBES, np.random.default_rng(0))
            return float(np.maximum(-odds, 0).mean() * np.maximum(fractions, 0).sum())

        return point.cached((self, "negative area"), area) < _NEGLIGIBLE_AREA

    def _thinned(
        self, point: ParameterValues, fractions: Array, count: int, rng: np.random.Generator
    ) -> dict[str, Array]:
        """Draw from the positive components, and drop the events that negative ones take away."""
        positive, kept = np.maximum(fractions, 0), list[dict[str, Array]]()
        place = self.mixture.components[int(np.argmin(fractions))].place
        if (
            len({pdf.accepted is None for pdf in self.normalised_pdfs() if pdf.domain.phase_space})
            > 1
        ):
            raise InputError("beside 'accepted', a negative share cannot be generated.", place)
        while not kept or sum(map(length, kept)) < count:
            size = int(1.1 * count * positive.sum()) + 10
            events, odds = self._proposed(point, fractions, size, rng)
            if (odds < 0).any() and not (
                self.mixture.interpolated and self.is_nearly_positive(point)
            ):
                raise InputError("events cannot be generated: the sum goes below zero.", place)
            kept.append(take(events, rng.random(size) < odds))
        return take(join(kept), slice(count))
