"""Importance sampling of a decay's phase space, in several trees of two-body decays at once.

A *channel* is a tree in which each free mass is drawn from a density that follows the peaks of the
integrand. A point's weight is one over the sum of all channels' densities (Kleiss and Pittau,
Comput. Phys. Commun. 83 (1994) 141). The measure is Π q Π dm Π dΩ/4π, over the vertices and the
free masses, which is the same for every tree.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from zemach.core.arrays import Array, Numeric
from zemach.expressions.parsing import Node, name
from zemach.phasespace.base import satisfied
from zemach.phasespace.breakpoints import Breakpoint, boundaries
from zemach.phasespace.chebyshev import intervals
from zemach.phasespace.nbody.geometry import (
    DecayGeometry,
    Topology,
    mass_squared,
    members,
    vertices,
)
from zemach.phasespace.nbody.variables import subset_of
from zemach.phasespace.quadrature import edges_within
from zemach.physics.helicity_frames import Subset
from zemach.physics.kinematics import breakup_momentum2

#: The share of the points that ignore the peaks of a mass, and the number of cells that they have.
_SMOOTH, _CELLS = 0.25, 256
#: The factor on the density where a cut removes the mass. It is not zero, so no draw can fail.
_VETOED = 1e-4


class MassDensity:
    """A density of one mass that is constant in each cell. Its `edges` are in GeV."""

    def __init__(self, edges: Array, shares: Array) -> None:
        self.edges, self.shares = edges, shares / shares.sum()
        self._heights = self.shares / np.diff(edges)
        self._below = np.concatenate([[0], np.cumsum(self.shares)])

    def cells(self, mass: Array) -> Array:
        """Return the cell of each mass."""
        return intervals(self.edges[1:-1], mass)

    def height(self, mass: Array) -> Array:
        """Return the density at each mass, in 1/GeV."""
        return self._heights.take(self.cells(mass))

    def below(self, mass: Numeric) -> Numeric:
        """Return the share of the density that lies below each mass."""
        cell = self.cells(np.asarray(mass))
        return self._below.take(cell) + (mass - self.edges.take(cell)) * self._heights.take(cell)

    def quantile(self, share: Array) -> Array:
        """Return the masses below which these shares of the density lie."""
        cell = intervals(self._below[1:-1], share)
        return self.edges.take(cell) + (share - self._below.take(cell)) / self._heights.take(cell)


def conditions_on(subset: Subset, conditions: Sequence[Node]) -> list[Node]:
    """Return the conditions that use only the mass of these daughters, with `m` in its place."""
    own = [c.rewritten(lambda n: name("m") if subset_of(n) == subset else None) for c in conditions]
    return [each for each in own if each.names == ("m",)]


def _density(
    geometry: DecayGeometry, subset: Subset, peaks: list[Array], conditions: Sequence[Node]
) -> MassDensity:
    """Return a density with equal shares between the edges of each peak, and a smooth rest."""
    (low, high), cuts = geometry.limits(subset), conditions_on(subset, conditions)
    levels = [b.values for cut in cuts for b in boundaries(cut) if b.node == name("m")]
    edges = edges_within(low, high, np.linspace(low, high, _CELLS + 1), *peaks, *levels)
    middles = (edges[1:] + edges[:-1]) / 2
    # Phase space opens with a power of the distance from each end, which grows with the particles.
    outside = len(geometry.container(subset)) - len(subset) + 1
    opening = [
        (x / (high - low)) ** (1.5 * n - 2.5)
        for x, n in ((middles - low, len(subset)), (high - middles, outside))
    ]
    shape = opening[0] * opening[1]
    smooth = (shape + 0.1 * shape.max()) * np.diff(edges)
    peaked = [np.diff(np.interp(edges, each, np.linspace(0, 1, len(each)))) for each in peaks]
    shares = _SMOOTH * smooth / smooth.sum() + (1 - _SMOOTH) * sum(peaked) / max(len(peaks), 1)
    return MassDensity(edges, shares * np.where(satisfied(cuts, {"m": middles}), 1, _VETOED))


@dataclass(frozen=True)
class SamplingChannel:
    """One tree, with a density for each of its free masses."""

    geometry: DecayGeometry
    topology: Topology
    densities: Mapping[Subset, MassDensity]

    @property
    def dimensions(self) -> int:
        """The number of random numbers that a point takes."""
        return len(self.densities) + 2 * (len(self.geometry.everyone) - 1)

    def _draws(self, masses: Mapping[Subset, Numeric]) -> Iterator[tuple[Subset, Numeric]]:
        """Yield each free mass in the order of drawing, with the share of its density that is open.

        The caller must put each mass into `masses` before it asks for the next.
        """
        for vertex in vertices(self.topology):
            a, b = map(members, vertex)
            whole = masses[members(vertex)]
            if a in self.densities:
                yield a, self.densities[a].below(whole - self.geometry.least(b))
            if b in self.densities:
                yield b, self.densities[b].below(whole - masses[a])

    def points(self, uniform: Array) -> Array:
        """Turn (dimensions, events) numbers from 0 to 1 into (daughters, 4, events) momenta.

        The masses take the first numbers, and the orientation of the whole event the last.
        """
        masses: dict[Subset, Numeric] = dict(self.geometry.fixed)
        rows = iter(uniform)
        for subset, share in self._draws(masses):
            masses[subset] = self.densities[subset].quantile(next(rows) * share)
        momenta = _decayed(self.topology, masses, rows)
        return np.array([np.broadcast_arrays(*momenta[n]) for n in self.geometry.everyone])

    def density(self, masses: Mapping[Subset, Numeric]) -> Array:
        """Return the density of its points, at events with these masses in GeV."""
        found: Numeric = 1.0
        for subset, share in self._draws(masses):
            found = (
                found * self.densities[subset].height(masses[subset]) / np.maximum(share, 1e-100)
            )
        for vertex in vertices(self.topology):
            found = found / np.maximum(_breakup(vertex, masses), 1e-30)
        return found


def _breakup(vertex: tuple[Topology, Topology], masses: Mapping[Subset, Numeric]) -> Numeric:
    whole, a, b = (masses[members(each)] for each in (vertex, *vertex))
    return np.sqrt(np.maximum(breakup_momentum2(whole * whole, a, b), 0))


def _decayed(
    topology: Topology, masses: Mapping[Subset, Numeric], uniform: Iterator[Array]
) -> dict[int, list[Numeric]]:
    """Return the momenta of a tree's final particles in its own frame, by their numbers."""
    assert not isinstance(topology, int)
    q, aligned = _breakup(topology, masses), {}
    for branch, sign in zip(topology, (1, -1), strict=True):
        mass = masses[members(branch)]
        energy = np.sqrt(q * q + mass * mass)
        if isinstance(branch, int):
            aligned[branch] = [energy, 0.0, 0.0, sign * q]
            continue
        gamma, speed = energy / mass, sign * q / mass
        for number, (e, x, y, z) in _decayed(branch, masses, uniform).items():
            aligned[number] = [gamma * e + speed * z, x, y, gamma * z + speed * e]
    cos, phi = 2 * next(uniform) - 1, 2 * np.pi * next(uniform)
    sin, cos_phi, sin_phi, turned = np.sqrt(1 - cos * cos), np.cos(phi), np.sin(phi), {}
    for number, (e, x, y, z) in aligned.items():
        outward = cos * x + sin * z
        turned[number] = [
            e,
            cos_phi * outward - sin_phi * y,
            sin_phi * outward + cos_phi * y,
            cos * z - sin * x,
        ]
    return turned


