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
#: For minima that may lie on limits: the most steps, and the least share of a step that is tried.
_MOST_BOUNDED_STEPS, _LEAST_SHARE = 50, 1e-9
#: Where the NLL curves down and its slope promises a smaller fall than this, a saddle is near.
_NEAR_SADDLE = 1e-3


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


@np.errstate(all="ignore")
def lowest_together(
    objective: BatchNLL, box: Coordinates, limits: tuple[Array, Array], start: Array, goal: float
) -> tuple[Array, Array]:
    """Return the minimum of each sample within the limits, and its value, or NaN if that fails.

    `start` is (samples, parameters). A minimum may lie on a limit, and needs no errors.
    """
    x, (low, high), found = start.copy(), limits, np.full(len(start), np.nan)
    samples, shares = np.arange(len(x)), np.ones(len(x))
    here = objective(x, samples)
    for _ in range(_MOST_BOUNDED_STEPS):
        usable = np.isfinite(here[0] + here[1].sum(axis=1) + here[2].sum(axis=(1, 2)))
        samples, (value, gradient, hessian) = samples[usable], (each[usable] for each in here)
        own = x[samples]
        nearest = own - np.minimum(
            TOWARDS_PHYSICAL_LIMIT * (own - box.physical_limit), box.max_step
        )
        room = np.maximum(low, nearest) - own, np.minimum(high - own, box.max_step)
        step, fall = _bounded_step(gradient, hessian, room)
        found[samples[fall < goal]] = value[fall < goal]
        going = (fall >= goal) & (shares[samples] > _LEAST_SHARE) & np.isfinite(fall)
        if not len(samples := samples[going]):
            break
        trial = own[going] + shares[samples, None] * step[going]
        # A step that ends on a limit must not miss it by a rounding error.
        slack = 1e-9 * np.abs(step[going])
        trial = np.where(trial <= low + slack, low, np.where(trial >= high - slack, high, trial))
        there, here = objective(trial, samples), (value[going], gradient[going], hessian[going])
        better = (there[0] < here[0]) & np.isfinite(there[2].sum(axis=(1, 2)))
        x[samples[better]] = trial[better]
        shares[samples] = np.where(better, np.minimum(3 * shares[samples], 1), shares[samples] / 4)
        for old, new in zip(here, there, strict=True):
            old[better] = new[better]
    return x, found


def _bounded_step(
    gradient: Array, hessian: Array, room: tuple[Array, Array]
) -> tuple[Array, Array]:
    """Return Newton's step within the room on each side, and the fall of the NLL without limits.

    A parameter on a limit beyond which the NLL falls stays there. On a saddle the fall is infinite.
    """
    held = ((room[0] >= 0) & (gradient >= 0)) | ((room[1] <= 0) & (gradient <= 0))
    scale = np.maximum(
        np.sqrt(np.abs(np.diagonal(hessian, axis1=1, axis2=2))), 0.1 * np.abs(gradient)
    )
    scale, identity = np.where(scale > 0, scale, 1), np.eye(gradient.shape[1])

    def among(matrix: Array, left_out: Array) -> Array:
        return np.where(left_out[:, :, None] | left_out[:, None], identity, matrix)

    curvatures, axes = np.linalg.eigh(among(hessian / (scale[:, :, None] * scale[:, None]), held))
    sizes, slopes = np.maximum(np.abs(curvatures), _WELL_CURVED), gradient / scale * ~held
    along = (axes * slopes[:, :, None]).sum(axis=1)
    step, fall = (
        -(axes * (along / sizes)[:, None]).sum(axis=2),
        0.5 * (along**2 / sizes).sum(axis=1),
    )
    fall[(curvatures[:, 0] < -_WELL_CURVED) & (fall < _NEAR_SADDLE)] = np.inf
    taken = np.clip(step, room[0] * scale, room[1] * scale)
    if len(rows := np.flatnonzero((taken != step).any(axis=1))):
        # The parameter that meets its limit first stays there, and the others take a new step.
        convex = (axes[rows] * sizes[rows, None]) @ axes[rows].mT
        reached = np.where(taken != step, taken / step, np.inf)[rows]
        stopped = held[rows] | (reached == reached.min(axis=1, keepdims=True))
        moved = taken[rows] * stopped
        pull = -(slopes[rows] + (convex * moved[:, None]).sum(axis=2)) * ~stopped
        step[rows] = moved + np.linalg.solve(among(convex, stopped), pull[:, :, None])[:, :, 0]
    return np.clip(step / scale, *room), fall
