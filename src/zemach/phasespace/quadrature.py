"""Gauss-Legendre rules on panels, and the search for panels that are fine enough."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple, TypeAlias

import numpy as np

from zemach.core.arrays import Array, Columns, by_block, take

ORDER = 8
#: A panel is halved while that changes an integral by more than this share of the whole.
TOLERANCE = 1e-7
_DEEPEST = 30
_MOST_PANELS = 3000

#: Non-negative functions, one to a row, that between them show all of an integrand's structure.
Probe: TypeAlias = Callable[[Columns], Array]


class Rule(NamedTuple):
    """Weighted points that stand for an integral: Gauss nodes, or simulated events."""

    columns: Columns
    weights: Array

    def part(self, which: Array | slice) -> "Rule":
        return Rule(take(self.columns, which), self.weights[which])

    def where(self, kept: Array) -> "Rule":
        """Like `part` with a mask, for samples of any size."""
        if kept.all():
            return self

        def chosen(column: Array) -> Array:
            return by_block(lambda block: column[block][kept[block]], len(kept))

        return Rule({name: chosen(c) for name, c in self.columns.items()}, chosen(self.weights))

    def each(self, function: Callable[["Rule"], Array]) -> Array:
        """A number for each point, for samples of any size."""
        return by_block(lambda block: function(self.part(block)), len(self.weights))

    def thinned(self, enough: int) -> "Rule":
        """Evenly picked points: all, or between that many and twice as many."""
        return self.part(slice(None, None, max(1, len(self.weights) // enough)))


@cache
def _legendre(order: int) -> tuple[Array, Array]:
    nodes, weights = np.polynomial.legendre.leggauss(order)
    return (nodes + 1) / 2, weights / 2


def gauss(low: Array, high: Array, order: int = ORDER) -> tuple[Array, Array]:
    """Nodes and weights, panel after panel."""
    nodes, weights = _legendre(order)
    width = (high - low)[:, None]
    return (low[:, None] + width * nodes).ravel(), (width * weights).ravel()


def edges_within(low: float, high: float, *candidates: Array) -> Array:
    """The ends and whatever lies between them, sorted, without slivers that rounding made."""
    inner = np.unique(np.concatenate([[], *candidates]))
    sliver = 1e-13 * max(abs(low), abs(high))
    inner = inner[(inner > low + sliver) & (inner < high - sliver)]
    inner = inner[np.diff(inner, prepend=-np.inf) > sliver]
    return np.concatenate([[low], inner, [high]])


def subdivided(edges: Array, parts: int) -> Array:
    steps = np.arange((len(edges) - 1) * parts + 1) / parts
    return np.interp(steps, np.arange(len(edges)), edges)


def refined(edges: Array, integrate: Callable[[Array, Array], Array]) -> Array:
    """Halve panels until that no longer matters.

    `integrate(low, high)` gives the integrals of some functions, as (functions, panels).
    """
    low, high = edges[:-1], edges[1:]
    coarse = integrate(low, high)
    found, settled = [edges], np.zeros(len(coarse))
    for _ in range(_DEEPEST):
        middle = (low + high) / 2
        halves = integrate(np.concatenate([low, middle]), np.concatenate([middle, high]))
        left, right = np.split(halves, 2, axis=1)
        scale = settled + np.abs(halves).sum(axis=1)
        rough = (np.abs(left + right - coarse) > TOLERANCE * scale[:, None]).any(axis=0)
        if not rough.any() or sum(map(len, found)) > _MOST_PANELS:
            break
        settled = settled + np.abs(coarse[:, ~rough]).sum(axis=1)
        found.append(middle[rough])
        low, high = (
            np.concatenate([a[rough], b[rough]]) for a, b in ((low, middle), (middle, high))
        )
        coarse = np.hstack([left[:, rough], right[:, rough]])
    return np.unique(np.concatenate(found))


def panel_sums(values: Array, weights: Array) -> Array:
    """(functions, nodes) on the nodes of `gauss`, to (functions, panels)."""
    return (values * weights).reshape(len(values), -1, ORDER).sum(axis=2)
