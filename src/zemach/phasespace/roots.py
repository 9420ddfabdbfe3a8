"""The search for the points at which a function meets given levels, along many lines at once."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from zemach.core.arrays import Array

#: A function on several lines. It takes the index of each point's line, and the positions.
OnLines: TypeAlias = Callable[[Array, Array], Array]

#: A root is found to this share of a step of the scan, or to the rounding of its position.
_PRECISION = 2.0**-48
_MOST_STEPS = 100
_GOLDEN, _SECTIONS = (3 - 5**0.5) / 2, 50


def ranges(first: Array, stop: Array) -> tuple[Array, Array]:
    """Return all pairs (i, k) with first[i] <= k < stop[i], as two arrays."""
    counts = np.maximum(stop - first, 0)
    row = np.repeat(np.arange(len(counts)), counts)
    return row, np.arange(len(row)) + (first + counts - np.cumsum(counts))[row]


def crossings(function: OnLines, scan: Array, levels: Array) -> tuple[Array, Array]:
    """Find where `function(line, x)` meets a level, or stops being defined, along rows of `scan`.

    `scan` has the shape (lines, points). Return the row and the position of each crossing.
    """
    levels = np.unique(levels)
    if not len(levels):
        return np.empty(0, np.intp), np.empty(0)
    lines = np.repeat(np.arange(len(scan)), scan.shape[1])
    values = function(lines, scan.ravel()).reshape(scan.shape)
    scan, values = _with_extrema(function, scan, values, levels)
    passed, undefined = np.searchsorted(levels, values), np.isnan(values)
    line, step = np.nonzero(
        (passed[:, 1:] != passed[:, :-1]) | (undefined[:, 1:] != undefined[:, :-1])
    )
    ends = passed[line, step], passed[line, step + 1]
    # Next to a point where the function is not defined, it may meet any level first.
    broken = undefined[line, step] | undefined[line, step + 1]
    row, level = ranges(
        np.where(broken, 0, np.minimum(*ends)), np.where(broken, len(levels), np.maximum(*ends))
    )
    line, step = line[row], step[row]
    brackets = np.array([scan[line, step], scan[line, step + 1]])
    offsets = np.array([values[line, step], values[line, step + 1]]) - levels[level]
    with np.errstate(all="ignore"):
        return line, _roots(function, line, levels[level], brackets, offsets)


def _side(offset: Array) -> Array:
    return np.where(np.isnan(offset), 2, offset > 0)


def _roots(function: OnLines, line: Array, level: Array, brackets: Array, offsets: Array) -> Array:
    """Return the point in each bracket at which the function leaves the side that it starts on.

    `brackets` and `offsets`, the function minus the level there, have the shape (2, roots). This is
    Chandrupatla's method: inverse quadratic interpolation where that is safe, and else bisection.
    """
    (a, b), (fa, fb) = brackets, offsets
    found, which, start = np.empty(len(line)), np.arange(len(line)), _side(fa)
    least = np.maximum(_PRECISION * np.abs(b - a), np.spacing(np.abs(brackets).min(axis=0)))
    # A function that is on the level at an end may stay there, so a zero does not show its root.
    rounding = np.where(fa * fb < 0, 4 * np.spacing(np.abs(level)), -1)
    t = np.nan_to_num(fa / (fa - fb), nan=0.5)
    for _ in range(_MOST_STEPS):
        if not len(which):
            break
        margin = np.fmin(least[which] / np.abs(b - a), 0.5)
        x = a + np.clip(t, margin, 1 - margin) * (b - a)
        fx = function(line[which], x) - level[which]
        same = (_side(fx) == start[which]) == (_side(fa) == start[which])
        c, fc = np.where(same, a, b), np.where(same, fa, fb)
        a, fa, b, fb = x, fx, np.where(same, b, a), np.where(same, fb, fa)
        exact = np.abs(fa) <= rounding[which]
        found[which] = np.where(exact, a, (a + b) / 2)
        going = ~exact & (np.abs(b - a) > least[which]) & (found[which] != a) & (found[which] != b)
        which, a, b, c, fa, fb, fc = (each[going] for each in (which, a, b, c, fa, fb, fc))
        place, rise = (a - b) / (c - b), (fa - fb) / (fc - fb)
        t = fa / (fb - fa) * fc / (fb - fc) + (c - a) / (b - a) * fa / (fc - fa) * fb / (fc - fb)
        t = np.where((rise**2 < place) & ((1 - rise) ** 2 < 1 - place), t, 0.5)
    return found


def _with_extrema(
    function: OnLines, scan: Array, values: Array, levels: Array
) -> tuple[Array, Array]:
    """Move the scan points next to a turning point onto it: (m - m0)**2 may dip only briefly.

    The golden-section search of a turning point ends once it is clear that no level is near.
    """
    with np.errstate(invalid="ignore"):
        slopes = np.sign(np.diff(values, axis=1))
    line, step = np.nonzero(slopes[:, :-1] * slopes[:, 1:] < 0)
    if not len(line):
        return scan, values
    sign, around = slopes[line, step], step + np.arange(3)[:, None]
    x, f = scan[line, around], sign * values[line, around]
    depth, beyond = f[1] - f.min(axis=0), np.concatenate([[-np.inf], levels, [np.inf]])
    scan, values = scan.copy(), values.copy()
    for _ in range(_SECTIONS):
        with np.errstate(invalid="ignore"):
            above = np.searchsorted(levels, sign * f[1])
            gap, spread = sign * beyond[above + (sign > 0)] - f[1], f[1] - f.min(axis=0)
        going = (gap < np.inf) & (spread > 0) & ((spread > depth / 10) | (gap < 10 * spread))
        if not going.any():
            break
        line, step, sign, depth, x, f = (a[..., going] for a in (line, step, sign, depth, x, f))
        right = x[2] - x[1] > x[1] - x[0]
        new = x[1] + _GOLDEN * (np.where(right, x[2], x[0]) - x[1])
        f_new = sign * function(line, new)
        # The four points are put in order, and the three around the highest are kept.
        upper = (f_new > f[1]) == right
        x, f = (
            np.where(upper, four[1:], four[:-1])
            for old, added in ((x, new), (f, f_new))
            for four in [np.where(right, [*old[:2], added, old[2]], [old[0], added, *old[1:]])]
        )
        scan[line, step + 1], values[line, step + 1] = x[1], sign * f[1]
    return scan, values
