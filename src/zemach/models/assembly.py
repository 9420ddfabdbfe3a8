"""From a bound mixture and a region to a density that can be evaluated."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from zemach.core.errors import at
from zemach.core.parameters import Point
from zemach.models.base import Factor, Shape, Site, Sources
from zemach.models.densities import Blend, Product, Tree
from zemach.models.domains import Domain, Line
from zemach.models.layout import Group, Region, groups, has_like, reference_part
from zemach.models.leaves import Inverse, Leaf
from zemach.models.mixture import Mix, Part
from zemach.models.quadrature import Rule
from zemach.models.sheets import PlotSheet, Rectangle
from zemach.physics.plot import INVARIANTS


def domain_of(region: Region, observables: set[str]) -> Domain:
    names = tuple(name for name in region.observables if name in observables)
    if region.plot and names == INVARIANTS:
        return PlotSheet.whole(region.plot).narrowed(region.conditions)
    return (Line if len(names) == 1 else Rectangle)(names, ()).narrowed(region.conditions)


def assemble(
    mix: Mix,
    region: Region,
    sources: Sources,
    anchors: Sequence[Point],
    observed: bool = False,
    fixed: dict[object, Factor] | None = None,
) -> Blend:
    """`observed` is for generating: there a background needs no division by the efficiency.
    `fixed` collects the factors without free parameters, for a fit's other categories."""
    reference = reference_part(mix)
    accepted = None
    if reference is not None and reference.accepted is not None:
        domain = domain_of(region, set(INVARIANTS))
        accepted = sources.points(reference.accepted, domain, (*reference.place, "accepted"))
    assembler = _Assembler(
        region, sources, anchors, reference, accepted, observed, {} if fixed is None else fixed
    )
    return Blend(assembler.blend(mix, [], False).children, mix, mix.extended)


@dataclass
class _Assembler:
    region: Region
    sources: Sources
    anchors: Sequence[Point]
    reference: Part | None
    accepted: Rule | None
    observed: bool
    fixed: dict[object, Factor]
    domains: dict[frozenset[str], Domain] = field(default_factory=dict)
    trees: dict[object, Tree] = field(default_factory=dict)

    def blend(self, mix: Mix, efficiency: list[Shape], sampled: bool) -> Blend:
        children: list[Tree] = []
        for part in mix.parts:
            found = groups(part, self.region, [*efficiency, *part.efficiency])
            trees = [self.tree(group, part, sampled or bool(part.accepted)) for group in found]
            children.append(trees[0] if len(trees) == 1 else Product(trees))
        return Blend(children, mix)

    def tree(self, group: Group, part: Part, sampled: bool) -> Tree:
        key = (tuple(group.models), tuple(group.efficiency), sampled)
        if key not in self.trees:
            self.trees[key] = self._tree(group, part, sampled)
        return self.trees[key]

    def _tree(self, group: Group, part: Part, sampled: bool) -> Tree:
        if isinstance(inner := group.models[0], Mix):
            return self.blend(inner, group.efficiency, sampled)
        key = frozenset(group.observables)
        domain = self.domains.setdefault(key, domain_of(self.region, group.observables))
        site = Site(domain, self.anchors, self.sources, self.region.derived)
        models = [model for model in group.models if isinstance(model, Shape)]
        on_sample = self.accepted is not None and isinstance(domain, PlotSheet)
        if not on_sample or (self.observed and not sampled):
            factors = self.placed([*models, *group.efficiency], site, part)
            return Leaf(factors, domain, self.anchors, part.place)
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
        return Leaf(factors, domain, self.anchors, part.place, self.accepted)

    def placed(self, shapes: Sequence[Shape], site: Site, part: Part) -> list[Factor]:
        factors = []
        for shape in shapes:
            key = (shape.reference, site.domain, *self.region.derived.items(), id(site.accepted))
            with at(*part.place):
                factors.append(self.fixed.get(key) or shape.placed(site))
            if not factors[-1].free:
                self.fixed[key] = factors[-1]
        return factors
