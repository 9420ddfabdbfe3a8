"""Sums of components as the file writes them, and how they are bound to parameters."""

from __future__ import annotations

from dataclasses import replace
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from zemach.core.errors import InputError, Place, at, listed
from zemach.expressions.parsing import Node
from zemach.expressions.parsing import name as variable
from zemach.parameters.kinds import ResultKind
from zemach.parameters.scope import Scope
from zemach.parameters.space import PerEventValue, Quantity, ratio_of, sum_of
from zemach.parameters.specs import (
    Adjustable,
    Adjustables,
    Intervals,
    Name,
    Spec,
    Strings,
    joined,
    slots,
)
from zemach.parameters.unknown import certainly, require_within
from zemach.pdfs.base import Binder, ModelSpec, Shape
from zemach.pdfs.coherence import FlavourTag
from zemach.pdfs.mixture import Component, Mixture, ReferenceRanges
from zemach.pdfs.reference import agree, conditions_on, sums_in
from zemach.phasespace.region import in_ranges


class Observed(Spec):
    """The acceptance of a model, which says how the detector sees it."""

    accepted: str | None = None
    """A sample of phase-space simulation that has passed the selection. zemach normalises an
    amplitude on these events, and so includes the acceptance."""
    efficiency: Strings | None = None
    """A model of the efficiency, which multiplies the density. A list of models means their
    product."""


class ConjugateSpec(Observed):
    """The keys of a component that are different in the conjugate category."""

    model: Annotated[Strings, Field(min_length=1)] | None = None
    """The model for the conjugate decay, by its name or as `FIT.MODEL`. A list means their
    product."""


class ComponentSpec(Observed):
    """One component of a sum: its model, its acceptance, and its yield or its fraction."""

    model: Annotated[Strings, Field(min_length=1)]
    """The model of this component, by its name or as `FIT.MODEL`. A list means their product."""
    yield_: Adjustable | None = Field(None, alias="yield")
    """The expected number of events in the region. It makes the fit extended."""
    fraction: Adjustable | None = None
    """The share of the events in the region. Leave it out for one component, which takes the
    rest."""
    asymmetry: Adjustables | None = None
    """An asymmetry A of production or detection, or a list of several. Each multiplies the rate of
    the conjugate by 1 + A, and the rate of the decay as written by 1 − A."""
    conjugate: ConjugateSpec | None = None
    """In a CP fit, the `model`, `efficiency` or `accepted` that the conjugate decay uses in place
    of the component's own."""

    kinds = {"yield": ResultKind.YIELD, "fraction": ResultKind.FRACTION}


Components = Annotated[dict[Name, ComponentSpec], Field(min_length=1)]


class Sum(ModelSpec):
    """A sum of components, which have fractions or yields."""

    type: Literal["sum"]
    components: Components
    """The components, by their names. Either all of them have a `yield`, or all but one have a
    `fraction`."""
    ranges: dict[str, Intervals] = {}
    """The ranges that the fractions or yields refer to. The sum then has the same shape in every
    region. Default: the region where it is used."""

    conditional: ClassVar = True

    def bind(self, binder: Binder, name: str) -> Mixture:
        mixture = bind_components(binder, self.components, name, ("models", name))
        if self.ranges:
            conditions = [self._condition(binder, mixture, column) for column in self.ranges]
            mixture.ranges = ReferenceRanges(tuple(self.ranges), tuple(conditions))
        if mixture.fitted:
            refer_to_fit(binder, mixture)
        return mixture

    def _condition(self, binder: Binder, mixture: Mixture, column: str) -> Node:
        used = {n for shape in mixture.shapes() for node in shape.coordinates for n in node.names}
        with at(*mixture.place, "ranges", column):
            if column not in used:
                raise InputError(f"the sum is a function of {listed(sorted(used))}.")
            return in_ranges(variable(column), self.ranges[column], binder.scope)


def refer_to_fit(binder: Binder, mixture: Mixture) -> None:
    """Let the fractions of FIT.MODEL refer to the same region as they did in the fit.

    If the fit used the sum in regions that differ, the sum's ranges stay as they are.
    """
    fit, _, label = mixture.fitted.partition(".")
    mixture.in_fit = [
        use
        for category in binder.library.fit(fit).categories
        if label in ("", category.name)
        for use in sums_in(category.mixture, category.region)
        if use.mixture.name == mixture.name and not use.mixture.fitted
    ]
    if mixture.in_fit:
        region, names = mixture.in_fit[0].region, mixture.in_fit[0].observables
        if all(agree(region, use.region, names) for use in mixture.in_fit[1:]):
            mixture.ranges = ReferenceRanges(
                tuple(sorted(names)), tuple(conditions_on(region, names))
            )


