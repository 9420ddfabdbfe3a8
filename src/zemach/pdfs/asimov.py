"""Asimov data: weighted events that follow a density exactly, with no fluctuation."""

from collections.abc import Sequence

import numpy as np

from zemach.core.arrays import join, length
from zemach.parameters.space import ParameterValues
from zemach.pdfs.composite.sum import SumPdf
from zemach.pdfs.conditional.joint import JointPdf
from zemach.pdfs.nodes import merged, product_rule, rules_of
from zemach.phasespace.breakpoints import Breakpoint
from zemach.phasespace.quadrature import Rule

#: The number of points that stand for the data's values of columns without a density.
_CONDITIONS = 100
#: The number of events that are drawn where no rule exists.
_DRAWN = 200_000


def exact_events(
    density: SumPdf, point: ParameterValues, edges: Sequence[Breakpoint]
) -> Rule | None:
    """Return the nodes of a rule, weighted by the density. None if it has too many dimensions.

    No panel of the rule crosses one of the `edges`.
    """
    if (rules := rules_of(density, point, edges)) is None:
        return None
    if isinstance(first := density.children[0], JointPdf) and (rows := first.rows):
        rules.append(merged(rows.divided(rows.weights.sum()), list(rows.columns), _CONDITIONS)[0])
    if (nodes := product_rule(rules)) is None:
        return None
    return Rule(nodes.columns, nodes.weights * density.density(nodes.columns, point))


def drawn_events(density: SumPdf, point: ParameterValues, rng: np.random.Generator) -> Rule:
    """Return many random events, weighted by the density.

    Each component gives as many, so that one with a small yield is described as well as the rest.
    """
    count = _DRAWN // len(density.children)
    drawn = [child.generate(point, count, rng, lambda _: None) for child in density.children]
    columns = join([{name: each[name] for name in density.observables} for each in drawn])
    pooled = np.mean([child.density(columns, point) for child in density.children], axis=0)
    return Rule(columns, density.density(columns, point) / (pooled * length(columns)))
