"""What a step is given when it is bound, and what the steps with a model have in common."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Protocol

from zemach.core.errors import Place, at
from zemach.expressions.parsing import Node
from zemach.pdfs.base import Library, Shape
from zemach.pdfs.factorisation import (
    Region,
    check_backgrounds,
    check_layout,
    observables_of,
    reference_part,
)
from zemach.pdfs.mixture import Mixture
from zemach.pdfs.reference import sums_in
from zemach.physics.dalitz import INVARIANTS, DalitzKinematics
from zemach.samples.access import columns_for
from zemach.samples.columns import SampleDefinition
from zemach.samples.cuts import definition, from_cuts
from zemach.samples.sum_checks import fractions_from_elsewhere

if TYPE_CHECKING:
    from zemach.fits.bound import BoundFit


class Context(Library, Protocol):
    """The rest of the analysis. It notes what is asked for, and so learns the graph of steps."""

    @property
    def varied(self) -> bool:
        """Whether this is the analysis under a study's variation."""

    def moved(self, result: str) -> float:
        """By how much a variation has moved this result for the measurements that use it."""

    def entry(self, section: str, name: str) -> Any:
        """Return an entry of the file as it is written, without running it."""

    def recipe(self, sample: str) -> SampleDefinition:
        """Refuses a name that is not a sample's."""

    def known_sample(self, sample: str, place: Place) -> None:
        """Refuses the same, without coming to depend on the sample."""

    def keep(self, sample: str, columns: list[str]) -> None:
        """The step will read these columns of the sample."""

    def warn_of_starts(self, name: str, floating: list[str]) -> None:
        """Warn that `name` is used with these floating values at their starts, if there are any."""

    def fit(self, name: str) -> BoundFit:
        """Refuses a name that is not a fit's."""

    def plot(self, place: Place) -> DalitzKinematics:
        """The Dalitz plot of the file's models, if they agree on one."""


def open_region(
    mix: Mixture, context: Context, definitions: Mapping[str, Node] | SampleDefinition
) -> Region:
    """The observables of the models. A column that the data define, or else a histogram's sample
    does, as a function of the invariants is not an observable of its own."""

    def lookup(column: str, shape: Shape) -> Node | None:
        if not isinstance(definitions, SampleDefinition):
            if column in definitions:
                return definitions[column]
        elif definitions.has(column):
            return definition(definitions, column)
        with at(*shape.place, "sample"):
            return definition(context.recipe(shape.sample), column) if shape.sample else None

    return observables_of(mix, lookup, context.plot)


def finalise_region(
    mix: Mixture, region: Region, conditions: list[Node], context: Context, fitted: bool
) -> tuple[Region, list[str]]:
    """The region with its conditions, once the models and their samples are known to suit it."""
    region = replace(region, conditions=tuple(dict.fromkeys(conditions)))
    check_layout(mix, region)
    warnings = fractions_from_elsewhere(mix, region, context)
    # A sum is also integrated in the region that its fractions refer to, whose cuts may tie more.
    others = [c for use in sums_in(mix, region) for c in use.region.conditions]
    tying = replace(region, conditions=(*region.conditions, *others))
    for shape in mix.shapes():
        if shape.table is not None:
            with at(*shape.place, "sample"):
                sample, columns = shape.table
                context.keep(sample, columns_for(context.recipe(sample), columns, None))
        if shape.sample is not None:
            names = tying.tied(region.covered(shape))
            with at(*shape.place, "sample"):
                recipe = context.recipe(shape.sample)
                context.keep(shape.sample, columns_for(recipe, names, region.plot))
            warnings += from_cuts(recipe, names)[1]
    for shape in (each for outer in mix.shapes() for each in outer.aside() if each.sample):
        with at(*shape.place, "sample"):
            names = sorted(Region(()).covered(shape))
            context.keep(
                str(shape.sample), columns_for(context.recipe(str(shape.sample)), names, None)
            )
    if (reference := reference_part(mix)) and reference.accepted:
        with at(*reference.place, "accepted"):
            recipe = context.recipe(reference.accepted)
            context.keep(reference.accepted, columns_for(recipe, INVARIANTS, region.plot))
        if fitted:
            check_backgrounds(mix, region, reference)
    return region, warnings
