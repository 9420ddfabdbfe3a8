"""Splines, against scipy's."""

import numpy as np
import pytest
from scipy.ndimage import map_coordinates

from zemach.phasespace.splines import cell_means, spline


def by_scipy(table, positions):
    padded = np.pad(table, 20, "edge")
    return map_coordinates(padded, np.array(positions) + 20, prefilter=False)


@pytest.mark.parametrize("shape", [(9,), (9, 14), (1, 2)])
@pytest.mark.parametrize("beyond", [-1.0, 5.0])
def test_values_at_scattered_points_equal_scipys_within_and_beyond_the_grid(shape, beyond):
    rng = np.random.default_rng(1)
    table = rng.random(shape[::-1]).T
    positions = [(n - 1 + 2 * beyond) * rng.random(5000) - beyond for n in shape]
    np.testing.assert_allclose(spline(table, positions), by_scipy(table, positions), atol=1e-13)


@pytest.mark.parametrize("part", [slice(None), slice(17, -3), slice(49, 151)])
@pytest.mark.parametrize("moved", [None, 0, 1])
def test_values_on_lines_equal_scipys_even_if_one_point_is_off_its_line(part, moved):
    rng = np.random.default_rng(1)
    table = rng.random((9, 14))
    grid = np.meshgrid(rng.uniform(-2, 11, 7), rng.uniform(-2, 16, 50), indexing="ij")
    positions = [each.ravel()[part] for each in grid]
    if moved is not None:
        positions[moved][-1] += 0.3
    np.testing.assert_allclose(spline(table, positions), by_scipy(table, positions), atol=1e-13)


def test_a_spline_is_never_negative_and_takes_its_end_values_at_infinity():
    table = np.array([2.0, 0, 0, 0, 0, 1, 0, 0, 0, 3])
    near = np.add.outer(np.arange(10), [-1e-9, -1e-15, 0, 1e-15, 1e-9])
    assert spline(table, [near]).min() >= 0
    assert spline(table, [np.array([-np.inf, np.inf])]) == pytest.approx([2, 3])
    assert spline(table, [np.empty(0)]).shape == (0,)


@pytest.mark.parametrize("shape", [(1,), (7,), (2, 6)])
def test_the_mean_in_each_cell_is_that_of_the_spline_over_it(shape):
    table, (x, w) = np.random.default_rng(1).random(shape), np.polynomial.legendre.leggauss(2)
    # The spline is one cubic in each half of a cell, so these points are exact.
    offsets, weights = np.append(x - 1, x + 1) / 4, np.tile(w, 2) / 4
    axes = [np.add.outer(np.arange(size), offsets).ravel() for size in shape]
    means = by_scipy(table, np.meshgrid(*axes, indexing="ij"))
    for size in shape:
        means = np.einsum("ck...,k->...c", means.reshape(size, 4, *means.shape[1:]), weights)
    np.testing.assert_allclose(cell_means(table), means, atol=1e-13)
