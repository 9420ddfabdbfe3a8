"""Integration rules that fill a histogram of some functions on the Dalitz plot.

A bin that runs across the outer variable is a thin strip. It can meet a peak or the boundary
between two outer nodes, and then gets a wrong content. So the rule follows the bins where it can.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from zemach.amplitudes.dalitz.helicity_grid import HelicityGrid, variation
from zemach.core.arrays import join
from zemach.expressions.parsing import parse
from zemach.phasespace.base import values_of
from zemach.phasespace.breakpoints import Breakpoint, breakpoints_in
from zemach.phasespace.plane import Domain2D, Grid2D, PlainGrid
from zemach.phasespace.quadrature import Probe, Rule
from zemach.physics.dalitz import INVARIANTS, DalitzKinematics

#: A breakpoint with no more values than this is a cut, and not the bins of a histogram.
_FEW_EDGES = 3
#: The nodes along each variable of a panel, and the error of a panel as a share of the whole.
_ORDER, _TOLERANCE = 4, 1e-6
#: Bins that are straight in no coordinates get this many outer panels each, up to a largest number.
_PER_BIN, _MOST = 40, 1000
#: Two cases of a variable are equal by chance at fewer than this share of some points.
_SOMEWHERE = 0.02
#: This is what `variation` gives for a function of a pair's helicity angle alone.
_ANGULAR = (False, True, True)


def histogram_rule(
    plot: DalitzKinematics, grid: Grid2D, edges: Sequence[Breakpoint], probe: Probe
) -> Rule:
    """Return the rule for a histogram with these edges, of the density that `grid` was made for.

    Bins in one invariant, or in the angle of one pair, make that pair's invariant the outer
    variable. A folded variable belongs to several pairs, which each take a part of the Dalitz plot.
    """
    binned = [each for each in edges if len(each.values) > _FEW_EDGES]
    curves = [each for each in binned if len(each.node.names) > 1]
    angular = {
        c.node: [s for s in INVARIANTS if variation(plot, s, c.node) == _ANGULAR] for c in curves
    }
    # For each pair, bins that are straight in its coordinates.
    straight = {s: each for s in INVARIANTS for each in curves if angular[each.node] == [s]}
    if not curves and len({each.whole for each in binned}) == 1:
        straight = {s: each for s in INVARIANTS for each in binned if each.node.names == (s,)}
    pairs = list(straight)
    slanted = [each for each in curves if not angular[each.node]]
    oblique = sum(len(each.values) for each in slanted if _applies(each, plot, grid.domain))

    def even(name: str) -> list[Breakpoint]:
        places = np.linspace(*grid.spans[name], min(_PER_BIN * oblique, _MOST))
        return [breakpoints_in(name, places)] if oblique else []

    if not pairs or (pairs == [INVARIANTS[0]] and not curves and isinstance(grid, PlainGrid)):
        return grid.rule(_ORDER, [*edges, *even(getattr(grid, "pair", INVARIANTS[0]))])

    def part_of(pair: str, signs: Sequence[str]) -> Domain2D:
        others = zip(signs, (s for s in pairs if s != pair), strict=False)
        return grid.domain.narrowed([parse(f"{pair} {sign} {s}") for sign, s in others])

    # A folded variable is that of the lightest pair, of the heaviest, or of the one between them.
    lightest, heaviest = ("<=", "<="), (">=", ">=")
    if _applies(straight[pairs[0]], plot, part_of(pairs[0], lightest)):
        orders = [lightest]
    elif len(pairs) < 3 or _applies(straight[pairs[0]], plot, part_of(pairs[0], heaviest)):
        orders = [heaviest]
    else:
        orders = [("<=", ">="), (">=", "<=")]
    rules = []
    for pair, signs in product(pairs, orders):
        part = part_of(pair, signs)
        own = [each for each in edges if len(pairs) == 1 or _applies(each, plot, part)]
        known = [*grid.breakpoints, *own, *part.boundaries, *even(pair)]
        seeded = HelicityGrid.seeded(part, grid.spans, known, plot, pair)
        angles = seeded.refined_angles(probe, _ORDER, _TOLERANCE)
        rules.append(replace(seeded, angles=angles).rule(_ORDER))
    return Rule(join([dict(e.columns) for e in rules]), np.hstack([e.weights for e in rules]))


def _applies(edges: Breakpoint, plot: DalitzKinematics, part: Domain2D) -> bool:
    """Tell whether this case of a folded variable is its value anywhere in a part of the plot."""
    if edges.whole is None:
        return True
    s, cos = np.meshgrid(np.linspace(*plot.limits("s12"), 63)[1:-1], np.linspace(-0.99, 0.98, 61))
    columns = plot.on_chord("s12", s.ravel(), cos.ravel())
    same = values_of(edges.node, columns) == values_of(edges.whole, columns)
    inside = part.inside(columns)
    return not inside.any() or bool(same[inside].mean() > _SOMEWHERE)
