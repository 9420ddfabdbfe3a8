"""A trust-region Newton minimiser with limits, and Minuit for when it fails.

Steps are measured in units of each parameter's own curvature, so nothing depends on how a
parameter is scaled. A step of length 1 in these scaled units changes a parabola's NLL by about ½.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, TypeAlias

import numpy as np

from zemach.autodiff.expansion import Expansion
from zemach.core.arrays import Array
from zemach.inference.coordinates import Coordinates
from zemach.inference.likelihood import NegativeLogLikelihood
from zemach.parameters.space import ParameterValues

#: Stop when the NLL is expected to fall by less than this: within 0.0005σ of the minimum.
GOAL = 1e-7
#: The rounding error of the NLL, as a share of its value. No smaller goal can be met.
_NLL_ROUNDING = 1e-13
#: The most trial steps in one minimisation, whether they are accepted or not.
_MOST_STEPS = 200
#: The least eigenvalue, of a Hessian scaled to a unit diagonal, that is more than rounding.
SINGULAR = 1e-11
#: An eigenvalue of that scaled Hessian below this shows a saddle, and is not just rounding.
_SADDLE_CURVATURE = -1e-7
#: Derivatives above this count as infinite, and curvatures below its inverse as zero. Their
#: products and ratios then stay within the range of a float.
_HUGE = 1e100
#: The largest squared slope that a minimisation may leave, with the parameter in its errors.
_LEFT_OVER = 1e-3

#: The first radius of the trust region, in scaled units, as a multiple of √(sum of weights).
_FIRST_RADIUS = 0.7
#: The minimiser gives up when the radius is below this, in errors: one error is √unit scaled units.
_LEAST_RADIUS = 1e-7
#: A step is accepted if the NLL falls by more than this share of the predicted fall.
_ACCEPT_RATIO = 1e-4
#: The trust region shrinks if the NLL falls by less than this share of the predicted fall.
SHRINK_RATIO = 0.25
#: The trust region may grow if the NLL falls by more than this share of the predicted fall.
_GROW_RATIO = 0.7
#: The radius after a poor step, as a multiple of the step's length or the radius, if that is less.
_SHRINK_FACTOR = 0.3
#: The least radius after a good step, as a multiple of that step's length.
_GROW_FACTOR = 2
#: A parameter's scale keeps at least this share of its value from one step to the next.
_SCALE_MEMORY = 0.5
#: A saddle is near if the slope's squared length, in errors, is below this (an NLL fall of 1).
_NEAR_SADDLE = 2
#: One step covers at most this share of a parameter's distance to its physical limit.
TOWARDS_PHYSICAL_LIMIT = 0.7
#: The least share of the squared radius that is left for the others when parameters meet bounds.
_LEAST_RADIUS2_LEFT = 1e-6
#: The most iterations that shorten a step to the radius of the trust region.
_MOST_SHORTENINGS = 50
#: A step is short enough when its length is below this multiple of the radius.
_RADIUS_TOLERANCE = 1.01

#: The NLL that Minuit is given where the true one is infinite or undefined.
_MINUIT_BAD_NLL = 1e30
#: Minuit's strategy, from 0 (fastest) to 2 (most careful).
_MINUIT_STRATEGY = 1
#: Minuit's first step for a parameter without curvature, as a share of the parameter's size.
_MINUIT_RELATIVE_STEP = 0.01
#: What is added to that step so that it is never zero, in the parameter's own unit.
_MINUIT_LEAST_STEP = 1e-6
#: A lower limit below this, in the parameter's own unit, is given to Minuit as no limit.
_MINUIT_NO_LIMIT = -1e300
#: Minuit may evaluate the NLL this many times for each parameter, and this many times more.
_MINUIT_CALLS_EACH, _MINUIT_CALLS_MORE = 150, 600


#: The eigenvalues and the eigenvectors of a Hessian in scaled units.
_Principal: TypeAlias = tuple[Array, Array]


class Objective(Protocol):
    """A function to minimise: an NLL, perhaps with a penalty added.

    `unit` and `size` mean what they do in `NegativeLogLikelihood`.
    """

    unit: float
    size: float

    def __call__(self, point: ParameterValues) -> Expansion: ...


@dataclass(frozen=True)
class MinimiserResult:
    """The point at which a minimisation ended, with the NLL there and whether it converged."""

    coordinates: Coordinates
    x: Array
    nll: Expansion
    converged: bool
    evaluations: int

    @property
    def values(self) -> Array:
        """The values of the free parameters, converted from the minimiser's coordinates `x`."""
        return self.coordinates.outward(self.x)


