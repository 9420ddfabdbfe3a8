"""Asymmetric peaks whose integrals have no closed form."""

import math
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from zemach.autodiff.jets import Jet, chain2, value_of, where
from zemach.core.arrays import Array, Numeric
from zemach.core.errors import InputError
from zemach.parameters.formula_keys import Values
from zemach.parameters.specs import Adjustable
from zemach.parameters.unknown import certainly
from zemach.parameters.values import Floating, read_value
from zemach.pdfs.shapes.base import CurveSpec
from zemach.pdfs.shapes.peaks import FAR, SIGMAS

#: Distances from a peak with a Gaussian core and long tails, in its widths.
_CORE_AND_TAILS = np.concatenate([SIGMAS, FAR[np.abs(FAR) > 8]])
#: Half of a Gaussian's full width at half maximum, in sigmas.
_HALF_WIDTH = math.sqrt(math.log(4))


class Cruijff(CurveSpec):
    """exp(−d² / (2 sigma² + alpha d²)), with d = x − mean, and a sigma and an alpha on each side"""

    type: Literal["cruijff"]
    mean: Adjustable
    sigma_low: Adjustable
    sigma_high: Adjustable
    alpha_low: Adjustable
    alpha_high: Adjustable

    positive: ClassVar = ("sigma_low", "sigma_high")
    piecewise: ClassVar = True

    def density(self, x: Numeric, p: Values) -> Numeric:
        d = x - p.mean
        sigma, alpha = (
            where(d < 0, p.sigma_low, p.sigma_high),
            where(d < 0, p.alpha_low, p.alpha_high),
        )
        below = 2 * sigma * sigma + alpha * d * d
        # With a negative alpha the shape falls to zero at a finite distance, and stays there.
        return where(below > 0, np.exp(-d * d / where(below > 0, below, 1.0)), 0.0)

    def features(self, p: Values) -> Array:
        return p.mean + np.where(_CORE_AND_TAILS < 0, p.sigma_low, p.sigma_high) * _CORE_AND_TAILS

    def junctions(self, p: Values) -> list[Numeric]:
        return [p.mean]


class Novosibirsk(CurveSpec):
    """exp(−ln²(1 − tail (x − peak) / width) / (2 s²)), with s = asinh(tail √ln 4) / √ln 4"""

    type: Literal["novosibirsk"]
    peak: Adjustable
    width: Adjustable
    """The full width at half maximum, divided by 2.355."""
    tail: Adjustable
    """The tail is on the low side if this is above zero. At zero the shape is a Gaussian."""

    positive: ClassVar = ("width",)

    def density(self, x: Numeric, p: Values) -> Numeric:
        z, v = (x - p.peak) / p.width, _HALF_WIDTH * p.tail
        inside = p.tail * z < 1
        u = where(inside, -p.tail * z, 0.0)
        # Both ratios are 1 at a tail of zero, and are taken from their series near there.
        log_ratio = _ratio(np.log1p(u), u, 1 - u * (1 / 2 - u * (1 / 3 - u * (1 / 4 - u / 5))))
        asinh_ratio = _ratio(np.arcsinh(v), v, 1 - v * v * (1 / 6 - v * v * 3 / 40))
        return where(inside, np.exp(-0.5 * (z * log_ratio / asinh_ratio) ** 2), 0.0)

    def features(self, p: Values) -> Array:
        if not p.tail:
            return p.peak + p.width * SIGMAS
        s = np.arcsinh(_HALF_WIDTH * p.tail) / _HALF_WIDTH
        return p.peak - p.width * np.expm1(s * SIGMAS) / p.tail


def _ratio(above: Numeric, below: Numeric, series: Numeric) -> Numeric:
    small = abs(value_of(below)) < 3e-3
    return where(small, series, above / where(small, 1.0, below))


