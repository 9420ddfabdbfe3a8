"""Finds a range of a mass or an angle in which a fit expects many events, and the data have none.

A cut on a file's own copy of such a variable leaves one, and zemach cannot see that from the cut.
"""

from functools import cache

import numpy as np

from zemach.core.arrays import Array, Columns
from zemach.core.messages import Safe, serious
from zemach.expressions.parsing import Node
from zemach.fits.problem import FitProblem
from zemach.parameters.space import ParameterValues
from zemach.pdfs.composite.sum import SumPdf
from zemach.pdfs.normalised import NormalisedPdf
from zemach.phasespace.base import values_of
from zemach.phasespace.quadrature import Rule

#: About so many of the data events, and of the points of each integral, are looked at.
_EVENTS, _POINTS = 5000, 20_000
#: A gap counts if the fit expects so many of those events in it. By chance, that has about 1e-8.
_EXPECTED = 30


def gaps(fit_problem: FitProblem, point: ParameterValues) -> list[str]:
    """Return a warning for the worst gap in each category that has a cascade."""
    found = []
    for category, density, data in zip(
        fit_problem.fit.categories, fit_problem.densities, fit_problem.data, strict=True
    ):
        space = category.region.phase_space
        variables = space.features if space else {}
        if not variables or category.per_event or not len(data.weights):
            continue
        events = Rule(data.columns, data.weights).thinned(_EVENTS).columns
        expected, name, ends = max(_worst_gaps(density, variables, events, point))
        if expected > _EXPECTED:
            low, high = map(float, ends)
            where = " and ".join(
                [f"above {low:.3g}"] * (low > -np.inf) + [f"below {high:.3g}"] * (high < np.inf)
            )
            text = (
                f"'{category.data}' has next to no events with {name} {where}, where the fit "
                "expects many. If a cut has removed them, the fit does not know of it. Write that "
                "cut with zemach's own masses and angles, or describe it with 'accepted'."
            )
            found.append(serious(Safe(text)))
    return found


def _worst_gaps(
    density: SumPdf, variables: dict[str, Node], events: Columns, point: ParameterValues
) -> list[tuple[float, str, tuple[float, float]]]:
    """Return for each variable the events that its worst gap should have, its name and the ends."""

    @cache
    def points(pdf: NormalisedPdf) -> Rule:
        columns, weights = pdf.integral.nodes(point, []).thinned(_POINTS)
        return Rule(columns, weights * pdf.values(columns, point))

    def worst(name: str, node: Node) -> tuple[float, str, tuple[float, float]]:
        edges = np.r_[-np.inf, np.sort(values_of(node, events)), np.inf]

        def shares(pdf: NormalisedPdf) -> Array:
            """Return the share of each gap from two halves of the points, as (2, gaps)."""
            if not pdf.domain.sampled:
                return np.ones((2, 1))
            columns, weights = points(pdf)
            cells = np.searchsorted(edges[1:-1], values_of(node, columns))
            sums = [np.bincount(cells[i::2], weights[i::2], len(edges) - 1) for i in (0, 1)]
            return sums / np.sum(sums, axis=1, keepdims=True)

        # One heavy point can fill a gap in one half, but not in both.
        both = density.combined(shares, point)
        expected = (both / both.sum(axis=1, keepdims=True)).min(axis=0) * (len(edges) - 2)
        index = int(np.nan_to_num(expected).argmax())
        return float(expected[index]), name, (edges[index], edges[index + 1])

    return [worst(name, node) for name, node in variables.items()]
