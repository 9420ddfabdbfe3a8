"""Finds how a quantity comes to be zero, which is the hypothesis of no signal."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from zemach.autodiff.expansion import Expansion
from zemach.core.arrays import Array
from zemach.inference.coordinates import Coordinates
from zemach.parameters.space import ParameterValues

#: The most coordinates that vanish together, as those of the terms of a group do.
_MOST_COORDINATES = 16


class Vanishing(NamedTuple):
    """The coordinates that are all zero exactly where the quantity is.

    There are none if it passes through zero in some other way, as a difference of two yields does.
    """

    coordinates: list[int]
    #: The quantity grows with this power of them: 1 for a yield, and 2 for a fit fraction.
    power: int = 1
    #: If it is a sum of parameters that each end at zero, such as yields, their number.
    parts: int = 0


@np.errstate(all="ignore")
def vanishing(
    function: Callable[[ParameterValues], Expansion], box: Coordinates, x: Array, errors: Array
) -> Vanishing:
    """Examine a function at the coordinates x, where it is not zero. `errors` are those of x."""
    parameter_set = box.parameter_set
    x = np.where((x == 0) & (box.low == 0), errors, x)  # A yield at zero would hide its part.

    def size(indices: list[int], factor: float = 0.0) -> float:
        scaled = x.copy()
        scaled[indices] *= factor
        return float(np.nan_to_num(abs(function(box.full_point(scaled)).value), nan=np.inf))

    nothing = 1e-12 * size([])
    loose = [i for i in range(len(x)) if i not in parameter_set.constrained]
    # In a product of two parameters, the one that the data know least is the signal.
    alone = [i for i in loose if size([i]) <= nothing]
    found = sorted(alone, key=lambda i: abs(x[i]) / errors[i])[:1]
    slopes = function(box.full_point(x)).gradient
    parts = [i for i in loose if box.low[i] == 0 and slopes[i] > 0]
    if not found and len(parts) > 1 and size(parts) <= nothing:
        return Vanishing([], parts=len(parts))
    others = parameter_set.coefficients_only()
    while size(found) > nothing:
        if not others or len(found) == _MOST_COORDINATES:
            return Vanishing([])
        found.append(others.pop(int(np.argmin([size([*found, i]) for i in others]))))
    for index in list(found):
        if size(fewer := [i for i in found if i != index]) <= nothing:
            found = fewer
    power = np.round(np.log2(size(found, 2e-3) / size(found, 1e-3)))
    return Vanishing(sorted(found), int(power)) if power in (1, 2) else Vanishing([])
