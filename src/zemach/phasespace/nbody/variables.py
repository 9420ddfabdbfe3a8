"""The masses and the angles of a decay, as expressions of its daughters' four-momenta."""

import re
from functools import lru_cache

from zemach.expressions.parsing import Node, apply, chained, name, number
from zemach.physics.helicity_frames import Subset

FEWEST_DAUGHTERS, MOST_DAUGHTERS = 3, 5
_PARTS = ("e", "px", "py", "pz")


def momentum_columns(count: int) -> tuple[str, ...]:
    """Return the columns of so many daughters: p1_e, p1_px, p1_py, p1_pz, p2_e and so on."""
    return tuple(f"p{n}_{part}" for n in range(1, count + 1) for part in _PARTS)


def digits(subset: Subset) -> str:
    """Return the numbers of some daughters as they stand in a name, such as `134`."""
    return "".join(map(str, subset))


def vector_of(subset: Subset) -> Node:
    """Return the sum of the four-momenta of these daughters."""
    own = [apply("vector", *(name(f"p{n}_{part}") for part in _PARTS)) for n in sorted(subset)]
    return chained("+", own)


def mass_of(subset: Subset) -> Node:
    """Return the invariant mass of these daughters, in GeV."""
    return apply("mass", vector_of(subset))


def subset_of(node: Node) -> Subset | None:
    """Return the daughters of which an expression is the mass, or None if it is no such mass."""
    if node.op != "mass":
        return None
    vectors = [each for each in node.args[0].walk() if each.op == "vector"]
    known = {vector_of((n,)): n for n in range(1, MOST_DAUGHTERS + 1)}
    others = {each.op for each in node.args[0].walk()} - {"+", "vector", "name"}
    if others or not vectors or not all(each in known for each in vectors):
        return None
    return tuple(sorted(known[each] for each in vectors))


def mass_or_angle(text: str, count: int) -> Node | None:
    """Return the `momentum_variable` of this name, unless that is a four-vector such as `p1`."""
    return None if re.fullmatch(r"p\d+", text) else momentum_variable(text, count)


@lru_cache(maxsize=1024)
def momentum_variable(text: str, count: int) -> Node | None:
    """Return the expression that a name stands for in a decay to `count` daughters, if any.

    The names are like `p1`, `m12`, `s12`, `cos_12`, `cos_1_12`, `cos_1_12_123`, `phi_12` and
    `phi_1_2_3_4`. The manual defines them.
    """
    if not (match := re.fullmatch(r"([pms])([1-9]+)|(cos|phi)((?:_[1-9]+)+)", text)):
        return None
    kind, words = match[1] or match[3], (match[2] or match[4]).strip("_").split("_")
    groups, everyone = [tuple(map(int, word)) for word in words], tuple(range(1, count + 1))
    if any(group != tuple(sorted(set(group) & set(everyone))) for group in groups):
        return None
    first = groups[0]
    if kind == "p":
        return vector_of(first)
    if kind in ("m", "s"):
        square = apply("**", mass_of(first), number(2))
        return None if len(first) < 2 else mass_of(first) if kind == "m" else square
    if len(groups) == 1 and first != everyone:
        seen = apply("in_frame", vector_of(first), vector_of(everyone))
        return apply("cos_theta" if kind == "cos" else "phi", seen)
    if kind == "phi":
        apart = len(groups) == 4 and len(set().union(*groups)) == sum(map(len, groups))
        return apply("plane_angle", *map(vector_of, groups)) if apart else None
    nested = [*groups, everyone][:3]
    if len(groups) in (2, 3) and set(nested[0]) < set(nested[1]) < set(nested[2]):
        return apply("cos_helicity", *map(vector_of, nested))
    return None
