"""Smooth shapes of one variable, as backgrounds have."""

import math
from operator import mul
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field

from zemach.autodiff.jets import branch, exprel, linear, value_of, where
from zemach.core.arrays import Array, Numeric
from zemach.core.errors import InputError
from zemach.parameters.formula_keys import Values
from zemach.parameters.specs import Adjustable, Bounds, Setting
from zemach.parameters.unknown import require_increasing
from zemach.parameters.values import Floating, Value, read_value
from zemach.pdfs.shapes.base import CurveSpec
from zemach.phasespace.quadrature import edges_within, gauss
from zemach.physics.angular import solid_legendre
from zemach.physics.splines import b_splines, natural_weights


class Uniform(CurveSpec):
    """A constant density."""

    type: Literal["uniform"]

    def density(self, x: Numeric, p: Values) -> Numeric:
        return np.ones(np.shape(value_of(x)))

    def integral(self, low: float, high: float, p: Values) -> Numeric:
        return high - low


class Exponential(CurveSpec):
    """The exponential exp(slope x)."""

    type: Literal["exponential"]
    slope: Adjustable
    """The slope, in the inverse of the unit of x. It is negative for a falling shape."""

    def density(self, x: Numeric, p: Values) -> Numeric:
        return np.exp(p.slope * (x - self._top(p)))

    def integral(self, low: float, high: float, p: Values) -> Numeric:
        if np.isinf(high - low):
            near = high if p.slope > 0 else low
            if np.isinf(near) or p.slope == 0:
                return np.inf
            return np.exp(p.slope * (near - self._top(p))) / abs(p.slope)
        near = branch(p.slope > 0, lambda: high, low)
        height = np.exp(p.slope * (near - self._top(p)))
        return height * (high - low) * exprel(p.slope * (low + high - 2 * near))

    def features(self, p: Values) -> Array:
        return self._top(p) - np.array([2, 5, 10, 20, 40]) / p.slope if p.slope else np.empty(0)

    def support(self, p: Values) -> tuple[float, float]:
        if p.slope == 0:
            return p.span
        top = p.span[int(p.slope > 0)]
        end = top - 40 / p.slope
        return min(top, end), max(top, end)

    @staticmethod
    def _top(p: Values) -> Numeric:
        """Return the end of the range where the shape is highest, or 0 if that is infinite.

        With x measured from that end, the exponential cannot overflow.
        """
        low, high = (end if math.isfinite(end) else 0.0 for end in p.span)
        return branch(p.slope > 0, lambda: high, low)


_STEPS = np.concatenate([[0], 3.0 ** np.arange(-24, 0) / 8, np.arange(1, 9) / 8])
#: A rule on [0, 1] that crowds towards 0, where a power is not smooth.
_GRADED = gauss(_STEPS[:-1], _STEPS[1:], 10)


class Argus(CurveSpec):
    """The ARGUS shape x t^power exp(slope t), with t = 1 − (x / endpoint)²."""

    type: Literal["argus"]
    endpoint: Adjustable
    """The end point, in the unit of x. The shape is 0 above it."""
    slope: Adjustable
    """The factor of t in the exponent. It has no unit, and is usually negative."""
    power: Adjustable = read_value(0.5)
    """The power of t. It must be above zero."""

    positive: ClassVar = ("endpoint", "power")
    edged: ClassVar = True
    edge_key: ClassVar = "endpoint"

    def density(self, x: Numeric, p: Values) -> Numeric:
        inside = (x < p.endpoint) & (x > 0)
        t = where(inside, 1 - (x / p.endpoint) ** 2, 1e-3)
        return where(inside, x * np.exp(p.power * np.log(t) + p.slope * t), 0.0)

    def integral(self, low: float, high: float, p: Values) -> Numeric:
        """Integrate in t, by a rule that moves with the end point and so is smooth in it."""
        each_event = any(np.ndim(value_of(each)) for each in (p.endpoint, p.slope, p.power))

        def area() -> Numeric:
            start = branch(high < p.endpoint, lambda: 1 - (high / p.endpoint) ** 2, 0.0)
            stretch = 1 - (max(low, 0) / p.endpoint) ** 2 - start
            t = start + stretch * (_GRADED[0][:, None] if each_event else _GRADED[0])
            summed = linear(_GRADED[1].__matmul__, np.exp(p.power * np.log(t) + p.slope * t))
            return 0.5 * p.endpoint * p.endpoint * stretch * summed

        return branch(low < p.endpoint, area, 0.0) if high > 0 else 0.0

    def features(self, p: Values) -> Array:
        reach = p.endpoint - max(p.span[0], 0)
        return p.endpoint - reach * np.append(4.0 ** -np.arange(1, 8), 0)

    def support(self, p: Values) -> tuple[float, float]:
        return 0.0, p.endpoint


