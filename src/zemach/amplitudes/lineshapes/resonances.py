"""The lineshapes of resonances."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import Field

from zemach.amplitudes.lineshapes.base import CoefficientSpec, InGeV, Lineshape, SingleSpec
from zemach.amplitudes.lineshapes.kmatrix import PION
from zemach.amplitudes.shared_work import SquaredMasses
from zemach.core.arrays import Array, Numeric
from zemach.core.errors import InputError
from zemach.parameters.scope import Scope
from zemach.parameters.space import ParameterValues, Quantity
from zemach.parameters.specs import Adjustable, Setting, Spec
from zemach.parameters.unknown import certainly, require_within
from zemach.parameters.values import read_value
from zemach.physics import lineshapes
from zemach.physics.kinematics import Channel
from zemach.physics.particles import Species

#: A Flatté coupling above this is taken to be in MeV.
MOST_COUPLING = 20


class PropagatorInputs(NamedTuple):
    """The arguments of a resonance's propagator, in GeV and GeV².

    `pole_q2` is the squared breakup momentum at the pole. `form` is the form factor of the pair's
    decay.
    """

    point: ParameterValues
    masses: SquaredMasses
    channel: Channel
    mass: Numeric
    width: Numeric
    pole_q2: Numeric
    form: Numeric
    spin: int

    @property
    def s(self) -> Array:
        """The pair's squared mass."""
        return self.masses.s

    @property
    def q2(self) -> Array:
        """The squared breakup momentum at s."""
        return self.masses.q2(self.channel)

    @property
    def running(self) -> Numeric:
        """The mass-dependent width Γ(s), in GeV."""
        growth = self.masses.shared(
            ("growth", self.channel, self.spin),
            lambda: lineshapes.width_growth(self.s, self.q2, self.spin),
        )
        return lineshapes.grown_width(
            growth, self.mass, self.width, self.spin, self.pole_q2, self.form
        )


class Propagator(NamedTuple):
    """A resonance's bound propagator, with any steps and further peaks, as in `Lineshape`."""

    function: Callable[[PropagatorInputs], Numeric]
    #: The values that it depends on, other than the mass and the width.
    others: Sequence[Quantity] = ()
    steps: tuple[float, ...] = ()
    peaks: tuple[tuple[Quantity, Quantity], ...] = ()


class Resonant(SingleSpec):
    """A term with a pole mass, at which its barriers are normally 1."""

    mass: Adjustable | None = None
    """The mass m₀ of the resonance, in GeV. By default, the `resonance` gives it."""
    pole_momentum: Adjustable | None = None
    """A momentum in GeV that is used as q₀, in place of the value at the pole. Use it for a pole
    below the threshold of the pair."""
    effective_mass: bool = False
    """With `true`, zemach computes q₀ and normalises the barriers at an effective mass inside the
    Dalitz plot. It is only for a pole outside the Dalitz plot, without `pole_momentum`."""

    def _filled(self, species: Species | None, *keys: str) -> dict[str, Any]:
        """Return the particle table's values for those of these keys that the file leaves out."""
        filled = {}
        for key in keys:
            if getattr(self, key) is None:
                if species is None:
                    raise InputError(f"'{key}' is missing. Give it, or name a 'resonance'.")
                if not getattr(species, key):
                    raise InputError(f"the particle table has no {key} for '{species.name}'.")
                filled[key] = read_value(getattr(species, key))
        return filled

    def _pole(
        self, scope: Scope, name: str, channel: Channel, width: float, needs_q0: bool
    ) -> tuple[Quantity, Quantity, Quantity]:
        """Return the mass, the mass at which the barriers are 1, and the squared momentum q₀².

        `width` limits the minimiser's steps in the mass. With `needs_q0`, a pole below threshold is
        refused unless the file says how to find q₀.
        """
        key, threshold = f"{name}.mass", channel.a + channel.b
        start = scope.start(scope.value(key, above=0))
        if certainly(lambda: start > 10 * channel.parent):
            raise InputError(
                f"{start:g} GeV is far too heavy. If it is in MeV, write '{start:g} * MeV'.",
                scope.place(key),
            )
        if self.pole_momentum is not None and self.effective_mass:
            raise InputError("give 'pole_momentum' or 'effective_mass', not both.")
        if self.pole_momentum is not None:
            q0 = scope.value(f"{name}.pole_momentum", above=0)
            mass = scope.value(key, max_step=width)
            return mass, mass, Quantity(lambda p: p[q0] * p[q0], q0.free)
        if self.effective_mass:
            mass, highest = scope.value(key, max_step=width), channel.parent - channel.c
            if certainly(lambda: threshold < start < highest):
                raise InputError(
                    "'effective_mass' is for a pole outside the plot.", scope.place(key)
                )
            inside = Quantity(
                lambda p: lineshapes.effective_mass(p[mass], threshold, highest), mass.free
            )
            return mass, inside, Quantity(lambda p: channel.q2(p[inside] * p[inside]), mass.free)
        if certainly(lambda: needs_q0 and start <= threshold):
            raise InputError(
                f"the pole, at {start:g} GeV, is not above the pair's threshold of {threshold:g} "
                "GeV, so it has no breakup momentum. Give one as 'pole_momentum', write "
                "'effective_mass: true', or, for a "
                "scalar, use 'lineshape: flatte'.",
                scope.place(key),
            )
        mass = scope.value(key, above=threshold if needs_q0 else 0, max_step=width)
        return mass, mass, Quantity(lambda p: channel.q2(p[mass] * p[mass]), mass.free)


