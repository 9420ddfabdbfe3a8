"""The four functions of a decay time as they are measured, and their integrals.

They are exp(−Γ|t|) times cosh(ΔΓ t/2), sinh(ΔΓ t/2), cos(Δm t) and sin(Δm t), each convolved with
the resolution.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from operator import add
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev

from zemach.autodiff.combinations import dot
from zemach.autodiff.jets import linear, product, stacked, value_of
from zemach.core.arrays import Array, Columns, Numeric, length
from zemach.core.errors import InputError, Place, at
from zemach.expressions.parsing import Node
from zemach.parameters.space import ParameterValues, Quantity
from zemach.pdfs.base import Placement
from zemach.pdfs.factors.base import Factor
from zemach.pdfs.factors.derived import FactorProduct, UnitFactor, refuse_moving_edges
from zemach.pdfs.flavour.acceptance import CubicPieces
from zemach.pdfs.flavour.functions import RateFunctions
from zemach.pdfs.flavour.resolution import TimeResolution
from zemach.pdfs.normalised import NormalisedPdf, WeightedPoints
from zemach.phasespace.base import positions
from zemach.phasespace.breakpoints import Breakpoint
from zemach.phasespace.interval import Interval
from zemach.phasespace.quadrature import edges_within
from zemach.physics import decay_time

#: The numbers of terms that a series in the error may have, and the share at which it ends.
_TERMS, _LAST_TERM = (6, 9, 12, 15, 18, 22, 27, 34, 48, 64), 1e-9
#: A series reaches this factor beyond the errors of the data, so that it also suits most toys.
_MARGIN = 1.25
#: The number of corners of the polygon around the circle of cos and sin.
_TURNS = 16


@dataclass(frozen=True)
class TimeEvolution:
    """How a decay depends on time. A value that is None is zero, and rates are in 1/ps."""

    column: str
    #: Γ, which a prompt component does not have.
    width: Quantity | None
    delta_m: Quantity | None
    delta_gamma: Quantity | None
    two_sided: bool
    resolution: TimeResolution | None

    @property
    def error(self) -> str | None:
        """The column with the error of each event's time, if there is one."""
        return self.resolution.error if self.resolution else None

    @property
    def free(self) -> frozenset[int]:
        """The indices of the free parameters that change its functions."""
        parts = (self.width, self.delta_m, self.delta_gamma, self.resolution)
        return frozenset().union(*(each.free for each in parts if each))

    def four(
        self, point: ParameterValues, one: Callable[..., Sequence[Numeric]], skipped: int = 0
    ) -> list[Numeric]:
        """Return the four functions, given `one(side, Γ, Δm)` for a decay in side · t.

        That returns the parts with cos and sin, and its Δm may be None. If two functions are
        `skipped`, only the last two are returned.
        """
        assert self.width is not None
        width = point[self.width]
        half = point[self.delta_gamma] / 2 if self.delta_gamma else 0.0
        if not abs(value_of(half)) < value_of(width):  # The slower state would not decay.
            width = width * np.nan

        def hyperbolic(side: int) -> Sequence[Numeric]:
            if not self.delta_gamma:
                return one(side, width, None)
            (slow, _), (fast, _) = one(side, width - half, None), one(side, width + half, None)
            return [(slow + fast) * 0.5, (slow - fast) * (side / 2)]

        def all_of(side: int) -> list[Numeric]:
            first = [] if skipped else hyperbolic(side)
            if first and not (self.delta_m or self.delta_gamma):
                return [*first, *first]
            cos, sin = one(side, width, point[self.delta_m] if self.delta_m else None)
            return [*first, cos, sin if side > 0 else -sin]

        return list(map(add, all_of(1), all_of(-1))) if self.two_sided else all_of(1)


class _Accuracy(UnitFactor):
    """A constant factor, through which a fit learns the error of other approximations."""

    def __init__(self, error: Callable[[ParameterValues], float]) -> None:
        self._error = error

    def error(self, point: ParameterValues) -> float:
        return self._error(point)