class DStarThreshold(CurveSpec):
    """The background in the mass difference of D* and D, which rises from a threshold.

    It is (1 − exp(−(x − threshold) / scale)) u^power + slope (u − 1), with u = x / threshold.
    """

    type: Literal["dstar_threshold"]
    threshold: Adjustable
    """The threshold, in the unit of x. The shape is 0 below it. For the mass difference of D* and
    D, it is the mass of the pion."""
    scale: Adjustable
    """The distance over which the shape rises from the threshold, in the unit of x."""
    power: Adjustable = read_value(0.0)
    """The power of u in the first part of the formula."""
    slope: Adjustable = read_value(0.0)
    """The slope of the linear part of the formula. It has no unit."""

    positive: ClassVar = ("threshold", "scale")
    edged: ClassVar = True
    edge_key: ClassVar = "threshold"
    signed: ClassVar = True

    def density(self, x: Numeric, p: Values) -> Numeric:
        above = np.maximum(x - p.threshold, 0.0)
        ratio = above / p.threshold
        return -np.expm1(-above / p.scale) * np.exp(p.power * np.log1p(ratio)) + p.slope * ratio

    def features(self, p: Values) -> Array:
        return p.threshold + p.scale * np.array([0, 1, 3, 8, 20])


class CubicSpline(CurveSpec):
    """A cubic spline, by its `values` at the `knots` or by its `coefficients`.

    With `values` it is the natural spline, which is a straight line beyond the knots. With
    `coefficients` it is the clamped B-spline, and the knots must cover the range.
    """

    type: Literal["spline"]
    knots: Annotated[list[Setting], Field(min_length=2, max_length=50)]
    """The positions of the 2 to 50 knots, in the unit of x. They must increase."""
    values: list[Adjustable] | None = None
    """The height of the shape at each knot. Fix one of them, because the shape is normalised."""
    coefficients: list[Adjustable] | None = None
    """The factor of each B-spline, of which there are two more than knots. The first and the last
    are the heights at the ends. Fix one of them, because the shape is normalised."""

    settings: ClassVar = ("knots",)
    signed: ClassVar = True

    def check(self, p: Values) -> None:
        require_increasing(p.knots, "the knots must increase.")
        count = len(self.knots)
        if (self.values is None) == (self.coefficients is None):
            raise InputError("give either 'values' or 'coefficients'.")
        if self.values is not None:
            if len(self.values) != count:
                raise InputError(f"give a value for each of the {count} knots.")
            _refuse_free_size(self.values, "value")
        if self.coefficients is not None:
            if len(self.coefficients) != count + 2:
                raise InputError(f"{count} knots need {count + 2} coefficients.")
            _refuse_free_size(self.coefficients, "coefficient")

    def check_span(self, p: Values) -> None:
        (low, high), (first, *_, last) = p.span, p.knots
        if self.coefficients and max(first - low, high - last) > 1e-9 * (last - first):
            raise InputError(
                f"the knots run from {first:g} to {last:g}, and '{self.of.written}' from {low:g} "
                f"to {high:g}. The knots must cover the range."
            )

    def factors(self, p: Values) -> list[Numeric]:
        return p.values if self.values else p.coefficients

    def functions(self, x: Numeric, p: Values) -> list[Numeric]:
        return (natural_weights if self.values else b_splines)(p.knots, x)

    def density(self, x: Numeric, p: Values) -> Numeric:
        return sum(map(mul, self.functions(x, p), self.factors(p)))

    def integral(self, low: float, high: float, p: Values) -> Numeric:
        if np.isinf(high - low):
            return np.inf
        edges = edges_within(low, high, np.array(p.knots))
        x, w = gauss(edges[:-1], edges[1:], 2)  # This rule is exact for a cubic.
        return sum(map(mul, (float(w @ each) for each in self.functions(x, p)), self.factors(p)))

    def features(self, p: Values) -> Array:
        return np.array(p.knots)


