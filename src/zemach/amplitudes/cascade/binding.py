"""Turns the trees of a cascade into chains, whose values are bound to a fit's parameters."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import product
from math import prod
from typing import NamedTuple

from zemach.amplitudes.cascade.bound_states import (
    BoundState,
    StateChannel,
    barrier_function,
    bound_lineshape,
    form_factor,
    nominal_q2,
)
from zemach.amplitudes.cascade.chains import Assignment, DecayChain, MassFunction
from zemach.amplitudes.cascade.keys import CascadeTermSpec
from zemach.amplitudes.cascade.states import DecayingState, DecayScheme
from zemach.amplitudes.cascade.trees import DecayTree, assignments, trees_of
from zemach.amplitudes.lineshapes.base import CoefficientSpec
from zemach.core.errors import InputError, at
from zemach.parameters.scope import Scope
from zemach.parameters.space import Coefficient, Quantity
from zemach.parameters.specs import joined
from zemach.parameters.unknown import certainly
from zemach.phasespace.nbody.geometry import DecayGeometry
from zemach.physics.spin_factors import FinalParticle, SpinTree, SpinVertex


class _BoundVertex(NamedTuple):
    """What one coupling brings to a chain, apart from its spin factor."""

    coefficient: Coefficient | None
    barrier: MassFunction | None
    #: The factor that makes the barrier 1 at the nominal masses.
    scale: Quantity | None


@dataclass
class ChainBinder:
    """Binds each state and each coupling once, however many chains have it."""

    scheme: DecayScheme
    geometry: DecayGeometry
    scope: Scope
    model: str
    #: Whether barriers are 1 at the nominal masses, and not at the threshold.
    at_pole: bool
    #: The states that the chains have, by their labels.
    states: dict[str, BoundState] = field(default_factory=dict)
    _vertices: dict[tuple[DecayingState, str], _BoundVertex] = field(default_factory=dict)
    _barriers: dict[tuple[str, int, str], MassFunction] = field(default_factory=dict)

    def chains(self, term: DecayingState) -> Iterator[DecayChain]:
        """Yield the chains of one term."""
        entry = term.entry
        assert isinstance(entry, CascadeTermSpec)
        named = partial(DecayChain, term.label, entry.group or term.label)
        with at(*term.place):
            if not term.modes:
                own = entry.coefficient(self.scope, joined(self.model, term.label))
                yield named(
                    own, (own,), Quantity.fixed(1.0), (), (Assignment(1.0, None, ()),), None
                )
                return
            # The coefficient of a term with a state of its own is bound with that state.
            overall = None if entry.has_state else self._optional(entry, term.label)
        spins = {n: each.spin for n, each in enumerate(self.scheme.particles.daughters, 1)}
        for tree in trees_of(term, self.geometry.kinds):
            nodes = list(tree.walk())
            options = [self._state(node).pieces for node in nodes[1:]]
            vertices = [self._vertex(node) for node in nodes]
            scales = [each.scale for each in vertices if each.scale]
            images = assignments(tree, self.geometry.exchanges, spins)
            for pieces in product(*options):
                found = (overall, *(v.coefficient for v in vertices), *(own for own, _ in pieces))
                couplings = tuple(each for each in found if each)
                if not (overall or vertices[0].coefficient or (entry.has_state and pieces[0][0])):
                    with at(*term.place):
                        entry.coefficient(self.scope, "")  # This says what is missing.
                located = [(i, each.barrier) for i, each in enumerate(vertices) if each.barrier]
                located += [(i, line) for i, (_, line) in enumerate(pieces, 1) if line]
                placed = tuple(self._assignment(*image, located) for image in images)
                functions = tuple(function for _, function in located)
                yield named(_product(couplings), couplings, _times(scales), functions, placed, tree)

    def _assignment(
        self, factor: float, tree: DecayTree, located: list[tuple[int, MassFunction]]
    ) -> Assignment:
        nodes, spins = list(tree.walk()), self._spin_tree(tree)
        assert isinstance(spins, SpinVertex)
        splits = [
            nodes[i].split if own.of_daughters else (nodes[i].subset, ()) for i, own in located
        ]
        return Assignment(factor, spins, tuple(splits))

    def _spin_tree(self, tree: int | DecayTree) -> SpinTree:
        if isinstance(tree, int):
            own = self.scheme.particles.daughters[tree - 1]
            return FinalParticle(
                tree, own.spin, 0.0 if own.massless else self.geometry.masses[tree]
            )
        vertex, wave = tree.mode.vertex, tree.mode.wave
        if wave.identity == "leptons":
            lepton, mother = (self._mass(each) for each in (tree.branches[0], tree))
            if mother.free:
                raise InputError(
                    "with 'leptons' the mass cannot float. Write the two helicity couplings.",
                    tree.state.place,
                )
            wave = vertex.leptons(self.scope.start(lepton) / self.scope.start(mother))
        a, b = map(self._spin_tree, tree.branches)
        covariant = wave.orbital if vertex.covariant else None
        return SpinVertex(
            tree.state.numbers.spin, (a, b), tuple(wave.helicities.items()), covariant
        )

    def _optional(self, spec: CoefficientSpec, *labels: str) -> Coefficient | None:
        """Bind a coefficient if the file gives any of its keys."""
        given = any(getattr(spec, key) is not None for key in CoefficientSpec.model_fields)
        return spec.coefficient(self.scope, joined(self.model, *labels)) if given else None

    def _mass(self, branch: int | DecayTree) -> Quantity:
        """Return the nominal mass of a daughter, a state or the parent, in GeV."""
        if isinstance(branch, int) or branch.state.is_parent:
            return Quantity.fixed(self.geometry.masses[branch if isinstance(branch, int) else 0])
        return self._state(branch).mass

    def _state(self, tree: DecayTree) -> BoundState:
        state, geometry = tree.state, self.geometry
        if state.label in self.states:
            return self.states[state.label]
        with at(*state.place):
            if state.narrow:
                found = BoundState(Quantity.fixed(geometry.fixed[tree.subset]))
                found.pieces = [(self._optional(state.entry, state.label), None)]
            else:
                parent, (low, high) = (
                    geometry.fixed[geometry.container(tree.subset)],
                    geometry.limits(tree.subset),
                )
                a, b = map(geometry.least, tree.split)
                channel = StateChannel(
                    parent, a, b, parent - high, low, len(geometry.everyone) == 3
                )
                x, y = map(self._mass, tree.branches)
                radius = partial(self._radius, self._radius_slot(state))
                found = bound_lineshape(
                    state, self.scope, joined(self.model, state.label), channel, (x, y), radius
                )
        if found.basis:
            found.basis.label = f"m({' '.join(geometry.names[n - 1] for n in tree.subset)}) [GeV]"
        return self.states.setdefault(state.label, found)

    def _radius_slot(self, state: DecayingState) -> str:
        key = "parent_radius" if state.is_parent else "radius"
        return joined(self.model, "" if getattr(state.entry, key) is None else state.label, key)

    def _radius(self, slot: str) -> Quantity:
        radius = self.scope.value(slot)
        if certainly(lambda: self.scope.start(radius) < 0 and not self.scope.fitted):
            raise InputError("a radius cannot be negative.", self.scope.place(slot))
        return radius

    def _vertex(self, tree: DecayTree) -> _BoundVertex:
        state, mode = tree.state, tree.mode
        if (state, mode.label) not in self._vertices:
            with at(*state.place, *(("couplings", mode.label) if mode.label else ())):
                name = joined(self.model, state.label, mode.label)
                alone = len(state.modes) == 1
                own = (
                    self._optional(mode.spec, state.label, mode.label)
                    if alone
                    else mode.spec.coefficient(self.scope, name)
                )
                self._vertices[state, mode.label] = _BoundVertex(own, *self._barrier(tree, name))
        return self._vertices[state, mode.label]

    def _barrier(self, tree: DecayTree, name: str) -> tuple[MassFunction | None, Quantity | None]:
        """Return the barrier of a coupling, which is 1 at threshold, and the factor on it."""
        state, orbital = tree.state, tree.mode.wave.orbital
        key = "parent_form_factor" if state.is_parent else "form_factor"
        kind = getattr(state.entry, key) or "blatt_weisskopf"
        if not orbital and kind == "blatt_weisskopf":
            return None, None
        slot = self._radius_slot(state) if tree.mode.spec.radius is None else f"{name}.radius"
        radius = self._radius(slot)
        function = self._barriers.setdefault(
            (kind, orbital, slot), barrier_function(kind, orbital, radius)
        )
        if state.is_parent and getattr(state.entry, "parent_pole_momentum", None) is not None:
            q0 = self.scope.value(joined(self.model, state.label, "parent_pole_momentum"), above=0)
            q2 = Quantity.of(lambda point: point[q0] * point[q0], q0)
        elif not self.at_pole:
            return function, None
        else:
            given = None if state.is_parent else self._state(tree).pole_q2
            q2 = given or nominal_q2(*map(self._mass, (tree, *tree.branches)))
        scale = Quantity.of(lambda p: form_factor(kind, orbital, 0.0, p[q2], p[radius]), q2, radius)
        return function, scale


def _times(factors: list[Quantity]) -> Quantity:
    if len(factors) < 2:
        return factors[0] if factors else Quantity.fixed(1.0)
    return Quantity.of(
        lambda point: prod((point[x] for x in factors[1:]), start=point[factors[0]]), *factors
    )


def _product(couplings: tuple[Coefficient, ...]) -> Coefficient:
    """Return the product of some couplings. Its `parts` are those of the first."""
    whole, violating = _times([c.whole for c in couplings]), any(c.violating for c in couplings)
    return Coefficient(whole, couplings[0].polar, couplings[0].parts, violating)