def held(x: Array, gradient: Array, coordinates: Coordinates) -> Array:
    """Return a mask of the parameters that are on a limit beyond which the NLL would fall."""
    return ((x <= coordinates.low) & (gradient > 0)) | ((x >= coordinates.high) & (gradient < 0))


def pressed(minimisation: MinimiserResult, unit: float) -> Array:
    """Return a mask of the `held` parameters whose slope is more than a minimiser leaves over."""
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
    """Tell whether the `moving` parameters cannot lower the NLL by more than `goal`.

    That needs a small enough slope, and no direction that curves down as on a saddle.
    """
    hessian, gradient = nll.hessian[moving][:, moving], nll.gradient[moving]
    scale = units_of(hessian)
    goal = max(goal, _NLL_ROUNDING * abs(nll.value))
    # No curvature exceeds the trace, so a slope this steep leads far down whatever they are.
    if 0.5 * np.sum((gradient / scale) ** 2) > goal * max(len(scale), 1):
        return False
    curvatures, axes = np.linalg.eigh(hessian / np.outer(scale, scale))
    if (curvatures < _SADDLE_CURVATURE).any():
        return False
    slopes = axes.T @ (gradient / scale)
    return bool(0.5 * np.sum(slopes**2 / np.maximum(curvatures, SINGULAR)) < goal)


@np.errstate(all="ignore")  # a step that overflows is rejected like any other bad one
def newton(
    likelihood: Objective,
    coordinates: Coordinates,
    x: Array,
    goal: float = GOAL,
    most_steps: int = _MOST_STEPS,
) -> MinimiserResult:
    """Minimise by Newton steps within a trust region, from the point x of these coordinates.

    It has converged when the NLL is expected to fall by less than `goal` times `likelihood.unit`.
    """
    here = likelihood(coordinates.point(x))
    if not _usable(here):
        return MinimiserResult(coordinates, x, Expansion.of(np.inf, len(x)), False, 1)
    radius, scale, evaluations = _FIRST_RADIUS * np.sqrt(likelihood.size), np.zeros(len(x)), 1
    while not (done := settled(here, ~held(x, here.gradient, coordinates), goal * likelihood.unit)):
        if evaluations > most_steps or radius < _LEAST_RADIUS * np.sqrt(likelihood.unit):
            break
        # The curvature can pass through zero by accident. The slope or the last scale is used then.
        slope = np.abs(here.gradient) / np.sqrt(likelihood.size)
        scale = np.maximum(_SCALE_MEMORY * scale, slope)
        scale = np.maximum(scale, np.sqrt(np.abs(here.hessian.diagonal())))
        units = np.where(scale**2 > 1 / _HUGE, scale, 1)
        principal = np.linalg.eigh(here.hessian / (units[:, None] * units))
        model = here
        if (trial := _full_step(x, here, units, principal, radius, coordinates)) is None:
            model = _convex(here, units, principal, likelihood.unit)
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
        if ratio < SHRINK_RATIO:
            radius = _SHRINK_FACTOR * min(length, radius)
        elif ratio > _GROW_RATIO:
            radius = max(radius, _GROW_FACTOR * length)
        if ratio > _ACCEPT_RATIO:
            x, here = trial, there
    return MinimiserResult(coordinates, x, here, done, evaluations)


def _full_step(
    x: Array, nll: Expansion, scale: Array, principal: _Principal, radius: float, box: Coordinates
) -> Array | None:
    """Return the parabola's minimum if nothing is in the way, as in most steps, and else None."""
    curvatures, axes = principal
    if curvatures[0] < SINGULAR or held(x, nll.gradient, box).any():
        return None
    step = -(axes.T @ (nll.gradient / scale)) / curvatures
    target, (low, high) = x + axes @ step / scale, _reach(x, box)
    return target if step @ step < radius**2 and ((low < target) & (target < high)).all() else None


