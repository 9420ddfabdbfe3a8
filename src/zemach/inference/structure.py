"""What the fitter is told about a model beyond its density."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from zemach.autodiff.jets import value_of
from zemach.parameters.space import ParameterValues, Quantity

#: The model ends where the negative components of a sum are this many times its total. A
#: likelihood that falls without end therefore stops at numbers of an ordinary size.
MOST_CANCELLATION = 1e3


@dataclass(frozen=True)
class Structure:
    """The sums and amplitudes of a model, for recognising runaways and equivalent minima."""

    #: For each sum with a free yield or fraction, the yields or fractions by component.
    sums: Sequence[Mapping[str, Quantity]] = ()
    #: For each amplitude, its complex coefficients. A phase common to all of them has no effect.
    amplitudes: Sequence[Sequence[Quantity]] = ()
    #: The free parameters that enter the model through those coefficients alone.
    in_coefficients: frozenset[int] = frozenset()
    #: Whether the exact Hessian takes so long that the first steps should use an estimate of it.
    costly_hessian: bool = False

    def cancelling(self, point: ParameterValues, ratio: float) -> str | None:
        """Name the most negative component of a sum in which the negative ones together exceed
        `ratio` times the total. Return None if there is no such sum."""
        for components in self.sums:
            weights = {name: value_of(point[weight]) for name, weight in components.items()}
            negative = -sum(weight for weight in weights.values() if weight < 0)
            if negative > 0 and negative > ratio * sum(weights.values()):
                return min(weights, key=weights.__getitem__)
        return None
