"""A term of a Dalitz model: a resonance in one pair, with its spin factor and its barriers."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from zemach.amplitudes.lineshapes.base import Frame, PoleOutside
from zemach.amplitudes.term_set import EventKinematics, Term
from zemach.autodiff.jets import where
from zemach.core.arrays import Array, Numeric
from zemach.parameters.space import ParameterValues, Quantity
from zemach.physics.angular import Convention, angular_factor, cleo_polynomial
from zemach.physics.barriers import FORM_FACTORS, FormFactor, covariant_scale
from zemach.physics.dalitz import DalitzKinematics, invariant
from zemach.physics.kinematics import Channel, Pair


@dataclass(frozen=True, eq=False)
class DalitzTerm(Term):
    """A term that has one product of a spin factor and a function of s for each assignment.

    In the "cleo" convention it has several. There the angular factor depends on the pole's mass,
    and is split so that the parameters stay in the functions of s.
    """

    plot: DalitzKinematics
    #: The pairs of daughters that it is summed over. A constant over the whole plot has none.
    assignments: list[tuple[int, int]]
    spin: int
    convention: Convention
    radius: Quantity
    parent_radius: Quantity
    bachelor_frame: Frame
    pole_outside: PoleOutside
    form_factor: FormFactor
    parent_form_factor: FormFactor
    parent_pole_momentum: Quantity | None

    @property
    def channel(self) -> Channel:
        """The masses of the parent, of the resonance's two daughters and of the bachelor."""
        return self.plot.channel(*self.assignments[0])

    @property
    def free(self) -> frozenset[int]:
        """The indices of the free parameters in the term's lineshape and form factors."""
        given = self.parent_pole_momentum.free if self.parent_pole_momentum else frozenset()
        return self.line.free | self.radius.free | self.parent_radius.free | given

    @property
    def mass_columns(self) -> list[str]:
        return [invariant(*pair) for pair in self.assignments]

    @property
    def limits(self) -> tuple[float, float]:
        return self.channel.limits

    def spin_factors(self, events: EventKinematics) -> list[tuple[Array, list[Numeric]]]:
        pairs = [
            events.shared(daughters, partial(self.plot.pair, events.columns, *daughters))
            for daughters in self.assignments
        ]
        return [(pair.s, self._angular(pair)) for pair in pairs]

    def _angular(self, pair: Pair) -> list[Numeric]:
        if self.convention == "cleo":
            return [(pair.s_ac - pair.s_bc) ** power for power in range(self.spin + 1)]
        return [angular_factor(self.convention, self.spin, pair)]

    def radial(self, s: Array, point: ParameterValues) -> list[Numeric]:
        channel, pole = self.channel, point[self.line.pole]
        if not self.spin and "exponential" not in (self.form_factor, self.parent_form_factor):
            return [self.line.function(s, point, 1.0)]
        q2, p2 = (np.maximum(k2, 0) for k2 in (channel.q2(s), self._bachelor2(s)))
        form = FORM_FACTORS[self.form_factor](
            self.spin, q2, point[self.line.pole_q2], point[self.radius]
        )
        production = FORM_FACTORS[self.parent_form_factor](
            self.spin, p2, self._pole_p2(point), point[self.parent_radius]
        )
        shape = self.line.function(s, point, form) * (form * production)
        if self.convention == "cleo":
            return [shape * part for part in cleo_polynomial(self.spin, channel, s, pole)]
        return [shape]

    def _bachelor2(self, s: Numeric) -> Numeric:
        """Return the bachelor's squared momentum, in GeV², as the parent's barrier takes it."""
        k = self.channel
        if self.bachelor_frame != "covariant":
            return k.bachelor2(s, self.bachelor_frame)
        gamma = (k.parent**2 + s - k.c**2) / (2 * k.parent * np.sqrt(s))
        return k.bachelor2(s, "parent") * covariant_scale(self.spin, gamma)

    def _pole_p2(self, point: ParameterValues) -> Numeric:
        """Return the bachelor's squared momentum at which the parent's form factor is 1."""
        if self.parent_pole_momentum is not None:
            return point[self.parent_pole_momentum] * point[self.parent_pole_momentum]
        pole2 = point[self.line.pole] * point[self.line.pole]
        own = self._bachelor2(pole2)
        beyond = abs(own) if self.pole_outside == "abs" else 0.0
        return where(pole2 > self.channel.limits[1], beyond, own)
