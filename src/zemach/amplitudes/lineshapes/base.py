"""The keys that all terms of an amplitude have in the file, and the bound form of a lineshape."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, TypeAlias

import numpy as np
from pydantic import BeforeValidator, Field

from zemach.amplitudes.shared_work import SquaredMasses
from zemach.core.arrays import Numeric
from zemach.core.errors import InputError
from zemach.parameters.coefficients import CARTESIAN, POLAR, bind_coefficient
from zemach.parameters.kinds import ResultKind
from zemach.parameters.scope import Scope
from zemach.parameters.space import Coefficient, ParameterValues, Quantity
from zemach.parameters.specs import Adjustable, Name, Setting, Spec, invalid
from zemach.parameters.unknown import certainly
from zemach.physics.angular import Convention
from zemach.physics.barriers import FormFactor
from zemach.physics.kinematics import Channel
from zemach.physics.particles import Species, find

Frame: TypeAlias = Literal["parent", "resonance", "covariant"]
PoleOutside: TypeAlias = Literal["zero", "abs"]


@dataclass(frozen=True)
class Lineshape:
    """A lineshape bound to its parameters."""

    #: The lineshape as a function of s, the parameter values and the pair's form factor.
    function: Callable[[SquaredMasses, ParameterValues, Numeric], Numeric]
    #: The mass at which the barriers are 1, and the pair's squared breakup momentum there.
    pole: Quantity
    pole_q2: Quantity
    #: All values that it depends on, fixed ones too.
    inputs: tuple[Quantity, ...]
    #: The rough width of its peak at `pole`, in GeV. It is None if `peaks` has all its peaks.
    width: Quantity | None = None
    #: Values of s where it has a square-root cusp.
    cusps: tuple[float, ...] = ()
    #: Values of s where it, or one of its derivatives, jumps.
    steps: tuple[float, ...] = ()
    #: Narrow peaks that `width` does not describe, each as a mass and a width in GeV.
    peaks: tuple[tuple[Quantity, Quantity], ...] = ()
    #: Whether those are known to have a Breit–Wigner's long tails. A Gaussian has none.
    long_tails: bool = True

    @classmethod
    def poleless(
        cls,
        channel: Channel,
        function: Callable[..., Numeric],
        inputs: Iterable[Quantity],
        **more: Any,
    ) -> Lineshape:
        """Return a lineshape without a pole. Its barriers are 1 at the pair's threshold."""
        threshold, zero = Quantity.fixed(channel.a + channel.b), Quantity.fixed(0.0)
        return cls(function, threshold, zero, tuple(inputs), **more)


class Knot(NamedTuple):
    """The two factors of a coefficient in a wave that is scaled to unit integral as a whole."""

    value: Quantity
    overall: Coefficient | None


class Piece(NamedTuple):
    """A lineshape with a coefficient of its own. Most terms of a file consist of one piece."""

    coefficient: Coefficient
    line: Lineshape
    #: Whether `normalise` applies to it. It does not apply to a knot of a wave, because the knot's
    #: coefficient is the value of the wave there.
    scalable: bool = True
    knot: Knot | None = None


class CoefficientSpec(Spec):
    """A complex number, given by `magnitude` and `phase`, or by `real` and `imag`."""

    magnitude: Adjustable | None = None
    """The magnitude of the complex coefficient. Give `magnitude` and `phase`, or `real` and
    `imag`."""
    phase: Adjustable | None = None
    """The phase of the coefficient, in radians. For degrees, write `30 * deg`."""
    real: Adjustable | None = None
    """The real part of the coefficient."""
    imag: Adjustable | None = None
    """The imaginary part of the coefficient."""
    delta_magnitude: Adjustable | None = None
    """The CP-violating part of `magnitude`. Each delta is added for the decay as written, and
    subtracted for its conjugate."""
    delta_phase: Adjustable | None = None
    """The CP-violating part of `phase`, in radians."""
    delta_real: Adjustable | None = None
    """The CP-violating part of `real`."""
    delta_imag: Adjustable | None = None
    """The CP-violating part of `imag`."""

    kinds = {"phase": ResultKind.ANGLE, "delta_phase": ResultKind.ANGLE}

    @property
    def given(self) -> tuple[str, ...]:
        """The keys that the file gives, out of `magnitude`, `phase`, `real` and `imag`."""
        return tuple(key for key in (*POLAR, *CARTESIAN) if getattr(self, key) is not None)

    def coefficient(self, scope: Scope, name: str) -> Coefficient:
        """Check the keys, and return the complex number bound to the parameters under `name`."""
        if self.given not in (POLAR, CARTESIAN):
            raise InputError(
                "a coefficient needs 'magnitude' and 'phase', or 'real' and 'imag'"
                + (f", but has {' and '.join(map(repr, self.given))}." if self.given else ".")
            )
        deltas = [key for key in (*POLAR, *CARTESIAN) if getattr(self, f"delta_{key}") is not None]
        if stray := [key for key in deltas if key not in self.given]:
            raise InputError(f"'delta_{stray[0]}' goes with '{stray[0]}'.")
        coefficient = bind_coefficient(scope, name, self.given == POLAR, deltas)
        if self.phase is not None and "deg" not in str(self.phase.written):
            phase = scope.start(coefficient.parts[1])
            if certainly(lambda: abs(phase) > 2.25 * np.pi):
                raise InputError(
                    f"{phase:g} is more than a turn, and phases are in radians. If it is in "
                    f"degrees, write '{phase:g} * deg'.",
                    scope.place(f"{name}.phase"),
                )
        return coefficient


