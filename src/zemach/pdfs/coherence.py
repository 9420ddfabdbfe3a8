"""How the flavour states of a component make up the events with a given tag.

The rate at a point x of the phase space, for a tag y, is

    I(x, y) = Σ_ab ρ_ab(y) A_a*(x) A_b(x),

where a and b run over the decay as written (+1) and its conjugate (−1), and ρ is Hermitian. A tag
that tells the flavour at the decay makes ρ diagonal, which is a `Coherence`. Mixing and coherent
states have entries off the diagonal too, and need an `AmplitudePair`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from zemach.autodiff.expansion import Expansion
from zemach.autodiff.perevent import PerEvent
from zemach.core.arrays import Array, Columns, Numeric
from zemach.parameters.space import ParameterValues, Quantity
from zemach.pdfs.factors.base import Factor
from zemach.phasespace.quadrature import Rule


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


class AmplitudePair(ABC):
    """The amplitudes A and Ā of a meson and of its antiparticle, at the same point of one plot.

    Their *bilinears* are |A|², |Ā|², Re(A* Ā) and Im(A* Ā). A *form* has a real factor for each.
    """

    #: The indices of the free parameters that change either.
    free: frozenset[int]
    #: The rate |A|², which has the model's own results.
    particle: Factor
    #: A factor with the terms of both, which shows an integration rule all their structure.
    terms: Factor

    @abstractmethod
    def bilinears(self, columns: Columns, point: ParameterValues) -> list[Numeric]:
        """Return the bilinears at these events, straight from the formulas."""

    @abstractmethod
    def parts(self, columns: Columns, point: ParameterValues) -> dict[str, list[Array]]:
        """Return the bilinears of each term or group by itself, without derivatives."""

    @abstractmethod
    def prepare(self, columns: Columns) -> Any:
        """Do the work on these events that no parameter changes, and return it for `rate`.

        If no parameter changes the amplitudes, that is their bilinears.
        """

    @abstractmethod
    def rate(self, form: list[Numeric], prepared: Any, point: ParameterValues) -> PerEvent:
        """Return the sum of the bilinears times a form, which may differ between the events."""

    @abstractmethod
    def integrals(self, rule: Rule) -> Callable[[ParameterValues], list[Expansion]]:
        """Return the weighted sums of the bilinears over the rule, which is reduced once."""
