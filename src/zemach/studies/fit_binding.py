"""A fit bound to the rest of the analysis: its parameters, regions and the names of its results."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from zemach.core.errors import InputError, Place, at, suggestion
from zemach.core.parameters import Space
from zemach.core.parsing import Node
from zemach.core.scope import Scope
from zemach.core.specs import joined, slots
from zemach.models.assembly import domain_of
from zemach.models.base import Binder
from zemach.models.dalitz.amplitude import Amplitude
from zemach.models.dalitz.flat import refuse_flat_directions
from zemach.models.domains import Line, satisfied
from zemach.models.layout import Region
from zemach.models.mixture import Mix, Observed, bind_components, bind_single
from zemach.physics.plot import INVARIANTS
from zemach.studies.context import Context, closed, open_region
from zemach.studies.events import columns_for
from zemach.studies.fit_spec import CategorySpec, FitSpec
from zemach.studies.regions import from_cuts, from_ranges


@dataclass(frozen=True)
class Category:
    name: str  # empty where the fit has none
    place: Place
    data: str
    mix: Mix
    region: Region
    windows: dict[str, list[Node]]

    @property
    def amplitudes(self) -> list[Amplitude]:
        """Those whose fractions this fit reports."""
        models = [model for part in self.mix.all_parts() for model in part.models]
        own = {m.name: m for m in models if isinstance(m, Amplitude) and not m.borrowed}
        return list(own.values())

    def window_names(self, window: str, component: str) -> dict[str, str]:
        keys = ("yield", "fraction") if self.mix.extended else ("fraction",)
        return {key: joined(self.name, window, component, key) for key in keys}


class BoundFit:
    def __init__(self, name: str, spec: FitSpec, context: Context) -> None:
        self.name, self.spec, self.place = name, spec, ("fits", name)
        self.space, self.warnings = Space(), list[str]()
        self._context = context
        given = spec.categories or {"": CategorySpec.model_construct(data=spec.data or "")}
        self.categories = [self._category(label, each) for label, each in given.items()]
        self.warnings = list(dict.fromkeys(self.warnings))
        self._check_separate()
        self._check_distinct_data()
        refuse_flat_directions([a for c in self.categories for a in c.amplitudes], self.space)

    @property
    def result_names(self) -> list[str]:
        names = list(self.space.reported)
        for category in self.categories:
            names += [
                joined(category.name, n) for a in category.amplitudes for n in a.result_names()
            ]
            for window in category.windows:
                for part in category.mix.parts:
                    names += category.window_names(window, part.name).values()
        if repeated := [n for i, n in enumerate(names) if n in names[:i]]:
            raise InputError(f"two results would be called '{repeated[0]}'. Rename.", self.place)
        return [f"{self.name}.{n}" for n in names]

    @property
    def regions_known(self) -> bool:
        """False while a range or a mass waits for another fit's result."""
        regions = [category.region for category in self.categories]
        return not any(
            _awaited(r.conditions) or (r.plot and np.isnan(r.plot.total)) for r in regions
        )

    @property
    def models(self) -> list[str]:
        """What can follow the fit's name where a model is wanted."""
        found = []
        for category in self.categories:
            mix = category.mix
            bound = [mix, *(m for p in mix.all_parts() for m in (*p.models, *p.efficiency))]
            for model in {each.name for each in bound if each.name}:
                found.append(joined(category.name, model))
                own = joined(category.name, model) + "."
                if not any(p.name.startswith(own) for p in self.space.free):
                    found.append(model)
        return sorted(set(found))

    def _category(self, label: str, own: CategorySpec) -> Category:
        spec, context = self.spec, self._context
        place = (*self.place, "categories", label) if label else self.place
        source, origin = (own, place) if own.model or own.components else (spec, self.place)
        local = dict(slots(source.components or {}, "", (*origin, "components")))
        scope = Scope(context, self.space, local, label, tuple(spec.separate))
        binder = Binder(context, scope)
        if source.components:
            mix = bind_components(binder, source.components, "", origin)
        else:
            seen = Observed.model_construct(
                accepted=own.accepted or spec.accepted, efficiency=own.efficiency or spec.efficiency
            )
            mix = bind_single(binder, source.model or [], seen, origin)
        with at(*place, "data"):
            recipe = context.recipe(own.data)
            region = open_region(mix, context, recipe)
            context.keep(own.data, columns_for(recipe, region.observables, region.plot))
        cuts, warnings = from_cuts(recipe, region.observables)
        # In a simultaneous fit, a range need not concern every category.
        usable = {*region.observables, *region.derived}
        shared = {
            column: pairs
            for column, pairs in spec.ranges.items()
            if column not in own.ranges and (column in usable or not self._fitted_elsewhere(column))
        }
        ranges = from_ranges(shared, region, scope, (*self.place, "ranges"))
        ranges += from_ranges(own.ranges, region, scope, (*place, "ranges"))
        region, more = closed(mix, region, [*ranges, *cuts], context, fitted=True)
        self.warnings += [*warnings, *more, *_asymmetry(region)]
        windows = {}
        for window, limits in spec.windows.items():
            where = (*self.place, "windows", window)
            windows[window] = from_ranges(limits, region, scope, where)
            with at(*where):
                _check_window(windows[window], ranges, region)
        return Category(label, place, own.data, mix, region, windows)

    def _fitted_elsewhere(self, column: str) -> bool:
        """Whether some category with a model of its own has the column as an observable."""
        for each in (self.spec.categories or {}).values():
            source = each if each.model or each.components else self.spec
            lists = [source.model or [], *(c.model for c in (source.components or {}).values())]
            binder = Binder(self._context, Scope(self._context))
            bound = [binder.model(model, self.place) for models in lists for model in models]
            nodes = [node for model in bound for s in model.shapes() for node in s.coordinates]
            if any(column in node.names for node in nodes):
                return True
        return False

    def _check_separate(self) -> None:
        labels = tuple(f"{category.name}." for category in self.categories)
        names = [
            p.name.partition(".")[2] if p.name.startswith(labels) else p.name
            for p in self.space.free
        ]
        starts = [n.rsplit(".", cut)[0] for n in names for cut in range(n.count(".") + 1)]
        for index, prefix in enumerate(self.spec.separate, 1):
            if prefix not in starts:
                raise InputError(
                    f"no floating value of this fit is named '{prefix}'."
                    + suggestion(prefix, starts),
                    (*self.place, "separate", index),
                )

    def _check_distinct_data(self) -> None:
        seen: dict[object, str] = {}
        for category in self.categories:
            key = (
                category.data,
                frozenset(category.region.observables),
                category.region.conditions,
            )
            if (twin := seen.setdefault(key, category.name)) != category.name:
                self.warnings.append(
                    f"Categories '{twin}' and '{category.name}' hold the same events, which are "
                    "then counted twice."
                )