class TimeFunctions(RateFunctions):
    """The functions of a `TimeEvolution` in a range, with an acceptance.

    The integrals are Chebyshev series in the logarithm of the error. A series has the lowest and
    the highest error that it covers as its key. `errors` are those that the fit expects.
    """

    def __init__(
        self,
        evolution: TimeEvolution,
        factors: Sequence[Factor],
        placement: Placement,
        errors: Array | None,
        place: Place,
    ) -> None:
        assert isinstance(placement.domain, Interval)
        self._evolution, self._line, self._place = evolution, placement.domain, place
        self._points = points = placement.reference_points
        self.observables, self.given = (
            (evolution.column,),
            frozenset({evolution.error or ""} - {""}),
        )
        self.free, self._nodes = evolution.free, dict[Hashable, Array]()
        if errors is not None:
            margin = _MARGIN if np.ptp(errors) else 1
            self.usual = errors.min() / margin, errors.max() * margin
        with at(*place):
            refuse_moving_edges(factors)
            self._pieces = CubicPieces.of(factors, self._line, points)
        self.acceptance = FactorProduct(factors, points[0]) if factors else None
        self.pdfs = [NormalisedPdf([*factors, _Accuracy(self._error)], self._line, points, place)]
        turns = np.exp(2j * np.pi * np.arange(_TURNS) / _TURNS) / np.cos(np.pi / _TURNS)
        hyperbolic = [(1, 0), (0.5, 0.5), (0.5, -0.5)] if evolution.delta_gamma else [(1, 0)]
        self.corners = np.array([[*pair, z.real, z.imag] for pair in hyperbolic for z in turns])

    def _summed(
        self, errors: Array | float, point: ParameterValues, each: Callable[..., list[Numeric]]
    ) -> list[Numeric]:
        """Return the sum of `each(mean, sigma)` over the Gaussians, times their fractions."""
        assert self._evolution.resolution is not None
        gaussians = list(self._evolution.resolution.at(errors, point))
        rows = [each(g.mean, g.sigma) for g in gaussians]
        if len(rows) == 1:
            return rows[0]
        return [dot([g.fraction for g in gaussians], row) for row in zip(*rows, strict=True)]

    def prepare(self, events: Columns, start: ParameterValues) -> list[Numeric]:
        only_mass = not replace(self._evolution, delta_m=None).free
        return self.values(events, start)[: 2 if self.free else 4] if only_mass else []

    def values(
        self, events: Columns, point: ParameterValues, known: Sequence[Numeric] = ()
    ) -> list[Numeric]:
        evolution, skipped = self._evolution, len(known)
        t, errors = events[evolution.column], events[evolution.error] if evolution.error else 0.0

        def exact(side: int, width: Numeric, delta_m: Numeric) -> Sequence[Numeric]:
            return decay_time.unsmeared(side * t, width, delta_m, t >= 0 if side > 0 else t < 0)

        def smeared(mean: Numeric, sigma: Numeric) -> list[Numeric]:
            if evolution.width is None:
                return [decay_time.gaussian(t - mean, sigma), 0.0] * 2
            u = {1: t - mean, -1: mean - t}
            return evolution.four(
                point, lambda s, a, b: decay_time.smeared(u[s], a, b, sigma), skipped
            )

        if evolution.resolution is None:
            return [*known, *evolution.four(point, exact, skipped)]
        return [*known, *self._summed(errors, point, smeared)]

    def _moments(
        self, edges: Array, starts: Array, count: int, errors: Array, point: ParameterValues
    ) -> Numeric:
        """Return the integrals of the functions times powers of t − start, between the edges.

        No interval may cross zero. The shape is (4, powers, intervals, errors).
        """
        evolution, t = self._evolution, edges[:, None] + 0 * errors
        y, shape = (t[:-1] - starts[:, None], t[1:] - starts[:, None]), (len(starts), len(errors))

        def exact(side: int, width: Numeric, delta_m: Numeric) -> Sequence[Numeric]:
            begun = side * (t[:-1] + t[1:]) > 0
            low, high = (
                decay_time.unsmeared(side * x, width, delta_m, begun) for x in (t[:-1], t[1:])
            )
            return decay_time.decay_moments((low, high), width, delta_m, side, y, [0] * count)

        def smeared(mean: Numeric, sigma: Numeric) -> list[Numeric]:
            u = t + mean * -np.ones(t.shape)
            moments = decay_time.gaussian_moments(u, sigma, y, count)
            if evolution.width is None:
                return [stacked(moments, shape), 0.0] * 2

            def one(side: int, width: Numeric, delta_m: Numeric) -> Sequence[Numeric]:
                real, imag = map(
                    decay_time.at_ends, decay_time.smeared(side * u, width, delta_m, sigma)
                )
                ends = (real[0], imag[0]), (real[1], imag[1])
                return decay_time.decay_moments(ends, width, delta_m, side, y, moments)

            return evolution.four(point, one)

        if evolution.resolution is None:
            return stacked(evolution.four(point, exact), (count, *shape))
        return stacked(self._summed(errors, point, smeared), (count, *shape))

    def _in_intervals(
        self,
        pieces: CubicPieces,
        errors: Array,
        point: ParameterValues,
        window: Interval,
        *more: Any,
    ) -> tuple[Array, Numeric]:
        """Return the middles of some intervals, and the integrals as (4, intervals, errors).

        Those outside the window are zero.
        """
        ends = (pieces.edges, np.ravel(window.intervals), np.zeros(1), *more)
        edges = edges_within(pieces.edges[0], pieces.edges[-1], *ends)
        middles = (edges[1:] + edges[:-1]) / 2
        own, kept = (
            np.searchsorted(pieces.edges[1:-1], middles),
            window.inside({window.name: middles}),
        )
        factors = linear(lambda d: d[:, own] * kept, pieces.coefficients(point))
        moments = self._moments(edges, pieces.edges[own], pieces.powers, errors, point)
        return middles, product(factors, moments, partial(np.einsum, "ni,jnie->jie"))

    def _series_of(
        self, pieces: CubicPieces, errors: Array, point: ParameterValues, window: Interval
    ) -> Numeric:
        """Return the integrals over the window as (4, terms), from those at the nodes `errors`."""
        transform, found = (
            _to_series(len(errors)),
            self._in_intervals(pieces, errors, point, window),
        )
        return linear(lambda d: d.sum(axis=1) @ transform, found[1])

    def _last_term(self, errors: Array, point: ParameterValues) -> float:
        """Return the size of the last terms of the series, relative to the integral of cosh."""
        series = self._series_of(self._pieces, errors, point, self._line)
        return float(np.abs(series[:, -2:]).max() / abs(series[0, 0])) if len(errors) > 1 else 0.0

    def _errors_at_nodes(self, key: Any) -> Array:
        """Return the errors at the nodes of a series that is accurate at the reference points."""
        if key is None or key[0] == key[1]:
            return np.array([key[0] if key else 0.0])
        if key not in self._nodes:
            for count in _TERMS:
                nodes = key[0] * (key[1] / key[0]) ** ((1 + chebyshev.chebpts1(count)) / 2)
                if not max(self._last_term(nodes, p) for p in self._points) > _LAST_TERM:
                    break
            self._nodes[key] = nodes  # Other threads must see only the final ones.
        return self._nodes[key]

    def series(self, events: Columns) -> tuple[Hashable, Array | None]:
        if (name := self._evolution.error) is None or self.usual is None:
            return None, None
        errors, (low, high) = events[name], self.usual
        if not (errors > 0).all():
            raise InputError(f"the time error '{name}' must be above zero.", self._place)
        if errors.min(initial=low) < low or errors.max(initial=high) > high:
            # Powers of two let most blocks of such events share a series.
            low = 2 ** np.floor(np.log2(min(low, errors.min())))
            high = 2 ** np.ceil(np.log2(max(high, errors.max())))
        if low == high:
            return (low, high), None
        x = 2 * np.log(errors / low) / np.log(high / low) - 1
        count = len(self._errors_at_nodes((low, high)))
        return (low, high), np.ascontiguousarray(chebyshev.chebvander(x, count - 1).T)

    def integrals(
        self, point: ParameterValues, key: Hashable, conditions: Sequence[Node]
    ) -> Numeric:
        window, errors = self._line.narrowed(conditions), self._errors_at_nodes(key)
        compute = partial(self._series_of, self._pieces, errors, point, window)
        return point.cached((self, key, window), compute)

    def _error(self, point: ParameterValues) -> float:
        """Return the relative error of the series, or of the cubic pieces if that is larger."""
        errors = self._errors_at_nodes(self.usual)
        usual, finer = (
            self._series_of(pieces, errors, point, self._line)[0][0]
            for pieces in (self._pieces, self._pieces.halved())
        )
        return max(self._last_term(errors, point), abs(usual / finer - 1))

    def weighted_points(
        self,
        weights: Array,
        point: ParameterValues,
        key: Hashable,
        breakpoints: Sequence[Breakpoint],
        conditions: Sequence[Node],
    ) -> list[WeightedPoints]:
        line, errors = self._line.narrowed(conditions), self._errors_at_nodes(key)
        edges = positions(breakpoints, line.name, np.linspace(*self._line.span, 2001))
        middles, found = self._in_intervals(self._pieces, errors, point, line, edges)
        at_nodes = weights @ _to_series(len(errors)).T
        sums = np.einsum("jie,je->i", found, at_nodes)
        return [WeightedPoints({line.name: middles}, sums, {}, False)]

    def proposed(
        self, events: Columns, point: ParameterValues, rng: np.random.Generator
    ) -> tuple[dict[str, Array], list[Numeric], Array]:
        """Draw a true time from the slower of the two exponentials, and then smear it."""
        evolution, t = self._evolution, np.zeros(length(events))
        functions: list[Numeric] = [1.0, 0.0, 1.0, 0.0]
        if evolution.width is not None:
            half = abs(point[evolution.delta_gamma]) / 2 if evolution.delta_gamma else 0.0
            slower = point[evolution.width] - half
            t = rng.exponential(1 / slower, len(t))
            t = t * rng.choice([-1.0, 1.0], len(t)) if evolution.two_sided else t
            functions = evolution.four(
                point, lambda s, a, b: decay_time.unsmeared(s * t, a - slower, b, s * t > 0)
            )
        if evolution.resolution is not None:
            errors = events[evolution.error] if evolution.error else np.zeros(len(t))
            t = t + evolution.resolution.drawn(errors, point, rng)
        kept = self._line.inside({evolution.column: t}).astype(float)
        if self.acceptance is not None:
            highest = point.cached((self, "highest"), partial(self._pieces.highest, point))
            kept[kept > 0] = self._pieces.values(t[kept > 0], point) / highest
        return {evolution.column: t}, functions, kept


@cache
def _to_series(count: int) -> Array:
    """Return the matrix that turns values at the Chebyshev nodes into the terms of their series."""
    matrix = chebyshev.chebvander(chebyshev.chebpts1(count), count - 1) * (2 / count)
    matrix[:, 0] /= 2
    return matrix
