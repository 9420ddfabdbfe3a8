"""The largest cascades that work. Each size is counted before anything of that size is made."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from functools import cache
from math import factorial, prod

from zemach.amplitudes.cascade.keys import CascadeStateSpec
from zemach.amplitudes.cascade.particles import DecayParticles
from zemach.amplitudes.cascade.states import Branch, DecayScheme
from zemach.core.errors import InputError, Place
from zemach.physics.spin import projections

MOST_STATES, MOST_TERMS, MOST_COUPLINGS = 200, 200, 500
MOST_CHAINS, MOST_HELICITIES = 1000, 1000
#: The most complex numbers that the chains may have for each event.
MOST_AMPLITUDES = 20_000


def check_entries(
    states: Mapping[str, CascadeStateSpec], terms: Mapping[str, CascadeStateSpec], place: Place
) -> None:
    """Refuse too many states, terms or couplings."""
    couplings = sum(len(each.couplings) for each in (*states.values(), *terms.values()))
    for what, count, most, key in (
        ("states", len(states), MOST_STATES, "states"),
        ("terms", len(terms), MOST_TERMS, "terms"),
        ("couplings", couplings, MOST_COUPLINGS, "terms"),
    ):
        if count > most:
            cause = f"the model has {count:,} {what}, and up to {most:,} work. Leave some out."
            raise InputError(cause, (*place, key))


def _helicities(particles: DecayParticles) -> int:
    """Return the number of combinations of the parent's and the daughters' helicities."""
    each = (projections(x.spin, x.massless) for x in particles.daughters)
    return len(projections(particles.parent.spin)) * prod(map(len, each))


def _orders(particles: DecayParticles) -> int:
    """Return the number of ways to order the identical daughters."""
    return prod(map(factorial, Counter(particles.kinds).values()))


def check_helicities(particles: DecayParticles) -> None:
    """Refuse spins that have too many combinations of helicities."""
    if (count := _helicities(particles)) > MOST_HELICITIES:
        raise InputError(
            f"the parent and the daughters have {count:,} combinations of helicities, and up to "
            f"{MOST_HELICITIES:,} work. Check their spins."
        )


def most_chains(particles: DecayParticles) -> int:
    """Return the largest number of chains that a decay may have."""
    return min(MOST_CHAINS, MOST_AMPLITUDES // (_helicities(particles) * _orders(particles)))


def too_many_chains(found: str, particles: DecayParticles, place: Place) -> InputError:
    """Return the refusal of too many chains. `found` says what makes how many."""
    if (most := most_chains(particles)) == MOST_CHAINS:
        return InputError(f"{found}, and up to {most:,} work. Leave some out.", place)
    return InputError(
        f"{found}, and up to {most:,} work for this decay. The chains times the combinations of "
        f"helicities ({_helicities(particles):,}) times the orders of identical daughters "
        f"({_orders(particles)}) may be {MOST_AMPLITUDES:,}.",
        place,
    )


def check_chains(scheme: DecayScheme, place: Place) -> None:
    """Refuse couplings that make too many chains, in all terms or in one state."""

    @cache
    def trees(branch: Branch) -> int:
        if isinstance(branch, int):
            return 1
        return sum(prod(map(trees, mode.daughters)) for mode in branch.modes)

    counts = [(sum(map(trees, scheme.terms.values())), (*place, "terms"))]
    # A constant term has no trees, but those of its model's narrow states are made.
    counts += [(trees(state), state.place) for state in scheme.states.values() if state.narrow]
    for count, where in counts:
        if count > most_chains(scheme.particles):
            raise too_many_chains(f"the couplings make {count:,} chains", scheme.particles, where)
