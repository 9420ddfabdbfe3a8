"""A decay time with mixing, as the file writes it."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from zemach.autodiff.combinations import dot
from zemach.core.arrays import Numeric
from zemach.core.errors import InputError
from zemach.parameters.coefficients import bind_complex_ratio
from zemach.parameters.kinds import ResultKind
from zemach.parameters.scope import Scope
from zemach.parameters.space import Equivalence, ParameterValues, Quantity
from zemach.parameters.specs import Adjustable, Formulated, Spec, Strings, invalid
from zemach.parameters.unknown import certainly
from zemach.parameters.values import read_value
from zemach.pdfs.base import Binder, ModelSpec
from zemach.pdfs.flavour.rate import BothFlavours, FlavourRate, production_weights
from zemach.pdfs.flavour.resolution import TimeResolution
from zemach.pdfs.flavour.states import FlavourStates
from zemach.pdfs.flavour.tagger import Tagger
from zemach.pdfs.flavour.time_functions import TimeEvolution

#: A magnitude and a phase.
_Polar = tuple[Quantity, Quantity]
_ZERO = Quantity.fixed(0.0)
#: The keys of the observables of a CP eigenstate.
_CP = ("s", "c", "a_delta_gamma")


class PolarSpec(Spec):
    """A complex number by its magnitude and its phase."""

    magnitude: Adjustable = read_value(1.0)
    """Its magnitude."""
    phase: Adjustable = read_value(0.0)
    """Its phase, in radians."""


class DecayTime(ModelSpec):
    """The decay time of a meson, with its mixing, its tags and its resolution. Times are in ps.

    Give at most one final state: `s`, `c` and `a_delta_gamma`, or `lambda`, or `final_flavour`, or
    `amplitude`.
    """

    type: Literal["decay_time"]
    of: Formulated
    """The column with the measured decay time. It needs a range."""
    lifetime: Adjustable
    """One over the mean width Γ of the two eigenstates. 0 gives the resolution alone."""
    two_sided: bool = False
    """With `true`, the true time has both signs, as the difference Δt has at the Υ(4S)."""
    delta_m: Adjustable | None = None
    """The mass of the heavy eigenstate minus that of the light one, in 1/ps."""
    delta_gamma: Adjustable | None = None
    """The width of the light eigenstate minus that of the heavy one, in 1/ps."""
    x: Adjustable | None = None
    """The mixing parameter x of charm, in place of `delta_m`: Δm = −x Γ."""
    y: Adjustable | None = None
    """The mixing parameter y of charm, in place of `delta_gamma`: ΔΓ = 2 y Γ."""
    q_over_p: PolarSpec | None = None
    """The ratio q/p. Its phase is for an `amplitude` only. Default: 1."""
    production_asymmetry: Adjustable | None = None
    """Antiparticles minus particles at t = 0, divided by their sum. Default: 0."""
    tags: Annotated[Strings, Field(max_length=6)] = []
    """Up to 6 models of type `tagger`, which are taken as independent of each other."""
    resolution: str | None = None
    """A model of type `time_resolution`. Without one, the time is measured exactly."""
    s: Adjustable | None = None
    """For a CP eigenstate, the particle's rate has the term −S sin(Δm t). Default: 0."""
    c: Adjustable | None = None
    """For a CP eigenstate, the particle's rate has the term +C cos(Δm t). Default: 0."""
    a_delta_gamma: Adjustable | None = None
    """For a CP eigenstate, both rates have the term A_ΔΓ sinh(ΔΓ t/2)."""
    lambda_: PolarSpec | None = Field(None, alias="lambda")
    """For a CP eigenstate, λ = (q/p) Ā/A. The fit then also gives `s`, `c` and `a_delta_gamma`."""
    final_flavour: Formulated | None = None
    """For a flavour-specific decay, the column with the flavour at the decay: 1 for the particle
    and −1 for the antiparticle."""
    amplitude: str | None = None
    """For a self-conjugate Dalitz plot, the `dalitz` model of the particle's decay."""

    conditional: ClassVar = True
    has_times: ClassVar = True

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        given = dict(self.entries())
        finals = [key for key in _CP if key in given][:1]
        finals += [key for key in ("lambda", "final_flavour", "amplitude") if key in given]
        if len(finals) > 1:
            raise invalid(f"give one final state, not both '{finals[0]}' and this.", finals[1])
        for key in ("x", "y") if given.keys() & {"delta_m", "delta_gamma"} else ():
            if key in given:
                raise invalid("give 'delta_m' and 'delta_gamma', or 'x' and 'y', not both.", key)
        if len(set(self.tags)) < len(self.tags):
            raise invalid("a tagger is listed twice.", "tags")
        if self.q_over_p and "phase" in self.q_over_p.model_fields_set and not self.amplitude:
            cause = "without an 'amplitude', this phase matters only as a part of 'lambda'."
            raise invalid(cause, "q_over_p", "phase")
        return self

    def bind(self, binder: Binder, name: str) -> FlavourRate:
        scope, place = binder.plain, ("models", name)
        keys = ("lifetime", "delta_m", "delta_gamma", "x", "y", *_CP)
        values = {k: scope.value(f"{name}.{k}") for k in keys if getattr(self, k) is not None}
        resolution = self.resolution and binder.ingredient(
            self.resolution, (*place, "resolution"), TimeResolution, "time_resolution"
        )
        time = TimeEvolution(
            binder.column(self.of, place, "of"),
            *_rates(scope, name, values, bool(resolution)),
            self.two_sided,
            resolution or None,
        )
        self._check_terms(scope, name, values, time)
        groups = [[binder.ingredient(t, (*place, "tags"), Tagger, "tagger") for t in self.tags]]
        if self.final_flavour:
            column = binder.column(self.final_flavour, place, "final_flavour")
            groups.append([Tagger(name, (*place, "final_flavour"), column)])
        mixing = bind_complex_ratio(scope, f"{name}.q_over_p") if self.q_over_p else None
        if mixing and certainly(lambda: scope.start(mixing[0]) <= 0):
            raise InputError("must be above 0.", (*place, "q_over_p", "magnitude"))
        ratio = bind_complex_ratio(scope, f"{name}.lambda") if self.lambda_ else None
        observables = [values.get(key, _ZERO) for key in _CP]
        if ratio:
            observables = [_of_lambda(*ratio, index) for index in range(len(_CP))]
            for key, quantity in zip(_CP, observables, strict=True):
                scope.report(f"{name}.{key}", quantity, ResultKind.DERIVED)
        flavours = FlavourStates(groups)
        production = production_weights(scope, name, self.production_asymmetry is not None)
        parts = [production, *(mixing or (Quantity.fixed(1.0), _ZERO)), *observables]
        compute = partial(_matrix, flavours.states, bool(self.amplitude), parts)
        scope.parameter_set.equivalences += self._equivalences(values, mixing, ratio)
        both = self.amplitude and BothFlavours.of(binder, self.amplitude, (*place, "amplitude"))
        matrix, terms = Quantity.of(compute, *parts), () if ratio else observables
        return FlavourRate(name, place, flavours, matrix, both or None, time, cp_terms=terms)

    def _check_terms(
        self, scope: Scope, name: str, values: dict[str, Quantity], time: TimeEvolution
    ) -> None:
        """Refuse a term of a CP eigenstate that can have no effect, or that is missing."""
        place = ("models", name)
        oscillates = [key for key in ("s", "c") if _is_present(scope, values.get(key))]
        oscillates += [key for key, _ in self.entries() if key == "lambda" and not time.delta_gamma]
        if oscillates and time.width and not time.delta_m:
            raise InputError("this needs 'delta_m'.", (*place, oscillates[0]))
        if _is_present(scope, values.get("a_delta_gamma")) and not time.delta_gamma:
            raise InputError("this needs a 'delta_gamma' other than 0.", (*place, "a_delta_gamma"))
        if oscillates and time.delta_gamma and not (self.lambda_ or self.a_delta_gamma):
            raise InputError(
                "with a difference of widths, a CP eigenstate also needs 'a_delta_gamma'. Give "
                "that, or give 'lambda', from which all three follow.",
                place,
            )

    def _equivalences(
        self, values: dict[str, Quantity], mixing: _Polar | None, ratio: _Polar | None
    ) -> list[Equivalence]:
        """Return the changes of sign that leave the rate the same."""
        mass, width = ("x", "y") if values.keys() & {"x", "y"} else ("delta_m", "delta_gamma")

        def reversing(*keys: str) -> list[tuple[Quantity, float, float]]:
            return [(values[key], -1, 0) for key in keys if key in values]

        def positive(
            key: str, other: str, changes: list[tuple[Quantity, float, float]]
        ) -> Equivalence:
            sentences = f"{other} of the other sign", f"'{key}' above zero"
            return Equivalence(values.get(key, _ZERO), 1.0, False, tuple(changes), *sentences)

        if self.amplitude:
            if mixing is None:
                return []
            changes = [*reversing(mass, width), (mixing[1], 1, np.pi)]
            if mass == "delta_m":
                return [positive(mass, "Δm, ΔΓ and q/p", changes)]
            sentences = "x, y and q/p of the other sign", "a phase of q/p between −90° and 90°"
            return [Equivalence(_real_part(*mixing), 1.0, False, tuple(changes), *sentences)]
        of_sine = [(ratio[1], -1.0, 0.0)] if ratio else reversing("s")
        of_sinh = [(ratio[1], -1.0, np.pi)] if ratio else reversing("a_delta_gamma")
        found = [positive(mass, "Δm", [*reversing(mass), *of_sine])]
        found.append(positive(width, "ΔΓ", [*reversing(width), *of_sinh]))
        if ratio and not values.get(width, _ZERO).free:
            sentences = "180° minus the phase of λ", "a phase of λ between −90° and 90°"
            found.append(Equivalence(_real_part(*ratio), 1.0, False, tuple(of_sinh), *sentences))
        return found


