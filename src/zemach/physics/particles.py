"""Particles by name, from the table of the `particle` package. Masses and widths in GeV."""

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from typing import Any

from zemach.core.errors import InputError, did_you_mean, listed


@dataclass(frozen=True)
class Species:
    """One entry of the particle table. A property that the table does not give is None."""

    name: str
    code: int  # PDG Monte Carlo number
    mass: float | None
    width: float | None
    charge: float
    spin: float | None
    parity: int | None
    c_parity: int | None
    #: Net numbers of s, c and b quarks; None for mixtures such as K(S)0.
    flavour: tuple[int, ...] | None


def find(name: str) -> Species | None:
    """Return the particle of this name, or None if there is none. Refuse an ambiguous name.

    The spelling may be the PDG's `f(2)(1270)`, EvtGen's `f_2`, or plain: `f2(1270)`, `D0bar`.
    """
    exact, loose = _index()
    found = [exact[name]] if name in exact else loose.get(_loose(name), [])
    if len(found) > 1:
        raise InputError(f"'{name}' could be any of {listed(p.name for p in found)}.")
    return _species(found[0]) if found else None


def particle(name: str) -> Species:
    """Return the particle of this name. Refuse a name that the table does not have."""
    found = find(name)
    if found is None:
        raise InputError(f"the particle table has no '{name}'.{nearest(name)}")
    return found


def split_decay(text: str) -> tuple[str, list[str]]:
    """Return the parent and the daughters that a decay names. Both are empty if it is not one."""
    sides = [side.split() for side in re.split(r"\s-+>|->|→", text)]
    return (sides[0][0], sides[1]) if len(sides) == 2 and len(sides[0]) == 1 else ("", [])


def nearest(name: str) -> str:
    """Return a hint for the message about an unknown name: a missing charge, or similar names."""
    exact, loose = _index()
    charged = [p.name for q in "+0-" for p in loose.get(_loose(name + q), [])]
    if charged:
        return f" Give its charge: {listed(charged)}."
    return did_you_mean(name, exact)


def _loose(name: str) -> str:
    """Return a name in a form that ignores brackets, case, and where a bar, star or prime is."""
    bar = re.compile(r"anti-?|bar|~")
    marks = "~" * bool(bar.search(name)) + "*" * ("*" in name) + "'" * ("'" in name)
    return re.sub(r"[()_{}^*'\s]", "", bar.sub("", name.replace("−", "-"))).lower() + marks


@cache
def _index() -> tuple[dict[str, Any], dict[str, list[Any]]]:
    from particle import Particle, data
    from particle.converters import EvtGenName2PDGIDBiMap

    class ParticleTable(Particle):
        """The particle table without the nuclei, which take most of the time to load.

        As a class of our own, it neither changes the table of a notebook's `Particle` nor follows
        changes to that.
        """

    yearly = [f for f in data.basepath.iterdir() if re.fullmatch(r"particle\d{4}\.csv", f.name)]
    ParticleTable.load_table(max(yearly, key=lambda file: file.name, default=None))
    exact: dict[str, Any] = {}
    loose = defaultdict(list)
    for entry in ParticleTable.all():
        if abs(entry.pdgid) < 10 or abs(entry.pdgid) > 10**9:  # quarks, nuclei
            continue
        if (name := entry.name) in exact:  # The name is put together anew at each use.
            continue
        exact[name] = entry
        for spelling in {name, re.sub(r"\(1[SP]\)$|(?<=^K\([SL]\))0$", "", name)}:
            loose[_loose(spelling)].append(entry)
    for entry in list(exact.values()):
        try:
            exact.setdefault(EvtGenName2PDGIDBiMap[entry.pdgid], entry)
        except Exception:  # the map has an exception class of its own for a missing entry
            continue
    return exact, dict(loose)


def _species(entry: Any) -> Species:
    def gev(mev: float | None) -> float | None:
        return None if mev is None else float(f"{mev / 1000:.12g}")

    flavour: tuple[int, ...] | None = (0, 0, 0)
    if abs(entry.pdgid) in (130, 310):
        flavour = None
    elif entry.quarks.isalpha():
        flavour = tuple(entry.quarks.count(q) - entry.quarks.count(q.upper()) for q in "scb")
    return Species(
        name=entry.name,
        code=int(entry.pdgid),
        mass=gev(entry.mass),
        width=gev(entry.width),
        charge=float(entry.charge or 0),
        spin=None if entry.J is None else float(entry.J),
        parity=int(entry.P) if entry.P in (-1, 1) else None,
        c_parity=int(entry.C) if entry.C in (-1, 1) else None,
        flavour=flavour,
    )


@cache
def _by_code() -> dict[int, Species]:
    return {int(entry.pdgid): _species(entry) for entry in _index()[0].values()}


def self_conjugate(species: Species) -> bool:
    """Tell whether a particle is its own antiparticle."""
    return -species.code not in _by_code()


def conjugate(species: Species) -> Species:
    """Return the antiparticle, which for a self-conjugate particle is the particle itself."""
    return _by_code().get(-species.code, species)


def long_lived(code: int, width: float) -> bool:
    """Tell whether the particle with this PDG number has a known width below `width`, in GeV."""
    known = _by_code().get(code)
    return known is not None and known.width is not None and known.width < width
