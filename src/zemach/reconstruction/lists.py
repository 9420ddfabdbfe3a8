"""Lists of particles, with their daughters and variables, checked before any event is read."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from zemach.core.errors import InputError, Place, at, listed, suggestion
from zemach.expressions.evaluation import Expression
from zemach.expressions.functions import CONSTANTS
from zemach.expressions.parsing import Node, number
from zemach.parameters.scope import Scope
from zemach.parameters.unknown import require_within
from zemach.physics.particles import Species, long_lived, particle, self_conjugate, split_decay
from zemach.reconstruction import variables
from zemach.reconstruction.blocks import SHOWER_ERRORS, TRACK, Contents, covariances
from zemach.reconstruction.spec import KinematicFitSpec, ListSpec, ModeSpec
from zemach.samples.columns import LocatedExpression

_DAUGHTER = re.compile(r"(?:(?P<label>[^\W\d]\w*):)?(?P<list>[^\W\d]\w*)(?P<mark>[-+~]?)")
_MOST_DAUGHTERS = 10


class Daughter(NamedTuple):
    """One daughter of a decay: its label in expressions, and the list that it is taken from."""

    label: str
    source: ParticleList
    #: 1 for the list's own particle, -1 for its conjugate, and 0 if it is its own conjugate.
    sign: int


@dataclass(eq=False)
class Mode:
    """One way to make a list's particle, with the fits, variables and cuts that apply to it."""

    label: str
    place: Place
    species: Species
    mass: float
    daughters: list[Daughter]
    contents: Contents
    #: Its value in the column `mode`, counted from 1. It is 0 if the list has no `modes`.
    index: int = 0
    rest: list[ParticleList] = field(default_factory=list)
    fits: dict[str, KinematicFitSpec] = field(default_factory=dict)
    defines: dict[str, LocatedExpression] = field(default_factory=dict)
    cuts: list[tuple[str, LocatedExpression]] = field(default_factory=list)
    updated_by: str | None = None
    most: int = 0

    @property
    def kind(self) -> str:
        """The kind of its candidates: "parent" if it has daughters, else "track" or "shower"."""
        return "parent" if self.daughters else "track" if self.species.charge else "shower"

    @property
    def symmetric(self) -> bool:
        """Whether its set of daughters is its own conjugate, as K+ K- is."""
        own, turned = (Counter((d.source, s * d.sign) for d in self.daughters) for s in (1, -1))
        return own == turned

    @property
    def varied(self) -> Daughter | None:
        """The only daughter with modes, which sets the column `mode` if this list has none."""
        found = [each for each in self.daughters if each.source.mode_labels]
        return found[0] if len(found) == 1 and not self.index else None

    def members(self, path: str = "") -> Iterator[tuple[str, Mode]]:
        """Yield this mode and every mode of its descendants, each after its path.

        A path is the daughters' labels, each followed by a dot, as in `charm.kaon.`.
        """
        yield path, self
        for daughter in self.daughters:
            for mode in daughter.source.modes:
                yield from mode.members(f"{path}{daughter.label}.")

    @cached_property
    def built_in(self) -> list[str]:
        """The names of the variables that its candidates have without any `define`."""
        own = variables.own(self.kind, self.contents, bool(self.rest))
        for daughter in self.daughters:
            own += [daughter.label, *(f"{daughter.label}.{n}" for n in daughter.source.names)]
        for name, fit in self.fits.items():
            own += [f"{name}.{key}" for key in variables.FIT_QUALITY]
            for path, member in self.members():
                vertex = (path[:-1] or "self") in fit.vertex
                own.append(f"{name}.{path[:-1] or 'p4'}")
                own += [f"{name}.{path}{key}" for key in variables.fitted(member.kind, vertex)]
        return own


@dataclass(eq=False)
class ParticleList:
    """An entry of `particles`, with its modes checked against the contents of the events."""

    name: str
    modes: list[Mode]
    #: The expressions that `best` ranks by, and those that it groups by.
    best: tuple[list[LocatedExpression], list[LocatedExpression]] | None = None

    @property
    def species(self) -> Species:
        """The particle that all of the list's modes make."""
        return self.modes[0].species

    @cached_property
    def names(self) -> dict[str, None]:
        """The names of the variables that any of its modes has, as an ordered set."""
        return {name: None for mode in self.modes for name in (*mode.built_in, *mode.defines)}

    @property
    def mode_labels(self) -> list[str]:
        """The labels of its own `modes`, or else of those of the one daughter that has modes."""
        first = self.modes[0]
        if first.index:
            return [mode.label for mode in self.modes]
        return first.varied.source.mode_labels if first.varied else []

    def family(self) -> list[ParticleList]:
        """Return all the lists that this one needs, each after those that it needs, and itself."""
        sources = [s for m in self.modes for s in (*(d.source for d in m.daughters), *m.rest)]
        return list(dict.fromkeys([*(each for s in sources for each in s.family()), self]))

    def expressions(self) -> Iterator[LocatedExpression]:
        """Yield the expressions of the list's `define`, `cuts` and `best`, in all its modes."""
        for mode in self.modes:
            yield from (*mode.defines.values(), *(cut for _, cut in mode.cuts))
        yield from (each for group in self.best or () for each in group)


