"""The normalised density of a `FlavourRate`, for each event's conditions."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Sequence
from dataclasses import replace
from functools import partial, reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np

from zemach.autodiff.combinations import Reciprocal, Series, SummedSeries, dot, is_zero
from zemach.autodiff.expansion import Expansion
from zemach.autodiff.jets import linear, value_of
from zemach.autodiff.perevent import Added, Explicit, PerEvent, Scaled, Times, multiplied
from zemach.core.arrays import Array, Columns, Numeric, blocks, length, take
from zemach.core.errors import InputError, Place, at
from zemach.expressions.parsing import Node
from zemach.expressions.parsing import name as variable
from zemach.inference.density import DensityAtPoint, Prepared, shared
from zemach.parameters.space import ParameterValues, Quantity
from zemach.pdfs.composite import ONE_EVENT, CoupledPdf
from zemach.pdfs.flavour.functions import RateFunctions
from zemach.pdfs.flavour.plot import PairPlot, contracted
from zemach.pdfs.flavour.states import FlavourStates
from zemach.pdfs.flavour.tagger import Tagger
from zemach.pdfs.normalised import WeightedPoints
from zemach.phasespace.base import satisfied
from zemach.phasespace.breakpoints import Breakpoint
from zemach.phasespace.quadrature import Rule
from zemach.phasespace.region import Region, near_whole_number
from zemach.phasespace.retries import until_accepted


class _Events(NamedTuple):
    """A block of events, with all that no parameter changes. None stands for what one does."""

    columns: Columns
    weights: list[Numeric] | None
    functions: list[Numeric] | None
    amplitudes: Any
    efficiency: Array | None
    acceptance: Any
    #: The key of the series in the conditions, and its functions at the events.
    key: Hashable
    series: Array | None


class FlavourPdf(CoupledPdf):
    """The density of tags, of a decay time or a second plot, and of a Dalitz plot.

    `conditions` are those of the region, and `typical` is one event with middle values of the
    columns that it is conditional on.
    """

    def __init__(
        self,
        flavours: FlavourStates,
        matrix: Quantity,
        functions: RateFunctions,
        plot: PairPlot | None,
        conditions: Sequence[Node],
        typical: Columns,
        reference_point: ParameterValues,
        place: Place,
    ) -> None:
        self.flavours, self.matrix, self.functions, self.plot = flavours, matrix, functions, plot
        self.allowed, self.place = flavours.own(conditions), place
        self._of_tags = frozenset().union(*(each.free for each in flavours.taggers))
        free = self._of_tags | matrix.free | functions.free
        free |= functions.acceptance.free if functions.acceptance else frozenset()
        if plot:
            plot.form = Quantity(
                partial(self._marginal_form, {**typical, **ONE_EVENT.columns}), free
            )
            plot.marginal.elsewhere += functions.hidden
        names = (*functions.observables, *flavours.columns, *(plot.domain.names if plot else ()))
        super().__init__(
            [*([plot.marginal] if plot else ()), *functions.pdfs],
            names,
            free | plot.pair.free if plot else free,
            functions.given.union(*(each.given for each in flavours.taggers)),
            reference_point,
        )

    def needs(self, named: Collection[str]) -> frozenset[str]:
        signed = self.allowed or not set(named).isdisjoint(self.flavours.columns)
        taggers = self.flavours.taggers
        own = [each.given if signed else [each.fired] * bool(each.difference) for each in taggers]
        return self.functions.given.union(*own)

    def _forms(self, weights: Sequence[Numeric], point: ParameterValues) -> list[list[Numeric]]:
        """Return Σ_s W_s M_sjk, by j and then by k."""
        by_function = zip(*point[self.matrix], strict=True)
        return [[dot(weights, row) for row in zip(*each, strict=True)] for each in by_function]

    def form(
        self, weights: Sequence[Numeric], functions: Sequence[Numeric], point: ParameterValues
    ) -> list[Numeric]:
        """Return Σ W_s M_sjk T_j, by k."""
        return [dot(functions, row) for row in zip(*self._forms(weights, point), strict=True)]

    def prepare(self, columns: Columns, into: Prepared | None = None) -> Prepared:
        found = {} if into is None else into
        if self not in found:
            events, start = self.flavours.with_fired(columns), self.reference_point
            functions, plot = self.functions, self.plot
            found[self] = _Events(
                events,
                None if self._of_tags else self.flavours.weights(events, start),
                None if functions.free else functions.values(events, start),
                plot and plot.pair.prepare(events),
                plot.efficiency(events) if plot else None,
                functions.acceptance and functions.acceptance.prepare(events),
                *functions.series(events),
            )
        return found

    def at(self, point: ParameterValues) -> DensityAtPoint:
        return point.cached(self, lambda: shared(lambda found: self._on(found[self], point)))

    def _on(self, events: _Events, point: ParameterValues) -> PerEvent:
        weights = events.weights or self.flavours.weights(events.columns, point)
        functions = events.functions or self.functions.values(events.columns, point)
        form = self.form(weights, functions, point)
        if self.plot:
            parts = [self.plot.pair.rate(form, events.amplitudes, point)]
        else:
            parts = [Explicit(form[0], point.size)]
        if acceptance := self.functions.acceptance:
            parts.append(acceptance.at(point)(events.acceptance))
        rate, integral = (
            multiplied(parts, events.efficiency, point.size),
            self._whole(events, point),
        )
        if isinstance(integral, Expansion):
            return Scaled(rate, integral.reciprocal())
        return Times(rate, Reciprocal(integral))

    def _of_plot(self, point: ParameterValues, conditions: Sequence[Node]) -> list[Expansion]:
        """Return the integrals of the B_k."""
        return (
            self.plot.integrals(point, conditions) if self.plot else [Expansion.of(1, point.size)]
        )

    def _series(self, weights: Sequence[Numeric], key: Hashable, point: ParameterValues) -> Series:
        """Return the integral of states with these weights, as a series in the conditions."""
        of_plot, integrals = self._of_plot(point, ()), self.functions.integrals(point, key, ())
        pairs = zip(integrals, self._forms(weights, point), strict=True)
        terms = [(each, form) for each, form in pairs if not is_zero(each)]
        return reduce(add, [Series.of(a, point.size) * contracted(b, of_plot) for a, b in terms])

    def _whole(self, events: _Events, point: ParameterValues) -> Expansion | PerEvent:
        """Return the integral of the rate, as one number if it is the same for all events."""
        weights, key = self.flavours.summed(events.columns, point, self.allowed), events.key
        if not any(np.ndim(value_of(each)) for each in weights):
            series = point.cached((self, key), partial(self._series, weights, key, point))
            if events.series is None:
                return series.summed(np.ones(1))
            return SummedSeries(series, events.series)
        ones, parts = np.ones(length(events.columns)), []
        functions = ones[None] if events.series is None else events.series
        for state, weight in enumerate(weights):
            alone = [float(index == state) for index in range(len(weights))]
            series = point.cached((self, key, state), partial(self._series, alone, key, point))
            parts.append(
                Times(Explicit(weight * ones, point.size), SummedSeries(series, functions))
            )
        return Added(parts)

    def density(self, columns: Columns, point: ParameterValues) -> Array:
        parts = (take(columns, block) for block in blocks(length(columns)))
        values = [self._on(self.prepare(part)[self], point).value for part in parts]
        return np.concatenate([[], *values])

    def _at_events(
        self, events: Columns, point: ParameterValues, cell: Sequence[Node]
    ) -> list[Numeric]:
        """Return for each event the form that is integrated over all but the plot, in the cell."""
        key, series = self.functions.series(events)
        functions = np.ones((1, length(events))) if series is None else series
        integrals = [
            each if is_zero(each) else linear(lambda d: d @ functions, each)
            for each in self.functions.integrals(point, key, cell)
        ]
        weights = self.flavours.summed(events, point, [*self.allowed, *cell])
        return self.form(weights, integrals, point)

    def _marginal_form(self, typical: Columns, point: ParameterValues) -> list[Numeric]:
        return [linear(np.sum, each) for each in self._at_events(typical, point, ())]

    def _integrals(self, events: Columns, point: ParameterValues, cell: Sequence[Node]) -> Numeric:
        """Return for each event the integral of the rate over the cell."""
        of_plot = [each.jet() for each in self._of_plot(point, cell)]
        return dot(self._at_events(events, point, cell), of_plot)

    def shares(
        self, events: Columns, point: ParameterValues, conditions: Sequence[Node]
    ) -> Numeric:
        if not any(set(each.names) <= set(self.observables) for each in conditions):
            return 1.0
        return self._integrals(events, point, conditions) / self._integrals(events, point, ())

    def projected(
        self,
        events: Rule,
        point: ParameterValues,
        observable: str,
        breakpoints: Sequence[Breakpoint],
        cell: Sequence[Node],
    ) -> list[WeightedPoints]:
        columns = events.columns
        scale = events.weights / self._integrals(columns, point, ())
        if observable in self.flavours.columns:
            values = np.array([-1.0, 0.0, 1.0])
            cells = [[*cell, near_whole_number(variable(observable), each)] for each in values]
            sums = [np.sum(scale * self._integrals(columns, point, each)) for each in cells]
            return [WeightedPoints({observable: values}, np.array(sums), {}, False)]
        if self.plot and observable not in self.functions.observables:
            form = [np.sum(scale * each) for each in self._at_events(columns, point, cell)]
            return self.plot.weighted_points(form, point, breakpoints, cell)
        key, series = self.functions.series(columns)
        of_plot = [each.value for each in self._of_plot(point, cell)]
        forms = self._forms(self.flavours.summed(columns, point, [*self.allowed, *cell]), point)
        weights = np.array([scale * dot(form, of_plot) for form in forms])
        weights = weights.sum(axis=1, keepdims=True) if series is None else weights @ series.T
        return self.functions.weighted_points(weights, point, key, breakpoints, cell)

    def drawn(
        self, events: Columns, point: ParameterValues, rng: np.random.Generator
    ) -> dict[str, Array]:
        with at(*self.place):
            proposed = partial(self._proposed, point=point, rng=rng)
            return until_accepted(proposed, events, self.observables)

    def _sizes(self, point: ParameterValues) -> Array:
        """Return for each state a number that its rate stays below, at all proposed events."""
        forms = np.einsum("cj,sjk->ksc", self.functions.corners, np.array(point[self.matrix]))
        if not self.plot:
            return forms[0].max(axis=1)
        # This is the larger eigenvalue of the form, as |A|² + |Ā|² is 1 at a proposed event.
        spread = np.linalg.norm([forms[0] - forms[1], *forms[2:]], axis=0)
        return ((forms[0] + forms[1] + spread) / 2).max(axis=1)

    def _proposed(
        self, events: Columns, point: ParameterValues, rng: np.random.Generator
    ) -> tuple[dict[str, Array], Array]:
        """Draw the observables once for each event, and tell which of them are accepted."""
        count, sizes = length(events), point.cached((self, "sizes"), partial(self._sizes, point))
        found, functions, kept = self.functions.proposed(events, point, rng)
        found |= self.flavours.drawn(sizes, events, point, rng)
        weights = self.flavours.weights({**events, **found}, point)
        on_plot, bilinears = self.plot.proposed(count, point, rng) if self.plot else ({}, [1.0])
        odds = (
            kept * dot(self.form(weights, functions, point), bilinears) / dot(weights, list(sizes))
        )
        if not (odds > -1e-9).all():
            raise InputError(
                "events cannot be generated, as the rate or its acceptance goes below zero. For a "
                "CP eigenstate, S² + C² + A_ΔΓ² should not be above 1.",
                self.place,
            )
        allowed = satisfied(self.allowed, found) if self.allowed else True
        return found | on_plot, (rng.random(count) < odds) & allowed


def untagged(
    taggers: Sequence[Tagger], region: Region, start: ParameterValues, place: Place
) -> FlavourPdf:
    """Return the density of these taggers' decisions in a component that has no flavour."""
    even = {"p0": Quantity.fixed(0.5)}
    own = {
        each.column: replace(each, name="", calibration=even, difference=None) for each in taggers
    }
    flavours, matrix = FlavourStates([[*own.values()]]), Quantity(lambda _: [[[1.0]], [[1.0]]])
    return FlavourPdf(flavours, matrix, RateFunctions(), None, region.conditions, {}, start, place)
