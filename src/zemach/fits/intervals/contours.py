"""Contours of the profile likelihood in two results."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from zemach.core.arrays import Array
from zemach.core.workers import Workers
from zemach.inference.constrained import PULL_WIDTH, Pull, PulledNLL, minimise_pulled
from zemach.inference.profile import Profile

#: The grid has this many points on each side of the minimum, along each axis.
_HALF = 12
#: It first reaches this many times as far as the widest contour of a parabola. While a contour
#: leaves it, it is made wider by a factor, a few times at most.
_FIRST_REACH, _WIDER, _MOST_GRIDS = 1.3, 1.7, 4
#: A point is held by a limit if it misses its target by more than this, in errors.
_HELD = 0.5


class ProfileSurface:
    """The profile of a fit's NLL in two functions, on a grid that follows their error ellipse."""

    def __init__(self, profiles: Sequence[Profile], correlation: float) -> None:
        self._profiles, across = profiles, math.sqrt(1 - correlation**2)
        errors = np.array([profile.error for profile in profiles])
        #: The moves of the two functions along the two axes of the grid.
        self._axes = errors[:, None] * np.array([[1, 0], [correlation, across]])
        self._widths = PULL_WIDTH * errors * across

    def _point(self, u: float, v: float, start: Array) -> tuple[list[float], Array]:
        """Return the two functions, the NLL's rise and the miss in errors, and the parameters."""
        first = self._profiles[0]
        targets = [each.centre.value for each in self._profiles] + self._axes @ [u, v]
        pulls = list(map(Pull, (each.function for each in self._profiles), targets, self._widths))
        end = minimise_pulled(PulledNLL(first.likelihood, pulls), first.box, start)
        if not end.converged:
            return [np.nan] * 4, start
        miss = PULL_WIDTH * np.linalg.norm((end.reached - targets) / self._widths)
        return [*end.reached, end.nll - first.least, float(miss)], end.parameters

    def _row(self, steps: Array, item: tuple[float, Array]) -> Array:
        """Return the points of one row, as (points, 4). Each starts from its inner neighbour."""
        found = np.empty((len(steps), 4))
        for side in (range(_HALF, len(steps)), range(_HALF - 1, -1, -1)):
            start = item[1]
            for index in side:
                found[index], start = self._point(item[0], steps[index], start)
        return found

    def _grid(self, reach: float, workers: Workers) -> Array:
        steps, starts = np.linspace(-reach, reach, 2 * _HALF + 1), {}
        for side in (steps[_HALF:], steps[_HALF - 1 :: -1]):
            start = self._profiles[0].centre.parameters
            for u in side:
                starts[u] = start = self._point(u, 0, start)[1]
        return np.array(workers.map(partial(self._row, steps), sorted(starts.items())))

    def contours(self, levels: Sequence[float], workers: Workers) -> tuple[list[Any], bool, float]:
        """Return the lines for each confidence level, whether they are whole, and the lowest rise.

        A line is a list of points [x, y]. One that ends on a parameter's limit counts as whole.
        """
        from contourpy import contour_generator

        # With two degrees of freedom, the NLL rises by −ln(1 − level).
        radii = [math.sqrt(-2 * math.log(1 - level)) for level in levels]
        for attempt in range(_MOST_GRIDS):
            grid = self._grid(_FIRST_REACH * _WIDER**attempt * max(radii), workers)
            x, y, rise, miss = np.moveaxis(grid, 2, 0)
            # The root of the rise is nearly a cone, which straight lines follow well.
            radius, border = np.sqrt(2 * np.maximum(rise, 0)), np.ones(x.shape, dtype=bool)
            border[1:-1, 1:-1] = False
            if closed := not (border & (radius < max(radii)) & (miss < _HELD)).any():
                break
        failed, inside = np.isnan(rise), radius < max(radii)
        gaps = (failed[1:] & inside[:-1]).any() or (failed[:-1] & inside[1:]).any()
        gaps |= (failed[:, 1:] & inside[:, :-1]).any() or (failed[:, :-1] & inside[:, 1:]).any()
        generator = contour_generator(
            np.nan_to_num(x), np.nan_to_num(y), np.ma.masked_invalid(radius)
        )
        lines = [[np.asarray(line).tolist() for line in generator.lines(each)] for each in radii]
        return lines, closed and not gaps, float(np.nanmin(rise))
