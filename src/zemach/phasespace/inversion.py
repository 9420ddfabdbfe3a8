"""Quick generation of one observable, by inverting a fine table of its cumulative distribution."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from zemach.core.arrays import Array, Columns
from zemach.phasespace.base import Domain, Grid
from zemach.phasespace.quadrature import gauss

#: The mean squared relative difference between the density and the table's steps. A result of a
#: fit moves by about this share of a shape's width: 0.01σ in the largest toy that is allowed.
_MISMATCH = 5e-7
#: The table's integral must agree to this share with the one that normalises the density.
_INTEGRAL_TOLERANCE = 1e-6
_MOST_CELLS, _MOST_ROUNDS, _NODES = 200_000, 6, 3
#: No toy study draws an event from a cell with less than this share of the integral.
_NEGLIGIBLE = 1e-16


@dataclass(frozen=True)
class InverseTable:
    """The edges of narrow cells, each with the share of the events that lie below it.

    Each cell gets its exact share of the events, and they lie evenly within it.
    """

    name: str
    edges: Array
    below: Array

    @classmethod
    def of(
        cls, density: Callable[[Columns], Array], domain: Domain, grid: Grid
    ) -> InverseTable | None:
        """Return the table of a normalised density, or None if no table follows it closely."""
        (name,), (edges,) = domain.names, grid.charts()[0].edges

        def at(x: Array) -> Array:
            return np.where(domain.inside({name: x}), density({name: x}), 0)

        for _ in range(_MOST_ROUNDS):
            x, weights = (each.reshape(-1, _NODES) for each in gauss(edges[:-1], edges[1:], _NODES))
            values, widths = at(x.ravel()).reshape(x.shape), np.diff(edges)
            if not 0 <= values.min() <= values.max() < np.inf:
                return None
            shares = (values * weights).sum(axis=1)
            means = np.maximum(shares / widths, 1e-300)[:, None]
            mismatch = shares * ((values / means - 1) ** 2 * weights).sum(axis=1) / widths
            if mismatch.sum() < _MISMATCH:
                break
            # The mismatch falls with the square of a cell's width. This takes the fewest cells.
            roots = np.cbrt(mismatch)
            parts = np.ceil(roots * np.sqrt(2 * roots.sum() / _MISMATCH)).clip(1)
            if parts.sum() > _MOST_CELLS:
                return None
            edges = np.interp(np.arange(parts.sum() + 1), np.append(0, np.cumsum(parts)), edges)
        else:
            return None
        # A fit could not take an event from where the density is zero.
        used = shares > _NEGLIGIBLE
        ends = [(edges[:-1] + share * widths)[used] for share in (1e-4, 1 - 1e-4)]
        if abs(shares.sum() - 1) > _INTEGRAL_TOLERANCE or not (at(np.concatenate(ends)) > 0).all():
            return None
        below = np.append(0, np.cumsum(shares * used))
        return cls(name, edges, below / below[-1])

    def ascending(self, count: int, rng: np.random.Generator) -> dict[str, Array]:
        """Generate `count` events in ascending order, in which the search is much faster."""
        shares = rng.random(count)
        shares.sort()
        return {self.name: np.interp(shares, self.below, self.edges)}

    def draw(
        self, count: int, rng: np.random.Generator, advance: Callable[[int], None]
    ) -> dict[str, Array]:
        """Generate `count` events in random order, and tell `advance` of them."""
        events = self.ascending(count, rng)
        rng.shuffle(events[self.name])
        advance(count)
        return events
