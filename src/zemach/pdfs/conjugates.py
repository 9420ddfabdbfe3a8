"""A decay and its conjugate, normalised together, so that their total asymmetry counts.

A component's yield is shared between the tags in the proportion of Σ_a ρ_aa(tag) ⟨|A_a|²⟩, where ρ
is its `Coherence`, and the mean is taken under the efficiency.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from zemach.autodiff.expansion import Expansion, total
from zemach.core.errors import InputError, Place
from zemach.parameters.kinds import ResultKind
from zemach.parameters.space import Parameter, ParameterSet, ParameterValues, Quantity, Reported
from zemach.pdfs.coherence import Coherence
from zemach.pdfs.composite.base import Pdf
from zemach.pdfs.composite.product import ProductPdf
from zemach.pdfs.composite.sum import SumPdf
from zemach.pdfs.mixture import Mixture
from zemach.pdfs.normalised import NormalisedPdf
from zemach.pdfs.results import ComputesResults

#: The signs of the tags and of the states: +1 for the decay as written, −1 for its conjugate.
SIGNS = (1, -1)
_START = 1000.0  # The fit scales this to the number of events before it begins.


def free_total(parameter_set: ParameterSet, name: str, place: Place) -> Quantity:
    """Add a free parameter for the number of events of both charges, and return it."""
    count = parameter_set.add(
        Parameter(name, place, None, _START, physical_limit=0.0, roles={"shape"})
    )
    parameter_set.reported[name] = Reported(count, ResultKind.YIELD)
    return count


def with_total(mixture: Mixture, count: Quantity) -> Mixture:
    """Return the mixture with its fractions turned into yields of this total.

    That changes no other result, and the share of each charge is then part of an ordinary extended
    likelihood.
    """
    parts = [
        replace(p, weight=Quantity(partial(_times, count, p.weight), count.free | p.weight.free))
        for p in mixture.components
    ]
    return replace(mixture, components=parts, extended=True, total=count.index)


def _times(a: Quantity, b: Quantity, point: ParameterValues) -> object:
    return point[a] * point[b]


def normalised_together(own: SumPdf, conjugate: SumPdf) -> list[SumPdf]:
    """Return the densities of the two tags, in which each component has its share of the yield."""
    regions = [
        [repr(pdf.domain.conditions) for pdf in each.children[0].normalised_pdfs()]
        for each in (own, conjugate)
    ]
    if regions[0] != regions[1]:
        raise InputError(
            "both charges must have the same ranges and vetoes.", conjugate.mixture.place
        )
    densities = dict(zip(SIGNS, (own, conjugate), strict=True))
    shares: dict[int, list[Callable[[ParameterValues], Expansion]]] = {tag: [] for tag in SIGNS}
    for index in range(len(own.children)):
        parts = {sign: each.mixture.components[index] for sign, each in densities.items()}
        means = {a: _mean_rate(densities[a].children[index], parts[a].place) for a in SIGNS}
        rates = {tag: Quantity(partial(_rate, parts[tag].coherence, tag, means)) for tag in SIGNS}
        for tag in SIGNS:
            shares[tag].append(partial(_share, rates[tag], rates[-tag]))
    return [
        SumPdf(each.children, each.mixture, each.extended, each.change, shares[tag])
        for tag, each in densities.items()
    ]


def _share(own: Quantity, other: Quantity, point: ParameterValues) -> Expansion:
    return point[own] * (point[own] + point[other]).reciprocal()


def _rate(
    coherence: Coherence, tag: int, means: dict[int, Quantity], point: ParameterValues
) -> Expansion:
    """Return Σ_a ρ_aa(tag) ⟨|A_a|²⟩."""
    diagonal = coherence.diagonal(tag, point)
    return total([Expansion.of(rho, point.size) * point[means[a]] for a, rho in diagonal.items()])


def _mean_rate(tree: Pdf, place: Place) -> Quantity:
    """Return the mean of |A|² under the efficiency, whose scale then does not matter."""
    direct = tree.children if isinstance(tree, ProductPdf) else [tree]
    ratios: list[tuple[NormalisedPdf, NormalisedPdf]] = []
    for pdf in tree.normalised_pdfs():
        for factor in pdf.factors:
            if not isinstance(factor.inner, ComputesResults):
                continue
            if pdf in direct:
                pdf.efficiencies.append(pdf.without(factor))
                ratios.append((pdf, pdf.efficiencies[-1]))
            elif factor.inner.model.violates_cp:
                raise InputError("a model that violates CP cannot be inside an inner sum.", place)

    def mean(point: ParameterValues) -> Expansion:
        found = Expansion.of(1.0, point.size)
        for whole, efficiency in ratios:
            found = found * whole.scale(point).reciprocal() * efficiency.scale(point)
        return found

    return Quantity(mean)
