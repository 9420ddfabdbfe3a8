"""A product of factors on one domain, normalised there."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial, reduce
from operator import mul
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from zemach.autodiff.expansion import Expansion
from zemach.autodiff.perevent import Scaled
from zemach.autodiff.tape import UntraceableError
from zemach.core.array_cache import fingerprint
from zemach.core.arrays import Array, Columns, Numeric, blocks, take
from zemach.core.errors import Place, at
from zemach.core.threads import in_threads
from zemach.expressions.parsing import Node
from zemach.inference.density import DensityAtPoint, Prepared, shared
from zemach.inference.tracer import Tracer
from zemach.parameters.space import ParameterValues
from zemach.pdfs.factors.base import ClosedForm, Factor, FormulaFactor
from zemach.pdfs.factors.derived import UnitFactor
from zemach.pdfs.normalisation import Normalisation
from zemach.phasespace.base import Domain, EventSource
from zemach.phasespace.breakpoints import Breakpoint
from zemach.phasespace.quadrature import Rule
from zemach.phasespace.sampling import Envelope, RowDrawer, Target
from zemach.phasespace.tight_envelope import TightEnvelope

_SUBSAMPLE = 30_000
#: This many simulated events are enough for a plot, whose pulls allow for their number.
_DRAWN = 1_000_000


class WeightedPoints(NamedTuple):
    """Weighted points that follow a density, with the weights of its named parts."""

    columns: Columns
    weights: Array
    parts: dict[str, Array]
    simulated: bool  # its points are random, so sums over it fluctuate
    #: Whether those are a quasi-random sample of its own, and not the accepted one.
    quasi_random: bool = False

    def scaled(self, factor: float) -> WeightedPoints:
        """Return the same points with all weights, those of the parts too, times this factor."""
        parts = {name: factor * weights for name, weights in self.parts.items()}
        return self._replace(weights=factor * self.weights, parts=parts)


class NormalisedPdf:
    """A product of factors on one domain, divided by its integral there.

    The integral is taken in closed form, by quadrature, or on an `accepted` sample. In the last
    case the efficiency itself is left out of the density: it is the same for every component, and
    no parameter changes it.
    """

    #: The columns that it is conditional on, and a middle value of each.
    given: frozenset[str] = frozenset()
    typical: Mapping[str, float] = MappingProxyType({})

    def __init__(
        self,
        factors: Sequence[Factor],
        domain: Domain,
        reference_points: Sequence[ParameterValues],
        place: Place,
        accepted: Rule | None = None,
    ) -> None:
        self.factors, self.domain, self.place, self.accepted = factors, domain, place, accepted
        with at(*place):
            self.integral = Normalisation(factors, domain, reference_points, accepted)
        self._joint = self.integral.product
        self.free, self.reference_point = self._joint.free, reference_points[0]
        #: The PDFs in other regions whose integrals set this one's share of a sum.
        self.elsewhere: list[NormalisedPdf] = []
        #: The PDFs without its amplitude, whose integrals enter the share of its charge.
        self.efficiencies: list[NormalisedPdf] = []

    @property
    def observables(self) -> tuple[str, ...]:
        """The names of the domain's columns."""
        return self.domain.names

    def normalised_pdfs(self) -> list[NormalisedPdf]:
        """Return a list of only this PDF, as sums and products return the PDFs in them."""
        return [self]

    @cached_property
    def definition(self) -> bytes | None:
        """A hash of all that decides its density, if it is fixed and its factors have one."""
        if (factors := self._joint.definition) is None:
            return None
        return fingerprint([factors, np.array(self.scale(self.reference_point).value)])

    def prepare(self, columns: Columns, into: Prepared | None = None) -> Prepared:
        """Do the work on these events that no parameter changes, and add it to `into` if given."""
        found = {} if into is None else into
        if self not in found:
            found[self] = self._joint.prepare(columns)
        return found

    def scale(self, point: ParameterValues) -> Expansion:
        """Return one over the integral, with its derivatives."""

        def inverse() -> Expansion:
            integral = self.integral.whole(point)
            if self in point.integral_factors:
                integral = integral * Expansion.of(point.integral_factors[self], point.size)
            return integral.reciprocal()

        return point.cached((self, "scale"), inverse)

    def combined(
        self,
        of_pdf: Callable[[NormalisedPdf], Array],
        point: ParameterValues,
        events: Columns | None = None,
    ) -> Array:
        """Return `of_pdf` of this PDF. Sums and products combine these arrays as they do PDFs."""
        return of_pdf(self)

    def at(self, point: ParameterValues) -> DensityAtPoint:
        """Return the density at these parameter values, as a function of prepared events."""

        def evaluated() -> DensityAtPoint:
            function, scale = self._joint.at(point), self.scale(point)
            return shared(lambda prepared: Scaled(function(prepared[self]), scale))

        return point.cached(self, evaluated)

    def formula(self, columns: Mapping[str, Numeric], point: ParameterValues) -> Numeric:
        """Return the density as a jet. It is normalised in its domain, but defined beyond too."""
        values = [factor.formula(columns, point) for factor in self.factors]
        return reduce(mul, values, self.scale(point).jet())

    def traced(self, tracer: Tracer) -> Numeric:
        """Return the density as a jet of symbols."""
        return self.traced_factors(tracer) * self._traced_scale(tracer)

    def traced_factors(self, tracer: Tracer) -> Numeric:
        """Return the product of the factors. Those without free parameters make up one column."""
        floating = [factor for factor in self.factors if factor.free]
        if not all(isinstance(factor, FormulaFactor) for factor in floating):
            raise UntraceableError("an amplitude is no formula of single events")
        columns = {name: tracer.observable(name) for name in self.observables}
        parts = [factor.formula(columns, tracer.point) for factor in floating]
        if fixed := {
            f: partial(f.values, point=self.reference_point) for f in self.factors if not f.free
        }:
            parts.append(tracer.product(fixed))
        return reduce(mul, parts)

    def _traced_scale(self, tracer: Tracer) -> Numeric:
        """Return one over the integral. numpy gives it where a loop cannot, or would not pay."""
        integral, free = self.integral, sorted(self.free)
        if isinstance(integral.whole, ClosedForm):
            with suppress(UntraceableError):
                return np.divide(1, integral.whole.area(tracer.point))
        elif tracer.repeated and integral.accepted is None and not integral.moving_junctions:
            nodes = integral.grid.rule()
            return 1 / tracer.integral(self, self.traced_factors, nodes, free)
        return tracer.untraced(self, lambda point: [self.scale(point)], 1, free)[0]

    def breakpoints(self, point: ParameterValues) -> list[Breakpoint]:
        """Return the positions where integration panels should end, for all of its factors."""
        return self._joint.breakpoints(point)

    def junctions(self, point: ParameterValues) -> list[Breakpoint]:
        """Return the junctions that floating values move."""
        return self.integral.junctions(point)

    def negative(self, point: ParameterValues) -> list[str]:
        """Return the names of the factors that fall below zero somewhere in the domain."""
        signed = [factor for factor in self.factors if factor.signed]
        columns = self.integral.grid.rule().columns if signed else {}
        return [str(f.signed) for f in signed if (f.values(columns, point) < 0).any()]

    def values(self, columns: Columns, point: ParameterValues) -> Array:
        """Return the product of the factors at each event, as (events,), not normalised."""
        return self._joint.values(columns, point)

    def density(self, columns: Columns, point: ParameterValues) -> Array:
        """Return the normalised density at each event, as (events,), without derivatives."""
        return self.values(columns, point) * self.scale(point).value

    def share(self, point: ParameterValues, conditions: Sequence[Node]) -> Expansion:
        """Return the share of the density's integral that meets the conditions."""
        window = self.domain.narrowed(conditions)
        if window == self.domain:
            return Expansion.of(1.0, point.size)
        return self.integral.over(window)(point) * self.scale(point)

    def error(self, point: ParameterValues) -> float:
        """Return the relative error of the integral, or of a table inside, whichever is larger."""
        others = [pdf.error(point) for pdf in self.elsewhere]
        return max([*(f.error(point) for f in self.factors), *others, self.integral.error(point)])

    def without(self, factor: Factor) -> NormalisedPdf:
        """Return the PDF that has a constant in the place of this factor."""
        others = [each for each in self.factors if each is not factor] or [UnitFactor()]
        return NormalisedPdf(
            others, self.domain, self.integral.reference_points, self.place, self.accepted
        )

    def effective_size(self, point: ParameterValues) -> float:
        """Return the effective number of accepted events, once this density weights them."""
        assert self.accepted is not None
        count = len(self.accepted.weights)
        some = self.accepted.thinned(_SUBSAMPLE)
        weights = some.weights * self.values(some.columns, point)
        return weights.sum() ** 2 / (weights @ weights) * count / len(weights)

    def weighted_points(
        self,
        point: ParameterValues,
        observable: str,
        breakpoints: Sequence[Breakpoint],
        conditions: Sequence[Node],
    ) -> list[WeightedPoints]:
        """Return points that follow the density, with weight 0 where the conditions are not met.

        `breakpoints` are the bin edges of the histograms that will be filled from the points.
        """
        return [self.points_of(self.factors, point, breakpoints, conditions)]

    def points_of(
        self,
        factors: Sequence[Factor],
        point: ParameterValues,
        breakpoints: Sequence[Breakpoint],
        conditions: Sequence[Node],
    ) -> WeightedPoints:
        """Return `weighted_points` for other factors, which have the same structure as its own."""
        window = self.domain.narrowed(conditions)
        rule = self.integral.nodes(point, [*breakpoints, *window.boundaries])
        rule = rule if self.accepted is None else rule.thinned(_DRAWN)
        weights, parts = np.empty(len(rule.weights)), dict[str, Array]()

        def weighted(block: slice) -> tuple[float, Array, dict[str, Array]]:
            columns, own = rule.part(block)
            values = [factor.values(columns, point) for factor in factors]
            own = reduce(mul, values, own)
            kept = own * window.inside(columns)
            pieces = {
                name: piece * kept / np.maximum(whole, 1e-300)
                for factor, whole in zip(factors, values, strict=True)
                for name, piece in factor.parts(columns, point).items()
            }
            return own.sum(), kept, pieces

        integral, slices = 0.0, list(blocks(len(weights)))
        for block, (summed, kept, pieces) in zip(slices, in_threads(weighted, slices), strict=True):
            integral, weights[block] = integral + summed, kept
            for name, piece in pieces.items():
                if name not in parts:
                    parts[name] = np.zeros(len(weights))
                parts[name][block] = piece
        for each in (weights, *parts.values()):
            each /= integral
        simulated, own_sample = self.accepted is not None, self.integral.quasi_random
        return WeightedPoints(rule.columns, weights, parts, simulated or own_sample, own_sample)

    def prepare_toys(self, point: ParameterValues) -> None:
        """Make `generate` at this point quicker for each event, at the cost of a longer set-up.

        Call it before the first event is drawn. The events of a given seed are then other ones,
        from the same density.
        """
        point.cached((self, "kind of envelope"), lambda: TightEnvelope)

    def _envelope(self, point: ParameterValues) -> EventSource:
        kind = point.cached((self, "kind of envelope"), lambda: Envelope)
        grid = (self.integral if self.domain.sampled else self.integral.suited_to(point)).grid
        function = partial(self.values, point=point)
        own = grid.generator(Target(function, self.domain).__call__)
        found = own or kind(function, self.domain, grid)
        if isinstance(found, Envelope) and found.wasteful:
            return TightEnvelope(function, self.domain, grid)
        return found

    def generate(
        self,
        point: ParameterValues,
        count: int,
        rng: np.random.Generator,
        advance: Callable[[int], None],
    ) -> dict[str, Array]:
        """Draw `count` events from the density, and tell `advance` the numbers that are done.

        With an accepted sample, the events are drawn from that sample, with replacement.
        """
        with at(*self.place):
            if (accepted := self.accepted) is None:
                envelope = point.cached((self, "envelope"), lambda: self._envelope(point))
                return envelope.draw(count, rng, advance)
            columns, weights = accepted
            rows = point.cached(
                (self, "rows"), lambda: RowDrawer(weights * self.values(columns, point))
            )
        advance(count)
        return take(columns, rows.draw(count, rng))
