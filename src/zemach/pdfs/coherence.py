"""How the flavour states of a component make up the events with a given tag.

The rate at a point x of the phase space, for a tag y, is

    I(x, y) = Σ_ab ρ_ab(y) A_a*(x) A_b(x),

where a and b run over the decay as written (+1) and its conjugate (−1), and ρ is Hermitian. A tag
that tells the flavour at the decay makes ρ diagonal, and that is the case which is built. Mixing
and coherent pairs would add the entries off the diagonal.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from zemach.core.arrays import Numeric
from zemach.parameters.space import ParameterValues, Quantity


class Coherence(ABC):
    """The matrix ρ of one component."""

    @property
    @abstractmethod
    def quantities(self) -> tuple[Quantity, ...]:
        """The values that ρ depends on."""

    @abstractmethod
    def diagonal(self, tag: int, point: ParameterValues) -> dict[int, Numeric]:
        """Return ρ_aa for the events with this tag, by the state a. Zeros are left out."""


@dataclass(frozen=True)
class FlavourTag(Coherence):
    """A tag that is always right, as the charge of a B⁺ is: ρ_aa(y) = δ_ay Π (1 − y A)."""

    #: The asymmetries A of production and detection.
    asymmetries: tuple[Quantity, ...] = ()

    @property
    def quantities(self) -> tuple[Quantity, ...]:
        return self.asymmetries

    def diagonal(self, tag: int, point: ParameterValues) -> dict[int, Numeric]:
        weight: Numeric = 1.0
        for asymmetry in self.asymmetries:
            weight = weight * (1 - tag * point[asymmetry])
        return {tag: weight}
