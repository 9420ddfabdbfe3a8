"""Applies a sample's recipe to events, a chunk at a time, keeping only what passes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from zemach.core.arrays import Array, Numeric, take
from zemach.core.errors import InputError, at, counted
from zemach.core.grouping import firsts, scrambled
from zemach.core.seeds import stream
from zemach.core.spill import SpillBuffer
from zemach.core.table import Table
from zemach.expressions.evaluation import evaluate, is_vector
from zemach.parameters.outcome import Outcome
from zemach.physics import fourvectors
from zemach.physics.dalitz import INVARIANTS
from zemach.physics.kinematics import constrained_invariants
from zemach.samples.columns import LocatedExpression, SampleDefinition, Vector

_PROBE = 2000  # events looked at for wrong units and the like
#: How far a candidate's energy release may be from the parent's before the user is told.
_FAR = 1.5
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
            else:
                with np.errstate(all="ignore"):
                    invariants = constrained_invariants(self.daughters(), recipe.parent_mass)
                self.made |= dict(zip(INVARIANTS, invariants, strict=True))
        return self.made[name]

    def computed(self, expression: LocatedExpression, vector_allowed: bool = False) -> Array:
        with at(*expression.place):
            value: Numeric = evaluate(expression.tree, self.__getitem__)
            if not is_vector(value):
                return np.broadcast_to(value, self.events)
            if not vector_allowed:
                raise InputError("this is a four-vector. Take its mass(), pt() or the like.")
        return value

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

    def release(self) -> Array:
        """Each candidate's kinetic energy in its own frame, over what the parent's mass gives."""
        one, two, three = self.daughters()
        with np.errstate(all="ignore"):
            rest = fourvectors.mass(one) + fourvectors.mass(two) + fourvectors.mass(three)
            return (fourvectors.mass(one + two + three) - rest) / (self.recipe.parent_mass - rest)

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
        if not recipe.daughters and not set(INVARIANTS) & set(recipe.own):
            masses |= dict.fromkeys(chunk.masses)
        for label, cut in recipe.cuts.items():
            truth = frame.computed(cut)
            undecided[label] += int(np.isnan(truth).sum())
            frame = frame.part(np.flatnonzero(np.abs(truth) > 0))
            passed[label] += frame.events
        if recipe.daughters:
            release = frame.release()
            far += int(((release > _FAR) | (release < 1 / _FAR)).sum())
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
    if far:
        warnings.append(
            f"Candidates far from the parent's mass of {recipe.parent_mass:g} GeV: {far:,} of "
            f"{events:,}. The constraint moves them a long way. Check the vectors' units and "
            "masses, or cut on the candidates' mass."
        )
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


def _median(values: Array) -> float:
    finite = values[np.isfinite(values)]
    return float(np.median(finite)) if len(finite) else np.nan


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
            slower = _median(v[0] / fourvectors.momentum(v))
        if slower < 0.99:
            raise InputError(
                f"the energy of '{name}' is below its momentum. Are the components in the wrong "
                "order, or in different units?",
                vector.place,
            )
    if not recipe.daughters:
        return []
    one, two, three = frame.daughters()
    own = [_median(fourvectors.mass(v)) for v in (one, two, three)]
    typical, release = _median(fourvectors.mass(one + two + three)), _median(frame.release())
    if release > 10 or release < 0.1:
        cause = "Check the vectors' columns and masses, and the parent."
        if typical > 100 * recipe.parent_mass:
            cause = "The columns look like MeV: add 'unit: MeV' to the vectors."
        elif recipe.parent_mass > 100 * typical:
            cause = "The parent's mass must be in GeV."
        elif release < 0.1 and any(v.unit < 1 for v in recipe.vectors.values()):
            cause = "The columns look like GeV: remove 'unit: MeV' from the vectors."
        raise InputError(
            f"the candidates' mass is about {typical:.4g} GeV, far from the parent's "
            f"{recipe.parent_mass:.6g} GeV. {cause}",
            (*recipe.place, "dalitz"),
        )
    return [(recipe.parent_mass, *own)] if np.isfinite(own).all() else []
