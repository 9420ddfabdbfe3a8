"""Newton's method for many small samples at once, as the toys of a study are.

Most toys need only a few full Newton steps from the true values. Those are taken here for all
toys together. A toy that needs anything more is left to the usual minimiser. No number of one
sample depends on the others.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from zemach.core.arrays import Array
from zemach.inference.coordinates import Coordinates
from zemach.inference.covariance import AT_LIMIT
from zemach.inference.newton import SHRINK_RATIO, TOWARDS_PHYSICAL_LIMIT

#: Takes points as (samples, parameters) and the samples' indices. Returns NLL, gradient, Hessian.
BatchNLL: TypeAlias = Callable[[Array, Array], tuple[Array, Array, Array]]

_MOST_STEPS = 12
#: The least eigenvalue of a Hessian with a unit diagonal that is far from singular.
_WELL_CURVED = 1e-6
#: A step that is predicted to lower the NLL by more than this for each parameter is too long.
_LONGEST = 25


class BatchMinima(NamedTuple):
    """The samples that reached a regular minimum inside all limits, and what was found there."""

    samples: Array  # their indices
    x: Array  # (samples, parameters)
    nll: Array
    #: L for each sample, with L Lᵀ the inverse of the Hessian.
    roots: Array


@np.errstate(all="ignore")
def minimise_together(
    likelihood: BatchNLL, box: Coordinates, start: Array, count: int, goal: float
) -> BatchMinima:
    """Minimise `count` unweighted samples from one start, each to within `goal` of its minimum."""
    samples, x = np.arange(count), np.tile(start, (count, 1))
    low, highest, found = np.maximum(box.low, box.physical_limit), np.full(count, np.inf), []
    for _ in range(_MOST_STEPS):
        nll, gradient, hessian = likelihood(x, samples)
        scale = np.sqrt(np.diagonal(hessian, axis1=1, axis2=2))
        scaled = hessian / (scale[:, :, None] * scale[:, None])
        good = (nll < highest) & np.isfinite(scaled.sum(axis=(1, 2)) + gradient.sum(axis=1))
        curvatures, axes = np.linalg.eigh(np.where(good[:, None, None], scaled, np.eye(len(start))))
        good &= curvatures[:, 0] > _WELL_CURVED
        roots = axes / (scale[:, :, None] * np.sqrt(curvatures)[:, None])
        slopes = (roots * gradient[:, :, None]).sum(axis=1)
        fall, step = 0.5 * (slopes**2).sum(axis=1), -(roots * slopes[:, None]).sum(axis=2)
        margin = AT_LIMIT * np.minimum(np.sqrt((roots**2).sum(axis=2)), box.high - box.low)
        ended = good & (fall < goal) & (np.minimum(x - low, box.high - x) > margin).all(axis=1)
        found.append(BatchMinima(samples[ended], x[ended], nll[ended], roots[ended]))
        room = np.minimum(
            TOWARDS_PHYSICAL_LIMIT * np.where(step < 0, x - low, box.high - x), box.max_step
        )
        going = good & (fall >= goal) & (fall < _LONGEST * len(start))
        going &= (np.abs(step) < room).all(axis=1)
        samples, x, highest = samples[going], (x + step)[going], (nll - SHRINK_RATIO * fall)[going]
        if not len(samples):
            break
    return BatchMinima(*map(np.concatenate, zip(*found, strict=True)))
