"""The candidates of a block of events. Each variable is worked out when it is first asked for."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from operator import add
from typing import Protocol

import numpy as np

from zemach.core.arrays import Array, take
from zemach.core.errors import InputError
from zemach.core.grouping import runs, scrambled
from zemach.physics import fourvectors
from zemach.physics.kinematic_fit import Beam
from zemach.reconstruction import variables
from zemach.reconstruction.blocks import Block, direction
from zemach.reconstruction.lists import Mode, ParticleList
from zemach.reconstruction.truth import Truth
from zemach.samples.columns import LocatedExpression

# Variables for the package's own use. No expression can spell them.
#: PASSED is the four-momentum that other lists see, and TRUE is the row of the true particle. Two
#: candidates share a SIGNATURE only if the same tracks and showers make them in the same way.
PASSED, TRUE, SIGNATURE = " passed", " true", " signature"
#: A candidate's tracks, as 2 * row, and its showers, as 2 * row + 1. The shape is
#: (final particles, candidates), padded with -1.
FINALS = " finals"


class BlockLists(Protocol):
    """A block of events with all its lists of particles, as the candidates of one list need it."""

    block: Block
    beam: Beam
    #: Whether the lists hold the true decays, and not reconstructed ones.
    generated: bool

    @property
    def truth(self) -> Truth:
        """The block's generated particles, prepared for truth matching."""

    def __getitem__(self, source: ParticleList) -> CandidateList: ...

    def true_events(self, mode: Mode) -> Array:
        """Return the events in which this decay took place."""

    def fit_variables(self, found: Candidates, fit: str, errors: bool) -> dict[str, Array]:
        """Run a kinematic fit of the candidates, and return all the variables that it gives."""

    def rest_variables(self, found: Candidates, name: str) -> dict[str, Array]:
        """Return a variable of the rest of the event, and those that are computed with it."""


def computed(
    expression: LocatedExpression, of: Candidates | CandidateList, vector_allowed: bool = False
) -> Array:
    """Return an expression's value as (candidates,), or as (4, candidates) for a four-vector."""
    return expression.computed(of.__getitem__, len(of.event), vector_allowed)


@dataclass(eq=False)
class Candidates:
    """The candidates of one mode in a block, in the order of their events."""

    mode: Mode
    whole: BlockLists
    event: Array
    #: 1 for the decay as written, -1 for its conjugate, and 0 for a particle that has none.
    flavour: Array
    #: Each daughter's row in its list, as (daughters, candidates). For a track or a shower it is
    #: the row in the block, as (1, candidates).
    rows: Array
    known: dict[str, Array] = field(default_factory=dict)

    def part(self, which: Array) -> Candidates:
        """Return the candidates with these indices, keeping the variables already computed."""
        event, flavour, rows = self.event[which], self.flavour[which], self.rows[:, which]
        return replace(self, event=event, flavour=flavour, rows=rows, known=take(self.known, which))

    @property
    def code(self) -> Array:
        """The PDG code of each candidate, with its sign reversed for the conjugate."""
        return self.mode.species.code * np.where(self.flavour < 0, -1, 1)

    def daughters(self, name: str) -> list[Array]:
        """Return a variable of each daughter, with the candidates along the last axis."""
        return [
            self.whole[each.source][name][..., rows]
            for each, rows in zip(self.mode.daughters, self.rows, strict=True)
        ]

    def __getitem__(self, name: str) -> Array:
        if name not in self.known:
            self.known |= self._made(name)
        return self.known[name]

    def _made(self, name: str) -> dict[str, Array]:
        """Compute a variable, and return it with any others that are computed with it."""
        mode, (head, _, below) = self.mode, name.partition(".")
        if name in mode.defines:
            return {name: computed(mode.defines[name], self, vector_allowed=True)}
        if head in mode.fits:
            return self.whole.fit_variables(self, head, name.endswith(variables.UNCERTAIN))
        for daughter, rows in zip(mode.daughters, self.rows, strict=False):
            if daughter.label == head:
                return {name: self.whole[daughter.source][below or PASSED][..., rows]}
        if mode.rest and name in variables.OF_REST:
            return self.whole.rest_variables(self, name)
        if name in (*variables.TRUTH, TRUE):
            return {name: self._true(name)}
        return {name: self._common(name)}

    def _common(self, name: str) -> Array:
        mode, block, beam = self.mode, self.whole.block, self.whole.beam.p4[:, None]
        if name in variables.KINEMATIC:
            return variables.KINEMATIC[name](self["p4"], beam)
        if name.startswith("event."):
            return block["event"][name.removeprefix("event.")][self.event]
        match name:
            case "event":
                return self.event + float(block.first)
            case "beam":
                return np.broadcast_to(beam, (4, len(self.event)))
            case "flavour":
                return self.flavour + 0.0
            case "charge":
                return self.flavour * mode.species.charge + 0.0
            case "mode" if mode.varied:
                return self[f"{mode.varied.label}.mode"]
            case "mode":
                return np.full(len(self.event), mode.index or 1.0, dtype=float)
            case _ if name == PASSED:
                updated = mode.updated_by and not self.whole.generated
                return self[f"{mode.updated_by}.p4" if updated else "p4"]
        return self._of_parent(name) if mode.daughters else self._of_final(name)

    def _of_parent(self, name: str) -> Array:
        if name == FINALS:
            return np.vstack(self.daughters(FINALS))
        if name == SIGNATURE:
            return scrambled(reduce(add, self.daughters(SIGNATURE)), self.code)
        return reduce(add, self.daughters(PASSED))

    def _of_final(self, name: str) -> Array:
        kind, (rows,) = self.mode.kind, self.rows
        own = self.whole.block[kind]
        if name == FINALS:
            return (2 * self.rows + (kind == "shower")).astype(np.int32)
        if name == SIGNATURE:
            return scrambled(rows, self.code)
        if name == "p4" and kind == "track":
            return fourvectors.with_mass(
                np.array([own[axis][rows] for axis in ("px", "px", "py", "pz")]), self.mode.mass
            )
        if name == "p4":
            heading = direction(own["theta"][rows], own["phi"][rows])
            return own["energy"][rows] * np.vstack([np.ones(len(rows)), heading])
        if name in own:
            return own[name][rows]
        if name == "track_angle":
            return self._track_angle()
        x, y, z, px, py, pz = (self[key] for key in ("x", "y", "z", "px", "py", "pz"))
        if name == "dr":
            return np.abs(x * py - y * px) / self["pt"]
        return z - pz * (x * px + y * py) / self["pt"] ** 2

    def _track_angle(self) -> Array:
        """Return each shower's angle to the nearest track in radians, or π if there is no track."""
        tracks, nearest = self.whole.block.columns.get("track"), np.full(len(self.event), np.pi)
        if tracks:
            first, last = (
                np.searchsorted(tracks["event"], self.event, s) for s in ("left", "right")
            )
            rows, owners = runs(first, last - first)
            momenta = np.array([tracks[axis][rows] for axis in ("px", "px", "py", "pz")])
            np.minimum.at(
                nearest, owners, fourvectors.opening_angle(momenta, self["p4"][:, owners])
            )
        return nearest

    def _true(self, name: str) -> Array:
        truth, mode = self.whole.truth, self.mode
        if name == TRUE and mode.daughters:
            return truth.parent(self.daughters(TRUE), self.code, mode.symmetric)
        if name == "matched":
            return (self[TRUE] >= 0) + 0.0
        if name == "crossfeed":
            return (self[TRUE] < 0) * np.isin(self.event, self.whole.true_events(mode)) + 0.0
        # A track or a shower has a true particle even if it is misidentified.
        rows = self[TRUE] if mode.daughters else self.whole.block[mode.kind]["truth"][self.rows[0]]
        if name == TRUE:
            return np.where(truth.pdg[rows] == self.code, rows, -1)
        values = {"truth": truth.p4, "truth_pdg": truth.pdg}.get(name)
        return (truth.radiated if values is None else values)[..., rows] + 0.0


