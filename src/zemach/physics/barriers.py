"""Form factors of a two-body decay."""

from math import comb, perm
from typing import Literal

import numpy as np

from zemach.core.arrays import Numeric

#: The highest spin in a Dalitz model, and the highest orbital momentum at any vertex.
HIGHEST_SPIN, HIGHEST_ORBITAL = 4, 8
# The Blatt–Weisskopf polynomial of each L, in z = (qR)², with the highest power first: 1, z + 1,
# z² + 3z + 9 and so on.
POLYNOMIALS = [
    [comb(2 * k, k) * perm(n + k, 2 * k) // 4**k for k in range(n + 1)]
    for n in range(HIGHEST_ORBITAL + 1)
]


def _polynomial(spin: int, z: Numeric) -> Numeric:
    total = z + POLYNOMIALS[spin][1]
    for coefficient in POLYNOMIALS[spin][2:]:
        total = total * z + coefficient
    return total


def barrier(spin: int, q2: Numeric, pole_q2: Numeric, radius: Numeric) -> Numeric:
    """Return the Blatt–Weisskopf factor, normalised to 1 at the pole.

    The squared momenta are in GeV², and the radius is in 1/GeV.
    """
    if spin == 0:
        return 1.0
    square = radius * radius
    return np.sqrt(_polynomial(spin, pole_q2 * square) / _polynomial(spin, q2 * square))


def barrier_falloff(spin: int, q2: Numeric, radius: Numeric) -> Numeric:
    """Return the Blatt–Weisskopf factor before it is normalised at a pole, for a spin above 0."""
    return 1 / np.sqrt(_polynomial(spin, q2 * (radius * radius)))


def exponential(q2: Numeric, pole_q2: Numeric, radius: Numeric) -> Numeric:
    """Return the form factor exp(-R (q - q₀)), which is used for virtual states of any spin."""
    return np.exp(radius * (np.sqrt(pole_q2) - np.sqrt(q2)))


def gaussian(q2: Numeric, pole_q2: Numeric, radius: Numeric) -> Numeric:
    """Return the form factor exp(-R² (q² - q₀²) / 2), which is used for states of any spin."""
    return np.exp(radius * radius * (pole_q2 - q2) / 2)


def covariant_scale(spin: int, gamma: Numeric) -> Numeric:
    """Return the factor on the bachelor's squared momentum in Laura++'s covariant barrier.

    `gamma` is the pair's Lorentz factor in the parent's frame.
    """
    square = gamma * gamma
    boost = (
        1.0,
        gamma,
        square + 0.5,
        gamma * (square + 1.5),
        (8 * square * square + 24 * square + 3) / 35,
    )[spin]
    return boost ** (2 / max(spin, 1))


FormFactor = Literal["blatt_weisskopf", "exponential"]
