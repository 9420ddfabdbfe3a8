"""Lineshapes that are no resonance of the particle table: nonresonant terms and broad S-waves."""

from abc import abstractmethod
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from zemach.amplitudes.lineshapes.base import Lineshape, SingleSpec
from zemach.amplitudes.lineshapes.kmatrix import KAON, PION
from zemach.core.arrays import Array, Numeric
from zemach.core.errors import InputError
from zemach.parameters.formula_keys import FormulaKeys, Values, start_values, values_at
from zemach.parameters.scope import Scope
from zemach.parameters.specs import Adjustable, Setting
from zemach.parameters.unknown import certainly, is_known
from zemach.parameters.values import read_value
from zemach.physics import kmatrix, lineshapes
from zemach.physics.kinematics import Channel
from zemach.physics.particles import Species


class Poleless(SingleSpec, FormulaKeys):
    """A lineshape that is a formula of its keys, with no resonance of the particle table.

    With a spin it has an angular factor, and barriers equal to 1 at the pair's threshold.
    """

    usual_spin = 0
    #: Whether it is for spin 0 alone.
    scalar: ClassVar[bool] = False
    #: For each peak, the keys of its position and its width in GeV. An integral can miss a narrow
    #: peak that is not listed.
    peaks: ClassVar[tuple[tuple[str, str], ...]] = ()

    @abstractmethod
    def shape(self, s: Array, v: Values, channel: Channel) -> Numeric:
        """Return the lineshape at the squared masses s, in GeV², for the values `v` of its keys."""

    def cusps(self, v: Values, channel: Channel) -> tuple[float, ...]:
        """Return the values of s, in GeV², at which the shape has a square-root cusp.

        `v` holds the starting values, and an override also refuses those that make no sense.
        """
        return ()

    def steps(self, v: Values) -> tuple[float, ...]:
        """Return the values of s, in GeV², at which the shape jumps."""
        return ()

    def from_table(self, species: Species | None, channel: Channel) -> dict[str, Any]:
        if species is not None:
            raise InputError("this lineshape has no 'resonance'.")
        if self.scalar and self.spin:
            raise InputError("this lineshape is for spin 0.")
        return {}

    def line(self, scope: Scope, name: str, channel: Channel) -> Lineshape:
        values = self.quantities(scope, name, skipped=SingleSpec.model_fields)
        start = start_values(values, scope)
        return Lineshape.poleless(
            channel,
            lambda masses, point, _: self.shape(masses.s, values_at(values, point), channel),
            values.values(),
            cusps=self.cusps(start, channel),
            steps=self.steps(start),
            peaks=tuple((values[position], values[width]) for position, width in self.peaks),
            long_tails=False,
        )


class Constant(Poleless):
    """The constant lineshape 1. With spin 0, the term needs no `pair`."""

    lineshape: Literal["constant"]

    def shape(self, s: Array, v: Values, channel: Channel) -> Numeric:
        return np.ones_like(s)


class ExponentialNonresonant(Poleless):
    """The nonresonant lineshape exp(−α s)."""

    lineshape: Literal["exponential"]
    alpha: Adjustable
    """The slope α, in 1/GeV²."""

    def shape(self, s: Array, v: Values, channel: Channel) -> Numeric:
        return np.exp(-v.alpha * s)


class PowerLaw(Poleless):
    """The nonresonant lineshape s^−α."""

    lineshape: Literal["power_law"]
    alpha: Adjustable
    """The exponent α. The lineshape falls with s if α is above zero."""

    def shape(self, s: Array, v: Values, channel: Channel) -> Numeric:
        return np.exp(-v.alpha * np.log(s))


class PolynomialNonresonant(Poleless):
    """The nonresonant lineshape (√s − Ω)ⁿ.

    For a whole polynomial, write one term for each power, and put all of them in one `group`.
    """

    lineshape: Literal["polynomial"]
    power: Annotated[int, Field(ge=0, le=12)]
    """The power n."""
    origin: Setting | None = None
    """The mass Ω, in GeV. Default: half the mass of the parent, plus a sixth of the sum of the
    masses of the daughters."""

    settings = ("origin",)

    def shape(self, s: Array, v: Values, channel: Channel) -> Numeric:
        usual = channel.parent / 2 + (channel.a + channel.b + channel.c) / 6
        return (np.sqrt(s) - getattr(v, "origin", usual)) ** self.power


