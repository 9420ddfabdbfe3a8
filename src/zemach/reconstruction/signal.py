"""The part of a simulated event that the file sets: two mesons, and the signal's decay chain."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from zemach.core.arrays import Array, Columns, join, take
from zemach.core.errors import InputError, Place, at
from zemach.physics import fourvectors
from zemach.physics.kinematic_fit import across
from zemach.physics.kinematics import Channel, breakup_momentum2, decay_momenta
from zemach.physics.particles import Species, conjugate, particle, split_decay
from zemach.reconstruction.spec import StageSpec

_HBAR_C = 1.973269804e-13  # GeV mm
#: A daughter with a width of _BROAD GeV or more has its mass drawn, out to _TAILS widths.
_BROAD, _TAILS = 1e-3, 5


def read_decay(text: str, sizes: tuple[int, ...]) -> tuple[Species, list[Species]]:
    """Return the parent and the daughters of a decay, whose number must be one of `sizes`."""
    head, words = split_decay(text)
    if len(words) not in sizes:
        counts = " or ".join(map(str, sizes))
        raise InputError(f"cannot read '{text}'. Write a particle, '->' and {counts} daughters.")
    parent, *daughters = map(particle, (head, *words))
    if sum(each.charge for each in daughters) != parent.charge:
        raise InputError(f"'{text}' does not conserve charge.")
    if unknown := [each.name for each in (parent, *daughters) if each.mass is None]:
        raise InputError(f"the particle table has no mass for '{unknown[0]}'.")
    return parent, daughters


@dataclass(eq=False)
class Stage:
    """A particle in the signal's decay chain. One without daughters is left to Pythia."""

    species: Species
    spec: StageSpec | None = None
    place: Place = ()
    daughters: list[Stage] = field(default_factory=list)

    def family(self) -> Iterator[Stage]:
        """Yield this particle and all of its descendants, each before its daughters."""
        yield self
        for each in self.daughters:
            yield from each.family()

    @property
    def lightest(self) -> float:
        """The lowest mass that this particle can be given, in GeV."""
        mass, width = self.species.mass or 0.0, self.species.width or 0.0
        if width < _BROAD and not (self.spec and self.spec.mass):
            return mass
        return sum(each.lightest for each in self.daughters) or max(mass - 2 * width, 0.6 * mass)

    def masses(self, columns: Columns, room: Array, rng: np.random.Generator) -> Array:
        """Return the particle's mass in each decay, in GeV, as (decays,).

        It comes from a column if one is named. Otherwise a narrow particle has its nominal mass,
        and a broad one follows a Breit–Wigner that ends at `room`, the mass that is available.
        """
        mass, width = self.species.mass or 0.0, self.species.width or 0.0
        if self.spec and self.spec.mass:
            return columns[self.spec.mass]
        if width < _BROAD:
            return np.full(len(room), mass)
        ends = max(self.lightest, mass - _TAILS * width), np.minimum(room, mass + _TAILS * width)
        low, high = (np.arctan(2 * (end - mass) / width) for end in ends)
        return mass + width / 2 * np.tan(low + (high - low) * rng.random(len(room)))


def signal_chain(specs: list[StageSpec], place: Place) -> Stage:
    """Return the signal meson, with the decays of the `signal` entry as a tree below it."""
    head = None
    for index, spec in enumerate(specs, 1):
        with at(*place, index):
            parent, daughters = read_decay(spec.decay, (2, 3))
            if (spec.cos and len(daughters) != 2) or (spec.invariants and len(daughters) != 3):
                raise InputError("'cos' is for two daughters, and 'invariants' for three.")
            if head is None and spec.mass:
                raise InputError("the first meson has the mass of the particle table.")
            head = head or Stage(parent)
            stage = next((s for s in head.family() if s.species == parent and not s.spec), None)
            if stage is None:
                raise InputError(f"no earlier decay leaves a {parent.name} to decay.")
            stage.spec, stage.place, stage.daughters = (
                spec,
                (*place, index),
                [*map(Stage, daughters)],
            )
    assert head is not None
    return head


def boosted(v: Array, frame: Array) -> Array:
    """Boost four-vectors, as (4, n), out of the frame in which `frame` is at rest."""
    return fourvectors.in_frame(v, frame * np.array([[1], [-1], [-1], [-1]]))


def two_body(mass: Array, masses: list[Array], heading: Array) -> list[Array]:
    """Return the two daughters' four-momenta in the parent's frame, each as (4, n) in GeV.

    The first daughter flies along the unit vectors `heading`, which have the shape (3, n).
    """
    size = np.sqrt(breakup_momentum2(mass**2, *masses))  # type: ignore[arg-type]
    return [
        np.vstack([np.hypot(size, m), side * size * heading])
        for side, m in zip((1, -1), masses, strict=True)
    ]