def _reach(x: Array, box: Coordinates) -> tuple[Array, Array]:
    """Return the least and the greatest value that each coordinate may have after one step."""
    nearest = x - np.minimum(TOWARDS_PHYSICAL_LIMIT * (x - box.physical_limit), box.max_step)
    return np.maximum(box.low, nearest), np.minimum(box.high, x + box.max_step)


def _convex(nll: Expansion, scale: Array, principal: _Principal, unit: float) -> Expansion:
    """Return the NLL's expansion with negative curvatures made positive, if the slope is large.

    Far from the minimum they mostly come from single events near a zero of the density, and say
    nothing of where the NLL goes. Near a saddle they show the way down, and are kept.
    """
    curvatures, axes = principal
    sizes, slopes = np.maximum(np.abs(curvatures), SINGULAR), axes.T @ (nll.gradient / scale)
    if curvatures[0] >= 0 or np.sum(slopes**2 / sizes) < _NEAR_SADDLE * unit:
        return nll
    return Expansion(nll.value, nll.gradient, (axes * sizes) @ axes.T * np.outer(scale, scale))


def _trial(x: Array, nll: Expansion, scale: Array, radius: float, box: Coordinates) -> Array:
    """Return the next point to try. A parameter that meets a bound stays there; the rest go on."""
    low, high = _reach(x, box)
    hessian, gradient = nll.hessian / np.outer(scale, scale), nll.gradient / scale
    moving = ~held(x, nll.gradient, box) & (np.abs(hessian).sum(axis=0) + np.abs(gradient) > 0)
    trial = x.copy()
    while moving.any():
        taken = np.where(moving, 0, (trial - x) * scale)
        rest = np.sqrt(max(radius**2 - taken @ taken, _LEAST_RADIUS2_LEFT * radius**2))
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
    """Return the step no longer than `radius` that minimises the quadratic."""
    curvatures, axes = np.linalg.eigh(hessian)
    slopes = axes.T @ gradient
    shift = max(0.0, -curvatures[0]) + (SINGULAR if curvatures[0] < SINGULAR else 0)
    step = -slopes / (curvatures + shift)
    length = np.linalg.norm(step)
    if length < radius and curvatures[0] < _SADDLE_CURVATURE:
        # On a saddle there is no slope to follow: leave along the way that curves down.
        step[0] = np.copysign(np.sqrt(radius**2 - step[1:] @ step[1:]), step[0])
        return axes @ step
    for _ in range(_MOST_SHORTENINGS):
        if length < _RADIUS_TOLERANCE * radius:
            break
        shift += (length / radius - 1) * length**2 / np.sum(step**2 / (curvatures + shift))
        step = -slopes / (curvatures + shift)
        length = np.linalg.norm(step)
    return axes @ step


def minuit(likelihood: NegativeLogLikelihood, coordinates: Coordinates, x: Array) -> Array:
    """Run Minuit's MIGRAD from x, and return the coordinates where it ends, converged or not."""
    from iminuit import Minuit

    def guarded(function: Callable[[Array], float]) -> Callable[[Array], float]:
        return lambda y: float(
            np.nan_to_num(function(y), nan=_MINUIT_BAD_NLL, posinf=_MINUIT_BAD_NLL)
        )

    fit = Minuit(guarded(lambda y: likelihood(coordinates.plain_point(y)).value), x)
    fit.errordef, fit.strategy = 0.5 * likelihood.unit, _MINUIT_STRATEGY
    curvature = np.abs(likelihood(coordinates.point(x)).hessian.diagonal()) / likelihood.unit
    known = np.isfinite(curvature) & (curvature > 0)
    fit.errors = np.where(
        known,
        np.where(known, curvature, 1) ** -0.5,
        _MINUIT_RELATIVE_STEP * np.abs(x) + _MINUIT_LEAST_STEP,
    )
    low = np.maximum(coordinates.low, np.nextafter(coordinates.physical_limit, np.inf))
    fit.limits = list(
        zip(np.where(low < _MINUIT_NO_LIMIT, -np.inf, low), coordinates.high, strict=True)
    )
    return np.array(fit.migrad(ncall=_MINUIT_CALLS_EACH * len(x) + _MINUIT_CALLS_MORE).values)