class Hypatia(CurveSpec):
    """A generalised hyperbolic peak that turns into a power on each side, as a Crystal Ball does"""

    type: Literal["hypatia"]
    mean: Adjustable
    sigma: Adjustable
    """The standard deviation of the peak without its tails, if `beta` is 0."""
    lambda_: Adjustable = Field(alias="lambda")
    """It must be below −1 if `zeta` is 0."""
    zeta: Adjustable = read_value(0.0)
    beta: Adjustable = read_value(0.0)
    """The asymmetry: the peak is multiplied by exp(beta (x − mean))."""
    alpha_low: Adjustable
    n_low: Adjustable
    alpha_high: Adjustable
    n_high: Adjustable

    positive: ClassVar = ("sigma", "alpha_low", "n_low", "alpha_high", "n_high")
    piecewise: ClassVar = True

    def check(self, p: Values) -> None:
        if certainly(lambda: p.zeta < 0 or (p.zeta == 0 and isinstance(self.zeta, Floating))):
            raise InputError("'zeta' must be above 0, or fixed at 0.")
        if certainly(lambda: p.zeta == 0 and getattr(p, "lambda") >= -1):
            raise InputError("with a 'zeta' of 0, 'lambda' must be below -1.")

    @staticmethod
    def _core(z: Numeric, p: Values, slope: bool = False) -> Numeric:
        """Return the logarithm of the peak at z sigmas from the mean, or its slope in z."""
        order, tilt = getattr(p, "lambda") - 0.5, p.beta * p.sigma
        if not isinstance(p.zeta, Jet) and np.ndim(value_of(p.zeta)) == 0 and p.zeta == 0:
            delta2 = -3 - 2 * order
            if slope:
                return tilt + 2 * order * z / (delta2 + z * z)
            return tilt * z + order * np.log(1 + z * z / delta2)
        ratio = np.exp(_log_bessel(order + 1.5, p.zeta) - _log_bessel(order + 0.5, p.zeta))
        alpha, r = np.sqrt(p.zeta * ratio), np.sqrt(p.zeta / ratio + z * z)
        here = _log_bessel(order, alpha * r)
        if slope:
            return tilt - alpha * z / r * np.exp(_log_bessel(order - 1, alpha * r) - here)
        return tilt * z + order * np.log(alpha * r / p.zeta) + here - _log_bessel(order, p.zeta)

    def density(self, x: Numeric, p: Values) -> Numeric:
        z = (x - p.mean) / p.sigma
        exponent = self._core(z, p)
        for side, alpha, n in ((-1, p.alpha_low, p.n_low), (1, p.alpha_high, p.n_high)):
            beyond, fall = side * z - alpha, -side * self._core(side * alpha, p, slope=True)
            tail = self._core(side * alpha, p) - n * np.log(1 + np.maximum(beyond, 0.0) * fall / n)
            exponent = where(beyond > 0, tail, exponent)
        return np.exp(exponent)

    def features(self, p: Values) -> Array:
        return p.mean + p.sigma * np.append(_CORE_AND_TAILS, [-0.4, 0.4])

    def junctions(self, p: Values) -> list[Numeric]:
        return [p.mean - p.alpha_low * p.sigma, p.mean + p.alpha_high * p.sigma]


def _log_bessel(order: Numeric, argument: Numeric) -> Numeric:
    """Return the logarithm of the modified Bessel function K. Either value may be a jet."""
    from scipy.special import kve

    z = value_of(argument)

    def with_slope(nu: Numeric) -> Array:
        scaled = kve(nu, z)
        return np.array([np.log(scaled) - z, -kve(nu - 1, z) / scaled - nu / z])

    if not isinstance(order, Jet) and not isinstance(argument, Jet):
        return np.log(kve(order, z)) - z
    nu, step = value_of(order), 1e-3
    value, slope = with_slope(nu)
    # The derivatives in the order have no closed form, so they are differences.
    up, down = (with_slope(nu + side * step * isinstance(order, Jet)) for side in (1, -1))
    along, mixed = (up - down) / (2 * step)
    bent = (up[0] - 2 * value + down[0]) / step**2
    curvature = 1 + (nu / z) ** 2 - slope / z - slope**2
    return chain2(order, argument, value, (along, slope), (bent, mixed, curvature))
