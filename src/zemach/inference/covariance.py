"""The errors at a minimum, and whether to believe them."""

from dataclasses import dataclass, field, replace

import numpy as np

from zemach.autodiff.expansion import Expansion
from zemach.core.arrays import Array
from zemach.core.errors import counted, listed
from zemach.core.messages import AtZero, Safe
from zemach.inference.degeneracy import flat_directions
from zemach.inference.likelihood import NegativeLogLikelihood
from zemach.inference.newton import SINGULAR, MinimiserResult, pressed, principal_axes, units_of
from zemach.inference.runaway import explain_runaway
from zemach.parameters.space import Estimate, ParameterValues

#: A parameter is at a limit within this share of its error, or of its range if that is smaller.
AT_LIMIT = 0.02
#: If the NLL's parabola has its minimum this many errors beyond a limit, the slope sets the error.
_FAR_BEYOND = 10.0
#: A parameter is named if its component in a flat unit vector, scaled by curvature, exceeds this.
_INVOLVED = 0.1
#: A message gives no exact count of more events than this, as their number may be blinded.
_FEW_EVENTS = 10


@dataclass(frozen=True)
class FitStatus:
    """The end of a minimisation, with its covariance and the problems that were found there."""

    minimisation: MinimiserResult
    point: ParameterValues  # with derivatives
    #: L, with L Lᵀ the covariance of the minimiser's coordinates. None: there are no errors.
    root: Array | None
    problems: list[str]
    #: The columns of `root` that each source of error has; "" is the fit's own data.
    sources: dict[str, slice] = field(default_factory=dict)
    #: The parameters on a limit whose error is set by the NLL's slope. `minimisation` has the
    #: Hessian that matches those errors.
    pinned: tuple[int, ...] = ()

    def estimate(self, result: Expansion, name: str) -> Estimate:
        """Return the value of a function of the parameters, with its errors by source.

        `name` is what the fit's own data are called as a source of error.
        """
        gradient = result.gradient
        if self.root is None or not gradient.any() or not np.isfinite(gradient).all():
            return Estimate(float(result.value))
        shifts = (gradient @ self.root).tolist()
        return Estimate(
            float(result.value), {s or name: shifts[c] for s, c in self.sources.items()}
        )


def estimate_covariance(
    likelihood: NegativeLogLikelihood, minimisation: MinimiserResult, determined: bool = False
) -> FitStatus:
    """Work out the covariance at the end of a minimisation, and list the reasons to distrust it.

    `determined` says that the model is known to have no flat direction, which saves the test.
    """
    point = minimisation.coordinates.full_point(minimisation.x)
    if not minimisation.nll.finite:
        return FitStatus(minimisation, point, None, [_undefined(likelihood, minimisation)])
    if cause := explain_runaway(likelihood, minimisation):
        return FitStatus(minimisation, point, None, [cause])
    names = np.array([parameter.name for parameter in likelihood.parameter_set.free])
    problems = list[str]()
    if not minimisation.converged:
        problems.append(
            Safe(
                "The minimiser did not converge. Try other starting values, more 'starts', or "
                "fewer free parameters."
            )
        )
    inverse_root, flat = _inverse_root(minimisation.nll.hessian)
    if pinned := _pinned(minimisation, inverse_root, likelihood.unit):
        minimisation = _with_slopes_as_curvatures(minimisation, pinned, likelihood.unit)
        inverse_root, flat = _inverse_root(minimisation.nll.hessian)
    if inverse_root is not None and len(names) and not determined:
        flat = flat_directions(likelihood, minimisation, inverse_root)
    scale, root, sources = units_of(minimisation.nll.hessian), None, dict[str, slice]()
    if flat.size:
        axes, _ = np.linalg.qr(flat * scale[:, None])
        problems.append(_undetermined(names[np.linalg.norm(axes, axis=1) > _INVOLVED]))
    elif minimisation.converged and inverse_root is not None:
        root, sources = _by_source(likelihood, point, inverse_root)
        for index in pinned if likelihood.weighted else ():
            # The sandwich covariance assumes a parabola, which a pinned parameter does not have.
            size = np.linalg.norm(root[index]) or 1.0
            root[index] *= np.sqrt(likelihood.unit) / scale[index] / size
    errors = np.sqrt(likelihood.unit) / scale if root is None else np.linalg.norm(root, axis=1)
    # Without a curvature there is no error to measure the distance to a limit in.
    errors = np.where(np.abs(minimisation.nll.hessian.diagonal()) > 0, errors, 0.0)
    problems += _at_limits(minimisation, errors, names)
    return FitStatus(minimisation, point, root, problems, sources, pinned)


