"""Hermitian matrices Σ w Bₖ* Bₗ, from symmetric real products of real and imaginary parts."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from zemach.core.arrays import Array
from zemach.phasespace.chebyshev import NODES, POLYNOMIALS, fill_powers
from zemach.phasespace.interpolation import TablePanels

#: The most entries of the groups' products that are held at once.
_MOST_PRODUCTS = 2**18


class Gram(NamedTuple):
    """The blocks of the Hermitian matrix G for which Σ w |A|² = v† G v.

    The vector v has the coefficients of the terms with fixed shapes, and then the tables' entries.
    """

    #: A complex matrix, as (terms, terms).
    fixed: Array
    #: A complex matrix, as (entries, terms).
    across: Array
    #: A real and symmetric matrix, as (entries, entries).
    among: Array

    @classmethod
    def of_parts(cls, products: Array, count: int) -> "Gram":
        """Convert the products of the real and imaginary parts of `count` terms, and of entries."""
        split = 2 * count
        across = products[split:, :split:2] + 1j * products[split:, 1:split:2]
        return cls(_as_hermitian(products[:split, :split]), across, products[split:, split:])

    def plus(self, other: "Gram", sign: float = 1.0) -> "Gram":
        """Return the sum of the two matrices, or with a `sign` of -1 their difference."""
        return Gram(*(a + sign * b for a, b in zip(self, other, strict=True)))


def _rows(count: int, events: int) -> Array:
    """Return an empty matrix. Its rows are not a power of two apart, which would slow BLAS down."""
    return np.empty((count, events + 8))[:, :events]


def _fill_parts(functions: Iterable[Array], scale: Array, out: Array) -> None:
    """Write the real and the imaginary part of each function in turn, times `scale`, into `out`."""
    for function, real, imag in zip(functions, out[::2], out[1::2], strict=True):
        np.multiply(function.real, scale, out=real)
        np.multiply(function.imag, scale, out=imag)


def _as_hermitian(products: Array) -> Array:
    """Return Σ Bₖ* Bₗ, given the sums of the products of the rows of `_fill_parts`."""
    cross = products[::2, 1::2]
    return products[::2, ::2] + products[1::2, 1::2] + 1j * (cross - cross.T)


def hermitian(functions: Sequence[Array] | Array, weights: Array) -> Array:
    """Return Σ w Bₖ* Bₗ for weights of any sign, and complex functions that each are (events,)."""
    rows = _rows(2 * len(functions), len(weights))
    _fill_parts(functions, np.sqrt(np.abs(weights)), rows)
    negative = weights < 0
    # numpy sees the symmetry of each product, and halves the work.
    if not negative.any():
        return _as_hermitian(rows @ rows.T)
    plus, minus = (rows.take(np.flatnonzero(side), axis=1) for side in (~negative, negative))
    return _as_hermitian(plus @ plus.T - minus @ minus.T)


class GramSum:
    """A `Gram` matrix of `count` fixed terms and `size` entries, summed over blocks of events."""

    def __init__(self, count: int, size: int) -> None:
        self._count, self._size = count, size
        self._fixed = np.zeros((2 * count, 2 * count))
        #: The products of each power of the position in each panel with each such power, and then
        #: with the real and the imaginary part of each fixed term.
        self._tabulated = np.zeros((size, size + 2 * count))

    def add(self, fixed: Iterable[Array], tables: Sequence[TablePanels], weights: Array) -> None:
        """Add events whose weights are not negative. `fixed` yields each fixed term's values.

        Neighbouring events in the same panels are one dense product, so sort them by panel.
        """
        scale, split = np.sqrt(weights), NODES * len(tables)
        rows = _rows(split + 2 * self._count, len(weights))
        _fill_parts(fixed, scale, rows[split:])
        self._fixed += rows[split:] @ rows[split:].T
        if tables:
            for index, table in enumerate(tables):
                own = rows[NODES * index : NODES * (index + 1)]
                fill_powers(table.position, scale * table.factor, own)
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

    def matrix(self) -> Gram:
        """Return the sum, with the powers in each panel turned into its nodes' polynomials."""
        size, width = self._tabulated.shape
        rows = POLYNOMIALS.T @ self._tabulated.reshape(size // NODES, NODES, width)
        among, parts = np.split(rows.reshape(size, width), [size], axis=1)
        among = (among.reshape(-1, NODES) @ POLYNOMIALS).reshape(size, size)
        return Gram(_as_hermitian(self._fixed), parts[:, ::2] + 1j * parts[:, 1::2], among)