def bind_efficiency(binder: Binder, models: list[str] | None, place: Place) -> list[Shape]:
    """Return the shapes that the key `efficiency` names, which stands at this place."""
    found = []
    for reference in models or []:
        model = binder.model(reference, (*place, "efficiency"))
        if not isinstance(model, Shape):
            raise InputError("a sum cannot be an efficiency.", (*place, "efficiency"))
        found.append(model)
    return found


def bind_component(
    binder: Binder, models: list[str], seen: Observed, name: str, place: Place
) -> Component:
    """Return the component that is the product of these models, with the acceptance `seen`."""
    efficiency = bind_efficiency(binder, seen.efficiency, place)
    bound = [binder.model(reference, (*place, "model")) for reference in models]
    return Component(name, place, bound, efficiency, seen.accepted)


def bind_single(binder: Binder, models: list[str], seen: Observed, place: Place) -> Mixture:
    """Return the mixture for a `model` that stands without `components`.

    That is the model itself if it is one sum, and else a mixture of one component.
    """
    part = bind_component(binder, models, seen, " × ".join(models), place)
    if len(part.models) == 1 and isinstance(mixture := part.models[0], Mixture):
        if part.efficiency or part.accepted:
            raise InputError("give a sum's acceptance in its components.", place)
        return mixture
    return Mixture("", place, [part])


def bind_components(
    binder: Binder, components: dict[str, ComponentSpec], name: str, place: Place
) -> Mixture:
    """Return the mixture of these components, with their yields or fractions checked.

    The fractions that follow from the given values are added to the scope's results.
    """
    scope, extended = binder.scope, _is_extended(components, (*place, "components"))
    parts, rest = [], None
    for label, spec in components.items():
        where = (*place, "components", label)
        if (spec.asymmetry or spec.conjugate) and not scope.cp_sign:
            key = "asymmetry" if spec.asymmetry else "conjugate"
            raise InputError(
                "this needs both charges, as a 'conjugate' category gives.", (*where, key)
            )
        if spec.conjugate and scope.cp_sign < 0:
            spec = spec.model_copy(update=dict(spec.conjugate.entries()))
        part = bind_component(binder, spec.model, spec, label, where)
        keys = [key for key, _ in slots(spec.asymmetry, joined(name, label, "asymmetry"), ())]
        part.coherence = FlavourTag(tuple(bind_asymmetry(scope, key) for key in keys))
        if extended or spec.fraction is not None:
            key = joined(name, label, "yield" if extended else "fraction")
            own = replace(scope, per_event=scope.per_event and not extended)
            part.weight, part.written = own.value(key), spec.yield_ or spec.fraction
            if not extended and not scope.fitted:
                start = scope.start(part.weight)
                cause = f"a fraction lies between 0 and 1, but this is {start:g}."
                require_within(start, 0, 1, cause, scope.place(key))
        else:
            rest = part
        parts.append(part)
    given = [part.weight for part in parts if part is not rest]
    summed = sum_of(given)
    if rest is not None:
        if not scope.fitted and certainly(lambda: scope.start(summed) > 1):
            raise InputError("the fractions add up to more than 1.", (*place, "components"))
        rest.weight = Quantity.of(lambda point: 1.0 - point[summed], summed)
        scope.report(joined(name, rest.name, "fraction"), rest.weight, ResultKind.FRACTION)
        scope.parameter_set.per_event += [
            PerEventValue(part.weight, part.place, 0, 1) for part in parts if part.weight.given
        ]
    if extended:
        if certainly(lambda: scope.start(summed) <= 0):
            raise InputError("the yields must add up to more than zero.", (*place, "components"))
        for part in parts:
            scope.report(
                joined(name, part.name, "fraction"),
                ratio_of(part.weight, summed),
                ResultKind.FRACTION,
            )
    return Mixture(name, place, parts, extended, scope.fitted)


def bind_asymmetry(scope: Scope, name: str) -> Quantity:
    """Bind an asymmetry of production or detection, which must start between -1 and 1."""
    asymmetry = replace(scope, per_event=False).value(name)
    if certainly(lambda: abs(scope.start(asymmetry)) >= 1):
        raise InputError("an asymmetry lies between -1 and 1.", scope.place(name))
    return asymmetry


def _is_extended(components: dict[str, ComponentSpec], place: Place) -> bool:
    counted = [name for name, spec in components.items() if spec.yield_ is not None]
    shared = [name for name, spec in components.items() if spec.fraction is not None]
    bare = [name for name in components if name not in counted + shared]
    if counted and shared:
        raise InputError("use 'yield' or 'fraction', not both.", (*place, shared[0], "fraction"))
    if counted and bare:
        raise InputError("'yield' is missing, and other components have one.", (*place, bare[0]))
    if not counted and len(bare) != 1:
        now = f"Here {listed(bare)} have neither." if bare else "Remove one."
        raise InputError(
            "give each component a 'yield', or all but one a 'fraction': that one takes the "
            f"rest. {now}",
            place,
        )
    return bool(counted)
