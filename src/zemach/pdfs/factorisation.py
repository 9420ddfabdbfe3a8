"""The division of a mixture's shapes into independent domains, which needs no numerical work."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from zemach.core.errors import InputError, listed
from zemach.pdfs.base import BoundModel, Shape
from zemach.pdfs.flavour.layout import check_group
from zemach.pdfs.flavour.rate import FlavourRate, rates_in, taggers_in
from zemach.pdfs.mixture import Component, Mixture
from zemach.phasespace.region import Region


@dataclass
class ModelGroup:
    """Models of one component that share observables, and so have one integral."""

    observables: set[str]
    models: list[BoundModel] = field(default_factory=list)
    efficiency: list[Shape] = field(default_factory=list)

    @property
    def rate(self) -> FlavourRate | None:
        """The model of a decay time or of a coherent state among its models, if there is one."""
        return next((each for each in self.models if isinstance(each, FlavourRate)), None)

    @property
    def given(self) -> frozenset[str]:
        """The columns that it is conditional on. A sum may have densities for some of its own."""
        shapes = (*self.models, *self.efficiency)
        columns = frozenset().union(*(each.columns_in_values() for each in shapes))
        return columns - self.observables if isinstance(self.models[0], Mixture) else columns


def groups(part: Component, region: Region, efficiency: Sequence[Shape]) -> list[ModelGroup]:
    """Divide a component's models and these efficiencies into groups with one integral each.

    Two are in one group if they share an observable, or if a cut ties their observables together. A
    group that cannot be integrated is refused.
    """
    found = [ModelGroup(region.covered(model), [model]) for model in part.models]
    covered = {name for group in found for name in group.observables}
    for shape in efficiency:
        if extra := region.covered(shape) - covered:
            raise InputError(
                f"the efficiency '{shape.name}' depends on {listed(sorted(extra))}, and the model "
                "does not.",
                part.place,
            )
        found.append(ModelGroup(region.covered(shape), [], [shape]))
    ties = [region.reach([condition]) for condition in region.conditions]
    for tie in ties:
        if tie & covered and not tie <= covered:
            if tie <= set(region.signs):
                raise InputError(
                    f"a cut ties {listed(sorted(tie))} together, and this has no model for some.",
                    part.place,
                )
            raise InputError(
                f"a cut ties {listed(sorted(tie))} together, so they need one model or a list of "
                "shapes. Move this sum to the outside.",
                part.place,
            )
    merged: list[ModelGroup] = []
    for group in (*found, *(ModelGroup(tie) for tie in ties if tie & covered)):
        touching = [other for other in merged if other.observables & group.observables]
        merged = [other for other in merged if not other.observables & group.observables]
        both = [*touching, group]
        merged.append(
            ModelGroup(
                {name for each in both for name in each.observables},
                [model for each in both for model in each.models],
                [shape for each in both for shape in each.efficiency],
            )
        )
    for group in merged:
        _check(group, region, part)
    return sorted(merged, key=lambda group: part.models.index(group.models[0]))


def _check(group: ModelGroup, region: Region, part: Component) -> None:
    names, every = listed(sorted(group.observables)), [*group.models, *group.efficiency]
    for shape in (each for each in group.efficiency if isinstance(each, FlavourRate)):
        raise InputError(f"'{shape.name}' cannot be an efficiency.", part.place)
    if rate := group.rate:
        return check_group(rate, [each for each in every if each is not rate], region, part)
    most = len(region.decay_observables) if region.on_phase_space(group.observables) else 2
    if len(group.observables) > most and not rates_in(group.models[0]):
        raise InputError(
            f"the models and cuts tie {names} together, and at most two observables, or one "
            "Dalitz plot, can be integrated at once.",
            part.place,
        )
    if len(group.models) > 1 and any(isinstance(model, Mixture) for model in group.models):
        raise InputError(
            f"a sum cannot be multiplied by another model of the same observables ({names}). "
            "Put the product inside each component of the sum.",
            part.place,
        )


def check_layout(
    mixture: Mixture, region: Region, efficiency: Sequence[Shape] = (), outermost: bool = True
) -> None:
    """Refuse a mixture that cannot be normalised in the region, and check its inner sums too.

    Every component must have a model for each observable, and `accepted` needs a phase space.
    """
    wanted = region.covered(mixture) - set(region.signs)
    fired = frozenset(each.fired for each in taggers_in(mixture) if not each.always)
    for part in mixture.components:
        found = groups(part, region, [*efficiency, *part.efficiency])
        if missing := wanted - {name for group in found for name in group.observables}:
            raise InputError(
                f"this component has no model for {listed(sorted(missing))}, and another has. "
                "Give 'model' a list, with a model for each observable.",
                part.place,
            )
        if part.accepted and not region.on_phase_space(wanted):
            raise InputError(
                "'accepted' is for Dalitz plots and cascades.", (*part.place, "accepted")
            )
        _check_conditions(found, part, outermost, fired)
        for group in found:
            if isinstance(inner := group.models[0], Mixture):
                check_layout(inner, region, group.efficiency, outermost=False)


def _check_conditions(
    found: list[ModelGroup], part: Component, outermost: bool, fired: frozenset[str]
) -> None:
    """Refuse conditional shapes of a component that cannot be normalised or averaged.

    `fired` are the hidden columns of its sum's taggers, which never have a density.
    """
    given = fired.union(*(group.given for group in found))
    own = {name for group in found for name in group.observables}
    if circular := part.weight.given & own:
        raise InputError(
            f"a fraction cannot depend on the sum's own '{min(circular)}'.", part.place
        )
    for group in (each for each in found if each.given):
        if both := given & group.observables:
            raise InputError(
                f"a shape depends on '{min(both)}', so the density of '{min(both)}' must be a "
                "separate model, whose values depend on no column.",
                part.place,
            )
        if len(group.observables) > 1 and not (group.rate or isinstance(group.models[0], Mixture)):
            raise InputError(
                f"a shape that depends on '{min(group.given)}' is normalised in one observable, "
                f"but the models and cuts tie {listed(sorted(group.observables))} together.",
                part.place,
            )
    if not outermost and given & own and given - own:
        raise InputError(
            f"an inner sum must have a density for all of {listed(sorted(given))}, or for none.",
            part.place,
        )


def reference_component(mixture: Mixture) -> Component | None:
    """Return the component whose accepted sample, and efficiency if given, all others refer to.

    Return None if no component has an accepted sample. Two different samples are refused.
    """
    parts = [part for part in mixture.all_components() if part.accepted]
    for part in parts[1:]:
        if part.accepted != parts[0].accepted:
            raise InputError(
                f"'{part.accepted}' differs from '{parts[0].accepted}'. A sample gives no "
                "efficiency at a data event, so the components of one fit share one accepted "
                "sample. Use 'efficiency' where they differ.",
                (*part.place, "accepted"),
            )
    return next((part for part in parts if part.efficiency), parts[0]) if parts else None


def check_backgrounds(mixture: Mixture, region: Region, reference: Component) -> None:
    """Refuse a component beside an accepted sample that cannot be divided by the efficiency."""
    for part in mixture.components:
        for group in groups(part, region, part.efficiency) if not part.accepted else []:
            if isinstance(inner := group.models[0], Mixture):
                check_backgrounds(inner, region, reference)
            elif region.on_phase_space(group.observables) and not (
                is_single_template(group)
                or any(region.on_phase_space(region.covered(s)) for s in reference.efficiency)
            ):
                raise InputError(
                    f"beside 'accepted', this component must be divided by the efficiency at "
                    f"each event, which a sample does not give. Add 'efficiency' to "
                    f"'{reference.name}', use a histogram here, or, if this model is before "
                    f"acceptance, add 'accepted: {reference.accepted}' here.",
                    part.place,
                )


def is_single_template(group: ModelGroup) -> bool:
    """Tell whether the group is only one shape that is made from a sample, as a histogram is."""
    if len(group.models) != 1 or group.efficiency:
        return False
    model = group.models[0]
    return isinstance(model, Shape) and model.sample is not None