def _awaited(conditions: Sequence[Node]) -> bool:
    """Whether a number in them is a result that is not known yet."""
    return any(n.op == "number" and np.isnan(n.leaf) for c in conditions for n in c.walk())


def _check_window(window: list[Node], ranges: list[Node], region: Region) -> None:
    for condition in window:
        names = region.reach([condition])
        if len(names) == 1 and not _awaited([condition, *ranges]):
            line = Line(tuple(names), (condition,))
            if line.narrowed(ranges).intervals != line.intervals:
                raise InputError("a window must lie inside the fit's ranges.")


def _asymmetry(region: Region) -> list[str]:
    """Identical daughters have no order, so a veto on one of their pairs is half a veto."""
    if region.plot is None or len(region.plot.renamings) == 1 or np.isnan(region.plot.total):
        return []
    domain = domain_of(region, set(INVARIANTS))
    if not domain.conditions or _awaited(domain.conditions):
        return []
    points = domain.grid([], lambda columns: np.ones((1, len(columns["s12"]))), {}).rule(2).columns
    for renaming in region.plot.renamings[1:]:
        swapped = {old: points[new] for old, new in renaming.items()}
        if len(points["s12"]) and not satisfied(domain.conditions, swapped).all():
            return [
                "The region changes when identical daughters are exchanged. That is right only if "
                "their order in the data is random, or is itself one of the cuts. If they are "
                "ordered in some other way, apply each veto to both pairs."
            ]
    return []