def _is_present(scope: Scope, value: Quantity | None) -> bool:
    """Tell whether a value is given, and is not fixed at zero."""
    return value is not None and (bool(value.free) or scope.start(value) != 0)


def _rates(
    scope: Scope, name: str, values: dict[str, Quantity], smeared: bool
) -> tuple[Quantity | None, Quantity | None, Quantity | None]:
    """Return Γ, Δm and ΔΓ in 1/ps, each None if it is absent."""
    place, present = ("models", name), {k: v for k, v in values.items() if _is_present(scope, v)}
    if "lifetime" not in present:
        if not smeared:
            raise InputError("a lifetime of 0 needs a 'resolution'.", (*place, "lifetime"))
        for key in (key for key in ("delta_m", "delta_gamma", "x", "y") if key in present):
            raise InputError("with a lifetime of 0 nothing mixes.", (*place, key))
        return None, None, None
    lifetime = scope.value(f"{name}.lifetime", above=0)
    width = Quantity.of(lambda point: 1 / point[lifetime], lifetime)

    def times_width(key: str, factor: float) -> Quantity | None:
        own = present.get(key)
        return own and Quantity.of(lambda point: factor * point[own] * point[width], own, width)

    delta_m = present.get("delta_m") or times_width("x", -1.0)
    delta_gamma = present.get("delta_gamma") or times_width("y", 2.0)
    if delta_gamma and certainly(lambda: abs(scope.start(delta_gamma)) >= 2 * scope.start(width)):
        raise InputError(
            "|ΔΓ| must be below 2Γ, and so |y| below 1, or one state would not decay. ΔΓ is in "
            "1/ps, and y is not in percent.",
            (*place, "y" if "y" in present else "delta_gamma"),
        )
    return width, delta_m, delta_gamma


