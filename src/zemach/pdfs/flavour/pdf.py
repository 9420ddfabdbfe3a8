"""The normalised density of a `FlavourRate`, for each event's conditions."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Sequence
from dataclasses import replace
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from zemach.autodiff.combinations import (
    BilinearForm,
    Reciprocal,
    Series,
    SummedSeries,
    dot,
    is_zero,
)
from zemach.autodiff.expansion import Expansion
from zemach.autodiff.jets import linear, value_of
from zemach.autodiff.perevent import Added, Explicit, PerEvent, Scaled, Times, multiplied
from zemach.autodiff.tape import UntraceableError
from zemach.core.arrays import Array, Columns, Numeric, blocks, length, take
from zemach.core.errors import InputError, Place, at
from zemach.expressions.parsing import Node
from zemach.expressions.parsing import name as variable
from zemach.inference.density import DensityAtPoint, Prepared, shared
from zemach.inference.tracer import Tracer
from zemach.parameters.space import ParameterValues, Quantity
from zemach.pdfs.composite.coupled import CoupledPdf
from zemach.pdfs.flavour.functions import RateFunctions
from zemach.pdfs.flavour.plot import PairPlot, contracted
from zemach.pdfs.flavour.states import FlavourStates
from zemach.pdfs.flavour.tagger import Tagger
from zemach.pdfs.normalised import WeightedPoints
from zemach.pdfs.per_event import ONE_EVENT
from zemach.phasespace.base import satisfied
from zemach.phasespace.breakpoints import Breakpoint
from zemach.phasespace.quadrature import Rule
from zemach.phasespace.region import Region, near_whole_number
from zemach.phasespace.retries import until_accepted


class _PreparedBlock(NamedTuple):
    """A block of events, with all that no parameter changes. None stands for what one does."""

    columns: Columns
    #: The W_s, or for fixed amplitudes each of them times each B_k.
    weights: list[Numeric] | None
    functions: list[Numeric]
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
        of_acceptance = functions.acceptance.free if functions.acceptance else frozenset()
        self._of_integral = matrix.free | functions.free | of_acceptance
        self._fired = {each.fired for each in flavours.taggers}
        self._typical, free = {**typical, **ONE_EVENT.columns}, self._of_tags | self._of_integral
        if plot:
            plot.form = Quantity(self._marginal_form, free)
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

    def _weights(self, events: Columns, amplitudes: Any, point: ParameterValues) -> list[Numeric]:
        """Return the W_s. If the amplitudes are fixed, return each of them times each B_k."""
        weights = self.flavours.weights(events, point)
        if not self.plot or self.plot.pair.free:
            return weights
        return [weight * bilinear for weight in weights for bilinear in amplitudes]

    def _dense_matrix(self, present: Sequence[int], point: ParameterValues) -> Series:
        """Return M with a row for each s and k, and a column for each of these j."""
        rows = [row for each in point[self.matrix] for row in zip(*each, strict=True)]
        return Series.listed([Expansion.of(row[j], point.size) for row in rows for j in present])

    def prepare(self, columns: Columns, into: Prepared | None = None) -> Prepared:
        found = {} if into is None else into
        if self not in found:
            events, start = self.flavours.with_fired(columns), self.reference_point
            functions, plot = self.functions, self.plot
            amplitudes = plot.pair.prepare(events) if plot else [1.0]
            found[self] = _PreparedBlock(
                events,
                None if self._of_tags else self._weights(events, amplitudes, start),
                functions.prepare(events, start),
                amplitudes,
                plot.efficiency(events) if plot else None,
                functions.acceptance and functions.acceptance.prepare(events),
                *functions.series(events),
            )
        return found

    def at(self, point: ParameterValues) -> DensityAtPoint:
        return point.cached(self, lambda: shared(lambda found: self._on(found[self], point)))

    def _on(self, events: _PreparedBlock, point: ParameterValues) -> PerEvent:
        columns, functions = events.columns, events.functions
        weights = events.weights or self._weights(columns, events.amplitudes, point)
        if self.functions.free:
            functions = self.functions.values(columns, point, functions)
        if self.plot and self.plot.pair.free:
            parts = [
                self.plot.pair.rate(self.form(weights, functions, point), events.amplitudes, point)
            ]
        else:
            present = tuple(j for j, each in enumerate(functions) if not is_zero(each))
            matrix = point.cached((self, "matrix"), partial(self._dense_matrix, present, point))
            parts = [
                BilinearForm(weights, matrix, [functions[j] for j in present], length(columns))
            ]
        if acceptance := self.functions.acceptance:
            parts.append(point.cached(acceptance, partial(acceptance.at, point))(events.acceptance))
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
        factors = [contracted(form, of_plot) for form in self._forms(weights, point)]
        return Series.of(integrals, point.size).combined(Series.listed(factors))

    def _whole(self, events: _PreparedBlock, point: ParameterValues) -> Expansion | PerEvent:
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

    def _fixed_rows(self, columns: Columns) -> Array:
        """Return the B_k times the efficiency, the series, and the known T_j, as (rows, events).

        They are NaN for events that need another series, so that numpy takes over.
        """
        functions, start, ones = self.functions, self.reference_point, np.ones(length(columns))
        (key, series), rows = functions.series(columns), [ones]
        if self.plot:
            efficiency = self.plot.efficiency(columns)
            rows = [
                x * (1 if efficiency is None else efficiency)
                for x in self.plot.pair.prepare(columns)
            ]
        if key != functions.usual:
            series = functions.integrals(start, functions.usual, ())[0, :, None] * (ones * np.nan)
        rows += [ones] if series is None else list(series)
        return np.array(np.broadcast_arrays(*rows, *functions.prepare(columns, start)))

    def traced(self, tracer: Tracer) -> Numeric:
        functions, point, start = self.functions, tracer.point, self.reference_point
        uneven = self.allowed or any(each.difference for each in self.flavours.taggers)
        if uneven or functions.hidden or (self.plot and self.plot.pair.free):
            raise UntraceableError("a floating amplitude or an integral for each event is needed")
        names = (*functions.observables, *self.flavours.columns, *sorted(self.given - self._fired))
        columns: Any = {name: tracer.observable(name) for name in names}
        terms, count = (
            functions.integrals(start, functions.usual, ()).shape[1],
            4 if self.plot else 1,
        )
        fixed = functions.prepare(
            self._typical | dict.fromkeys(functions.observables, np.ones(1)), start
        )
        rows = tracer.columns(self, self._fixed_rows, count + terms + len(fixed))
        amplitudes, series, known = rows[:count], rows[count : count + terms], rows[count + terms :]
        # Functions that are always zero stay off the tape.
        values = [x if is_zero(x) else column for x, column in zip(fixed, known, strict=True)]
        values = functions.values(columns, point, values) if functions.free else values
        rates = [
            dot([dot(form, amplitudes) for form in each], values) for each in point[self.matrix]
        ]
        rate = dot(self.flavours.weights(columns, point), rates)
        if functions.acceptance:
            rate = rate * functions.pdfs[0].traced_factors(tracer)

        def coefficients(at: ParameterValues) -> list[Expansion]:
            found = self._series([1.0] * len(rates), functions.usual, at)
            return list(map(found.summed, np.eye(terms)))

        if free := sorted(self._of_integral):
            return rate / tracer.summed(tracer.untraced(self, coefficients, terms, free), series)
        return rate / dot([each.value for each in coefficients(start)], series)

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
        at_events = linear(lambda d: d @ functions, self.functions.integrals(point, key, cell))
        integrals = [linear(itemgetter(j), at_events) for j in range(len(value_of(at_events)))]
        weights = self.flavours.summed(events, point, [*self.allowed, *cell])
        return self.form(weights, integrals, point)

    def _marginal_form(self, point: ParameterValues) -> list[Numeric]:
        return [linear(np.sum, each) for each in self._at_events(self._typical, point, ())]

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
