"""Evaluating expression trees on numbers, columns, four-vectors and jets."""

import sys
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from zemach.core.arrays import Array, Numeric
from zemach.core.errors import InputError
from zemach.expressions.functions import FUNCTIONS, OPERATORS
from zemach.expressions.parsing import Node, chained, name, number, parse

_ALL = OPERATORS | FUNCTIONS
_VECTOR_ALGEBRA = {"+vv", "-vv", "*nv", "*vn", "/vn", "negativev"}
#: These are evaluated once if they recur in a tree, as θ′ does in min(θ′, 1 − θ′).
_COSTLY = {"square_angle", "dalitz_cos", "vector", "mass"}


@dataclass(frozen=True)
class FourVector:
    """A four-vector as an operand. Any array that is not wrapped in this counts as numbers."""

    #: E, px, py and pz in GeV, with the shape (4, events).
    components: Array


@dataclass(frozen=True)
class Expression:
    """A parsed expression: its tree, and the text or number that it was written as."""

    written: str | float
    tree: Node

    @classmethod
    def read(cls, written: object) -> "Expression":
        """Parse a text or a finite number from the analysis file, and refuse anything else."""
        if isinstance(written, str):
            if written.strip().lstrip("+-.").lower() in ("inf", "infinity"):
                raise InputError(
                    "a finite number is needed. For no limit, leave it out, or use a cut."
                )
            return cls(written, parse(written))
        if isinstance(written, bool) or not isinstance(written, int | float):
            raise InputError(f"expected a number or an expression, not {described(written)}.")
        if not abs(written) <= sys.float_info.max:
            raise InputError(f"{written} is not a finite number.")
        return cls(written, number(written))


def described(value: object) -> str:
    """Return how a message names a value of the file, such as "a list" or "true"."""
    if isinstance(value, dict | list):
        return "a mapping" if isinstance(value, dict) else "a list"
    return str(value).lower() if isinstance(value, bool) else repr(value)


def summed_out(tree: Node, rows: Callable[[str], list[str] | None]) -> Node:
    """Return the tree with each sum(...) over TABLE.COLUMN written out as TABLE.ROW.COLUMN terms.

    `rows` gives the names of a table's rows, or None if there is no such table.
    """

    def written_out(node: Node) -> Node | None:
        if node.op != "sum":
            return None
        inner = summed_out(node.args[0], rows)
        columns = [n.split(".") for n in inner.names if n.count(".") == 1 and rows(n.split(".")[0])]
        if len(tables := {table for table, _ in columns}) != 1:
            raise InputError("sum() runs over the rows of one table, as in sum(TABLE.COLUMN).")
        terms = [
            inner.substituted({f"{t}.{c}": name(f"{t}.{row}.{c}") for t, c in columns})
            for row in rows(tables.pop()) or []
        ]
        return chained("+", terms)

    return tree.rewritten(written_out)


def evaluate(tree: Node, lookup: Callable[[str], Numeric]) -> Numeric:
    """Return the value of a tree, in which `lookup` gives the value of each name.

    Undefined operations give NaN without a warning. The caller must count or refuse those.
    """
    with np.errstate(all="ignore"):
        return _evaluate(tree, lookup, {})


def _evaluate(node: Node, lookup: Callable[[str], Numeric], known: dict[Node, Numeric]) -> Numeric:
    if node.op == "number":
        return np.float64(node.leaf)
    if node.op == "name":
        return lookup(str(node.leaf))
    if node.op == "sum":
        raise InputError("sum() is for tables of inputs. Put it in a parameter.")
    if node.op not in _COSTLY:
        return _applied(node, [_evaluate(arg, lookup, known) for arg in node.args])
    if node not in known:
        known[node] = _applied(node, [_evaluate(arg, lookup, known) for arg in node.args])
    return known[node]


def _applied(node: Node, args: list[Numeric]) -> Numeric:
    function = _ALL[node.op]
    kinds = "".join("v" if isinstance(arg, FourVector) else "n" for arg in args)
    algebra = node.op + kinds in _VECTOR_ALGEBRA
    if kinds != function.takes and not algebra:
        if "v" in function.takes:
            raise InputError(f"{node.op}() takes four-vectors, as named under 'vectors'.")
        raise InputError(
            f"'{node.op}' cannot take a four-vector here. Four-vectors can be added, subtracted, "
            "scaled, and passed to mass(), pt() and the like."
        )
    if "v" not in kinds and not function.gives_vector:
        return function.compute(*args)
    found = function.compute(*(x.components if isinstance(x, FourVector) else x for x in args))
    return FourVector(found) if algebra or function.gives_vector else found
