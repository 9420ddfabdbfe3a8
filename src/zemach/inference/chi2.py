"""Tail probabilities, and χ² over cells that are merged until each expects enough."""

import heapq
import math
from typing import NamedTuple

import numpy as np

from zemach.core.arrays import Array

#: Beyond this x, erfc(√x) is about to underflow, and its asymptotic series is accurate.
_FAR_TAIL = 600


def log_tail(chi2: float, degrees: int) -> float:
    """Return log P(χ² ≥ chi2), also where that probability is too small for a float.

    With x = χ²/2, it is a finite sum of terms xᵖ e⁻ˣ / p!. Odd degrees add erfc(√x).
    """
    if not 0 < (x := chi2 / 2) < math.inf:
        return 0.0 if x <= 0 else -x
    powers = np.arange(degrees / 2 - 1, -0.5, -1).tolist()
    logs = [p * math.log(x) - x - math.lgamma(p + 1) for p in powers]
    if degrees % 2 and x < _FAR_TAIL:
        logs.append(math.log(math.erfc(math.sqrt(x))))
    elif degrees % 2:
        series = -1 / (2 * x) * (1 - 3 / (2 * x) * (1 - 5 / (2 * x)))
        logs.append(math.log1p(series) - x - math.log(math.pi * x) / 2)
    return float(np.minimum(np.logaddexp.reduce(logs), 0))


def significance(log_p: float) -> float:
    """Convert the log of a p-value to Gaussian standard deviations, with both tails.

    For one degree of freedom the result is √χ².
    """
    from scipy import special

    return abs(float(special.ndtri_exp(log_p - math.log(2))))


def merged(sizes: Array, used: Array, least: float) -> Array:
    """Return the index of the group of each cell of a grid, or -1 where the cell is not `used`.

    The smallest group joins its smallest neighbour, until none is below `least`.
    """
    cells = np.arange(sizes.size).reshape(sizes.shape)
    totals = {int(cell): float(sizes.flat[cell]) for cell in cells[used]}
    members, near = {c: [c] for c in totals}, {c: set[int]() for c in totals}
    for axis in range(sizes.ndim):
        along = np.moveaxis(cells, axis, 0)
        for a, b in zip(along[:-1].ravel().tolist(), along[1:].ravel().tolist(), strict=True):
            if a in near and b in near:
                near[a].add(b)
                near[b].add(a)
    queue = sorted((total, cell) for cell, total in totals.items() if total < least)
    while queue and len(totals) > 1:
        total, small = heapq.heappop(queue)
        if totals.get(small) != total:
            continue
        del totals[small]
        around = near.pop(small)
        host = min(around or totals, key=lambda cell: (totals[cell], cell))
        totals[host] += total
        members[host] += members.pop(small)
        for cell in around:
            near[cell] = near[cell] - {small} | (around - {host} if cell == host else {host})
        if totals[host] < least:
            heapq.heappush(queue, (totals[host], host))
    groups = np.full(sizes.size, -1)
    for index, group in enumerate(members.values()):
        groups[group] = index
    return groups.reshape(sizes.shape)


class Agreement(NamedTuple):
    """A comparison of observed with expected counts in groups of merged cells.

    `groups` has the grid's shape and comes from `merged`. The other arrays are (groups,).
    """

    groups: Array
    seen: Array
    expected: Array
    pulls: Array

    @property
    def chi2(self) -> float:
        """The sum of the squared pulls of all groups."""
        return float(self.pulls @ self.pulls)

    @property
    def map(self) -> Array:
        """The pull of each cell's group, in the grid's shape; NaN for a cell in no group."""
        return np.append(self.pulls, np.nan)[self.groups]


def _summed(groups: Array, values: Array) -> Array:
    return np.bincount(groups.ravel() + 1, values.ravel())[1:]


def agreement(groups: Array, seen: Array, expected: Array, variances: Array) -> Agreement:
    """Sum the counts and variances of the cells in each group, and work out the groups' pulls."""
    seen, expected, variances = (_summed(groups, each) for each in (seen, expected, variances))
    return Agreement(groups, seen, expected, (seen - expected) / np.sqrt(variances))


def units(groups: Array, sums: Array, squares: Array) -> Array:
    """Return for each cell the weight that counts as one event in its group: Σ w² / Σ w."""
    above, below = _summed(groups, squares), _summed(groups, sums)
    overall = np.full(len(below), squares.sum() / sums.sum())
    return np.divide(above, below, out=overall, where=below > 0)[groups]
