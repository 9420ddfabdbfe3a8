"""An exponential decay convolved with a Gaussian, and its integrals against polynomials.

Times are in ps and rates in 1/ps. The rate z may be complex, which gives an oscillation. Every
argument may be a jet.
"""

import math

import numpy as np

from zemach.autodiff.jets import Jet, bell, chain_of, erfc, linear, value_of, where
from zemach.core.arrays import Array, Numeric

#: A term whose logarithm is this far below that of another is lost in the rounding of their sum.
_NEGLIGIBLE = 37.0


def gaussian(u: Numeric, sigma: Numeric) -> Numeric:
    """Return the Gaussian of unit area at the distance u from its mean."""
    return bell(u, sigma) * (1 / (math.sqrt(math.tau) * sigma))


def _smeared(u: Array, z: complex, sigma: Array) -> Array:
    """Return the values of `smeared`. Far behind the Gaussian they need no Faddeeva function."""
    from scipy import special

    u, sigma = np.broadcast_arrays(u, sigma)
    pull, spread = u / sigma, z * sigma
    # For these events the Faddeeva function would overflow, so its reflection is used.
    late = pull > spread.real
    exponent, height = np.where(late, spread * (spread / 2 - pull), -np.inf), -pull * pull / 2
    found = np.exp(exponent)
    near = ~(height < exponent.real - _NEGLIGIBLE)
    sign = np.where(late[near], -1.0, 1.0)
    v = (spread[near] - pull[near]) * (sign / math.sqrt(2))
    scaled = special.wofz(1j * v) if np.iscomplexobj(v) else special.erfcx(v)
    found[near] += sign / 2 * np.exp(height[near]) * scaled
    return found


def smeared(u: Numeric, z: Numeric, sigma: Numeric) -> Numeric:
    """Return f = ∫ exp(−z t) G(u − t) dt over t > 0, for a Gaussian G of the width sigma.

    u or sigma is an array, and z is one number. All derivatives follow from f and G.
    """
    arguments = u, z, sigma
    u, z, sigma = map(value_of, arguments)
    f = _smeared(u, z, sigma)
    moving = [isinstance(each, Jet) for each in arguments]
    if not any(moving):
        return f
    variance = sigma * sigma
    g = gaussian(u, sigma)
    f_u = g - z * f
    f_z = -u * f - variance * f_u
    f_uz = -f - z * f_z
    slopes, curvatures = {0: f_u, 1: f_z}, {(0, 1): f_uz, (1, 1): -u * f_z - variance * f_uz}
    if moving[0] or moving[2]:
        ratio = u / variance
        curvatures[0, 0] = f_uu = -ratio * g - z * f_u
    if moving[2]:
        # A change of the variance is a diffusion in u, so ∂f/∂σ = σ ∂²f/∂u².
        squared = ratio * ratio - 1 / variance
        f_uuu = squared * g - z * f_uu
        f_uuuu = ratio * (2 / variance - squared) * g - z * f_uuu
        slopes[2], curvatures[0, 2] = sigma * f_uu, sigma * f_uuu
        curvatures[1, 2], curvatures[2, 2] = -sigma * (f_u + z * f_uz), f_uu + variance * f_uuuu
    return chain_of(arguments, f, slopes, curvatures)


def unsmeared(u: Array, z: Numeric, begun: Array) -> Numeric:
    """Return exp(−z u) where the decay has `begun`, and zero elsewhere."""
    return where(begun, np.exp(-z * np.where(begun, u, 0.0)), 0.0)


def at_ends(values: Numeric) -> tuple[Numeric, Numeric]:
    """Return values at the edges of some pieces as those at each lower and each upper end."""
    return linear(lambda d: d[:-1], values), linear(lambda d: d[1:], values)


def gaussian_moments(
    u: Numeric, sigma: Numeric, y: tuple[Array, Array], count: int
) -> list[Numeric]:
    """Return the integrals of yⁿ G(u) over pieces, for n below `count`, as (pieces, Gaussians).

    u has the edges of the pieces, as (pieces + 1, Gaussians). In each piece, y is u plus a
    constant, and is given at the two ends.
    """
    # Each piece takes the tail that is small on its side of the mean, which loses no digits.
    side = np.where(value_of(u)[:-1] > 0, 1.0, -1.0) / math.sqrt(2)
    low, high = (erfc(side * (end / sigma)) for end in at_ends(u))
    found = [(low - high) * (np.sign(side) / 2)]
    if count > 1:
        origin, (low, high) = at_ends(u)[0] - y[0], at_ends(gaussian(u, sigma))
        variance = sigma * sigma
    for n in range(1, count):
        ends = y[0] ** (n - 1) * low - y[1] ** (n - 1) * high
        below = ends + (n - 1) * found[n - 2] if n > 1 else ends
        found.append(variance * below - origin * found[n - 1])
    return found


def decay_moments(
    f: tuple[Numeric, Numeric],
    z: Numeric,
    side: int,
    y: tuple[Array, Array],
    of_gaussian: list[Numeric],
) -> list[Numeric]:
    """Return the integrals of yⁿ f(side · u) over pieces, from the `gaussian_moments` of those.

    f and y are given at the two ends of each piece. The recursion comes from f′ + z f = G.
    """
    found, inverse = list[Numeric](), 1 / z
    for n, moment in enumerate(of_gaussian):
        ends = (side * y[0] ** n) * f[0] - (side * y[1] ** n) * f[1]
        found.append((moment + (ends + (side * n) * found[-1] if n else ends)) * inverse)
    return found
