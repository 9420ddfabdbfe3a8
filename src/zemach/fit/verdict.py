"""The errors at a minimum, and whether to believe them."""

from dataclasses import dataclass, field

import numpy as np

from zemach.core.arrays import Array
from zemach.core.errors import counted, listed
from zemach.core.expansion import Expansion
from zemach.core.parameters import Estimate, Point
from zemach.fit.likelihood import Likelihood
from zemach.fit.newton import SINGULAR, Stop

#: A parameter this many errors from a limit is at it.
_AT_LIMIT = 0.02


@dataclass(frozen=True)
class Verdict:
    stop: Stop
    point: Point  # with derivatives
    #: L, with L Lᵀ the covariance of the minimiser's coordinates. None: there are no errors.
    root: Array | None
    problems: list[str]
    #: The columns of `root` that each source of error has; "" is the fit's own data.
    sources: dict[str, slice] = field(default_factory=dict)

    def estimate(self, result: Expansion, name: str) -> Estimate:
        """`name` is what the fit's own data are called as a source of error."""
        gradient = result.gradient
        if self.root is None or not gradient.any() or not np.isfinite(gradient).all():
            return Estimate(float(result.value))
        shifts = (gradient @ self.root).tolist()
        return Estimate(
            float(result.value), {s or name: shifts[c] for s, c in self.sources.items()}
        )


def judge(likelihood: Likelihood, stop: Stop) -> Verdict:
    point = stop.coordinates.full_point(stop.x)
    if not stop.nll.finite:
        return Verdict(stop, point, None, [_undefined(likelihood, stop)])
    names = np.array([parameter.name for parameter in likelihood.space.free])
    problems = []
    if not stop.converged:
        problems.append(
            "The minimiser did not converge. Try other starting values, more 'starts', or fewer "
            "free parameters."
        )
    hessian = stop.nll.hessian
    scale = np.sqrt(np.abs(hessian.diagonal()))
    scale[scale == 0] = 1
    curvatures, axes = np.linalg.eigh(hessian / np.outer(scale, scale))
    root, sources = None, dict[str, slice]()
    if (bad := curvatures < SINGULAR).any():
        involved = np.abs(axes[:, bad]).max(axis=1) > 0.1
        problems.append(
            f"The Hessian is not positive definite, so there are no errors: the data do not "
            f"determine {listed(names[involved])}. Fix or constrain "
            + ("it." if involved.sum() == 1 else "one of them.")
        )
    elif stop.converged:
        root, sources = _by_source(likelihood, point, axes / np.sqrt(curvatures) / scale[:, None])
    errors = np.sqrt(likelihood.unit) / scale if root is None else np.linalg.norm(root, axis=1)
    return Verdict(stop, point, root, [*problems, *_at_limits(stop, errors, names)], sources)


def _by_source(likelihood: Likelihood, point: Point, root: Array) -> tuple[Array, dict[str, slice]]:
    """From a root of the inverse Hessian to one of the covariance, with the part that comes from
    the constraints' centres apart: other results may share that."""
    size, constraints = len(root), likelihood.constraints
    if not size or not (likelihood.weighted or constraints.sources):
        return root, {"": slice(0, size)}
    filling = root.T @ likelihood.scatter(point) @ root if likelihood.weighted else np.eye(size)
    inherited = root[constraints.indices].T @ constraints.precision @ constraints.shifts
    spreads, turns = np.linalg.eigh(filling - inherited @ inherited.T)
    own = turns * np.sqrt(np.maximum(spreads, 0))
    sources = {s: slice(size + c.start, size + c.stop) for s, c in constraints.sources.items()}
    return root @ np.hstack([own, inherited]), {"": slice(0, size), **sources}


def _at_limits(stop: Stop, errors: Array, names: Array) -> list[str]:
    box, found = stop.coordinates, []
    for name, x, error, low, high, floor in zip(
        names, stop.x, errors, box.low, box.high, box.floor, strict=True
    ):
        margin = _AT_LIMIT * min(error, high - low)
        if x - floor <= margin and floor >= low:
            found.append(
                f"'{name}' has run down to {floor:.6g}, where the model ends. Fix or constrain it."
            )
        elif x - low <= margin or high - x <= margin:
            side, limit = ("lower", low) if x - low < high - x else ("upper", high)
            found.append(f"'{name}' is at its {side} limit, {limit:.6g}. Widen that, or fix it.")
    return found


def _undefined(likelihood: Likelihood, stop: Stop) -> str:
    point = stop.coordinates.plain_point(stop.x)
    with np.errstate(all="ignore"):
        values = np.concatenate([category.values(point) for category in likelihood.categories])
    if bad := int((~(values > 0) | np.isinf(values)).sum()):
        return (
            f"The density is zero, negative or undefined at {counted(bad, 'event')}, so nothing "
            "was fitted. Check the starting values, and that some component covers every event."
        )
    return "The likelihood has no finite slope at the start, so nothing was fitted. Move the start."
