"""The columns of a Dalitz plot that samples can make, with or without a model of the decay."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from zemach.core.arrays import Array
from zemach.core.errors import InputError, Place
from zemach.expressions.evaluation import Expression
from zemach.expressions.parsing import Node
from zemach.parameters.specs import Spec
from zemach.phasespace.base import PhaseSpace
from zemach.physics.dalitz import INVARIANTS, invariant
from zemach.physics.kinematics import constrained_invariants
from zemach.samples.constrained import ConstrainedCandidates
from zemach.samples.masses import Mass


class InvariantsSpec(Spec):
    """The invariants s12, s13 and s23, in GeV², computed from three four-vectors."""

    daughters: Annotated[list[str], Field(min_length=3, max_length=3)]
    """The names of three four-vectors, in the order of the model's decay."""
    parent: Mass
    """The name of the parent, or its mass in GeV. zemach constrains each candidate to that mass."""


class SquareSpec(Spec):
    """The coordinates m′ and θ′ of the square Dalitz plot, for one pair of daughters."""

    model: str
    """The Dalitz model that gives the masses of the parent and the daughters."""
    pair: Annotated[list[int], Field(min_length=2, max_length=2)]
    """Two of the daughters 1, 2 and 3. m′ is made from their invariant mass, and θ′ from the angle
    between the first of them and the bachelor."""

    def definitions(self) -> dict[str, Expression]:
        """Return the expressions of the columns `m_prime`, `theta_prime` and `jacobian`."""
        if len(set(self.pair) & {1, 2, 3}) != 2:
            raise InputError("a pair is two different daughters out of 1, 2, 3.")
        (a, b), c = self.pair, 6 - sum(self.pair)
        parent, m_a, m_b, m_c = (f"{self.model}.masses.{i + 1}" for i in (0, a, b, c))
        s, span = invariant(a, b), f"({parent} - {m_c} - {m_a} - {m_b})"
        cos = f"dalitz_cos({s}, {invariant(a, c)}, {parent}, {m_a}, {m_b}, {m_c})"
        factors = [
            f"({s} - ({m_a} {sign} {m_b})**2) * (({parent} {sign} {m_c})**2 - {s})" for sign in "+-"
        ]
        texts = {
            "m_prime": f"square_angle(2 * (sqrt({s}) - {m_a} - {m_b}) / {span} - 1)",
            "theta_prime": f"square_angle({cos})",
            "jacobian": f"pi**2 / 2 * {span} * sin(pi * m_prime) * sin(pi * theta_prime)"
            f" * sqrt(abs({' * '.join(factors)}) / {s})",
        }
        return {name: Expression.read(text) for name, text in texts.items()}


@dataclass(frozen=True)
class DalitzColumns(ConstrainedCandidates):
    """The columns s12, s13 and s23, made from four-vectors constrained to the parent's mass."""

    names: ClassVar[tuple[str, ...]] = INVARIANTS

    def computed(self, vectors: list[Array]) -> dict[str, Array]:
        """Return s12, s13 and s23 in GeV², each as (events,)."""
        with np.errstate(all="ignore"):
            invariants = constrained_invariants(vectors, self.parent_mass)
        return dict(zip(INVARIANTS, invariants, strict=True))


def implied_phase_space(
    used: Collection[str],
    derived: Mapping[str, Node],
    known: Callable[[], list[PhaseSpace]],
    place: Place,
) -> PhaseSpace | None:
    """Return the file's Dalitz plot if the `used` columns span one, and otherwise None.

    This is for shapes of which none describes a decay. `derived` gives those of the columns that
    are functions of the invariants.
    """
    spanned = {n for name in used for n in (derived[name].names if name in derived else [name])}
    if len(spanned & set(INVARIANTS)) < 2 or len(set(used) & {*INVARIANTS, *derived}) < 2:
        return None
    plots = [space for space in known() if space.columns == INVARIANTS]
    if not plots or len({repr(plot) for plot in plots if plot.known}) > 1:
        raise InputError(
            "these models span a Dalitz plot, but none says of which decay, and the file has "
            f"{'Dalitz models of several' if plots else 'no Dalitz model'}. Multiply by one: "
            "'model: [NAME, flat]', where 'flat' is a Dalitz model with a constant term.",
            place,
        )
    return plots[0]
