"""From a bound mixture and a region to a density that can be evaluated."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from zemach.core.errors import InputError, at
from zemach.core.messages import Safe
from zemach.expressions.parsing import Node
from zemach.parameters.space import ParameterValues
from zemach.pdfs.base import Factor, Placement, SampleAccess, Shape
from zemach.pdfs.composite import ProductPdf, RegionChange, SumPdf, Tree
from zemach.pdfs.factorisation import Group, groups, has_like, reference_part
from zemach.pdfs.factors import Inverse
from zemach.pdfs.mixture import Component, Mixture
from zemach.pdfs.normalised import NormalisedPdf
from zemach.pdfs.reference import agree, conditions_on, reference_region, spanning
from zemach.phasespace.base import Domain
from zemach.phasespace.interval import Interval
from zemach.phasespace.plane import Rectangle
from zemach.phasespace.quadrature import Rule
from zemach.phasespace.region import Region


def domain_of(region: Region, observables: set[str]) -> Domain:
    names = tuple(name for name in region.observables if name in observables)
    if region.phase_space and names == region.decay_observables:
        return region.phase_space.domain().narrowed(region.conditions)
    return (Interval if len(names) == 1 else Rectangle)(names, ()).narrowed(region.conditions)


def assemble(
    mix: Mixture,
    region: Region,
    sources: SampleAccess,
    anchors: Sequence[ParameterValues],
    observed: bool = False,
    fixed: dict[object, Factor] | None = None,
    reference: tuple[Node, ...] | None = None,
    margins: Mapping[str, float] | None = None,
) -> SumPdf:
    """`observed` is for generating: there a background needs no division by the efficiency.
    `fixed` collects the factors without free parameters, for a fit's other categories.
    `reference` and `margins` are as in a `Placement`, for a mixture inside a shape."""
    fixed = {} if fixed is None else fixed
    assembler = _Assembler(
        region, sources, anchors, reference_part(mix), observed, fixed, margins or {}
    )
    outer = region if reference is None else replace(region, conditions=reference)
    inner = assembler.blend(mix, [], False, outer)
    return SumPdf(inner.children, mix, mix.extended, inner.change)


@dataclass
class _Assembler:
    region: Region
    sources: SampleAccess
    anchors: Sequence[ParameterValues]
    reference: Component | None
    observed: bool
    fixed: dict[object, Factor]
    margins: Mapping[str, float]
    accepted: Rule | None = field(default=None, init=False)
    domains: dict[frozenset[str], Domain] = field(default_factory=dict, init=False)
    trees: dict[object, Tree] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        if self.reference is not None and self.reference.accepted is not None:
            domain = domain_of(self.region, set(self.region.decay_observables))
            place = (*self.reference.place, "accepted")
            self.accepted = self.sources.points(self.reference.accepted, domain, place)

    def blend(self, mix: Mixture, efficiency: list[Shape], sampled: bool, outer: Region) -> SumPdf:
        """The fractions refer to `outer`, unless the sum has ranges of its own."""
        meant, names = reference_region(mix, outer), self.region.covered(mix)
        children = self.components(mix, efficiency, sampled, meant)
        if (len(children) == 1 and not mix.extended) or agree(meant, self.region, names):
            return SumPdf(children, mix)
        try:
            # One function must give both integrals: the scale of a shape depends on its region.
            both = replace(self, region=spanning(self.region, meant, names), margins={})
            change = RegionChange(
                both.components(mix, efficiency, sampled, meant),
                conditions_on(meant, names),
                conditions_on(self.region, names),
            )
        except InputError as error:
            fault = "cannot be integrated in the region that its fractions refer to"
            if not mix.fitted:
                cause = f"the sum {fault}: {error.cause}"
                raise InputError(cause, (*mix.place, "ranges")) from None
            title = f"'{mix.fitted}.{mix.name}'"
            warning = Safe(
                f"The sum {title} {fault}. They are used as they are, so it does not keep its "
                "shape. Use the same ranges and cuts in both places."
            )
            # The cause may count events, so a blind analysis must be able to withhold it alone.
            reason = f"Why {title} cannot be integrated: {error.cause}"
            self.sources.warnings.extend([warning, reason])
            return SumPdf(children, mix)
        for child, twin in zip(children, change.components, strict=True):
            child.leaves()[0].elsewhere += [leaf for leaf in twin.leaves() if leaf.free]
        return SumPdf(children, mix, change=change)

    def components(
        self, mix: Mixture, efficiency: list[Shape], sampled: bool, meant: Region
    ) -> list[Tree]:
        children: list[Tree] = []
        for part in mix.parts:
            found = groups(part, self.region, [*efficiency, *part.efficiency])
            trees = [self.tree(g, part, sampled or bool(part.accepted), meant) for g in found]
            children.append(trees[0] if len(trees) == 1 else ProductPdf(trees))
        return children

    def tree(self, group: Group, part: Component, sampled: bool, meant: Region) -> Tree:
        shapes = (*group.models, *group.efficiency)
        if not any(isinstance(each, Shape) and each.wrapped() for each in shapes):
            meant = meant if isinstance(group.models[0], Mixture) else self.region
        key = (tuple(group.models), tuple(group.efficiency), sampled, meant.conditions)
        if key not in self.trees:
            self.trees[key] = self._tree(group, part, sampled, meant)
        return self.trees[key]

    def _tree(self, group: Group, part: Component, sampled: bool, meant: Region) -> Tree:
        if isinstance(inner := group.models[0], Mixture):
            return self.blend(inner, group.efficiency, sampled, meant)
        key = frozenset(group.observables)
        domain = self.domains.setdefault(key, domain_of(self.region, group.observables))
        site = Placement(
            domain, self.anchors, self.sources, self.region.derived, margins=self.margins
        )
        if meant is not self.region:
            site = replace(site, reference=meant.conditions)
        models = [model for model in group.models if isinstance(model, Shape)]
        on_sample = self.accepted is not None and domain.phase_space is not None
        if not on_sample or (self.observed and not sampled):
            factors = self.placed([*models, *group.efficiency], site, part)
            return NormalisedPdf(factors, domain, self.anchors, part.place)
        if sampled:
            factors = self.placed(models, site, part)
        elif has_like(group):
            factors = self.placed(models, replace(site, accepted=self.accepted), part)
        else:
            assert self.reference is not None
            divisors = [s for s in self.reference.efficiency if self.region.covered(s) <= key]
            factors = self.placed([*models, *group.efficiency], site, part)
            place = (*self.reference.place, "efficiency")
            factors += [
                Inverse(f, self.anchors[0], place) for f in self.placed(divisors, site, part)
            ]
        return NormalisedPdf(factors, domain, self.anchors, part.place, self.accepted)

    def placed(self, shapes: Sequence[Shape], site: Placement, part: Component) -> list[Factor]:
        factors = []
        for shape in shapes:
            where = (site.domain, site.reference, tuple(site.margins.items()))
            key = (shape.reference, *where, *self.region.derived.items(), id(site.accepted))
            with at(*part.place):
                factors.append(self.fixed.get(key) or shape.placed(site))
            if not factors[-1].free:
                self.fixed[key] = factors[-1]
        return factors
