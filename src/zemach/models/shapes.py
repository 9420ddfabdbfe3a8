"""Shapes of one variable."""

from typing import ClassVar, Literal

import numpy as np

from zemach.core.arrays import Array, Numeric
from zemach.core.jets import erfc, exprel, value_of
from zemach.core.specs import Adjustable
from zemach.models.curves import CurveSpec, Values

_SIGMAS = np.array([-8, -5, -3, -1.5, 0, 1.5, 3, 5, 8])


def gaussian_integral(low: float, high: float, mean: Numeric, sigma: Numeric) -> Numeric:
    """Of exp(-(x - mean)² / 2σ²). Taken from the nearer tail, so it is accurate far out."""
    flip = -1 if high - value_of(mean) < value_of(mean) - low else 1

    def tail(x: float) -> Numeric:
        if np.isinf(x):
            return 0.0 if flip * x > 0 else 2.0
        return erfc(flip * (x - mean) / (sigma * np.sqrt(2)))

    return flip * (tail(low) - tail(high)) * sigma * np.sqrt(np.pi / 2)


class Gaussian(CurveSpec):
    """exp(-(x - mean)² / (2 sigma²))"""

    type: Literal["gaussian"]
    mean: Adjustable
    sigma: Adjustable

    positive: ClassVar = ("sigma",)

    def density(self, x: Array, p: Values) -> Numeric:
        offset = x - p.mean
        return np.exp(offset * offset * (-0.5 / (p.sigma * p.sigma)))

    def integral(self, low: float, high: float, p: Values) -> Numeric:
        return gaussian_integral(low, high, p.mean, p.sigma)

    def features(self, p: Values) -> Array:
        return p.mean + p.sigma * _SIGMAS

    def support(self, p: Values) -> tuple[float, float]:
        nearest = np.clip(p.mean, *p.span)
        return nearest - 9 * p.sigma, nearest + 9 * p.sigma


class Exponential(CurveSpec):
    """exp(slope * x)"""

    type: Literal["exponential"]
    slope: Adjustable

    def density(self, x: Array, p: Values) -> Numeric:
        return np.exp(p.slope * (x - self._top(p)))

    def integral(self, low: float, high: float, p: Values) -> Numeric:
        near, far = (high, low) if p.slope > 0 else (low, high)
        if np.isinf(near):
            return np.inf
        height = np.exp(p.slope * (near - self._top(p)))
        if np.isinf(far):
            return height / abs(p.slope)
        return height * (high - low) * exprel(p.slope * (far - near))

    def support(self, p: Values) -> tuple[float, float]:
        if p.slope == 0:
            return p.span
        top = p.span[int(p.slope > 0)]
        end = top - 40 / p.slope
        return min(top, end), max(top, end)

    @staticmethod
    def _top(p: Values) -> float:
        """Where the shape is highest. Measured from there it cannot overflow."""
        end = p.span[int(p.slope > 0)]
        return end if np.isfinite(end) else 0.0
