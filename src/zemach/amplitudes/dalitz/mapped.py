"""An intensity after a fixed linear map, which takes true points to measured ones."""

from typing import Protocol

import numpy as np

from zemach.autodiff.expansion import Expansion
from zemach.autodiff.perevent import PerEvent
from zemach.core.arrays import Array, Numeric


class LinearMap(Protocol):
    """A fixed linear map from an intensity at true points to one at measured points or bins."""

    def forward(self, rows: Array) -> Array:
        """Apply the map to (functions, true points), and return a table for a `ToEvents`."""

    def backward(self, weights: Array) -> Array:
        """Apply the transposed map, from weights (measured points,) to weights (true points,)."""


class ToEvents(Protocol):
    """The linear map from the measured points or bins to some events."""

    def values(self, table: Array) -> Array:
        """Return the functions in a table as (functions, events)."""

    def spread(self, weights: Array) -> Array:
        """Apply the transposed map, from weights (events,) to weights (measured points,)."""


class Mapped:
    """An intensity and its gradient after a linear map, at one point of parameter space.

    All blocks of events share it.
    """

    def __init__(self, smeared: LinearMap, true: PerEvent, size: int) -> None:
        self.smeared, self.true = smeared, true
        # The value and its gradient are fewer functions than the rows that make them.
        moving = np.flatnonzero(np.abs(true.mixing).sum(axis=1))
        functions = np.empty((1 + len(moving), len(true.value)))
        functions[0] = true.value
        if len(moving):
            np.matmul(true.mixing[moving], true.rows(), out=functions[1:])
        self.rows = smeared.forward(functions)
        self.combination, self.mixing = np.eye(len(functions))[0], np.zeros((size, len(functions)))
        self.mixing[moving, 1:] = np.eye(len(moving))


class AtEvents(PerEvent):
    """A mapped intensity at some events."""

    def __init__(self, grid: Mapped, lookup: ToEvents) -> None:
        self._grid, self._lookup, self._rows = grid, lookup, lookup.values(grid.rows)
        # Interpolation may give slightly negative values where the intensity vanishes.
        self.value = np.abs(self._rows[0])
        self.combination, self.mixing = grid.combination, grid.mixing

    def fill(self, out: Array, scale: Numeric) -> None:
        np.multiply(self._rows, scale, out=out)

    def total(self, weights: Array) -> Expansion:
        return self._grid.true.total(self._grid.smeared.backward(self._lookup.spread(weights)))
