"""Exact generation of events by accept-reject under an envelope that follows narrow peaks."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from zemach.core.arrays import BLOCK, Array, Columns, join, length, take
from zemach.core.errors import InputError
from zemach.phasespace.base import Domain, Grid
from zemach.phasespace.cells import Cells, Located

_MARGIN = 1.2
_FLOOR = 1e-4  # no cell is left without proposals, so a peak that the pilot missed shows up
_WASTEFUL = 300  # proposals for each event
_WALK = 8  # rows that are tried in turn, before a binary search takes over
_PILOT = 6  # points in each cell of the pilot sample, from which the first heights are found
#: Generation gives up if the envelope is still being raised after this many proposals, and if it
#: has accepted less than this share of them.
_PATIENCE, _HOPELESS = 10**8, 1e-6


class _Steps(NamedTuple):
    """The heights of an envelope in its cells, each cell's share of it, and its integral."""

    heights: list[Array]  # for each chart
    shares: Array  # of the proposals, for the cells of all charts in a row
    mass: float


class Target(NamedTuple):
    """The function that events are to follow. It counts as zero outside the domain, if given."""

    function: Callable[[Columns], Array]
    domain: Domain | None

    def __call__(self, columns: Columns) -> Array:
        values = self.function(columns)
        if self.domain is not None:
            values = np.where(self.domain.inside(columns), values, 0)
        if not 0 <= values.min() <= values.max() < np.inf:
            raise InputError("events cannot be generated: the model is negative or not finite.")
        return values


class Envelope:
    """A sum of step functions, one on each chart, that lies above a function.

    If a proposal ever shows that it does not, it is raised there and generation starts again, so
    events are never drawn from a flattened peak.
    """

    def __init__(self, function: Callable[[Columns], Array], domain: Domain, grid: Grid) -> None:
        self._charts = [Cells(chart) for chart in grid.charts()]
        self._volumes = [chart.volumes for chart in self._charts]
        self._target = Target(function, None if self._charts[0].within else domain)
        rng = np.random.default_rng(0)  # the envelope does not shape the events, only their cost
        rule = grid.rule(order=3)
        pilot = [dict(rule.columns)]
        for chart, volumes in zip(self._charts, self._volumes, strict=True):
            cells = np.repeat(np.arange(len(volumes)), _PILOT)
            # A beta distribution favours the cells' edges, where a slope has its maximum.
            pilot.append(chart.placed(cells, lambda size: rng.beta(0.4, 0.4, size)))
        self._steps = self._stepped(self._fitted(join(pilot)))
        self._area = max(float(rule.weights @ function(rule.columns)), 1e-3 * self._steps.mass)

    @property
    def wasteful(self) -> bool:
        """Whether it lies far above the function, as it does if that is infinite at an edge."""
        return self._steps.mass > _WASTEFUL * self._area

    def _fitted(self, pilot: Columns) -> list[Array]:
        values = self._target(pilot)
        located = [chart.located(pilot) for chart in self._charts]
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
        """Generate `count` unweighted events that follow the function.

        `advance` is told of each batch of accepted events, and gets a negative count on a restart.
        """
        steps = self._steps
        kept: list[dict[str, Array]] = []
        have = proposed = passed = 0
        while have < count or not kept:
            wanted = count - have
            size = min(int((wanted + 2 * wanted**0.5) * steps.mass / self._area) + 10, 2 * BLOCK)
            proposal, located = self._proposed(steps, size, rng)
            ratios = self._target(proposal) / _summed(steps.heights, located)
            proposed += size
            if ratios.max() > 1:
                if proposed > _PATIENCE and passed < _HOPELESS * proposed:
                    raise InputError(
                        "events cannot be generated: the model seems to be infinite somewhere. "
                        "Check its values, or leave that place out of the ranges."
                    )
                over, heights = ratios > 1, []
                for height, (cell, _) in zip(steps.heights, located, strict=True):
                    raised = np.ones(len(height))
                    np.maximum.at(raised, cell[over], 2 * ratios[over])
                    heights.append(height * raised)
                advance(-have)
                steps, kept, have = self._stepped(heights), [], 0
                continue
            accepted = np.flatnonzero(rng.random(size) < ratios)
            # Proposals come cell by cell; an event's place in the sample must not tell which.
            rng.shuffle(accepted)
            kept.append(take(proposal, accepted[:wanted]))
            have, passed = have + length(kept[-1]), passed + len(accepted)
            advance(length(kept[-1]))
        return join(kept) if len(kept) > 1 else kept[0]

    def _stepped(self, heights: list[Array]) -> _Steps:
        masses = np.concatenate([h * v for h, v in zip(heights, self._volumes, strict=True)])
        return _Steps(heights, masses / masses.sum(), masses.sum())

    def _proposed(
        self, steps: _Steps, size: int, rng: np.random.Generator
    ) -> tuple[Columns, list[Located]]:
        counts, parts = rng.multinomial(size, steps.shares), []
        for chart, volumes in zip(self._charts, self._volumes, strict=True):
            cells, counts = (
                np.repeat(np.arange(len(volumes)), counts[: len(volumes)]),
                counts[len(volumes) :],
            )
            parts.append(chart.placed(cells, rng.random))
        if len(parts) == 1:
            return parts[0], [(cells, self._charts[0].measure(parts[0]))]
        proposal = join(parts)
        return proposal, [chart.located(proposal) for chart in self._charts]


def _summed(heights: list[Array], located: list[Located]) -> Array:
    parts = [h[cell] / measure for h, (cell, measure) in zip(heights, located, strict=True)]
    return sum(parts[1:], parts[0])


class RowDrawer:
    """Draws the indices of rows with replacement, with probabilities in proportion to `odds`.

    It inverts their running sum. A table tells where in that to start looking.
    """

    def __init__(self, odds: Array) -> None:
        if (odds < 0).any():
            raise InputError("events cannot be drawn from a sample with negative weights.")
        if not 0 < odds.sum() < np.inf:
            raise InputError("events cannot be generated: the model is zero or not finite.")
        self._running = np.cumsum(odds / odds.sum())
        self._running /= self._running[-1]
        slots = 1 << min(len(odds).bit_length(), 20)  # A power of two scales without rounding.
        self._table = np.searchsorted(self._running, np.arange(slots) / slots, side="right")

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """Return `count` indices."""
        uniform = rng.random(count)
        rows = self._table[(uniform * len(self._table)).astype(np.intp)]
        short = np.flatnonzero(self._running[rows] <= uniform)
        for _ in range(_WALK):
            rows[short] += 1
            short = short[self._running[rows[short]] <= uniform[short]]
        rows[short] = np.searchsorted(self._running, uniform[short], side="right")
        return rows
