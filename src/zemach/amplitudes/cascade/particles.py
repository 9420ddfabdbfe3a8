"""The particles of a cascade: from the table or given by their spins, with what they conserve."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

from zemach.amplitudes.cascade.waves import QuantumNumbers
from zemach.core.errors import InputError
from zemach.phasespace.nbody.variables import FEWEST_DAUGHTERS, MOST_DAUGHTERS
from zemach.physics.particles import Species, conjugate, particle, split_decay

#: A particle with a lower width, in GeV, decays only weakly. The π⁰ has 8e-9, and a D has 1e-12.
_WEAK_WIDTH = 1e-10
_LEPTONS, _PHOTON, _HEAVY_BOSONS = range(11, 17), 22, (23, 24, 25)


def numbers_of(species: Species) -> QuantumNumbers:
    """Return the quantum numbers of a particle of the table. A lepton gets the parity +1."""
    if species.spin is None:
        raise InputError(f"the particle table gives no spin for '{species.name}'.")
    lepton = abs(species.code) in _LEPTONS
    parity = (1 if species.code > 0 else -1) if lepton else species.parity
    massless = species.code == _PHOTON or (lepton and not species.charge)
    return QuantumNumbers(species.name, species.spin, parity, species, massless)


def decays_weakly(species: Species | None) -> bool:
    """Tell whether a particle of the table decays only by the weak interaction."""
    if species is None:
        return False
    return abs(species.code) in _HEAVY_BOSONS or 0 < (species.width or 0) < _WEAK_WIDTH


def _baryon_number(species: Species) -> int:
    is_baryon = abs(species.code) > 1000 and (species.spin or 0) % 1 > 0
    return (1 if species.code > 0 else -1) * is_baryon


def violation(mother: Species, finals: Sequence[Species], strong: Sequence[Species]) -> str | None:
    """Return why a particle cannot decay to these final particles, or None if it can.

    `strong` are the particles that it makes without a weak decay, if that is how it decays.
    """
    names = " ".join(each.name for each in finals)
    if mother.charge != sum(each.charge for each in finals):
        return f"its charge, {mother.charge:+g}, is not that of {names}"
    if _baryon_number(mother) != (baryons := sum(map(_baryon_number, finals))):
        hint = f" (write '{conjugate(mother).name}')" * (_baryon_number(mother) == -baryons)
        return f"its baryon number is not that of {names}{hint}"

    def options(each: Species) -> list[tuple[int, ...]]:
        return [each.flavour] if each.flavour else [(1, 0, 0), (-1, 0, 0)]  # K(S)0, K(L)0

    sums = {tuple(map(sum, zip(*own, strict=True))) for own in product(*map(options, strong))}
    # People write K*(892)0 for K- pi+, so the name of a neutral meson stands for its conjugate too.
    signs = (1, -1) if not mother.charge and not baryons else (1,)
    if strong and not any(
        tuple(s * n for n in own) in sums for own in options(mother) for s in signs
    ):
        return f"its strangeness, charm or beauty is not that of {' '.join(s.name for s in strong)}"
    return None


class DecayParticles(NamedTuple):
    """The parent and the daughters of a cascade."""

    parent: QuantumNumbers
    daughters: tuple[QuantumNumbers, ...]

    @classmethod
    def read(
        cls,
        text: str,
        spins: Sequence[float] | None,
        parities: Sequence[int] | None,
        massless: Sequence[bool],
    ) -> DecayParticles:
        """Parse a decay. With `spins` its names are labels, and `massless` must be complete."""
        head, words = split_decay(text)
        if not FEWEST_DAUGHTERS <= len(words) <= MOST_DAUGHTERS:
            raise InputError(
                f"cannot read '{text}'. Write a parent and {FEWEST_DAUGHTERS} to {MOST_DAUGHTERS} "
                "daughters, with spaces between them: 'D0 -> K- pi+ pi+ pi-'."
            )
        names = [head, *words]
        for key, given in (("spins", spins), ("parities", parities), ("masses", massless)):
            if (given or (spins and key == "masses")) and len(given or ()) != len(names):
                raise InputError(
                    f"this needs {len(names)} '{key}': the parent's, then the daughters'."
                )
        if spins:
            signs: Sequence[int | None] = parities or [None for _ in names]
            each = zip(names, spins, signs, massless, strict=True)
            parent, *daughters = (QuantumNumbers(n, j, p, None, light) for n, j, p, light in each)
            if len(set(daughters)) != len(set(words)):
                raise InputError(
                    "daughters of one name are identical, so they must have one spin and parity."
                )
        else:
            own = list(map(particle, names))
            if (charge := sum(each.charge for each in own[1:])) != own[0].charge:
                raise InputError(
                    f"charge is not conserved: {own[0].name} has {own[0].charge:+g}, and the "
                    f"daughters {charge:+g}."
                )
            parent, *daughters = map(numbers_of, own)
        if (parent.spin + sum(each.spin for each in daughters)) % 1:
            raise InputError(
                "the spins cannot add up, as an odd number of the particles are fermions."
            )
        return cls(parent, tuple(daughters))

    @property
    def kinds(self) -> tuple[int, ...]:
        """The number of the first daughter that is identical to each, as in (1, 2, 2, 4)."""
        return tuple(self.daughters.index(each) + 1 for each in self.daughters)

    @property
    def spinless(self) -> bool:
        """Whether neither the parent nor a daughter has spin."""
        return not any(each.spin for each in (self.parent, *self.daughters))