class Running(Resonant):
    """A resonance with a mass and a width, whose propagator may use the running width Γ(s)."""

    width: Adjustable | None = None
    """The width Γ₀ of the resonance, in GeV. By default, the `resonance` gives it."""

    @abstractmethod
    def propagator(self, scope: Scope, name: str, channel: Channel) -> Propagator:
        """Bind any further keys of the lineshape, and return its propagator."""

    def _needs_q0(self) -> bool:
        """Tell whether the term needs the breakup momentum at the pole."""
        return True

    def uses_breakup(self, scope: Scope, name: str) -> bool:
        return True

    def from_table(self, species: Species | None, channel: Channel) -> dict[str, Any]:
        chosen = "lineshape" in self.model_fields_set or self.pole_momentum is not None
        if species and species.mass and species.width and not chosen and self.mass is None:
            gap = species.mass - channel.a - channel.b
            if abs(gap) < species.width / 2:
                raise InputError(
                    f"'{species.name}' lies {abs(gap) * 1e3:.0f} MeV from the pair's threshold, "
                    "within half its width, where a Breit-Wigner describes it badly. Use "
                    "'lineshape: flatte' with 'channels: [{coupling: G, masses: [A, B]}, ...]', or "
                    "for a broad state 'pole' or 'lass'. 'lineshape: breit_wigner' insists."
                )
        return self._filled(species, "mass", "width")

    def line(self, scope: Scope, name: str, channel: Channel) -> Lineshape:
        width, spin = scope.value(f"{name}.width", above=0), self.spin or 0
        start = scope.start(width)
        mass, pole, pole_q2 = self._pole(scope, name, channel, start, self._needs_q0())
        if certainly(lambda: start > 3 * scope.start(mass) and not scope.fitted):
            raise InputError(
                f"{start:g} GeV is far wider than the mass. If it is in MeV, write "
                f"'{start:g} * MeV'.",
                scope.place(f"{name}.width"),
            )

        propagator = self.propagator(scope, name, channel)

        def function(masses: SquaredMasses, p: ParameterValues, form: Numeric) -> Numeric:
            q02 = masses.pole_q2(p[pole_q2])
            return propagator.function(
                PropagatorInputs(p, masses, channel, p[mass], p[width], q02, form, spin)
            )

        inputs = (mass, width, pole_q2, *propagator.others)
        peaks = ((mass, width), *propagator.peaks)
        return Lineshape(function, pole, pole_q2, inputs, None, (), propagator.steps, peaks)


class BreitWigner(Running):
    """The relativistic Breit–Wigner 1 / (m₀² − s − i m₀ Γ(s)). It is the default lineshape.

    Its running width is Γ(s) = Γ₀ (q/q₀)^(2L+1) (m₀/√s) F_L(q)².
    """

    lineshape: Literal["breit_wigner"] = "breit_wigner"

    def propagator(self, scope: Scope, name: str, channel: Channel) -> Propagator:
        return Propagator(lambda at: lineshapes.breit_wigner(at.s, at.mass, at.running))


class FixedWidth(Running):
    """The Breit–Wigner 1 / (m₀² − s − i m₀ Γ₀), whose width does not depend on s."""

    lineshape: Literal["fixed_width"]

    def _needs_q0(self) -> bool:
        return bool(self.spin) or self.form_factor == "exponential"

    def uses_breakup(self, scope: Scope, name: str) -> bool:
        return False

    def propagator(self, scope: Scope, name: str, channel: Channel) -> Propagator:
        return Propagator(lambda at: lineshapes.breit_wigner(at.s, at.mass, at.width))