def _inverse_root(hessian: Array) -> tuple[Array | None, Array]:
    """Return L, with L Lᵀ the inverse, and as columns the directions that do not curve upwards.
    If there are any such directions, L is None."""
    curvatures, axes = principal_axes(hessian)
    bad = curvatures < SINGULAR
    return None if bad.any() else axes / np.sqrt(curvatures), axes[:, bad]


def _pinned(
    minimisation: MinimiserResult, inverse_root: Array | None, unit: float
) -> tuple[int, ...]:
    """Find the parameters on a limit from which the NLL rises like a line, not a parabola."""
    found = pressed(minimisation, unit)
    if inverse_root is not None:
        beyond = (
            np.abs(minimisation.nll.gradient) * np.linalg.norm(inverse_root, axis=1) / np.sqrt(unit)
        )
        found &= beyond > _FAR_BEYOND
    return tuple(np.flatnonzero(found).tolist())


def _with_slopes_as_curvatures(
    minimisation: MinimiserResult, pinned: tuple[int, ...], unit: float
) -> MinimiserResult:
    """Give each pinned parameter, as its error, the distance over which the NLL rises by ½."""
    hessian, rows = minimisation.nll.hessian.copy(), list(pinned)
    own = np.maximum(4 * minimisation.nll.gradient[rows] ** 2 / unit, hessian[rows, rows])
    hessian[rows, :] = hessian[:, rows] = 0
    hessian[rows, rows] = own
    return replace(
        minimisation, nll=Expansion(minimisation.nll.value, minimisation.nll.gradient, hessian)
    )


def _undetermined(names: Array) -> str:
    if len(names) == 1:
        return Safe(
            f"There are no errors: the data do not determine {listed(names)}. Fix or constrain it."
        )
    return Safe(
        f"There are no errors: the data do not determine {listed(names)}, but at most a "
        "combination of them. Fix or constrain one of them."
    )


def _by_source(
    likelihood: NegativeLogLikelihood, point: ParameterValues, root: Array
) -> tuple[Array, dict[str, slice]]:
    """Turn a root of the inverse Hessian into one of the covariance, with columns for each source.

    The part that comes from the constraints' centres is kept apart: other results may share it.
    """
    size, constraints = len(root), likelihood.constraints
    if not size or not (likelihood.weighted or constraints.sources):
        return root, {"": slice(0, size)}
    filling = root.T @ likelihood.scatter(point) @ root if likelihood.weighted else np.eye(size)
    inherited = root[constraints.indices].T @ likelihood.response(point)
    spreads, turns = np.linalg.eigh(filling - inherited @ inherited.T)
    own = turns * np.sqrt(np.maximum(spreads, 0))
    sources = {s: slice(size + c.start, size + c.stop) for s, c in constraints.sources.items()}
    return root @ np.hstack([own, inherited]), {"": slice(0, size), **sources}


def _at_limits(minimisation: MinimiserResult, errors: Array, names: Array) -> list[str]:
    box, found = minimisation.coordinates, list[str]()
    for name, x, error, low, high, physical_limit in zip(
        names, minimisation.x, errors, box.low, box.high, box.physical_limit, strict=True
    ):
        margin = AT_LIMIT * min(error, high - low)
        if x - physical_limit <= margin and physical_limit >= low:
            text = (
                f"has run down to {physical_limit:.6g}, where the model ends. Fix or constrain it."
            )
        elif x - low <= margin or high - x <= margin:
            side, limit = ("lower", low) if x - low < high - x else ("upper", high)
            text = (
                f"is at its {side} limit, {limit:.6g}. Widen that, or fix it. If the limit is "
                "physical, quote an interval and not the error."
            )
        else:
            continue
        at_zero = low == 0 and physical_limit < low and x - low < high - x
        found.append((AtZero if at_zero else Safe)(f"'{name}' {text}", about=[name]))
    return found


def _undefined(likelihood: NegativeLogLikelihood, minimisation: MinimiserResult) -> str:
    point = minimisation.coordinates.plain_point(minimisation.x)
    with np.errstate(all="ignore"):
        values = np.concatenate([category.values(point) for category in likelihood.categories])
    if bad := int((~(values > 0) | np.isinf(values)).sum()):
        some = counted(bad, "event") if bad <= _FEW_EVENTS else f"more than {_FEW_EVENTS} events"
        return Safe(
            "The density is zero, negative or undefined at "
            f"{'every event' if bad == len(values) else some}, so nothing was fitted. Check the "
            "starting values, and that some component covers every event."
        )
    return Safe(
        "The likelihood has no finite slope at the start, so nothing was fitted. Move the start."
    )
