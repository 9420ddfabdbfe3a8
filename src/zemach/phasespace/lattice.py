"""Evenly spread points in two variables, for integrands that jump along unknown curves."""

from collections.abc import Sequence

import numpy as np

from zemach.core.arrays import join
from zemach.phasespace.base import Chart
from zemach.phasespace.binning import bin_of
from zemach.phasespace.quadrature import Rule

#: The steps along the second variable are this share of its range, so that no two are alike.
_GOLDEN = (np.sqrt(5) - 1) / 2


def lattice_rule(charts: Sequence[Chart], count: int) -> Rule:
    """Return `count` weighted points, of which each cell of each chart gets the same share.

    No two points have the same coordinate, so a jump along a line does no more harm than another.
    """
    steps = np.arange(count // len(charts)) + 0.5
    uniform = steps / len(steps), steps * _GOLDEN % 1
    parts = []
    for chart in charts:
        pairs = zip(uniform, chart.edges, strict=True)
        parts.append(
            chart.to_columns([np.interp(u, np.linspace(0, 1, len(e)), e) for u, e in pairs])
        )
    columns, density = join(parts), np.zeros(len(steps) * len(charts))
    for chart in charts:
        coordinates, volume = chart.from_columns(columns)
        for x, edges in zip(coordinates, chart.edges, strict=True):
            volume = volume * (len(edges) - 1) * np.diff(edges)[bin_of(edges, x)]
        density += len(steps) / volume
    return Rule(columns, 1 / density)