def _not_a_particle(given: Any) -> Any:
    """Refuse a charged particle's name where a mass is expected, and tell the user its mass."""
    charged = isinstance(given, str) and given.endswith(("+", "-"))
    if charged and (species := find(given)) and species.mass:
        raise invalid(f"write a mass in GeV here. That of {given} is {species.mass:g}.")
    return given


InGeV = Annotated[Setting, BeforeValidator(_not_a_particle)]


def _numbered(given: Any) -> Any:
    """Turn a list into a mapping whose keys are the numbers from 1."""
    return {str(i): each for i, each in enumerate(given, 1)} if isinstance(given, list) else given


#: Coefficients by their numbers from 1, or in a list.
Couplings = Annotated[
    dict[str, CoefficientSpec],
    BeforeValidator(
        _numbered, json_schema_input_type=dict[str, CoefficientSpec] | list[CoefficientSpec]
    ),
]


def times(own: Coefficient, overall: Coefficient | None) -> Coefficient:
    """Return a coefficient multiplied by an overall one, if any. Its `parts` stay its own."""
    if overall is None:
        return own
    whole = Quantity(lambda p: p[own.whole] * p[overall.whole], own.whole.free | overall.whole.free)
    return replace(own, whole=whole, violating=own.violating or overall.violating)


class TermSpec(CoefficientSpec):
    """A term of an amplitude, with its coefficient, its pair, its spin and its form factors."""

    resonance: str | None = None
    """The name of a particle. It fills in `spin`, `mass` and `width`. If only one pair of daughters
    is possible, it also fills in `pair`."""
    pair: Annotated[list[int], Field(min_length=2, max_length=2)] | None = None
    """Two of the daughters 1, 2 and 3, which form the pair. The helicity angle lies between the
    first of them and the bachelor."""
    spin: Annotated[int, Field(ge=0)] | None = None
    """The spin L of the pair, from 0 to 4. By default it is the spin of the `resonance`. It is 0 by
    default for `lass`, and for each lineshape that takes no `resonance`."""
    group: Name | None = None
    """A name. Terms with the same group are one wave, which has one fit fraction."""
    form_factor: FormFactor | None = None
    """The form factor of the pair's decay. Default: `blatt_weisskopf`."""
    parent_form_factor: FormFactor | None = None
    """The form factor of the parent's decay. Default: `blatt_weisskopf`."""
    parent_pole_momentum: Adjustable | None = None
    """The momentum of the bachelor at which the parent's form factor is 1, in GeV. Default: its
    momentum at the pole."""
    angular: Convention | None = None
    """The convention for the angular factor of this term. Default: that of the model."""
    radius: Adjustable | None = None
    """The radius of the pair's barrier in this term, in 1/GeV. Default: that of the model."""
    parent_radius: Adjustable | None = None
    """The radius of the parent's barrier in this term, in 1/GeV. Default: that of the model."""
    bachelor_frame: Frame | None = None
    """The frame in which the parent's barrier takes the momentum of the bachelor, for this term.
    Default: that of the model."""
    pole_outside: PoleOutside | None = None
    """What the parent's barrier uses if the pole of this term lies above the upper end of the
    Dalitz plot. Default: the choice of the model."""

    #: The default spin of a lineshape that allows only one spin, or has no resonance to give it.
    usual_spin: ClassVar[int | None] = None
    #: The key of its model that it stands under.
    _section: str = "terms"

    def from_table(self, species: Species | None, channel: Channel) -> dict[str, Any]:
        """Return values for the lineshape's own keys that the file leaves out.

        An override also refuses a resonance or a spin that does not suit its lineshape.
        """
        return {}

    def uses_breakup(self, scope: Scope, name: str) -> bool:
        """Tell whether the lineshape depends on the breakup momentum, as a running width does."""
        return False

    @abstractmethod
    def pieces(self, scope: Scope, name: str, channel: Channel) -> list[Piece]:
        """Bind the term under `name`, and return its lineshapes, each with its coefficient."""


class SingleSpec(TermSpec):
    """A term that is one lineshape times one coefficient."""

    def pieces(self, scope: Scope, name: str, channel: Channel) -> list[Piece]:
        return [Piece(self.coefficient(scope, name), self.line(scope, name, channel))]

    @abstractmethod
    def line(self, scope: Scope, name: str, channel: Channel) -> Lineshape:
        """Return the term's lineshape, bound to the parameters under `name`."""
