"""A cascade that is bound to a fit's parameters, with the names of its results."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import TypeVar

import numpy as np

from zemach.amplitudes.cascade.bound_states import BoundState
from zemach.amplitudes.cascade.chains import DecayChain, DecayEvents
from zemach.amplitudes.cascade.polarisation import DensityMatrix
from zemach.amplitudes.fractions import NamedTerms
from zemach.core.arrays import Array, Columns, Numeric, blocks, length, take
from zemach.core.threads import in_threads
from zemach.parameters.kinds import ResultKind
from zemach.parameters.space import ParameterSet, ParameterValues
from zemach.phasespace.breakpoints import Breakpoint
from zemach.phasespace.nbody.geometry import DecayGeometry
from zemach.phasespace.nbody.variables import mass_of
from zemach.physics.spin_factors import SpinVertex

#: The chains share hundreds of arrays for each event. With more events at once, the memory for
#: those would go back to the system after each block, which doubles the time.
_EVENTS_AT_ONCE = 4096
#: A large model takes fewer events at once, so that its chains have at most this many numbers.
_NUMBERS_AT_ONCE = 2**23
_Found = TypeVar("_Found")


@dataclass(eq=False)
class ChainSet(NamedTerms[DecayChain]):
    """The chains of one model, in the order of the file."""

    geometry: DecayGeometry
    density: DensityMatrix
    states: dict[str, BoundState]
    parameter_set: ParameterSet
    #: Whether it is the conjugate decay, whose amplitude is taken at the reversed momenta.
    mirrored: bool

    @cached_property
    def spin_axes(self) -> list[int]:
        """The number of helicities of each daughter."""
        spins = self.terms[0].assignments[0].spins
        return [len(each.helicities) for each in sorted(spins.finals)] if spins else []

    @property
    def helicities(self) -> int:
        """The number of combinations of the daughters' helicities."""
        return prod(self.spin_axes)

    @cached_property
    def events_at_once(self) -> int:
        """The number of events in a block."""
        spins = self.helicities * self.density.rows.shape[1]
        numbers = spins * sum(len(chain.assignments) for chain in self.terms)
        return min(_EVENTS_AT_ONCE, _NUMBERS_AT_ONCE // numbers)

    def events(self, columns: Columns, whole: bool = False, combined: bool = True) -> DecayEvents:
        """Return a block of events. An integral over the `whole` phase space needs no mirror.

        Unless they are `combined` for the density matrix, the parent's projections stay apart.
        """
        rows = self.density.rows if combined else np.eye(self.density.rows.shape[1])
        return DecayEvents(self.geometry, columns, self.mirrored and not whole, rows)

    def in_blocks(
        self, columns: Columns, compute: Callable[[DecayEvents], _Found], **options: bool
    ) -> list[_Found]:
        """Return what `compute` gives for each block of the events. `options` are for `events`."""

        def computed(block: slice) -> _Found:
            with self.events(take(columns, block), **options) as events:
                return compute(events)

        return list(in_threads(computed, blocks(max(length(columns), 1), self.events_at_once)))

    def amplitude(
        self,
        events: DecayEvents,
        chains: Iterable[DecayChain],
        point: ParameterValues,
        bare: bool = False,
    ) -> Array:
        """Return the sum of some chains at a plain point, as (combinations, helicities, events).

        With `bare`, their couplings are left out.
        """
        radial = dict[SpinVertex | None, Numeric]()
        for chain in chains:
            coefficient = point[chain.scale] * (1 if bare else point[chain.coefficient.whole])
            for each in chain.assignments:
                own = coefficient * events.radial(chain, each, point, floating=True)
                radial[each.spins] = radial[each.spins] + own if each.spins in radial else own
        first, *others = (events.spin_factor(spins) * own for spins, own in radial.items())
        return sum(others, first + 0j)

    @cached_property
    def couplings(self) -> dict[str, tuple[list[bool], list[bool]]]:
        """For each named coupling: the chains with it alone, and those that its fraction is of."""
        used = [[] if c.tree is None else list(c.tree.walk()) for c in self.terms]
        found = {}
        for top in (True, False):
            nodes = (n for own in used for n in own if n.mode.label and n.state.is_parent == top)
            for state, label in dict.fromkeys((node.state, node.mode.label) for node in nodes):
                labels = [{n.mode.label for n in own if n.state is state} for own in used]
                alone = [each == {label} for each in labels]
                found[f"{state.label}.{label}"] = alone, [top or bool(each) for each in labels]
        return found

    def results(self) -> dict[str, ResultKind]:
        own = (f"{self.name}.{label}.fraction" for label in self.couplings)
        return super().results() | dict.fromkeys(own, ResultKind.FIT_FRACTION)

    def breakpoints(self, points: Sequence[ParameterValues]) -> list[Breakpoint]:
        """Return for each state the masses that divide its decays into equal shares.

        They are those at the start, so that refits have the same integration points. A peak that
        has moved far at one of the `points` is added again.
        """
        found = []
        for label, (state, edges) in self._quantiles.items():
            own = [edges]
            for point in points if any(f and f.free for _, f in state.pieces) else ():
                assert state.quantiles is not None
                with np.errstate(all="ignore"):
                    there = state.quantiles(point)
                own += [] if any(_similar(there, known) for known in own) else [there]
            found += [Breakpoint(mass_of(s), each) for s in self._subsets[label] for each in own]
        return found

    @cached_property
    def _quantiles(self) -> dict[str, tuple[BoundState, Array]]:
        start = self.parameter_set.start()
        with np.errstate(all="ignore"):
            return {n: (s, s.quantiles(start)) for n, s in self.states.items() if s.quantiles}

    @cached_property
    def _subsets(self) -> dict[str, list[tuple[int, ...]]]:
        """The daughters that each state can decay to."""
        found = dict[str, set[tuple[int, ...]]]()
        for tree in (chain.tree for chain in self.terms if chain.tree is not None):
            for node in list(tree.walk())[1:]:
                images = (tuple(sorted(m[n] for n in node.subset)) for m in self.geometry.exchanges)
                found.setdefault(node.state.label, set()).update(images)
        return {label: sorted(subsets) for label, subsets in found.items()}


def _similar(edges: Array, known: Array) -> bool:
    """Tell whether points drawn for the `known` shares of a mass also suit these."""
    shares = np.diff(np.interp(edges[::16], known, np.linspace(0, 1, len(known))))
    return bool(shares.min() * len(shares) > 0.25)
