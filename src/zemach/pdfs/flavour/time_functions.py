"""The four functions of a decay time as they are measured, and their integrals.

They are exp(−Γ|t|) times cosh(ΔΓ t/2), sinh(ΔΓ t/2), cos(Δm t) and sin(Δm t), each convolved with
the resolution.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev

from zemach.autodiff.combinations import dot, is_zero
from zemach.autodiff.jets import linear, value_of
from zemach.core.arrays import Array, Columns, Numeric, length
from zemach.core.errors import InputError, Place, at
from zemach.expressions.parsing import Node
from zemach.parameters.space import ParameterValues, Quantity
from zemach.pdfs.base import Factor, Placement
from zemach.pdfs.factors import FactorProduct, UnitFactor, refuse_moving_edges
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
_TERMS, _LAST_TERM = (8, 12, 16, 24, 32, 48, 64), 1e-9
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

    def four(self, point: ParameterValues, one: Callable[[int, Numeric], Numeric]) -> list[Numeric]:
        """Return the four functions, given `one(side, z)` for the decay exp(−z · side · t)."""
        assert self.width is not None
        width = point[self.width]
        half = point[self.delta_gamma] / 2 if self.delta_gamma else 0.0
        if not abs(value_of(half)) < value_of(width):  # The slower state would not decay.
            width = width * np.nan
        sides, rows = (1, -1) if self.two_sided else (1,), []
        for side in sides:
            even, odd = one(side, width - half), 0.0
            if self.delta_gamma:
                fast = one(side, width + half)
                even, odd = (even + fast) * 0.5, (even - fast) * (side / 2)
            if self.delta_m:
                wave = one(side, width - 1j * point[self.delta_m])
                cos, sin = linear(np.real, wave), linear(np.imag, wave)
            else:
                cos, sin = one(side, width) if self.delta_gamma else even, 0.0
            rows.append([even, odd, cos, sin if side > 0 else -sin])
        return [sum(each[1:], each[0]) for each in zip(*rows, strict=True)]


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
        self._usual = None if errors is None else (errors.min(), errors.max())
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

    def values(self, events: Columns, point: ParameterValues) -> list[Numeric]:
        evolution = self._evolution
        t, errors = events[evolution.column], events[evolution.error] if evolution.error else 0.0
        if evolution.resolution is None:
            begun = {1: t >= 0, -1: t < 0}
            return evolution.four(point, lambda s, z: decay_time.unsmeared(s * t, z, begun[s]))

        def smeared(mean: Numeric, sigma: Numeric) -> list[Numeric]:
            if evolution.width is None:
                return [decay_time.gaussian(t - mean, sigma), 0.0] * 2
            u = t - mean
            return evolution.four(point, lambda s, z: decay_time.smeared(s * u, z, sigma))

        return self._summed(errors, point, smeared)

    def _over_pieces(
        self, pieces: CubicPieces, edges: Array, errors: Array, point: ParameterValues, kept: Any
    ) -> list[Numeric]:
        """Return the integrals between the edges at these errors, as (intervals, errors).

        No interval may cross zero or an edge of the pieces. `kept` is a factor for each.
        """
        evolution, middles = self._evolution, (edges[1:] + edges[:-1]) / 2
        own = np.searchsorted(pieces.edges[1:-1], middles)
        powers = [each * kept for each in pieces.coefficients(point, own)]
        t, starts = edges[:, None] + 0 * errors, pieces.edges[own, None]
        y = t[:-1] - starts, t[1:] - starts

        def exact(side: int, z: Numeric) -> Numeric:
            begun = side * middles[:, None] > 0
            low, high = (decay_time.unsmeared(side * end, z, begun) for end in (t[:-1], t[1:]))
            return dot(powers, decay_time.decay_moments((low, high), z, side, y, [0] * len(powers)))

        def smeared(mean: Numeric, sigma: Numeric) -> list[Numeric]:
            u = t + mean * -np.ones(t.shape)
            moments = decay_time.gaussian_moments(u, sigma, y, len(powers))
            if evolution.width is None:
                return [dot(powers, moments), 0.0] * 2

            def one(side: int, z: Numeric) -> Numeric:
                ends = decay_time.at_ends(decay_time.smeared(side * u, z, sigma))
                return dot(powers, decay_time.decay_moments(ends, z, side, y, moments))

            return evolution.four(point, one)

        if evolution.resolution is None:
            return evolution.four(point, exact)
        return self._summed(errors, point, smeared)

    def _in_intervals(
        self,
        pieces: CubicPieces,
        errors: Array,
        point: ParameterValues,
        window: Interval,
        *more: Any,
    ) -> tuple[Array, list[Numeric]]:
        """Return the middles of some intervals, and the integrals over those in the window."""
        low, high = pieces.edges[[0, -1]]
        edges = edges_within(
            low, high, pieces.edges, np.ravel(window.intervals), np.zeros(1), *more
        )
        middles = (edges[1:] + edges[:-1]) / 2
        kept = window.inside({window.name: middles})[:, None].astype(float)
        return middles, self._over_pieces(pieces, edges, errors, point, kept)

    def _series_of(
        self, pieces: CubicPieces, errors: Array, point: ParameterValues, window: Interval
    ) -> list[Numeric]:
        """Return the integrals over the window as series, from those at the nodes `errors`."""
        transform = _to_series(len(errors))
        return [
            each if is_zero(each) else linear(lambda d: d.sum(axis=0) @ transform, each)
            for each in self._in_intervals(pieces, errors, point, window)[1]
        ]

    def _last_term(self, errors: Array, point: ParameterValues) -> float:
        """Return the size of the last terms of the series, relative to the integral of cosh."""
        series = self._series_of(self._pieces, errors, point, self._line)
        last = [np.abs(each[-2:]).max() for each in series if not is_zero(each)]
        return float(max(last) / abs(series[0][0])) if len(errors) > 1 else 0.0

    def _errors_at_nodes(self, key: Any) -> Array:
        """Return the errors at the nodes of a series that is accurate at the reference points."""
        if key is None or key[0] == key[1]:
            return np.array([key[0] if key else 0.0])
        for count in _TERMS if key not in self._nodes else ():
            self._nodes[key] = key[0] * (key[1] / key[0]) ** ((1 + chebyshev.chebpts1(count)) / 2)
            if not max(self._last_term(self._nodes[key], p) for p in self._points) > _LAST_TERM:
                break
        return self._nodes[key]

    def series(self, events: Columns) -> tuple[Hashable, Array | None]:
        if (name := self._evolution.error) is None or self._usual is None:
            return None, None
        errors, (low, high) = events[name], self._usual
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
    ) -> list[Numeric]:
        window, errors = self._line.narrowed(conditions), self._errors_at_nodes(key)
        compute = partial(self._series_of, self._pieces, errors, point, window)
        return point.cached((self, key, window), compute)

    def _error(self, point: ParameterValues) -> float:
        """Return the relative error of the series, or of the cubic pieces if that is larger."""
        errors = self._errors_at_nodes(self._usual)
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
        return [
            WeightedPoints({line.name: middles}, dot(found, list(at_nodes)).sum(axis=1), {}, False)
        ]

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
                point, lambda s, z: decay_time.unsmeared(s * t, z - slower, s * t > 0)
            )
        if evolution.resolution is not None:
            errors = events[evolution.error] if evolution.error else np.zeros(len(t))
            t = t + evolution.resolution.drawn(errors, point, rng)
        kept = self._line.inside({evolution.column: t}).astype(float)
        if self.acceptance is not None:
            highest = point.cached((self, "highest"), partial(self._pieces.highest, point))
            kept[kept > 0] = self._pieces.values(t[kept > 0], point) / highest
        return {evolution.column: t}, functions, kept


def _to_series(count: int) -> Array:
    """Return the matrix that turns values at the Chebyshev nodes into the terms of their series."""
    matrix = chebyshev.chebvander(chebyshev.chebpts1(count), count - 1) * (2 / count)
    matrix[:, 0] /= 2
    return matrix
