"""The linear map that convolves functions of s and cos θ with a resolution in s."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from zemach.core.arrays import Array
from zemach.phasespace.chebyshev import NODES, Panels, located
from zemach.phasespace.quadrature import gauss

#: Entries below this share of their row are left out, where they lie far from the diagonal.
_NEGLIGIBLE = 1e-12
_BAND_ROWS = 5 * NODES


def convolution_matrices(
    panels: Panels, measure: Callable[[Array], Array], shifts: Array, table: Array
) -> Array:
    """Return ∫ R(s - s′) J(s′) times each node's polynomial in s′, as (kernels, measured, true).

    `table` has each kernel R at the nodes of the panels between `shifts`, and `measure` is J. The
    integral is divided at the edges of the kernel's panels and of the grid's. Between those, both
    factors are polynomials, so Gauss rules are exact.
    """
    count, kernels = len(panels.edges) - 1, table.transpose(1, 0, 2)
    found = np.zeros((len(table), count * NODES * count, NODES))
    for index, nodes in enumerate(panels.points()):
        cuts = np.minimum(panels.to_t(nodes[:, None] - shifts), panels.edges[-1])
        edges = np.sort(np.hstack([cuts, np.clip(panels.edges, cuts[:, -1:], cuts[:, :1])]))
        node, piece = np.nonzero(np.diff(edges) > 1e-13)
        if not len(node):
            continue
        t, weights = gauss(edges[node, piece], edges[node, piece + 1], NODES)
        true, slope = panels.to_s(t)
        kernel_panel, kernel_weights = located(shifts, nodes[node].repeat(NODES) - true)
        panel, own = located(panels.edges, t)
        own *= (weights * slope * measure(true))[:, None]
        shape = (-1, NODES, NODES)
        pieces = kernel_weights.reshape(shape).transpose(0, 2, 1) @ own.reshape(shape)
        integrals = kernels[kernel_panel[::NODES]] @ pieces
        places = (index * NODES + node) * count + panel[::NODES]
        reached, starts = np.unique(places, return_index=True)
        found[:, reached] = np.add.reduceat(integrals, starts).transpose(1, 0, 2)
    return found.reshape(len(table), count * NODES, -1)


class _Banded:
    """A square matrix, held as the blocks of rows and columns that are not negligible."""

    def __init__(self, matrix: Array) -> None:
        sizes = np.abs(matrix)
        kept = sizes >= _NEGLIGIBLE * sizes.sum(axis=1, keepdims=True)
        self._blocks = []
        for start in range(0, len(matrix), _BAND_ROWS):
            rows = slice(start, start + _BAND_ROWS)
            used = np.flatnonzero(kept[rows].any(axis=0))
            columns = slice(used[0], used[-1] + 1)
            self._blocks.append((rows, columns, matrix[rows, columns].T.copy()))

    def forward(self, values: Array, out: Array) -> None:
        """Write the matrix times each function into `out`. Both have the shape (functions, s)."""
        for rows, columns, block in self._blocks:
            np.matmul(values[:, columns], block, out=out[:, rows])

    def backward(self, weights: Array) -> Array:
        """Return the transposed matrix times each row of `weights`, as (functions, s)."""
        found = np.zeros(weights.shape[::-1])  # BLAS is quicker this way round for few functions.
        for rows, columns, block in self._blocks:
            found[columns] += block @ weights[:, rows].T
        return found.T


class SmearingComponent(NamedTuple):
    """One component of a resolution, on the lines of cos θ."""

    #: Its distinct matrices in s, as (matrices, measured, true).
    matrices: Array
    #: The index of each line's matrix, and the factor on it, both as (strips, lines of a strip).
    chosen: Array
    factors: Array


class SmearingMap:
    """The map from values on a grid in s and cos θ to convolved ones, on strips of cos θ.

    A strip is a few lines of fixed cos θ. It lies in the grid's panel that `panels` gives, and
    `weights` interpolate to its lines, as (strips, lines of a strip, nodes of a panel).
    """

    def __init__(
        self, panels: Array, weights: Array, components: Sequence[SmearingComponent]
    ) -> None:
        strips, self._order, _ = weights.shape
        self._nodes = [slice(NODES * panel, NODES * (panel + 1)) for panel in panels]
        #: The components with one matrix for all lines, which is applied before the interpolation.
        self._common: list[tuple[_Banded, Array]] = []
        #: For each strip, the other matrices with their weights, and the lines that they serve.
        self._own: list[list[tuple[_Banded, Array, slice]]] = [[] for _ in range(strips)]
        for matrices, chosen, factors in components:
            banded, scaled = list(map(_Banded, matrices)), weights * factors[:, :, None]
            if len(banded) == 1:
                self._common.append((banded[0], scaled))
                continue
            for own, indices, to_lines in zip(self._own, chosen, scaled, strict=True):
                step = 1 if np.ptp(indices) else self._order
                for first in range(0, self._order, step):
                    lines = slice(first, first + step)
                    own.append((banded[indices[first]], to_lines[lines], lines))

    def forward(self, values: Array) -> Array:
        """Convolve functions, from (nodes in cos θ, functions, s) to (lines, functions, s).

        It works on one strip at a time, which stays in the processor's cache.
        """
        count, flat = values.shape[2], values.reshape(len(values), -1)
        found = np.empty((len(self._nodes), self._order, flat.shape[1]))
        convolved = np.empty((len(self._common), *flat.shape))
        for (matrix, _), result in zip(self._common, convolved, strict=True):
            matrix.forward(values.reshape(-1, count), result.reshape(-1, count))
        for strip, (nodes, out) in enumerate(zip(self._nodes, found, strict=True)):
            if self._common:
                np.matmul(self._common[0][1][strip], convolved[0, nodes], out=out)
            else:
                out[:] = 0
            for (_, to_lines), result in zip(self._common[1:], convolved[1:], strict=True):
                out += to_lines[strip] @ result[nodes]
            for matrix, to_lines, lines in self._own[strip]:
                true = to_lines @ flat[nodes]
                measured = np.empty(true.shape)
                matrix.forward(true.reshape(-1, count), measured.reshape(-1, count))
                out[lines] += measured
        return found.reshape(-1, *values.shape[1:])

    def backward(self, weights: Array) -> Array:
        """Apply the transposed map, from weights (lines, s) to (nodes in cos θ, s)."""
        strips = weights.reshape(len(self._nodes), self._order, -1)
        found = np.zeros((self._nodes[-1].stop, weights.shape[1]))
        for matrix, to_lines in self._common:
            at_nodes = np.zeros(found.shape)
            for nodes, part in zip(self._nodes, to_lines.transpose(0, 2, 1) @ strips, strict=True):
                at_nodes[nodes] += part
            found += matrix.backward(at_nodes)
        for nodes, own, strip in zip(self._nodes, self._own, strips, strict=True):
            for matrix, to_lines, lines in own:
                found[nodes] += to_lines.T @ matrix.backward(strip[lines])
        return found
