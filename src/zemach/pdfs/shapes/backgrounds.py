"""Smooth shapes of one variable, as backgrounds have."""

from math import comb
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field

from zemach.autodiff.jets import exprel, linear, value_of, where
from zemach.core.arrays import Array, Numeric
from zemach.core.errors import InputError
from zemach.parameters.formula_keys import Values
from zemach.parameters.specs import Adjustable, Bounds, Setting
from zemach.parameters.unknown import require_increasing
from zemach.parameters.values import Floating, read_value
from zemach.pdfs.shapes.base import CurveSpec
from zemach.phasespace.quadrature import gauss
from zemach.physics.angular import solid_legendre


class Uniform(CurveSpec):
    """1"""

    type: Literal["uniform"]

    def density(self, x: Numeric, p: Values) -> Numeric:
        return np.ones(np.shape(value_of(x)))

    def integral(self, low: float, high: float, p: Values) -> Numeric:
        return high - low


class Exponential(CurveSpec):
    """exp(slope x)"""

    type: Literal["exponential"]
    slope: Adjustable

    def density(self, x: Numeric, p: Values) -> Numeric:
        return np.exp(p.slope * (x - self._top(p)))

    def integral(self, low: float, high: float, p: Values) -> Numeric:
        near, far = (high, low) if p.slope > 0 else (low, high)
        if np.isinf(near) or (np.isinf(far) and p.slope == 0):
            return np.inf
        height = np.exp(p.slope * (near - self._top(p)))
        if np.isinf(far):
            return height / abs(p.slope)
        return height * (high - low) * exprel(p.slope * (far - near))

    def features(self, p: Values) -> Array:
        return self._top(p) - np.array([2, 5, 10, 20, 40]) / p.slope if p.slope else np.empty(0)

    def support(self, p: Values) -> tuple[float, float]:
        if p.slope == 0:
            return p.span
        top = p.span[int(p.slope > 0)]
        end = top - 40 / p.slope
        return min(top, end), max(top, end)

    @staticmethod
    def _top(p: Values) -> float:
        """Return the end of the range where the shape is highest, or 0 if that is infinite.

        With x measured from that end, the exponential cannot overflow.
        """
        end = p.span[1] if p.slope > 0 else p.span[0]
        return end if np.isfinite(end) else 0.0


_STEPS = np.concatenate([[0], 3.0 ** np.arange(-24, 0) / 8, np.arange(1, 9) / 8])
#: A rule on [0, 1] that crowds towards 0, where a power is not smooth.
_GRADED = gauss(_STEPS[:-1], _STEPS[1:], 10)


class Argus(CurveSpec):
    """x t^power exp(slope t), with t = 1 − (x / endpoint)², and 0 beyond the end point"""

    type: Literal["argus"]
    endpoint: Adjustable
    slope: Adjustable
    """Usually negative."""
    power: Adjustable = read_value(0.5)

    positive: ClassVar = ("endpoint", "power")
    edged: ClassVar = True
    edge_key: ClassVar = "endpoint"

    def density(self, x: Numeric, p: Values) -> Numeric:
        inside = (x < p.endpoint) & (x > 0)
        t = where(inside, 1 - (x / p.endpoint) ** 2, 1e-3)
        return where(inside, x * np.exp(p.power * np.log(t) + p.slope * t), 0.0)

    def integral(self, low: float, high: float, p: Values) -> Numeric:
        """Integrate in t, by a rule that moves with the end point and so is smooth in it."""
        if low >= p.endpoint or high <= 0:
            return 0.0
        start = 1 - (high / p.endpoint) ** 2 if high < p.endpoint else 0.0
        stretch = 1 - (max(low, 0) / p.endpoint) ** 2 - start
        t = start + stretch * _GRADED[0]
        summed = linear(_GRADED[1].__matmul__, np.exp(p.power * np.log(t) + p.slope * t))
        return 0.5 * p.endpoint * p.endpoint * stretch * summed

    def features(self, p: Values) -> Array:
        reach = p.endpoint - max(p.span[0], 0)
        return p.endpoint - reach * np.append(4.0 ** -np.arange(1, 8), 0)

    def support(self, p: Values) -> tuple[float, float]:
        return 0.0, p.endpoint


class _Series(CurveSpec):
    """A sum of fixed polynomials, each times a coefficient."""

    coefficients: Annotated[list[Adjustable], Field(min_length=1, max_length=30)]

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
    """1 + c₁ (x − origin) + c₂ (x − origin)² + …"""

    type: Literal["polynomial"]
    origin: Setting = read_value(0.0)
    """Put it in the middle of the range, so that the coefficients are less correlated."""

    settings: ClassVar = ("origin",)

    def basis(self, x: Numeric, p: Values) -> list[Numeric]:
        return [1.0, *((x - p.origin) ** k for k in range(1, len(p.coefficients) + 1))]


class _OnRange(_Series):
    """A sum of polynomials that are defined on a given range."""

    range: Bounds
    """The interval that the polynomials are defined on. It is not taken from the fit, so that the
    coefficients mean the same wherever the shape is used."""

    settings: ClassVar = ("range",)

    def check(self, p: Values) -> None:
        require_increasing(p.range, "'range' must go from low to high.")


class Chebyshev(_OnRange):
    """1 + c₁ T₁(u) + c₂ T₂(u) + …, with u from −1 to 1 across `range`"""

    type: Literal["chebyshev"]

    def basis(self, x: Numeric, p: Values) -> list[Numeric]:
        low, high = p.range
        terms = [1.0, (x - (low + high) / 2) * (2 / (high - low))]
        while len(terms) <= len(p.coefficients):
            terms.append(2 * terms[1] * terms[-1] - terms[-2])
        return terms


class Legendre(_OnRange):
    """1 + c₁ P₁(u) + c₂ P₂(u) + …, with u from −1 to 1 across `range`, where its mean is 1"""

    type: Literal["legendre"]

    def basis(self, x: Numeric, p: Values) -> list[Numeric]:
        low, high = p.range
        u = (x - (low + high) / 2) * (2 / (high - low))
        return [solid_legendre(order, u, 1.0) for order in range(len(p.coefficients) + 1)]


class Bernstein(_OnRange):
    """Σ cₖ C(n, k) uᵏ (1 − u)ⁿ⁻ᵏ, with u from 0 to 1 across `range`"""

    type: Literal["bernstein"]

    def check(self, p: Values) -> None:
        super().check(p)
        if all(isinstance(c, Floating) and c.constraint is None for c in self.coefficients):
            raise InputError("the shape's overall size means nothing, so fix one coefficient.")

    def weights(self, p: Values) -> list[Numeric]:
        return p.coefficients

    def basis(self, x: Numeric, p: Values) -> list[Numeric]:
        u, n = (x - p.range[0]) / (p.range[1] - p.range[0]), len(p.coefficients) - 1
        return [comb(n, k) * u**k * (1 - u) ** (n - k) for k in range(n + 1)]
