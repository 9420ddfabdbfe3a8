"""Hands the events of samples to models, after checking that they lie where they should."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from zemach.core.array_cache import ArrayCache
from zemach.core.arrays import Array, Columns, blocks
from zemach.core.errors import InputError, Place, at, counted
from zemach.core.spill import SpillBuffer
from zemach.core.table import Table, is_vector
from zemach.core.threads import in_threads
from zemach.core.workers import Workers
from zemach.expressions.parsing import Node
from zemach.phasespace.base import Domain, PhaseSpace, satisfied
from zemach.phasespace.quadrature import Rule
from zemach.samples.columns import SampleDefinition
from zemach.samples.cuts import from_cuts

_TYPICAL = 10_000  # the number of events that are inspected for a wrong unit
#: If this many events all lie outside a region, a wrong unit or range is the likely cause.
_TOO_MANY_OUTSIDE = 20


def columns_for(
    definition: SampleDefinition, observables: Sequence[str], space: PhaseSpace | None
) -> list[str]:
    """Return the columns to keep of a sample for these observables, and refuse a missing one.

    The sample may lack those columns of the phase space that follow from the others.
    """
    wanted = list(observables)
    if space is not None and space.suffice(list(filter(definition.has, space.columns))):
        wanted = [name for name in wanted if name not in space.columns or definition.has(name)]
    for name in wanted:
        definition.require(name)
    return wanted


def numbers(table: Table, sample: str, names: Sequence[str]) -> dict[str, Array]:
    """Return these columns of the table, and refuse any that is not finite in every event.

    A four-vector is refused too.
    """
    for name in names:
        if is_vector(table.columns[name]):
            raise InputError(f"'{name}' is a four-vector, and a number is needed.")
        if bad := int((~np.isfinite(table.columns[name])).sum()):
            raise InputError(
                f"'{name}' is not a finite number in {counted(bad, 'event')} of '{sample}'. "
                f"Remove those with a cut, 'isfinite({name})', so that they are counted."
            )
    return {name: table.columns[name] for name in names}


@dataclass
class SampleReader:
    """A step's access to the events of samples, with the warnings that reading them gives."""

    definition: Callable[[str], SampleDefinition]
    table: Callable[[str], Table]
    drop_outside: bool = False
    workers: Workers = field(default_factory=Workers)
    array_cache: ArrayCache = field(default_factory=ArrayCache)
    warnings: list[str] = field(default_factory=list)
    _points: dict[tuple[object, ...], Rule] = field(default_factory=dict, init=False)

    def within(
        self,
        sample: str,
        observables: Sequence[str],
        space: PhaseSpace | None,
        conditions: Sequence[Node],
        among: Array | None = None,
        may_be_empty: bool = False,
    ) -> tuple[Rule, dict[str, int], Array]:
        """Return the sample's events that lie in the region, with their weights.

        The second value counts the events that are left out, for each reason. The third is the mask
        of the kept events, as (events,). The mask `among` limits the events that are considered.
        Even if the region `may_be_empty`, a large sample that lies all outside it is refused.
        """
        table, space = (
            self.table(sample),
            space if space and space.columns[0] in observables else None,
        )
        names = columns_for(self.definition(sample), observables, space)
        columns = numbers(table, sample, names)
        points = Rule(columns, table.weights_or_ones())
        allowed = np.ones(table.events, dtype=bool)
        if space is not None and table.events:
            space.check_sample(sample, table, points.thinned(_TYPICAL).columns)
            _refuse_moving_frame(sample, space, points.thinned(_TYPICAL).columns, conditions)
            columns |= _dependent(space, points)
            allowed = self._inside(sample, table, points, space)
        among = np.ones(table.events, dtype=bool) if among is None else among
        kept = among & allowed
        if conditions:
            kept &= points.each(lambda some: satisfied(conditions, some.columns))
        if not kept.any() and not (may_be_empty and among.sum() < _TOO_MANY_OUTSIDE):
            raise InputError(self._why_empty(sample, table, columns))
        left = {
            "outside_plot": int((among & ~allowed).sum()),
            "outside_ranges": int((among & allowed & ~kept).sum()),
        }
        points = points.where(kept)
        if kept.any() and points.weights.sum() <= 0:
            raise InputError(
                f"the weights of '{sample}' in the region do not add up to above zero."
            )
        return points, left, kept

    def points(self, sample: str, domain: Domain, place: Place, also: Sequence[Node] = ()) -> Rule:
        """Return the sample's events that lie in the domain, with their weights.

        The further conditions in `also` apply if the sample has their columns.
        """
        own = [each for each in also if all(map(self.definition(sample).has, each.names))]
        if (key := (sample, domain, *own)) not in self._points:
            more = dict.fromkeys(name for each in own for name in each.names)
            with at(*place):
                columns, weights = self.within(
                    sample, [*domain.names, *more], domain.phase_space, [*domain.conditions, *own]
                )[0]
            self._points[key] = Rule({n: x for n, x in columns.items() if n not in more}, weights)
        return self._points[key]

    def rows(self, sample: str, columns: Sequence[str]) -> Rule:
        """Return these columns for all of the sample's events, with their weights."""
        table = self.table(sample)
        return Rule(numbers(table, sample, columns), table.weights_or_ones())

    def conditions(self, sample: str, domain: Domain) -> Sequence[Node]:
        """Return the conditions that the sample's cuts put on the domain's observables."""
        return from_cuts(self.definition(sample), domain.names)[0]

    def _inside(self, sample: str, table: Table, points: Rule, space: PhaseSpace) -> Array:
        """Return the mask of the events in the phase space. Refuse others, or warn of them."""

        def tested() -> tuple[Array, Array]:
            overshoot = points.each(lambda some: space.overshoot(some.columns))
            return np.packbits(overshoot <= space.rounding), overshoot.max()

        made_from = ["inside", table.identity, space, sorted(points.columns)]
        bits, furthest = self.array_cache.get(made_from, tested)
        inside = np.unpackbits(bits, count=table.events).view(bool)
        if outside := int((~inside).sum()):
            unit, remedy, fatal = space.explain_outside(points.thinned(_TYPICAL).columns)
            what = (
                f"{outside:,} of the {len(inside):,} events of '{sample}' lie outside the "
                f"{space.title}, by up to {furthest:.2g} {unit}".rstrip()
            )
            if fatal or not self.drop_outside:
                raise InputError(f"{what}. {remedy}")
            self.warnings.append(f"{what}, and are left out.")
        return inside

    def _why_empty(self, sample: str, table: Table, columns: dict[str, Array]) -> str:
        if not table.events:
            return f"sample '{sample}' has no events."
        spans = ", ".join(f"'{n}' from {c.min():.6g} to {c.max():.6g}" for n, c in columns.items())
        return f"no event of '{sample}' lies in the region. It has {spans}; are the units the same?"


def _dependent(space: PhaseSpace, points: Rule) -> dict[str, Array]:
    """Return the columns that the phase space works out, a block at a time."""
    buffers = {name: SpillBuffer() for name in space.dependent(points.columns)}
    parts = blocks(len(points.weights) if buffers else 0)
    for completed in in_threads(lambda block: space.completed(points.part(block).columns), parts):
        for name, buffer in buffers.items():
            buffer.add(completed[name])
    return {name: buffer.whole() for name, buffer in buffers.items()}


def _refuse_moving_frame(
    sample: str, space: PhaseSpace, events: Columns, conditions: Sequence[Node]
) -> None:
    """Refuse conditions that select other events once the momenta are in the parent's frame."""
    if set(space.dependent(events)) == set(space.columns) and conditions:
        moved = {**events, **space.completed(events)}
        if np.mean(satisfied(conditions, events) != satisfied(conditions, moved)) > 0.01:
            raise InputError(
                f"the momenta of '{sample}' are not in the parent's frame, and a cut or a range on "
                "them would mean something else there. Give those columns other names in the "
                "file, and make the momenta with the sample's 'decay' key."
            )
