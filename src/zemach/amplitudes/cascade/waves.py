"""The waves that a two-body decay allows, and the helicity couplings that an entry stands for."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import NamedTuple

from zemach.amplitudes.cascade.keys import VertexCouplingSpec
from zemach.core.errors import InputError
from zemach.physics.barriers import HIGHEST_ORBITAL
from zemach.physics.particles import Species
from zemach.physics.spin import Helicities, LSWave, as_fraction, ls_waves, projections
from zemach.physics.spin_factors import COVARIANT


@dataclass(frozen=True)
class QuantumNumbers:
    """What the rules of a decay need to know of a particle or a state."""

    name: str
    spin: float
    parity: int | None
    species: Species | None = None
    massless: bool = False

    @property
    def text(self) -> str:
        """Its name with its spin and parity, such as `K- (0-)`."""
        sign = {None: "", 1: "+", -1: "-"}[self.parity]
        return f"{self.name} ({as_fraction(self.spin)}{sign})"


class VertexWave(NamedTuple):
    """One coupling of a vertex as helicity couplings, with the L of its barrier."""

    helicities: dict[Helicities, complex]
    orbital: int
    #: What tells it from the other couplings of the vertex.
    identity: object
    #: The LS wave that it is, if any.
    ls: LSWave | None = None


@dataclass(frozen=True)
class Vertex:
    """The decay of one state into two."""

    mother: QuantumNumbers
    a: QuantumNumbers
    b: QuantumNumbers
    weak: bool
    identical: bool
    covariant: bool

    @property
    def text(self) -> str:
        """The decay with its spins and parities, for a message."""
        return f"{self.mother.text} -> {self.a.text} {self.b.text}"

    @property
    def _spins(self) -> tuple[float, float, float]:
        return self.mother.spin, self.a.spin, self.b.spin

    @property
    def parity(self) -> int | None:
        """The product of the three parities, or None if parity does not restrict the decay."""
        p, a, b = (each.parity for each in (self.mother, self.a, self.b))
        return p * a * b if p and a and b and not self.weak else None

    def _objection(self, wave: LSWave) -> str | None:
        """Return the rule that forbids a wave in which the spins do add up, if any."""
        if self.parity not in (None, (-1) ** wave.orbital):
            return "parity"
        symmetry = (-1) ** round(wave.orbital + wave.spin)
        if self.identical and symmetry < 0:
            return "the exchange of the identical daughters"
        own, a, b = (each.species for each in (self.mother, self.a, self.b))
        if own and own.c_parity and a and b and not self.weak:
            if a.c_parity and b.c_parity and a.c_parity * b.c_parity != own.c_parity:
                return "C parity"
            if a.code == -b.code and symmetry != own.c_parity:
                return "C parity"
        return None if self._helicities(wave) else "the helicities of a massless daughter"

    def _helicities(self, wave: LSWave) -> dict[Helicities, complex]:
        own = wave.helicities(*self._spins)
        each = (projections(x.spin, x.massless) for x in (self.a, self.b))
        return {pair: own[pair] for pair in product(*each) if pair in own}

    @cached_property
    def waves(self) -> list[LSWave]:
        """The allowed LS waves, the lowest L first."""
        return [wave for wave in ls_waves(*self._spins) if not self._objection(wave)]

    @cached_property
    def helicities(self) -> list[Helicities]:
        """The allowed pairs of helicities. Of two that parity ties together, it has the first."""
        pairs = sorted({pair for w in self.waves for pair in self._helicities(w)}, reverse=True)
        return [(x, y) for x, y in pairs if not self.parity or (x, y) >= (-x, -y)]

    @property
    def allowed(self) -> tuple[str, str]:
        """The allowed LS waves and the allowed helicities, as the file would write them."""
        pairs = (f"[{as_fraction(x)}, {as_fraction(y)}]" for x, y in self.helicities)
        return ", ".join(map(str, self.waves)), "" if self.covariant else ", ".join(pairs)

    def require_possible(self) -> None:
        """Refuse a decay that has no wave."""
        if not self.waves:
            rules = dict.fromkeys(map(self._objection, ls_waves(*self._spins)))
            why = " and ".join(map(str, rules)) or "the addition of the spins"
            weak = " If the decay is weak, write 'weak: true'." * ("parity" in rules)
            raise InputError(f"{self.text} is forbidden by {why}.{weak}")

    def wave(self, spec: VertexCouplingSpec) -> VertexWave:
        """Return what a coupling of the file stands for, or refuse it with the allowed ones."""
        self.require_possible()
        found = self._by_helicity(spec) if spec.helicity else self._by_ls(spec)
        if spec.barrier is not None and self.covariant:
            raise InputError("a covariant tensor takes the barrier of its own 'l'.")
        if (orbital := found.orbital if spec.barrier is None else spec.barrier) > HIGHEST_ORBITAL:
            raise InputError(f"this needs L = {orbital}, and up to {HIGHEST_ORBITAL} works.")
        return found._replace(orbital=orbital, identity=(found.identity, orbital))

    def _by_ls(self, spec: VertexCouplingSpec) -> VertexWave:
        def asked(waves: list[LSWave]) -> list[LSWave]:
            return [
                w for w in waves if spec.orbital in (None, w.orbital) and spec.s in (None, w.spin)
            ]

        if not (found := asked(self.waves)):
            rules = dict.fromkeys(map(self._objection, asked(ls_waves(*self._spins))))
            raise InputError(
                f"in {self.text}, this wave is forbidden by "
                f"{' and '.join(map(str, rules)) or 'the addition of the spins'}. "
                f"Allowed: {self.allowed[0]}."
            )
        wave, *tied = (each for each in found if each.orbital == found[0].orbital)
        if tied:
            raise InputError(
                f"{self.text} has several waves with L = {wave.orbital}. Choose under "
                f"'couplings', with 'l' and 's', from: {self.allowed[0]}."
            )
        if not self.covariant:
            return VertexWave(self._helicities(wave), wave.orbital, wave, wave)
        j, a, b = self._spins
        if (form := (j, max(a, b), min(a, b), wave.orbital)) not in COVARIANT:
            raise InputError(
                f"zemach has no covariant tensor for {self.text} with L = {wave.orbital}. Use "
                "'angular: helicity'."
            )
        scale = COVARIANT[form] * 2**wave.orbital
        own = wave.helicities(*form[:3])
        return VertexWave({pair: scale * h for pair, h in own.items()}, wave.orbital, wave, wave)

    def _by_helicity(self, spec: VertexCouplingSpec) -> VertexWave:
        if self.covariant:
            raise InputError("with 'angular: covariant', a coupling has an 'l', and no 'helicity'.")
        assert spec.helicity is not None
        x, y = spec.helicity
        if not any((x, y) in self._helicities(wave) for wave in self.waves):
            raise InputError(
                f"in {self.text}, these helicities are forbidden. Allowed: {self.allowed[1]}."
            )
        sign = self.parity and self.parity * (-1) ** round(
            self.a.spin + self.b.spin - self.mother.spin
        )
        if sign and spec.mirror not in (None, sign):
            raise InputError(f"parity gives the opposite helicities the sign {sign:+d}.")
        found: dict[Helicities, complex] = {(x, y): 1}
        if sign := sign or spec.mirror:
            found.setdefault((-x, -y), sign)
        same = {*found, *(pair[::-1] for pair in found if self.identical)}
        return VertexWave(found, self.waves[0].orbital, (frozenset(same), sign))

    @property
    def is_dilepton(self) -> bool:
        """Whether a particle of spin 1 decays to two charged leptons of the table."""
        own = [each.species and abs(each.species.code) in (11, 13, 15) for each in (self.a, self.b)]
        return self._spins[0] == 1 and all(own)

    def leptons(self, lepton_over_mother: float) -> VertexWave:
        """Return the couplings of a vector meson to two leptons, given the ratio of the masses."""
        if self._spins != (1, 0.5, 0.5) or self.parity == -1:
            raise InputError(f"'leptons' is for a vector meson into two leptons, not {self.text}.")
        same = 2**0.5 * lepton_over_mother
        found = {(0.5, -0.5): 1, (-0.5, 0.5): 1, (0.5, 0.5): same, (-0.5, -0.5): same}
        return VertexWave(dict(found), 0, "leptons")
