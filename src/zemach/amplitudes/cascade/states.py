"""The states and terms of a cascade with their names looked up and their decays checked.

Nothing here needs the value of a parameter.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import combinations
from typing import NamedTuple, TypeAlias

from zemach.amplitudes.cascade.keys import (
    CascadeStateSpec,
    CascadeTermSpec,
    NarrowShape,
    VertexCouplingSpec,
)
from zemach.amplitudes.cascade.particles import DecayParticles, decays_weakly, numbers_of, violation
from zemach.amplitudes.cascade.waves import QuantumNumbers, Vertex, VertexWave
from zemach.core.errors import InputError, Place, at, listed, suggestion
from zemach.physics.particles import Species, particle
from zemach.physics.spin import as_fraction

#: The keys of a term that only a state has.
_OF_A_STATE = (
    "resonance",
    "pair",
    "spin",
    "parity",
    "lineshape",
    "radius",
    "form_factor",
    "pole_daughters",
)


class DecayMode(NamedTuple):
    """One coupling of a state or a term. The label is empty if the file does not write it."""

    label: str
    spec: VertexCouplingSpec
    daughters: tuple[Branch, Branch]
    vertex: Vertex
    wave: VertexWave


@dataclass(eq=False)
class DecayingState:
    """An intermediate state, or the parent as it decays in one term."""

    label: str
    place: Place
    entry: CascadeStateSpec
    numbers: QuantumNumbers
    is_parent: bool
    modes: list[DecayMode] = field(default_factory=list)

    @property
    def narrow(self) -> bool:
        """Whether its mass is the same in every event."""
        return not self.is_parent and isinstance(self.entry.shape, NarrowShape)

    @property
    def broad_daughters(self) -> bool:
        """Whether it can decay to a state whose mass varies."""
        branches = (each for mode in self.modes for each in mode.daughters)
        return any(isinstance(each, DecayingState) and not each.narrow for each in branches)


#: The number of a daughter of the decay, or a state.
Branch: TypeAlias = int | DecayingState


def written_numbers(branch: Branch) -> list[int]:
    """Return the numbers that the file gives for the final particles of a branch."""
    if isinstance(branch, int):
        return [branch]
    return [n for each in branch.modes[0].daughters for n in written_numbers(each)]


class DecayScheme:
    """All states and terms of a model. A flat term has no modes."""

    def __init__(
        self,
        particles: DecayParticles,
        states: Mapping[str, CascadeStateSpec],
        terms: Mapping[str, CascadeTermSpec],
        covariant: bool,
        place: Place,
    ) -> None:
        self.particles, self._entries, self._covariant, self._place = (
            particles,
            states,
            covariant,
            place,
        )
        #: The states by their labels. One that is written in a term has the label of that term.
        self.states: dict[str, DecayingState] = {}
        self._open: list[str] = []
        #: Equal decays share one vertex, which lists its waves once.
        self._vertices: dict[Vertex, Vertex] = {}
        for label in states:
            self._named(label)
        self.terms = {label: self._term(label, entry) for label, entry in terms.items()}

    def _named(self, label: str) -> DecayingState:
        if label not in self._entries:
            raise InputError(f"there is no state '{label}'.{suggestion(label, self._entries)}")
        if label in self._open:
            raise InputError(f"a state cannot contain itself: {' -> '.join([*self._open, label])}.")
        if label not in self.states:
            entry, place = self._entries[label], (*self._place, "states", label)
            self._open.append(label)
            self.states[label] = self._state(
                label, entry, place, self._decays(entry, place), entry.weak
            )
            self._open.pop()
        return self.states[label]

    def _branch(self, given: int | str) -> Branch:
        if isinstance(given, str):
            return self._named(given)
        count = len(self.particles.daughters)
        if not 1 <= given <= count:
            raise InputError(f"the daughters are 1 to {count}, and this is {given}.")
        return given

    def _decays(
        self, entry: CascadeStateSpec, place: Place, usual: tuple[Branch, Branch] | None = None
    ) -> dict[str, tuple[VertexCouplingSpec, tuple[Branch, Branch]]]:
        """Return each coupling of an entry with its daughters, by its label."""
        found = {}
        for label, spec in (entry.couplings or {"": VertexCouplingSpec()}).items():
            with at(*place, *(("couplings", label) if spec.into or not entry.into else ()), "into"):
                into = spec.into or entry.into
                daughters = (self._branch(into[0]), self._branch(into[1])) if into else usual
                if daughters is None:
                    cause = "'into' is missing: name two daughters, as in 'into: [1, 2]'."
                    raise InputError(cause, place)
                found[label] = spec, daughters
        return found

    def _numbers(self, branch: Branch) -> QuantumNumbers:
        return self.particles.daughters[branch - 1] if isinstance(branch, int) else branch.numbers

    def _kinds(self, daughters: tuple[Branch, Branch]) -> list[int]:
        """Return the kinds of the final particles of a decay, sorted."""
        numbers = (n for each in daughters for n in written_numbers(each))
        return sorted(self.particles.kinds[n - 1] for n in numbers)

    def _names(self, kinds: list[int]) -> str:
        return " ".join(self.particles.daughters[kind - 1].name for kind in kinds)

    def _strong(self, branch: Branch) -> list[Species | None]:
        """Return the particles whose flavours add up to that of a branch. None is not known."""
        species = self._numbers(branch).species
        if isinstance(branch, int) or branch.modes[0].vertex.weak:
            return [species]
        return [s for each in branch.modes[0].daughters for s in self._strong(each)]

    def _state(
        self,
        label: str,
        entry: CascadeStateSpec,
        place: Place,
        decays: dict[str, tuple[VertexCouplingSpec, tuple[Branch, Branch]]],
        weak: bool | None,
    ) -> DecayingState:
        with at(*place, "resonance"):
            species = particle(entry.resonance) if entry.resonance else None
        weak, (_, first) = (
            decays_weakly(species) if weak is None else weak,
            next(iter(decays.values())),
        )
        with at(*place):
            kinds, everyone = self._kinds(first), self.particles.kinds
            if len(kinds) >= len(everyone) or any(
                kinds.count(k) > everyone.count(k) for k in kinds
            ):
                raise InputError(
                    f"it would decay to {self._names(kinds)}, which is not a part of the decay."
                )
            finals = [self.particles.daughters[kind - 1].species for kind in kinds]
            strong = [s for each in first for s in self._strong(each)]
            strong = [] if weak or None in strong else strong
            if (
                species
                and None not in finals
                and (why := violation(species, _known(finals), _known(strong)))
            ):
                raise InputError(f"'{species.name}' is forbidden: {why}.")
            numbers = self._quantum_numbers(label, entry, species, first, weak)
            state = DecayingState(label, place, entry, numbers, False)
            own = entry.leptons and not isinstance(entry, CascadeTermSpec)
            state.modes = self._modes(state, decays, kinds, weak, own)
            if state.broad_daughters and entry.lineshape is None:
                raise InputError(
                    "a state that decays to a broad one has no default lineshape. Write "
                    "'lineshape: fixed_width', 'breit_wigner' or 'tabulated_width'."
                )
        return state

    def _quantum_numbers(
        self,
        label: str,
        entry: CascadeStateSpec,
        species: Species | None,
        daughters: tuple[Branch, Branch],
        weak: bool,
    ) -> QuantumNumbers:
        spin, parity, (a, b) = entry.spin, entry.parity, map(self._numbers, daughters)
        if species is not None and species.spin is not None:
            table = numbers_of(species)
            if spin not in (None, table.spin):
                raise InputError(f"'{species.name}' has spin {as_fraction(table.spin)}.")
            if parity and table.parity not in (None, parity):
                raise InputError(f"'{species.name}' has parity {table.parity:+d}.")
            spin, parity = table.spin, parity or table.parity
        if spin is None and (entry.shape.usual_spin is None or (a.spin + b.spin) % 1):
            raise InputError("'spin' is missing. Give it, or name a 'resonance'.")
        spin = spin or 0.0
        if parity is None and a.parity and b.parity and not weak:
            if a.spin or b.spin:
                raise InputError("'parity' is missing. Give it, or name a 'resonance'.")
            parity = a.parity * b.parity * (-1) ** round(spin)
        return QuantumNumbers(label, spin, parity, species)

    def _modes(
        self,
        state: DecayingState,
        decays: dict[str, tuple[VertexCouplingSpec, tuple[Branch, Branch]]],
        kinds: list[int],
        weak: bool,
        leptons: bool = False,
    ) -> list[DecayMode]:
        modes, seen = [], dict[object, str]()
        for label, (spec, (first, second)) in decays.items():
            with at(*state.place, *(("couplings", label) if label else ())):
                if (own := self._kinds((first, second))) != kinds:
                    raise InputError(
                        f"this ends in {self._names(own)}, and must end in {self._names(kinds)}."
                    )
                if self._covariant and self._numbers(first).spin < self._numbers(second).spin:
                    first, second = (
                        second,
                        first,
                    )  # The tensors are written with the higher spin first.
                a, b = self._numbers(first), self._numbers(second)
                vertex = Vertex(state.numbers, a, b, weak, a == b, self._covariant)
                vertex = self._vertices.setdefault(vertex, vertex)
                if vertex.is_dilepton and not (leptons or label):
                    raise InputError(
                        f"{vertex.text} is not an S-wave. Write 'couplings: leptons' in its state."
                    )
                wave = vertex.leptons(0.0) if leptons else vertex.wave(spec)
                twin = seen.setdefault((a, b, wave.identity, spec.radius), label)
                if twin != label:
                    both = " A coupling includes the opposite helicities." * (
                        len(wave.helicities) > 1
                    )
                    raise InputError(f"this is '{twin}' again.{both * bool(spec.helicity)}")
                modes.append(DecayMode(label, spec, (first, second), vertex, wave))
        return modes

    def _term(self, label: str, entry: CascadeTermSpec) -> DecayingState:
        place, parent = (*self._place, "terms", label), self.particles.parent
        term = DecayingState(label, place, entry, parent, True)
        with at(*place):
            if label in self._entries:
                raise InputError("a state has this name too. Rename one.")
            if entry.leptons:
                raise InputError("'leptons' is for a state. Write that under 'states'.")
            given = [key for key in _OF_A_STATE if getattr(entry, key) is not None]
            if not entry.has_state and (
                given := given + sorted(entry.shape.model_fields_set - {"lineshape"})
            ):
                raise InputError(f"a term with 'into' has no {listed(given)}. Put that in a state.")
            if entry.is_flat:
                if entry.couplings:
                    raise InputError("a constant term without a 'pair' has no 'couplings'.")
                return term
            usual = self._own_state(label, entry, place) if entry.has_state else None
            weak = decays_weakly(parent.species) if entry.weak is None else entry.weak
            decays = self._decays(entry, place, usual)
            term.modes = self._modes(term, decays, sorted(self.particles.kinds), weak)
        return term

    def _own_state(self, label: str, entry: CascadeTermSpec, place: Place) -> tuple[Branch, Branch]:
        """Add the state that a term writes itself, and return the term's two daughters."""
        if len(self.particles.daughters) > 3:
            raise InputError(
                "'into' is missing. With more than three daughters, write each resonance under "
                "'states', and name it in 'into'."
            )

        def state(a: int, b: int) -> DecayingState:
            return self._state(label, entry, place, {"": (VertexCouplingSpec(), (a, b))}, None)

        if entry.pair and len(set(entry.pair) & {1, 2, 3}) != 2:
            raise InputError("a pair is two different daughters out of 1, 2, 3.", (*place, "pair"))
        if not entry.pair and not entry.resonance:
            raise InputError(
                "give 'into', or 'pair' or 'resonance' for a state in the term itself."
            )
        found, reasons = dict[object, tuple[tuple[int, int], DecayingState]](), dict[str, None]()
        for a, b in [entry.pair] if entry.pair else combinations((1, 2, 3), 2):
            try:
                found.setdefault(tuple(self._kinds((a, b))), ((a, b), state(a, b)))
            except InputError as error:
                if entry.pair or error.place != place:
                    raise
                reasons[error.cause] = None
        if not found:
            raise InputError(f"'{entry.resonance}' fits no pair of daughters: {' '.join(reasons)}")
        if len(found) > 1:
            options = " or ".join(str(list(pair)) for pair, _ in found.values())
            raise InputError(
                f"'{entry.resonance}' fits more than one pair. Give 'pair': {options}."
            )
        ((pair, own),) = found.values()
        self.states[label], bachelor = own, 6 - sum(pair)
        # In this order an LS wave has the sign of a Dalitz term. Helicities of zero have no order.
        return (bachelor, own) if self.particles.spinless else (own, bachelor)


def _known(species: list[Species | None]) -> list[Species]:
    return [each for each in species if each is not None]
