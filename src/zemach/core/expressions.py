"""Evaluating expression trees on numbers, columns, four-vectors and jets."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from zemach.core.arrays import Numeric
from zemach.core.errors import InputError
from zemach.core.functions import FUNCTIONS, OPERATORS
from zemach.core.parsing import Node, number, parse

_ALL = OPERATORS | FUNCTIONS
_VECTOR_ALGEBRA = {"+vv", "-vv", "*nv", "*vn", "/vn", "negativev"}


@dataclass(frozen=True)
class Expression:
    """A tree, with the text or number that it was written as."""

    written: str | float
    tree: Node

    @classmethod
    def read(cls, written: object) -> "Expression":
        if isinstance(written, str):
            return cls(written, parse(written))
        if isinstance(written, bool) or not isinstance(written, int | float):
            raise InputError(f"expected a number or an expression, not {described(written)}.")
        if not np.isfinite(written):
            raise InputError(f"{written} is not a finite number.")
        return cls(written, number(written))


def described(value: object) -> str:
    if isinstance(value, dict | list):
        return "a mapping" if isinstance(value, dict) else "a list"
    return str(value).lower() if isinstance(value, bool) else repr(value)


def is_vector(value: Numeric) -> bool:
    return isinstance(value, np.ndarray) and value.ndim == 2


def evaluate(tree: Node, lookup: Callable[[str], Numeric]) -> Numeric:
    """Undefined operations give NaN quietly: it is for the caller to count or refuse those."""
    with np.errstate(all="ignore"):
        return _evaluate(tree, lookup)


def _evaluate(node: Node, lookup: Callable[[str], Numeric]) -> Numeric:
    if node.op == "number":
        return np.float64(node.leaf)
    if node.op == "name":
        return lookup(str(node.leaf))
    args = [_evaluate(arg, lookup) for arg in node.args]
    function = _ALL[node.op]
    kinds = "".join("v" if is_vector(arg) else "n" for arg in args)
    if kinds != function.takes and node.op + kinds not in _VECTOR_ALGEBRA:
        if "v" in function.takes:
            raise InputError(f"{node.op}() takes four-vectors, as named under 'vectors'.")
        raise InputError(
            f"'{node.op}' cannot take a four-vector here. Four-vectors can be added, subtracted, "
            "scaled, and passed to mass(), pt() and the like."
        )
    return function.compute(*args)
