"""The lineshapes that a term can have. Adding one takes a class here and a place in `AnyTerm`."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from zemach.core.arrays import Array, Numeric
from zemach.core.errors import InputError
from zemach.core.parameters import Point, Quantity
from zemach.core.scope import Scope
from zemach.core.specs import Adjustable, Setting, Spec, chosen_by
from zemach.core.values import read_value
from zemach.models.dalitz.kmatrix import PION, KMatrix
from zemach.models.dalitz.terms import Line, SingleSpec
from zemach.physics import lineshapes
from zemach.physics.kinematics import Channel
from zemach.physics.particles import Species


class _Resonant(SingleSpec):
    mass: Adjustable | None = None
    pole_momentum: Adjustable | None = None
    """A breakup momentum q₀ in place of the pole's own. A pole below threshold needs it."""

    def _filled(self, species: Species | None, *keys: str) -> dict[str, Any]:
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
    ) -> tuple[Quantity, Quantity]:
        """The mass, and the squared breakup momentum that goes with it."""
        key, threshold = f"{name}.mass", channel.a + channel.b
        start = scope.start(scope.value(key, above=0))
        if start > 10 * channel.parent:
            raise InputError(
                f"{start:g} GeV is far too heavy. If it is in MeV, write '{start:g} * MeV'.",
                scope.place(key),
            )
        if self.pole_momentum is not None:
            q0 = scope.value(f"{name}.pole_momentum", above=0)
            return scope.value(key, reach=width), Quantity(lambda p: p[q0] * p[q0], q0.free)
        if needs_q0 and start <= threshold:
            raise InputError(
                f"the pole, at {start:g} GeV, is not above the pair's threshold of {threshold:g} "
                "GeV, so it has no breakup momentum. Give one as 'pole_momentum', or, for a "
                "scalar, use 'lineshape: flatte'.",
                scope.place(key),
            )
        mass = scope.value(key, above=threshold if needs_q0 else 0, reach=width)
        return mass, Quantity(lambda p: channel.q2(p[mass] * p[mass]), mass.free)


class _Running(_Resonant):
    width: Adjustable | None = None

    @abstractmethod
    def propagator(self, scope: Scope, name: str, channel: Channel) -> Callable[..., Numeric]:
        """A function of s, the mass, the width, q², q₀² and the running width."""

    def from_table(self, species: Species | None, channel: Channel) -> dict[str, Any]:
        chosen = "lineshape" in self.model_fields_set or self.pole_momentum is not None
        if species and species.mass and species.width and not chosen and self.mass is None:
            gap = species.mass - channel.a - channel.b
            if abs(gap) < species.width / 2:
                raise InputError(
                    f"'{species.name}' lies {abs(gap) * 1e3:.0f} MeV from the pair's threshold, "
                    "within half its width, where a Breit-Wigner describes it badly. Use "
                    "'lineshape: flatte', or write 'lineshape: breit_wigner' to insist."
                )
        return self._filled(species, "mass", "width")

    def line(self, scope: Scope, name: str, channel: Channel) -> Line:
        width, spin = scope.value(f"{name}.width", above=0), self.spin or 0
        start = scope.start(width)
        mass, pole_q2 = self._pole(scope, name, channel, start, needs_q0=True)
        if start > 3 * scope.start(mass) and not scope.fitted:
            raise InputError(
                f"{start:g} GeV is far wider than the mass. If it is in MeV, write "
                f"'{start:g} * MeV'.",
                scope.place(f"{name}.width"),
            )

        propagator = self.propagator(scope, name, channel)

        def function(s: Array, p: Point, form: Numeric) -> Numeric:
            q2 = np.maximum(channel.q2(s), 0)
            running = lineshapes.running_width(s, p[mass], p[width], spin, q2, p[pole_q2], form)
            return propagator(s, p[mass], p[width], q2, p[pole_q2], running)

        return Line(function, mass, pole_q2, mass.free | width.free | pole_q2.free, width)


class BreitWigner(_Running):
    """1 / (m₀² − s − i m₀ Γ(s)), with Γ(s) = Γ₀ (q/q₀)^(2L+1) (m₀/√s) F_L(q)²"""

    lineshape: Literal["breit_wigner"] = "breit_wigner"

    def propagator(self, scope: Scope, name: str, channel: Channel) -> Callable[..., Numeric]:
        return lambda s, mass, width, q2, pole_q2, running: lineshapes.breit_wigner(
            s, mass, running
        )


