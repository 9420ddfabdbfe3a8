"""Cubic B-splines on a regular grid. Coefficients that are not negative give a function that is
not, with two continuous derivatives."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from zemach.autodiff.jets import Jet, linear, value_of
from zemach.core.arrays import Array, Numeric

#: The spline smooths its coefficients as a kernel of this variance would, in grid steps.
VARIANCE = 1 / 3
#: What a coefficient contributes to the mean over the cells around its own.
CELL_MEANS = np.array([1, 76, 230, 76, 1]) / 384


def spline(coefficients: Numeric, positions: Sequence[Numeric]) -> Numeric:
    """Return the spline's values at `positions`, given in grid steps from the first coefficient.

    There is one array of positions for each axis. The outermost coefficients repeat beyond the
    grid.
    """
    if not any(isinstance(each, Jet) for each in (coefficients, *positions)):
        from scipy.ndimage import map_coordinates

        at = np.nan_to_num(np.array(np.broadcast_arrays(*positions), dtype=float)) + 2
        padded, flat = np.pad(coefficients, 2, "edge"), at.reshape(len(at), -1)
        found = map_coordinates(padded, flat, mode="nearest", prefilter=False)
        return found.reshape(at.shape[1:])
    stencils = []
    for position, size in zip(positions, value_of(coefficients).shape, strict=True):
        cell = np.floor(np.nan_to_num(value_of(position)))
        t = position - cell
        u = 1 - t
        t2, u2 = t * t, u * u
        weights = (u2 * u / 6, 2 / 3 + t2 * (t / 2 - 1), 2 / 3 + u2 * (u / 2 - 1), t2 * t / 6)
        indices = [np.clip(cell + k, 0, size - 1).astype(np.intp) for k in (-1, 0, 1, 2)]
        stencils.append(list(zip(indices, weights, strict=True)))
    total = 0.0
    for corner in product(*stencils):
        where, (weight, *more) = zip(*corner, strict=True)
        picked = linear(lambda table, where=where: table[where], coefficients)  # type: ignore[misc]
        total = total + picked * (weight * more[0] if more else weight)
    return total


def filtered(values: Array, kernels: Sequence[Array], mode: str) -> Array:
    """Convolve an array along each axis with that axis's weights. `mode` is as in scipy."""
    from scipy.ndimage import convolve1d

    for axis, kernel in enumerate(kernels):
        values = convolve1d(values, kernel, axis, mode=mode)
    return values


def cell_means(coefficients: Array) -> Array:
    """Return the mean of the spline over the cell around each coefficient."""
    return filtered(coefficients, [CELL_MEANS] * coefficients.ndim, "nearest")


def through_means(means: Array, known: Array) -> Array:
    """Return non-negative coefficients whose spline has nearly these means in the `known` cells.

    Using the means themselves would widen every peak. This is Richardson-Lucy deconvolution.
    """
    cover = np.maximum(cell_means(known * 1.0), 1e-300)
    coefficients = cell_means(means * known) / cover
    for _ in range(60):
        ratios = means * known / np.maximum(cell_means(coefficients), 1e-300)
        coefficients = coefficients * cell_means(ratios) / cover
    return coefficients
