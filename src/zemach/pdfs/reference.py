"""The region that a sum's fractions or yields refer to, which need not be where it is used."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import cast

import numpy as np

from zemach.expressions.parsing import Node, apply, chained, name, number
from zemach.parameters.unknown import is_known
from zemach.pdfs.base import BoundModel, Shape
from zemach.pdfs.mixture import Mixture, SumUse
from zemach.phasespace.interval import Interval
from zemach.phasespace.region import Region


def waits_for_results(conditions: Sequence[Node]) -> bool:
    """Tell whether a number in the conditions is a result that is not known yet."""
    return any(
        n.op == "number" and not is_known(float(n.leaf)) for c in conditions for n in c.walk()
    )


def between(column: str, low: float, high: float) -> list[Node]:
    """Return the conditions that a column lies in a range. An infinite end has none."""
    ends = ((">=", low), ("<=", high))
    return [apply(op, name(column), number(end)) for op, end in ends if np.isfinite(end)]


@lru_cache(maxsize=256)
def _interval(column: str, conditions: tuple[Node, ...]) -> Interval:
    """Return the interval of a column under these conditions.

    It is cached, because an `Interval` finds its pieces by a scan, and keeps them.
    """
    return Interval((column,), ()).narrowed(conditions)


def reference_region(mixture: Mixture, outer: Region) -> Region:
    """Return the region that the mixture's fractions or yields refer to.

    `outer` is that region for the sum around this one, or else the region where it is used.
    """
    return mixture.ranges.applied_to(outer) if mixture.ranges else outer


def sums_in(model: BoundModel, outer: Region, efficiency: Sequence[Shape] = ()) -> Iterator[SumUse]:
    """Yield every sum with fractions or yields, also those inside convolutions and shifts."""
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
    """Return the conditions of the smallest box in these columns that holds the region."""
    if waits_for_results(conditions):
        return tuple(conditions)
    spans = {column: _interval(column, tuple(conditions)).span for column in columns}
    return tuple(end for column, span in spans.items() for end in between(column, *span))


def conditions_on(region: Region, names: set[str]) -> list[Node]:
    """Return the region's conditions that involve any of these observables."""
    return [condition for condition in region.conditions if region.reach([condition]) & names]


def agree(a: Region, b: Region, names: set[str]) -> bool:
    """Tell whether two regions are the same in these observables.

    They count as the same while a number in either is not known yet.
    """
    ours, theirs = conditions_on(a, names), conditions_on(b, names)
    if set(ours) == set(theirs) or waits_for_results([*ours, *theirs]):
        return True
    if {c for c in ours if len(c.names) > 1} != {c for c in theirs if len(c.names) > 1}:
        return False
    for column in {column for condition in (*ours, *theirs) for column in condition.names}:
        x, y = (np.ravel(_interval(column, tuple(each)).intervals) for each in (ours, theirs))
        if x.shape != y.shape or not np.allclose(x, y, 1e-9, 1e-15):
            return False
    return True


def spanning(a: Region, b: Region, names: set[str]) -> Region:
    """Return a region that holds both regions in these observables.

    Observables that a cut ties together in either region are tied in the new one too.
    """
    ours, theirs = conditions_on(a, names), conditions_on(b, names)
    conditions = [c for c in ours if c in theirs]
    ours, theirs = ([c for c in each if c not in conditions] for each in (ours, theirs))
    for column in sorted(names):
        options = [[c for c in each if c.names == (column,)] for each in (ours, theirs)]
        if all(options):
            conditions.append(chained("or", [chained("and", each) for each in options]))
    ties = [c for c in (*ours, *theirs) if len(set(c.names) & set(a.other_observables)) > 1]
    # These hold everywhere. They only make their observables share one integral.
    conditions += [apply("or", tie, apply("not", tie)) for tie in ties]
    return replace(a, conditions=tuple(conditions))
