"""An envelope for generating many toys: slow to prepare, but with few proposals for each event."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from zemach.core.arrays import BLOCK, Array, Columns, blocks, join, length, take
from zemach.core.errors import InputError
from zemach.phasespace.base import Domain, Grid
from zemach.phasespace.cells import Cells
from zemach.phasespace.sampling import Target

_MARGIN = 1.15
_FLOOR = 1e-3  # No cell is left without proposals, so a peak that the pilot missed shows up.
#: The least and the most pilot points in each cell, and the number in all that is aimed at.
_IN_CELL, _PILOT = (20, 60), 120_000
#: Blocks of proposals try the heights out, until `_PASSES` in a row show less than the share
#: `_ABOVE` of the function above them.
_MOST_TRIALS, _PASSES, _ABOVE = 40, 4, 2e-5
#: The heights are fitted to these power means in turn, which come ever closer to the maximum.
_POWERS = (1,) * 8 + (2,) * 6 + (4,) * 6 + (8,) * 6 + (16,) * 6 + (32,) * 4


class _Points(NamedTuple):
    """The function's values at some points, and the points' places on each chart."""

    values: Array
    #: The cell, counted through all charts, as (charts, points).
    cells: Array
    #: What a cell of unit height adds to the envelope at the point, as (charts, points).
    gains: Array

    def envelope(self, heights: Array) -> Array:
        """Return the sum of the step functions with these heights, at each point."""
        return np.einsum("cp,cp->p", heights[self.cells], self.gains)


@dataclass
class _Layer:
    """The space between two envelopes, with the density of the proposals made in it so far."""

    below: Array | None
    thickness: Array
    density: float = 0.0


class TightEnvelope:
    """A sum of step functions, one on each chart, that is fitted to lie closely above a function.

    Proposals are a Poisson process in the space under the envelope, and the events are those under
    the function. Where a proposal shows the function to be higher, a layer is added and filled to
    the same density. The result is as if the envelope had been that high from the start.
    """

    def __init__(self, function: Callable[[Columns], Array], domain: Domain, grid: Grid) -> None:
        self._charts = [Cells(chart) for chart in grid.charts()]
        self._target = Target(function, None if self._charts[0].within else domain)
        self._volumes = np.concatenate([chart.volumes for chart in self._charts])
        self._starts = np.cumsum([0, *(len(chart.volumes) for chart in self._charts)])
        rng = np.random.default_rng(0)  # The envelope does not shape the events, only their cost.
        size = len(self._volumes)
        cells = np.repeat(np.arange(size), np.clip(_PILOT // size, *_IN_CELL))

        def offsets(count: int) -> Array:
            """Favour the cells' edges, where a slope has its maximum."""
            return np.sin(np.pi / 2 * rng.uniform(1e-3, 1 - 1e-3, count)) ** 2

        pilot = [self._points(self._placed(cells[block], offsets)) for block in blocks(len(cells))]
        heights = self._fitted(_Points(*map(np.hstack, zip(*pilot, strict=True))))
        # The rule has points in every piece that cuts and steps leave, however small it is.
        rule, area = grid.rule(order=3), 0.0
        for part in map(rule.part, blocks(len(rule.weights))):
            points = self._points(part.columns)
            heights += self._shortfall(heights, points, 1)
            area += part.weights @ points.values
        if not heights.any():
            raise InputError("events cannot be generated: the model is zero everywhere.")
        heights = _MARGIN * heights + _FLOOR * (heights @ self._volumes) / self._volumes.sum()
        heights = self._tried(heights, rng)
        self._heights, self._area = heights, max(area, 1e-3 * heights @ self._volumes)

    def _placed(self, cells: Array, offsets: Callable[[int], Array]) -> dict[str, Array]:
        """Return a random point in each of these cells, which are in increasing order."""
        parts = np.split(cells, np.searchsorted(cells, self._starts[1:-1]))
        each = zip(self._charts, parts, self._starts, strict=False)
        return join([chart.placed(own - start, offsets) for chart, own, start in each])

    def _points(self, columns: Columns) -> _Points:
        shape = (len(self._charts), length(columns))
        cells, gains = np.empty(shape, np.intp), np.empty(shape)
        for row, chart in enumerate(self._charts):
            cell, measure = chart.located(columns)
            cells[row], gains[row] = cell + self._starts[row], 1 / measure
        return _Points(self._target(columns), cells, gains)

    def _fitted(self, pilot: _Points) -> Array:
        """Return heights with a small integral that lie above the pilot's values.

        Each step scales a cell by a power mean of the ratio of function to envelope in it. That
        moves a narrow peak to the chart whose cells run along it.
        """
        cells, size = pilot.cells.ravel(), len(self._volumes)
        weights = pilot.gains / pilot.envelope(1 / self._volumes)
        totals = np.maximum(np.bincount(cells, weights.ravel(), size), 1e-300)

        def means(values: Array) -> Array:
            return np.bincount(cells, (weights * values).ravel(), size) / totals

        heights = means(pilot.values / pilot.gains.sum(axis=0))
        for power in _POWERS:
            ratios = pilot.values / np.maximum(pilot.envelope(heights), 1e-300)
            heights *= means(np.clip(ratios, 1e-3, 1e3) ** power) ** (1 / power)
        return heights + self._shortfall(heights, pilot, 1)

    def _tried(self, heights: Array, rng: np.random.Generator) -> Array:
        """Return the heights, raised wherever trial proposals find the function above them."""
        passes = 0
        for _ in range(_MOST_TRIALS):
            masses = heights * self._volumes
            cells = np.repeat(np.arange(len(masses)), rng.multinomial(BLOCK, masses / masses.sum()))
            points = self._points(self._placed(cells, rng.random))
            ratios = points.values / points.envelope(heights)
            passes = passes + 1 if np.maximum(ratios - 1, 0).sum() <= _ABOVE * ratios.sum() else 0
            heights = heights + self._shortfall(heights, points, _MARGIN**2)
            if passes == _PASSES:
                break
        return heights

    def _shortfall(self, heights: Array, points: _Points, margin: float) -> Array:
        """Return what the heights lack to reach `margin` times the values that lie above them.

        Of a point's cells, the one that adds least to the integral is raised.
        """
        envelope, added = points.envelope(heights), np.zeros(len(heights))
        over = np.flatnonzero(points.values > envelope)
        costs = self._volumes[points.cells[:, over]] / points.gains[:, over]
        chosen = np.argmin(costs, axis=0), over
        lacking = margin * points.values[over] - envelope[over]
        np.maximum.at(added, points.cells[chosen], lacking / points.gains[chosen])
        return added

    def draw(
        self, count: int, rng: np.random.Generator, advance: Callable[[int], None]
    ) -> dict[str, Array]:
        """Generate `count` unweighted events that follow the function, and tell `advance`."""
        heights, layers = self._heights, [_Layer(None, self._heights)]
        kept, have, density = [self._placed(np.empty(0, np.intp), rng.random)], 0, 0.0
        while have < count:
            density += (count - have + 2 * (count - have) ** 0.5 + 2) / self._area
            # The list grows while it is worked through.
            for layer in layers:
                while layer.density < density:
                    proposal = self._proposed(layer, density, rng)
                    if not length(proposal):
                        continue
                    points = self._points(proposal)
                    levels = rng.random(length(proposal)) * points.envelope(layer.thickness)
                    if layer.below is not None:
                        levels += points.envelope(layer.below)
                    kept.append(take(proposal, np.flatnonzero(levels < points.values)))
                    have += length(kept[-1])
                    if (added := self._shortfall(heights, points, 2)).any():
                        layers.append(_Layer(heights, added))
                        heights = heights + added
        advance(count)
        # Proposals come cell by cell; an event's place in the sample must not tell which.
        return take(join(kept), rng.permutation(have)[:count])

    def _proposed(
        self, layer: _Layer, density: float, rng: np.random.Generator
    ) -> dict[str, Array]:
        """Return about a block of proposals at most, which bring a layer nearer to this density."""
        cells = np.flatnonzero(layer.thickness)
        masses = layer.thickness[cells] * self._volumes[cells]
        before, layer.density = (
            layer.density,
            min(density, layer.density + 0.95 * BLOCK / masses.sum()),
        )
        counts = rng.poisson(masses * (layer.density - before))
        return self._placed(np.repeat(cells, counts), rng.random)
