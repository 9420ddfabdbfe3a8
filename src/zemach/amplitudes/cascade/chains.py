"""The chains of a cascade, and what they share at some events.

A *chain* has one coupling at each vertex and one piece of each lineshape. It is a coefficient times
a sum over the assignments of identical particles, each a spin factor times functions of masses.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np

from zemach.amplitudes.cascade.trees import DecayTree
from zemach.amplitudes.shared_work import SquaredMasses
from zemach.core.arrays import Array, Columns, Numeric
from zemach.parameters.space import Coefficient, ParameterValues, Quantity
from zemach.phasespace.nbody.geometry import DecayGeometry, mass_squared
from zemach.physics.helicity_frames import RestFrame, Subset
from zemach.physics.kinematics import Channel, breakup_momentum2
from zemach.physics.spin_factors import SpinVertex, spin_factor

#: The final particles of the two daughters at a vertex. Where only the decaying state's own mass
#: matters, they are all in the first.
Split: TypeAlias = tuple[Subset, Subset]


class VertexMasses(SquaredMasses):
    """The squared mass s of a state at some events in GeV², with its daughters' masses in GeV."""

    def __init__(self, s: Array, a: Numeric, b: Numeric) -> None:
        super().__init__(s)
        self.a, self.b, self._pole_q2 = a, b, None

    @classmethod
    def joined(cls, blocks: Sequence[VertexMasses]) -> VertexMasses:
        """Return the masses at the events of all these blocks."""
        each = zip(*((block.s, block.a, block.b) for block in blocks), strict=True)
        s, a, b = (np.concatenate(own) if np.ndim(own[0]) else own[0] for own in each)
        return cls(s, a, b)

    def q2(self, channel: Channel | None = None) -> Array:
        return self.shared("q2", lambda: np.maximum(breakup_momentum2(self.s, self.a, self.b), 0))

    def pole_q2(self, usual: Numeric) -> Numeric:
        return usual if self._pole_q2 is None else self._pole_q2

    def with_pole(self, pole_q2: Numeric) -> VertexMasses:
        """Return the same masses, with this squared breakup momentum at the pole."""
        found = copy(self)
        found._pole_q2 = pole_q2
        return found


@dataclass(frozen=True, eq=False)
class MassFunction:
    """A factor of a chain that depends on the masses at one vertex: a lineshape or a barrier."""

    #: What a message calls it.
    label: str
    function: Callable[[VertexMasses, ParameterValues], Numeric]
    #: The values that it depends on, fixed ones too.
    inputs: tuple[Quantity, ...]
    #: All else that decides it, as text.
    definition: str
    #: Whether it depends on the masses of the daughters.
    of_daughters: bool
    #: Its L, if it is q^L times the barrier of Blatt and Weisskopf. The only input is the radius.
    blatt_weisskopf: int | None = None

    @cached_property
    def free(self) -> frozenset[int]:
        """The indices of the free parameters that change it."""
        return frozenset().union(*(each.free for each in self.inputs))

    def defined_at(self, point: ParameterValues) -> str:
        """Return its whole definition at these plain values, for a cache's key."""
        return f"{self.definition}{[np.ravel(point[each]).tolist() for each in self.inputs]}"


class Assignment(NamedTuple):
    """A chain with each final particle in one place."""

    factor: float
    #: The spin factor. It is None for a constant over the whole phase space.
    spins: SpinVertex | None
    #: The vertex of each of the chain's `functions`.
    splits: tuple[Split, ...]


@dataclass(frozen=True, eq=False)
class DecayChain:
    """One product of couplings, with the function of the events that it multiplies."""

    #: The label of its term, and that of its group or else of its term again.
    name: str
    wave: str
    #: The product of its `couplings`.
    coefficient: Coefficient
    couplings: tuple[Coefficient, ...]
    #: The factor that makes its barriers 1 at the nominal masses.
    scale: Quantity
    functions: tuple[MassFunction, ...]
    assignments: tuple[Assignment, ...]
    tree: DecayTree | None

    @cached_property
    def floating(self) -> tuple[MassFunction, ...]:
        """Those of its functions that a free parameter changes."""
        return tuple(each for each in self.functions if each.free)

    @cached_property
    def free(self) -> frozenset[int]:
        """The indices of the free parameters that change it, other than by its couplings."""
        return self.scale.free.union(*(each.free for each in self.floating))

    def defined_at(self, point: ParameterValues) -> str:
        """Return the definition of all but its coefficient and its floating functions."""
        functions = [None if each.free else each.defined_at(point) for each in self.functions]
        return repr((functions, self.assignments))


class DecayEvents:
    """A block of events, which keeps the frames, the masses and the factors that chains share.

    Use it in a `with` block. `mirrored` reverses all momenta, for the conjugate decay. `rows`
    combines the projections of the parent's spin, as (combinations, projections).
    """

    def __init__(
        self, geometry: DecayGeometry, columns: Columns, mirrored: bool, rows: Array
    ) -> None:
        self._geometry, self._rows, self._vectors = geometry, rows, geometry.vectors(columns)
        if mirrored:
            self._vectors[:, 1:] *= -1
        self.count = self._vectors.shape[-1]
        self._frame = RestFrame(
            {n: (e, x, y, z) for n, (e, x, y, z) in enumerate(self._vectors, 1)}
        )
        self._known: dict[object, Numeric] = {}

    def __enter__(self) -> DecayEvents:
        return self

    def __exit__(self, *_: object) -> None:
        self._frame.release()

    def _shared(self, key: object, compute: Callable[[], Numeric]) -> Numeric:
        if key not in self._known:
            self._known[key] = compute()
        return self._known[key]

    def _s(self, subset: Subset) -> Array:
        if (mass := self._geometry.fixed.get(subset)) is not None:
            return np.full(self.count, mass * mass)
        return self._shared(subset, lambda: np.maximum(mass_squared(self._vectors, subset), 1e-30))

    def masses(self, split: Split) -> VertexMasses:
        """Return the masses at a vertex."""

        def compute() -> VertexMasses:
            fixed = {**self._geometry.fixed, (): np.nan}
            a, b = (fixed[each] if each in fixed else np.sqrt(self._s(each)) for each in split)
            return VertexMasses(self._s(tuple(sorted((*split[0], *split[1])))), a, b)

        return self._shared(split, compute)

    def spin_factor(self, spins: SpinVertex | None) -> Array:
        """Return a spin factor as (combinations of projections, helicities, events)."""
        if spins is None:
            return np.ones((1, 1, self.count))

        def compute() -> Array:
            own = spin_factor(spins, self._frame)
            return own if len(own) == 1 else np.tensordot(self._rows, own, 1)

        return self._shared(spins, compute)

    def radial(
        self, chain: DecayChain, assignment: Assignment, point: ParameterValues, floating: bool
    ) -> Numeric:
        """Return the product of a chain's functions, with or without the `floating` ones.

        All calls for one block must have the same plain point.
        """
        found: Numeric = assignment.factor
        for function, split in zip(chain.functions, assignment.splits, strict=True):
            if floating or not function.free:
                if (function, split) not in self._known:
                    self._known[function, split] = function.function(self.masses(split), point)
                found = found * self._known[function, split]
        return found
