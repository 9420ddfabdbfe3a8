"""Checks of a fit's region, windows and bins that need no events."""

from collections.abc import Mapping
from functools import lru_cache

from zemach.core.arrays import length
from zemach.core.errors import InputError, Place, listed
from zemach.core.messages import serious
from zemach.expressions.parsing import Node
from zemach.fits.categories.category import GoodnessRequest
from zemach.fits.spec import FitSpec
from zemach.pdfs.assembly import domain_of
from zemach.pdfs.flavour.rate import rates_in
from zemach.pdfs.mixture import Mixture
from zemach.pdfs.reference import waits_for_results
from zemach.phasespace.base import Domain, satisfied
from zemach.phasespace.interval import Interval
from zemach.phasespace.region import Region
from zemach.samples.columns import SampleDefinition


def check_window(label: str, window: list[Node], region: Region) -> list[str]:
    """Refuse a window that reaches beyond the region or lies in a gap of it.

    Return a warning if the window spans a gap, because its yields count only what is in the region.
    """
    if waits_for_results([*window, *region.conditions]):
        return []
    warnings = []
    for condition in (each for each in window if len(each.names) == 1):
        (column,) = condition.names
        line = Interval((column,), ()).narrowed(region.conditions)
        wanted, seen = Interval((column,), (condition,)), line.narrowed([condition])
        (low, high), (start, stop) = wanted.span, line.span
        slack = 1e-9 * (high - low)
        covered = ", ".join(f"[{a:g}, {b:g}]" for a, b in line.intervals)
        remedy = (
            "To count the events that the model expects where none are fitted, let 'ranges' and "
            "the cuts cover that stretch, and leave its events out with 'exclude'."
        )
        if low < start - slack or high > stop + slack or _length(seen) <= slack:
            raise InputError(
                f"a window must lie inside the fit's ranges and cuts, which leave {covered}. "
                + remedy
            )
        if _length(seen) < _length(wanted) - slack:
            warnings.append(
                f"The window '{label}' spans a gap in '{column}', where the ranges and cuts leave "
                f"{covered}. Its yields and fractions leave the gap out. {remedy} If the gap is "
                "meant to be left out, give the window as a list of ranges without it."
            )
    return warnings


def _length(line: Interval) -> float:
    return sum(high - low for low, high in line.intervals)


def check_binned(columns: list[str], region: Region, place: Place) -> None:
    """Refuse a binned fit unless it bins all its observables: one or two, and no phase space."""
    if region.phase_space is not None or len(region.observables) > 2:
        title = region.phase_space.title if region.phase_space else "Dalitz plot"
        raise InputError(f"a binned fit has one observable or two, and no {title}.", place)
    if set(columns) != set(region.observables):
        raise InputError(
            f"give bins for the fit's observables: {listed(region.observables)}.", place
        )


def check_conditional(
    mixture: Mixture, region: Region, spec: FitSpec, binned: bool, place: Place
) -> None:
    """Refuse the keys of a fit that do not go with shapes that depend on columns."""
    if not (columns := mixture.columns_in_values()):
        return
    for key in ("bins", "goodness", "exclude", "mixed_sample"):
        needs_density = key in ("exclude", "mixed_sample")
        if (binned if key == "bins" else getattr(spec, key)) and (
            region.from_data or not needs_density
        ):
            names = listed(region.from_data if needs_density else sorted(columns))
            remedy = ", unless each component has a density for that" * needs_density
            cause = f"'{key}' cannot be used while shapes depend on {names}{remedy}."
            raise InputError(cause, (*place, key))


def check_flavour_rates(
    mixture: Mixture,
    region: Region,
    spec: FitSpec,
    binned: bool,
    tests: Mapping[str, GoodnessRequest],
    place: Place,
) -> None:
    """Refuse the keys of a fit that do not go with a decay time or a coherent state."""
    boxes = region.reach([node for box in spec.exclude for c in box if (node := region.meaning(c))])
    for rate in rates_in(mixture):
        if binned:
            raise InputError(f"a fit of '{rate.name}' is unbinned.", (*place, "bins"))
        for name in sorted(boxes.intersection(region.signs)):
            cause = f"'{name}' is a flavour, so no box can leave it out. Use a cut."
            raise InputError(cause, (*place, "exclude"))
        coupled = region.covered(rate).difference(region.decay_observables)
        for label, test in tests.items():
            if names := coupled & (region.reach(test.nodes) | boxes):
                raise InputError(
                    f"with '{rate.name}', neither this test nor 'exclude' beside it can use "
                    f"{listed(sorted(names))}. The report gives the χ² of each projection.",
                    (*place, "goodness", label),
                )


def circular_weights(definition: SampleDefinition, region: Region) -> list[str]:
    """Return a warning if the sample's sWeights were made from an observable of this fit."""
    if both := [name for name in region.observables if name in definition.discriminating]:
        return [
            serious(
                f"The sWeights of '{definition.name}' were made from {listed(both)}. They hold "
                "only in variables that are independent of those."
            )
        ]
    return []


def asymmetry(region: Region) -> list[str]:
    """Return a warning if the region changes when identical daughters are exchanged.

    Identical daughters have no order, so a veto on only one of their pairs is incomplete.
    """
    if (
        region.phase_space is None
        or len(region.phase_space.renamings) == 1
        or not region.phase_space.known
    ):
        return []
    domain = domain_of(region, set(region.decay_observables))
    if not domain.conditions or waits_for_results(domain.conditions) or _is_symmetric(domain):
        return []
    return [
        "The region changes when identical daughters are exchanged. That is right only if their "
        "order in the data is random, or is itself one of the cuts. If they are ordered in some "
        "other way, apply each veto to both pairs."
    ]


@lru_cache(maxsize=64)
def _is_symmetric(domain: Domain) -> bool:
    """Tell whether a domain of a phase space is the same after each exchange of daughters."""
    assert domain.phase_space is not None
    points = domain.flat_grid().rule(2).columns
    return not length(points) or all(
        satisfied(domain.conditions, {old: points[new] for old, new in renaming.items()}).all()
        for renaming in domain.phase_space.renamings[1:]
    )
