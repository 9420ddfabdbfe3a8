"""A product of factors on one domain, normalised there."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, reduce
from operator import mul
from typing import Any, NamedTuple

import numpy as np

from zemach.autodiff.expansion import Expansion
from zemach.autodiff.perevent import Explicit, PerEvent, Scaled, multiplied
from zemach.core.arrays import Array, Columns, Numeric, blocks, length, take
from zemach.core.errors import InputError, Place, at
from zemach.expressions.parsing import Node
from zemach.inference.density import Evaluated, Prepared, shared
from zemach.parameters.space import ParameterValues
from zemach.pdfs.base import Factor, FormulaFactor, Integral
from zemach.phasespace.base import Domain, Grid, Support
from zemach.phasespace.breakpoints import Breakpoint
from zemach.phasespace.interval import Interval
from zemach.phasespace.junctions import misplacement
from zemach.phasespace.quadrature import Rule
from zemach.phasespace.sampling import Envelope

_FINER_ORDER = 13
_SUBSAMPLE = 30_000
_DRAWN = (
    1_000_000  # simulated events that are enough for a plot, whose pulls allow for their number
)


class WeightedPoints(NamedTuple):
    """Weighted points distributed as a density is, with the weights of its named parts."""

    columns: Columns
    weights: Array
    parts: dict[str, Array]
    simulated: bool  # its points are random, so sums over it fluctuate

    def scaled(self, factor: float) -> WeightedPoints:
        parts = {name: factor * weights for name, weights in self.parts.items()}
        return WeightedPoints(self.columns, factor * self.weights, parts, self.simulated)


class Inverse(Factor):
    """One over a fixed efficiency."""

    def __init__(self, factor: Factor, anchor: ParameterValues, place: Place) -> None:
        self._factor, self._anchor, self._place = factor, anchor, place
        if factor.free:
            raise InputError(
                "beside 'accepted' the efficiency cannot float. Fix it, or fit it on its own and "
                "use FIT.MODEL here.",
                place,
            )

    def prepare(self, columns: Columns) -> Array:
        efficiency = self._factor.values(columns, self._anchor)
        if not (efficiency > 0).all():
            raise InputError("the efficiency is not positive at every event.", self._place)
        return 1 / efficiency

    def at(self, point: ParameterValues) -> Callable[[Array], PerEvent]:
        return lambda values: Explicit(values, point.size)

    def marks(self, point: ParameterValues) -> list[Breakpoint]:
        return self._factor.marks(point)

    def closures(self) -> list[dict[str, Any]]:
        return self._factor.closures()


class _One(FormulaFactor):
    def formula(self, columns: Mapping[str, Numeric], point: ParameterValues) -> Numeric:
        return np.ones(length(columns))

    def marks(self, point: ParameterValues) -> list[Breakpoint]:
        return []


class _Joint(Factor):
    """Factors multiplied. Those without free parameters are worked out once for any events."""

    def __init__(self, factors: Sequence[Factor], anchor: ParameterValues) -> None:
        self._floating = [factor for factor in factors if factor.free]
        self._fixed = [factor for factor in factors if not factor.free]
        self._factors, self._anchor = factors, anchor
        self.free = frozenset().union(*(factor.free for factor in factors))

    def _constant(self, columns: Columns) -> Array:
        return _product(self._fixed, columns, self._anchor)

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

    def marks(self, point: ParameterValues) -> list[Breakpoint]:
        return [mark for factor in self._factors for mark in factor.marks(point)]

    def probe(self, columns: Columns, point: ParameterValues) -> Array:
        rows = [factor.probe(columns, point) for factor in self._factors]
        return reduce(lambda a, b: (a[:, None] * b).reshape(-1, a.shape[1]), rows)

    def support(self, point: ParameterValues) -> Support:
        # The hull, not the overlap: a product of two tails peaks between them.
        return _hull([factor.support(point) for factor in self._factors], finite=True)

    def exact_integral(self, domain: Domain) -> Integral | None:
        return self._factors[0].exact_integral(domain) if len(self._factors) == 1 else None

    def integral(self, rule: Rule) -> Integral:
        if len(self._floating) > 1:
            return super().integral(rule)
        weights = rule.weights
        if self._fixed:
            weights = rule.each(lambda some: some.weights * self._constant(some.columns))
        if self._floating:
            return self._floating[0].integral(Rule(rule.columns, weights))
        value = weights.sum()
        return lambda point: Expansion.of(value, point.size)


def _product(factors: Sequence[Factor], columns: Columns, point: ParameterValues) -> Array:
    values = np.ones(length(columns))
    for block in blocks(len(values)):
        for factor in factors:
            values[block] *= factor.values(take(columns, block), point)
    return values


def _hull(supports: Sequence[Support], finite: bool = False) -> Support:
    hull = {}
    for name in {name for support in supports for name in support}:
        ends = np.array([support[name] for support in supports if name in support]).T
        lows, highs = (e[np.isfinite(e)] if finite and np.isfinite(e).any() else e for e in ends)
        hull[name] = (lows.min(), highs.max())
    return hull


def refuse_moving_edges(factors: Sequence[Factor]) -> None:
    """Where an integral is a sum over fixed points, its derivatives would miss the edge."""
    for factor in factors:
        if factor.moving_edge:
            raise InputError(
                "a floating value moves a step, a kink or an end point of the shape. That can be "
                "fitted only for an 'argus' of one column that stands alone, in an unbinned fit. "
                "Fix the value, or make the edge smooth.",
                factor.moving_edge,
            )


class NormalisedPdf:
    """Normalised in closed form, by quadrature, or on an `accepted` sample.

    In the last case the efficiency itself is left out of the density: it is the same for every
    component, and no parameter changes it.
    """

    def __init__(
        self,
        factors: Sequence[Factor],
        domain: Domain,
        anchors: Sequence[ParameterValues],
        place: Place,
        accepted: Rule | None = None,
    ) -> None:
        self.factors, self.domain, self.place, self.accepted = factors, domain, place, accepted
        self._joint, self._anchors = _Joint(factors, anchors[0]), anchors
        self.free, self.anchor = self._joint.free, anchors[0]
        self.moving_junctions = any(factor.moving_junctions for factor in factors)
        self._windows: dict[Domain, Integral] = {}
        #: Leaves in other regions whose integrals set this one's share of a sum.
        self.elsewhere: list[NormalisedPdf] = []
        self._exact = accepted is None and self._joint.exact_integral(domain) is not None
        with at(*place):
            self._integral = self._integral_over(domain)
            size = self._integral(anchors[0]).value
            if not 0 < size < np.inf:
                if self._exact:
                    self._grid_over(domain)  # names a missing range, if that is the cause
                raise InputError(
                    f"the model's integral over the region is {size:g} at the starting values. "
                    "Check those, and that they are in the units of the columns."
                )

    @property
    def observables(self) -> tuple[str, ...]:
        return self.domain.names

    def leaves(self) -> list[NormalisedPdf]:
        return [self]

    def _grid_over(self, domain: Domain) -> Grid:
        joint, anchors = self._joint, self._anchors if self._joint.free else self._anchors[:1]
        return domain.grid(
            [mark for point in anchors for mark in (*joint.marks(point), *self.junctions(point))],
            lambda columns: np.vstack([joint.probe(columns, point) for point in anchors]),
            _hull([joint.support(point) for point in anchors]),
        )

    @cached_property
    def _grid(self) -> Grid:
        return self._grid_over(self.domain)

    def _integral_over(self, domain: Domain) -> Integral:
        if self.accepted is not None:
            rule = self.accepted.where(self.accepted.each(lambda some: domain.inside(some.columns)))
            whole = self.accepted.weights.sum()
            rule = Rule(rule.columns, rule.each(lambda some: some.weights / whole))
        elif exact := self._joint.exact_integral(domain):
            return exact
        else:
            grid = self._grid if domain is self.domain else self._grid_over(domain)
            rule = grid.rule()
        refuse_moving_edges(self.factors)
        if not len(rule.weights):
            raise InputError("the ranges and cuts leave nothing to integrate.")
        fixed = self._joint.integral(rule)
        if self.accepted is not None or not (
            isinstance(domain, Interval) and self.moving_junctions
        ):
            return fixed

        def following(point: ParameterValues) -> Expansion:
            marks = self.junctions(point)
            return (self._joint.integral(grid.rule(more=marks)) if marks else fixed)(point)

        return following

    def prepare(self, columns: Columns, into: Prepared | None = None) -> Prepared:
        found = {} if into is None else into
        if self not in found:
            found[self] = self._joint.prepare(columns)
        return found

    def scale(self, point: ParameterValues) -> Expansion:
        """One over the integral."""
        return point.cached((self, "scale"), lambda: self._integral(point).reciprocal())

    def inflate(self, point: ParameterValues, factor: float) -> None:
        """At this point, which must be fresh, take the integral as larger by that factor."""
        point.cached(
            (self, "scale"),
            lambda: (self._integral(point) * Expansion.of(factor, point.size)).reciprocal(),
        )

    def combined(self, of_leaf: Callable[[NormalisedPdf], Array], point: ParameterValues) -> Array:
        return of_leaf(self)

    def at(self, point: ParameterValues) -> Evaluated:
        def evaluated() -> Evaluated:
            function, scale = self._joint.at(point), self.scale(point)
            return shared(lambda prepared: Scaled(function(prepared[self]), scale))

        return point.cached(self, evaluated)

    def formula(self, columns: Mapping[str, Numeric], point: ParameterValues) -> Numeric:
        """Normalised in its domain, but defined beyond it too."""
        values = [factor.formula(columns, point) for factor in self.factors]
        return reduce(mul, values, self.scale(point).jet())

    def marks(self, point: ParameterValues) -> list[Breakpoint]:
        return self._joint.marks(point)

    def junctions(self, point: ParameterValues) -> list[Breakpoint]:
        """Those that floating values move."""
        moving = [factor for factor in self.factors if factor.moving_junctions]
        return point.cached(
            (self, "junctions"), lambda: [mark for f in moving for mark in f.junctions(point)]
        )

    def negative(self, point: ParameterValues) -> list[str]:
        """The names of the factors that fall below zero somewhere in the domain."""
        signed = [factor for factor in self.factors if factor.signed]
        columns = self._grid.rule().columns if signed else {}
        return [str(f.signed) for f in signed if (f.values(columns, point) < 0).any()]

    def values(self, columns: Columns, point: ParameterValues) -> Array:
        """Unnormalised."""
        return self._joint.values(columns, point)

    def density(self, columns: Columns, point: ParameterValues) -> Array:
        return self.values(columns, point) * self.scale(point).value

    def share(self, point: ParameterValues, conditions: Sequence[Node]) -> Expansion:
        """The part of the density that meets the conditions."""
        window = self.domain.narrowed(conditions)
        if window == self.domain:
            return Expansion.of(1.0, point.size)
        if window not in self._windows:
            self._windows[window] = self._integral_over(window)
        return self._windows[window](point) * self.scale(point)

    def error(self, point: ParameterValues) -> float:
        """The relative error of the integral, or of a table inside, whichever is larger."""
        others = [leaf.error(point) for leaf in self.elsewhere]
        tables = max([factor.error(point) for factor in self.factors] + others)
        if self._exact or self.accepted is not None:
            return tables
        # The point's own marks are added in case a peak has moved away from the panels.
        junctions = self.junctions(point)
        rule = self._grid.rule(_FINER_ORDER, [*self._joint.marks(point), *junctions])
        if not all(np.isfinite(self.domain.extent(n)).all() for n in self._axes()):
            rule = self.anchored(point)._grid.rule(_FINER_ORDER)
        values = self.values(rule.columns, point)
        errors = [tables, abs(self._integral(point).value / (rule.weights @ values) - 1)]
        if junctions and not isinstance(self.domain, Interval):
            before = [mark for anchor in self._anchors for mark in self.junctions(anchor)]
            errors.append(misplacement(junctions, before, rule, values))
        return max(errors)

    def _axes(self) -> list[Node]:
        return [Node("name", leaf=name) for name in self.observables]

    def without(self, factor: Factor) -> NormalisedPdf:
        """With a constant in that factor's place."""
        others = [each for each in self.factors if each is not factor] or [_One()]
        return NormalisedPdf(others, self.domain, self._anchors, self.place, self.accepted)

    def anchored(self, point: ParameterValues) -> NormalisedPdf:
        """The same, with panels that suit this point."""
        if not self._joint.free or any(point is anchor for anchor in self._anchors):
            return self
        return NormalisedPdf(self.factors, self.domain, [point], self.place, self.accepted)

    def effective_size(self, point: ParameterValues) -> float:
        """Of the accepted sample, once it is weighted by this density."""
        assert self.accepted is not None
        count = len(self.accepted.weights)
        some = self.accepted.thinned(_SUBSAMPLE)
        weights = some.weights * self.values(some.columns, point)
        return weights.sum() ** 2 / (weights @ weights) * count / len(weights)

    def nodes(self, point: ParameterValues, marks: Sequence[Breakpoint]) -> Rule:
        """Points that fill histograms with these edges."""
        if self.accepted is not None:
            return self.accepted
        leaf = self.anchored(point) if self._exact else self
        return leaf._grid.rule(4 if len(self.observables) > 1 else 8, marks)

    def clouds(
        self,
        point: ParameterValues,
        observable: str,
        marks: Sequence[Breakpoint],
        conditions: Sequence[Node],
    ) -> list[WeightedPoints]:
        """Of the part that meets the conditions. `marks` are the bin edges of the histograms that
        will be filled from it."""
        window = self.domain.narrowed(conditions)
        rule = self.nodes(point, [*marks, *window.boundaries])
        rule = rule if self.accepted is None else rule.thinned(_DRAWN)
        values = self.values(rule.columns, point)
        weights = rule.weights * values / (rule.weights @ values) * window.inside(rule.columns)
        parts: dict[str, list[Array]] = {}
        for block in blocks(len(weights)):
            columns = take(rule.columns, block)
            for factor in self.factors:
                if pieces := factor.parts(columns, point):
                    own = values[block] if len(self.factors) == 1 else factor.values(columns, point)
                    scale = weights[block] / np.maximum(own, 1e-300)
                    for name, piece in pieces.items():
                        parts.setdefault(name, []).append(piece * scale)
        whole = {name: np.concatenate(pieces) for name, pieces in parts.items()}
        return [WeightedPoints(rule.columns, weights, whole, self.accepted is not None)]

    def generate(
        self,
        point: ParameterValues,
        count: int,
        rng: np.random.Generator,
        advance: Callable[[int], None],
    ) -> dict[str, Array]:
        def envelope() -> Envelope:
            return Envelope(
                lambda c: self.values(c, point), self.domain, self.anchored(point)._grid
            )

        with at(*self.place):
            if self.accepted is None:
                return point.cached((self, "envelope"), envelope).draw(count, rng, advance)
            columns, weights = self.accepted
            odds = point.cached((self, "odds"), lambda: weights * self.values(columns, point))
            if (odds < 0).any():
                raise InputError("events cannot be drawn from a sample with negative weights.")
        advance(count)
        return take(self.accepted.columns, rng.choice(len(odds), count, p=odds / odds.sum()))
