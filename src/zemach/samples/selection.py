"""Applies a sample's definition to events, a chunk at a time, keeping only those that pass."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from zemach.core.arrays import Array, finite_median, take
from zemach.core.errors import InputError, at, counted
from zemach.core.grouping import firsts, scrambled
from zemach.core.integers import EXACT, exact, remainder_name, remainders, rounded, rounded_name
from zemach.core.seeds import stream
from zemach.core.spill import SpillBuffer
from zemach.core.table import Table, is_vector
from zemach.core.threads import in_threads
from zemach.expressions.parsing import Node
from zemach.parameters.outcome import Outcome
from zemach.physics import fourvectors
from zemach.samples.columns import LocatedExpression, SampleDefinition, Vector
from zemach.samples.dalitz import DalitzColumns
from zemach.samples.integers import OPERATIONS, exact_value

_PROBE = 2000  # the number of events that are inspected for wrong units and similar mistakes
#: A function that makes a new column from some columns: a binned table or a classifier.
Lookup = Callable[[Sequence[Array]], Array]


@dataclass
class _LazyColumns:
    """Some events, with each column made when it is first asked for."""

    definition: SampleDefinition
    lookups: Mapping[str, Lookup]
    events: int
    known: dict[str, Array]
    made: dict[str, Array]
    weights: Array | None

    def __getitem__(self, name: str) -> Array:
        definition = self.definition
        if (column := rounded_name(name)) != name and name not in self.known:
            if column in definition.defines and not is_vector(self[column]):
                return self.remainders(definition.defines[column])
            return remainders(self[column])
        if name not in definition.own or name in definition.given:
            return self.known[name]
        if name not in self.made:
            if name in definition.defines:
                self.made[name] = self.computed(definition.defines[name], vector_allowed=True)
            elif name in definition.vectors:
                self.made[name] = self._vector(definition.vectors[name])
            elif name in self.lookups:
                self.made[name] = self.lookups[name](
                    list(map(self.computed, definition.positions[name]))
                )
            elif definition.kinematics:
                self.made |= definition.kinematics.computed(self.daughters())
        return self.made[name]

    def computed(self, expression: LocatedExpression, vector_allowed: bool = False) -> Array:
        """Return an expression's value in float64. Its parts with long integers are exact."""
        if not (long := self._long(expression)):
            return expression.computed(self.__getitem__, self.events, vector_allowed)
        parts = dict[str, Array]()

        def replaced(node: Node) -> Node | None:
            if node.op not in OPERATIONS or not long.keys() & set(node.names):
                return None
            label = f"(part {len(parts)})"
            parts[label] = rounded(self._exact(expression._replace(tree=node), long))
            return Node("name", leaf=label)

        outer = expression._replace(tree=expression.tree.rewritten(replaced))
        return outer.computed(
            lambda name: parts[name] if name in parts else self[name], self.events, vector_allowed
        )

    def remainders(self, expression: LocatedExpression) -> Array:
        """Return what an expression's value has lost by being rounded to float64."""
        long = self._long(expression)
        return remainders(self._exact(expression, long) if long else self.computed(expression))

    def _long(self, expression: LocatedExpression) -> dict[str, Array]:
        """Return the expression's columns that do hold long integers here, as Python's numbers."""
        return {
            name: exact(self[name], self[remainder_name(name)])
            for name in expression.tree.names
            if self.definition.is_long(name)
            and not is_vector(self[name])
            and (np.abs(self[name]) >= EXACT).any()
        }

    def _exact(self, expression: LocatedExpression, long: dict[str, Array]) -> Array:
        with at(*expression.place):
            return exact_value(
                expression.tree, long, lambda node: self.computed(expression._replace(tree=node))
            )

    def _vector(self, vector: Vector) -> Array:
        a, b, c, *energy = map(self.computed, vector.components)
        if vector.cylindrical:
            a, b, c = a * np.cos(c), a * np.sin(c), a * np.sinh(b)
        px, py, pz, *energy = (part * vector.unit for part in (a, b, c, *energy))
        if vector.mass is not None:
            with np.errstate(over="ignore"):
                energy = [np.sqrt(px * px + py * py + pz * pz + vector.mass**2)]
        return np.array([*energy, px, py, pz])

    def daughters(self) -> list[Array]:
        for name in self.definition.daughters:
            if not is_vector(self[name]):
                place = self.definition.own["s12" if self.definition.spec.dalitz else "p1_e"]
                place = (*place, "daughters")
                raise InputError(f"'{name}' is not a four-vector.", place)
        return [self[name] for name in self.definition.daughters]

    def part(self, which: Array) -> _LazyColumns:
        weights = None if self.weights is None else self.weights[which]
        known, made = take(self.known, which), take(self.made, which)
        return _LazyColumns(self.definition, self.lookups, len(which), known, made, weights)


