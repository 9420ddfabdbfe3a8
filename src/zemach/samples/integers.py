"""Exact arithmetic on columns of integers that are too long for a float64."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from zemach.core.arrays import Array
from zemach.core.errors import InputError
from zemach.core.integers import EXACT, exact, remainders
from zemach.expressions.parsing import Node


def _dividing(function: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def divided(a: Any, b: Any) -> Any:
        if isinstance(a, float) and EXACT <= abs(a) < np.inf:
            raise InputError(
                "the last digits of an integer above 2^53 are lost before '%' or '//'. They stay "
                "exact only through +, -, *, // and %, with whole numbers."
            )
        return function(a, b) if b else np.nan

    return divided


def _comparing(function: Callable[[Any, Any], bool]) -> Callable[[Any, Any], Any]:
    return lambda a, b: int(function(a, b)) if a == a and b == b else np.nan


#: The operations that keep all digits, on Python's own numbers.
OPERATIONS: dict[str, Callable[..., Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "negative": operator.neg,
    "abs": abs,
    "//": _dividing(operator.floordiv),
    "%": _dividing(operator.mod),
    "<": _comparing(operator.lt),
    "<=": _comparing(operator.le),
    ">": _comparing(operator.gt),
    ">=": _comparing(operator.ge),
    "==": _comparing(operator.eq),
    "!=": _comparing(operator.ne),
    "where": lambda condition, a, b: (a if condition else b) if condition == condition else np.nan,
}


def exact_value(tree: Node, long: dict[str, Array], rounded: Callable[[Node], Array]) -> Array:
    """Return the value of a tree as an array of Python's numbers, of shape (events,).

    `long` has the exact columns, and `rounded` evaluates a part of the tree in float64.
    """
    if tree.op == "name" and tree.leaf in long:
        return long[str(tree.leaf)]
    if tree.op == "number" and isinstance(tree.leaf, int):
        return np.full(len(rounded(tree)), tree.leaf, dtype=object)
    if tree.op in OPERATIONS:
        arguments = [exact_value(each, long, rounded) for each in tree.args]
        return np.frompyfunc(OPERATIONS[tree.op], len(arguments), 1)(*arguments)
    values = rounded(tree)
    return exact(values, remainders(values))