@dataclass
class Lists:
    """The lists of particles that one sample uses, each bound to the contents of its events."""

    entry: Callable[[str], ListSpec]
    scope: Scope
    contents: Contents
    _known: dict[str, ParticleList | None] = field(default_factory=dict)

    def __call__(self, name: str) -> ParticleList:
        """Return the list with this name, and refuse one that is made from itself."""
        if name not in self._known:
            spec, self._known[name] = self.entry(name), None
            with at("particles", name):
                self._known[name] = self._bound(name, spec)
        if (found := self._known[name]) is None:
            raise InputError(f"the list '{name}' is made from itself.")
        return found

    def _layers(self, name: str, spec: ListSpec) -> list[tuple[Place, ListSpec]]:
        """Return the entries of the chain of lists that this one is `from`, and its own last."""
        if spec.from_ is None:
            return [(("particles", name), spec)]
        with at("particles", name, "from"):
            if self(spec.from_).best:
                raise InputError(f"'{spec.from_}' has 'best', which must come after all cuts.")
        return [*self._layers(spec.from_, self.entry(spec.from_)), (("particles", name), spec)]

    def _bound(self, name: str, spec: ListSpec) -> ParticleList:
        layers = self._layers(name, spec)
        place, first = layers[0]
        modes = [
            self._mode(label, index, [((*place, "modes", label), own)], layers)
            for index, (label, own) in enumerate(first.modes.items(), 1)
        ] or [self._mode("", 0, [], layers)]
        for mode in modes:
            if mode.species != modes[0].species:
                raise InputError(f"the first mode is of {modes[0].species.name}.", mode.place)
        found = ParticleList(name, modes)
        if spec.best:
            by, per = (
                [self._read(each, found.names, ("particles", name, "best", key)) for each in given]
                for key, given in (("by", spec.best.by), ("per", spec.best.per))
            )
            found.best = by, per
        return found

    def _mode(
        self,
        label: str,
        index: int,
        own: list[tuple[Place, ModeSpec]],
        lists: list[tuple[Place, ListSpec]],
    ) -> Mode:
        layers: list[tuple[Place, ModeSpec]] = [*own, *lists]
        (place, first), final = layers[0], lists[0][1].particle
        with at(*place, "particle" if final else "decay"):
            species, daughters = self._final(final) if final else self._decay(str(first.decay))
        mode = Mode(label, place, species, species.mass or 0.0, daughters, self.contents, index)
        for where, spec in lists:
            mode.mass = self.scope.number(spec.mass, (*where, "mass")) if spec.mass else mode.mass
            cause, most = (
                "a mass is in GeV, and a shower has none.",
                0 if mode.kind == "shower" else 100,
            )
            require_within(mode.mass, 0, most, cause, (*where, "mass"))
            mode.updated_by, mode.most = spec.updated_by or mode.updated_by, spec.most_combinations
            with at(*where, "rest"):
                mode.rest = [self(name) for name in spec.rest] or mode.rest
                if any(each.modes[0].daughters for each in mode.rest):
                    raise InputError("these must be lists of tracks or showers.")
        for where, layer in layers:
            for name, fit in layer.fits.items():
                with at(*where, "fits", name):
                    if name in mode.fits or name in {each.label for each in daughters}:
                        raise InputError(f"'{name}' has a meaning here already. Rename the fit.")
                    _check_fit(mode, fit)
                mode.fits[name] = fit
        if mode.updated_by and mode.updated_by not in mode.fits:
            hint = suggestion(mode.updated_by, mode.fits)
            raise InputError(f"there is no such fit.{hint}", (*lists[-1][0], "updated_by"))
        self._expressions(mode, layers)
        return mode

    def _expressions(self, mode: Mode, layers: list[tuple[Place, ModeSpec]]) -> None:
        names = dict.fromkeys(mode.built_in)
        for where, spec in layers:
            for name, expression in spec.define.items():
                place = (*where, "define", name)
                if name in names:
                    raise InputError(f"'{name}' has a meaning here already. Rename yours.", place)
                mode.defines[name], names[name] = self._read(expression, names, place), None
        for where, spec in layers:
            mode.cuts += [
                (n, self._read(e, names, (*where, "cuts", n))) for n, e in spec.cuts.items()
            ]

    def _read(
        self, expression: Expression, names: dict[str, None], place: Place
    ) -> LocatedExpression:
        numbers = {}
        with at(*place):
            for name in expression.tree.names:
                if name in names and self.scope.is_known(name):
                    other = "a constant" if name in CONSTANTS else "a parameter or a result"
                    raise InputError(f"'{name}' is both a candidate's and {other}. Rename one.")
                if self.scope.is_known(name):
                    numbers[name] = number(self.scope.number(Node("name", leaf=name)))
                elif name not in names:
                    hint = variables.why_not(name, self.contents) or suggestion(name, names)
                    raise InputError(f"these candidates have no '{name}'.{hint}")
        return LocatedExpression(expression.tree.substituted(numbers), place)

    def _final(self, name: str) -> tuple[Species, list[Daughter]]:
        species = particle(name)
        if abs(species.charge) != 1 and species.code != 22:
            raise InputError(f"{species.name} leaves neither a track nor a shower. Give a 'decay'.")
        kind = "track" if species.charge else "shower"
        if not self.contents.columns[kind]:
            raise InputError(f"{self.contents.label} has no {kind}s. Give the events a 'detector'.")
        return species, []

    def _decay(self, text: str) -> tuple[Species, list[Daughter]]:
        head, words = split_decay(text)
        found = [match for word in words if (match := _DAUGHTER.fullmatch(word))]
        if not 2 <= len(found) == len(words):
            raise InputError(
                f"cannot read '{text}'. Write a particle, then two or more of your lists with "
                "their charges: 'D+ -> kaon- pion+ pion+'."
            )
        if len(found) > _MOST_DAUGHTERS:
            raise InputError(f"a decay has at most {_MOST_DAUGHTERS} daughters.")
        parent, daughters = particle(head), []
        bare, seen = Counter(w["list"] for w in found if not w["label"]), Counter[str]()
        taken = {*variables.own("parent", self.contents, True), "self", "rest"}
        for word in found:
            source, name = self(word["list"]), word["list"]
            seen[name] += not word["label"]
            label = word["label"] or (f"{name}{seen[name]}" if bare[name] > 1 else name)
            if label in taken:
                raise InputError(f"'{label}' has a meaning already. Label it: 'other:{name}'.")
            taken.add(label)
            daughters.append(Daughter(label, source, _sign(source, word["mark"])))
        charge = sum(each.sign * each.source.species.charge for each in daughters)
        if charge != parent.charge:
            raise InputError(
                f"charge is not conserved: {parent.name} has {parent.charge:+g}, and the daughters "
                f"{charge:+g}."
            )
        return parent, daughters


