"""The bins of a template, continued beyond the range for a convolution or a shift."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from zemach.core.arrays import Array
from zemach.core.errors import Place
from zemach.expressions.parsing import name
from zemach.pdfs.base import Placement
from zemach.pdfs.factors.base import Coverage
from zemach.pdfs.reference import between
from zemach.phasespace.base import values_of
from zemach.phasespace.binning import Binning
from zemach.phasespace.quadrature import Rule

#: How far the bins may go on at each side, in lengths of the range, by the number of variables.
#: No parameter changes this, so a template stays the same during a fit.
_REACH = {1: 2.0, 2: 0.5}
#: The least width of an added bin, as a share of the mean width of the given ones.
_NARROWEST = 0.25


class Extension(NamedTuple):
    """The bins of a template, with the events that fill them and the placement where those lie."""

    placement: Placement
    events: Rule
    binning: Binning
    #: The same bins, as they are filled: events beyond them are left out.
    filling: Binning
    #: For each bin, whether it reaches into the range.
    in_range: Array
    coverage: list[Coverage] | None = None


def extend(
    model: str, sample: str, place: Place, placement: Placement, events: Rule, binning: Binning
) -> Extension:
    """Return a template's bins, continued where the shape is needed beyond the range.

    The added bins are as wide as the outermost ones, and go as far as the sample has events.
    `events` are those in the range.
    """
    if not placement.margins:
        return Extension(placement, events, binning, binning, np.ones(binning.size, dtype=bool))
    nodes = binning.images[0]
    given = dict(zip(nodes, binning.edges, strict=True))
    inner = placement.domain.around({column for node in nodes for column in node.names})
    conditions = []
    for column in inner.names:
        low, high = inner.extent(name(column))
        reach = _REACH[len(nodes)] * (high - low)
        ends = [low - reach, high + reach, *given.get(name(column), [])]
        conditions += between(column, min(ends), max(ends))
    outer = replace(inner, conditions=tuple(conditions))
    events = placement.sources.points(sample, outer, (*place, "sample"))
    cuts = placement.sources.conditions(sample, outer)
    edges, bounded, overlaps = [], [], []
    for node, own in given.items():
        low, high = inner.extent(node)
        slack, reach = 1e-9 * (high - low), _REACH[len(nodes)] * (high - low)
        # An expression of the columns may be undefined beyond the range, or grow without end.
        x = np.clip(values_of(node, events.columns), low - reach, high + reach)
        first, last = np.nanmin(x), np.nanmax(x)
        start, stop = outer.narrowed(cuts).extent(node)
        # Bins that the sample's cuts have emptied say nothing about the shape.
        kept = (own[1:] > min(start, low) + slack) & (own[:-1] < max(stop, high) - slack)
        own = own[np.append(kept, False) | np.append(False, kept)] if kept.any() else own
        below, above = own[0] <= low + slack, own[-1] >= high - slack
        widths = np.maximum(np.diff(own), _NARROWEST * np.diff(own).mean())
        before = _steps(own[0], -widths[0], first)[::-1] if below else np.empty(0)
        after = _steps(own[-1], widths[-1], last) if above else np.empty(0)
        edges.append(np.concatenate([before, own, after]))
        bounded.append(not (below and above))
        overlaps.append((edges[-1][1:] > low + slack) & (edges[-1][:-1] < high - slack))
    filling, coverage = Binning(binning.images, edges, [True] * len(edges)), []
    for column in inner.names:
        x = events.columns[column]
        if name(column) in nodes:
            binned = edges[nodes.index(name(column))]
        else:
            binned = x[filling.bins(events.columns)[0] < filling.size]
        span = max(x.min(), binned.min(initial=np.inf)), min(x.max(), binned.max(initial=-np.inf))
        remedy = f"Give '{sample}' events there, with looser cuts or wider ranges in '{column}'"
        own_cuts = tuple(cut for cut in cuts if cut.names == (column,))
        coverage.append(Coverage(model, column, span, own_cuts, remedy))
    return Extension(
        replace(placement, domain=outer),
        events,
        Binning(binning.images, edges, bounded),
        filling,
        np.all(np.meshgrid(*overlaps, indexing="ij"), axis=0).ravel(),
        coverage,
    )


def _steps(edge: float, step: float, last: float) -> Array:
    """Return the edges of the whole bins that fit between `edge` and the last event.

    The sample may have been cut there, and a bin that it fills only in part would come out too low.
    """
    return edge + step * np.arange(1, max(int((last - edge) / step), 0) + 1)
