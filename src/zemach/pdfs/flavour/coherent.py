"""Coherent states of D⁰ and D̄⁰ without a decay time, as the file writes them."""

from __future__ import annotations

from functools import partial
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from zemach.core.arrays import Numeric
from zemach.core.errors import InputError, listed
from zemach.parameters.kinds import ResultKind
from zemach.parameters.scope import Scope
from zemach.parameters.space import Equivalence, ParameterValues, Quantity
from zemach.parameters.specs import Adjustable, Formulated, Spec, Strings, invalid
from zemach.parameters.unknown import certainly, require_within
from zemach.pdfs.base import Binder, ModelSpec
from zemach.pdfs.flavour.rate import BothFlavours, FlavourRate, TagPlot, production_weights
from zemach.pdfs.flavour.states import FlavourStates
from zemach.pdfs.flavour.tagger import Tagger
from zemach.pdfs.sum_spec import bind_efficiency

_POLAR, _CARTESIAN = ("r_b", "delta_b", "gamma"), ("x_minus", "y_minus", "x_plus", "y_plus")
#: The keys that each kind of tag needs, and those that it may have besides.
_TAGS = {
    ("even_fraction",): (),
    ("r", "delta"): ("coherence", "flavour"),
    ("amplitude", "of"): ("efficiency",),
}


def _angle(scope: Scope, name: str) -> Quantity:
    """Bind a phase in radians, and refuse one that looks like degrees."""
    phase = scope.phase(name)
    if not scope.fitted and certainly(lambda: abs(scope.start(phase)) > 7):
        cause = f"angles are in radians. If in degrees, write '{scope.start(phase):g} * deg'."
        raise InputError(cause, scope.place(name))
    return phase


class Superposition(ModelSpec):
    """The Dalitz plot of a D from B± → D K±, and the charge of the B.

    With z± = x± + i y± = r_B exp(i (δ_B ± γ)), the B⁻ has |A + z₋ Ā|² and the B⁺ has |Ā + z₊ A|².
    The two are normalised together.
    """

    type: Literal["superposition"]
    amplitude: str
    """The `dalitz` model A of the decay of the D⁰, which must be self-conjugate."""
    charge: Formulated
    """The column with the charge of the B, which is 1 or −1."""
    r_b: Adjustable | None = None
    """The size of the suppressed amplitude of the B, relative to the favoured one."""
    delta_b: Adjustable | None = None
    """Their strong phase difference, in radians."""
    gamma: Adjustable | None = None
    """Their weak phase difference, in radians. Its result lies between 0 and π."""
    x_minus: Adjustable | None = None
    """The real part of z₋. Give all four parts in place of `r_b`, `delta_b` and `gamma`."""
    y_minus: Adjustable | None = None
    """The imaginary part of z₋."""
    x_plus: Adjustable | None = None
    """The real part of z₊."""
    y_plus: Adjustable | None = None
    """The imaginary part of z₊."""
    production_asymmetry: Adjustable | None = None
    """An asymmetry A of production and detection. It multiplies the rate of the B⁻ by 1 + A, and
    that of the B⁺ by 1 − A. Default: 0."""

    kinds: ClassVar = {"delta_b": ResultKind.PHASE, "gamma": ResultKind.PHASE}

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        given = tuple(key for key in (*_POLAR, *_CARTESIAN) if getattr(self, key) is not None)
        if given not in (_POLAR, _CARTESIAN):
            raise invalid(f"give either {listed(_POLAR)}, or {listed(_CARTESIAN)}.")
        return self

    def bind(self, binder: Binder, name: str) -> FlavourRate:
        scope, place = binder.plain, ("models", name)
        if self.r_b is None:
            parts = [scope.value(f"{name}.{key}") for key in _CARTESIAN]
        else:
            parts = _from_gamma(scope, name)
        production = production_weights(scope, name, self.production_asymmetry is not None)

        def matrix(point: ParameterValues) -> list[list[list[Numeric]]]:
            x_minus, y_minus, x_plus, y_plus = (point[each] for each in parts)
            plus = [x_plus * x_plus + y_plus * y_plus, 1.0, 2 * x_plus, 2 * y_plus]
            minus = [1.0, x_minus * x_minus + y_minus * y_minus, 2 * x_minus, -2 * y_minus]
            forms = {1: plus, -1: minus}
            return [[[point[production][s] * each for each in form]] for s, form in forms.items()]

        charge = Tagger(name, (*place, "charge"), binder.column(self.charge, place, "charge"))
        amplitudes = BothFlavours.of(binder, self.amplitude, (*place, "amplitude"))
        weights = Quantity.of(matrix, production, *parts)
        return FlavourRate(name, place, FlavourStates([[charge]]), weights, amplitudes)


def _from_gamma(scope: Scope, name: str) -> list[Quantity]:
    """Bind r_B, δ_B and γ, and return x₋, y₋, x₊ and y₊, which become results too."""
    size = scope.value(f"{name}.r_b")
    strong, weak = (_angle(scope, f"{name}.{key}") for key in _POLAR[1:])

    def part(function: np.ufunc, sign: int, point: ParameterValues) -> Numeric:
        return point[size] * function(point[strong] + sign * point[weak])

    found = [
        Quantity.of(partial(part, function, sign), size, strong, weak)
        for sign in (-1, 1)
        for function in (np.cos, np.sin)
    ]
    for key, quantity in zip(_CARTESIAN, found, strict=True):
        scope.report(f"{name}.{key}", quantity, ResultKind.DERIVED)
    turned = (strong, 1.0, np.pi)
    sentences = "γ and δ_B both larger by 180°", "γ between 0 and 180°"
    scope.parameter_set.equivalences += [
        Equivalence(size, 1.0, False, ((size, -1.0, 0.0), turned)),
        Equivalence(weak, np.pi / 2, True, ((weak, 1.0, np.pi), turned), *sentences),
    ]
    return found


