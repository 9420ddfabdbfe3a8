"""What the exchanges of identical particles make of expressions of the observables."""

from functools import lru_cache

import numpy as np

from zemach.core.arrays import Columns
from zemach.expressions.parsing import COMPARISONS, Node, apply, name
from zemach.phasespace.base import PhaseSpace, values_of

#: With these, two expressions can agree everywhere but in a small region.
_PIECEWISE = {
    *COMPARISONS,
    *("and", "or", "not", "abs", "sign", "min", "max", "where", "%", "//", "floor", "ceil"),
    *(
        "isnan",
        "isfinite",
        "atan2",
        "gaussian",
        "bifurcated_gaussian",
        "exp",
        "tanh",
        "erf",
        "erfc",
    ),
}


@lru_cache(maxsize=256)
def exchanged(space: PhaseSpace, node: Node, renaming: tuple[tuple[str, str], ...]) -> Node:
    """Return the expression after one exchange, which is given as pairs of old and new names.

    An expression whose value does not change, such as a folded variable, is returned as it is. It
    is then evaluated only once.
    """
    image = node.substituted({old: name(new) for old, new in renaming})
    if image == node or not set(node.names) <= set(space.columns):
        return image
    points = space.domain().flat_grid().rule(2)
    return node if _same(node, image, points.columns) else image


def _same(a: Node, b: Node, points: Columns) -> bool:
    """Tell whether two expressions are certainly the same function.

    Two that are made of one piece are the same if they agree at the points. Others could differ in
    a small region only, so they must apply one operation to the same arguments.
    """
    if not any(each.op in _PIECEWISE for node in (a, b) for each in node.walk()):
        x, y = values_of(a, points), values_of(b, points)
        return bool((np.abs(x - y) <= 1e-10 * np.ptp(x)).all())
    if a.op != b.op:
        return False
    options = [b.args]
    if a.op in ("min", "max", "+", "*"):
        options.append(b.args[::-1])
    if a.op == "abs":
        options.append((apply("negative", *b.args),))
    return any(
        all(_same(*pair, points) for pair in zip(a.args, args, strict=True)) for args in options
    )
