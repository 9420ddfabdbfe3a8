"""Finds the region of some models, and checks that their samples suit it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from zemach.core.errors import at
from zemach.expressions.parsing import Node
from zemach.pdfs.base import Shape
from zemach.pdfs.factorisation import (
    check_backgrounds,
    check_layout,
    observables_of,
    reference_part,
)
from zemach.pdfs.mixture import Mixture
from zemach.pdfs.reference import sums_in
from zemach.phasespace.region import Region
from zemach.physics.dalitz import INVARIANTS
from zemach.samples.access import columns_for
from zemach.samples.columns import SampleDefinition
from zemach.samples.context import Context
from zemach.samples.cuts import definition, from_cuts
from zemach.samples.sum_checks import fractions_from_elsewhere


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