@dataclass(eq=False)
class CandidateList:
    """The candidates of all of a list's modes, in the order of their events."""

    parts: list[Candidates]
    _known: dict[str, Array] = field(default_factory=dict)

    @cached_property
    def _order(self) -> Array:
        return np.argsort(np.concatenate([part.event for part in self.parts]), kind="stable")

    def _merged(self, arrays: list[Array]) -> Array:
        return arrays[0] if len(arrays) == 1 else np.concatenate(arrays, -1)[..., self._order]

    @cached_property
    def event(self) -> Array:
        """The index in the block of each candidate's event."""
        return self._merged([part.event for part in self.parts])

    @cached_property
    def flavour(self) -> Array:
        """Each candidate's flavour: 1 as written, -1 for the conjugate, and 0 if it has none."""
        return self._merged([part.flavour for part in self.parts])

    @cached_property
    def origin(self) -> Array:
        """Each candidate's index in `parts`, and its row there, as (2, candidates)."""
        sizes = [len(part.event) for part in self.parts]
        return self._merged([np.array([np.full(n, i), np.arange(n)]) for i, n in enumerate(sizes)])

    def part(self, which: Array) -> CandidateList:
        """Return a list of only the candidates with these indices."""
        owners, rows = self.origin[:, which]
        return CandidateList([part.part(rows[owners == i]) for i, part in enumerate(self.parts)])

    def __getitem__(self, name: str) -> Array:
        """Return a variable of every candidate, with NaN in the modes that lack it."""
        if name not in self._known:
            everywhere = name.startswith(" ") or len(self.parts) == 1
            found = {
                part: part[name]
                for part in self.parts
                if everywhere or name in part.mode.defines or name in part.mode.built_in
            }
            if name == FINALS:
                most = max(map(len, found.values()))
                found = {
                    part: np.pad(rows, ((0, most - len(rows)), (0, 0)), constant_values=-1)
                    for part, rows in found.items()
                }
            if len(shapes := {values.shape[:-1] for values in found.values()}) > 1:
                raise InputError(
                    f"'{name}' is a four-vector in some modes, and a number in others."
                )
            shape = shapes.pop()
            self._known[name] = self._merged(
                [found.get(part, np.full((*shape, len(part.event)), np.nan)) for part in self.parts]
            )
        return self._known[name]
