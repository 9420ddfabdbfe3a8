"""Applies a sample's recipe to events, a chunk at a time, keeping only what passes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from zemach.core.arrays import Array, finite_median, take
from zemach.core.errors import InputError, counted
from zemach.core.grouping import firsts, scrambled
from zemach.core.seeds import stream
from zemach.core.spill import SpillBuffer
from zemach.core.table import Table, is_vector
from zemach.parameters.outcome import Outcome
from zemach.physics import fourvectors
from zemach.samples.columns import LocatedExpression, SampleDefinition, Vector
from zemach.samples.dalitz import DalitzColumns

_PROBE = 2000  # events looked at for wrong units and the like
#: A table or a classifier: from some columns to a new one.
Lookup = Callable[[Sequence[Array]], Array]


@dataclass
class _Frame:
    """Some events, with each column made when it is first asked for."""

    recipe: SampleDefinition
    lookups: Mapping[str, Lookup]
    events: int
    known: dict[str, Array]
    made: dict[str, Array]
    weights: Array | None

    def __getitem__(self, name: str) -> Array:
        recipe = self.recipe
        if name not in recipe.own or name in recipe.given:
            return self.known[name]
        if name not in self.made:
            if name in recipe.defines:
                self.made[name] = self.computed(recipe.defines[name], vector_allowed=True)
            elif name in recipe.vectors:
                self.made[name] = self._vector(recipe.vectors[name])
            elif name in self.lookups:
                self.made[name] = self.lookups[name](
                    list(map(self.computed, recipe.positions[name]))
                )
            elif recipe.dalitz:
                self.made |= recipe.dalitz.computed(self.daughters())
        return self.made[name]

    def computed(self, expression: LocatedExpression, vector_allowed: bool = False) -> Array:
        return expression.computed(self.__getitem__, self.events, vector_allowed)

    def _vector(self, vector: Vector) -> Array:
        px, py, pz, *energy = (self.computed(part) * vector.unit for part in vector.components)
        if vector.mass is not None:
            with np.errstate(over="ignore"):
                energy = [np.sqrt(px * px + py * py + pz * pz + vector.mass**2)]
        return np.array([*energy, px, py, pz])

    def daughters(self) -> list[Array]:
        for name in self.recipe.daughters:
            if not is_vector(self[name]):
                place = (*self.recipe.place, "dalitz", "daughters")
                raise InputError(f"'{name}' is not a four-vector.", place)
        return [self[name] for name in self.recipe.daughters]

    def part(self, which: Array) -> _Frame:
        weights = None if self.weights is None else self.weights[which]
        known, made = take(self.known, which), take(self.made, which)
        return _Frame(self.recipe, self.lookups, len(which), known, made, weights)


def with_noise(recipe: SampleDefinition, chunks: Iterable[Table], seed: int) -> Iterator[Table]:
    """Each column has a stream of its own, drawn before any cut, so that an event's numbers depend
    on nothing but its place among the events read."""
    kinds = recipe.spec.random | dict.fromkeys(recipe.smears, "normal")
    streams = {column: stream(seed, "samples", recipe.name, column) for column in kinds}
    for chunk in chunks:
        frame = _Frame(recipe, {}, chunk.events, dict(chunk.columns), {}, None)
        drawn = {c: getattr(streams[c], kind)(size=chunk.events) for c, kind in kinds.items()}
        for column, width in recipe.smears.items():
            if is_vector(frame[column]) or (frame.computed(width) < 0).any():
                raise InputError(
                    "smearing takes a number and a width that is not negative.", width.place
                )
            drawn[column] = frame[column] + frame.computed(width) * drawn[column]
        yield replace(chunk, columns={**chunk.columns, **drawn})


def select(
    recipe: SampleDefinition,
    chunks: Iterable[Table],
    lookups: Mapping[str, Lookup],
    wanted: Sequence[str],
    seed: int,
    advance: Callable[[int], None],
) -> tuple[Table, Outcome]:
    passed, undecided = Counter[str](), Counter[str]()
    read, far, probed = 0, 0, False
    kept = {name: SpillBuffer() for name in wanted}
    keys: list[list[Array]] = []
    weights, weighted, events = SpillBuffer(), False, 0
    masses: dict[tuple[float, ...], None] = {}
    for chunk in (part for whole in chunks for part in whole.in_blocks()):
        frame = _Frame(recipe, lookups, chunk.events, dict(chunk.columns), {}, chunk.weights)
        if chunk.events and not probed:
            masses |= dict.fromkeys(_probed(frame.part(np.arange(min(chunk.events, _PROBE)))))
            probed = True
        if not recipe.daughters and not set(DalitzColumns.names) & set(recipe.own):
            masses |= dict.fromkeys(chunk.masses)
        for label, cut in recipe.cuts.items():
            truth = frame.computed(cut)
            undecided[label] += int(np.isnan(truth).sum())
            frame = frame.part(np.flatnonzero(np.abs(truth) > 0))
            passed[label] += frame.events
        if recipe.dalitz:
            far += recipe.dalitz.count_far(frame.daughters())
        for name in recipe.lookups:
            _refuse_unlisted(frame, name)
        for name, heap in kept.items():
            heap.add(frame[name])
        keys.append([frame.computed(each) for each in (*recipe.groups, *recipe.ranks)])
        own = _weights(frame)
        weights.add(np.ones(frame.events) if own is None else own)
        read, events = read + chunk.events, events + frame.events
        weighted |= own is not None
        advance(chunk.events)

    joined = None
    if weighted:
        joined = weights.whole()
        if bad := int((~np.isfinite(joined)).sum()):
            raise InputError(
                f"the weight is not a finite number for {counted(bad, 'event')}. Remove those "
                "with a cut such as 'isfinite(...)'.",
                (*recipe.place, "weight"),
            )
    columns = {name: heap.whole() if keys else np.empty(0) for name, heap in kept.items()}
    flow = [{"name": label, "events": passed[label]} for label in recipe.cuts]
    if recipe.groups and events:
        best = _best(recipe, np.hstack(keys), seed)
        columns, joined = take(columns, best), None if joined is None else joined[best]
        flow.append({"name": "(best)", "events": len(best), "multiplicity": events / len(best)})
        events = len(best)
    record: dict[str, object] = {"events": events, "read": read, "cutflow": flow}
    warnings = []
    for entry in flow:
        if count := undecided[str(entry["name"])]:
            entry["undecided"] = count
            warnings.append(
                f"Cut '{entry['name']}' met a NaN in, and removed, {counted(count, 'event')}."
            )
    if far and recipe.dalitz:
        warnings.append(recipe.dalitz.far_warning(far, events))
    if not events:
        warnings.append(
            f"No event is left after cut '{last_cut(record)}'." if read else "There are no events."
        )
    return Table(events, columns, joined, tuple(masses)), Outcome({}, record, warnings)


def last_cut(record: Mapping[str, Any]) -> str | None:
    """Return the name of the cut that removes the last event of a sample with this record."""
    emptying = (entry["name"] for entry in record["cutflow"] if not entry["events"])
    return next(emptying, None) if record["read"] else None


def _best(recipe: SampleDefinition, keys: Array, seed: int) -> Array:
    groups, ranks = np.split(keys, [len(recipe.groups)])
    if np.isnan(groups).any():
        raise InputError("these must be numbers in every row.", (*recipe.place, "best", "per"))
    return firsts(list(groups), [*ranks, scrambled(seed, np.arange(keys.shape[1]))])


def _refuse_unlisted(frame: _Frame, lookup: str) -> None:
    if (missing := np.isnan(frame[lookup])).any():
        where = ", ".join(
            f"{frame.computed(p)[missing][0]:.6g}" for p in frame.recipe.positions[lookup]
        )
        raise InputError(
            f"the table has no bin for some events, such as one at ({where}). Extend it, cut "
            "those events, or for those beyond its edges write 'outside: nearest'.",
            frame.recipe.own[lookup],
        )


def _weights(frame: _Frame) -> Array | None:
    if frame.recipe.weight is None:
        return frame.weights
    own = frame.computed(frame.recipe.weight)
    return own if frame.weights is None else own * frame.weights


def _probed(frame: _Frame) -> list[tuple[float, ...]]:
    """Look at events before the cuts, as a wrong unit tends to make those remove everything.

    Gives the masses behind the invariants, if the sample makes any.
    """
    recipe = frame.recipe
    for name in recipe.defines:
        frame[name]  # refuses one that mixes up vectors and numbers, even if nothing uses it
    for name, vector in recipe.vectors.items():
        v = frame[name]
        with np.errstate(all="ignore"):
            slower = finite_median(v[0] / fourvectors.momentum(v))
        if slower < 0.99:
            raise InputError(
                f"the energy of '{name}' is below its momentum. Are the components in the wrong "
                "order, or in different units?",
                vector.place,
            )
    if not recipe.dalitz:
        return []
    in_mev = any(vector.unit < 1 for vector in recipe.vectors.values())
    return recipe.dalitz.checked_masses(frame.daughters(), in_mev)
