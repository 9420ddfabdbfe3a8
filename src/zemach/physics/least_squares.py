"""Least squares with Lagrange multipliers, for many small problems at once."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from zemach.core.arrays import Array

_MOST_STEPS = 25
#: A constraint is satisfied if it is missed by no more than this, in units of its error.
_SATISFIED = 1e-5


class ConstrainedSolution(NamedTuple):
    """The results of many constrained fits, with one fit for each index of the first axis.

    Where a fit has not converged, χ² is inf and its values and covariance are NaN.
    """

    values: Array  # the measured parameters, then the unknown ones
    chi2: Array
    ndf: int
    covariance: Array | None


def solved(matrices: Array, sides: Array) -> Array:
    """Solve a stack of linear systems. A singular one gives NaN, where numpy would refuse all."""
    if matrices.shape[1] == 1:
        return sides / matrices
    try:
        return np.linalg.solve(matrices, sides)
    except np.linalg.LinAlgError:
        regular = np.isfinite(np.linalg.slogdet(matrices)[1])[:, None, None]
        found = np.linalg.solve(np.where(regular, matrices, np.eye(matrices.shape[1])), sides)
        return np.where(regular, found, np.nan)


def constrained(
    constraints: Callable[[Array], tuple[Array, Array]],
    measured: Array,
    covariance: Array,
    unknowns: int,
    errors: bool,
) -> ConstrainedSolution:
    """Adjust the measured values, as (fits, measured), so that they satisfy the constraints.

    `constraints` gives what must vanish, and its Jacobian. `unknowns` more parameters are not
    measured, and start at zero. `errors` asks for the fitted covariance. The measured covariance is
    never inverted, so it may be singular, as that of a track is along its own direction.
    """
    count, known = measured.shape
    now = np.pad(measured, ((0, 0), (0, unknowns)))
    values, chi2, before = np.full(now.shape, np.nan), np.full(count, np.inf), np.full(count, -1.0)
    fitted = np.full((count, known + unknowns, known + unknowns), np.nan) if errors else None
    active, size = np.arange(count), constraints(now[:0])[0].shape[1]
    for _ in range(_MOST_STEPS if count else 0):
        misses, jacobian = constraints(now)
        slopes, free = jacobian[:, :, :known], jacobian[:, :, known:]
        spread = covariance @ slopes.transpose(0, 2, 1)
        system = np.zeros((len(now), size + unknowns, size + unknowns))
        system[:, :size, :size] = slopes @ spread
        system[:, :size, size:], system[:, size:, :size] = free, free.transpose(0, 2, 1)
        residuals = misses + np.einsum("nck,nk->nc", slopes, measured - now[:, :known])
        answer = solved(system, np.pad(residuals, ((0, 0), (0, unknowns)))[:, :, None])[:, :, 0]
        now = np.hstack(
            [
                measured - np.einsum("nkc,nc->nk", spread, answer[:, :size]),
                now[:, known:] - answer[:, size:],
            ]
        )
        value = np.einsum("nc,nc->n", answer[:, :size], residuals)
        variances = np.einsum("ncc->nc", system[:, :size, :size])
        done = (misses**2 <= _SATISFIED**2 * variances).all(axis=1)
        done &= np.abs(value - before) < 1e-3 * (1 + value)
        values[active[done]], chi2[active[done]] = now[done], np.maximum(value[done], 0)
        if fitted is not None and done.any():
            response = solved(system[done], np.pad(slopes[done], ((0, 0), (0, unknowns), (0, 0))))
            gain = np.concatenate(
                [np.eye(known) - spread[done] @ response[:, :size], -response[:, size:]], axis=1
            )
            fitted[active[done]] = gain @ covariance[done] @ gain.transpose(0, 2, 1)
        if not (going := ~done & np.isfinite(value)).all():
            active, now, value = active[going], now[going], value[going]
            measured, covariance = measured[going], covariance[going]
        if not len(active):
            break
        before = value
    return ConstrainedSolution(values, chi2, size - unknowns, fitted)
