"""Cubic splines that pass through given values, with several kinds of ends, and B-splines."""

from collections.abc import Callable, Sequence
from operator import add, mul, sub
from typing import Literal

import numpy as np

from zemach.autodiff.jets import value_of, where
from zemach.core.arrays import Array, Numeric

Ends = Literal["natural", "not_a_knot", "laura"]


def cardinal_splines(knots: Array, ends: Ends) -> Callable[[Array], Array]:
    """Return a function of x that gives, for each knot, the spline that is 1 at that knot.

    Each spline is 0 at the other knots. They lie along a new last axis.
    """
    from scipy.interpolate import CubicHermiteSpline, CubicSpline

    values = np.eye(len(knots))
    if ends == "laura":
        return CubicHermiteSpline(knots, values, _laura_slopes(knots))
    return CubicSpline(knots, values, bc_type=ends.replace("_", "-"))


def natural_weights(knots: Sequence[float], x: Numeric) -> list[Numeric]:
    """Return each knot's weight at x in a natural spline that goes on straight beyond its ends.

    They are the natural `cardinal_splines`, written so that x may be a jet.
    """
    length = knots[-1] - knots[0]
    places, u = (np.array(knots) - knots[0]) / length, (x - knots[0]) / length

    def basis(u: Numeric) -> list[Numeric]:
        inside, beyond = np.minimum(u, 1.0), np.maximum(u - 1, 0.0)
        cubics = [
            np.maximum(inside - k, 0.0) ** 3 / (1 - k) + 3 * (1 - k) * beyond for k in places[:-1]
        ]
        return [1 + 0 * u, u, *(each - cubics[-1] for each in cubics[:-1])]

    terms = basis(u)
    return [sum(map(mul, row.tolist(), terms)) for row in np.linalg.inv(basis(places))]


def b_splines(knots: Sequence[float], x: Numeric) -> list[Numeric]:
    """Return each clamped cubic B-spline at x, which may be a jet. There are two more than knots.

    Beyond the knots, the outer cubics go on.
    """
    padded, pieces = np.pad(knots, 3, "edge").tolist(), len(knots) - 1
    begun = [1.0, *(where(value_of(x) >= knot, 1.0, 0.0) for knot in knots[1:-1]), 0.0]
    # This is the recursion of Cox and de Boor. Its steps start from the function of each piece.
    found: list[Numeric] = [begun[i] - begun[i + 1] for i in range(pieces)]
    for degree in (1, 2, 3):
        starts, ends = padded[4 - degree :], padded[4:]
        rising = [f * ((x - a) / (b - a)) for f, a, b in zip(found, starts, ends, strict=False)]
        falling = list(map(sub, found, rising))
        found = [falling[0], *map(add, falling[1:], rising), rising[-1]]
    return found


def _laura_slopes(knots: Array) -> Array:
    """Return the slopes of Laura++'s cardinal splines as (knots, splines), for 3 knots or more.

    Laura++ calls its ends `NotAKnot`, but its two equations are not the usual ones: they leave the
    third derivative discontinuous, and they bend even a straight line.
    """
    count, h = len(knots), np.diff(knots)
    secants = np.diff(np.eye(count), axis=0) / h[:, None]
    matrix, known = np.zeros((2, count, count))
    for i in range(1, count - 1):  # the second derivative is continuous
        matrix[i, i - 1 : i + 2] = h[i], 2 * (h[i - 1] + h[i]), h[i - 1]
        known[i] = 3 * (h[i] * secants[i - 1] + h[i - 1] * secants[i])
    outer, both = h[0], h[0] + h[1]
    matrix[0, :2] = both, outer + both
    known[0] = both * (2 * both + 3 * outer) * secants[0] + 5 * outer**2 * h[1] / both * secants[1]
    known[0] /= outer + both
    outer, inner = h[-1], h[-2]
    matrix[-1, -2:] = outer + inner, outer
    known[-1] = inner * (2 * inner + 3 * outer) * secants[-1] + outer**2 * secants[-2]
    known[-1] /= outer + inner
    return np.linalg.solve(matrix, known)
