"""The region that a sum's fractions or yields refer to, which need not be where it is used."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import cast

import numpy as np

from zemach.expressions.parsing import Node, apply, chained, name, number
from zemach.parameters.unknown import (
    is_known,
)
from zemach.pdfs.base import BoundModel, Shape
from zemach.pdfs.mixture import Mixture, SumUse
from zemach.phasespace.interval import Interval
from zemach.phasespace.region import Region


def waits_for_results(conditions: Sequence[Node]) -> bool:
    """Whether a number in them is a result that is not known yet."""
    return any(
        n.op == "number" and not is_known(float(n.leaf)) for c in conditions for n in c.walk()
    )


def between(column: str, low: float, high: float) -> list[Node]:
    """The conditions of a range. An infinite end has none."""
    ends = ((">=", low), ("<=", high))
    return [apply(op, name(column), number(end)) for op, end in ends if np.isfinite(end)]


@lru_cache(maxsize=256)
def _line(column: str, conditions: tuple[Node, ...]) -> Interval:
    """A line finds its intervals by a scan, and keeps them."""
    return Interval((column,), ()).narrowed(conditions)


def reference_region(mixture: Mixture, outer: Region) -> Region:
    """`outer` is that of the sum around this one, or else the region where it is used."""
    return mixture.ranges.applied_to(outer) if mixture.ranges else outer


def sums_in(model: BoundModel, outer: Region, efficiency: Sequence[Shape] = ()) -> Iterator[SumUse]:
    """Every sum with fractions or yields, those inside convolutions and shifts too."""
    if isinstance(model, Shape):
        for inner in model.wrapped():
            columns = sorted(outer.covered(inner))
            box = replace(outer, conditions=without_gaps(outer.conditions, columns))
            yield from sums_in(inner, box)
        return
    mixture = cast(Mixture, model)
    region = reference_region(mixture, outer)
    if len(mixture.components) > 1 or mixture.extended:
        own = region.covered(mixture)
        names = frozenset(shape.name for shape in efficiency if region.covered(shape) & own)
        yield SumUse(mixture, region, names)
    for part in mixture.components:
        for each in (*part.models, *part.efficiency):
            yield from sums_in(each, region, (*efficiency, *part.efficiency))


def without_gaps(conditions: Sequence[Node], columns: Sequence[str]) -> tuple[Node, ...]:
    """The conditions of the smallest box in these columns that holds the region."""
    if waits_for_results(conditions):
        return tuple(conditions)
    spans = {column: _line(column, tuple(conditions)).span for column in columns}
    return tuple(end for column, span in spans.items() for end in between(column, *span))


def conditions_on(region: Region, names: set[str]) -> list[Node]:
    return [condition for condition in region.conditions if region.reach([condition]) & names]


def agree(a: Region, b: Region, names: set[str]) -> bool:
    """Whether two regions are the same in these observables. They count as the same while a
    number in either is not known yet."""
    ours, theirs = conditions_on(a, names), conditions_on(b, names)
    if set(ours) == set(theirs) or waits_for_results([*ours, *theirs]):
        return True
    if {c for c in ours if len(c.names) > 1} != {c for c in theirs if len(c.names) > 1}:
        return False
    for column in {column for condition in (*ours, *theirs) for column in condition.names}:
        x, y = (np.ravel(_line(column, tuple(each)).intervals) for each in (ours, theirs))
        if x.shape != y.shape or not np.allclose(x, y, 1e-9, 1e-15):
            return False
    return True


def spanning(a: Region, b: Region, names: set[str]) -> Region:
    """A region that holds both in these observables, and ties together what either does."""
    ours, theirs = conditions_on(a, names), conditions_on(b, names)
    conditions = [c for c in ours if c in theirs]
    ours, theirs = ([c for c in each if c not in conditions] for each in (ours, theirs))
    for column in sorted(names):
        options = [[c for c in each if c.names == (column,)] for each in (ours, theirs)]
        if all(options):
            conditions.append(chained("or", [chained("and", each) for each in options]))
    ties = [c for c in (*ours, *theirs) if len(set(c.names) & set(a.other_observables)) > 1]
    # These hold everywhere. They only make one integral of the observables in them.
    conditions += [apply("or", tie, apply("not", tie)) for tie in ties]
    return replace(a, conditions=tuple(conditions))
