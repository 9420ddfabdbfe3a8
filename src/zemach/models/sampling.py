"""Exact generation of events by accept-reject under an envelope that follows narrow peaks."""

from collections.abc import Callable

import numpy as np

from zemach.core.arrays import BLOCK, Array, Columns, join, length, take
from zemach.core.errors import InputError
from zemach.models.domains import Chart, Domain, Grid

_MARGIN = 1.2
_FLOOR = 1e-4  # no cell is left without proposals, so a peak that the pilot missed shows up
_PILOT = 6  # points in each cell


class Envelope:
    """A sum of step functions, one on each chart, that lies above a function.

    If a proposal ever shows that it does not, it is raised there and generation starts again, so
    events are never drawn from a flattened peak.
    """

    def __init__(self, function: Callable[[Columns], Array], domain: Domain, grid: Grid) -> None:
        self._function, self._domain, self._charts = function, domain, grid.charts()
        self._volumes = [
            np.prod(np.meshgrid(*map(np.diff, chart.edges), indexing="ij"), axis=0).ravel()
            for chart in self._charts
        ]
        rng = np.random.default_rng(0)  # the envelope does not shape the events, only their cost
        pilot = [dict(grid.rule(order=3).columns)]
        for chart, volumes in zip(self._charts, self._volumes, strict=True):
            cells = np.repeat(np.arange(len(volumes)), _PILOT)
            # A beta distribution favours the cells' edges, where a slope has its maximum.
            pilot.append(_placed(chart, cells, lambda size: rng.beta(0.4, 0.4, size)))
        self._heights = self._fitted(join(pilot))

    def _target(self, columns: Columns) -> Array:
        values = np.where(self._domain.inside(columns), self._function(columns), 0)
        if not (values >= 0).all() or not np.isfinite(values).all():
            raise InputError("events cannot be generated: the model is negative or not finite.")
        return values

    def _fitted(self, pilot: Columns) -> list[Array]:
        values = self._target(pilot)
        located = [_located(chart, pilot) for chart in self._charts]
        heights = [
            np.bincount(cell, values * measure, len(volumes))
            / np.maximum(np.bincount(cell, minlength=len(volumes)), 1)
            for (cell, measure), volumes in zip(located, self._volumes, strict=True)
        ]
        for _ in range(4):
            ratios = values / np.maximum(_summed(heights, located), 1e-300)
            for height, (cell, _) in zip(heights, located, strict=True):
                worst = np.zeros(len(height))
                np.maximum.at(worst, cell, ratios)
                height *= worst
        if not any(height.any() for height in heights):
            raise InputError("events cannot be generated: the model is zero everywhere.")
        pairs = list(zip(heights, self._volumes, strict=True))
        return [_MARGIN * h + _FLOOR * (h @ v) / v.sum() for h, v in pairs]

    def draw(
        self, count: int, rng: np.random.Generator, advance: Callable[[int], None]
    ) -> dict[str, Array]:
        heights = [height.copy() for height in self._heights]
        kept: list[dict[str, Array]] = []
        have, efficiency = 0, 0.3
        while have < count or not kept:
            size = int(np.clip(1.1 * (count - have) / efficiency, 256, 2 * BLOCK))
            proposal = self._proposed(heights, size, rng)
            located = [_located(chart, proposal) for chart in self._charts]
            ratios = self._target(proposal) / _summed(heights, located)
            if (over := ratios > 1).any():
                for height, (cell, _) in zip(heights, located, strict=True):
                    raised = np.ones(len(height))
                    np.maximum.at(raised, cell[over], 2 * ratios[over])
                    height *= raised
                advance(-have)
                kept, have = [], 0
                continue
            accepted = np.flatnonzero(rng.random(size) < ratios)
            efficiency = max(len(accepted), 1) / size
            # Proposals come chart by chart; an event's place in the sample must not tell which.
            kept.append(take(proposal, rng.permutation(accepted)[: count - have]))
            have += length(kept[-1])
            advance(length(kept[-1]))
        return join(kept)

    def _proposed(self, heights: list[Array], size: int, rng: np.random.Generator) -> Columns:
        masses = [h * v for h, v in zip(heights, self._volumes, strict=True)]
        flat = np.concatenate(masses)
        starts = np.cumsum([len(mass) for mass in masses])[:-1]
        counts = np.split(rng.multinomial(size, flat / flat.sum()), starts)
        return join(
            [
                _placed(chart, np.repeat(np.arange(len(n)), n), rng.random)
                for chart, n in zip(self._charts, counts, strict=True)
            ]
        )


def _placed(chart: Chart, cells: Array, offsets: Callable[[int], Array]) -> dict[str, Array]:
    indices = np.unravel_index(cells, [len(edges) - 1 for edges in chart.edges])
    return chart.to_columns(
        [
            edges[i] + (edges[i + 1] - edges[i]) * offsets(len(i))
            for edges, i in zip(chart.edges, indices, strict=True)
        ]
    )


def _located(chart: Chart, columns: Columns) -> tuple[Array, Array | float]:
    coordinates, measure = chart.from_columns(columns)
    cell = np.zeros(length(columns), dtype=np.intp)
    for edges, x in zip(chart.edges, coordinates, strict=True):
        cell = cell * (len(edges) - 1) + np.searchsorted(edges[1:-1], x, side="right")
    return cell, measure


def _summed(heights: list[Array], located: list[tuple[Array, Array | float]]) -> Array:
    parts = [h[cell] / measure for h, (cell, measure) in zip(heights, located, strict=True)]
    return sum(parts[1:], parts[0])