class Pole(FixedWidth):
    """The simple pole 1 / ((m₀ − i Γ₀/2)² − s)."""

    lineshape: Literal["pole"]  # type: ignore[assignment]

    def propagator(self, scope: Scope, name: str, channel: Channel) -> Propagator:
        return Propagator(lambda at: 1 / ((at.mass - 0.5j * at.width) ** 2 - at.s))


class Lass(Running):
    """The LASS lineshape of the Kπ S-wave, which is a nonresonant part plus a resonance.

    It is √s / (q cot δ − i q) + e^(2iδ) m₀ Γ₀ (m₀/q₀) / (m₀² − s − i m₀ Γ(s)), with cot δ = 1/(a q)
    + r q/2.
    """

    lineshape: Literal["lass"]
    scattering_length: Adjustable = read_value(2.07)
    """The scattering length a, in 1/GeV."""
    effective_range: Adjustable = read_value(3.32)
    """The effective range r, in 1/GeV."""
    cutoff: Setting = read_value(1.8)
    """The mass above which the nonresonant part is left out, in GeV. With 0, only the resonance
    remains."""

    usual_spin = 0

    def propagator(self, scope: Scope, name: str, channel: Channel) -> Propagator:
        if self.spin:
            raise InputError("the LASS shape is for spin 0.")
        a, r = (scope.value(f"{name}.{key}") for key in ("scattering_length", "effective_range"))
        cutoff = scope.number(self.cutoff, scope.place(f"{name}.cutoff"))

        def function(at: PropagatorInputs) -> Numeric:
            size = at.mass * at.mass * at.width / np.sqrt(at.pole_q2)
            resonance = size * lineshapes.breit_wigner(at.s, at.mass, at.running)
            return lineshapes.lass(
                at.s, np.sqrt(at.q2), resonance, at.point[a], at.point[r], cutoff
            )

        return Propagator(function, (a, r), (cutoff**2,))


class GounarisSakurai(Running):
    """The Gounaris–Sakurai lineshape, for a resonance of spin 1 that decays to two pions.

    It is (1 + d Γ₀/m₀) / (m₀² − s + f(s) − i m₀ Γ(s)).
    """

    lineshape: Literal["gounaris_sakurai"]
    pion_mass: Setting = read_value(PION)
    """The mass of the pion in d and f(s) of the Gounaris–Sakurai formula, in GeV. The momenta are
    computed from the masses of the daughters."""

    def propagator(self, scope: Scope, name: str, channel: Channel) -> Propagator:
        pion = scope.number(self.pion_mass, scope.place(f"{name}.pion_mass"))
        if self.spin != 1:
            raise InputError(f"the Gounaris-Sakurai shape is for spin 1, not {self.spin}.")
        if certainly(lambda: max(abs(channel.a - pion), abs(channel.b - pion)) > 0.1 * pion):
            raise InputError(
                f"the Gounaris-Sakurai shape is for two daughters near its 'pion_mass', {pion:g} "
                f"GeV, and these have {channel.a:g} and {channel.b:g} GeV."
            )

        def function(at: PropagatorInputs) -> Numeric:
            h = at.masses.shared(
                ("pion loop", channel, pion), lambda: lineshapes.pion_loop(at.s, at.q2, pion)
            )
            return lineshapes.gounaris_sakurai(
                at.s, at.mass, at.width, at.q2, at.pole_q2, at.running, pion, h
            )

        return Propagator(function)


