"""Recognises a minimisation that has followed the likelihood down a slope with no bottom.

Such an end is no minimum and no rival to one, however low its NLL is.
"""

import numpy as np

from zemach.core.messages import Safe
from zemach.core.parameters import Point
from zemach.fit.likelihood import Likelihood
from zemach.fit.newton import Stop

#: A density below this share of its median over the events has been driven to zero.
_VANISHED = 1e-6


def explain_runaway(likelihood: Likelihood, stop: Stop) -> str | None:
    """Return the cause and the fix if the NLL falls without end at this stop, and else None."""
    if stop.converged or not stop.nll.finite:
        return None
    with np.errstate(all="ignore"), stop.coordinates.plain_point(stop.x).scratch() as point:
        if _vanishes_at_negative_weight(likelihood, point):
            return Safe(
                "The NLL falls without end as the density goes to zero at an event or a bin of "
                "negative weight, so the fit has found no minimum. More 'starts' may find one "
                "nearby. Otherwise fit the events without weights, with a model of the background."
            )
        if name := likelihood.structure.cancelling(point, 1.0):
            return (
                f"The NLL falls without end as the component '{name}' goes negative, because too "
                "few events lie where it is large. The fit has found no minimum. Set 'min: 0' on "
                "its yield, keep fractions between 0 and 1, or leave it out if it is absent."
            )
    return None


def _vanishes_at_negative_weight(likelihood: Likelihood, point: Point) -> bool:
    for term in likelihood.categories:
        if (negative := term.weights < 0).any():
            values = term.values(point)
            if values[negative].min() < _VANISHED * np.median(values):
                return True
    return False
