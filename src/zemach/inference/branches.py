"""Chooses among solutions that no data can tell apart, and names the others."""

from zemach.core.arrays import Array
from zemach.core.errors import listed
from zemach.inference.likelihood import NegativeLogLikelihood
from zemach.inference.newton import MinimiserResult, newton
from zemach.parameters.equivalences import OtherSolution, is_preferred, linked, other_solution
from zemach.parameters.space import Equivalence, ParameterValues

#: Two solutions are equivalent if their NLL differs by less than this, times `likelihood.unit`.
_ROUNDING = 1e-5


def _equivalent(
    likelihood: NegativeLogLikelihood, equivalence: Equivalence, values: Array, nll: float
) -> OtherSolution | None:
    """Return the other solution, unless a fixed value, a limit or a constraint tells it apart."""
    if other := other_solution(equivalence, likelihood.parameter_set, values):
        change = likelihood(ParameterValues(other.values)).value - nll
        return other if abs(change) < _ROUNDING * likelihood.unit else None
    return None


def in_branch(
    likelihood: NegativeLogLikelihood, found: MinimiserResult, near: Array | None
) -> MinimiserResult:
    """Return the equivalent minimum in the branch of the values `near`, or else the usual one."""
    values = start = found.values
    for each in linked(likelihood.parameter_set.equivalences) if found.converged else ():
        if not is_preferred(each, values, near) and (
            other := _equivalent(likelihood, each, values, found.nll.value)
        ):
            values = other.values
    if values is start:
        return found
    return newton(likelihood, found.coordinates, found.coordinates.inward(values))


def other_branches(likelihood: NegativeLogLikelihood, found: MinimiserResult) -> list[str]:
    """Return a sentence for each equivalent solution. It tells no value, so blinding allows it."""
    free, sentences = likelihood.parameter_set.free, []
    for each in linked(likelihood.parameter_set.equivalences) if found.converged else ():
        if each.other and (other := _equivalent(likelihood, each, found.values, found.nll.value)):
            names = listed(free[index].name for index in other.changed)
            sentences.append(
                f"The data cannot tell this solution from one with {each.other}, which changes "
                f"{names}. The results are for {each.convention}."
            )
    return sentences
