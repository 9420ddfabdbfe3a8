"""A term of an amplitude: what every lineshape's entry in the file has, and what it computes."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, TypeAlias

import numpy as np
from pydantic import BeforeValidator, Field

from zemach.autodiff.jets import where
from zemach.core.arrays import Array, Columns, Numeric, length
from zemach.core.errors import InputError
from zemach.parameters.scope import Scope
from zemach.parameters.space import Coefficient, ParameterValues, Quantity
from zemach.parameters.specs import Adjustable, Name, Setting, Spec, invalid
from zemach.physics.angular import Convention, angular_factor, cleo_polynomial
from zemach.physics.barriers import FORM_FACTORS, FormFactor, covariant_scale
from zemach.physics.dalitz import DalitzKinematics
from zemach.physics.kinematics import Channel, Pair
from zemach.physics.particles import Species, find

Frame: TypeAlias = Literal["parent", "resonance", "covariant"]
Outside: TypeAlias = Literal["zero", "abs"]
POLAR, CARTESIAN = ("magnitude", "phase"), ("real", "imag")


@dataclass(frozen=True)
class Lineshape:
    """A lineshape bound to its parameters."""

    #: Of s, the point, and the form factor of the pair's decay.
    function: Callable[[Array, ParameterValues, Numeric], Numeric]
    #: The mass at which the barriers are 1, and the pair's squared breakup momentum there.
    pole: Quantity
    pole_q2: Quantity
    free: frozenset[int]
    #: The width of its peak, roughly; None where it has none.
    width: Quantity | None = None
    #: Values of s where it has a square-root cusp.
    cusps: tuple[float, ...] = ()
    #: Values of s where it, or one of its derivatives, jumps.
    steps: tuple[float, ...] = ()
    #: Narrow peaks beside its own, each as a mass and a width.
    peaks: tuple[tuple[Quantity, Quantity], ...] = ()

    @classmethod
    def poleless(
        cls, channel: Channel, function: Callable[..., Numeric], free: frozenset[int], **more: Any
    ) -> Lineshape:
        """Its barriers are 1 at the pair's threshold."""
        threshold, zero = Quantity.fixed(channel.a + channel.b), Quantity.fixed(0.0)
        return cls(function, threshold, zero, free, **more)


class Knot(NamedTuple):
    """The two factors of a coefficient in a wave that is scaled to unit integral as a whole."""

    value: Quantity
    overall: Coefficient | None


class Piece(NamedTuple):
    """A lineshape with a coefficient of its own. Most terms in a file are one such."""

    coefficient: Coefficient
    line: Lineshape
    #: Whether `normalise` applies to it. It does not to a knot, whose value is the wave's.
    scalable: bool = True
    knot: Knot | None = None


class CoefficientSpec(Spec):
    magnitude: Adjustable | None = None
    phase: Adjustable | None = None
    """In radians; write `30 * deg` for degrees."""
    real: Adjustable | None = None
    imag: Adjustable | None = None
    delta_magnitude: Adjustable | None = None
    """Each delta is added for the decay as written, and taken off for its conjugate."""
    delta_phase: Adjustable | None = None
    delta_real: Adjustable | None = None
    delta_imag: Adjustable | None = None

    @property
    def given(self) -> tuple[str, ...]:
        return tuple(key for key in (*POLAR, *CARTESIAN) if getattr(self, key) is not None)

    def coefficient(self, scope: Scope, name: str) -> Coefficient:
        if self.given not in (POLAR, CARTESIAN):
            raise InputError(
                "a coefficient needs 'magnitude' and 'phase', or 'real' and 'imag'"
                + (f", but has {' and '.join(map(repr, self.given))}." if self.given else ".")
            )
        deltas = [key for key in (*POLAR, *CARTESIAN) if getattr(self, f"delta_{key}") is not None]
        if stray := [key for key in deltas if key not in self.given]:
            raise InputError(f"'delta_{stray[0]}' goes with '{stray[0]}'.")
        coefficient = scope.coefficient(name, self.given == POLAR, deltas)
        if self.phase is not None and "deg" not in str(self.phase.written):
            phase = scope.start(coefficient.parts[1])
            if abs(phase) > 2.25 * np.pi:
                raise InputError(
                    f"{phase:g} is more than a turn, and phases are in radians. If it is in "
                    f"degrees, write '{phase:g} * deg'.",
                    scope.place(f"{name}.phase"),
                )
        return coefficient


def _not_a_particle(given: Any) -> Any:
    charged = isinstance(given, str) and given.endswith(("+", "-"))
    if charged and (species := find(given)) and species.mass:
        raise invalid(f"write a mass in GeV here. That of {given} is {species.mass:g}.")
    return given


InGeV = Annotated[Setting, BeforeValidator(_not_a_particle)]


def _numbered(given: Any) -> Any:
    return {str(i): each for i, each in enumerate(given, 1)} if isinstance(given, list) else given


#: Coefficients by their numbers from 1, or in a list.
Couplings = Annotated[
    dict[str, CoefficientSpec],
    BeforeValidator(
        _numbered, json_schema_input_type=dict[str, CoefficientSpec] | list[CoefficientSpec]
    ),
]


def times(own: Coefficient, overall: Coefficient | None) -> Coefficient:
    if overall is None:
        return own
    whole = Quantity(lambda p: p[own.whole] * p[overall.whole], own.whole.free | overall.whole.free)
    return replace(own, whole=whole, violating=own.violating or overall.violating)


