"""Piecewise polynomials that follow functions of a pair's squared mass."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from zemach.core.arrays import Array, Numeric
from zemach.phasespace.quadrature import edges_within

NODES = 8
MOST_PANELS = 250
_DEEPEST = 30
#: Many values are looked up in this many equal cells, which is faster than a binary search.
_CELLS = 2048
POSITIONS = -np.cos(np.pi * (np.arange(NODES) + 0.5) / NODES)
#: Where the interpolation error is checked: it peaks between the nodes and at the ends.
CHECKS = -np.cos(np.pi * np.arange(NODES + 1) / NODES) * 0.995
#: The coefficients of each node's Lagrange polynomial, as (powers of x, nodes).
POLYNOMIALS = np.linalg.inv(np.vander(POSITIONS, increasing=True))

#: Takes values of s, and returns those of several functions along a new first axis.
Functions: TypeAlias = Callable[[Array], Array]


def fill_powers(x: Array, scale: Numeric, out: Array) -> Array:
    """Write `scale` times the powers of x that a panel has into `out`, (powers, points)."""
    out[0] = scale
    for n in range(1, NODES):
        np.multiply(out[n - 1], x, out=out[n])
    return out


def lagrange(x: Array, scale: Numeric = 1.0) -> Array:
    """Return the weights that interpolate a panel's nodes at x in [-1, 1], on a new last axis.

    They are multiplied by `scale`, which is a number or has one for each x.
    """
    powers = fill_powers(x.ravel(), scale, np.empty((NODES, x.size)))
    return (powers.T @ POLYNOMIALS).reshape(*x.shape, NODES)


def spread(edges: Array, positions: Array) -> Array:
    """Return these positions, given from -1 to 1, in every panel, as (panels, positions)."""
    return edges[:-1, None] + np.diff(edges)[:, None] * (positions + 1) / 2


def intervals(edges: Array, x: Array) -> Array:
    """Return the number of the sorted edges that lie below each x."""
    if len(edges) < 2 or x.size < 2 * _CELLS:
        return np.searchsorted(edges, x)

    def cell(values: Array) -> Array:
        scaled = (values - edges[0]) * ((_CELLS - 3) / (edges[-1] - edges[0])) + 1.5
        return np.fmax(np.fmin(scaled, _CELLS - 1), 0).astype(np.intp)

    # Rounding keeps the order, so only a value in the same cell as an edge needs the search.
    counts = np.bincount(cell(edges), minlength=_CELLS)
    found = np.where(counts > 0, -1, np.cumsum(counts)).take(cell(x.ravel()))
    unsure = np.flatnonzero(found < 0)
    found[unsure] = np.searchsorted(edges, x.take(unsure))
    return found.reshape(x.shape)


def positioned(edges: Array, x: Array) -> tuple[Array, Array]:
    """Return the panel of each x, and its position in that panel, from -1 to 1."""
    panel = intervals(edges[1:-1], x)
    return panel, (x - edges.take(panel)) * (2 / np.diff(edges)).take(panel) - 1


def located(edges: Array, x: Array) -> tuple[Array, Array]:
    """Return the panel of each x, and the interpolation weights of that panel's nodes."""
    panel, position = positioned(edges, x)
    return panel, lagrange(position)


def halved(edges: Array, which: Array) -> Array:
    """Return the edges, with one more in the middle of each panel that `which` selects."""
    return np.sort(np.concatenate([edges, (edges[1:] + edges[:-1])[which] / 2]))


class Panels:
    """Chebyshev panels in a variable t that makes square roots smooth.

    Between two cusps or ends a and b, s = a + (b - a) sin²(π t / 2), with t counted on from one
    such segment to the next.
    """

    def __init__(self, limits: tuple[float, float], cusps: Sequence[float], seeds: Array) -> None:
        self._ends = edges_within(*limits, np.array(cusps))
        segments = len(self._ends) - 1
        self.edges = edges_within(0, segments, np.arange(4 * segments) / 4, self.to_t(seeds))

    def refine(self, followed: Sequence[Functions], tolerance: float, most: int) -> bool:
        """Halve panels until the functions' relative error is within `tolerance`.

        Return whether that was reached with at most `most` panels.
        """
        for _ in range(_DEEPEST):
            rough = np.max([self.errors(functions) for functions in followed], axis=0) > tolerance
            if not rough.any() or len(self.edges) + rough.sum() > most:
                break
            self.edges = halved(self.edges, rough)
        return not rough.any()

    def to_t(self, s: Array) -> Array:
        """Convert s, in GeV², to the variable t in which the panels are laid out."""
        segment = intervals(self._ends[1:-1], s) if len(self._ends) > 2 else 0
        share = (s - self._ends.take(segment)) / np.diff(self._ends).take(segment)
        return segment + np.arcsin(np.sqrt(np.clip(share, 0, 1))) * (2 / np.pi)

    def to_s(self, t: Array) -> tuple[Array, Array]:
        """Convert t to s in GeV², and return ds/dt too."""
        segment = np.minimum(t.astype(int), len(self._ends) - 2)
        angle, width = np.pi / 2 * (t - segment), np.diff(self._ends)[segment]
        return self._ends[segment] + width * np.sin(angle) ** 2, width * np.pi / 2 * np.sin(
            2 * angle
        )

    def points(self, positions: Array = POSITIONS) -> Array:
        """Return s at these positions of every panel, as (panels, positions)."""
        return self.to_s(spread(self.edges, positions))[0]

    def positioned(self, s: Array) -> tuple[Array, Array]:
        """Return the panel of each s, and its position in that panel, from -1 to 1."""
        return positioned(self.edges, self.to_t(s))

    def errors(self, functions: Functions) -> Array:
        """Return each panel's largest interpolation error, relative to the function's size."""
        known, exact = (functions(self.points(positions)) for positions in (POSITIONS, CHECKS))
        size = np.abs(exact).max(axis=2)
        floor = 1e-6 * size.max(axis=1, keepdims=True) + 1e-300
        return (np.abs(known @ lagrange(CHECKS).T - exact).max(axis=2) / (size + floor)).max(0)