def _sign(source: ParticleList, mark: str) -> int:
    """Return `Daughter.sign` for a list whose name is followed by "+", "-", "~" or nothing."""
    species = source.species
    marks = {"": 0} if self_conjugate(species) else {"": 1, "~": -1}
    if species.charge:
        marks = {"+": 1, "-": -1} if species.charge > 0 else {"+": -1, "-": 1}
    if mark not in marks:
        options = " or ".join(f"'{source.name}{each}'" for each in marks)
        raise InputError(f"'{source.name}' is a list of {species.name}, so write {options}.")
    return marks[mark]


def _check_fit(mode: Mode, fit: KinematicFitSpec) -> None:
    """Refuse a kinematic fit that does not suit the decay chain, or the events' columns."""
    members = [(path[:-1] or "self", member) for path, member in mode.members()]
    parents = list(dict.fromkeys(path for path, member in members if member.daughters))
    if not parents:
        raise InputError("a track or a shower has nothing to fit.")
    for path in (*fit.mass, *fit.vertex):
        if path not in parents:
            raise InputError(
                f"no particle that decays is called '{path}'.{suggestion(path, parents)}"
            )
    for path, member in members:
        if path in fit.mass and member.daughters and not member.mass:
            raise InputError(f"'{path}' has no known mass. Give its list a 'mass'.")
        above = [v for v in fit.vertex if v == "self" or path.startswith(f"{v}.")]
        flies = long_lived(member.species.code, 1e-10) and member.daughters and path != "self"
        tracks = any(below.kind == "track" for _, below in member.members())
        if above and flies and tracks and path not in fit.vertex:
            raise InputError(
                f"'{path}' flies before it decays, so its tracks do not meet those of "
                f"{listed(above[-1:])}. Add it to 'vertex'."
            )
    kinds, size = {member.kind for _, member in members}, 6 if fit.vertex else 3
    if "track" in kinds:
        mode.contents.require("track", [*TRACK[:size], *covariances(size)], "this fit")
    if "shower" in kinds:
        mode.contents.require("shower", SHOWER_ERRORS, "this fit")
