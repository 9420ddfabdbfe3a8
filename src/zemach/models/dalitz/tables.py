"""Lineshapes with free parameters, tabulated so that an amplitude is linear in the table.

Each event then holds only interpolation weights, and a normalisation sample reduces once to a
matrix: moving a mass costs the same whatever the size of the simulation.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from zemach.core.arrays import Array, Numeric, length
from zemach.core.jets import linear
from zemach.core.parameters import Point
from zemach.models.dalitz.terms import Pairs, Term
from zemach.models.quadrature import edges_within

NODES = 8
_TOLERANCE = 2e-7
_DEEPEST = 30
_POSITIONS = -np.cos(np.pi * (np.arange(NODES) + 0.5) / NODES)
#: The interpolation error peaks between the nodes and at the ends.
_CHECKS = -np.cos(np.pi * np.arange(NODES + 1) / NODES) * (1 - 1e-6)
_TO_SERIES = np.linalg.inv(np.polynomial.chebyshev.chebvander(_POSITIONS, NODES - 1))


def _lagrange(x: Array) -> Array:
    return np.polynomial.chebyshev.chebvander(x, NODES - 1) @ _TO_SERIES


class Table:
    """Chebyshev panels in a variable t that makes square roots smooth.

    Between two cusps or ends a and b, s = a + (b - a) sin²(π t / 2), with t counted on from one
    such segment to the next.
    """

    def __init__(self, term: Term, anchors: Sequence[Point]) -> None:
        self.term = term
        self._ends = edges_within(*term.channel.limits, np.array(term.line.cusps))
        segments = len(self._ends) - 1
        seeds = [self._to_t(term.landmarks(point)) for point in anchors]
        edges = edges_within(0, segments, np.arange(4 * segments) / 4, *seeds)
        for _ in range(_DEEPEST):
            errors = np.max([self._errors(edges, point) for point in anchors], axis=0)
            if not (rough := errors > _TOLERANCE).any():
                break
            edges = np.sort(np.concatenate([edges, (edges[1:] + edges[:-1])[rough] / 2]))
        self._edges = edges
        self._nodes = self._points(edges, _POSITIONS).ravel()
        self._pieces = len(term.radial(self._nodes[:1], anchors[0]))
        self.size = self._pieces * len(self._nodes)

    def _to_t(self, s: Array) -> Array:
        segment = np.searchsorted(self._ends[1:-1], s)
        share = (s - self._ends[segment]) / np.diff(self._ends)[segment]
        return segment + np.arcsin(np.sqrt(np.clip(share, 0, 1))) * (2 / np.pi)

    def _points(self, edges: Array, positions: Array) -> Array:
        """Values of s, as (panels, positions)."""
        t = edges[:-1, None] + np.diff(edges)[:, None] * (positions + 1) / 2
        segment = t.astype(int)
        share = np.sin(np.pi / 2 * (t - segment)) ** 2
        return self._ends[segment] + np.diff(self._ends)[segment] * share

    def _errors(self, edges: Array, point: Point) -> Array:
        """In each panel, relative to the lineshape's size there."""
        known, exact = (
            np.array(self.term.radial(self._points(edges, positions), point))
            for positions in (_POSITIONS, _CHECKS)
        )
        size = np.abs(exact).max(axis=2)
        floor = 1e-6 * size.max(axis=1, keepdims=True) + 1e-300
        return (np.abs(known @ _lagrange(_CHECKS).T - exact).max(axis=2) / (size + floor)).max(0)

    def error(self, point: Point) -> float:
        return float(self._errors(self._edges, point).max())

    def values(self, point: Point) -> Numeric:
        count, whole = len(self._nodes), 0j

        for index, piece in enumerate(self.term.radial(self._nodes, point)):

            def padded(part: Numeric, start: int = index * count) -> Array:
                out = np.zeros(self.size, complex)
                out[start : start + count] = part
                return out

            whole = whole + linear(padded, piece)
        return whole

    def interpolation(self, pairs: Pairs) -> Any:
        """The sparse real matrix, (events, size), that turns `values` into the term's."""
        from scipy import sparse

        weights, columns = [], []
        for pair in map(pairs.__getitem__, self.term.assignments):
            t = self._to_t(pair.s)
            panel = np.searchsorted(self._edges[1:-1], t)
            local = _lagrange(2 * (t - self._edges[panel]) / np.diff(self._edges)[panel] - 1)
            for index, angular in enumerate(self.term.angular(pair)):
                weights.append(local * np.reshape(angular, (-1, 1)))
                first = index * len(self._nodes) + panel * NODES
                columns.append(first[:, None] + np.arange(NODES))
        events = length(pairs.columns)
        starts = np.arange(events + 1) * len(weights) * NODES
        entries = (np.hstack(weights).ravel(), np.hstack(columns).ravel(), starts)
        return sparse.csr_array(entries, shape=(events, self.size))
