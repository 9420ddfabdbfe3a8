"""Nodes on which a whole density can be integrated, whatever sums and products it is made of."""

import math
from collections.abc import Sequence

import numpy as np

from zemach.core.arrays import Array, Columns
from zemach.parameters.space import ParameterValues
from zemach.pdfs.composite.base import CompositePdf, Pdf
from zemach.pdfs.composite.coupled import CoupledPdf
from zemach.pdfs.factors.derived import support_hull
from zemach.pdfs.normalised import NormalisedPdf
from zemach.phasespace.base import Domain
from zemach.phasespace.breakpoints import Breakpoint
from zemach.phasespace.quadrature import Rule

_MOST_NODES = 2_000_000
_ORDER = 4


def rules_of(
    pdf: Pdf, point: ParameterValues, breakpoints: Sequence[Breakpoint]
) -> list[Rule] | None:
    """Return a rule for each of a density's domains, fine enough for all the shapes on it.

    Return None if its components do not divide the observables among their domains alike, or if
    it has a part that is no product.
    """
    if is_coupled(pdf):
        return None
    shapes = dict[Domain, list[NormalisedPdf]]()
    for each in pdf.normalised_pdfs():
        shapes.setdefault(each.domain, []).append(each)
    names = [name for domain in shapes for name in domain.names]
    mixed = any(len({each.accepted is None for each in own}) > 1 for own in shapes.values())
    if mixed or len(set(names)) < len(names):
        return None
    return [_rule(own, point, breakpoints) for own in shapes.values()]


def is_coupled(pdf: Pdf) -> bool:
    """Tell whether a density has a `CoupledPdf` in it."""
    if isinstance(pdf, CoupledPdf):
        return True
    return isinstance(pdf, CompositePdf) and any(map(is_coupled, pdf.children))


def _rule(pdfs: list[NormalisedPdf], point: ParameterValues, more: Sequence[Breakpoint]) -> Rule:
    if (accepted := pdfs[0].accepted) is not None:
        return accepted.divided(accepted.weights.sum())
    own = [(pdf.integral.product, point.given(pdf.typical)) for pdf in pdfs]

    def probe(columns: Columns) -> Array:
        return np.vstack([product.probe(columns, there) for product, there in own])

    breakpoints = [
        each for pdf in pdfs for each in (*pdf.breakpoints(point), *pdf.junctions(point))
    ]
    support = support_hull([product.support(there) for product, there in own])
    return pdfs[0].domain.grid(breakpoints, probe, support).rule(_ORDER, more)


def product_rule(rules: Sequence[Rule]) -> Rule | None:
    """Return every combination of the rules' nodes, or None if those are too many."""
    sizes = [len(rule.weights) for rule in rules]
    if len(rules) == 1 or math.prod(sizes) > _MOST_NODES:
        return rules[0] if len(rules) == 1 else None
    parts = list(map(Rule.part, rules, np.indices(sizes).reshape(len(sizes), -1)))
    columns = {name: column for part in parts for name, column in part.columns.items()}
    return Rule(columns, np.prod([part.weights for part in parts], axis=0))


def merged(points: Rule, names: Sequence[str], most: int) -> tuple[Rule, Array]:
    """Merge points that are close in these columns into at most `most`, each at its mean.

    Return those with their sums of weights, and the index of the one that each point went into.
    """
    count, cells = int(most ** (1 / len(names))), np.zeros(len(points.weights), dtype=int)
    for name in names:
        values, rank = np.unique(points.columns[name], return_inverse=True)
        cells = cells * count + rank * count // len(values)
    _, group = np.unique(cells, return_inverse=True)
    means = {name: np.bincount(group, points.columns[name]) / np.bincount(group) for name in names}
    # A mean of equal values may be rounded, which would matter to a test such as 'year == 2016'.
    for name, mean in means.items():
        member = np.empty(len(mean))
        member[group] = points.columns[name]
        means[name] = np.where(np.isclose(mean, member, 1e-10, 0), member, mean)
    return Rule(means, np.bincount(group, points.weights)), group