class PairTagSpec(Spec):
    """The decay of the other meson of a pair, with the amplitudes T and T̄.

    Give `even_fraction`, or `r` and `delta`, or `amplitude` and `of`.
    """

    even_fraction: Adjustable | None = None
    """The CP-even fraction of the tag: 1 for K⁺K⁻, and 0 for K_S π⁰."""
    r: Adjustable | None = None
    """For a tag such as K⁺π⁻, the size of the suppressed amplitude relative to the favoured one:
    T/T̄ = r exp(−iδ)."""
    delta: Adjustable | None = None
    """The phase δ in radians, with CP D⁰ = +D̄⁰. For Kπ it is near 190°."""
    coherence: Adjustable | None = None
    """The coherence factor of such a tag. Default: 1."""
    flavour: Formulated | None = None
    """The column that is 1 if such a tag makes the signal mostly a D⁰, and −1 for the conjugate
    tag. Without it, all events are of the first kind."""
    amplitude: str | None = None
    """For a tag with a Dalitz plot of its own, the `dalitz` model T."""
    of: Annotated[list[Formulated], Field(min_length=2, max_length=2)] | None = None
    """The two columns with s12 and s13 of the tag's plot."""
    efficiency: Strings | None = None
    """Models of the efficiency on the tag's plot, written as functions of s12, s13 and s23."""

    kinds: ClassVar = {"delta": ResultKind.PHASE}

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        given = {key for key, _ in self.entries()}
        if not any({*needed} <= given <= {*needed, *more} for needed, more in _TAGS.items()):
            raise invalid("give 'even_fraction', or 'r' and 'delta', or 'amplitude' and 'of'.")
        return self

    def bilinears(self, scope: Scope, name: str) -> Quantity:
        """Return |T|², |T̄|², Re(T* T̄) and Im(T* T̄) for a tag without a plot."""

        def share(key: str) -> Quantity:
            value, where = scope.value(f"{name}.{key}"), scope.place(f"{name}.{key}")
            if not scope.fitted:
                require_within(scope.start(value), 0, 1, "this lies between 0 and 1.", where)
            return value

        if self.even_fraction is not None:
            even = share("even_fraction")
            return Quantity.of(lambda point: [1.0, 1.0, 2 * point[even] - 1, 0.0], even)
        r, delta = scope.value(f"{name}.r"), _angle(scope, f"{name}.delta")
        coherence = Quantity.fixed(1.0) if self.coherence is None else share("coherence")
        changes = (r, -1.0, 0.0), (delta, 1.0, np.pi)
        scope.parameter_set.equivalences.append(Equivalence(r, 1.0, False, changes))

        def compute(point: ParameterValues) -> list[Numeric]:
            size, turn = point[coherence] * point[r], point[delta]
            return [point[r] * point[r], 1.0, size * np.cos(turn), size * np.sin(turn)]

        return Quantity.of(compute, r, delta, coherence)


def _against(tag: list[Numeric], flavour: int = 1) -> list[Numeric]:
    """Return the form |A T̄ − Ā T|² for these bilinears of the tag, or for its conjugate."""
    return [*tag[:2][::-flavour], -2 * tag[2], -2 * flavour * tag[3]]


class Correlated(ModelSpec):
    """The Dalitz plot of one D of a C-odd pair, as from the ψ(3770). Its rate is |A T̄ − Ā T|²."""

    type: Literal["correlated"]
    amplitude: str
    """The `dalitz` model A of the decay of the D⁰, which must be self-conjugate."""
    tag: PairTagSpec
    """The decay of the other D."""

    def bind(self, binder: Binder, name: str) -> FlavourRate:
        place, tag = ("models", name), self.tag
        amplitudes = BothFlavours.of(binder, self.amplitude, (*place, "amplitude"))
        if tag.amplitude and tag.of:
            second = TagPlot(
                BothFlavours.of(binder, tag.amplitude, (*place, "tag", "amplitude")),
                tuple(binder.column(each, place, "tag", "of") for each in tag.of),
                bind_efficiency(binder, tag.efficiency, (*place, "tag")),
            )
            for shape in second.efficiency:
                known = second.amplitudes.particle.phase_space.columns
                if not {n for node in shape.arguments() for n in node.names} <= set(known):
                    cause = f"'{shape.name}' must be a function of {listed(known)} alone."
                    raise InputError(cause, (*place, "tag", "efficiency"))
            matrix = Quantity(lambda _: [list(map(_against, np.eye(4).tolist()))])
            return FlavourRate(name, place, FlavourStates([]), matrix, amplitudes, second=second)
        other, groups = tag.bilinears(binder.plain, f"{name}.tag"), []
        if tag.flavour:
            column = binder.column(tag.flavour, place, "tag", "flavour")
            groups.append([Tagger(name, (*place, "tag", "flavour"), column)])
        flavours = FlavourStates(groups)
        matrix = Quantity.of(lambda p: [[_against(p[other], *s)] for s in flavours.states], other)
        return FlavourRate(name, place, flavours, matrix, amplitudes)
