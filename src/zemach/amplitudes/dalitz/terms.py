"""A term of a Dalitz model: a resonance in one pair, with its spin factor and its barriers."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from zemach.amplitudes.lineshapes.base import Frame, PoleOutside
from zemach.amplitudes.shared_work import EventKinematics, SquaredMasses
from zemach.amplitudes.term_set import Term
from zemach.autodiff.jets import Jet, where
from zemach.core.arrays import Array, Numeric
from zemach.parameters.space import ParameterValues, Quantity
from zemach.physics.angular import Convention, angular_factor, cleo_polynomial
from zemach.physics.barriers import (
    FormFactor,
    barrier,
    barrier_falloff,
    covariant_scale,
    exponential,
)
from zemach.physics.dalitz import DalitzKinematics, invariant
from zemach.physics.kinematics import Channel


def _times(a: Numeric, b: Numeric) -> Numeric:
    """Return a product, without the work of multiplying by the number 1."""
    if isinstance(b, float) and b == 1:
        return a
    return b if isinstance(a, float) and a == 1 else a * b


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

    @cached_property
    def channel(self) -> Channel:
        """The masses of the parent, of the resonance's two daughters and of the bachelor."""
        return self.plot.channel(*self.assignments[0])

    @property
    def inputs(self) -> tuple[Quantity, ...]:
        given = [self.parent_pole_momentum] if self.parent_pole_momentum else []
        return (*self.line.inputs, self.radius, self.parent_radius, *given)

    @property
    def mass_columns(self) -> list[str]:
        return [invariant(*pair) for pair in self.assignments]

    @property
    def limits(self) -> tuple[float, float]:
        return self.channel.limits

    def exchanged(self, order: tuple[int, ...]) -> "DalitzTerm":
        pairs = [(order[a - 1], order[b - 1]) for a, b in self.assignments]
        return replace(self, assignments=pairs, definition=f"{self.definition}{order}")

    def spin_factors(self, events: EventKinematics) -> list[tuple[SquaredMasses, list[Numeric]]]:
        def angular(daughters: tuple[int, int]) -> list[Numeric]:
            pair = events.shared(daughters, partial(self.plot.pair, events.columns, *daughters))
            if self.convention == "cleo":
                return [(pair.s_ac - pair.s_bc) ** power for power in range(self.spin + 1)]
            return [angular_factor(self.convention, self.spin, pair)]

        return [
            (
                events.masses(invariant(*daughters)),
                events.shared((daughters, self.convention, self.spin), partial(angular, daughters)),
            )
            for daughters in self.assignments
        ]

    def radial(self, masses: SquaredMasses, point: ParameterValues) -> list[Numeric]:
        line, form_factors = self.factors(masses, point)
        shape = _times(line, form_factors)
        if self.convention == "cleo" and self.spin:
            pole = point[self.line.pole]
            parts = cleo_polynomial(self.spin, self.channel, masses.s, pole)
            return [shape * part for part in parts]
        return [shape]

    def _products(self, events: EventKinematics, point: ParameterValues) -> list[Numeric]:
        if self.convention == "cleo":
            return super()._products(events, point)
        found = []
        for masses, (angular,) in self.spin_factors(events):
            # The real factors are multiplied first, which is less work.
            line, form_factors = self.factors(masses, point)
            found.append(_times(line, _times(form_factors, angular)))
        return found

    def factors(self, masses: SquaredMasses, point: ParameterValues) -> tuple[Numeric, Numeric]:
        """Return the lineshape, and the product of the form factors of both decays."""
        form: Numeric = 1.0
        production: Numeric = 1.0
        if self.spin or self.form_factor == "exponential":
            q2, pole_q2 = masses.q2(self.channel), point[self.line.pole_q2]
            form = self._form(self.form_factor, masses, "pair", q2, pole_q2, point[self.radius])
        if self.spin or self.parent_form_factor == "exponential":
            frame, radius = self.bachelor_frame, point[self.parent_radius]
            p2 = masses.shared(
                (frame, self.channel, self.spin * (frame == "covariant")),
                lambda: np.maximum(self._bachelor2(masses.s), 0),
            )
            pole_p2 = point.cached((self, "pole"), lambda: self._pole_p2(point))
            production = self._form(self.parent_form_factor, masses, frame, p2, pole_p2, radius)
        return self.line.function(masses, point, form), _times(form, production)

    def _form(
        self,
        kind: FormFactor,
        masses: SquaredMasses,
        frame: str,
        k2: Array,
        pole_k2: Numeric,
        radius: Numeric,
    ) -> Numeric:
        """Return a form factor at the squared momenta `k2`, which `frame` tells from others."""
        if kind == "exponential":
            return exponential(k2, pole_k2, radius)
        if isinstance(radius, Jet):
            return barrier(self.spin, k2, pole_k2, radius)
        if not radius:
            return 1.0
        falloff = masses.shared(
            ("barrier", frame, self.channel, self.spin, float(radius)),
            lambda: barrier_falloff(self.spin, k2, radius),
        )
        return (1 / barrier_falloff(self.spin, pole_k2, radius)) * falloff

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