def channels_for(
    geometry: DecayGeometry, breakpoints: Sequence[Breakpoint], conditions: Sequence[Node]
) -> list[SamplingChannel]:
    """Return the fewest channels that have each set of peaks that can occur together.

    A breakpoint in a mass that is not hard marks a peak, with equal shares between its values.
    """
    peaks = dict[Subset, dict[bytes, Array]]()
    for each in breakpoints:
        subset = None if each.hard or len(each.values) < 2 else subset_of(each.node)
        if subset in geometry.free_subsets:
            peaks.setdefault(subset, {})[each.values.tobytes()] = np.sort(each.values)
    wanted = {*peaks, *(s for s in geometry.free_subsets if conditions_on(s, conditions))}
    trees: dict[frozenset[Subset], Topology] = {}
    for topology in geometry.topologies():
        trees.setdefault(frozenset(map(members, vertices(topology))) & wanted, topology)
    chosen = [tree for own, tree in trees.items() if not any(own < other for other in trees)]
    free = [[s for s in map(members, vertices(t)) if s not in geometry.fixed] for t in chosen]
    densities = {
        subset: _density(geometry, subset, list(peaks.get(subset, {}).values()), conditions)
        for subset in {subset for own in free for subset in own}
    }
    return [
        SamplingChannel(geometry, tree, {subset: densities[subset] for subset in own})
        for tree, own in zip(chosen, free, strict=True)
    ]


def free_masses(channels: Sequence[SamplingChannel], vectors: Array) -> dict[Subset, Numeric]:
    """Return every mass in GeV that these channels need, at (daughters, 4, events) momenta."""
    subsets = {subset for channel in channels for subset in channel.densities}
    found = {s: np.sqrt(np.maximum(mass_squared(vectors, s), 1e-30)) for s in subsets}
    return {**channels[0].geometry.fixed, **found}
