"""The limits of the masses in a decay to several particles, and the trees that it can follow."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations, permutations, product
from typing import TypeAlias

import numpy as np

from zemach.core.arrays import Array, Columns
from zemach.phasespace.nbody.variables import momentum_columns
from zemach.physics import fourvectors
from zemach.physics.helicity_frames import Subset

#: A daughter's number, or the two branches of a decay.
Topology: TypeAlias = "int | tuple[Topology, Topology]"


def members(topology: Topology) -> Subset:
    """Return the numbers of the final particles of a tree."""
    if isinstance(topology, int):
        return (topology,)
    return tuple(sorted((*members(topology[0]), *members(topology[1]))))


def vertices(topology: Topology) -> Iterator[tuple[Topology, Topology]]:
    """Yield each decay of a tree, before those of its branches."""
    if not isinstance(topology, int):
        yield topology
        for branch in topology:
            yield from vertices(branch)


@dataclass(frozen=True)
class DecayGeometry:
    """The masses of a decay in GeV, with its identical daughters and its narrow states."""

    masses: tuple[float, ...]  # the parent's, then those of the daughters 1, 2, …
    #: For each daughter, the number of the first one that is identical to it.
    kinds: tuple[int, ...]
    #: The daughters of each state whose mass is fixed, with that mass.
    narrow: tuple[tuple[Subset, float], ...] = ()
    names: tuple[str, ...] = field(default=(), repr=False, compare=False)

    @property
    def everyone(self) -> Subset:
        """The numbers of all daughters."""
        return tuple(range(1, len(self.masses)))

    @cached_property
    def fixed(self) -> dict[Subset, float]:
        """The masses that are the same in every event: daughters, narrow states and the parent."""
        own: dict[Subset, float] = {(n,): self.masses[n] for n in self.everyone}
        return own | dict(self.narrow) | {self.everyone: self.masses[0]}

    def allows(self, subset: Subset) -> bool:
        """Tell whether these daughters can come from one state, as they divide no narrow one."""
        own, groups = set(subset), (set(group) for group, _ in self.narrow)
        return all(own <= group or own >= group or not own & group for group in groups)

    def least(self, subset: Subset) -> float:
        """Return the least mass of these daughters, in GeV."""
        total, left = 0.0, set(subset)
        for group in sorted(self.fixed, key=len, reverse=True):
            if left >= set(group):
                total, left = total + self.fixed[group], left - set(group)
        return total

    def container(self, subset: Subset) -> Subset:
        """Return the smallest state of fixed mass that has these daughters and more."""
        return min((group for group in self.fixed if set(group) > set(subset)), key=len)

    def limits(self, subset: Subset) -> tuple[float, float]:
        """Return the least and the greatest mass in GeV of daughters that it `allows`."""
        if subset in self.fixed:
            return self.fixed[subset], self.fixed[subset]
        outer = self.container(subset)
        rest = tuple(n for n in outer if n not in subset)
        return self.least(subset), self.fixed[outer] - self.least(rest)

    @cached_property
    def free_subsets(self) -> list[Subset]:
        """The sets of daughters that can come from one state, and whose mass varies."""
        sets = (s for n in self.everyone for s in combinations(self.everyone, n))
        return [each for each in sets if each not in self.fixed and self.allows(each)]

    @cached_property
    def exchanges(self) -> list[dict[int, int]]:
        """The relabellings of identical daughters that keep narrow states, the identity first."""
        found, groups = [], dict(self.narrow)
        for order in permutations(self.everyone):
            moved = dict(zip(self.everyone, order, strict=True))
            images = {tuple(sorted(moved[n] for n in group)): m for group, m in self.narrow}
            # The texts of the masses are compared, as a mass may not be known yet.
            same = all(repr(groups.get(group)) == repr(m) for group, m in images.items())
            if same and tuple(self.kinds[n - 1] for n in order) == self.kinds:
                found.append(moved)
        return found

    def topologies(self, subset: Subset | None = None) -> list[Topology]:
        """Return every tree of two-body decays that has all the narrow states."""
        first, *others = subset or self.everyone
        if not others:
            return [first]
        found: list[Topology] = []
        for some in (s for n in range(len(others)) for s in combinations(others, n)):
            sides = (first, *some), tuple(n for n in others if n not in some)
            if all(map(self.allows, sides)):
                found += product(self.topologies(sides[0]), self.topologies(sides[1]))
        return found

    def vectors(self, events: Columns) -> Array:
        """Return the four-momenta of the events, as (daughters, 4, events)."""
        names = momentum_columns(len(self.everyone))
        return np.array([events[name] for name in names], float).reshape(len(self.everyone), 4, -1)

    def as_columns(self, vectors: Array) -> dict[str, Array]:
        """Return four-momenta, given as (daughters, 4, events), as columns."""
        names = momentum_columns(len(vectors))
        return dict(zip(names, vectors.reshape(len(names), -1), strict=True))

    def energies(self, vectors: Array) -> Array:
        """Return the energies that go with the daughters' momenta and masses, in GeV."""
        squares = np.einsum("nie,nie->ne", vectors[:, 1:], vectors[:, 1:])
        return np.sqrt(squares + np.square(self.masses[1:])[:, None])


def at_rest(vectors: Array) -> Array:
    """Return (daughters, 4, events) in their parent's frame, without turning the axes."""
    whole = vectors.sum(axis=0)
    return np.array([fourvectors.in_frame(each, whole) for each in vectors])


def mass_squared(vectors: Array, subset: Subset) -> Array:
    """Return the squared mass in GeV² of some daughters, given all as (daughters, 4, events)."""
    return fourvectors.mass2(sum((vectors[n - 1] for n in subset[1:]), vectors[subset[0] - 1]))
