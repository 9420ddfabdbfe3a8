"""A fit bound to the rest of the analysis: its parameters, regions and the names of its results."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from itertools import product
from typing import Any, Protocol, TypeVar

from zemach.core.arrays import Array
from zemach.core.errors import InputError, Place, at, suggestion
from zemach.core.identities import IDENTITY
from zemach.expressions.parsing import Node, apply, chained
from zemach.fits.category import Category, GoodnessRequest, ProjectionRequest
from zemach.fits.checks import asymmetry, check_binned, check_window, circular_weights
from zemach.fits.identifiability import refuse_flat_directions
from zemach.fits.spec import CategorySpec, FitSpec
from zemach.fits.stored_errors import stored_columns
from zemach.parameters.kinds import COMPOSITION, ResultKind
from zemach.parameters.scope import Scope
from zemach.parameters.space import ParameterSet
from zemach.parameters.specs import joined, slots
from zemach.parameters.unknown import as_number
from zemach.pdfs.base import Binder
from zemach.pdfs.conjugates import free_total, with_total
from zemach.pdfs.factorisation import reference_component
from zemach.pdfs.reference import waits_for_results
from zemach.pdfs.results import ReportsResults
from zemach.pdfs.sum_spec import Observed, bind_components, bind_single
from zemach.phasespace.binning import bound_axis
from zemach.phasespace.region import Region
from zemach.samples.access import columns_for
from zemach.samples.columns import SampleDefinition
from zemach.samples.context import Context
from zemach.samples.cuts import column_in_terms_of, from_cuts, from_ranges
from zemach.samples.regions import finalise_region, open_region
from zemach.samples.sum_checks import shared_fractions

T = TypeVar("T")
#: The results of a test of the goodness of fit.
GOODNESS = ("chi2", "ndf", "cells", "p_value")
MIXED_SAMPLE = ("mixed_sample.pull", "mixed_sample.p_value")


class FitContext(Context, Protocol):
    """The rest of the analysis, for a step that needs to know whole fits."""

    def fit(self, name: str) -> BoundFit:
        """Return the fit of this name, or refuse the name."""

    def random_starts(self, fit: str) -> int:
        """Return the number of random starts that a variation gives this fit."""


class BoundFit:
    """One entry of `fits`, checked and with its names resolved, before any event is read.

    It holds the fit's parameters and categories, and knows the names of its results.
    """

    def __init__(self, name: str, spec: FitSpec, context: Context) -> None:
        self.name, self.spec, self.place = name, spec, ("fits", name)
        self.parameter_set, self.warnings = ParameterSet(), list[str]()
        self._context = context
        given = spec.categories or {"": CategorySpec.model_construct(data=spec.data or "")}
        self.edges: Array | None = None
        if spec.slices:
            self.edges = spec.slices.edges(Scope(context), (*self.place, "slices"))
            given = {f"slice{index}": given[""] for index in range(1, len(self.edges))}
        self.categories = [self._category(label, each) for label, each in given.items()]
        self.warnings = list(dict.fromkeys([*self.warnings, *shared_fractions(self.categories)]))
        for own, other in self.pairs:
            if not own.mixture.extended:
                total = free_total(self.parameter_set, self.of_both(own, "yield"), self.place)
                self.categories = [
                    replace(c, mixture=with_total(c.mixture, total))
                    if c is own or c is other
                    else c
                    for c in self.categories
                ]
        groups = dict[tuple[str, str], list[ReportsResults]]()
        for category in self.categories:
            for model in (each for each in category.decay_models if each.coefficients):
                groups.setdefault((category.conjugate or category.name, model.name), []).append(
                    model
                )
        refuse_flat_directions(list(groups.values()), self.parameter_set)
        if not context.varied:  # a variation may remove the values that these keys name
            self._check_separate()
        #: The yields and fractions of one charge, by name: each one's category, component and kind.
        self.of_one_charge: dict[str, tuple[Category, int, ResultKind]] = {}
        if spec.separate and self.pairs and len(self.categories) == 2:
            self.warnings.append(
                "'separate' does nothing here, as a category and its conjugate share all their "
                "parameters. Use an 'asymmetry', deltas, or a component's 'conjugate' model."
            )
        for pair in self.pairs:
            self._separate_charges(*pair)
        if spec.start_from:
            self._start_from(spec.start_from)
        if not context.varied:
            self._check_profiled()
        scope = Scope(context)
        self.scans = {n: s.targets(scope, (*self.place, "scans", n)) for n, s in spec.scans.items()}

    @property
    def pairs(self) -> list[tuple[Category, Category]]:
        """Each category of a decay as it is written, with the category of its conjugate."""
        named = {category.name: category for category in self.categories}
        return [(named[c.conjugate], c) for c in self.categories if c.conjugate]

    def of_both(self, category: Category, name: str) -> str:
        """Return the name of a result that belongs to a category and its conjugate together."""
        return name if len(self.pairs) == 1 else f"{category.name}.both.{name}"

    def _separate_charges(self, first: Category, second: Category) -> None:
        """Reserve the names under each category for the yields and fractions of that charge.

        The values in the file count both charges, so they take the name of the pair.
        """
        reported = self.parameter_set.reported
        for category, key in product((first, second), (ResultKind.YIELD, ResultKind.FRACTION)):
            for index, part in enumerate(category.mixture.components):
                name = joined(category.mixture.name, part.name, key)
                own = joined(category.name, name)
                if (of_both := reported.pop(own, None)) is None:
                    continue
                self.of_one_charge[own] = category, index, key
                if name not in reported or len(self.pairs) > 1:
                    reported.setdefault(self.of_both(first, name), of_both)
                for parameter in (each for each in self.parameter_set.free if each.name == own):
                    parameter.name = self.of_both(first, name)

    @cached_property
    def _derived(self) -> list[tuple[str, ResultKind]]:
        """The name and kind of each result that is not a model's value. Repeated names are kept."""
        found = [
            (self.of_both(category, name), kind)
            for category, _ in self.pairs
            for model in category.decay_models
            for name, kind in model.cp_results().items()
        ]
        found += [(name, kind) for name, (_, _, kind) in self.of_one_charge.items()]
        for c in self.categories:
            own = [*(m.results() for m in c.decay_models), *map(c.window_results, c.windows)]
            found += [(joined(c.name, name), kind) for each in own for name, kind in each.items()]
        return found

    @cached_property
    def derived_names(self) -> list[str]:
        """The names of the results that are not values of the models, without the fit's name."""
        return [name for name, _ in self._derived]

    @cached_property
    def kinds(self) -> dict[str, ResultKind]:
        """The kind of each result that is a function of the parameters, without the fit's name."""
        return {name: kind for name, (_, kind) in self.parameter_set.reported.items()} | dict(
            self._derived
        )

    @property
    def spreads(self) -> dict[str, str]:
        """For each spread that `draws` asks for, the name of its fit fraction."""
        own = [
            joined(category.name, name)
            for category in (self.categories if self.spec.draws else ())
            for model in category.decay_models
            for name, kind in model.results().items()
            if kind == ResultKind.FIT_FRACTION
        ]
        return {f"{name}_spread": name for name in own}

    @property
    def test_names(self) -> list[str]:
        """The names of the results of the goodness-of-fit tests, without the fit's name."""
        names = [f"{test}.{key}" for test in self.spec.goodness for key in GOODNESS]
        return [*names, *(MIXED_SAMPLE if self.spec.mixed_sample else ())]

    @property
    def varying_names(self) -> list[str]:
        """The names of the free parameters, and of the yields and fractions that they move.

        The names are without the fit's name.
        """
        free = [parameter.name for parameter in self.parameter_set.free]
        reported = self.parameter_set.reported.items()
        counts = [n for n, (q, kind) in reported if q.free and kind == ResultKind.YIELD]
        derived = [name for name, kind in self._derived if kind in COMPOSITION]
        derived = [n for n in derived if n not in self.of_one_charge or self._floats(n)]
        return list(dict.fromkeys([*free, *counts, *derived])) if free else []

    def _floats(self, name: str) -> bool:
        """Tell whether a free parameter moves this yield or fraction of one charge."""
        category, index, kind = self.of_one_charge[name]
        parts = category.mixture.components
        for part in parts if kind == ResultKind.FRACTION else [parts[index]]:
            violating = [m for m in part.models if isinstance(m, ReportsResults) and m.violates_cp]
            coefficients = [each for model in violating for each in model.coefficients]
            if any(
                value.free for value in (part.weight, *part.coherence.quantities, *coefficients)
            ):
                return True
        return False

    @property
    def result_names(self) -> list[str]:
        """The full names of all results of the fit. Two results with one name are refused."""
        names = Counter(
            [*self.parameter_set.reported, *self.derived_names, *self.spreads, *self.test_names]
        )
        if repeated := [name for name, count in names.items() if count > 1]:
            raise InputError(f"two results would be called '{repeated[0]}'. Rename.", self.place)
        return [f"{self.name}.{name}" for name in names]

    @property
    def regions_known(self) -> bool:
        """Whether all ranges and masses are known, so that none waits for another fit's result."""
        regions = [category.region for category in self.categories]
        return not any(
            waits_for_results(r.conditions) or (r.phase_space and not r.phase_space.known)
            for r in regions
        )

    @cached_property
    def models(self) -> list[str]:
        """The names that can stand for MODEL where the file refers to a model as FIT.MODEL."""
        found = []
        for category in self.categories:
            mixture = category.mixture
            bound = [
                mixture,
                *mixture.shapes(),
                *(m for part in mixture.all_components() for m in part.models),
            ]
            for model in {each.name for each in bound if each.name}:
                found.append(joined(category.name, model))
                own = joined(category.name, model) + "."
                if not any(p.name.startswith(own) for p in self.parameter_set.free):
                    found.append(model)
        return sorted(set(found))

    def _category(self, label: str, own: CategorySpec) -> Category:
        """Bind one category: its mixture, region, windows, bins, plots and tests."""
        spec, context = self.spec, self._context
        place = (*self.place, "categories", label) if spec.categories else self.place
        partner = (spec.categories or {})[own.conjugate] if own.conjugate else own
        source: FitSpec | CategorySpec = spec
        origin: Place = self.place
        if partner.model or partner.components:
            source, origin = partner, (*self.place, "categories", own.conjugate or label)
        local = dict(slots(source.components or {}, "", (*origin, "components")))
        scope = Scope(
            context, self.parameter_set, local, label, tuple(spec.separate), tuple(spec.common)
        )
        if own.conjugate or label in (each.conjugate for each in (spec.categories or {}).values()):
            scope = replace(scope, cp_sign=-1 if own.conjugate else 1, partner=own.conjugate or "")
            if spec.bins or spec.histogram:
                raise InputError("a fit of both charges is unbinned.", place)
        binder = Binder(context, scope)
        if source.components:
            mixture = bind_components(binder, source.components, "", origin)
        else:
            seen = Observed.model_construct(
                accepted=own.accepted or partner.accepted or spec.accepted,
                efficiency=own.efficiency or partner.efficiency or spec.efficiency,
            )
            mixture = bind_single(binder, source.model or [], seen, origin)
        counts = own.histogram or (None if own.bins else spec.histogram)
        with at(*place, "data"):
            definition = context.definition(own.data)
            region = self._with_named_columns(open_region(mixture, context, definition), definition)
            wanted = counts.columns if counts else region.observables
            wanted = [*wanted, *stored_columns(counts, definition)] if counts else wanted
            context.keep(own.data, [*columns_for(definition, wanted, region.phase_space), IDENTITY])
        cuts, warnings = ([], []) if counts else from_cuts(definition, region.observables)
        shared = {
            c: r for c, r in self._concerning(spec.ranges, region).items() if c not in own.ranges
        }
        ranges = from_ranges(shared, region, scope, (*self.place, "ranges"))
        ranges += from_ranges(own.ranges, region, scope, (*place, "ranges"))
        region, more = finalise_region(mixture, region, [*ranges, *cuts], context, fitted=True)
        self.warnings += [
            *warnings,
            *more,
            *asymmetry(region),
            *circular_weights(definition, region),
        ]

        def part_of(limits: Mapping[str, Any], *below: str | int) -> list[Node]:
            return from_ranges(limits, region, scope, (*self.place, *below))

        windows = {}
        for window, limits in spec.windows.items():
            if len(self._concerning(limits, region)) == len(limits):
                windows[window] = part_of(limits, "windows", window)
                with at(*self.place, "windows", window):
                    self.warnings += check_window(window, windows[window], region)
        plots = {
            key: ProjectionRequest.of(plot, region, scope, (*self.place, "plots", key))
            for key, plot in spec.plots.items()
            if self._concerning({plot.of[0]: None}, region)
        }
        tests = {
            key: GoodnessRequest.of(test, region, scope, (*self.place, "goodness", key))
            for key, test in spec.goodness.items()
            if len(self._concerning(dict.fromkeys(test.of), region)) == len(test.of)
        }
        boxes = [
            chained("and", part_of(box, "exclude", i)) for i, box in enumerate(spec.exclude, 1)
        ]
        kept = [apply("not", chained("or", boxes))] if boxes else []
        given = own.bins or ({} if counts else self._concerning(spec.bins, region))
        where = (
            *(place if own.bins or own.histogram else self.place),
            "histogram" if counts else "bins",
        )
        if given or counts:
            check_binned(list(counts.edges if counts else given), region, where)
            if kept or tests:
                raise InputError("'exclude' and 'goodness' are for unbinned fits.", where)
        bins = {key: bound_axis(axis, scope, (*where, key)) for key, axis in given.items()}
        coverage = {}
        if (reference := reference_component(mixture)) and reference.accepted:
            seen_where = from_cuts(
                context.definition(reference.accepted), region.decay_observables
            )[0]
            coverage[reference.accepted] = seen_where, (*reference.place, "accepted")
        return Category(
            *(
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
            ),
            kept=kept,
            slice=self._slice(label, region, definition),
            conjugate=own.conjugate,
        )

    def _with_named_columns(self, region: Region, definition: SampleDefinition) -> Region:
        """Return the region with the derived columns that only plots, tests and boxes use.

        These are functions of the phase-space variables that no model needs. The boxes are those of
        `exclude` and `windows`.
        """
        spec = self.spec
        named = [column for each in (*spec.exclude, *spec.windows.values()) for column in each]
        named += [column for test in spec.goodness.values() for column in test.of]
        named += [c for p in spec.plots.values() for c in (*p.of, p.moments, *p.ranges) if c]
        new = [
            c
            for c in named
            if region.phase_space and c not in region.observables and definition.has(c)
        ]
        found = {
            column: node
            for column in new
            if (node := column_in_terms_of(definition, column, region.decay_observables))
        }
        return replace(region, derived={**found, **region.derived})

    def _slice(
        self, label: str, region: Region, definition: SampleDefinition
    ) -> tuple[str, Array, int] | None:
        if self.spec.slices is None or self.edges is None:
            return None
        column = self.spec.slices.of
        with at(*self.place, "slices", "of"):
            definition.require(column)
            if column in region.observables or (
                region.phase_space
                and column_in_terms_of(definition, column, region.decay_observables)
            ):
                raise InputError(
                    f"'{column}' depends on the observables. Use categories with cuts."
                )
        self._context.keep(definition.name, [column])
        return column, self.edges, int(label.removeprefix("slice")) - 1

    def _concerning(self, by_column: Mapping[str, T], region: Region) -> dict[str, T]:
        """Return the mapping without the observables that only other categories have."""
        usable = {*region.observables, *region.derived}
        return {c: v for c, v in by_column.items() if c in usable or c not in self._all_columns}

    @cached_property
    def _all_columns(self) -> set[str]:
        found: set[str] = set()
        for each in (self.spec.categories or {}).values():
            source = each if each.model or each.components else self.spec
            lists = [source.model or [], *(c.model for c in (source.components or {}).values())]
            local = dict(slots(source.components or {}, "", self.place))
            binder = Binder(self._context, Scope(self._context, local=local, cp_sign=1))
            bound = [binder.model(model, self.place) for models in lists for model in models]
            nodes = [node for model in bound for s in model.shapes() for node in s.coordinates]
            found.update(column for node in nodes for column in node.names)
        return found

    def _start_from(self, other: str) -> None:
        with at(*self.place, "start_from"):
            known, starts = set(self._context.fit(other).result_names), {}
            for name in (parameter.name for parameter in self.parameter_set.free):
                options = (f"{other}.{own}" for own in (name, self._bare(name)))
                if found := next((option for option in options if option in known), None):
                    starts[name] = self._context.result(found).value
            if not starts:
                raise InputError(f"'{other}' has none of this fit's parameters.")
        for parameter, start in zip(
            self.parameter_set.free, self.parameter_set.placed(starts), strict=True
        ):
            parameter.start = as_number(start)

    def _bare(self, name: str) -> str:
        """Return a parameter's name without the name of its category in front."""
        labels = tuple(f"{category.name}." for category in self.categories)
        return name.partition(".")[2] if name.startswith(labels) else name

    def _check_profiled(self) -> None:
        known = [*self.parameter_set.reported, *self.derived_names]
        asked: list[tuple[str, Place]] = [
            *((name, ("intervals", i)) for i, name in enumerate(self.spec.intervals, 1)),
            *((name, ("scans", name)) for name in self.spec.scans),
        ]
        for name, below in asked:
            if name not in known:
                cause = f"the fit has no result '{name}'.{suggestion(name, known)}"
                raise InputError(cause, (*self.place, *below))

    def _check_separate(self) -> None:
        names = [self._bare(parameter.name) for parameter in self.parameter_set.free]
        starts = [n.rsplit(".", cut)[0] for n in names for cut in range(n.count(".") + 1)]
        key = "common" if self.spec.common else "separate"
        for index, prefix in enumerate(getattr(self.spec, key), 1):
            if prefix not in starts:
                raise InputError(
                    f"no floating value of this fit is named '{prefix}'."
                    + suggestion(prefix, starts),
                    (*self.place, key, index),
                )
