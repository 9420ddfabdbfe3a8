"""Cubic B-splines on a regular grid. Coefficients that are not negative give a function that is
not, with two continuous derivatives."""

from collections.abc import Sequence
from functools import partial, reduce
from itertools import product
from operator import add, mul

import numpy as np

from zemach.autodiff.jets import Jet, linear, value_of
from zemach.core.arrays import Array, Numeric

#: The spline smooths its coefficients as a kernel of this variance would, in grid steps.
VARIANCE = 1 / 3
#: What a coefficient contributes to the mean over the cells around its own.
CELL_MEANS = np.array([1, 76, 230, 76, 1]) / 384
#: The number of points that are evaluated at a time, so that they stay in the processor's cache.
_CHUNK = 4096


def spline(coefficients: Numeric, positions: Sequence[Numeric]) -> Numeric:
    """Return the spline's values at `positions`, given in grid steps from the first coefficient.

    There is one array of positions for each axis. The outermost coefficients repeat beyond the
    grid.
    """
    if not any(isinstance(each, Jet) for each in (coefficients, *positions)):
        points = np.broadcast_arrays(*positions)
        return _plain(np.asarray(coefficients), [x.ravel() for x in points]).reshape(
            points[0].shape
        )
    stencils = map(_neighbours, positions, value_of(coefficients).shape)
    total = 0.0
    for corner in product(*stencils):
        where, (weight, *more) = zip(*corner, strict=True)
        picked = linear(lambda table, where=where: table[where], coefficients)  # type: ignore[misc]
        total = total + picked * (weight * more[0] if more else weight)
    return total


def _neighbours(position: Numeric, size: int) -> list[tuple[Array, Numeric]]:
    """Return the index and the weight of each of the four coefficients around the positions."""
    cell = np.floor(np.nan_to_num(value_of(position)))
    t = position - cell
    u = 1 - t
    t2, u2 = t * t, u * u
    weights = (u2 * u / 6, 2 / 3 + t2 * (t / 2 - 1), 2 / 3 + u2 * (u / 2 - 1), t2 * t / 6)
    indices = [np.clip(cell + k, 0, size - 1).astype(np.intp) for k in (-1, 0, 1, 2)]
    return list(zip(indices, weights, strict=True))


def projected(weights: Numeric, positions: Numeric, size: int) -> Numeric:
    """Share weighted points among `size` B-splines, and return the sums as (size,)."""
    return sum(
        linear(partial(np.bincount, index, minlength=size), share * weights)
        for index, share in _neighbours(positions, size)
    )


def _padded(table: Array, positions: Sequence[Array]) -> tuple[Array, Sequence[Array]]:
    """Return an equivalent table and positions, with all the coefficients that those need."""
    ends = list(zip(positions, table.shape, strict=True))
    if not all(x.min() >= 1 and x.max() < size - 2 for x, size in ends):
        positions = [np.clip(np.where(x == x, x, 0), -1, size) + 2 for x, size in ends]
        table = np.pad(table, (2, 3), "edge")
    return np.ascontiguousarray(table, dtype=float), positions


def _plain(table: Array, positions: Sequence[Array]) -> Array:
    """Return the spline's values at points, as (points,), where nothing has derivatives."""
    if not len(found := np.empty(len(positions[0]))):
        return found
    if len(positions) == 2 and (on_lines := _on_lines(table, *positions)) is not None:
        return on_lines
    table, positions = _padded(table, positions)
    flat, strides = table.ravel(), np.array(table.strides) // table.itemsize
    offsets = np.indices((4,) * table.ndim).reshape(table.ndim, -1).T @ strides
    space = np.empty((len(offsets), min(len(found), _CHUNK)))
    for start in range(0, len(found), _CHUNK):
        firsts, weights = zip(
            *(_stencil(x[start : start + _CHUNK]) for x in positions), strict=True
        )
        corner = reduce(add, map(mul, firsts, strides))
        values = space[:, : len(corner)]
        for row, offset in zip(values, offsets, strict=True):
            flat[offset:].take(corner, out=row, mode="clip")
        for along in reversed(weights):
            values = np.einsum("rkp,kp->rp", values.reshape(-1, 4, len(corner)), along)
        found[start : start + _CHUNK] = values[0]
    return found


def _stencil(x: Array) -> tuple[Array, Array]:
    """Return the first of the four coefficients around each x ≥ 1, and weights as (4, points)."""
    cell, weights = x.astype(np.intp), np.empty((4, len(x)))
    t = x - cell
    for outer, inner, distance in ((weights[0], weights[2], 1 - t), (weights[3], weights[1], t)):
        square = distance * distance
        np.multiply(square, distance / 6, out=outer)
        np.add(3 * outer - square, 2 / 3, out=inner)
    return cell - 1, weights


def _on_lines(table: Array, x: Array, y: Array) -> Array | None:
    """Return the spline's values if the points lie on lines of fixed x that all have the same y.

    The points of a rule on a rectangle do. The first and the last line may be cut short.
    """
    starts = np.flatnonzero(x[1:] != x[:-1]) + 1
    if not 2 <= len(starts) <= len(x) // 32:
        return None
    size = starts[1] - starts[0]
    regular = (np.diff(starts) == size).all() and max(starts[0], len(x) - starts[-1]) <= size
    if not (regular and (y[size:] == y[:-size]).all()):
        return None
    table, axes = _padded(table, [x[np.append(0, starts)], y[starts[0] : starts[1]]])
    for along in axes:
        first, weights = _stencil(along)
        table = np.einsum("kpr,kp->rp", table[first + np.arange(4)[:, None]], weights)
    return table.ravel()[size - starts[0] :][: len(x)]


def cell_means(coefficients: Array) -> Array:
    """Return the mean of the spline over the cell around each coefficient."""
    for axis, size in enumerate(coefficients.shape):
        neighbours = np.clip(np.arange(size)[:, None] + np.arange(-2, 3), 0, size - 1)
        coefficients = np.moveaxis(coefficients.take(neighbours, axis), axis + 1, -1) @ CELL_MEANS
    return coefficients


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
