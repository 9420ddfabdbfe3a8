"""A region of a decay's phase space, which is integrated on a quasi-random sample."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import ClassVar

import numpy as np

from zemach.core.array_cache import ArrayCache
from zemach.core.arrays import Array, Columns
from zemach.expressions.parsing import Node
from zemach.phasespace.base import Chart, Domain, EventSource, Grid, PhaseSpace, Support, values_of
from zemach.phasespace.breakpoints import Breakpoint
from zemach.phasespace.interval import Interval
from zemach.phasespace.nbody.channels import (
    SamplingChannel,
    channels_for,
    conditions_on,
    free_masses,
)
from zemach.phasespace.nbody.generator import ChannelGenerator
from zemach.phasespace.nbody.geometry import DecayGeometry
from zemach.phasespace.nbody.variables import subset_of
from zemach.phasespace.quadrature import ORDER, PARTS, Probe, Rule

_ANGLES = {"cos_helicity": 1.0, "cos_theta": 1.0, "plane_angle": np.pi, "phi": np.pi}
#: The number of points from which the range of an expression is taken.
_SCANNED = 20_000
#: The samples of this process. They are large, so they are not sent to workers with a run's cache.
_SAMPLES = ArrayCache()


def weighted(channels: Sequence[SamplingChannel], uniform: Sequence[Array]) -> Rule:
    """Return the points that each channel makes of its (dimensions, events) uniform numbers.

    Each channel must have as many events.
    """
    vectors = np.concatenate([c.points(u) for c, u in zip(channels, uniform, strict=True)], -1)
    masses = free_masses(channels, vectors)
    density = sum(channel.density(masses) for channel in channels) * uniform[0].shape[1]
    weights = np.ones(vectors.shape[-1]) / density
    return Rule(channels[0].geometry.as_columns(vectors), weights)


def random_points(
    geometry: DecayGeometry, count: int, breakpoints: Sequence[Breakpoint] = ()
) -> Rule:
    """Return about `count` weighted random points, always the same, in a random order."""
    channels, rng = channels_for(geometry, breakpoints, ()), np.random.default_rng(0)
    each = -(-count // len(channels))
    found = weighted(channels, [rng.random((c.dimensions, each)) for c in channels])
    return found.part(rng.permutation(len(found.weights)))


def _sobol(channels: Sequence[SamplingChannel], count: int) -> tuple[Array, ...]:
    """Return the columns and then the weights of about `count` points, in `PARTS` equal parts.

    Each part is a balanced run of each channel's Sobol sequence, and so a rule by itself. Its
    points are shuffled, because every second point of such a run would not be evenly spread.
    """
    from scipy.stats import qmc

    each = 2 ** max(round(np.log2(count / len(channels) / PARTS)), 3)
    engines = [qmc.Sobol(c.dimensions, bits=52, seed=i) for i, c in enumerate(channels)]
    rng, parts = np.random.default_rng(0), []
    for _ in range(PARTS):
        columns, weights = weighted(channels, [engine.random(each).T.copy() for engine in engines])
        parts.append(
            np.array([*columns.values(), weights / PARTS]).take(rng.permutation(len(weights)), 1)
        )
    return tuple(np.concatenate(parts, axis=1))


class SobolGrid(Grid):
    """The sampling channels for one integrand, and their points."""

    def __init__(self, domain: NBodyDomain, breakpoints: Sequence[Breakpoint]) -> None:
        self._domain = domain
        self._channels = channels_for(domain.geometry, breakpoints, domain.conditions)

    def rule(self, order: int = ORDER, more: Sequence[Breakpoint] = ()) -> Rule:
        domain, made_from = self._domain, list[object]()
        for channel in self._channels:
            densities = channel.densities.values()
            made_from += [channel.topology, *(x for d in densities for x in (d.edges, d.shares))]
        *columns, weights = _SAMPLES.get(
            [domain.geometry, domain.points, *made_from],
            lambda: _sobol(self._channels, domain.points),
        )
        whole = Rule(dict(zip(domain.names, columns, strict=True)), weights)
        return domain.kept(whole) if domain.conditions else whole

    def charts(self) -> list[Chart]:
        return []

    def generator(self, function: Callable[[Columns], Array]) -> EventSource:
        return ChannelGenerator(function, self._channels)


@dataclass(frozen=True)
class NBodyDomain(Domain):
    """The phase space of a decay in its daughters' four-momenta, with any cuts."""

    space: PhaseSpace
    geometry: DecayGeometry
    #: About how many points an integral has, before the cuts.
    points: int
    sampled: ClassVar[bool] = True

    @property
    def phase_space(self) -> PhaseSpace:
        return self.space

    def grid(self, breakpoints: Sequence[Breakpoint], probe: Probe, support: Support) -> Grid:
        return SobolGrid(self, breakpoints)

    def extent(self, node: Node) -> tuple[float, float]:
        if node.op in _ANGLES:
            return -_ANGLES[node.op], _ANGLES[node.op]
        if node.op == "where":  # A choice among identical daughters has the range of its cases.
            ends = [self.extent(each) for each in node.args[1:]]
            if ends[0] == ends[1]:
                return ends[0]
        if (subset := subset_of(node)) in self.geometry.free_subsets:
            low, high = self.geometry.limits(subset)
            start, stop = Interval(("m",), tuple(conditions_on(subset, self.conditions))).span
            return max(low, start), min(high, stop)
        return _scanned(self.geometry, node)


@lru_cache(maxsize=256)
def _scanned(geometry: DecayGeometry, node: Node) -> tuple[float, float]:
    """Return the range of an expression at random points, widened for the corners they miss."""
    values = values_of(node, random_points(geometry, _SCANNED).columns)
    low, near_low, near_high, high = np.nanquantile(values, [0, 1e-3, 1 - 1e-3, 1])
    return float(2 * low - near_low), float(2 * high - near_high)
