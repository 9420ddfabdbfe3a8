"""A decay and its conjugate, normalised together, so that their total asymmetry counts."""

from collections.abc import Callable
from functools import partial

from zemach.amplitudes.coherent_sum import CoherentSum
from zemach.autodiff.expansion import Expansion
from zemach.core.errors import InputError, Place
from zemach.parameters.space import Parameter, ParameterSet, ParameterValues, Quantity
from zemach.pdfs.composite import ProductPdf, SumPdf, Tree
from zemach.pdfs.mixture import Component, Mixture
from zemach.pdfs.normalised import NormalisedPdf


def join_totals(own: Mixture, other: Mixture, space: ParameterSet, name: str, place: Place) -> None:
    """Fractions become yields, of a free total. That changes no other result, and the share of each
    charge is then part of an ordinary extended likelihood."""
    if own.extended:
        return
    total = space.add(Parameter(name, place, None, 1000.0, floor=0.0, roles={"shape"}))
    space.reported[name] = total
    for mix in (own, other):
        mix.extended, mix.total = True, total.index
        for part in mix.parts:
            part.weight = Quantity(
                partial(_times, total, part.weight), total.free | part.weight.free
            )


def _times(a: Quantity, b: Quantity, point: ParameterValues) -> object:
    return point[a] * point[b]


def join_charges(own: SumPdf, other: SumPdf) -> None:
    if [repr(leaf.domain.conditions) for leaf in own.children[0].leaves()] != [
        repr(leaf.domain.conditions) for leaf in other.children[0].leaves()
    ]:
        raise InputError("both charges must have the same ranges and vetoes.", other.mix.place)
    rates = [
        [_rate(*each, sign) for each in zip(blend.children, blend.mix.parts, strict=True)]
        for blend, sign in ((own, -1), (other, 1))
    ]
    for blend, mine, theirs in ((own, rates[0], rates[1]), (other, rates[1], rates[0])):
        blend.charge_shares = [partial(_share, *pair) for pair in zip(mine, theirs, strict=True)]


def _share(own: Quantity, other: Quantity, point: ParameterValues) -> Expansion:
    return point[own] * (point[own] + point[other]).reciprocal()


def _rate(tree: Tree, part: Component, sign: int) -> Quantity:
    """The mean of |A|² under the efficiency, so that an efficiency's scale does not matter."""
    direct = tree.children if isinstance(tree, ProductPdf) else [tree]
    means: list[Callable[[ParameterValues], Expansion]] = []
    for leaf in tree.leaves():
        for factor in (each for each in leaf.factors if isinstance(each.inner, CoherentSum)):
            if leaf in direct:
                means.append(partial(_mean, leaf, leaf.without(factor)))
            elif isinstance(factor.inner, CoherentSum) and factor.inner.amplitude.violating:
                raise InputError(
                    "a model that violates CP cannot be inside an inner sum.", part.place
                )

    def rate(point: ParameterValues) -> Expansion:
        found = Expansion.of(1.0, point.size)
        for asymmetry in part.asymmetries:
            found = found * Expansion.of(1 + sign * point[asymmetry], point.size)
        for mean in means:
            found = found * mean(point)
        return found

    return Quantity(rate)


def _mean(leaf: NormalisedPdf, rest: NormalisedPdf, point: ParameterValues) -> Expansion:
    return leaf.scale(point).reciprocal() * rest.scale(point)
