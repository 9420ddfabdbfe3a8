"""Normalised densities combined: products over different observables, and weighted sums."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property, partial, reduce
from operator import add, mul
from typing import TypeAlias

import numpy as np

from zemach.autodiff.expansion import Expansion, total
from zemach.autodiff.jets import linear, value_of
from zemach.autodiff.perevent import Added, Scaled, multiplied
from zemach.core.array_cache import fingerprint
from zemach.core.arrays import Array, Columns, Numeric, join, length, take
from zemach.core.errors import InputError, listed
from zemach.expressions.parsing import Node
from zemach.inference.compiled import CompiledDensity
from zemach.inference.density import DensityAtPoint, Prepared, shared
from zemach.inference.tracer import Tracer
from zemach.parameters.space import ParameterValues
from zemach.pdfs.mixture import Mixture
from zemach.pdfs.normalised import NormalisedPdf, WeightedPoints
from zemach.phasespace.breakpoints import Breakpoint
from zemach.phasespace.quadrature import Rule
from zemach.phasespace.region import separated

#: The column of a generated sample that tells each event's component, counted from 1.
COMPONENT = "component"
#: An event that has no conditions. Its one column only gives it a length.
ONE_EVENT = Rule({"": np.zeros(1)}, np.ones(1))
#: The share of an interpolation that may lie below zero, and the events that measure it.
_NEGLIGIBLE_AREA, _PROBES = 0.005, 5000


class _CompositePdf(ABC):
    """The base of products and sums of PDFs, which are its `children`."""

    def __init__(self, children: Sequence[Pdf], start: ParameterValues | None = None) -> None:
        self.children = children
        self.reference_point: ParameterValues = start or children[0].reference_point
        self.free: frozenset[int] = frozenset().union(*(child.free for child in children))
        #: The columns that it is conditional on.
        self.given: frozenset[str] = frozenset().union(*(child.given for child in children))
        self._cells: dict[tuple[Node, ...], list[list[Node]]] = {}

    @property
    def observables(self) -> tuple[str, ...]:
        """The names of the observables of all children, each once."""
        return tuple(dict.fromkeys(name for child in self.children for name in child.observables))

    @abstractmethod
    def combined(
        self,
        of_pdf: Callable[[NormalisedPdf], Array],
        point: ParameterValues,
        events: Columns | None = None,
    ) -> Array:
        """Return `of_pdf` of each `NormalisedPdf`, multiplied and added up as those PDFs are.

        Fractions that depend on columns need the `events` that the arrays belong to.
        """

    @abstractmethod
    def density(self, columns: Columns, point: ParameterValues) -> Array:
        """Return the density at each event, as (events,). An extended sum includes its yields."""

    @cached_property
    def definition(self) -> bytes | None:
        """A hash of all that decides its density, if it is fixed and its factors have one."""
        children = [child.definition for child in self.children]
        if self.free or None in children:
            return None
        weights = self.weights(self.reference_point) if isinstance(self, SumPdf) else []
        return fingerprint([children, np.array([each.value for each in weights])])

    def normalised_pdfs(self) -> list[NormalisedPdf]:
        """Return every `NormalisedPdf` in it, at any depth, each once."""
        return list(
            dict.fromkeys(pdf for child in self.children for pdf in child.normalised_pdfs())
        )

    def cells(self, conditions: Sequence[Node]) -> list[list[Node]]:
        """Divide the part that meets the conditions into cells that do not overlap.

        In a cell, no condition ties the observables of one PDF to those of another, as a box that
        is excluded from a product does. The integral over a cell is then a product.
        """
        if (key := tuple(conditions)) not in self._cells:
            domains = list(dict.fromkeys(pdf.domain for pdf in self.normalised_pdfs()))
            groups = [set(domain.names) for domain in domains]
            cells = separated(conditions, [*groups, set(self.observables).difference(*groups)])
            self._cells[key] = [
                cell
                for cell in cells
                if len(cells) == 1 or not any(each.narrowed(cell).empty for each in domains)
            ]
        return self._cells[key]

    def breakpoints(self, point: ParameterValues) -> list[Breakpoint]:
        """Return the positions where integration panels should end, for all PDFs in it."""
        return [
            breakpoint for pdf in self.normalised_pdfs() for breakpoint in pdf.breakpoints(point)
        ]

    def junctions(self, point: ParameterValues) -> list[Breakpoint]:
        """Return the junctions that floating values move."""
        return [breakpoint for pdf in self.normalised_pdfs() for breakpoint in pdf.junctions(point)]

    def warnings_at(self, point: ParameterValues) -> list[str]:
        """Return the reasons why, at these values, it may not be the density the user means."""
        pdfs = self.normalised_pdfs()
        texts = [f.warnings_at(point.given(pdf.typical)) for pdf in pdfs for f in pdf.factors]
        return list(dict.fromkeys(text for each in texts for text in each))


class ProductPdf(_CompositePdf):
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
        return reduce(mul, [*parts, _fixed_column(fixed, tracer)] if fixed else parts)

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


class CoupledPdf(_CompositePdf):
    """A density that is no product, though its integral splits into sums of products.

    Its children only stand for its factors in a fit's checks. On a phase space, the child is the
    density of that alone. It can be conditional, as a `ConditionalPdf` is.
    """

    def __init__(
        self,
        children: Sequence[Pdf],
        observables: tuple[str, ...],
        free: frozenset[int],
        given: frozenset[str],
        start: ParameterValues,
    ) -> None:
        super().__init__(children, start)
        self._observables, self.free, self.given, self.definition = observables, free, given, None

    @property
    def observables(self) -> tuple[str, ...]:
        return self._observables

    def combined(
        self,
        of_pdf: Callable[[NormalisedPdf], Array],
        point: ParameterValues,
        events: Columns | None = None,
    ) -> Array:
        """Return the product for its children. That is right only for the phase space."""
        return reduce(mul, map(of_pdf, self.normalised_pdfs()), np.ones(()))

    def formula(self, columns: Mapping[str, Numeric], point: ParameterValues) -> Numeric:
        """Refuse, as it is no formula that another shape could be made from."""
        raise InputError("a decay time or a coherent state cannot be shifted or convolved.")

    @abstractmethod
    def traced(self, tracer: Tracer) -> Numeric:
        """Return the density as a jet of symbols."""

    @abstractmethod
    def prepare(self, columns: Columns, into: Prepared | None = None) -> Prepared:
        """Do the work on these events that no parameter changes, and add it to `into` if given."""

    @abstractmethod
    def at(self, point: ParameterValues) -> DensityAtPoint:
        """Return the density at these parameter values, as a function of prepared events."""

    @abstractmethod
    def needs(self, named: Collection[str]) -> frozenset[str]:
        """Return those `given` columns that matter to a plot or a window of the `named` ones."""

    @abstractmethod
    def shares(
        self, events: Columns, point: ParameterValues, conditions: Sequence[Node]
    ) -> Numeric:
        """Return for each event the share of its density that meets the conditions."""

    @abstractmethod
    def projected(
        self,
        events: Rule,
        point: ParameterValues,
        observable: str,
        breakpoints: Sequence[Breakpoint],
        cell: Sequence[Node],
    ) -> list[WeightedPoints]:
        """Return points in one observable that follow the densities of these weighted events."""

    @abstractmethod
    def drawn(
        self, events: Columns, point: ParameterValues, rng: np.random.Generator
    ) -> dict[str, Array]:
        """Draw its observables once for each of these events."""

    def _one_event(self) -> Rule:
        """Return an event without conditions. Refuse if the density needs some."""
        if self.given:
            raise InputError(f"it depends on {listed(sorted(self.given))}.")
        return ONE_EVENT

    def share(self, point: ParameterValues, conditions: Sequence[Node]) -> Expansion:
        """Return the share of its integral that meets the conditions."""
        shares = self.shares(self._one_event().columns, point, conditions)
        return Expansion.of(linear(np.sum, shares), point.size)

    def weighted_points(
        self,
        point: ParameterValues,
        observable: str,
        breakpoints: Sequence[Breakpoint],
        conditions: Sequence[Node],
    ) -> list[WeightedPoints]:
        """Return points in one observable that follow the density where the conditions are met."""
        return self.projected(self._one_event(), point, observable, breakpoints, conditions)

    def generate(
        self,
        point: ParameterValues,
        count: int,
        rng: np.random.Generator,
        advance: Callable[[int], None],
    ) -> dict[str, Array]:
        """Draw `count` events."""
        found = self.drawn(take(self._one_event().columns, np.zeros(count, int)), point, rng)
        advance(count)
        return found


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


class SumPdf(_CompositePdf):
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
            if (
                not self.mixture.extended or self.mixture.total is not None
            ):  # fractions keep their sum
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
        parts = np.array([child.density(events, point) for child in self.children])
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


Pdf: TypeAlias = NormalisedPdf | ProductPdf | SumPdf | CoupledPdf


def traced_pdf(pdf: Pdf, tracer: Tracer) -> Numeric:
    """Return a PDF as a jet of symbols. One that several components share is traced once."""
    if not pdf.free:
        return _fixed_column([pdf], tracer)
    return tracer.point.cached((pdf, "traced"), partial(pdf.traced, tracer))


def _fixed_column(pdfs: Sequence[Pdf], tracer: Tracer) -> Numeric:
    """Return the column that holds the product of these PDFs, which no parameter changes."""
    return tracer.product({p: partial(p.density, point=p.reference_point) for p in pdfs})