def turned(axis: Array, cos: Array, rng: np.random.Generator) -> Array:
    """Return unit vectors, as (3, n), at this cosine to the axis and at a random azimuth."""
    azimuth, sideways = rng.uniform(0, 2 * np.pi, len(cos)), across(axis.T).transpose(1, 2, 0)
    return cos * axis + np.sqrt(1 - cos**2) * (
        np.cos(azimuth) * sideways[0] + np.sin(azimuth) * sideways[1]
    )


class Record:
    """Generated particles, each added after its mother. A `place` is (ct, x, y, z), in mm."""

    def __init__(self) -> None:
        self._parts: list[dict[str, Array]] = []
        self._size = 0

    def add(self, **columns: Array) -> Array:
        """Add particles, given as event, pdg, mother, p4, place and decayed. Return their rows."""
        self._parts.append(columns)
        self._size += len(columns["event"])
        return np.arange(self._size - len(columns["event"]), self._size)

    def whole(self) -> dict[str, Array]:
        """Return the columns of all the particles that have been added."""
        return join(self._parts)

    def decay(
        self,
        stage: Stage,
        own: dict[str, Array],
        frame: Array,
        columns: Columns,
        rng: np.random.Generator,
    ) -> None:
        """Add the particle of this stage and all of its descendants.

        `own` has its event, flavour, mother, p4 and place, and `frame` is its mother's
        four-momentum.
        """
        codes = np.where(own["flavour"] > 0, stage.species.code, conjugate(stage.species).code)
        given = {key: own[key] for key in ("event", "mother", "p4", "place")}
        rows = self.add(pdg=codes, decayed=np.full(len(codes), bool(stage.daughters)), **given)
        if not stage.daughters:
            return
        p4, mass = own["p4"], fourvectors.mass(own["p4"])
        life = rng.exponential(_HBAR_C / (stage.species.width or np.inf), len(rows))
        place = own["place"] + life * p4 / mass
        with at(*stage.place):
            momenta = _daughters(stage, mass, -fourvectors.in_frame(frame, p4)[1:], columns, rng)
        for daughter, momentum in zip(stage.daughters, momenta, strict=True):
            made = own | {"mother": rows, "p4": boosted(momentum, p4), "place": place}
            self.decay(daughter, made, p4, columns, rng)


def _daughters(
    stage: Stage, mass: Array, onward: Array, columns: Columns, rng: np.random.Generator
) -> list[Array]:
    """Return the daughters' four-momenta in the frame of the particle that decays.

    In that frame `onward` points away from the particle's mother.
    """
    assert stage.spec is not None
    spec, masses = stage.spec, list[Array]()
    for index, daughter in enumerate(stage.daughters):
        later = sum(each.lightest for each in stage.daughters[index + 1 :])
        masses.append(daughter.masses(columns, mass - sum(masses) - later, rng))
    if not (np.sum(masses, axis=0) < mass).all() or np.min(masses, initial=0) < 0:
        raise InputError("the daughters are too heavy for this decay, in some events or in all.")
    if len(masses) == 2:
        cos = columns[spec.cos] if spec.cos else rng.uniform(-1, 1, len(mass))
        if (np.abs(cos) > 1).any():
            raise InputError(f"'{spec.cos}' is not a cosine in every event.")
        return two_body(mass, masses, turned(onward / np.linalg.norm(onward, axis=0), cos, rng))
    sizes = dict(zip(("parent", "a", "b", "c"), (mass, *masses), strict=True))
    if spec.invariants:
        s12, s13 = (columns[name] for name in spec.invariants)
        channel = Channel(**sizes)  # type: ignore[arg-type]
        (centre, half), slack = channel.chord(np.clip(s12, *channel.limits)), 1e-3 * mass**2
        if (
            np.abs(s13 - centre) + np.abs(s12 - np.clip(s12, *channel.limits)) > half + slack
        ).any():
            raise InputError("the invariants are not on this decay's Dalitz plot in every event.")
        s12 = np.clip(s12, *channel.limits)  # a model's masses may differ a little from the table's
        s13 = np.clip(s13, centre - half, centre + half)
    else:
        s12, s13 = _flat(sizes, rng)
    s23 = sum(each**2 for each in sizes.values()) - s12 - s13
    return decay_momenta(tuple(sizes.values()), (s12, s13, s23), rng)


def _flat(sizes: dict[str, Array], rng: np.random.Generator) -> tuple[Array, Array]:
    """Draw s12 and s13 uniformly over the Dalitz plot of each decay's masses."""
    s12, s13 = np.empty((2, len(sizes["a"])))
    todo = np.arange(len(s12))
    while len(todo):
        own = take(sizes, todo)
        channel = Channel(**own)  # type: ignore[arg-type]
        s12[todo] = rng.uniform(*channel.limits)
        s13[todo] = rng.uniform((own["a"] + own["c"]) ** 2, (own["parent"] - own["b"]) ** 2)
        centre, half = channel.chord(s12[todo])
        todo = todo[np.abs(s13[todo] - centre) > half]
    return s12, s13