class BuggSigma(Poleless):
    """Bugg's lineshape of the σ in ππ, which is 1 / (M² − s − i M Γ).

    Here Γ = ρ (b₁ + b₂ s) exp((M² − s)/a) (s − s_A)/(M² − s_A), with ρ = √(1 − 4m_π²/s) and s_A =
    m_π²/2.
    """

    lineshape: Literal["bugg_sigma"]
    mass: Adjustable = read_value(0.9264)
    """The mass M at which the phase passes 90°, in GeV. It is not the position of the pole."""
    b1: Adjustable = read_value(0.5843)
    """The constant b₁ in Γ, in GeV."""
    b2: Adjustable = read_value(1.6663)
    """The slope b₂ in Γ, in 1/GeV."""
    a: Adjustable = read_value(1.082)
    """The scale a of the exponential in Γ, in GeV²."""
    pion_mass: Setting | None = None
    """The pion's mass in ρ and in s_A, in GeV. Default: the mean of the two daughters' masses."""

    settings, scalar = ("pion_mass",), True

    def cusps(self, v: Values, channel: Channel) -> tuple[float, ...]:
        if certainly(lambda: max(abs(channel.a - PION), abs(channel.b - PION)) > 0.1 * PION):
            raise InputError("the σ shape is for two pions.")
        if self.pion_mass is None:
            return ()
        if certainly(lambda: abs(v.pion_mass - PION) > 0.1 * PION):
            raise InputError(f"'pion_mass' is in GeV, and must be near {PION:.4g}.")
        return (4 * v.pion_mass**2,)

    def shape(self, s: Array, v: Values, channel: Channel) -> Numeric:
        pion = getattr(v, "pion_mass", (channel.a + channel.b) / 2)
        return lineshapes.bugg(s, v.mass, v.b1, v.b2, v.a, pion, pion)


class BuggKappa(Poleless):
    """Bugg's lineshape of the κ in Kπ, which has the same formula as `bugg_sigma`.

    Here ρ = √(1 − (m_K + m_π)²/s) and s_A = m_K² − m_π²/2, with the masses of the K⁺ and the π⁺.
    """

    lineshape: Literal["bugg_kappa"]
    mass: Adjustable = read_value(3.3)
    """The mass M at which the phase passes 90°, in GeV. It is not the position of the pole."""
    b1: Adjustable = read_value(24.49)
    """The constant b₁ in Γ, in GeV."""
    b2: Adjustable = read_value(0.0)
    """The slope b₂ in Γ, in 1/GeV."""
    a: Adjustable = read_value(2.5)
    """The scale a of the exponential in Γ, in GeV²."""

    scalar = True

    def cusps(self, v: Values, channel: Channel) -> tuple[float, ...]:
        light, heavy = np.sort([channel.a, channel.b])
        if is_known(light, heavy) and max(abs(light - PION), abs(heavy - KAON)) > 0.1 * PION:
            raise InputError("the κ shape is for a kaon and a pion.")
        return ((KAON + PION) ** 2,)

    def shape(self, s: Array, v: Values, channel: Channel) -> Numeric:
        return lineshapes.bugg(s, v.mass, v.b1, v.b2, v.a, KAON, PION)


class LassNonresonant(Poleless):
    """The nonresonant part of `lass`: √s / (q cot δ − i q), with cot δ = 1/(a q) + r q/2."""

    lineshape: Literal["lass_nonresonant"]
    scattering_length: Adjustable = read_value(2.07)
    """The scattering length a, in 1/GeV."""
    effective_range: Adjustable = read_value(3.32)
    """The effective range r, in 1/GeV."""
    cutoff: Setting = read_value(1.8)
    """The mass above which the term is zero, in GeV."""

    settings, scalar = ("cutoff",), True

    def cusps(self, v: Values, channel: Channel) -> tuple[float, ...]:
        if certainly(lambda: v.cutoff <= channel.a + channel.b):
            raise InputError("'cutoff' is below the pair's threshold, so this term would be zero.")
        return ()

    def steps(self, v: Values) -> tuple[float, ...]:
        return (v.cutoff**2,)

    def shape(self, s: Array, v: Values, channel: Channel) -> Numeric:
        q = np.sqrt(np.maximum(channel.q2(s), 0))
        return lineshapes.lass(s, q, 0.0, v.scattering_length, v.effective_range, v.cutoff)


