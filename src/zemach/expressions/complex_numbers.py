"""Formulas that use the imaginary unit `i` on the way to a real value."""

from zemach.core.errors import InputError
from zemach.expressions.parsing import Node, apply, number

_UNIT = Node("imaginary unit")
#: The operations that make a real number of a complex one, and those that keep it complex.
_TO_REAL = ("real", "imag", "squared modulus")
_ANALYTIC = (
    *("+", "-", "*", "/", "**", "negative", "pow", "conj", "sqrt", "exp", "log", "log10"),
    *("sin", "cos", "tan", "sinh", "cosh", "tanh"),
)


def is_complex(node: Node) -> bool:
    """Tell whether a part of a tree from `real_valued` has a complex value."""
    return node == _UNIT or (node.op not in _TO_REAL and any(map(is_complex, node.args)))


def real_valued(tree: Node) -> Node:
    """Return the tree with `i` as the imaginary unit, and refuse it if its value is complex."""
    found = _with_moduli(tree.substituted({"i": _UNIT}))
    if is_complex(found):
        raise InputError(
            "this is a complex number. Take abs(...)**2, real(...) or imag(...) of it."
        )
    return found


def _with_moduli(node: Node) -> Node:
    """Rewrite `abs` of a complex number, which has no kink, and refuse comparisons of one."""
    node = node._replace(args=tuple(map(_with_moduli, node.args)))
    if node.op in ("**", "pow") and node.args[1] == number(2) and node.args[0].op == "sqrt":
        (root,) = node.args[0].args
        return root if root.op == "squared modulus" else node
    chosen_between = node.op == "where" and not is_complex(node.args[0])
    if not any(map(is_complex, node.args)) or node.op in (*_TO_REAL, *_ANALYTIC) or chosen_between:
        return node
    if node.op == "abs":
        return apply("sqrt", apply("squared modulus", *node.args))
    raise InputError(
        f"'{node.op}' cannot take a complex number. Use abs(), real() or imag() first."
    )
