"""A trust-region Newton minimiser with limits, and Minuit for when it fails.

Steps are measured in units of each parameter's own curvature, so nothing depends on how a
parameter is scaled.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from zemach.autodiff.expansion import Expansion
from zemach.core.arrays import Array
from zemach.inference.coordinates import Coordinates
from zemach.inference.likelihood import NegativeLogLikelihood
from zemach.parameters.space import ParameterValues

#: Stop when the NLL is expected to fall by less than this: within 0.0005σ of the minimum.
GOAL = 1e-7
_MOST_STEPS = 200
#: The least eigenvalue, of a Hessian scaled to a unit diagonal, that is more than rounding.
SINGULAR = 1e-11
#: Derivatives above this count as infinite, and curvatures below its inverse as zero. Their
#: products and ratios then stay within the range of a float.
_HUGE = 1e100
#: The square of a slope, in errors, that any stop may still have.
_LEFT_OVER = 1e-3


class Objective(Protocol):
    """A likelihood, or one with something added."""

    unit: float
    size: float

    def __call__(self, point: ParameterValues) -> Expansion: ...


@dataclass(frozen=True)
class MinimiserResult:
    """Where a minimisation ended."""

    coordinates: Coordinates
    x: Array
    nll: Expansion
    converged: bool
    evaluations: int

    @property
    def values(self) -> Array:
        return self.coordinates.outward(self.x)


def held(x: Array, gradient: Array, coordinates: Coordinates) -> Array:
    """The parameters that are on a limit and would like to cross it."""
    return ((x <= coordinates.low) & (gradient > 0)) | ((x >= coordinates.high) & (gradient < 0))


def pressed(minimisation: MinimiserResult, unit: float) -> Array:
    """Those held parameters whose slope is more than a minimiser leaves over."""
    gradient, curvatures = minimisation.nll.gradient, np.abs(minimisation.nll.hessian.diagonal())
    return held(minimisation.x, gradient, minimisation.coordinates) & (
        gradient**2 > _LEFT_OVER * unit * curvatures
    )


def principal_axes(hessian: Array) -> tuple[Array, Array]:
    """Return the eigenvalues of a Hessian in units of its diagonal, and its axes as columns.

    Where all are positive, R = axes / √eigenvalues has R Rᵀ equal to the inverse of the Hessian.
    """
    scale = units_of(hessian)
    curvatures, axes = np.linalg.eigh(hessian / np.outer(scale, scale))
    return curvatures, axes / scale[:, None]


def inverse_root(hessian: Array) -> Array:
    """Return R, with R Rᵀ the inverse of a positive definite Hessian."""
    curvatures, axes = principal_axes(hessian)
    return axes / np.sqrt(curvatures)


def units_of(hessian: Array) -> Array:
    """Return the root of each parameter's curvature, or 1 where it has none."""
    curvatures = np.abs(hessian.diagonal())
    return np.sqrt(np.where(curvatures > 1 / _HUGE, curvatures, 1.0))


def _usable(nll: Expansion) -> bool:
    return bool(abs(nll.value) + np.abs(nll.gradient).sum() + np.abs(nll.hessian).sum() < _HUGE)


def settled(nll: Expansion, moving: Array, goal: float) -> bool:
    """No way leads down by more than the goal: not a slope, and not the side of a saddle."""
    hessian, gradient = nll.hessian[np.ix_(moving, moving)], nll.gradient[moving]
    scale = units_of(hessian)
    goal = max(goal, 1e-13 * abs(nll.value))
    # No curvature exceeds the trace, so a slope this steep leads far down whatever they are.
    if 0.5 * np.sum((gradient / scale) ** 2) > goal * max(len(scale), 1):
        return False
    curvatures, axes = np.linalg.eigh(hessian / np.outer(scale, scale))
    if (curvatures < -1e-7).any():
        return False
    slopes = axes.T @ (gradient / scale)
    return bool(0.5 * np.sum(slopes**2 / np.maximum(curvatures, SINGULAR)) < goal)


@np.errstate(all="ignore")  # a step that overflows is rejected like any other bad one
def newton(
    likelihood: Objective, coordinates: Coordinates, x: Array, goal: float = GOAL
) -> MinimiserResult:
    here = likelihood(coordinates.point(x))
    if not _usable(here):
        return MinimiserResult(coordinates, x, Expansion.of(np.inf, len(x)), False, 1)
    radius, scale, evaluations = 0.7 * np.sqrt(likelihood.size), np.zeros(len(x)), 1
    while not (done := settled(here, ~held(x, here.gradient, coordinates), goal * likelihood.unit)):
        if evaluations > _MOST_STEPS or radius < 1e-7 * np.sqrt(likelihood.unit):
            break
        # The curvature can pass through zero by accident. Its past and the slope stand in then.
        slope = np.abs(here.gradient) / np.sqrt(likelihood.size)
        scale = np.maximum.reduce([np.sqrt(np.abs(here.hessian.diagonal())), slope, 0.5 * scale])
        units = np.where(scale**2 > 1 / _HUGE, scale, 1)
        model = _convex(here, units, likelihood.unit)
        trial = _trial(x, model, units, radius, coordinates)
        if not np.isfinite(trial).all():
            break
        step = trial - x
        expected = -(model.gradient + 0.5 * model.hessian @ step) @ step
        length = np.linalg.norm(step * scale)
        there = likelihood(coordinates.point(trial))
        evaluations += 1
        good = _usable(there) and expected > 0
        ratio = (here.value - there.value) / expected if good else -1.0
        if ratio < 0.25:
            radius = 0.3 * min(length, radius)
        elif ratio > 0.7:
            radius = max(radius, 2 * length)
        if ratio > 1e-4:
            x, here = trial, there
    return MinimiserResult(coordinates, x, here, done, evaluations)


