"""Finds the region in which a mixture is used, and checks that its samples suit that region."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TypeAlias

from zemach.core.errors import InputError, at
from zemach.expressions.parsing import Node
from zemach.parameters.scope import Scope
from zemach.pdfs.base import Shape
from zemach.pdfs.factorisation import check_backgrounds, check_layout, reference_component
from zemach.pdfs.flavour.layout import check_uses
from zemach.pdfs.mixture import Mixture
from zemach.pdfs.reference import sums_in
from zemach.phasespace.base import PhaseSpace
from zemach.phasespace.region import Region
from zemach.samples.access import columns_for
from zemach.samples.columns import SampleDefinition
from zemach.samples.context import Context
from zemach.samples.cuts import column_in_terms_of, from_cuts
from zemach.samples.dalitz import DalitzColumns, implied_phase_space
from zemach.samples.sum_checks import fractions_from_elsewhere

#: Columns, each with its expression in terms of others.
Definitions: TypeAlias = Mapping[str, Node]


def open_region(
    mixture: Mixture,
    scope: Scope,
    context: Context,
    data: SampleDefinition | Callable[[Sequence[str]], Definitions],
    conditions: SampleDefinition | None = None,
) -> Region:
    """Return the region of the mixture's models, without any conditions yet.

    A column is not a separate observable if it is defined as a function of the phase space, either
    by `data` or else by the sample of a histogram. Where there are no data, `data` is a function
    that gives the definitions in terms of some columns. Columns without a density then come from
    the sample `conditions`.
    """
    space = _shared_phase_space(mixture)
    columns = space.columns if space else DalitzColumns.names
    given = {} if isinstance(data, SampleDefinition) else data(columns)

    def defined(column: str, shape: Shape) -> Node | None:
        if space and (own := space.defined(column)):
            return own
        if isinstance(data, SampleDefinition) and data.has(column):
            return column_in_terms_of(data, column, columns)
        if column in given or not shape.sample:
            return given.get(column)
        with at(*shape.place, "sample"):
            return column_in_terms_of(context.definition(shape.sample), column, columns)

    used = {
        n: shape for shape in mixture.shapes() for node in shape.coordinates for n in node.names
    }
    signs = tuple(dict.fromkeys(name for shape in mixture.shapes() for name in shape.signs))
    derived = {n: node for n, s in used.items() if n not in columns and (node := defined(n, s))}
    for name in (name for name in signs if name in derived):
        raise InputError(
            f"'{name}' is a flavour, so it cannot be made from the plot.", used[name].place
        )
    space = space or implied_phase_space(used, derived, context.phase_spaces, mixture.place)
    others = [name for name in used if name not in columns and name not in derived]
    region = Region((*columns, *others), space, derived) if space else Region(tuple(used))
    from_data = sorted(mixture.columns_in_values() - set(region.observables))
    if source := data if isinstance(data, SampleDefinition) else conditions:
        _refuse_hidden_columns(scope, source)
    for name in from_data:
        if source is None:
            cause = "to be generated it needs a density of its own, or a sample in 'conditions'"
            raise scope.not_a_parameter(name, cause)
        if not source.has(name):
            cause = f"'{source.name}' has none of that name"
            raise scope.not_a_parameter(name, cause, source.columns)
        if source is data and column_in_terms_of(source, name, region.observables):
            raise InputError(
                f"'{name}' is made from the observables. Write its formula here instead, or if it "
                "is made from this shape's own column, write the shape as an 'expression'.",
                scope.parameter_set.columns[name],
            )
    observables = (*region.observables, *from_data)
    return replace(region, observables=observables, from_data=tuple(from_data), signs=signs)


def _refuse_hidden_columns(scope: Scope, source: SampleDefinition) -> None:
    """Refuse a constant in a model if the sample has a column of that name.

    In a file without a decay time, the name keeps its released meaning, which is the constant.
    """
    for name, place in scope.parameter_set.constants.items():
        vector = any(name in each.vectors for each in source.ancestors())
        if source.has(name) and not vector and scope.names.has_decay_time():
            raise InputError(
                f"'{name}' is both a column of '{source.name}' and a constant. For the constant, "
                f"write {scope.constant(name)}. For the column, give it another name.",
                place,
            )


def _shared_phase_space(mixture: Mixture) -> PhaseSpace | None:
    """Return the phase space that the shapes define, if any does. Refuse two different ones."""
    decays = [(shape, shape.phase_space) for shape in mixture.shapes() if shape.phase_space]
    known = [(shape, space) for shape, space in decays if space.known]
    for shape, space in known[1:]:
        if repr(space) != repr(known[0][1]):
            raise InputError(
                f"'{shape.name}' and '{known[0][0].name}' differ in their {space.defined_by}, so "
                f"they do not share a {space.title}.",
                shape.place,
            )
    return decays[0][1] if decays else None


def finalise_region(
    mixture: Mixture, region: Region, conditions: list[Node], context: Context, fitted: bool
) -> tuple[Region, list[str]]:
    """Return the region with its conditions, and warnings. Refuse models that do not suit it.

    The samples that the models use are checked too, and `context` is told which columns to keep.
    """
    region = replace(region, conditions=tuple(dict.fromkeys(conditions)))
    check_uses(mixture, region)
    check_layout(mixture, region)
    warnings = fractions_from_elsewhere(mixture, region, context)
    # A sum is also integrated in the region that its fractions refer to. The cuts of that region
    # may tie more observables together.
    others = [c for use in sums_in(mixture, region) for c in use.region.conditions]
    tying = replace(region, conditions=(*region.conditions, *others))
    aside = [each for outer in mixture.shapes() for each in outer.aside()]
    for shape in (*mixture.shapes(), *aside):
        if shape.table is not None:
            with at(*shape.place, "sample"):
                sample, columns = shape.table
                context.keep(sample, columns_for(context.definition(sample), columns, None))
    for shape in mixture.shapes():
        if shape.sample is not None:
            names = tying.tied(region.covered(shape))
            with at(*shape.place, "sample"):
                definition = context.definition(shape.sample)
                context.keep(shape.sample, columns_for(definition, names, region.phase_space))
            warnings += from_cuts(definition, names)[1]
    for shape in (each for each in aside if each.sample):
        with at(*shape.place, "sample"):
            names, sample = sorted(Region(()).covered(shape)), str(shape.sample)
            # The efficiency on the plot of a tag is made from whole points of that plot.
            space = region.phase_space if region.on_phase_space(names) else None
            names = sorted(region.covered(shape)) if space else names
            context.keep(sample, columns_for(context.definition(sample), names, space))
    if (reference := reference_component(mixture)) and reference.accepted:
        with at(*reference.place, "accepted"):
            definition = context.definition(reference.accepted)
            names = columns_for(definition, region.decay_observables, region.phase_space)
            context.keep(reference.accepted, [*names, *filter(definition.has, region.signs)])
        if fitted:
            check_backgrounds(mixture, region, reference)
    return region, warnings
