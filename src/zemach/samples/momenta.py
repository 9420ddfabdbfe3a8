"""The daughters' momenta in the parent's frame, as columns that a sample makes from its vectors."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from math import nan
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from zemach.core.arrays import Array
from zemach.core.errors import Place, at
from zemach.expressions.parsing import Node
from zemach.parameters.scope import Scope
from zemach.parameters.specs import Spec, invalid
from zemach.phasespace.nbody.variables import (
    FEWEST_DAUGHTERS,
    MOST_DAUGHTERS,
    momentum_columns,
    momentum_variable,
)
from zemach.physics import fourvectors
from zemach.physics.kinematics import scaled_to_mass
from zemach.samples.constrained import ConstrainedCandidates
from zemach.samples.masses import Mass, resolved_mass


class NarrowStateSpec(Spec):
    """A state such as a J/ψ or a Λ, to whose mass zemach constrains some of the daughters."""

    daughters: Annotated[list[int], Field(min_length=2)]
    """The numbers of its daughters, counted from 1."""
    mass: Mass
    """The name of the state, or its mass in GeV."""


class MomentaSpec(Spec):
    """The daughters' momenta, boosted to the parent's frame without turning the axes."""

    daughters: Annotated[list[str], Field(min_length=FEWEST_DAUGHTERS, max_length=MOST_DAUGHTERS)]
    """The names of three to five four-vectors, in the order of the model's decay."""
    parent: Mass | None = None
    """The name of the parent, or its mass in GeV. zemach constrains each candidate to that mass.
    Leave it out only if the vectors are constrained already."""
    narrow: list[NarrowStateSpec] = []
    """The model's narrow states, if the vectors are not yet constrained to their masses."""

    @model_validator(mode="after")
    def _nested(self) -> Self:
        everyone, groups = set(range(1, len(self.daughters) + 1)), list[set[int]]()
        for index, state in enumerate(self.narrow, 1):
            own = set(state.daughters)
            if not own < everyone or len(own) < len(state.daughters):
                cause = f"name some, but not all, of the daughters 1 to {len(everyone)}, each once."
                raise invalid(cause, "narrow", index, "daughters")
            if not all(own < other or own > other or not own & other for other in groups):
                raise invalid("an earlier state has some of these.", "narrow", index, "daughters")
            groups.append(own)
        return self

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of the columns that it makes."""
        return momentum_columns(len(self.daughters))

    def resolved(self, place: Place, parameters: list[str]) -> Self:
        """Return a copy with masses in the place of particles' names."""
        narrow = []
        for index, state in enumerate(self.narrow, 1):
            with at(*place, "narrow", index, "mass"):
                mass = resolved_mass(state.mass, parameters)
            narrow.append(state.model_copy(update={"mass": mass}))
        with at(*place, "parent"):
            parent = self.parent and resolved_mass(self.parent, parameters)
        return self.model_copy(update={"parent": parent, "narrow": narrow})

    def bound(self, scope: Scope, place: Place) -> MomentumColumns:
        """Return what makes the columns, with the masses as numbers."""
        states = [
            (frozenset(state.daughters), scope.number(state.mass, (*place, "narrow", i, "mass")))
            for i, state in enumerate(self.narrow, 1)
        ]
        parent = scope.number(self.parent, (*place, "parent")) if self.parent else nan
        states += [(frozenset(range(1, len(self.daughters) + 1)), parent)] * bool(self.parent)
        return MomentumColumns(parent, place, tuple(sorted(states, key=lambda s: len(s[0]))))


@dataclass(frozen=True)
class MomentumColumns(ConstrainedCandidates):
    """The columns p1_e, p1_px and so on, in GeV in the parent's frame."""

    #: The daughters and the mass of each constrained state, the smallest first.
    states: tuple[tuple[frozenset[int], float], ...]

    def computed(self, vectors: list[Array]) -> dict[str, Array]:
        """Return the columns, each as (events,). They are NaN where a constraint cannot be met."""
        own = dict(enumerate(vectors, 1))
        units = {frozenset({number}) for number in own}
        with np.errstate(all="ignore"):
            for daughters, mass in self.states:
                parts = sorted((unit for unit in units if unit <= daughters), key=min)
                before = [np.sum([own[n] for n in sorted(unit)], axis=0) for unit in parts]
                after = scaled_to_mass(before, mass)
                for unit, old, new in zip(parts, before, after, strict=True):
                    own |= {n: _carried(own[n], old, new) if len(unit) > 1 else new for n in unit}
                units = units.difference(parts) | {daughters}
            whole = np.sum(list(own.values()), axis=0)
            rows = np.concatenate([fourvectors.in_frame(each, whole) for each in own.values()])
        return dict(zip(momentum_columns(len(vectors)), rows, strict=True))

    def checked_masses(self, vectors: list[Array], in_mev: bool) -> list[tuple[float, ...]]:
        super().checked_masses(vectors, in_mev)
        return []  # The model checks the masses on the columns themselves.


def _carried(daughter: Array, old: Array, new: Array) -> Array:
    """Return a daughter's momentum after that of its state has changed from `old` to `new`."""
    return fourvectors.from_frame(fourvectors.in_frame(daughter, old), new)


def implied_variable(name: str, has: Callable[[str], bool]) -> Node | None:
    """Return the meaning of a name like `m12` or `p1`, in a sample that `has` momentum columns."""
    if momentum_variable(name, MOST_DAUGHTERS) is None and not name.startswith(("cos_", "phi_")):
        return None
    counts = range(MOST_DAUGHTERS, FEWEST_DAUGHTERS - 1, -1)
    count = next((n for n in counts if all(map(has, momentum_columns(n)))), None)
    return None if count is None else momentum_variable(name, count)
