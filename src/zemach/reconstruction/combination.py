"""Fills the lists of particles for a block of events: combines daughters, cuts, keeps the best."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from operator import add

import numpy as np

from zemach.core.arrays import Array
from zemach.core.errors import InputError
from zemach.core.grouping import firsts, runs, scrambled
from zemach.physics.kinematic_fit import Beam
from zemach.physics.particles import self_conjugate
from zemach.reconstruction.blocks import Block
from zemach.reconstruction.candidates import (
    FINALS,
    SIGNATURE,
    TRUE,
    CandidateList,
    Candidates,
    computed,
)
from zemach.reconstruction.kinematic_fits import fit_results
from zemach.reconstruction.lists import Mode, ParticleList
from zemach.reconstruction.rest_of_event import of_rest
from zemach.reconstruction.truth import Truth

#: The number of combinations that are made at a time, which bounds the memory.
_BATCH = 60_000
COUNTS = ("candidates", "events", "matched", "undecided")
COMBINED, BEST = "(all)", "(best)"


@dataclass(eq=False)
class Reconstruction:
    """A block of events with its lists of candidates, each made when it is first asked for."""

    block: Block
    beam: Beam
    seed: int
    #: Whether it finds the true decays. Then no cut applies, and only matched candidates are kept.
    generated: bool = False
    #: The counts of the cut flows. A key is (list, mode, stage's number, its label, one of COUNTS).
    tally: Counter[tuple[str, str, int, str, str]] = field(default_factory=Counter)
    _lists: dict[ParticleList, CandidateList] = field(default_factory=dict)

    @cached_property
    def truth(self) -> Truth:
        """The block's generated particles, prepared for truth matching."""
        return Truth(self.block)

    @cached_property
    def ideal(self) -> Reconstruction:
        """The reconstruction of the same events from exact particles, which finds true decays."""
        if self.generated:
            return self
        ideal = Reconstruction(self.truth.as_seen(), self.beam, self.seed, generated=True)
        ideal.truth = self.truth
        return ideal

    def forget(self) -> None:
        """Drop the lists, so that their memory is freed at once.

        The candidates refer back to this object, and would otherwise wait for the garbage
        collector.
        """
        for each in (self, vars(self).pop("ideal", self)):
            each._lists.clear()
            vars(each).pop("ideal", None)

    def true_events(self, mode: Mode) -> Array:
        """Return the index in the block of each event in which this decay took place."""
        return self.ideal._candidates("", mode).event

    def fit_variables(self, found: Candidates, fit: str, errors: bool) -> dict[str, Array]:
        """Run a kinematic fit of the candidates, and return all the variables that it gives."""
        return fit_results(found, fit, errors)

    def rest_variables(self, found: Candidates, name: str) -> dict[str, Array]:
        """Return a variable of the rest of the event, and those that are computed with it."""
        return of_rest(found, name)

    def __getitem__(self, source: ParticleList) -> CandidateList:
        if source not in self._lists:
            listed = CandidateList([self._candidates(source.name, mode) for mode in source.modes])
            if len(source.modes) > 1:  # one decay may match two of the modes
                listed = listed.part(_distinct(listed[TRUE if self.generated else SIGNATURE]))
            if source.best and not self.generated:
                by, per = ([computed(each, listed) for each in group] for group in source.best)
                tie_break = scrambled(self.seed, listed["event"], listed[SIGNATURE])
                listed = listed.part(firsts([listed.event, *per], [*by, tie_break]))
                for part in listed.parts:
                    self._count(source.name, part, len(part.mode.cuts) + 1, BEST)
            self._lists[source] = listed
        return self._lists[source]

    def table(self, source: ParticleList) -> CandidateList:
        """Return the list's candidates for a sample, with each combination of daughters once.

        A final state that is its own conjugate, as in D0 -> K+ K-, is in the list once for each
        flavour. The second copy is dropped.
        """
        listed = self[source]
        if not any(mode.symmetric and mode.daughters for mode in source.modes):
            return listed
        made_of = [reduce(add, part.daughters(SIGNATURE)) for part in listed.parts]
        owners, rows = listed.origin
        starts = np.cumsum([0, *map(len, made_of)])
        return listed.part(_distinct(np.concatenate(made_of)[starts[owners] + rows]))

    def _candidates(self, name: str, mode: Mode) -> Candidates:
        """Return the candidates of one mode that pass its cuts, and count them at each cut."""
        parts = []
        for found in self._combined(mode) if mode.daughters else [self._finals(mode)]:
            if self.generated:
                found = found.part(np.flatnonzero(found[TRUE] >= 0))
                parts.append(found.part(_distinct(found[TRUE])))
                continue
            self._count(name, found, 0, COMBINED)
            for stage, (label, cut) in enumerate(mode.cuts, 1):
                passes = computed(cut, found)
                found = found.part(np.flatnonzero(np.abs(passes) > 0))
                self._count(name, found, stage, label, int(np.isnan(passes).sum()))
            # Two lists of one particle can give the same candidate in two ways.
            parts.append(found.part(_distinct(found[SIGNATURE])))
        common = set(parts[0].known).intersection(*(part.known for part in parts))
        return replace(
            parts[0],
            event=np.concatenate([part.event for part in parts]),
            flavour=np.concatenate([part.flavour for part in parts]),
            rows=np.hstack([part.rows for part in parts]),
            known={key: np.concatenate([part[key] for part in parts], -1) for key in common},
        )

    def _count(self, name: str, found: Candidates, stage: int, label: str, lost: int = 0) -> None:
        events = np.count_nonzero(np.diff(found.event, prepend=-1))
        matched = np.count_nonzero(found[TRUE] >= 0) if found.mode.contents.truth else 0
        for key, count in zip(COUNTS, (len(found.event), events, matched, lost), strict=True):
            self.tally[name, found.mode.label, stage, label, key] += int(count)

    def _finals(self, mode: Mode) -> Candidates:
        """Return a candidate for each of the block's tracks, or for each of its showers."""
        own = self.block[mode.kind]
        rows = np.arange(len(own["event"]))
        flavour = np.sign(own["charge"] * mode.species.charge) if mode.species.charge else 0 * rows
        if mode.species.charge and not flavour.all():
            raise InputError("a track has no charge.", mode.place)
        return Candidates(mode, self, own["event"], flavour.astype(np.int8), rows[None])

    def _combined(self, mode: Mode) -> Iterator[Candidates]:
        """Yield the combinations of daughters, in one or more batches of whole events."""
        neutral = self_conjugate(mode.species)
        flavours = (1,) if neutral and mode.symmetric else (1, -1)
        pools = {
            flavour: [self._pool(each.source, each.sign * flavour) for each in mode.daughters]
            for flavour in flavours
        }
        sizes = reduce(add, [_combinations(mode, each) for each in pools.values()])
        if len(sizes) and sizes.max() > mode.most:
            raise InputError(
                f"event {self.block.first + sizes.argmax()} has {sizes.max():,.0f} combinations, "
                f"and the limit is {mode.most:,}. Cut harder on the daughters, or raise "
                "'most_combinations'.",
                mode.place,
            )
        batches = (np.cumsum(sizes) - sizes) // _BATCH
        for events in np.split(np.arange(len(sizes)), np.flatnonzero(np.diff(batches)) + 1):
            events = events[sizes[events] > 0]
            made = [self._rows(mode, pools[flavour], events) for flavour in flavours]
            event, rows = (np.concatenate(each, axis=-1) for each in zip(*made, strict=True))
            signs = np.repeat(np.array(flavours, np.int8), [len(each) for each, _ in made])
            order = np.argsort(event, kind="stable") if len(made) > 1 else slice(None)
            yield Candidates(mode, self, event[order], signs[order] * (not neutral), rows[:, order])

    def _pool(self, source: ParticleList, flavour: int) -> tuple[Array, Array]:
        """Return the list's rows of that flavour, and where each event starts among them."""
        listed = self[source]
        rows = np.flatnonzero(listed.flavour == flavour)
        return rows, np.searchsorted(listed.event[rows], np.arange(self.block.count + 1))

    def _rows(
        self, mode: Mode, pools: list[tuple[Array, Array]], event: Array
    ) -> tuple[Array, Array]:
        """Return each combination's event, and its daughters' rows as (daughters, combinations).

        Daughters are added one at a time, and a combination is dropped as soon as it uses a track
        or a shower twice.
        """
        places, used = np.empty((0, len(event)), np.intp), np.empty((0, len(event)), np.int32)
        for index, (daughter, (rows, starts)) in enumerate(zip(mode.daughters, pools, strict=True)):
            twins = [
                i for i, other in enumerate(mode.daughters[:index]) if other[1:] == daughter[1:]
            ]
            first = places[twins[-1]] + 1 if twins else starts[event]
            place, owners = runs(first, starts[event + 1] - first)
            own, used = self[daughter.source][FINALS][:, rows[place]], used[:, owners]
            free = np.ones(len(place), dtype=bool)
            for final in own:
                free &= (used != final).all(axis=0) | (final < 0)
            kept = np.flatnonzero(free)
            event, used = event[owners[kept]], np.vstack([used[:, kept], own[:, kept]])
            places = np.vstack([places[:, owners[kept]], place[kept]])
        return event, np.array([rows[p] for (rows, _), p in zip(pools, places, strict=True)])


def _combinations(mode: Mode, pools: list[tuple[Array, Array]]) -> Array:
    """Count the combinations in each event, including those that use a particle twice."""
    sizes, seen = np.ones(len(pools[0][1]) - 1), Counter[object]()
    for daughter, (_, starts) in zip(mode.daughters, pools, strict=True):
        sizes *= np.maximum(np.diff(starts) - seen[daughter[1:]], 0) / (seen[daughter[1:]] + 1)
        seen[daughter[1:]] += 1
    return np.round(sizes)


def _distinct(keys: Array) -> Array:
    """Return the index of the first occurrence of each key, in rising order."""
    return np.sort(np.unique(keys, return_index=True)[1])
