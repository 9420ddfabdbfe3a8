"""Hermitian matrices Σ w Bₖ* Bₗ, from symmetric real products of real and imaginary parts."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from zemach.core.arrays import Array, Numeric
from zemach.phasespace.chebyshev import NODES

#: The most entries of the groups' products that are held at once.
_MOST_PRODUCTS = 2**18


class TablePanels(NamedTuple):
    """The way in which each event takes one value from a table."""

    #: The index in the table of the first node of the event's panel, as (events,).
    first: Array
    #: The interpolation weights of that panel's nodes, as (events, nodes).
    weights: Array
    #: The spin factor that multiplies the value: a number, or an array of the shape (events,).
    angular: Numeric


def _fill_parts(functions: Iterable[Array], scale: Array, out: Array) -> None:
    """Write the real and the imaginary part of each function in turn, times `scale`, into `out`."""
    for function, (real, imag) in zip(functions, out.reshape(-1, 2, len(scale)), strict=True):
        np.multiply(function.real, scale, out=real)
        np.multiply(function.imag, scale, out=imag)


def _as_hermitian(products: Array) -> Array:
    """Return Σ Bₖ* Bₗ, given the sums of the products of the rows of `_fill_parts`."""
    cross = products[::2, 1::2]
    return products[::2, ::2] + products[1::2, 1::2] + 1j * (cross - cross.T)


def hermitian(functions: Array, weights: Array) -> Array:
    """Return Σ w Bₖ* Bₗ for complex functions, (functions, events), and weights of any sign."""
    negative = weights < 0
    if negative.any():
        plus, minus = (np.flatnonzero(side) for side in (~negative, negative))
        return hermitian(functions[:, plus], weights[plus]) - hermitian(
            functions[:, minus], -weights[minus]
        )
    parts = np.empty((len(functions), 2, len(weights)))
    scale = np.sqrt(weights)
    np.multiply(functions.real, scale, out=parts[:, 0])
    np.multiply(functions.imag, scale, out=parts[:, 1])
    rows = parts.reshape(2 * len(functions), len(weights))
    return _as_hermitian(rows @ rows.T)  # numpy sees the symmetry and halves the work


class GramSum:
    """The matrix G for which Σ w |A|² = v† G v, summed over blocks of events.

    The vector v has the coefficients of `count` terms with fixed shapes, and then the `size`
    entries of the tables.
    """

    def __init__(self, count: int, size: int) -> None:
        self._count, self._size = count, size
        self._fixed = np.zeros((2 * count, 2 * count))
        #: The products of each entry of the tables with each such entry, and then with the real
        #: and the imaginary part of each fixed term.
        self._tabulated = np.zeros((size, size + 2 * count))

    def add(self, fixed: Iterable[Array], tables: Sequence[TablePanels], weights: Array) -> None:
        """Add events whose weights are not negative. `fixed` yields each fixed term's values.

        Neighbouring events in the same panels are one dense product, so sort them by panel.
        """
        scale, split = np.sqrt(weights), NODES * len(tables)
        rows = np.empty((split + 2 * self._count, len(weights)))
        _fill_parts(fixed, scale, rows[split:])
        self._fixed += rows[split:] @ rows[split:].T
        if tables:
            for index, table in enumerate(tables):
                own = rows[NODES * index : NODES * (index + 1)]
                np.multiply(table.weights.T, scale * table.angular, out=own)
            self._add_groups(rows, np.array([table.first for table in tables]))

    def _add_groups(self, rows: Array, firsts: Array) -> None:
        """Add the tables' products. `firsts` has each event's panels, as (tables, events)."""
        split, width = NODES * len(firsts), self._tabulated.shape[1]
        bounds = np.flatnonzero(np.diff(firsts, prepend=-1, append=-1).any(axis=0))
        step = max(1, _MOST_PRODUCTS // (split * len(rows)))
        left, right = rows[:split], rows.T
        for start in range(0, len(bounds) - 1, step):
            ends = bounds[start : start + step + 1]
            products = np.empty((len(ends) - 1, split, len(rows)))
            for out, (a, b) in zip(products, pairwise(ends.tolist()), strict=True):
                np.matmul(left[:, a:b], right[a:b], out=out)
            columns = np.empty((len(products), len(rows)), int)
            columns[:, :split] = (firsts.T[ends[:-1], :, None] + np.arange(NODES)).reshape(
                -1, split
            )
            columns[:, split:] = np.arange(self._size, width)
            cells = columns[:, :split, None] * width + columns[:, None]
            np.add.at(self._tabulated.reshape(-1), cells.ravel(), products.ravel())

    def matrix(self) -> Array:
        """Return the Hermitian matrix, as (count + size, count + size)."""
        among, parts = np.split(self._tabulated, [self._size], axis=1)
        across = parts[:, ::2] + 1j * parts[:, 1::2]
        return np.block([[_as_hermitian(self._fixed), across.conj().T], [across, among]])