class RhoOmega(GounarisSakurai):
    """The ρ and the ω with their mixing: A_ρ (1 + Δ B A_ω) / (1 − Δ² A_ρ A_ω).

    Here Δ = δ (m_ρ + m_ω), and A_ω has a fixed width. `mass` and `width` are those of the ρ.
    """

    lineshape: Literal["rho_omega"]  # type: ignore[assignment]
    rho: Literal["gounaris_sakurai", "breit_wigner"] = "gounaris_sakurai"
    """The lineshape A_ρ of the ρ."""
    omega: CoefficientSpec
    """The production amplitude B of the ω, relative to that of the ρ."""
    omega_mass: Adjustable = read_value(0.78266)
    """The mass of the ω, in GeV."""
    omega_width: Adjustable = read_value(0.00868)
    """The width of the ω, in GeV."""
    mixing: Adjustable = read_value(0.00215)
    """The strength δ of the mixing, in GeV."""
    denominator: bool = True
    """With `false`, the denominator 1 − Δ² A_ρ A_ω is replaced by 1."""

    def propagator(self, scope: Scope, name: str, channel: Channel) -> Propagator:
        own = super().propagator(scope, name, channel).function
        width = scope.value(f"{name}.omega_width", above=0)
        mass = scope.value(f"{name}.omega_mass", above=0, max_step=scope.start(width))
        mixing, b = (
            scope.value(f"{name}.mixing"),
            self.omega.coefficient(scope, f"{name}.omega").whole,
        )

        def function(at: PropagatorInputs) -> Numeric:
            p, plain = at.point, self.rho == "breit_wigner"
            rho = lineshapes.breit_wigner(at.s, at.mass, at.running) if plain else own(at)
            delta = p[mixing] * (at.mass + p[mass])
            omega = delta * lineshapes.breit_wigner(at.s, p[mass], p[width])
            mixed = rho * (1 + p[b] * omega)
            return mixed / (1 - delta * rho * omega) if self.denominator else mixed

        scope.parameter_set.use(b, "shape")
        return Propagator(function, (mass, width, mixing, b), (), ((mass, width),))


class FlatteChannel(Spec):
    """One decay channel of a Flatté shape: its coupling, and the masses of its two particles."""

    coupling: Adjustable
    """The coupling g to this channel, in GeV."""
    masses: Annotated[list[InGeV], Field(min_length=2, max_length=2)]
    """The masses of the two particles of this channel, in GeV."""


class Flatte(Resonant):
    """The Flatté lineshape 1 / (m₀² − s − i m₀ Σ g ρ), for a resonance with several channels.

    The phase-space factor of a channel is ρ = 2q/√s. Below the threshold of the channel, it is
    +i|ρ|.
    """

    lineshape: Literal["flatte"]
    channels: Annotated[list[FlatteChannel], Field(min_length=1)]
    """The decay channels over which the sum runs."""
    adler_zero: Adjustable | None = None
    """The Adler zero s_A, in GeV². If you give it, the sum over the channels is multiplied by (s −
    s_A)/(m₀² − s_A)."""

    def from_table(self, species: Species | None, channel: Channel) -> dict[str, Any]:
        return self._filled(species, "mass")

    def line(self, scope: Scope, name: str, channel: Channel) -> Lineshape:
        channels = []
        for index, each in enumerate(self.channels, 1):
            place = scope.place(f"{name}.channels.{index}.masses.1")[:-1]
            a, b = (scope.number(mass, place) for mass in each.masses)
            for each_mass in (a, b, a + b):
                require_within(
                    each_mass, 0, 10 * channel.parent, "these must be two masses in GeV.", place
                )
            key = f"{name}.channels.{index}.coupling"
            coupling = scope.value(key)
            if not scope.fitted:
                cause = "a coupling is in GeV, and is not negative."
                require_within(scope.start(coupling), 0, MOST_COUPLING, cause, scope.place(key))
            channels.append((coupling, a, b))
        couplings = sum(scope.start(g) for g, _, _ in channels)
        if couplings == 0:
            raise InputError("with every coupling zero, the pole has no width.")
        mass, pole, pole_q2 = self._pole(
            scope,
            name,
            channel,
            couplings,
            needs_q0=bool(self.spin) or self.form_factor == "exponential",
        )

        zero = None if self.adler_zero is None else scope.value(f"{name}.adler_zero")
        if (
            zero
            and not scope.fitted
            and certainly(lambda: scope.start(zero) >= scope.start(mass) ** 2)
        ):
            raise InputError(
                "the Adler zero is in GeV², and must lie below the pole's squared mass.",
                scope.place(f"{name}.adler_zero"),
            )

        def width(p: ParameterValues) -> float:
            s = p[mass] ** 2
            return sum(p[g] * sum(lineshapes.phase_space(s, a, b)) for g, a, b in channels)

        def function(masses: SquaredMasses, p: ParameterValues, _: Numeric) -> Numeric:
            own = [(p[g], a, b) for g, a, b in channels]
            return lineshapes.flatte(masses.s, p[mass], own, p[zero] if zero else None)

        cusps = tuple(m**2 for _, a, b in channels for m in (a + b, a - b))
        inputs = (mass, pole_q2, *(g for g, _, _ in channels), *([zero] if zero else []))
        return Lineshape(function, pole, pole_q2, inputs, Quantity(width), cusps)
