"""One category of a bound fit, with the plots and the χ² tests that are requested for it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

from zemach.core.arrays import Array
from zemach.core.errors import InputError, Place, at, listed, suggestion
from zemach.expressions.parsing import Node
from zemach.fits.categories.slices import SampleSlice
from zemach.fits.spec import CountsSpec, GoodnessSpec, PlotSpec
from zemach.parameters.kinds import ResultKind
from zemach.parameters.scope import Scope
from zemach.parameters.space import PerEventValue
from zemach.parameters.specs import joined
from zemach.parameters.unknown import require_increasing
from zemach.pdfs.mixture import Mixture
from zemach.pdfs.results import ReportsResults, reporting_in
from zemach.phasespace.binning import bound_axis, for_each
from zemach.phasespace.region import Region
from zemach.samples.cuts import from_ranges


def variable(column: str, region: Region) -> Node:
    """Return the expression for a column in terms of the observables, or refuse the column."""
    known = [*region.observables, *region.derived]
    space = region.phase_space
    if space and column not in known and column in space.variables:
        return space.variables[column]
    if (node := region.meaning(column)) is None:
        defined = (
            f", nor a column that the sample defines from {listed(space.columns, 4)}"
            if space
            else ""
        )
        known += list(space.features if space else ())
        raise InputError(f"'{column}' is not an observable{defined}.{suggestion(column, known)}")
    return node


class GoodnessRequest(NamedTuple):
    """The variables and the cells of one χ² test, bound to a category's region."""

    labels: list[str]
    nodes: list[Node]
    spans: list[tuple[float, ...]]  # a span is empty if the region's own range is meant
    axes: list[int | Array]
    cells: int | None
    least: float

    @classmethod
    def of(cls, spec: GoodnessSpec, region: Region, scope: Scope, place: Place) -> GoodnessRequest:
        """Return the request for one entry of `goodness`, with its columns and ranges checked."""
        with at(*place, "of"):
            nodes = [variable(column, region) for column in spec.of]
        spans = [
            tuple(scope.number(end, (*place, "ranges")) for end in spec.ranges.get(c, ()))
            for c in spec.of
        ]
        for span in spans:
            require_increasing(span, "a range must go from low to high.", (*place, "ranges"))
        given = for_each(spec.bins, len(nodes), (*place, "bins")) if spec.bins else []
        axes = [bound_axis(axis, scope, (*place, "bins")) for axis in given]
        return cls(spec.of, nodes, spans, axes, spec.cells, spec.least)


class ProjectionRequest(NamedTuple):
    """The variables and the selection of one extra projection, bound to a category's region."""

    spec: PlotSpec
    nodes: list[Node]
    conditions: list[Node]
    cosine: Node | None

    @classmethod
    def of(cls, spec: PlotSpec, region: Region, scope: Scope, place: Place) -> ProjectionRequest:
        """Return the request for one entry of `plots`, with its columns and ranges checked."""
        with at(*place, "of"):
            nodes = [variable(column, region) for column in spec.of]
            if any(region.reach([each]) != region.reach(nodes) for each in nodes):
                raise InputError("a map is of two variables of one decay.")
        with at(*place, "moments"):
            cosine = variable(spec.moments, region) if spec.moments else None
            if cosine and region.reach([cosine]) != region.reach(nodes):
                raise InputError("moments are for two variables of one decay.")
        masses = {
            m: variable(m, region)
            for m in (region.phase_space.variables if region.phase_space else ())
        }
        region = replace(region, derived=masses | dict(region.derived))
        return cls(spec, nodes, from_ranges(spec.ranges, region, scope, (*place, "ranges")), cosine)


@dataclass(frozen=True)
class Category:
    """One sample of a fit, with the mixture and the region that it is fitted with."""

    name: str  # empty if the fit has no categories
    place: Place
    data: str
    mixture: Mixture
    region: Region
    windows: dict[str, list[Node]]
    bins: dict[str, int | Array]
    counts: CountsSpec | None
    #: For the accepted sample, its cuts on the phase space, and the place where the file names it.
    coverage: dict[str, tuple[list[Node], Place]]
    plots: dict[str, ProjectionRequest]
    tests: dict[str, GoodnessRequest]
    #: The conditions that an event meets if it is outside all boxes of `exclude`.
    kept: list[Node]
    #: In a fit in slices, the part of the sample that it has.
    slice: SampleSlice | None
    #: The name of the category of which this one is the charge conjugate.
    conjugate: str | None
    #: Whether it has `parameters`, so that a fixed model may differ from that of other categories.
    own_values: bool
    may_be_empty: bool
    #: Its values that depend on columns.
    per_event: list[PerEventValue]

    @property
    def decay_models(self) -> list[ReportsResults]:
        """The models whose own results, such as fit fractions, this fit reports."""
        return reporting_in(self.mixture)

    def window_results(self, window: str) -> dict[str, ResultKind]:
        """Return the names of the yields and fractions in a window, each with its kind."""
        kinds = (
            [ResultKind.YIELD, ResultKind.FRACTION]
            if self.mixture.extended
            else [ResultKind.FRACTION]
        )
        return {
            joined(window, part.name, kind): kind
            for part in self.mixture.components
            for kind in kinds
        }
