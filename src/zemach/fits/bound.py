"""A fit bound to the rest of the analysis: its parameters, regions and the names of its results."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from functools import cached_property, partial
from itertools import product
from typing import Protocol

from zemach.core.errors import InputError, at, suggestion
from zemach.core.messages import minor
from zemach.fits.categories.binding import CategoryBinder
from zemach.fits.categories.category import Category
from zemach.fits.categories.slices import CategoryEntry, sliced
from zemach.fits.categories.together import (
    TOTAL,
    has_totals,
    shared_models,
    total_windows,
    total_yields,
)
from zemach.fits.identifiability import normalised_groups, refuse_flat_directions
from zemach.fits.profiled_names import check_names, with_names
from zemach.fits.record import MinimumRecord
from zemach.fits.solutions import chosen_minimum
from zemach.fits.spec import CategorySpec, FitSpec, ends_of
from zemach.fits.tagging_power import tagging_powers
from zemach.parameters.kinds import COMPOSITION, ResultKind
from zemach.parameters.scope import Scope
from zemach.parameters.space import ParameterSet
from zemach.parameters.specs import joined
from zemach.parameters.unknown import as_number
from zemach.pdfs.conjugates import free_total, with_total
from zemach.pdfs.reference import waits_for_results
from zemach.pdfs.results import ReportsResults
from zemach.samples.context import Context
from zemach.samples.sum_checks import shared_fractions

#: The results of a test of the goodness of fit.
GOODNESS = ("chi2", "ndf", "cells", "p_value")
MIXED_SAMPLE = ("mixed_sample.pull", "mixed_sample.p_value")


class FitContext(Context, Protocol):
    """The rest of the analysis, for a step that needs to know whole fits."""

    def fit(self, name: str) -> BoundFit:
        """Return the fit of this name, or refuse the name."""

    def random_starts(self, fit: str) -> int:
        """Return the number of random starts that a variation gives this fit."""

    def minima(self, fit: str) -> list[MinimumRecord] | None:
        """Return the minima of a nominal fit, the deepest first. It is None until that has run."""

    def has_limit(self, fit: str) -> bool:
        """Tell whether the file sets a limit with this fit."""

    def distinct_values(self, sample: str, column: str) -> list[float]:
        """Return the values that a column has in the nominal sample, sorted."""


def _first_solution(name: str, spec: FitSpec, context: FitContext) -> BoundFit | None:
    """Return the fit of which this one is another `solution`, or None if it is none."""
    if not (spec.solution and spec.start_from):
        return None
    with at("fits", name, "start_from"):
        if (first := context.fit(spec.start_from)).spec.solution:
            raise InputError(f"this is a 'solution' itself. Name '{first.spec.start_from}'.")
    return first


class BoundFit:
    """One entry of `fits`, checked and with its names resolved, before any event is read.

    It holds the fit's parameters and categories, and knows the names of its results.
    """

    def __init__(self, name: str, spec: FitSpec, context: FitContext) -> None:
        if first := _first_solution(name, spec, context):
            spec = spec.as_solution_of(first.spec)
        self.name, self.place = name, ("fits", name)
        self.spec: FitSpec = spec
        #: For a `solution`, all minima of the fit in `start_from`, once that has run.
        self.rivals: list[MinimumRecord] = []
        self.parameter_set = ParameterSet()
        self._context = context
        #: Whether it is bound for a variation, which needs no profiles.
        self.varied = context.varied
        #: Whether a limit is set with it. It may then have no events, and yields that end at zero.
        self.has_limit: bool = context.has_limit(name) or bool(first and first.has_limit)
        entries = self._category_entries()
        binder = CategoryBinder(
            spec, self.place, entries, context, self.parameter_set, self.has_limit
        )
        self.categories = list(map(binder.category, entries))
        self.warnings = list(dict.fromkeys([*binder.warnings, *shared_fractions(self.categories)]))
        for own, other in self.pairs:
            if not own.mixture.extended:
                total = free_total(self.parameter_set, self.of_both(own, "yield"), self.place)
                self.categories = [
                    replace(c, mixture=with_total(c.mixture, total))
                    if c is own or c is other
                    else c
                    for c in self.categories
                ]
        if not context.varied:  # a variation may remove the values that these keys name
            self._check_separate()
        #: The yields and fractions of one charge, by name: each one's category, component and kind.
        self.of_one_charge: dict[str, tuple[Category, int, ResultKind]] = {}
        if spec.separate and self.pairs and len(self.categories) == 2:
            self.warnings.append(
                minor(
                    "'separate' does nothing here, as a category and its conjugate share all their "
                    "parameters. Use an 'asymmetry', deltas, or a component's 'conjugate' model."
                )
            )
        for pair in self.pairs:
            self._separate_charges(*pair)
        for label, joint in spec.constraints.items():
            place = (*self.place, "constraints", label)
            joint.apply(self.parameter_set, Scope(context), place, context.varied)
        refuse_flat_directions(normalised_groups(self.categories), self.parameter_set)
        own_names = (*self.parameter_set.reported, *entries, *spec.windows)
        #: Whether it has results under `total`. It has none if the user has taken that name.
        self.has_totals = has_totals(self.categories) and all(
            each.partition(".")[0] != TOTAL for each in own_names
        )
        if self.has_totals:
            self.parameter_set.reported |= total_yields(self.categories)
        if spec.start_from:
            self._start_from(spec.start_from)
        self.spec = spec = with_names(spec, self.own_name)
        if not context.varied:
            check_names(spec, self.kinds, self.place)
        scope = Scope(context)
        self.scans = {n: s.targets(scope, (*self.place, "scans", n)) for n, s in spec.scans.items()}

    def _category_entries(self) -> dict[str, CategoryEntry]:
        spec, context, data = self.spec, self._context, self.spec.data or ""
        if spec.slices:
            with at(*self.place, "data"):
                context.definition(data)
            found = partial(context.distinct_values, data, spec.slices.of)
            return sliced(spec.slices, data, Scope(context), self.place, found)
        if not spec.categories:
            return {"": CategoryEntry(CategorySpec.model_construct(data=data), self.place)}
        return {
            label: CategoryEntry(own, (*self.place, "categories", label))
            for label, own in spec.categories.items()
        }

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
            own = [
                *(m.results() | m.conjugate_results() for m in c.decay_models),
                *map(c.window_results, c.windows),
            ]
            found += [(joined(c.name, name), kind) for each in own for name, kind in each.items()]
        for model in self.shared_models:
            found += (model.results() | model.conjugate_results()).items()
        found += [(name, ResultKind.DERIVED) for name in tagging_powers(self.categories)]
        kinds = (ResultKind.YIELD, ResultKind.FRACTION)
        return found + [
            (joined(TOTAL, *k, kind), kind) for k in self.total_windows for kind in kinds
        ]

    @cached_property
    def shared_models(self) -> list[ReportsResults]:
        """The models whose results, such as fit fractions, also stand under the fit's own name."""
        return shared_models(self.categories)

    @property
    def total_windows(self) -> dict[tuple[str, str], list[Category]]:
        """For each window and component that has a total, the categories that add up to it."""
        return total_windows(self.categories) if self.has_totals else {}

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
        models = [(c.name, model) for c in self.categories for model in c.decay_models]
        own = [
            joined(label, name)
            for label, model in [*models, *(("", each) for each in self.shared_models)]
            for name, kind in model.results().items()
            if kind == ResultKind.FIT_FRACTION and self.spec.draws
        ]
        return {f"{name}_spread": name for name in own}

    @property
    def interval_ends(self) -> list[str]:
        """The names of the ends of the intervals at the `levels`, without the fit's name."""
        return [end for name in self.spec.intervals for end in ends_of(name, self.spec.levels)]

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
            [
                *self.parameter_set.reported,
                *self.derived_names,
                *self.spreads,
                *self.test_names,
                *self.interval_ends,
            ]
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
        found, reported = [], self.parameter_set.reported
        separate = [parameter.name for parameter in self.parameter_set.free]
        separate += [name for name, (quantity, _) in reported.items() if quantity.of_category]
        for category in self.categories:
            mixture = category.mixture
            bound = [
                mixture,
                *mixture.shapes(),
                *(each for shape in mixture.shapes() for each in shape.ingredients()),
                *(m for part in mixture.all_components() for m in part.models),
            ]
            for model in {each.name for each in bound if each.name}:
                found.append(joined(category.name, model))
                own = joined(category.name, model) + "."
                if not any(name.startswith(own) for name in separate):
                    found.append(model)
        return sorted(set(found))

    def _start_from(self, other: str) -> None:
        with at(*self.place, "start_from"):
            known, starts = set(self._context.fit(other).result_names), {}
            for name in (parameter.name for parameter in self.parameter_set.free):
                options = (f"{other}.{own}" for own in (name, self._bare(name)))
                if found := next((option for option in options if option in known), None):
                    starts[name] = self._context.result(found).value
            if not starts:
                raise InputError(f"'{other}' has none of this fit's parameters.")
        if self.spec.solution and (minima := self._context.minima(other)) is not None:
            with at(*self.place, "solution"):
                self.rivals, values = minima, chosen_minimum(self.spec, minima)["values"]
            starts |= {
                name: values[f"{other}.{name}"] for name in starts if f"{other}.{name}" in values
            }
        for parameter, start in zip(
            self.parameter_set.free, self.parameter_set.placed(starts), strict=True
        ):
            parameter.start = as_number(start)

    def _bare(self, name: str) -> str:
        """Return a parameter's name without the name of its category in front."""
        labels = tuple(f"{category.name}." for category in self.categories)
        return name.partition(".")[2] if name.startswith(labels) else name

    def own_name(self, name: str) -> str:
        """Return the name under which the fit knows a result, however the user has written it.

        The fit's name may stand in front. That of the fit's one model may be left out.
        """
        bare, models = name.removeprefix(f"{self.name}."), self.spec.model or []
        options = (name, bare, *(f"{model}.{bare}" for model in models if len(models) == 1))
        return next((each for each in options if each in self.kinds), name)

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
