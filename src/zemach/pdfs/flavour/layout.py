"""Checks of how a mixture uses decay times, tags and coherent states. They need no events."""

from collections.abc import Sequence

from zemach.core.errors import InputError, Place, listed
from zemach.pdfs.base import BoundModel, Shape
from zemach.pdfs.flavour.rate import FlavourRate, rates_in
from zemach.pdfs.mixture import Component, Mixture
from zemach.phasespace.region import Region


def check_uses(mixture: Mixture, region: Region) -> None:
    """Refuse other shapes and values that use a rate, or its observables, as they cannot."""
    rates = rates_in(mixture)
    coupled = {name for rate in rates for name in region.covered(rate)}
    for name in sorted(coupled & mixture.columns_in_values()):
        raise InputError(
            f"a value depends on '{name}', which a model of a decay time or of a coherent state "
            "describes. Use categories with cuts on it.",
            mixture.place,
        )
    for shape in (each for each in mixture.shapes() if each not in rates):
        for inner in (rate for model in shape.wrapped() for rate in rates_in(model)):
            raise InputError(f"'{inner.name}' can only be the model of a component.", shape.place)
        for name in sorted(region.covered(shape).intersection(region.signs)):
            raise InputError(
                f"'{name}' is a flavour or a charge, so this cannot be a function of it. A "
                "component with an asymmetry needs a 'decay_time' with tags, or a 'superposition'.",
                shape.place,
            )
        for rate in (each for each in rates if each.second):
            assert rate.second is not None
            for name in sorted(region.covered(shape).intersection(rate.second.of)):
                raise InputError(
                    f"'{name}' belongs to the plot of the tag in '{rate.name}'. Give an efficiency "
                    "there under 'tag', and subtract a background with weights.",
                    shape.place,
                )


def parts_of(rate: FlavourRate, region: Region) -> list[set[str]]:
    """Return the sets of a rate's observables that are integrated apart from each other."""
    plot = set(region.decay_observables) if rate.phase_space else set()
    return [plot, set(rate.signs), region.covered(rate) - plot - set(rate.signs)]


def check_group(
    rate: FlavourRate, others: Sequence[BoundModel], region: Region, part: Component
) -> None:
    """Refuse the models, efficiencies and cuts that a rate cannot be integrated with."""
    parts, whole = parts_of(rate, region), region.covered(rate)
    for other in others:
        if not isinstance(other, Shape) or rates_in(other) or other.phase_space:
            raise InputError(
                f"'{rate.name}' cannot be multiplied by '{other.name}', as they share observables.",
                part.place,
            )
        if other.columns_in_values():
            cause = f"'{other.name}' multiplies '{rate.name}', so it cannot depend on a column."
            raise InputError(f"{cause} Use categories.", part.place)
    uses = [(f"'{other.name}'", region.covered(other)) for other in others]
    for subject, names in [*uses, *(("a cut", region.reach([c])) for c in region.conditions)]:
        if names & whole and not any(names <= each for each in parts):
            raise InputError(
                f"{subject} ties {listed(sorted(names))} together. With '{rate.name}', each cut "
                "and each efficiency must be on the decay time, the plot or the tags alone.",
                part.place,
            )
    if rate.second and part.accepted:
        cause = "a sample gives the efficiency of one plot, and here are two. Use 'efficiency'."
        raise InputError(cause, (*part.place, "accepted"))


def refuse_both_charges(mixture: Mixture, place: Place) -> None:
    """Refuse a rate that has both flavours in itself, where the charges are kept apart."""
    for rate in rates_in(mixture):
        if rate.signs or rate.amplitudes:
            raise InputError(
                f"'{rate.name}' describes both flavours itself, so it does not go with "
                "'conjugate' or 'both_charges'. Give it all events, with the daughters by their "
                "real charge.",
                place,
            )
