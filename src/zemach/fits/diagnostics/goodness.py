"""The χ² test of an unbinned fit, in cells of one or two variables."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial, reduce
from itertools import compress
from operator import add
from typing import Any, NamedTuple

import numpy as np

from zemach.core.arrays import Array
from zemach.core.errors import InputError, at
from zemach.core.messages import FailedTest, serious
from zemach.expressions.parsing import Node
from zemach.fits.bound import GOODNESS
from zemach.fits.categories.category import Category, GoodnessRequest
from zemach.fits.data import FitData
from zemach.fits.problem import FitProblem
from zemach.inference.chi2 import Agreement, agreement, log_tail, merged
from zemach.parameters.space import Estimate, ParameterValues
from zemach.pdfs.assembly import domain_of
from zemach.pdfs.composite.sum import SumPdf
from zemach.pdfs.factors.base import CellSums
from zemach.pdfs.normalised import NormalisedPdf
from zemach.phasespace.base import values_of
from zemach.phasespace.binning import Binning
from zemach.phasespace.quadrature import Rule, part_slices, variance_of_sum

_WORST = 8
_DOUBTFUL = 1e-4  # the p-value below which the user is warned


class _Nodes:
    """The integration points of one normalised PDF, sorted into cells."""

    def __init__(
        self, pdf: NormalisedPdf, cells: Binning, kept: list[Node], reference_point: ParameterValues
    ) -> None:
        own = _axes(pdf, cells)
        #: That of the cells, but 1 along the axes that the PDF does not depend on.
        self._shape = [size if mine else 1 for size, mine in zip(cells.shape, own, strict=True)]
        nodes, edges = list(compress(cells.images[0], own)), list(compress(cells.edges, own))
        binning, window = Binning([nodes], edges, [True] * len(nodes)), pdf.domain.narrowed(kept)
        self._pdf, self._reference_point = pdf, reference_point
        self._rule = pdf.integral.nodes(reference_point, [*binning.breakpoints, *window.boundaries])
        self._bins = self._rule.each(
            lambda some: np.where(
                window.inside(some.columns), binning.bins(some.columns)[0], binning.size
            )
        )

    def shares(self, point: ParameterValues) -> Array:
        """Return the PDF's share in each cell, and that plus the error of a sample's sum."""
        columns, weights = self._rule
        weights, count = weights * self._pdf.values(columns, point), math.prod(self._shape) + 1
        sums, noise = np.bincount(self._bins, weights, count), np.zeros(count)
        if self._pdf.accepted is not None:
            noise = np.sqrt(np.bincount(self._bins, weights**2, count))
        elif self._pdf.integral.quasi_random:
            parts = [
                np.bincount(self._bins[s], weights[s], count) for s in part_slices(len(weights))
            ]
            noise = np.sqrt(variance_of_sum(np.array(parts)))
        return np.array([sums, sums + noise])[:, :-1].reshape(2, *self._shape) / sums.sum()

    def repeated(self, groups: Array | None) -> CellSums:
        """Return its shares as a function that is quick to repeat, for toys.

        They are those of the cells, or of these `groups` of cells if the PDF has any of the axes.
        """
        bins, shape = self._bins, self._shape
        if groups is not None:
            groups = groups if list(groups.shape) == shape else np.zeros(1, int)
            shape = [groups.max() + 1]
            bins = np.append(groups, shape)[bins]
        summed = self._pdf.integral.product.in_cells(self._rule, bins, math.prod(shape) + 1)

        def shares(point: ParameterValues) -> Array:
            sums = summed(point)
            return sums[:-1].reshape(shape) / sums.sum()

        if self._pdf.free:
            return shares
        fixed = shares(self._reference_point)
        return lambda _: fixed


def _axes(pdf: NormalisedPdf, cells: Binning) -> list[bool]:
    """Tell for each axis of the cells whether the PDF depends on it."""
    return [set(node.names) <= set(pdf.observables) for node in cells.images[0]]


class _Cells:
    """The cells of one test in one category. The real data set the edges, also for toys."""

    def __init__(
        self,
        test: GoodnessRequest,
        category: Category,
        density: SumPdf,
        data: FitData,
        reference_point: ParameterValues,
    ) -> None:
        self.test, self._density, self._kept = test, density, category.kept
        positions = [values_of(node, data.columns) for node in test.nodes]
        domain = domain_of(category.region, category.region.reach(test.nodes))
        spans = []
        for node, given, x in zip(test.nodes, test.spans, positions, strict=True):
            low, high = np.where(
                np.isfinite(ends := given or domain.extent(node)),
                ends,
                (x.min(initial=np.inf), x.max(initial=-np.inf)),
            )
            spans.append(
                (low - 1e-4 * (high - low) * (not given), high + 1e-4 * (high - low) * (not given))
            )
        self._boxes = None
        if test.cells:
            edges, self._boxes = _adaptive(positions, spans, test.cells)
        else:
            edges = [
                np.linspace(*s, a + 1) if isinstance(a, int) else a
                for a, s in zip(test.axes, spans, strict=True)
            ]
        self.binning = Binning([list(test.nodes)], edges, [True] * len(edges))
        self._nodes = partial(_Nodes, cells=self.binning, reference_point=reference_point)
        #: The parts outside the excluded boxes, in each of which the density's shares multiply.
        self._parts = density.cells(category.kept)
        self._for_toys: list[dict[NormalisedPdf, CellSums]] = []
        #: Whether the shares for toys are those of whole boxes, and not of the cells in them.
        self._in_boxes = self._boxes is not None and all(
            len(set(_axes(pdf, self.binning))) == 1 for pdf in density.normalised_pdfs()
        )

    def prepare_toys(self) -> None:
        """Do the work that all toys share."""
        groups = self._boxes if self._in_boxes else None
        pdfs = self._density.normalised_pdfs()
        self._for_toys = [
            {pdf: self._nodes(pdf, kept=part).repeated(groups) for pdf in pdfs}
            for part in self._parts
        ]

    def compared(self, data: FitData, point: ParameterValues) -> Agreement:
        density, groups = self._density, self._boxes
        seen = self.binning.filled(Rule(data.columns, data.weights)).reshape(self.binning.shape)
        if self._for_toys:
            shares = [{pdf: f(point) for pdf, f in each.items()} for each in self._for_toys]
            expected = raised = reduce(
                add, [density.combined(s.__getitem__, point) for s in shares]
            )
            if self._in_boxes and groups is not None:
                seen, groups = np.bincount(groups.ravel(), seen.ravel()), np.arange(len(expected))
        else:
            shares = [
                {
                    pdf: self._nodes(pdf, kept=part).shares(point)
                    for pdf in density.normalised_pdfs()
                }
                for part in self._parts
            ]
            expected, raised = reduce(add, [density.combined(s.__getitem__, point) for s in shares])
        scale = (
            1 if density.extended else data.weights.sum() / density.share(point, self._kept).value
        )
        expected, noise = scale * expected, scale * (raised - expected)
        unit = data.unit
        if groups is None:
            used = (expected > 1e-9 * expected.max()) | (seen != 0)
            groups = merged(expected, used, self.test.least * unit)
        return agreement(groups, seen, expected, unit * expected + noise**2)


def _adaptive(
    positions: list[Array], spans: list[tuple[float, float]], cells: int
) -> tuple[list[Array], Array]:
    """Return boxes of equal population, made by splitting along the variables in turn.

    The result is a grid with the edges of all boxes, and for each of its cells the index of its
    box.
    """

    def split(box: list[tuple[float, float]], points: Array, count: int, axis: int) -> list[Any]:
        if count == 1:
            return [box]
        x, (low, high) = points[axis], box[axis]
        edge = float(np.quantile(x, (count // 2) / count)) if len(x) > 5 * count else np.nan
        if not low < edge < high:
            raise InputError("there are too few different events for so many 'cells'.")
        halves = (
            ((low, edge), x < edge, count // 2),
            ((edge, high), x >= edge, count - count // 2),
        )
        return [
            each
            for ends, inside, share in halves
            for each in split(
                [*box[:axis], ends, *box[axis + 1 :]],
                points[:, inside],
                share,
                (axis + 1) % len(box),
            )
        ]

    inside = np.all(
        [(x >= low) & (x <= high) for x, (low, high) in zip(positions, spans, strict=True)], axis=0
    )
    boxes = np.array(split(spans, np.array(positions)[:, inside], cells, 0))
    edges = [np.unique(boxes[:, axis]) for axis in range(len(spans))]
    groups = np.zeros([len(each) - 1 for each in edges], int)
    for index, box in enumerate(boxes):
        groups[
            tuple(slice(*np.searchsorted(e, ends)) for e, ends in zip(edges, box, strict=True))
        ] = index
    return edges, groups


class Score(NamedTuple):
    """The χ² of one test, its degrees of freedom and cells, and the comparison in each category."""

    chi2: float
    ndf: int
    cells: int
    parts: list[Agreement]

    @property
    def log_p(self) -> float:
        """The natural logarithm of the p-value, or NaN if there is no degree of freedom."""
        return log_tail(self.chi2, self.ndf) if self.ndf > 0 else math.nan


class Goodness:
    """One χ² test of a fit, summed over the categories that have its variables."""

    def __init__(
        self, name: str, fit_problem: FitProblem, reference_point: ParameterValues
    ) -> None:
        self.name, self._fit, parameter_set = name, fit_problem.fit, fit_problem.fit.parameter_set
        with at(*fit_problem.fit.place, "goodness", name):
            self._cells = {
                index: _Cells(
                    c.tests[name],
                    c,
                    fit_problem.densities[index],
                    fit_problem.data[index],
                    reference_point,
                )
                for index, c in enumerate(fit_problem.fit.categories)
                if name in c.tests
            }
        totals = sum(not fit_problem.densities[index].extended for index in self._cells)
        self._taken = len(parameter_set.free) - len(parameter_set.constrained) + totals

    def prepare_toys(self) -> None:
        """Make `score` that of a toy, and quick to repeat.

        A toy is drawn from the accepted sample, so that sample's noise is no part of its χ².
        """
        for cells in self._cells.values():
            cells.prepare_toys()

    def score(self, data: Sequence[FitData], point: ParameterValues) -> Score:
        """Return the χ² of these data against the model at this point."""
        parts = [cells.compared(data[index], point) for index, cells in self._cells.items()]
        count = sum(len(part.pulls) for part in parts)
        return Score(sum(part.chi2 for part in parts), count - self._taken, count, parts)

    def written(self, score: Score) -> tuple[dict[str, Estimate], dict[str, Any], list[str]]:
        """Return the test's results, its entry in `results.json` and its warnings."""
        numbers = dict(zip(GOODNESS, (*score[:3], math.exp(score.log_p)), strict=True))
        maps = [
            _map(self._fit.categories[index], cells, part)
            for (index, cells), part in zip(self._cells.items(), score.parts, strict=True)
        ]
        warnings: list[str] = []
        if numbers["p_value"] < _DOUBTFUL:
            warnings.append(
                FailedTest(
                    serious(
                        f"The model fails the test '{self.name}': χ² is {score.chi2:.0f} for "
                        f"{score.ndf} degrees of freedom. Look at its worst cells."
                    )
                )
            )
        values = {f"{self.name}.{key}": Estimate(float(value)) for key, value in numbers.items()}
        return values, {**numbers, "maps": maps}, warnings


def _map(category: Category, cells: _Cells, found: Agreement) -> dict[str, Any]:
    edges = cells.binning.edges
    centres = np.meshgrid(*((e[1:] + e[:-1]) / 2 for e in edges), indexing="ij")
    worst = [
        {
            "at": [float(axis[found.groups == group].mean()) for axis in centres],
            "seen": float(found.seen[group]),
            "expected": float(found.expected[group]),
            "chi2": float(found.pulls[group] ** 2),
        }
        for group in np.argsort(-np.abs(found.pulls))[:_WORST]
    ]
    space, nodes, drawn = category.region.phase_space, cells.test.nodes, {}
    outline = space.outline(100) if space else {}
    if len(nodes) == 2 and all(label in outline for label in cells.test.labels):
        drawn["outline"] = [values_of(node, outline).round(4).tolist() for node in nodes]
    return {
        "category": category.name,
        "labels": [category.region.label(label) for label in cells.test.labels],
        **drawn,
        "edges": [each.tolist() for each in edges],
        "groups": found.groups.tolist(),
        "pulls": found.map.tolist(),
        "worst": worst,
    }
