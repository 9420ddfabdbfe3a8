"""The banded convolution on strips, against one dense matrix for each line."""

import numpy as np
import pytest

from zemach.amplitudes.dalitz.convolution import SmearingComponent, SmearingMap
from zemach.phasespace.chebyshev import NODES

PANELS, LINES, SIZE = np.array([0, 0, 1, 2, 2]), 4, 96


@pytest.mark.parametrize("runs", [(20,), (4,), (1,), (20, 20, 4, 2)])
def test_both_directions_equal_the_dense_map_however_many_lines_share_a_matrix(runs):
    rng = np.random.default_rng(1)
    weights = rng.normal(size=(len(PANELS), LINES, NODES))
    band = np.exp(-0.1 * np.subtract.outer(np.arange(SIZE), np.arange(SIZE) + 5) ** 2)
    components = [
        SmearingComponent(
            band * rng.normal(size=(20 // run, SIZE, SIZE)),
            np.arange(20).reshape(-1, LINES) // run,
            rng.random((len(PANELS), LINES)),
        )
        for run in runs
    ]
    dense = sum(c.matrices[c.chosen] * c.factors[:, :, None, None] for c in components)
    values, pulls = rng.normal(size=(3, NODES, 2, SIZE)), rng.normal(size=(5 * LINES, SIZE))
    expected = np.einsum("plmt,pln,pnft->plfm", dense, weights, values[PANELS], optimize=True)
    values, expected = values.reshape(-1, 2, SIZE), expected.reshape(-1, 2, SIZE)
    convolution = SmearingMap(PANELS, weights, components)
    np.testing.assert_allclose(convolution.forward(values), expected, atol=1e-9)
    np.testing.assert_allclose(
        np.einsum("ns,nfs->f", convolution.backward(pulls), values),
        np.einsum("ls,lfs->f", pulls, expected),
        rtol=1e-9,
    )
