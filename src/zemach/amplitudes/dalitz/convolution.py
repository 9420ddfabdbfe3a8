"""The linear map that convolves functions of s and cos θ with a resolution in s."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from operator import iadd
from typing import NamedTuple

import numpy as np

from zemach.core.arrays import Array
from zemach.phasespace.chebyshev import NODES, Panels, located
from zemach.phasespace.quadrature import gauss

#: Entries below this share of their row are left out, where they lie far from the diagonal.
_NEGLIGIBLE = 1e-12
_BAND_ROWS = 5 * NODES
#: The lines of cos θ that are convolved together. It is at least those of one strip.
_BATCH_LINES = 4 * NODES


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
    """Square matrices, held as the blocks of rows and columns that are not negligible in all."""

    def __init__(self, matrices: Array) -> None:
        sizes = np.abs(matrices)
        kept = (sizes >= _NEGLIGIBLE * sizes.sum(axis=2, keepdims=True)).any(axis=0)
        self._count, self._size, _ = matrices.shape
        self._blocks = []
        for start in range(0, self._size, _BAND_ROWS):
            rows = slice(start, start + _BAND_ROWS)
            used = np.flatnonzero(kept[rows].any(axis=0))
            columns = slice(used[0], used[-1] + 1)
            self._blocks.append((rows, columns, matrices[:, rows, columns].mT.copy()))

    def forward(self, values: Array) -> Array:
        """Apply each matrix to an equal share of some functions, which have s as the last axis."""
        shares = values.reshape(self._count, -1, self._size)
        found = np.empty(shares.shape)
        for rows, columns, block in self._blocks:
            np.matmul(shares[:, :, columns], block, out=found[:, :, rows])
        return found.reshape(values.shape)

    def backward(self, weights: Array) -> Array:
        """Apply the transposed matrices in the same way."""
        shares = weights.reshape(self._count, -1, self._size).mT
        found = np.zeros(shares.shape)  # BLAS is quicker this way round for few functions.
        for rows, columns, block in self._blocks:
            found[:, columns] += block @ shares[:, rows]
        return found.mT.reshape(weights.shape)


class SmearingComponent(NamedTuple):
    """One component of a resolution, on the lines of cos θ."""

    #: Its distinct matrices in s, as (matrices, measured, true).
    matrices: Array
    #: The index of each line's matrix, and the factor on it, both as (strips, lines of a strip).
    chosen: Array
    factors: Array


class _Batch(NamedTuple):
    """Neighbouring strips in one panel of cos θ, which are convolved together."""

    nodes: slice
    lines: slice
    #: For the components with one matrix: the weights from the nodes, as (lines, nodes).
    common: list[Array]
    #: For the others: such weights, and the matrices of the strips or of their single lines.
    own: list[tuple[Array, _Banded]]


class SmearingMap:
    """The map from values on a grid in s and cos θ to convolved ones, on strips of cos θ.

    A strip is a few lines of fixed cos θ. It lies in the grid's panel that `panels` gives, and
    `weights` interpolate to its lines, as (strips, lines of a strip, nodes of a panel).
    """

    def __init__(
        self, panels: Array, weights: Array, components: Sequence[SmearingComponent]
    ) -> None:
        #: The matrices that are the same for all lines. They are applied before the interpolation.
        self._common = [_Banded(each.matrices) for each in components if len(each.matrices) == 1]
        self._batches, order = list[_Batch](), weights.shape[1]
        for panel in np.unique(panels).tolist():
            strips = np.flatnonzero(panels == panel)
            for some in np.array_split(strips, -(-len(strips) * order // _BATCH_LINES)):
                nodes = slice(NODES * panel, NODES * (panel + 1))
                batch = _Batch(nodes, slice(order * some[0], order * (some[-1] + 1)), [], [])
                for matrices, chosen, factors in components:
                    to_lines = (weights[some] * factors[some, :, None]).reshape(-1, NODES)
                    if len(matrices) == 1:
                        batch.common.append(to_lines)
                        continue
                    step = 1 if np.ptp(chosen[some], axis=1).any() else order
                    batch.own.append((to_lines, _Banded(matrices[chosen[some].ravel()[::step]])))
                self._batches.append(batch)

    def forward(self, values: Array) -> Array:
        """Convolve functions, from (nodes in cos θ, functions, s) to (lines, functions, s).

        It works on one batch of strips at a time, which stays in the processor's cache.
        """
        flat = values.reshape(len(values), -1)
        convolved = [matrix.forward(flat) for matrix in self._common]
        found = np.empty((self._batches[-1].lines.stop, flat.shape[1]))
        for nodes, lines, common, own in self._batches:
            parts = [
                to_lines @ each[nodes] for to_lines, each in zip(common, convolved, strict=True)
            ]
            parts += [matrices.forward(to_lines @ flat[nodes]) for to_lines, matrices in own]
            found[lines] = reduce(iadd, parts)
        return found.reshape(-1, *values.shape[1:])

    def backward(self, weights: Array) -> Array:
        """Apply the transposed map, from weights (lines, s) to (nodes in cos θ, s)."""
        found, *at_nodes = np.zeros(
            (1 + len(self._common), self._batches[-1].nodes.stop, weights.shape[1])
        )
        for nodes, lines, common, own in self._batches:
            for to_lines, summed in zip(common, at_nodes, strict=True):
                summed[nodes] += to_lines.T @ weights[lines]
            for to_lines, matrices in own:
                found[nodes] += to_lines.T @ matrices.backward(weights[lines])
        return sum(map(_Banded.backward, self._common, at_nodes), found)