def _refuse_free_size(values: list[Value], noun: str) -> None:
    if all(isinstance(each, Floating) and each.constraint is None for each in values):
        raise InputError(f"the shape's overall size means nothing, so fix one {noun}.")


class _Series(CurveSpec):
    """A sum of fixed polynomials, each times a coefficient."""

    coefficients: Annotated[list[Adjustable], Field(min_length=1, max_length=30)]
    """The coefficients c in the formula, starting with the lowest order. Their number sets the
    degree of the polynomial."""

    signed: ClassVar = True

    def basis(self, x: Numeric, p: Values) -> list[Numeric]:
        raise NotImplementedError

    def weights(self, p: Values) -> list[Numeric]:
        return [1.0, *p.coefficients]

    def density(self, x: Numeric, p: Values) -> Numeric:
        terms = [c * b for c, b in zip(self.weights(p), self.basis(x, p), strict=True)]
        return sum(terms[1:], terms[0])

    def integral(self, low: float, high: float, p: Values) -> Numeric:
        if np.isinf(high - low):
            return np.inf
        # A Gauss rule of this order is exact.
        x, w = gauss(np.array([low]), np.array([high]), len(p.coefficients) // 2 + 1)
        areas = [float((w * b).sum()) for b in self.basis(x, p)]
        return sum(c * area for c, area in zip(self.weights(p), areas, strict=True))


class Polynomial(_Series):
    """The polynomial 1 + c₁ (x − origin) + c₂ (x − origin)² + …"""

    type: Literal["polynomial"]
    origin: Setting = read_value(0.0)
    """The value of x about which the polynomial is expanded. Put it in the middle of the range, so
    that the coefficients are less correlated."""

    settings: ClassVar = ("origin",)

    def basis(self, x: Numeric, p: Values) -> list[Numeric]:
        return [1.0, *((x - p.origin) ** k for k in range(1, len(p.coefficients) + 1))]


class _OnRange(_Series):
    """A sum of polynomials that are defined on a given range."""

    range: Bounds
    """The range [low, high] of x on which the polynomials are defined. It is not taken from the
    fit, so that the coefficients mean the same wherever the shape is used."""

    settings: ClassVar = ("range",)

    def check(self, p: Values) -> None:
        require_increasing(p.range, "'range' must go from low to high.")


class Chebyshev(_OnRange):
    """The sum 1 + c₁ T₁(u) + c₂ T₂(u) + … of Chebyshev polynomials.

    u runs from −1 to 1 across `range`.
    """

    type: Literal["chebyshev"]

    def basis(self, x: Numeric, p: Values) -> list[Numeric]:
        low, high = p.range
        terms = [1.0, (x - (low + high) / 2) * (2 / (high - low))]
        while len(terms) <= len(p.coefficients):
            terms.append(2 * terms[1] * terms[-1] - terms[-2])
        return terms


class Legendre(_OnRange):
    """The sum 1 + c₁ P₁(u) + c₂ P₂(u) + … of Legendre polynomials.

    u runs from −1 to 1 across `range`. The mean of the sum over that range is 1.
    """

    type: Literal["legendre"]

    def basis(self, x: Numeric, p: Values) -> list[Numeric]:
        low, high = p.range
        u = (x - (low + high) / 2) * (2 / (high - low))
        return [solid_legendre(order, u, 1.0) for order in range(len(p.coefficients) + 1)]


class Bernstein(_OnRange):
    """The sum Σ cₖ C(n, k) uᵏ (1 − u)ⁿ⁻ᵏ of Bernstein polynomials, with k from 0 to n.

    u runs from 0 to 1 across `range`. Fix one coefficient, because the shape is normalised.
    """

    type: Literal["bernstein"]

    def check(self, p: Values) -> None:
        super().check(p)
        _refuse_free_size(self.coefficients, "coefficient")

    def weights(self, p: Values) -> list[Numeric]:
        return p.coefficients

    def basis(self, x: Numeric, p: Values) -> list[Numeric]:
        u, n = (x - p.range[0]) / (p.range[1] - p.range[0]), len(p.coefficients) - 1
        return [math.comb(n, k) * u**k * (1 - u) ** (n - k) for k in range(n + 1)]
