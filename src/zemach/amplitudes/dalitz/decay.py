"""A decay as the file writes it, and the rules for what can happen in it."""

import math
from dataclasses import dataclass

from zemach.amplitudes.amplitude import Conjugation
from zemach.core.errors import InputError
from zemach.physics.dalitz import DalitzKinematics
from zemach.physics.particles import Species, particle, split_decay


@dataclass(frozen=True)
class Decay:
    """The particles of a decay of a spinless parent to three spinless daughters."""

    particles: tuple[Species, ...]  # parent, 1, 2, 3

    @classmethod
    def read(cls, text: str) -> "Decay":
        """Parse a text such as `D+ -> K- pi+ pi+`, and check its spins and its charges."""
        head, words = split_decay(text)
        if len(words) != 3:
            raise InputError(
                f"cannot read '{text}'. Write a parent and three daughters, with spaces between "
                "them: 'D+ -> K- pi+ pi+'."
            )
        parent, *daughters = particles = tuple(map(particle, (head, *words)))
        for each in particles:
            if each.spin != 0:
                raise InputError(
                    f"'{each.name}' has spin {each.spin:g}. A Dalitz model needs a spinless parent "
                    "and spinless daughters."
                    if each.spin
                    else f"the particle table gives no spin for '{each.name}'."
                )
        charge = sum(each.charge for each in daughters)
        if charge != parent.charge:
            raise InputError(
                f"charge is not conserved: {parent.name} has {parent.charge:+g}, and the daughters "
                f"{charge:+g}."
            )
        return cls(particles)

    @property
    def kinds(self) -> tuple[int, ...]:
        """The number of the first daughter that is identical to each, as in (1, 2, 2)."""
        codes = [each.code for each in self.particles[1:]]
        return tuple(codes.index(code) + 1 for code in codes)

    def conjugation(self) -> Conjugation | str:
        """Return how the parent's antiparticle decays to the same daughters, or why it does not."""
        parent, *daughters = self.particles
        if parent.charge or not any(parent.flavour or ()):
            return f"is a decay of the {parent.name}, which does not mix with an antiparticle"
        codes, signs = [each.code for each in daughters], list(map(_cp, daughters))
        if all(sign or -code in codes for sign, code in zip(signs, codes, strict=True)):
            order = [i if signs[i] else codes.index(-codes[i]) for i in range(3)]
            return Conjugation(tuple(i + 1 for i in order), math.prod(filter(None, signs)))
        names = " ".join(each.name for each in daughters)
        return (
            f"is not self-conjugate: {names} is not its own conjugate, as K(S)0 pi+ pi- and "
            "pi+ pi- pi0 are"
        )

    def describe(self, a: int, b: int) -> str:
        """Return the names of daughters a and b, as in `K- pi+`."""
        return f"{self.particles[a].name} {self.particles[b].name}"

    def pairs(self) -> list[tuple[int, int]]:
        """Return the pairs of daughters, keeping one of each set of equivalent pairs."""
        plot = DalitzKinematics((), self.kinds)
        first = {min(tuple(sorted(p)) for p in plot.assignments(a, b)) for a, b in _PAIRS}
        return [pair for pair in _PAIRS if pair in first]

    def objection(self, a: int, b: int, spin: int, resonance: Species | None) -> str | None:
        """Return why a state of this spin cannot decay to daughters a and b, or None if it can."""
        one, two, pair = self.particles[a], self.particles[b], self.describe(a, b)
        if resonance is not None and resonance.charge != one.charge + two.charge:
            return f"its charge, {resonance.charge:+g}, is not that of {pair}"
        if one.code == two.code and spin % 2:
            return f"two identical bosons, {pair}, cannot be in a state of odd spin"
        if resonance is None:
            return None
        if not _flavour_fits(resonance, one, two):
            return f"its strangeness, charm or beauty is not that of {pair}"
        known = resonance.parity and one.parity and two.parity
        if known and resonance.parity != (one.parity or 0) * (two.parity or 0) * (-1) ** spin:
            return f"its parity is not that of {pair} with angular momentum {spin}"
        if resonance.c_parity:
            if one.c_parity and two.c_parity and resonance.c_parity != one.c_parity * two.c_parity:
                return f"its C parity is not that of {pair}"
            if one.code == -two.code and resonance.c_parity != (-1) ** spin:
                return f"its C parity is not that of {pair}"
        return None


_PAIRS = ((1, 2), (1, 3), (2, 3))
#: The CP of the K(S)0 and of the K(L)0, by their codes.
_NEUTRAL_KAONS = {310: 1, 130: -1}


def _cp(each: Species) -> int:
    """Return the CP of a spinless particle, or 0 if it is not its own antiparticle."""
    return _NEUTRAL_KAONS.get(each.code) or (each.c_parity or 0) * (each.parity or 0)


def _flavour_fits(resonance: Species, one: Species, two: Species) -> bool:
    """Tell whether a resonance's decay to two daughters conserves strangeness, charm and beauty."""

    def options(each: Species) -> list[tuple[int, ...]]:
        return [each.flavour] if each.flavour else [(1, 0, 0), (-1, 0, 0)]  # K(S)0, K(L)0

    sums = {tuple(map(sum, zip(x, y, strict=True))) for x in options(one) for y in options(two)}
    # People write K*(892)0 for K- pi+, so a neutral name stands for its conjugate too.
    signs = (1, -1) if resonance.charge == 0 else (1,)
    return any(tuple(sign * n for n in own) in sums for own in options(resonance) for sign in signs)
