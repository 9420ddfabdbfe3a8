"""A map that is binned already, as a ROOT histogram is."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import partial
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from zemach.core.arrays import Array
from zemach.core.errors import InputError, Place, at
from zemach.expressions.parsing import Node
from zemach.pdfs.base import Binder, Placement, SampleAccess, Shape
from zemach.pdfs.factors.base import Factor
from zemach.pdfs.templates.histogram import (
    FromSample,
    Noise,
    Template,
    cached_areas,
    images,
    noise_for,
    relative_variances,
    varied,
)
from zemach.phasespace import splines
from zemach.phasespace.binning import Binning, rows_of_cells

#: The share of a variable's range by which the bins may fall short of it.
_SLACK = 1e-3


class Map(FromSample):
    """A table of bins with their contents, such as an efficiency in a ROOT histogram.

    Each row of `sample` is a bin, with the columns `x_low`, `x_high` and `content`. Two dimensions
    also need `y_low` and `y_high`, and a `variation` needs `error`.
    """

    type: Literal["map"]
    holds: Literal["values", "counts"]
    """What the contents are. `values`, such as efficiencies, are used as they are. `counts` are
    divided by the size of each bin."""
    smooth: bool = False
    """With `true`, a spline replaces the constant value in each bin. It keeps the mean of each
    bin."""
    variation: Annotated[int, Field(ge=0)] = 0
    """If it is above 0, zemach moves each bin at random within its error, with this number as a
    seed."""
    outside: Literal["refuse", "zero"] = "refuse"
    """What happens if the bins do not cover the region. With `refuse`, the map is refused. With
    `zero`, it is zero outside its bins."""

    def bind(self, binder: Binder, name: str) -> Shape:
        place = ("models", name)
        columns = [f"{axis}_{end}" for axis in "xy"[: len(self.of)] for end in ("low", "high")]
        table = self.sample, [*columns, "content", *["error"] * bool(self.variation)]
        noise = noise_for(binder, name, self.variation)
        return _BoundMap(name, place, self.nodes(binder, place), table, self, noise)


@dataclass(eq=False)
class _BoundMap(Shape):
    """A bound map. Its bins are read from the rows of the sample when it is placed."""

    name: str
    place: Place
    coordinates: tuple[Node, ...]
    table: tuple[str, list[str]] = field()
    spec: Map
    noise: Noise

    def _read(self, sources: SampleAccess, *more: str) -> tuple[list[Array], Array, Array]:
        """Return the edges of each variable, and the contents and their errors as (bins,)."""
        columns = sources.rows(self.table[0], [*self.table[1], *more]).columns
        axes = "xy"[: len(self.coordinates)]
        edges, rows = rows_of_cells([(columns[f"{a}_low"], columns[f"{a}_high"]) for a in axes])
        order = rows.ravel()
        if not order.size or order.size != len(columns["content"]) or (order < 0).any():
            raise InputError(f"it needs one row for each bin of a grid in {len(axes)} variables.")
        if (columns["content"] < 0).any() or not columns["content"].any():
            raise InputError("its contents must not be negative, nor all zero.")
        return edges, columns["content"][order], columns.get("error", columns["content"])[order]

    def _variances(self, sources: SampleAccess) -> Array:
        return relative_variances(*self._read(sources, "error")[1:])

    def error_column(self) -> tuple[str, str] | None:
        return (self.table[0], "error") if self.spec.holds == "counts" else None

    def placed(self, placement: Placement) -> Factor:
        with at(*self.place, "sample"):
            edges, contents, errors = self._read(placement.sources)
        heights = varied(contents, errors, self.noise)
        nodes, bounded = [placement.expressed(node) for node in self.coordinates], []
        for node, own, of in zip(nodes, edges, self.spec.of, strict=True):
            low, high = placement.domain.extent(node)
            bounded.append(bool(max(own[0] - low, high - own[-1]) > _SLACK * np.ptp(own)))
            if bounded[-1] and self.spec.outside == "refuse":
                raise InputError(
                    f"'{of.written}' runs from {low:.6g} to {high:.6g}, and the bins from "
                    f"{own[0]:.6g} to {own[-1]:.6g}. Check the order of 'of' and the units. Fold "
                    "a variable for a folded map, or write 'outside: zero'.",
                    (*self.place, "of"),
                )
        binning = Binning(images(nodes, placement.domain), edges, bounded)
        known = np.ones(binning.size, dtype=bool)
        if self.spec.holds == "counts" or self.spec.smooth:
            # No range or veto applies to these bins. Only the phase space's edge cuts into them.
            sizes = np.prod(np.meshgrid(*map(np.diff, edges), indexing="ij"), axis=0).ravel()
            if space := placement.domain.phase_space:
                sizes = cached_areas(
                    placement.sources.array_cache, space.domain(), binning, exact=True
                )
            known = sizes > 0
            if self.spec.holds == "counts":
                heights = np.divide(heights, sizes, out=np.zeros_like(heights), where=known)
        if self.spec.smooth:
            heights = splines.through_means(*(a.reshape(binning.shape) for a in (heights, known)))
        variances = partial(self._variances, placement.sources) if self.error_column() else None
        return Template(
            self,
            binning,
            heights,
            np.zeros(binning.size),
            0,
            int(self.spec.smooth),
            variances=variances,
        )