def _real_part(size: Quantity, phase: Quantity) -> Quantity:
    return Quantity.of(lambda point: point[size] * np.cos(point[phase]), size, phase)


def _of_lambda(size: Quantity, phase: Quantity, index: int) -> Quantity:
    """Return S, C or A_ΔΓ, by its index, as a function of the magnitude and the phase of λ."""

    def compute(point: ParameterValues) -> Numeric:
        m, turn = point[size], point[phase]
        return (2 * m * np.sin(turn), 1 - m * m, -2 * m * np.cos(turn))[index] / (1 + m * m)

    return Quantity.of(compute, size, phase)


def _matrix(
    states: Sequence[tuple[int, ...]],
    on_plot: bool,
    parts: Sequence[Quantity],
    point: ParameterValues,
) -> list[list[list[Numeric]]]:
    """Return for each state the forms of A and Ā that multiply cosh, sinh, cos and sin.

    Without a plot, A and Ā are numbers, and each form is replaced by its value.
    """
    production, size, turn, s, c, a_delta_gamma = (point[each] for each in parts)
    r, real, imag = size * size, size * np.cos(turn), size * np.sin(turn)
    found = []
    for flavour, *final in states:
        rows: list[list[Numeric]]
        if on_plot:
            rows = [[0.5, r / 2, 0.0, 0.0], [0.0, 0.0, -real, imag]]
            rows += [[0.5, -r / 2, 0.0, 0.0], [0.0, 0.0, -imag, -real]]
        elif final:
            size = 0.5 if final[0] > 0 else r / 2
            rows = [[size], [0.0], [final[0] * size], [0.0]]
        else:
            rows = [[1.0], [a_delta_gamma], [c], [-s]]
        even = production[flavour] * (1.0 if flavour > 0 else 1 / r)
        factors = [even, even, flavour * even, flavour * even]
        found.append([[dot([f], [x]) for x in row] for f, row in zip(factors, rows, strict=True)])
    return found
