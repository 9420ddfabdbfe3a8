"""The states, the terms and the couplings of a cascade, as the file writes them."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from fractions import Fraction
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, model_validator
from pydantic.json_schema import SkipJsonSchema

from zemach.amplitudes.lineshapes.base import CoefficientSpec, InGeV, Piece, TermSpec
from zemach.amplitudes.lineshapes.kinds import AnyTerm
from zemach.core.errors import InputError, suggestion
from zemach.expressions.evaluation import described
from zemach.parameters.scope import Scope
from zemach.parameters.specs import SCALAR, Adjustable, Name, Spec, by_tag, invalid, reader
from zemach.parameters.values import read_value
from zemach.physics.barriers import HIGHEST_ORBITAL
from zemach.physics.kinematics import Channel
from zemach.physics.particles import Species

HIGHEST_SPIN = 6
CascadeFormFactor = Literal["blatt_weisskopf", "exponential", "gaussian"]
#: An exponent is not allowed, as `Fraction` would work out all its digits.
_RATIONAL = re.compile(r"[-+]?([0-9]{1,20}(\.[0-9]{0,20}|/[0-9]{1,20})?|\.[0-9]{1,20})")


def _half(given: Any) -> float:
    """Read a whole or half-whole number, which may be written like `-3/2`."""
    text = str(given).replace(" ", "").replace("−", "-")
    with suppress(ZeroDivisionError):
        if _RATIONAL.fullmatch(text) and (number := Fraction(text)).denominator <= 2:
            return float(number)
    raise InputError(f"expected a number like 1 or -3/2, not {described(given)}.")


def _spin(given: Any) -> float:
    if not 0 <= (spin := _half(given)) <= HIGHEST_SPIN:
        raise InputError(f"a spin lies between 0 and {HIGHEST_SPIN}.")
    return spin


def _sign(given: Any) -> int:
    if (text := str(given).replace("−", "-")) not in ("1", "+1", "+", "-1", "-"):
        raise InputError(f"expected 1 or -1, not {described(given)}.")
    return -1 if text[0] == "-" else 1


def _branch(given: Any) -> int | str:
    if isinstance(given, bool) or not isinstance(given, int | str):
        raise InputError(
            f"expected the number of a daughter or the name of a state, not {described(given)}."
            + " Give the inner decay a name under 'states'." * isinstance(given, list | dict)
        )
    return int(given) if isinstance(given, str) and re.fullmatch("[0-9]{1,9}", given) else given


Half = Annotated[float, *reader(_half, SCALAR)]
Spin = Annotated[float, *reader(_spin, SCALAR)]
Sign = Annotated[int, *reader(_sign, {"enum": [1, -1, "+", "-"]})]
Orbital = Annotated[int, Field(ge=0, le=HIGHEST_ORBITAL)]
Into = Annotated[
    list[
        Annotated[int | str, *reader(_branch, {"anyOf": [{"type": "integer"}, {"type": "string"}]})]
    ],
    Field(min_length=2, max_length=2),
]


class VertexCouplingSpec(CoefficientSpec):
    """One way in which a state or the parent decays, with its coefficient.

    Give an LS wave with `l` and `s`, or a `helicity`. With neither, it is the lowest allowed wave.
    """

    orbital: Orbital | None = Field(None, alias="l")
    """The orbital angular momentum L."""
    s: Half | None = None
    """The total spin S of the two daughters. Leave it out if there is no choice."""
    helicity: Annotated[list[Half], Field(min_length=2, max_length=2)] | None = None
    """The helicities of the two daughters. Where parity holds, the coupling includes the opposite
    helicities too."""
    mirror: Sign | None = None
    """The sign with which the opposite helicities are included. Use it only where zemach does not
    know the parities, or where parity does not hold."""
    into: Into | None = None
    """The two daughters, if they are not those of the state or the term."""
    barrier: Orbital | None = None
    """The L of the factor q^L F_L(q). Default: `l`, or for a `helicity` the lowest allowed L."""
    radius: Adjustable | None = None
    """The radius of the barrier for this coupling alone, in 1/GeV."""

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if self.helicity and (self.orbital is not None or self.s is not None):
            raise invalid("give 'l' and 's', or 'helicity'. The barrier's L is the key 'barrier'.")
        if self.mirror and not self.helicity:
            raise invalid("'mirror' goes with 'helicity'.", "mirror")
        return self


class NarrowShape(TermSpec):
    """The lineshape of a state whose mass is the same in every event."""

    lineshape: Literal["narrow"]
    mass: InGeV | None = None

    def from_table(self, species: Species | None, channel: Channel) -> dict[str, Any]:
        if self.mass is not None:
            return {}
        if species is None or species.mass is None:
            raise InputError("'mass' is missing. Give it, or name a 'resonance' that has one.")
        return {"mass": read_value(species.mass)}

    def pieces(self, scope: Scope, name: str, channel: Channel) -> list[Piece]:
        return []


_SHAPES: dict[str, Any] = by_tag("lineshape", AnyTerm | NarrowShape)


def _couplings(given: Any) -> Any:
    if isinstance(given, str) and given != "leptons":
        raise invalid(f"unknown value '{given}'. Write 'leptons', or the couplings by name.")
    if isinstance(given, list):
        raise invalid("give each coupling a name, as in 'NAME: {l: 1, magnitude: 1, phase: 0}'.")
    return {} if given == "leptons" else given


class CascadeStateSpec(CoefficientSpec):
    """An intermediate state of a cascade.

    It also takes the keys of its lineshape, such as `mass` and `width`. Its coefficient is 1 unless
    you give one.
    """

    model_config = ConfigDict(json_schema_extra={"additionalProperties": True})

    into: Into | None = None
    """Its two daughters, in order. Each is the number of a daughter of the decay, or the name of a
    state. A number also stands for any identical daughter."""
    couplings: Annotated[
        dict[Name, VertexCouplingSpec],
        BeforeValidator(
            _couplings, json_schema_input_type=dict[str, VertexCouplingSpec] | Literal["leptons"]
        ),
    ] = {}
    """The ways in which it decays, by their names. Default: the lowest allowed LS wave. For the
    decay of a vector meson to two leptons, write `leptons`."""
    weak: bool | None = None
    """Whether the decay may break parity. Default: `true` for a particle of the table that decays
    only weakly."""
    resonance: str | None = None
    """The name of a particle. It fills in `spin`, `parity`, `mass` and `width`."""
    spin: Spin | None = None
    """The spin J, such as 1 or 3/2."""
    parity: Sign | None = None
    """The parity. An antibaryon has its own, which is −1 for the antiproton. Leave it out if the
    state decays strongly to two spinless particles."""
    lineshape: str | None = None
    """Any lineshape of a Dalitz term, or `narrow` for a fixed mass. Default: `breit_wigner`, unless
    a daughter is a broad state."""
    radius: Adjustable | None = None
    """The radius of the state's barrier, in 1/GeV. Default: that of the model."""
    form_factor: CascadeFormFactor | None = None
    """The form factor of the state's decay. Default: `blatt_weisskopf`."""
    pole_daughters: Literal["nominal", "event"] | None = None
    """The masses of broad daughters from which a running width takes q₀. Default: `nominal`."""
    #: The keys of the lineshape, and whether `couplings` is `leptons`.
    shape: SkipJsonSchema[Any] = None
    leptons: SkipJsonSchema[bool] = False

    transparent = ("couplings", "parameters")

    @model_validator(mode="wrap")
    @classmethod
    def _with_shape(cls, given: Any, validate: Callable[[Any], Self]) -> Self:
        """Give the keys of the lineshape to the spec that a Dalitz term has for them."""
        if not isinstance(given, dict):
            return validate(given)
        tag = given.get("lineshape", "breit_wigner")
        if not isinstance(tag, str) or tag not in _SHAPES:
            raise invalid(f"unknown lineshape '{tag}'.{suggestion(str(tag), _SHAPES)}", "lineshape")
        ours = [key for key in cls.model_fields if key not in ("shape", "leptons")]
        theirs = [key for key in _SHAPES[tag].model_fields if key not in TermSpec.model_fields]
        for key in (key for key in given if key not in (*ours, *theirs)):
            if key in TermSpec.model_fields:
                raise invalid(f"a cascade has no '{key}' here.", key)
            raise invalid(f"unknown key '{key}'.{suggestion(str(key), [*ours, *theirs])}", key)
        own = validate({key: value for key, value in given.items() if key in ours})
        shape = _SHAPES[tag].model_validate({k: v for k, v in given.items() if k in theirs})
        return own.model_copy(
            update={"shape": shape, "leptons": given.get("couplings") == "leptons"}
        )

    def entries(self) -> Iterator[tuple[str, Any]]:
        yield from (each for each in super().entries() if each[0] not in ("shape", "leptons"))
        if self.leptons:
            yield "couplings", "leptons"
        if self.has_state:
            skipped = ("lineshape", *TermSpec.model_fields)
            yield from (each for each in self.shape.entries() if each[0] not in skipped)

    @property
    def has_state(self) -> bool:
        """Whether the entry describes an intermediate state."""
        return True