def with_noise(definition: SampleDefinition, chunks: Iterable[Table], seed: int) -> Iterator[Table]:
    """Yield the chunks with the sample's random columns added, and its smearing applied.

    Each column has its own stream of random numbers, drawn before any cut. An event's numbers
    therefore depend only on its position among the events that are read.
    """
    kinds = definition.spec.random | dict.fromkeys(definition.smears, "normal")
    streams = {column: stream(seed, "samples", definition.name, column) for column in kinds}
    for chunk in chunks:
        frame = _LazyColumns(definition, {}, chunk.events, dict(chunk.columns), {}, None)
        drawn = {c: getattr(streams[c], kind)(size=chunk.events) for c, kind in kinds.items()}
        for column, width in definition.smears.items():
            if is_vector(frame[column]) or (frame.computed(width) < 0).any():
                raise InputError(
                    "smearing takes a number and a width that is not negative.", width.place
                )
            drawn[column] = frame[column] + frame.computed(width) * drawn[column]
        yield replace(chunk, columns={**chunk.columns, **drawn})


class _SelectedBlock(NamedTuple):
    """The events of one block that pass the cuts, and the block's part of the cut flow."""

    read: int
    events: int
    columns: dict[str, Array]
    weights: Array | None
    #: What `best` groups and ranks by.
    keys: list[Array]
    #: For each cut, the events that pass it and those for which it is NaN.
    passed: dict[str, int]
    undecided: dict[str, int]
    #: The events that are far from the parent's mass.
    far: int


def _selected(wanted: Sequence[str], frame: _LazyColumns) -> _SelectedBlock:
    definition, read, passed, undecided = frame.definition, frame.events, {}, {}
    for label, cut in definition.cuts.items():
        truth = frame.computed(cut)
        undecided[label] = int(np.isnan(truth).sum())
        frame = frame.part(np.flatnonzero(np.abs(truth) > 0))
        passed[label] = frame.events
    far = definition.kinematics.count_far(frame.daughters()) if definition.kinematics else 0
    for name in definition.lookups:
        _refuse_unlisted(frame, name)
    columns, sorting = (
        {name: frame[name] for name in wanted},
        [*definition.groups, *definition.ranks],
    )
    keys = [part for each in sorting for part in _with_remainders(frame, each)]
    return _SelectedBlock(
        read, frame.events, columns, _weights(frame), keys, passed, undecided, far
    )


def select(
    definition: SampleDefinition,
    chunks: Iterable[Table],
    lookups: Mapping[str, Lookup],
    wanted: Sequence[str],
    seed: int,
    advance: Callable[[int], None],
) -> tuple[Table, Outcome]:
    """Return the `wanted` columns of the events that pass the cuts, and the cut flow's outcome.

    The table has the sample's weights, and only the best row of each group if the sample has
    `best`. `advance` is called with the number of events in each chunk that is done.
    """
    passed, undecided = Counter[str](), Counter[str]()
    read, far, probed = 0, 0, False
    kept = {name: SpillBuffer() for name in wanted}
    keys: list[list[Array]] = []
    weights, weighted, events = SpillBuffer(), False, 0
    masses: dict[tuple[float, ...], None] = {}

    def frames() -> Iterator[_LazyColumns]:
        nonlocal probed
        for chunk in (part for whole in chunks for part in whole.in_blocks()):
            frame = _LazyColumns(
                definition, lookups, chunk.events, dict(chunk.columns), {}, chunk.weights
            )
            if chunk.events and not probed:
                probe = frame.part(np.arange(min(chunk.events, _PROBE)))
                masses.update(dict.fromkeys(_probed(probe)))
                probed = True
            if not definition.daughters and not set(DalitzColumns.names) & set(definition.own):
                masses.update(dict.fromkeys(chunk.masses))
            yield frame

    for block in in_threads(partial(_selected, wanted), frames()):
        passed.update(block.passed)
        undecided.update(block.undecided)
        for name, buffer in kept.items():
            buffer.add(block.columns[name])
        keys.append(block.keys)
        weights.add(np.ones(block.events) if block.weights is None else block.weights)
        read, events, far = read + block.read, events + block.events, far + block.far
        weighted |= block.weights is not None
        advance(block.read)

    joined = None
    if weighted:
        joined = weights.whole()
        if bad := int((~np.isfinite(joined)).sum()):
            raise InputError(
                f"the weight is not a finite number for {counted(bad, 'event')}. Remove those "
                "with a cut such as 'isfinite(...)'.",
                (*definition.place, "weight"),
            )
    columns = {name: buffer.whole() if keys else np.empty(0) for name, buffer in kept.items()}
    flow = [{"name": label, "events": passed[label]} for label in definition.cuts]
    if definition.groups and events:
        best = _best(definition, np.hstack(keys), seed)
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
    if far and definition.kinematics:
        warnings.append(definition.kinematics.far_warning(far, events))
    if not events:
        warnings.append(
            f"No event is left after cut '{last_cut(record)}'." if read else "There are no events."
        )
    return Table(events, columns, joined, tuple(masses)), Outcome({}, record, warnings)