class TermSpec(CoefficientSpec):
    resonance: str | None = None
    """A particle's name. It fills in the spin, the mass, the width and, if unique, the pair."""
    pair: Annotated[list[int], Field(min_length=2, max_length=2)] | None = None
    """Two daughters. The helicity angle lies between the first and the bachelor."""
    spin: Annotated[int, Field(ge=0)] | None = None
    group: Name | None = None
    """Terms with the same group are one wave, with one fit fraction."""
    form_factor: FormFactor | None = None
    """Of the pair's decay. Default: `blatt_weisskopf`."""
    parent_form_factor: FormFactor | None = None
    """Of the parent's decay. Default: `blatt_weisskopf`."""
    parent_pole_momentum: Adjustable | None = None
    """The bachelor's momentum at which the parent's form factor is 1, in place of the pole's."""
    angular: Convention | None = None
    """This and the next four keys override the model's."""
    radius: Adjustable | None = None
    parent_radius: Adjustable | None = None
    bachelor_frame: Frame | None = None
    pole_outside: Outside | None = None

    #: The spin of a shape that is for only one, or has no resonance to give it.
    usual_spin: ClassVar[int | None] = None

    def from_table(self, species: Species | None, channel: Channel) -> dict[str, Any]:
        """Values for the lineshape's own keys that the file leaves out."""
        return {}

    @abstractmethod
    def pieces(self, scope: Scope, name: str, channel: Channel) -> list[Piece]: ...


class SingleSpec(TermSpec):
    def pieces(self, scope: Scope, name: str, channel: Channel) -> list[Piece]:
        return [Piece(self.coefficient(scope, name), self.line(scope, name, channel))]

    @abstractmethod
    def line(self, scope: Scope, name: str, channel: Channel) -> Lineshape: ...


@dataclass(frozen=True, eq=False)
class Term:
    """The sum, over `assignments`, of angular factors times functions of the pair's mass.

    There is one such product, except in the "cleo" convention, whose angular factor depends on
    the pole's mass and is split so that the parameters stay in the second half.
    """

    name: str  # in the file; the pieces of a K-matrix share theirs
    wave: str  # its group, or else its name
    coefficient: Coefficient
    plot: DalitzKinematics
    assignments: list[tuple[int, int]]  # empty for a constant over the whole plot
    spin: int
    line: Lineshape
    convention: Convention
    radius: Quantity
    parent_radius: Quantity
    bachelor_frame: Frame
    pole_outside: Outside
    form_factor: FormFactor
    parent_form_factor: FormFactor
    parent_pole_momentum: Quantity | None
    scalable: bool
    knot: Knot | None

    @property
    def channel(self) -> Channel:
        return self.plot.channel(*self.assignments[0])

    @property
    def free(self) -> frozenset[int]:
        """The parameters that change its shape."""
        given = self.parent_pole_momentum.free if self.parent_pole_momentum else frozenset()
        return self.line.free | self.radius.free | self.parent_radius.free | given

    def angular(self, pair: Pair) -> list[Numeric]:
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
        """The squared momentum that the parent's barrier takes."""
        k = self.channel
        if self.bachelor_frame != "covariant":
            return k.bachelor2(s, self.bachelor_frame)
        gamma = (k.parent**2 + s - k.c**2) / (2 * k.parent * np.sqrt(s))
        return k.bachelor2(s, "parent") * covariant_scale(self.spin, gamma)

    def _pole_p2(self, point: ParameterValues) -> Numeric:
        if self.parent_pole_momentum is not None:
            return point[self.parent_pole_momentum] * point[self.parent_pole_momentum]
        pole2 = point[self.line.pole] * point[self.line.pole]
        own = self._bachelor2(pole2)
        beyond = abs(own) if self.pole_outside == "abs" else 0.0
        return where(pole2 > self.channel.limits[1], beyond, own)

    def values(self, pairs: Pairs, point: ParameterValues) -> Numeric:
        """Without the coefficient, straight from the formulas."""
        summed = np.full(length(pairs.columns), 0j if self.assignments else 1 + 0j)
        for pair in map(pairs.__getitem__, self.assignments):
            for angular, radial in zip(self.angular(pair), self.radial(pair.s, point), strict=True):
                summed = radial * angular + summed
        return summed

    def landmarks(self, point: ParameterValues) -> Array:
        """Values of s that frame a narrow peak, at distances that grow by fours."""
        low, high = self.channel.limits
        found = [*self.line.cusps, *self.line.steps]
        own = [(self.line.pole, self.line.width)] if self.line.width else []
        for centre, width in (*own, *self.line.peaks):
            mass = point[centre]
            step = max(abs(mass * point[width]), 1e-12)
            while step < (high - low) / 16:
                found += [mass * mass - step, mass * mass, mass * mass + step]
                step *= 4
        return np.array(found)


class Pairs(dict[tuple[int, int], Pair]):
    """The kinematics of some events, worked out once for each pair that a term asks for."""

    def __init__(self, plot: DalitzKinematics, columns: Columns) -> None:
        self.plot, self.columns = plot, columns

    def __missing__(self, daughters: tuple[int, int]) -> Pair:
        return self.setdefault(daughters, self.plot.pair(self.columns, *daughters))
