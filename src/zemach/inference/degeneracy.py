"""Finds combinations of the parameters that change the density at no event.

The Hessian cannot show them. Along a curved valley, such as that of a product, its least
eigenvalue is proportional to the slope that the minimiser has left over, so it can have any small
value. The events' scores, ∇log p, have no such term: along a valley every one of them is zero, at
any point. So the test compares the information in the scores with that in the Hessian. For a
determined model the two are about equal in every direction, however strong the correlations are.
"""

import numpy as np

from zemach.core.arrays import Array
from zemach.inference.likelihood import NegativeLogLikelihood
from zemach.inference.newton import MinimiserResult, inverse_root, pressed

#: A direction is flat if the scores give less than this share of the Hessian's curvature.
_FLAT = 1e-5
#: The largest move of a parameter for the second test, in its errors with the others fixed.
_NEARBY = 0.3
#: Each parameter moves by a random share of that largest move, between this and 1.
_LEAST_MOVE = 0.5
#: The multiples of that step that are tried in turn, until the NLL is finite.
_STEP_FACTORS = (1, -1, 0.1, -0.1)


def flat_directions(
    likelihood: NegativeLogLikelihood, minimisation: MinimiserResult, root: Array
) -> Array:
    """Return the flat directions as the columns of a (parameters, directions) array.

    `root` is L, with L Lᵀ the inverse of the Hessian. Parameters that a limit holds take no part.
    """
    box, hessian = minimisation.coordinates, minimisation.nll.hessian
    moving = ~pressed(minimisation, likelihood.unit)
    if not moving.all():
        root = np.zeros((len(moving), moving.sum()))
        root[moving] = inverse_root(hessian[moving][:, moving])

    def flat_at(x: Array, every_event: bool = True) -> Array:
        information = likelihood.information(box.point(x), root, every_event)
        if not np.isfinite(information).all():
            return root[:, :0]
        shares, directions = np.linalg.eigh(information)
        return root @ directions[:, shares < _FLAT]

    # More events can only add information, so a few are enough to clear most fits.
    flat = flat_at(minimisation.x, every_event=False)
    if flat.size:
        flat = flat_at(minimisation.x)
    # Scores vanish too where a symmetry holds, as for θ² at θ = 0, but only at that very point.
    if flat.size and not flat_at(_nearby(likelihood, minimisation, moving)).size:
        return root[:, :0]
    return flat


def _nearby(
    likelihood: NegativeLogLikelihood, minimisation: MinimiserResult, moving: Array
) -> Array:
    """Return a point near the minimum that is in no special place, and where the NLL is finite."""
    box, errors = (
        minimisation.coordinates,
        np.sqrt(likelihood.unit / minimisation.nll.hessian.diagonal()),
    )
    step = _NEARBY * errors * moving * np.random.default_rng(0).uniform(_LEAST_MOVE, 1, len(errors))
    for share in _STEP_FACTORS:
        x = np.clip(
            minimisation.x + share * step,
            np.maximum(box.low, (box.physical_limit + minimisation.x) / 2),
            box.high,
        )
        if np.isfinite(likelihood(box.plain_point(x)).value):
            return x
    return minimisation.x