def last_cut(record: Mapping[str, Any]) -> str | None:
    """Return the name of the cut that removes the last event of a sample with this record."""
    emptying = (entry["name"] for entry in record["cutflow"] if not entry["events"])
    return next(emptying, None) if record["read"] else None


def _with_remainders(frame: _LazyColumns, key: LocatedExpression) -> tuple[Array, Array]:
    return frame.computed(key), frame.remainders(key)


def _best(definition: SampleDefinition, keys: Array, seed: int) -> Array:
    """Return the index of the best row in each group.

    `keys` holds `per` and then `by`, each followed by its remainders.
    """
    groups, ranks = np.split(keys, [2 * len(definition.groups)])
    if np.isnan(groups[::2]).any():
        raise InputError("these must be numbers in every row.", (*definition.place, "best", "per"))
    if np.isnan(groups).any():
        raise InputError(
            "a value here is above 2^53 and has lost its last digits, so different events would "
            "count as one. Use columns that the file stores as integers, and list them one by "
            "one, as in [run, event].",
            (*definition.place, "best", "per"),
        )
    return firsts(list(groups), [*ranks, scrambled(seed, np.arange(keys.shape[1]))])


def _refuse_unlisted(frame: _LazyColumns, lookup: str) -> None:
    """Refuse events for which the lookup's table has no bin."""
    if (missing := np.isnan(frame[lookup])).any():
        where = ", ".join(
            f"{frame.computed(p)[missing][0]:.6g}" for p in frame.definition.positions[lookup]
        )
        raise InputError(
            f"the table has no bin for some events, such as one at ({where}). Extend it, cut "
            "those events, or for those beyond its edges write 'outside: nearest'.",
            frame.definition.own[lookup],
        )


def _weights(frame: _LazyColumns) -> Array | None:
    if frame.definition.weight is None:
        return frame.weights
    own = frame.computed(frame.definition.weight)
    return own if frame.weights is None else own * frame.weights


def _in_degrees(angles: Array) -> bool:
    """Tell whether most angles are too large for radians.

    Each value counts once, as files mark every missing particle by one number, such as −99.
    """
    sizes = np.abs(np.unique(angles))
    return bool(((sizes > 7) & (sizes <= 360)).sum() > max((sizes <= 7).sum(), 1))


def _probed(frame: _LazyColumns) -> list[tuple[float, ...]]:
    """Check some events for mistakes before the cuts, as with a wrong unit none may pass them.

    Return the masses that the invariants are made with, if the sample makes invariants.
    """
    definition = frame.definition
    for name in definition.defines:
        frame[name]  # refuses a column that mixes up vectors and numbers, even if nothing uses it
    for name, vector in definition.vectors.items():
        v = frame[name]
        if vector.cylindrical and _in_degrees(frame.computed(vector.components[2])):
            raise InputError(
                "'phi' is in radians. If yours is in degrees, multiply it by 'deg'.", vector.place
            )
        with np.errstate(all="ignore"):
            slower = finite_median(v[0] / fourvectors.momentum(v))
        if slower < 0.99:
            raise InputError(
                f"the energy of '{name}' is below its momentum. Are the components in the wrong "
                "order, or in different units?",
                vector.place,
            )
    if not definition.kinematics:
        return []
    in_mev = any(vector.unit < 1 for vector in definition.vectors.values())
    return definition.kinematics.checked_masses(frame.daughters(), in_mev)
