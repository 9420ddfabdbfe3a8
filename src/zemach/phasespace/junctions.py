"""Junctions: where two pieces of a shape meet with the same value and slope.

The second derivatives jump there. A sum over fixed nodes gives the shape's integral well, but its
Hessian only if a panel ends at the junction. So in one variable the panels follow the junctions at
every evaluation. In two that is too slow, and they are made again at the fit's minimum.
"""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from zemach.autodiff.jets import Jet, linear, value_of
from zemach.core.arrays import Array, Numeric
from zemach.expressions.parsing import Node
from zemach.phasespace.base import positions, values_of
from zemach.phasespace.breakpoints import Breakpoint
from zemach.phasespace.quadrature import Rule, edges_within, gauss
from zemach.phasespace.roots import crossings

Function: TypeAlias = Callable[[Array], Array]

_SCAN, _ZOOM, _ZOOMS = 4097, 65, 3
#: The share of the range to which `search` finds a position.
PRECISION = 1e-6
_MOST_FOUND = 16
_GRADES = 4.0 ** -np.arange(3, 9)
#: A relative error that is large enough to have the rules made again, but too small to spoil a fit.
_WORTH_REFINING = 5e-5


def located(breakpoints: Sequence[Breakpoint], column: str, low: float, high: float) -> Array:
    """Return where the breakpoints lie along one column. Linear ones, as most are, need no scan."""
    found = [np.empty(0)]
    for breakpoint in breakpoints:
        if not _is_linear(breakpoint.node):
            found.append(positions([breakpoint], column, np.linspace(low, high, 2001)))
            continue
        start, stop = values_of(breakpoint.node, {column: np.array([low, high])})
        crossed = breakpoint.values[(breakpoint.values - start) * (breakpoint.values - stop) < 0]
        found.append(low + (high - low) * (crossed - start) / (stop - start))
    return np.concatenate(found)


def _is_linear(node: Node) -> bool:
    varying = [arg for arg in node.args if arg.names]
    allowed = (
        node.op in ("+", "-", "negative")
        or (node.op == "*" and len(varying) == 1)
        or (node.op == "/" and not node.args[1].names)
    )
    return not varying or (allowed and all(map(_is_linear, varying)))


def graded(points: Array, length: float) -> Array:
    """Return the points, with more panel edges that crowd towards each from both sides.

    A power of the distance from such a point may not be smooth. `length` is that of the range.
    """
    return np.add.outer(points, length * np.concatenate([-_GRADES, [0], _GRADES])).ravel()


def search(function: Function, low: float, high: float) -> Array:
    """Find where a function, its slope or its curvature jumps, from its values alone.

    Such a place is a spike in the fourth differences along a fine scan.
    """
    x = np.linspace(low, high, _SCAN)
    values = np.nan_to_num(function(x), posinf=0, neginf=0)
    fourth = np.pad(np.abs(np.diff(values, 4)), 2, "edge")
    near = np.pad(fourth, 5, "edge")
    around = np.maximum.reduce([near[:-10], near[1:-9], near[9:-1], near[10:]])
    highest = (fourth >= near[4:-6]) & (fourth > near[6:-4])
    rounding = 1e-11 * np.abs(values).max()
    (spikes,) = np.nonzero(highest & (fourth > 2 * around) & (fourth > rounding))
    if not len(spikes):
        return np.empty(0)
    found, step = x[spikes[np.argsort(-fourth[spikes])[:_MOST_FOUND]]], x[1] - x[0]
    for _ in range(_ZOOMS):
        scan = np.clip(found[:, None] + np.linspace(-3 * step, 3 * step, _ZOOM), low, high)
        values = np.nan_to_num(function(scan.ravel())).reshape(scan.shape)
        best = np.argmax(np.abs(np.diff(values, 4)), axis=1) + 2
        found, step = scan[np.arange(len(scan)), best], 6 * step / (_ZOOM - 1)
    return np.sort(found)


def kinked(function: Function, points: Array, low: float, high: float) -> Array:
    """Tell for each position from `search` whether the value or the slope jumps there."""
    x, step = np.linspace(low, high, _SCAN), PRECISION * (high - low)
    steepest = np.nanmax(np.abs(np.diff(function(x)))) / (x[1] - x[0])

    def bend(distance: float) -> Array:
        scan = points[:, None] + distance * np.array([-2, -1, 1, 2])
        return np.ptp(np.diff(function(scan.ravel()).reshape(scan.shape)) / np.diff(scan), axis=1)

    # Across a smooth peak, however narrow, the slope changes less over a shorter distance.
    return bend(step) > np.maximum(0.05 * steepest, 0.6 * bend(4 * step))


def misplacement(
    now: Sequence[Breakpoint], before: Sequence[Breakpoint], rule: Rule, values: Array
) -> float:
    """Estimate the error in the Hessian of an integral whose panels end at the junctions `before`.

    It follows from the share of the integral that has changed sides since. `rule` has edges at both
    sets of junctions, and `values` is the integrand at its nodes.
    """

    def sides(breakpoints: Sequence[Breakpoint]) -> list[Array]:
        return [values_of(m.node, rule.columns) > level for m in breakpoints for level in m.values]

    shares, old = np.abs(rule.weights * values), sides(before)
    moved = [min((shares @ (a != b) for b in old), default=np.inf) for a in sides(now)]
    return min(0.1 * max(moved, default=0.0) / shares.sum(), _WORTH_REFINING)


def followed_zeros(function: Callable[[Numeric], Numeric], scan: Array) -> list[Numeric]:
    """Return the zeros of a smooth function within the scan. They are jets if its values are."""
    _, found = crossings(lambda _, x: value_of(function(x)), scan[None], np.zeros(1))
    zeros, step = [], 1e-6 * (scan[-1] - scan[0])
    for x in found:
        slope = value_of(function(x + step) - function(x - step)) / (2 * step)
        for _ in range(3):  # Each of Newton's steps makes one more order of derivatives right.
            x = x - function(x) / slope
        zeros.append(x)
    return zeros


def moving_gauss(edges: Array, steps: Sequence[Numeric]) -> tuple[Numeric, Numeric]:
    """Return Gauss nodes and weights on panels that also end at these steps of the integrand.

    The nodes are stretched so that they move with each step that is a jet. In that frame the
    integrand is smooth in the parameters, so the derivatives of the sum are those of the integral.
    """
    (low, high), length = edges[[0, -1]], edges[-1] - edges[0]
    steps = [each for each in steps if low < value_of(each) < high]
    places = np.array(list(map(value_of, steps)))
    edges = edges_within(low, high, edges, graded(places, length))
    anchors = edges_within(low, high, places)
    moving = {np.abs(anchors - s.value).argmin(): s for s in steps if isinstance(s, Jet)}
    moved: Numeric = edges
    for anchor, step in moving.items():
        share = np.interp(edges, anchors, np.arange(len(anchors)) == anchor)
        moved = moved + share * (step - step.value)
    return (
        linear(lambda each: gauss(each[:-1], each[1:])[0], moved),
        linear(lambda each: gauss(each[:-1], each[1:])[1], moved),
    )
