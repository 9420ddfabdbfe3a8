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
MOST_PANELS = 3000
#: The number of parts of a sample whose spread gives the error of an integral over it.
PARTS = 8

#: Non-negative functions, as (functions, points), that together show all an integrand's structure.
Probe: TypeAlias = Callable[[Columns], Array]


class Rule(NamedTuple):
    """Weighted points that stand for an integral: Gauss nodes, or simulated events."""

    columns: Columns
    weights: Array

    @property
    def definition(self) -> list[object]:
        """The points and their weights, as ingredients for an `ArrayCache`."""
        return [*self.columns, *self.columns.values(), self.weights]

    def part(self, which: Array | slice) -> "Rule":
        """Return the points that a mask, indices or a slice selects, with their weights."""
        return Rule(take(self.columns, which), self.weights[which])

    def parts(self) -> list["Rule"]:
        """Return `PARTS` runs of neighbouring points, of nearly the same size."""
        return [self.part(each) for each in part_slices(len(self.weights))]

    def where(self, kept: Array) -> "Rule":
        """Return the points that a mask keeps. It works in blocks, for samples of any size."""
        if kept.all():
            return self

        def chosen(column: Array) -> Array:
            return by_block(lambda block: column[block][kept[block]], len(kept))

        return Rule({name: chosen(c) for name, c in self.columns.items()}, chosen(self.weights))

    def each(self, function: Callable[["Rule"], Array]) -> Array:
        """Return the function's value at each point, working in blocks for large samples."""
        return by_block(lambda block: function(self.part(block)), len(self.weights))

    def divided(self, divisor: float) -> "Rule":
        """Return the same points, with their weights divided by this number."""
        return Rule(self.columns, self.each(lambda some: some.weights / divisor))

    def thinned(self, enough: int) -> "Rule":
        """Return evenly picked points: between `enough` and twice as many, or all if fewer."""
        return self.part(slice(None, None, max(1, len(self.weights) // enough)))


def part_slices(count: int) -> list[slice]:
    """Return the rows of each of the `parts` of a rule with so many points."""
    return [slice(count * index // PARTS, count * (index + 1) // PARTS) for index in range(PARTS)]


def variance_of_sum(parts: Array) -> Array:
    """Return the variance of a sum over a sample, from its parts' sums on the first axis."""
    return PARTS * parts.var(axis=0, ddof=1)


@cache
def _legendre(order: int) -> tuple[Array, Array]:
    nodes, weights = np.polynomial.legendre.leggauss(order)
    return (nodes + 1) / 2, weights / 2


def gauss(low: Array, high: Array, order: int = ORDER) -> tuple[Array, Array]:
    """Return the Gauss-Legendre nodes and weights of these panels, each as (panels * order,)."""
    nodes, weights = _legendre(order)
    width = (high - low)[:, None]
    return (low[:, None] + width * nodes).ravel(), (width * weights).ravel()


def edges_within(low: float, high: float, *candidates: Array) -> Array:
    """Return the ends and the candidates between them, sorted, with near-duplicates removed."""
    inner = np.sort(np.concatenate([[], *candidates]))
    sliver = 1e-13 * max(abs(low), abs(high))
    inner = inner[(inner > low + sliver) & (inner < high - sliver)]
    inner = inner[np.diff(inner, prepend=-np.inf) > sliver]
    return np.concatenate([[low], inner, [high]])


def subdivided(edges: Array, parts: int) -> Array:
    """Return the edges after each panel is cut into `parts` equal panels."""
    steps = np.arange((len(edges) - 1) * parts + 1) / parts
    return np.interp(steps, np.arange(len(edges)), edges)


def refined(
    edges: Array,
    integrate: Callable[[Array, Array], Array],
    most: int = MOST_PANELS,
    tolerance: float = TOLERANCE,
) -> Array:
    """Return the edges after halving panels until that does not change the integrals any more.

    `integrate(low, high)` gives the integrals of some functions, as (functions, panels). The
    halving stops when there are more than `most` panels.
    """
    low, high = edges[:-1], edges[1:]
    coarse = integrate(low, high)
    found, settled = [edges], np.zeros(len(coarse))
    for _ in range(_DEEPEST):
        middle = (low + high) / 2
        halves = integrate(np.concatenate([low, middle]), np.concatenate([middle, high]))
        left, right = np.split(halves, 2, axis=1)
        scale = settled + np.abs(halves).sum(axis=1)
        rough = (np.abs(left + right - coarse) > tolerance * scale[:, None]).any(axis=0)
        if not rough.any() or sum(map(len, found)) > most:
            break
        settled = settled + np.abs(coarse[:, ~rough]).sum(axis=1)
        found.append(middle[rough])
        low, high = (
            np.concatenate([a[rough], b[rough]]) for a, b in ((low, middle), (middle, high))
        )
        coarse = np.hstack([left[:, rough], right[:, rough]])
    return np.unique(np.concatenate(found))


def panel_sums(values: Array, weights: Array) -> Array:
    """Integrate values at the nodes of `gauss`, from (functions, nodes) to (functions, panels)."""
    return (values * weights).reshape(len(values), -1, ORDER).sum(axis=2)