class GounarisSakurai(_Running):
    """(1 + d Γ₀/m₀) / (m₀² − s + f(s) − i m₀ Γ(s)), for a ρ in two pions"""

    lineshape: Literal["gounaris_sakurai"]
    pion_mass: Setting = read_value(PION)
    """In the logarithms and in d. The momenta take the daughters' own masses."""

    def propagator(self, scope: Scope, name: str, channel: Channel) -> Callable[..., Numeric]:
        pion = scope.number(self.pion_mass, scope.place(f"{name}.pion_mass"))
        if self.spin != 1:
            raise InputError(f"the Gounaris-Sakurai shape is for spin 1, not {self.spin}.")
        if max(abs(channel.a - pion), abs(channel.b - pion)) > 0.1 * pion:
            raise InputError(
                f"the Gounaris-Sakurai shape is for two daughters near its 'pion_mass', {pion:g} "
                f"GeV, and these have {channel.a:g} and {channel.b:g} GeV."
            )
        return lambda *values: lineshapes.gounaris_sakurai(*values, pion=pion)  # type: ignore[misc]


class FlatteChannel(Spec):
    coupling: Adjustable
    """In GeV."""
    masses: Annotated[list[Setting], Field(min_length=2, max_length=2)]


class Flatte(_Resonant):
    """1 / (m₀² − s − i m₀ Σ g ρ), with ρ = 2q/√s continued as +i|ρ| below a threshold"""

    lineshape: Literal["flatte"]
    channels: Annotated[list[FlatteChannel], Field(min_length=1)]

    def from_table(self, species: Species | None, channel: Channel) -> dict[str, Any]:
        return self._filled(species, "mass")

    def line(self, scope: Scope, name: str, channel: Channel) -> Line:
        channels = []
        for index, each in enumerate(self.channels, 1):
            place = scope.place(f"{name}.channels.{index}.masses.1")[:-1]
            a, b = (scope.number(mass, place) for mass in each.masses)
            if min(a, b) < 0 or a + b > 10 * channel.parent:
                raise InputError("these must be two masses in GeV.", place)
            key = f"{name}.channels.{index}.coupling"
            coupling = scope.value(key)
            if not scope.fitted and not 0 <= np.nan_to_num(scope.start(coupling)) < 20:
                raise InputError("a coupling is in GeV, and is not negative.", scope.place(key))
            channels.append((coupling, a, b))
        free = frozenset().union(*(g.free for g, _, _ in channels))
        couplings = sum(scope.start(g) for g, _, _ in channels)
        if couplings == 0:
            raise InputError("with every coupling zero, the pole has no width.")
        mass, pole_q2 = self._pole(
            scope,
            name,
            channel,
            couplings,
            needs_q0=bool(self.spin) or self.form_factor == "exponential",
        )

        def width(p: Point) -> float:
            s = np.array([p[mass] ** 2])
            return sum(p[g] * abs(lineshapes.phase_space(s, a, b)[0]) for g, a, b in channels)

        def function(s: Array, p: Point, _: Numeric) -> Numeric:
            return lineshapes.flatte(s, p[mass], [(p[g], a, b) for g, a, b in channels])

        cusps = tuple(m**2 for _, a, b in channels for m in (a + b, a - b))
        free |= mass.free | pole_q2.free
        return Line(function, mass, pole_q2, free, Quantity(width), cusps)


class Constant(SingleSpec):
    """1. With a pair and a spin it has an angular factor, and barriers equal to 1 at threshold."""

    lineshape: Literal["constant"]

    def from_table(self, species: Species | None, channel: Channel) -> dict[str, Any]:
        if species is not None:
            raise InputError("a constant term has no 'resonance'.")
        return {}

    def line(self, scope: Scope, name: str, channel: Channel) -> Line:
        threshold, zero = Quantity.fixed(channel.a + channel.b), Quantity.fixed(0.0)
        return Line(lambda s, p, form: np.ones_like(s), threshold, zero, frozenset())


AnyTerm = BreitWigner | GounarisSakurai | Flatte | KMatrix | Constant
TermEntry = Annotated[AnyTerm, chosen_by("lineshape", AnyTerm, default="breit_wigner")]