class FocusKPi(Poleless):
    """One part of the Kπ S-wave of FOCUS (Phys. Lett. B 653 (2007) 1), which is a K-matrix.

    The parts of isospin 1/2 are elements of T = (1 − i K ρ)⁻¹ K. That of 3/2 is 1 / (1 − i K ρ).
    """

    lineshape: Literal["focus_k_pi"]
    part: Literal["k_pi", "k_eta_prime", "isospin_three_halves"] = "k_pi"
    """The channel of isospin 1/2 in which the pair is first produced, or the other isospin."""

    scalar = True

    def cusps(self, v: Values, channel: Channel) -> tuple[float, ...]:
        light, heavy = np.sort([channel.a, channel.b])
        if is_known(light, heavy) and max(abs(light - PION), abs(heavy - KAON)) > 0.1 * PION:
            raise InputError("this shape is for a kaon and a pion.")
        return kmatrix.FOCUS_CUSPS

    def shape(self, s: Array, v: Values, channel: Channel) -> Numeric:
        return kmatrix.focus_k_pi(s, self.part)


class Dabba(Poleless):
    """The "dabba" lineshape of the Dπ S-wave: 1 / (1 − β x − i b exp(−α x) (s − s_A) √(x/s)).

    Here x = s − (m_D + m_π)², and s_A = m_D² − m_π²/2.
    """

    lineshape: Literal["dabba"]
    b: Adjustable = read_value(24.49)
    """The factor b of the imaginary part of the denominator, in 1/GeV²."""
    alpha: Adjustable = read_value(0.1)
    """The slope α of the exponential, in 1/GeV²."""
    beta: Adjustable = read_value(0.1)
    """The slope β of the real part of the denominator, in 1/GeV²."""

    scalar = True

    def shape(self, s: Array, v: Values, channel: Channel) -> Numeric:
        light, heavy = sorted((channel.a, channel.b))
        return lineshapes.dabba(s, v.b, v.alpha, v.beta, heavy, light)


class Rescattering(Poleless):
    """ππ ↔ KK rescattering: i √(1 − η²) e^(2iδ) / ((1 + s/Λ_ππ²) (1 + s/Λ_KK²)).

    With k = √(s/4 − m_K²), the inelasticity is η = 1 − (ε₁ k/√s + ε₂ k²/s) (end² − s)/s. The phase
    δ is given by cot δ = c₀ (s − m_s²) (m_f² − s) / (m_f² k √s).
    """

    lineshape: Literal["rescattering"]
    lambda_pipi: Adjustable = read_value(1.0)
    """The scale Λ_ππ, in GeV."""
    lambda_kk: Adjustable = read_value(2.8)
    """The scale Λ_KK, in GeV."""
    eps1: Adjustable = read_value(2.4)
    """The constant ε₁ in the inelasticity η. It has no unit."""
    eps2: Adjustable = read_value(-5.5)
    """The constant ε₂ in the inelasticity η. It has no unit."""
    c0: Adjustable = read_value(1.3)
    """The constant c₀ in cot δ. It has no unit."""
    m_s: Adjustable = read_value(0.92)
    """The mass m_s in cot δ, in GeV."""
    m_f: Adjustable = read_value(1.32)
    """The mass m_f in cot δ, in GeV."""
    end: Setting = read_value(1.5)
    """The mass above which the lineshape is zero, in GeV. It is also zero below the KK
    threshold."""

    settings, scalar = ("end",), True

    def cusps(self, v: Values, channel: Channel) -> tuple[float, ...]:
        """Return the two ends of the term, and any s at which η crosses 1.

        Constants other than the defaults can take η above 1, and there the term is zero too.
        """
        speed = -v.eps1 / v.eps2 if v.eps2 else 1.0
        turn = (KAON**2 / (0.25 - speed**2),) if certainly(lambda: 0 < speed < 0.5) else ()
        return (4 * KAON**2, v.end**2, *turn)

    def shape(self, s: Array, v: Values, channel: Channel) -> Numeric:
        eta = lineshapes.inelasticity(s, v.eps1, v.eps2, v.end, KAON)
        source = (1 + s / v.lambda_pipi**2) * (1 + s / v.lambda_kk**2)
        return lineshapes.rescattering(s, eta, v.c0, v.m_s, v.m_f, KAON) / source