def _convex(nll: Expansion, scale: Array, unit: float) -> Expansion:
    """With negative curvatures turned positive, while the slope has plenty to offer.

    Far from the minimum they mostly come from single events near a zero of the density, and say
    nothing of where the NLL goes. Near a saddle they are the way out, and stay.
    """
    curvatures, axes = np.linalg.eigh(nll.hessian / np.outer(scale, scale))
    sizes, slopes = np.maximum(np.abs(curvatures), SINGULAR), axes.T @ (nll.gradient / scale)
    if curvatures[0] >= 0 or np.sum(slopes**2 / sizes) < 2 * unit:
        return nll
    return Expansion(nll.value, nll.gradient, (axes * sizes) @ axes.T * np.outer(scale, scale))


def _trial(x: Array, nll: Expansion, scale: Array, radius: float, box: Coordinates) -> Array:
    """The next point: each parameter that meets a bound stays there, and the rest go on."""
    low = np.maximum.reduce([box.low, x - 0.7 * (x - box.physical_limit), x - box.max_step])
    high = np.minimum(box.high, x + box.max_step)
    hessian, gradient = nll.hessian / np.outer(scale, scale), nll.gradient / scale
    moving = ~held(x, nll.gradient, box) & (np.abs(hessian).sum(axis=0) + np.abs(gradient) > 0)
    trial = x.copy()
    while moving.any():
        taken = np.where(moving, 0, (trial - x) * scale)
        rest = np.sqrt(max(radius**2 - taken @ taken, 1e-6 * radius**2))
        slope = (gradient + hessian @ taken)[moving]
        target = trial.copy()
        step = _within_sphere(hessian[np.ix_(moving, moving)], slope, rest)
        target[moving] = x[moving] + step / scale[moving]
        bounded = np.clip(target, low, high)
        if not np.isfinite(target).all() or not (blocked := bounded != target).any():
            return target
        shares = np.ones(len(x))
        shares[blocked] = (bounded - trial)[blocked] / (target - trial)[blocked]
        first = int(np.argmin(shares))
        trial = np.clip(trial + shares[first] * (target - trial), low, high)
        trial[first], moving[first] = bounded[first], False
    return trial


def _within_sphere(hessian: Array, gradient: Array, radius: float) -> Array:
    """The step no longer than `radius` that minimises the quadratic."""
    curvatures, axes = np.linalg.eigh(hessian)
    slopes = axes.T @ gradient
    shift = max(0.0, -curvatures[0]) + (SINGULAR if curvatures[0] < SINGULAR else 0)
    step = -slopes / (curvatures + shift)
    length = np.linalg.norm(step)
    if length < radius and curvatures[0] < -1e-7:
        # On a saddle there is no slope to follow: leave along the way that curves down.
        step[0] = np.copysign(np.sqrt(radius**2 - step[1:] @ step[1:]), step[0])
        return axes @ step
    for _ in range(50):
        if length < 1.01 * radius:
            break
        shift += (length / radius - 1) * length**2 / np.sum(step**2 / (curvatures + shift))
        step = -slopes / (curvatures + shift)
        length = np.linalg.norm(step)
    return axes @ step


def minuit(likelihood: NegativeLogLikelihood, coordinates: Coordinates, x: Array) -> Array:
    from iminuit import Minuit

    def guarded(function: Callable[[Array], float]) -> Callable[[Array], float]:
        return lambda y: float(np.nan_to_num(function(y), nan=1e30, posinf=1e30))

    fit = Minuit(guarded(lambda y: likelihood(coordinates.plain_point(y)).value), x)
    fit.errordef, fit.strategy = 0.5 * likelihood.unit, 1
    curvature = np.abs(likelihood(coordinates.point(x)).hessian.diagonal()) / likelihood.unit
    known = np.isfinite(curvature) & (curvature > 0)
    fit.errors = np.where(known, np.where(known, curvature, 1) ** -0.5, 0.01 * np.abs(x) + 1e-6)
    low = np.maximum(coordinates.low, np.nextafter(coordinates.physical_limit, np.inf))
    fit.limits = list(zip(np.where(low < -1e300, -np.inf, low), coordinates.high, strict=True))
    return np.array(fit.migrad(ncall=150 * len(x) + 600).values)