class CascadeTermSpec(CascadeStateSpec):
    """A decay of the parent, which has a fit fraction.

    Give its daughters with `into`. In a decay to three particles, you can instead write a state
    in the term itself, with `resonance` or `pair`. The term's daughters are then that state and
    the bachelor, in this order.
    """

    pair: Annotated[list[int], Field(min_length=2, max_length=2)] | None = None
    """The two daughters of the state in the term. A `resonance` fills it in if only one pair is
    possible."""
    group: Name | None = None
    """A name. Terms with the same group are one wave, which has one fit fraction."""
    parent_radius: Adjustable | None = None
    """The radius of the parent's barrier in this term, in 1/GeV. Default: that of the model."""
    parent_form_factor: CascadeFormFactor | None = None
    """The form factor of the parent's decay. Default: `blatt_weisskopf`."""
    parent_pole_momentum: Adjustable | None = None
    """The momentum in GeV at which the parent's form factor is 1. Default: that at the nominal
    masses."""

    @property
    def has_state(self) -> bool:
        return not self.into and not any(each.into for each in self.couplings.values())

    @property
    def is_flat(self) -> bool:
        """Whether it is a constant over the whole phase space."""
        return self.lineshape == "constant" and not (self.pair or self.spin or self.resonance)


class SpinHalfSpec(Spec):
    """The polarisation vector of a parent with spin 1/2, in the axes of the momenta."""

    x: Adjustable = read_value(0.0)
    """Its x component."""
    y: Adjustable = read_value(0.0)
    """Its y component."""
    z: Adjustable = read_value(0.0)
    """Its z component."""
