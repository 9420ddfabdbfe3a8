"""An exponential decay convolved with a Gaussian, and its integrals against polynomials.

Times are in ps and rates in 1/ps. A decay is exp(−z t) with z = Γ − i Δm, so its real and its
imaginary part oscillate as cos and sin. Every argument may be a jet.
"""

import math
from typing import Any

import numpy as np

from zemach.autodiff.jets import Jet, bell, chain_of, erfc, linear, stacked, value_of, where
from zemach.autodiff.tape import ComplexSymbol, Symbol
from zemach.core.arrays import Array, Numeric
from zemach.physics import faddeeva

#: The real and the imaginary part of a function. Without Δm, the second is 0.0.
_Parts = tuple[Numeric, Numeric]


def gaussian(u: Numeric, sigma: Numeric) -> Numeric:
    """Return the Gaussian of unit area at the distance u from its mean."""
    return bell(u, sigma) * (1 / (math.sqrt(math.tau) * sigma))


def smeared(u: Numeric, width: Numeric, delta_m: Numeric | None, sigma: Numeric) -> _Parts:
    """Return f = ∫ exp(−z t) G(u − t) dt over t > 0, for a Gaussian G of the width sigma.

    u has a number for each event. All derivatives follow from f and G.
    """
    arguments = u, width, sigma, delta_m
    u, z, sigma, frequency = map(value_of, arguments)
    peak: Numeric
    if isinstance(u, Symbol):
        z = z if frequency is None else ComplexSymbol(u.tape.symbol(z), u.tape.symbol(-frequency))
        f, peak = faddeeva.on_tape(u, z, sigma)
    else:
        z = z if frequency is None else z - 1j * frequency
        f, peak = faddeeva.on_arrays(u, z, sigma)
    moving = [index for index, each in enumerate(arguments) if isinstance(each, Jet)]
    known = _derivatives(f, peak, u, z, sigma, moving) if moving else {}
    if frequency is None:
        return chain_of(arguments, f, known, known) if moving else f, 0.0

    def part(imaginary: bool, *by: int) -> Numeric:
        """Return a part of a derivative. One by Δm, which is argument 3, is −i times that by z."""
        key, turns = tuple(sorted(1 if a == 3 else a for a in by)), by.count(3) + imaginary
        found = known[key if key[1:] else key[0]] if by else f
        found = found.imag if turns % 2 else found.real
        return -found if turns > 1 else found

    def jet(imaginary: bool) -> Numeric:
        slopes = {a: part(imaginary, a) for a in moving}
        curvatures = {(a, b): part(imaginary, a, b) for a in moving for b in moving if a <= b}
        return (
            chain_of(arguments, part(imaginary), slopes, curvatures) if moving else part(imaginary)
        )

    return jet(False), jet(True)


def _derivatives(
    f: Numeric, peak: Numeric, u: Numeric, z: Numeric, sigma: Numeric, moving: list[int]
) -> dict[Any, Numeric]:
    """Return the derivatives of `smeared` by u, z and σ, which have the indices 0, 1 and 2."""
    variance = sigma * sigma
    g, lead = peak / (math.sqrt(math.tau) * sigma), z * variance - u
    f_z = lead * f - variance * g
    found: dict[Any, Numeric] = {1: f_z, (1, 1): f * variance + lead * f_z}
    if 0 in moving or 2 in moving:
        ratio = u / variance
        found[0] = f_u = -(z * f) + g
        found[0, 1] = f_uz = -f - z * f_z
        found[0, 0] = f_uu = -(z * f_u) - ratio * g
    if 2 in moving:
        # A change of the variance is a diffusion in u, so ∂f/∂σ = σ ∂²f/∂u².
        squared = ratio * ratio - 1 / variance
        f_uuu = -(z * f_uu) + squared * g
        f_uuuu = -(z * f_uuu) + ratio * (2 / variance - squared) * g
        found[2], found[0, 2] = f_uu * sigma, f_uuu * sigma
        found[1, 2], found[2, 2] = (f_u + z * f_uz) * -sigma, f_uu + f_uuuu * variance
    return found


def unsmeared(u: Numeric, width: Numeric, delta_m: Numeric | None, begun: Numeric) -> _Parts:
    """Return exp(−z u) where the decay has `begun`, and zero elsewhere."""
    size = np.exp(-width * where(begun, u, 0.0)) * where(begun, 1.0, 0.0)
    return (
        (size, 0.0) if delta_m is None else (size * np.cos(delta_m * u), size * np.sin(delta_m * u))
    )


def at_ends(values: Numeric) -> tuple[Numeric, Numeric]:
    """Return values at the edges of some pieces as those at each lower and each upper end."""
    if isinstance(values, float):
        return values, values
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
    ends: tuple[_Parts, _Parts],
    width: Numeric,
    delta_m: Numeric | None,
    side: int,
    y: tuple[Array, Array],
    of_gaussian: list[Numeric],
) -> _Parts:
    """Return the integrals of yⁿ f(side · u), as (powers, pieces, Gaussians).

    f and y are given at the two `ends` of each piece, and `of_gaussian` are the `gaussian_moments`.
    The recursion comes from f′ + z f = G.
    """
    low, high = (real if delta_m is None else real + 1j * imag for real, imag in ends)
    found, inverse = list[Numeric](), 1 / (width if delta_m is None else width - 1j * delta_m)
    for n, moment in enumerate(of_gaussian):
        change = (side * y[0] ** n) * low - (side * y[1] ** n) * high
        found.append((moment + (change + (side * n) * found[-1] if n else change)) * inverse)
    every = stacked(found, np.shape(value_of(low)))
    return (every, 0.0) if delta_m is None else (linear(np.real, every), linear(np.imag, every))
