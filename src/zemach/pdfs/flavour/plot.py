"""The amplitudes A and Ā on a Dalitz plot with its efficiency, and a second plot as a tag.

A *form* is four real numbers. They multiply |A|², |Ā|², Re(A* Ā) and Im(A* Ā).
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from zemach.autodiff.combinations import dot
from zemach.autodiff.expansion import Expansion, total
from zemach.autodiff.jets import stacked
from zemach.autodiff.perevent import PerEvent
from zemach.core.arrays import Array, Columns, Numeric, length
from zemach.core.errors import InputError, Place
from zemach.expressions.parsing import Node
from zemach.expressions.parsing import name as variable
from zemach.parameters.space import ParameterValues, Quantity
from zemach.pdfs.base import Placement
from zemach.pdfs.coherence import AmplitudePair
from zemach.pdfs.factors.base import Factor, Integral
from zemach.pdfs.factors.derived import FactorProduct
from zemach.pdfs.flavour.functions import RateFunctions
from zemach.pdfs.normalised import NormalisedPdf, WeightedPoints
from zemach.phasespace.base import Domain
from zemach.phasespace.breakpoints import Breakpoint
from zemach.phasespace.quadrature import Rule

#: The form of |A|² + |Ā|².
BOTH = Quantity(lambda _: [1.0, 1.0, 0.0, 0.0])


class PairRate(Factor):
    """A form of the two amplitudes that is the same at all events."""

    def __init__(self, pair: AmplitudePair, form: Quantity) -> None:
        self.pair, self._form = pair, form
        self.free, self.array_cache = pair.free | form.free, pair.terms.array_cache

    def prepare(self, columns: Columns) -> Any:
        return self.pair.prepare(columns)

    def at(self, point: ParameterValues) -> Callable[[Any], PerEvent]:
        return lambda prepared: self.pair.rate(point[self._form], prepared, point)

    def values(self, columns: Columns, point: ParameterValues) -> Array:
        return dot(point[self._form], self.pair.bilinears(columns, point))

    def integral(self, rule: Rule) -> Integral:
        integrals = self.pair.integrals(rule)
        return lambda point: contracted(point[self._form], integrals(point))

    def parts(self, columns: Columns, point: ParameterValues) -> dict[str, Array]:
        return {n: dot(point[self._form], b) for n, b in self.pair.parts(columns, point).items()}

    def breakpoints(self, point: ParameterValues) -> list[Breakpoint]:
        return self.pair.terms.breakpoints(point)

    def probe(self, columns: Columns, point: ParameterValues) -> Array:
        return self.pair.terms.probe(columns, point)

    def probes(self, columns: Columns, points: Sequence[ParameterValues]) -> Array:
        return self.pair.terms.probes(columns, points)

    def probe_definition(self, point: ParameterValues) -> Hashable | None:
        return self.pair.terms.probe_definition(point)

    def error(self, point: ParameterValues) -> float:
        return self.pair.terms.error(point)

    def remarks(self, data: Columns) -> list[str]:
        return self.inner.remarks(data)

    @property
    def inner(self) -> Factor:
        return self.pair.particle


def contracted(form: Sequence[Numeric], integrals: Sequence[Expansion]) -> Expansion:
    """Return the integral of a form, from the integrals of what it multiplies."""
    size = len(integrals[0].gradient)
    return total([each * Expansion.of(x, size) for x, each in zip(form, integrals, strict=True)])


class PairPlot:
    """A pair of amplitudes in a domain, times the fixed `factors` of an efficiency.

    `marginal` is the density of the plot alone, whose `form` is summed over all other observables.
    """

    def __init__(
        self,
        pair: AmplitudePair,
        factors: Sequence[Factor],
        placement: Placement,
        accepted: Rule | None,
        place: Place,
    ) -> None:
        if any(factor.free for factor in factors):
            raise InputError(
                "here the efficiency on the Dalitz plot cannot float. Fix it, or fit it on its own "
                "and use FIT.MODEL.",
                place,
            )
        self.pair, self.domain, self.form = pair, placement.domain, BOTH
        self._factors, self._placement, self._accepted = factors, placement, accepted
        self._place, self._integrals = place, dict[Domain, Any]()
        self._efficiency = FactorProduct(factors, placement.reference_points[0])

    def _pdf(self, form: Quantity) -> NormalisedPdf:
        factors, points = (
            [PairRate(self.pair, form), *self._factors],
            self._placement.reference_points,
        )
        return NormalisedPdf(factors, self.domain, points, self._place, self._accepted)

    @cached_property
    def marginal(self) -> NormalisedPdf:
        """The density of the plot alone."""
        return self._pdf(self.form)

    def efficiency(self, columns: Columns) -> Array | None:
        """Return the efficiency at these events, or None if it has none."""
        start = self._placement.reference_points[0]
        return self._efficiency.values(columns, start) if self._factors else None

    def integrals(self, point: ParameterValues, conditions: Sequence[Node]) -> list[Expansion]:
        """Return the four integrals that a form multiplies, where the conditions are met."""
        window = self.domain.narrowed(conditions)
        window = self.domain if window == self.domain else window
        if window not in self._integrals:
            rule = self._efficiency.with_constant(self.marginal.integral.rule(window))
            self._integrals[window] = self.pair.integrals(rule)
        found = point.cached((self, window), lambda: self._integrals[window](point))
        factor = Expansion.of(point.integral_factors.get(self.marginal, 1.0), point.size)
        return [each * factor for each in found]

    def weighted_points(
        self,
        form: Sequence[float] | Array,
        point: ParameterValues,
        breakpoints: Sequence[Breakpoint],
        conditions: Sequence[Node],
    ) -> list[WeightedPoints]:
        """Return points that add up to the integral of this form where the conditions are met."""
        if not (size := contracted(list(form), self.integrals(point, ())).value):
            return []
        factors = [PairRate(self.pair, Quantity(lambda _: form)), *self._factors]
        return [self.marginal.points_of(factors, point, breakpoints, conditions).scaled(size)]

    @cached_property
    def _proposal(self) -> NormalisedPdf:
        return self._pdf(BOTH)

    def proposed(
        self, count: int, point: ParameterValues, rng: np.random.Generator
    ) -> tuple[dict[str, Array], list[Numeric]]:
        """Draw points from |A|² + |Ā|², and return them with the bilinears divided by that."""
        self._proposal.prepare_toys(point)  # Points are drawn in many rounds, as they are for toys.
        columns = self._proposal.generate(point, count, rng, lambda _: None)
        found = self.pair.bilinears(columns, point)
        return columns, [each / (found[0] + found[1]) for each in found]


class SecondPlot(RateFunctions):
    """The bilinears of the other meson of a pair, whose s12 and s13 have the names `of`."""

    #: The bilinears of normalised amplitudes lie on a sphere, and these are a cube around it.
    corners = np.array([[p, 1 - p, x, y] for p in (0, 1) for x in (-0.5, 0.5) for y in (-0.5, 0.5)])

    def __init__(self, plot: PairPlot, of: Sequence[str]) -> None:
        assert plot.domain.phase_space is not None
        self.plot, self._space, self.hidden = plot, plot.domain.phase_space, [plot.marginal]
        self.observables, self.free = tuple(of), plot.pair.free
        self._names = dict(zip(of, self._space.columns, strict=False))

    def _own(self, events: Columns) -> dict[str, Array]:
        return self._space.completed({new: events[old] for old, new in self._names.items()})

    def _outer(self, events: Columns) -> dict[str, Array]:
        return {old: events[new] for old, new in self._names.items()}

    def values(
        self, events: Columns, point: ParameterValues, known: Sequence[Numeric] = ()
    ) -> list[Numeric]:
        own = self._own(events)
        found, efficiency = self.plot.pair.bilinears(own, point), self.plot.efficiency(own)
        return found if efficiency is None else [each * efficiency for each in found]

    def integrals(
        self, point: ParameterValues, key: Hashable, conditions: Sequence[Node]
    ) -> Numeric:
        found = self.plot.integrals(point, renamed(conditions, self._names))
        return stacked([each.jet() for each in found], (1,))

    def weighted_points(
        self,
        weights: Array,
        point: ParameterValues,
        key: Hashable,
        breakpoints: Sequence[Breakpoint],
        conditions: Sequence[Node],
    ) -> list[WeightedPoints]:
        edges = [
            Breakpoint(node, each.values, each.hard)
            for each in breakpoints
            for node in renamed([each.node], self._names)
        ]
        own = renamed(conditions, self._names)
        found = self.plot.weighted_points(weights[:, 0], point, edges, own)
        return [each._replace(columns=self._outer(each.columns)) for each in found]

    def proposed(
        self, events: Columns, point: ParameterValues, rng: np.random.Generator
    ) -> tuple[dict[str, Array], list[Numeric], Array]:
        columns, functions = self.plot.proposed(length(events), point, rng)
        return self._outer(columns), functions, np.ones(length(events))


def renamed(nodes: Sequence[Node], names: dict[str, str]) -> list[Node]:
    """Return those expressions that use only the keys of `names`, with these renamed."""
    meanings = {old: variable(new) for old, new in names.items()}
    return [each.substituted(meanings) for each in nodes if set(each.names) <= set(names)]
