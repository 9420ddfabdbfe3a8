"""Recognises a minimisation that has followed the likelihood down a slope with no bottom.

The point where it ends is no minimum, and its NLL cannot be compared with that of one.
"""

import numpy as np

from zemach.core.arrays import Array
from zemach.core.messages import Safe
from zemach.inference.likelihood import CategoryNLL, NegativeLogLikelihood
from zemach.inference.newton import MinimiserResult
from zemach.parameters.space import ParameterValues

#: A density below this share of its median over the events has been driven to zero.
_VANISHED = 1e-6
#: A sum has run away if its negative components together exceed this multiple of its total.
_RUNAWAY_CANCELLATION = 1.0


def explain_runaway(likelihood: NegativeLogLikelihood, minimisation: MinimiserResult) -> str | None:
    """Return the cause and the fix if the NLL falls without end in this minimisation, or None."""
    if minimisation.converged or not minimisation.nll.finite:
        return None
    with (
        np.errstate(all="ignore"),
        minimisation.coordinates.plain_point(minimisation.x).scratch() as point,
    ):
        if any(_vanished(term, point).any() for term in likelihood.categories):
            return Safe(
                "The NLL falls without end as the density goes to zero at an event or a bin of "
                "negative weight, so the fit has found no minimum. More 'starts' may find one "
                "nearby. Otherwise fit the events without weights, with a model of the background."
            )
        if name := likelihood.structure.cancelling(point, _RUNAWAY_CANCELLATION):
            return (
                f"The NLL falls without end as the component '{name}' goes negative, because too "
                "few events lie where it is large. The fit has found no minimum. Set 'min: 0' on "
                "its yield, keep fractions between 0 and 1, or leave it out if it is absent."
            )
    return None


@np.errstate(all="ignore")
def gain_of_other_events(
    likelihood: NegativeLogLikelihood, runaway: MinimiserResult, minimum: MinimiserResult
) -> float:
    """Return how much lower the NLL is at the runaway than at the minimum, without the entries of
    negative weight at which the density has vanished. If there are none, return zero."""
    there, here = (
        minimisation.coordinates.plain_point(minimisation.x) for minimisation in (runaway, minimum)
    )
    gain, found = minimum.nll.value - runaway.nll.value, False
    for term in likelihood.categories:
        if (vanished := _vanished(term, there)).any():
            ratios = term.values(there)[vanished] / term.values(here)[vanished]
            gain, found = gain - term.weights[vanished] @ np.log(ratios), True
    return float(gain) if found else 0.0


def _vanished(term: CategoryNLL, point: ParameterValues) -> Array:
    """Mark the entries of negative weight at which the density has vanished."""
    if not (negative := term.weights < 0).any():
        return negative
    values = term.values(point)
    return negative & (values < _VANISHED * np.median(values))
