"""Binds the categories of a fit: their models, regions, windows, bins, plots and tests."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeAlias, TypeVar

from zemach.core.errors import InputError, Place, at
from zemach.core.identities import IDENTITY
from zemach.expressions.parsing import Node, apply, chained
from zemach.fits.categories.category import Category, GoodnessRequest, ProjectionRequest
from zemach.fits.categories.checks import (
    asymmetry,
    check_binned,
    check_conditional,
    check_flavour_rates,
    check_window,
    circular_weights,
)
from zemach.fits.categories.slices import CategoryEntry, SampleSlice
from zemach.fits.spec import CategorySpec, FitSpec
from zemach.fits.stored_errors import stored_columns
from zemach.parameters.scope import Scope
from zemach.parameters.space import ParameterSet
from zemach.parameters.specs import slots
from zemach.pdfs.base import Binder
from zemach.pdfs.conditional.checks import punzi_bias
from zemach.pdfs.factorisation import reference_component
from zemach.pdfs.flavour.layout import refuse_both_charges
from zemach.pdfs.mixture import Mixture
from zemach.pdfs.sum_spec import Observed, bind_components, bind_single
from zemach.phasespace.binning import bound_axis
from zemach.phasespace.region import Region
from zemach.samples.access import columns_for
from zemach.samples.columns import ASIMOV, SampleDefinition
from zemach.samples.context import Context
from zemach.samples.cuts import column_in_terms_of, from_cuts, from_ranges
from zemach.samples.regions import finalise_region, open_region

T = TypeVar("T")
#: The entry that gives a category its model or its components.
_Source: TypeAlias = FitSpec | CategorySpec


class CategoryBinder:
    """The object that turns the entries of a fit's categories into `Category`s.

    It adds their parameters to `parameter_set`. `place` is that of the fit, and `has_limit` tells
    whether a limit is set with the fit.
    """

    def __init__(
        self,
        spec: FitSpec,
        place: Place,
        entries: Mapping[str, CategoryEntry],
        context: Context,
        parameter_set: ParameterSet,
        has_limit: bool,
    ) -> None:
        self._spec, self._place, self._entries = spec, place, entries
        self._context, self._parameter_set, self._has_limit = context, parameter_set, has_limit
        #: The warnings about the categories that are bound so far.
        self.warnings: list[str] = []

    def _scope(self, label: str, parameter_set: ParameterSet) -> tuple[Scope, _Source, Place]:
        """Return a category's scope, the entry that has its model, and that entry's place."""
        spec, own = self._spec, self._entries[label].spec
        partner, place, _ = self._entries[own.conjugate or label]
        modelled = partner.model or partner.components
        source, origin = (partner, place) if modelled else (spec, self._place)
        local = dict(slots(source.components or {}, "", (*origin, "components")))
        values = dict(slots(partner.parameters, "", (*place, "parameters")))
        scope = Scope(
            *(self._context, parameter_set, local | values),
            own=frozenset([*values, *(local if modelled else ())]),
            overridden=frozenset(n for e in self._entries.values() for n in e.spec.parameters),
            category=label,
            separate=tuple(spec.separate),
            common=tuple(spec.common),
            per_event=True,
        )
        if own.conjugate or label in (each.spec.conjugate for each in self._entries.values()):
            scope = replace(scope, cp_sign=-1 if own.conjugate else 1, partner=own.conjugate or "")
        return scope, source, origin

    def _mixture(self, label: str, scope: Scope, source: _Source, origin: Place) -> Mixture:
        """Bind a category's model, with the acceptance that the category gives it."""
        own, place, _ = self._entries[label]
        partner, binder = self._entries[own.conjugate or label].spec, Binder(self._context, scope)
        seen = {
            key: given
            for key in ("accepted", "efficiency")
            if (given := getattr(own, key) or getattr(partner, key) or getattr(self._spec, key))
        }
        if not source.components:
            return bind_single(binder, source.model or [], Observed.model_construct(**seen), origin)
        parts = source.components
        for key, given in seen.items():
            if not any(getattr(part, key) for part in parts.values()):
                raise InputError(
                    f"no component has an '{key}' for this one to take the place of. Give '{key}' "
                    "to each component that it applies to.",
                    (*place, key),
                )
            parts = {
                name: part.model_copy(update={key: given}) if getattr(part, key) else part
                for name, part in parts.items()
            }
        return bind_components(binder, parts, "", origin)

    def category(self, label: str) -> Category:
        """Bind one category: its mixture, region, windows, bins, plots and tests."""
        spec, context = self._spec, self._context
        own, place, part = self._entries[label]
        scope, source, origin = self._scope(label, self._parameter_set)
        if scope.cp_sign and (spec.bins or spec.histogram):
            raise InputError("a fit of both charges is unbinned.", place)
        before = len(self._parameter_set.per_event)
        mixture = self._mixture(label, scope, source, origin).outermost()
        values = self._entries[own.conjugate or label].spec.parameters
        counts = own.histogram or (None if own.bins else spec.histogram)
        with at(*place, "data"):
            definition = context.definition(own.data)
            region = self._with_named_columns(
                open_region(mixture, scope, context, definition), definition
            )
            wanted = counts.columns if counts else region.observables
            wanted = [*wanted, *stored_columns(counts, definition)] if counts else wanted
            wanted = [*wanted, *[ASIMOV] * definition.is_asimov]
            context.keep(own.data, [*columns_for(definition, wanted, region.phase_space), IDENTITY])
        cuts, warnings = (
            ([], []) if counts else from_cuts(definition, region.modelled, region.signs)
        )
        shared = {
            c: r for c, r in self._concerning(spec.ranges, region).items() if c not in own.ranges
        }
        ranges = from_ranges(shared, region, scope, (*self._place, "ranges"))
        ranges += from_ranges(own.ranges, region, scope, (*place, "ranges"))
        region, more = finalise_region(mixture, region, [*ranges, *cuts], context, fitted=True)
        self.warnings += [
            *warnings,
            *more,
            *asymmetry(region),
            *punzi_bias(mixture, region),
            *circular_weights(definition, region),
        ]

        def part_of(limits: Mapping[str, Any], *below: str | int) -> list[Node]:
            return from_ranges(limits, region, scope, (*self._place, *below))

        windows = {}
        for window, limits in spec.windows.items():
            if len(self._concerning(limits, region)) == len(limits):
                windows[window] = part_of(limits, "windows", window)
                with at(*self._place, "windows", window):
                    self.warnings += check_window(window, windows[window], region)
        plots = {
            key: ProjectionRequest.of(plot, region, scope, (*self._place, "plots", key))
            for key, plot in spec.plots.items()
            if self._concerning({plot.of[0]: None}, region)
        }
        tests = {
            key: GoodnessRequest.of(test, region, scope, (*self._place, "goodness", key))
            for key, test in spec.goodness.items()
            if len(self._concerning(dict.fromkeys(test.of), region)) == len(test.of)
        }
        boxes = [
            chained("and", part_of(box, "exclude", i)) for i, box in enumerate(spec.exclude, 1)
        ]
        kept = [apply("not", chained("or", boxes))] if boxes else []
        given = own.bins or ({} if counts else self._concerning(spec.bins, region))
        where = (
            *(place if own.bins or own.histogram else self._place),
            "histogram" if counts else "bins",
        )
        check_conditional(mixture, region, spec, bool(given or counts), self._place)
        check_flavour_rates(mixture, region, spec, bool(given or counts), tests, self._place)
        if scope.cp_sign:
            refuse_both_charges(mixture, place)
        if given or counts:
            check_binned(list(counts.edges if counts else given), region, where)
            if tests:
                raise InputError("'goodness' is for unbinned fits.", where)
        if spec.template_statistics:
            with at(*self._place, "template_statistics"):
                if not ((given or counts) and mixture.extended):
                    raise InputError("this is for a binned fit with yields.")
                for sample, column in filter(None, (s.error_column() for s in mixture.shapes())):
                    context.keep(sample, columns_for(context.definition(sample), [column], None))
        bins = {key: bound_axis(axis, scope, (*where, key)) for key, axis in given.items()}
        for name in () if context.varied else sorted(values.keys() - scope.looked_up):
            raise InputError("nothing in the category uses this.", scope.place(name))
        coverage = {}
        if (reference := reference_component(mixture)) and reference.accepted:
            seen_where = from_cuts(
                context.definition(reference.accepted), region.decay_observables
            )[0]
            coverage[reference.accepted] = seen_where, (*reference.place, "accepted")
        return Category(
            label,
            place,
            own.data,
            mixture,
            region,
            windows,
            bins,
            counts,
            coverage,
            plots,
            tests,
            kept=kept,
            slice=part and self._checked_slice(part, region, definition),
            conjugate=own.conjugate,
            own_values=bool(values),
            per_event=self._parameter_set.per_event[before:],
            may_be_empty=not region.from_data
            and (len(self._entries) > 1 or (self._has_limit and mixture.extended)),
        )

    def _with_named_columns(self, region: Region, definition: SampleDefinition) -> Region:
        """Return the region with the derived columns that only plots, tests and boxes use.

        These are functions of the phase-space variables that no model needs. The boxes are those of
        `exclude` and `windows`.
        """
        spec = self._spec
        named = [column for each in (*spec.exclude, *spec.windows.values()) for column in each]
        named += [column for test in spec.goodness.values() for column in test.of]
        named += [c for p in spec.plots.values() for c in (*p.of, p.moments, *p.ranges) if c]
        new = [
            c for c in named if region.phase_space and not region.meaning(c) and definition.has(c)
        ]
        found = {
            column: node
            for column in new
            if (node := column_in_terms_of(definition, column, region.decay_observables))
        }
        return replace(region, derived={**found, **region.derived})

    def _checked_slice(
        self, part: SampleSlice, region: Region, definition: SampleDefinition
    ) -> SampleSlice:
        column = part.column
        with at(*self._place, "slices", "of"):
            definition.require(column)
            if column in region.observables or (
                region.phase_space
                and column_in_terms_of(definition, column, region.decay_observables)
            ):
                raise InputError(
                    f"'{column}' depends on the observables. Use categories with cuts."
                )
        self._context.keep(definition.name, [column])
        return part

    def _concerning(self, by_column: Mapping[str, T], region: Region) -> dict[str, T]:
        """Return the mapping without the observables that only other categories have."""
        return {
            c: v for c, v in by_column.items() if region.meaning(c) or c not in self._all_columns
        }

    @cached_property
    def _all_columns(self) -> set[str]:
        found: set[str] = set()
        for label in self._spec.categories or ():
            scope, source, _ = self._scope(label, ParameterSet())
            lists = [source.model or [], *(c.model for c in (source.components or {}).values())]
            binder = Binder(self._context, replace(scope, cp_sign=1))
            bound = [binder.model(model, self._place) for models in lists for model in models]
            nodes = [node for model in bound for s in model.shapes() for node in s.coordinates]
            found.update(column for node in nodes for column in node.names)
        return found
