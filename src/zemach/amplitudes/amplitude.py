"""A sum of terms, as a model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from zemach.amplitudes.coherent_sum import CoherentSum, fraction_names
from zemach.amplitudes.direct import Direct
from zemach.amplitudes.lineshapes.base import Term
from zemach.amplitudes.lineshapes.model_independent import Basis
from zemach.amplitudes.tables import LineshapeTable
from zemach.amplitudes.tabulated import Tabulated
from zemach.core.array_cache import ArrayCache
from zemach.core.errors import Place
from zemach.core.workers import Workers
from zemach.expressions.parsing import name as variable
from zemach.parameters.space import ParameterValues
from zemach.pdfs.base import Placement, Shape
from zemach.physics.dalitz import INVARIANTS, DalitzKinematics


@dataclass(eq=False)
class Amplitude(Shape):
    name: str
    place: Place
    plot: DalitzKinematics = field()  # without the default that other shapes have
    terms: list[Term]
    normalise: bool
    tabulate: bool
    #: FIT or FIT.CATEGORY, if it is fixed at that result. That fit has reported its fractions.
    borrowed: str
    #: Its model-independent waves, by their terms.
    waves: dict[str, Basis]
    #: All that decides the shapes of its terms, as text. The coefficients are left out.
    definition: str

    coordinates = tuple(variable(name) for name in INVARIANTS)

    def placed(self, site: Placement) -> CoherentSum:
        return self.isobars(site.anchors, site.sources.workers, site.sources.memory)

    def isobars(
        self, anchors: Sequence[ParameterValues], workers: Workers, memory: ArrayCache
    ) -> CoherentSum:
        if not self.tabulate:
            return Direct(self, anchors)
        tables = [LineshapeTable(term, anchors) for term in self.terms if term.free]
        if rough := [table.term.name for table in tables if not table.accurate]:
            return Direct(self, anchors, rough)
        return Tabulated(self, anchors, tables, workers, memory)

    def result_names(self) -> list[str]:
        return [f"{self.name}.{name}" for name in fraction_names(self.terms)]

    @property
    def violating(self) -> list[str]:
        """The waves and terms whose coefficients violate CP."""
        own = [(t.wave, t.name) for t in self.terms if t.coefficient.violating]
        return list(dict.fromkeys(label for labels in own for label in labels))

    def cp_names(self) -> list[str]:
        """Of the results of both charges together."""
        asymmetries = [f"{self.name}.{label}.a_cp" for label in self.violating]
        return [*self.result_names(), *asymmetries, f"{self.name}.a_cp"]
