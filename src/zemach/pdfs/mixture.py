"""Sums of components, each a product of models with its acceptance."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from zemach.core.errors import Place
from zemach.expressions.parsing import Node, name
from zemach.parameters.space import Quantity
from zemach.parameters.values import Value
from zemach.pdfs.base import BoundModel, Shape
from zemach.pdfs.coherence import Coherence, FlavourTag
from zemach.phasespace.region import Region


@dataclass(eq=False)
class Component:
    """One component of a mixture: a product of bound models, with its acceptance and its weight."""

    name: str
    place: Place
    models: list[BoundModel]
    efficiency: list[Shape] = field(default_factory=list)
    accepted: str | None = None
    #: The component's yield or fraction.
    weight: Quantity = field(default_factory=lambda: Quantity.fixed(1.0))
    coherence: Coherence = field(default_factory=FlavourTag)
    #: The yield or the fraction as the file gives it. The one that takes the rest has none.
    written: Value | None = None

    def columns_in_values(self) -> frozenset[str]:
        """Return the columns that any value in its models depends on."""
        return frozenset().union(*(m.columns_in_values() for m in (*self.models, *self.efficiency)))


@dataclass(eq=False)
class Mixture(BoundModel):
    """A sum of bound components. It is `extended` if their weights are yields, not fractions."""

    name: str
    place: Place
    components: list[Component]
    extended: bool = False
    #: FIT or FIT.CATEGORY, if it is fixed at that result.
    fitted: str = ""
    #: The index of the free parameter that its fractions have been multiplied by, if any.
    total: int | None = None
    #: What its fractions or yields refer to, if that is not just the region where it is used.
    ranges: ReferenceRanges | None = None
    #: If it is fixed at a fit's result: how that fit used it.
    in_fit: list[SumUse] = field(default_factory=list)
    #: Whether its weights interpolate between templates. It may then dip below zero in their tails.
    interpolated: bool = False

    def all_components(self) -> list[Component]:
        """Return its components, followed by those of the mixtures that they have as models."""
        inner = [m for part in self.components for m in part.models if isinstance(m, Mixture)]
        return [*self.components, *(part for mixture in inner for part in mixture.all_components())]

    @property
    def per_event(self) -> bool:
        """Whether its own fractions depend on columns."""
        return any(part.weight.given for part in self.components)

    def outermost(self) -> Mixture:
        """Return it as the whole model of a fit or a sample, whose fractions are single numbers."""
        if not self.per_event:
            return self
        return Mixture("", self.place, [Component(self.name or "model", self.place, [self])])

    def columns_in_values(self) -> frozenset[str]:
        return frozenset().union(*(p.weight.given | p.columns_in_values() for p in self.components))

    def shapes(self) -> list[Shape]:
        bound = [m for part in self.components for m in (*part.models, *part.efficiency)]
        return [shape for model in bound for shape in model.shapes()]


@dataclass(frozen=True)
class ReferenceRanges:
    """Conditions that take the place of a region's own, in some of its columns."""

    columns: tuple[str, ...]
    conditions: tuple[Node, ...]

    def applied_to(self, region: Region) -> Region:
        """Return the region with these conditions in the place of its own in those columns."""
        names = region.reach([name(column) for column in self.columns])
        kept = [c for c in region.conditions if not region.reach([c]) <= names]
        own = [c.substituted(dict(region.derived)) for c in self.conditions]
        return replace(region, conditions=(*kept, *own))


class SumUse(NamedTuple):
    """A sum at one place in a model, and the region that its fractions refer to there."""

    mixture: Mixture
    region: Region
    #: The efficiencies around it. Its fractions are shares of the events that pass those.
    efficiency: frozenset[str] = frozenset()

    @property
    def observables(self) -> set[str]:
        """The names of the observables that the sum is a function of."""
        return self.region.covered(self.mixture)
