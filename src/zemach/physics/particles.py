"""Particles by name, from the table of the `particle` package. Masses and widths in GeV."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from typing import Any

from zemach.core.errors import InputError, did_you_mean, listed

_EDITION = ContextVar[int | None]("edition", default=None)
#: Words that people type for a sign.
_WORDS = {"prime": "'", "star": "*", "plus": "+", "minus": "-", "zero": "0"}
#: Everyday names that no rule leads to, in the form that `_loose` gives them.
_EVERYDAY = {
    "jpsi": "J/psi(1S)",
    "eta'": "eta'(958)",
    "etap": "eta'(958)",
    "psi'": "psi(2S)",
    "photon": "gamma",
    "bd": "B0",
    "bd0": "B0",
    "bs": "B(s)0",
    "b0s": "B(s)0",
    "b0s~": "B(s)~0",
    "bd~": "B~0",
    "bd0~": "B~0",
    "bs~": "B(s)~0",
    "bu": "B+",
    "bu+": "B+",
    "bu-": "B-",
    "k0s": "K(S)0",
    "k0l": "K(L)0",
    "kshort": "K(S)0",
    "klong": "K(L)0",
    "lc+": "Lambda(c)+",
    "lb0": "Lambda(b)0",
    "lambdab": "Lambda(b)0",
}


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


@cache
def editions() -> dict[int, Any]:
    """Return the file of each edition of the table that the `particle` package has, by its year."""
    from particle import data

    matches = ((re.fullmatch(r"particle(\d{4})\.csv", f.name), f) for f in data.basepath.iterdir())
    return dict(sorted((int(match[1]), file) for match, file in matches if match))


@contextmanager
def using_edition(year: int | None) -> Iterator[None]:
    """Within the block, take particles from this edition of the table. None means the newest."""
    token = _EDITION.set(year)
    try:
        yield
    finally:
        _EDITION.reset(token)


def find(name: str, everyday: bool = True) -> Species | None:
    """Return the particle of this name, or None if there is none. Refuse an ambiguous name.

    The spelling may be the PDG's `f(2)(1270)`, EvtGen's `f_2`, or plain: `f2(1270)`, `D0bar`. With
    `everyday`, it may also be like `Jpsi`, `eta_prime`, `Dstar+` or `π⁺`.
    """
    exact, loose = _index(_EDITION.get())
    found = [exact[name]] if name in exact else loose.get(_loose(name), [])
    if not found and everyday:
        typed = _typed(name)
        known = _EVERYDAY.get(_loose(typed), typed)
        found = [exact[known]] if known in exact else loose.get(_loose(known), [])
    if len(found) > 1:
        raise InputError(f"'{name}' could be any of {listed(p.name for p in found)}.")
    return _species(found[0]) if found else None


def _typed(name: str) -> str:
    """Return a name with its Greek letters spelled out, and with signs for words such as "star"."""

    def spelled(letter: re.Match[str]) -> str:
        word = unicodedata.name(letter[0]).split()[-1].replace("LAMDA", "LAMBDA")
        return word.title() if letter[0].isupper() else word.lower()

    name = re.sub("[Α-ΡΣ-Ωα-ω]", spelled, unicodedata.normalize("NFKC", name))
    name = re.sub("[′’]", "'", name.replace("−", "-"))
    return re.sub(f"_?({'|'.join(_WORDS)})", lambda word: _WORDS[word[1].lower()], name, flags=re.I)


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
    exact, loose = _index(_EDITION.get())
    charged = [p.name for q in "+0-" for p in loose.get(_loose(_typed(name) + q), [])]
    if charged:
        return f" Give its charge: {listed(charged)}."
    return did_you_mean(name, (each for each in exact if exact[each].name[0] != "("))


def _loose(name: str) -> str:
    """Return a name in a form that ignores brackets, case, and where a bar, star or prime is."""
    bar = re.compile(r"anti-?|bar|~")
    marks = "~" * bool(bar.search(name)) + "*" * ("*" in name) + "'" * ("'" in name)
    return re.sub(r"[()_{}^*'\s]", "", bar.sub("", name.replace("−", "-"))).lower() + marks


@cache
def _index(year: int | None) -> tuple[dict[str, Any], dict[str, list[Any]]]:
    from particle import Particle
    from particle.converters import EvtGenName2PDGIDBiMap

    class ParticleTable(Particle):
        """The particle table without the nuclei, which take most of the time to load.

        As a class of our own, it neither changes the table of a notebook's `Particle` nor follows
        changes to that.
        """

    ParticleTable.load_table(editions()[year or max(editions())])
    exact: dict[str, Any] = {}
    loose = defaultdict(list)
    for entry in ParticleTable.all():
        if abs(entry.pdgid) < 10 or abs(entry.pdgid) > 10**9:  # quarks, nuclei
            continue
        if (name := entry.name) in exact:  # The name is put together anew at each use.
            continue
        exact[name] = entry
        if name.startswith("("):  # A diquark, such as (bs)(0), must not hide a meson.
            continue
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
def _by_code(year: int | None) -> dict[int, Species]:
    return {int(entry.pdgid): _species(entry) for entry in _index(year)[0].values()}


def self_conjugate(species: Species) -> bool:
    """Tell whether a particle is its own antiparticle."""
    return -species.code not in _by_code(_EDITION.get())


def conjugate(species: Species) -> Species:
    """Return the antiparticle, which for a self-conjugate particle is the particle itself."""
    return _by_code(_EDITION.get()).get(-species.code, species)


def long_lived(code: int, width: float) -> bool:
    """Tell whether the particle with this PDG number has a known width below `width`, in GeV."""
    known = _by_code(_EDITION.get()).get(code)
    return known is not None and known.width is not None and known.width < width
