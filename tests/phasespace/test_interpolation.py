"""The compiled look-up of tables, against a dense matrix of Lagrange's formula."""

import pickle

import numpy as np
import pytest

from zemach.phasespace.chebyshev import NODES, POSITIONS
from zemach.phasespace.interpolation import Interpolation, TablePanels

LENGTH = 5 * NODES


def lookup_and_matrix(rng, parts, rows, events):
    matrix, drawn = np.zeros((events, rows * LENGTH)), []
    for _ in range(parts):
        first = NODES * rng.integers(rows * LENGTH // NODES, size=events)
        drawn.append(TablePanels(first, rng.uniform(-1, 1, events), rng.normal(size=events)))
        for node, at in enumerate(POSITIONS):
            others = np.delete(POSITIONS, node)
            weight = np.prod((drawn[-1].position[:, None] - others) / (at - others), axis=1)
            matrix[np.arange(events), first + node] += weight * drawn[-1].factor
    return pickle.loads(pickle.dumps(Interpolation(drawn, LENGTH, rows))), matrix


@pytest.mark.parametrize("kind", [1, 1 + 1j])
@pytest.mark.parametrize(
    ("parts", "rows", "functions", "events"),
    [(1, 1, 1, 1), (2, 1, 3, 50), (4, 6, 13, 300), (2, 3, 2, 0)],
)
def test_both_directions_equal_the_dense_matrix(kind, parts, rows, functions, events):
    rng = np.random.default_rng(1)
    lookup, matrix = lookup_and_matrix(rng, parts, rows, events)

    def numbers(*shape):
        return rng.normal(size=shape) * kind + rng.normal(size=shape)

    table, weights = numbers(functions, rows, LENGTH), numbers(2 * events)[::2]
    expected = table.reshape(functions, -1) @ matrix.T
    np.testing.assert_allclose(lookup.values(table.transpose(1, 0, 2)), expected, atol=1e-11)
    np.testing.assert_allclose(lookup.spread(weights), weights @ matrix, atol=1e-11)
