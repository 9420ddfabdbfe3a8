"""The forms in which an analysis file can write a number."""

import re
from dataclasses import dataclass
from typing import Any

from zemach.core.errors import InputError, suggestion
from zemach.expressions.evaluation import Expression
from zemach.expressions.parsing import Node, apply, number, parse, plain


@dataclass(frozen=True)
class Value:
    """A number of the analysis file in any of its forms, with what the user wrote for it."""

    written: Any


@dataclass(frozen=True)
class Formula(Value):
    """A fixed number, or an expression of parameters and results."""

    tree: Node


@dataclass(frozen=True, eq=False)
class Input(Value):
    """A number `A +- B` that is known from outside, and is fixed in a fit."""

    centre: Node
    error: Node
    #: Written `{stat: A +- B}`: in a measurement its error is statistical, not systematic.
    statistical: bool = False

    # Two inputs with the same numbers are still two sources of error.
    __eq__, __hash__ = object.__eq__, object.__hash__


@dataclass(frozen=True)
class Floating(Value):
    """A value that is free in a fit.

    A `constraint` is an input, or the name of an input or of a fit's result.
    """

    start: Node | None
    low: Node | None
    high: Node | None
    constraint: Input | str | None
    #: One of `DISTRIBUTIONS`. For "poisson", the centre of the constraint is the count.
    distribution: str = "gaussian"
    #: The error below the centre of an asymmetric constraint, whose own error is the one above.
    error_below: Node | None = None


DISTRIBUTIONS = ("gaussian", "lognormal", "poisson")
_KEYS = ("start", "min", "max", "constraint", "distribution")
_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
#: 'A +B -C' in either order, with or without a slash between the errors, and perhaps with a unit.
_ASYMMETRIC = re.compile(
    rf"\s*(?P<open>\()?\s*(?P<centre>[-+]?{_NUMBER})\s*(?P<first>[-+]\s*{_NUMBER})\s*/?\s*"
    rf"(?P<second>[-+]\s*{_NUMBER})\s*(?(open)\)\s*\*(?P<unit>[^()+]+))"
)
_PLUS_MINUS = re.compile(r"\+/?-")
_WITH_UNIT = re.compile(r"\s*\((?P<inside>.*\+/?-.*)\)\s*\*(?P<unit>[^()]+)", re.DOTALL)


def read_value(written: object) -> Value:
    """Parse a value of the file as a `Formula`, an `Input` or a `Floating`, or refuse it."""
    if isinstance(written, dict) and "stat" in written:
        inner = read_value(written["stat"])
        if len(written) > 1 or not isinstance(inner, Input):
            raise InputError("an input with a statistical error is written {stat: A +- B}.")
        return Input(written, inner.centre, inner.error, statistical=True)
    if isinstance(written, dict):
        return _floating(written)
    if isinstance(written, str) and _PLUS_MINUS.search(plain(written)):
        return _input(written)
    return Formula(written, Expression.read(written).tree)


def _input(written: str) -> Input:
    scaled = _WITH_UNIT.fullmatch(plain(written))
    parts = _PLUS_MINUS.split(scaled["inside"] if scaled else plain(written))
    if len(parts) != 2 or any(part.count("(") != part.count(")") for part in parts):
        parse(written)  # refuses, and says where '+-' may stand
    centre, error = map(parse, parts)
    unit = parse(scaled["unit"]) if scaled else None
    summed = any(node and node.op in ("+", "-") for node in (centre, error, unit))
    # In '775 +- 1 * MeV' the unit would reach the error alone.
    one_unit = {"MeV", "deg"} & set(error.names) and not centre.names
    if summed or one_unit or (centre.op == "number" and _scaled_number(error)):
        raise InputError(
            f"'{written}' could be read in two ways. Write 'A +- B' or '(A +- B) * UNIT'."
        )
    if unit:
        centre, error = apply("*", centre, unit), apply("*", error, unit)
    return Input(written, centre, error)


def _scaled_number(node: Node) -> bool:
    return node.op in ("*", "/") and node.args[0].op == "number"


def _floating(written: dict[str, Any]) -> Floating:
    for key in written:
        if key not in _KEYS:
            raise InputError(f"unknown key '{key}' in a value.{suggestion(str(key), _KEYS)}")
    if "start" not in written and "constraint" not in written:
        raise InputError("a floating value needs 'start' or 'constraint'.")
    start, low, high = (
        Expression.read(written[key]).tree if key in written else None for key in _KEYS[:3]
    )
    distribution, given = written.get("distribution", "gaussian"), written.get("constraint")
    if distribution not in DISTRIBUTIONS:
        hint = suggestion(str(distribution), DISTRIBUTIONS)
        raise InputError(f"unknown distribution '{distribution}'.{hint}")
    if given is None:
        if "distribution" in written:
            raise InputError("'distribution' goes with 'constraint'.")
        return Floating(written, start, low, high, None)
    if isinstance(given, str) and (found := _ASYMMETRIC.fullmatch(plain(given))):
        if distribution != "gaussian":
            raise InputError("a constraint with two errors has no 'distribution'.")
        constraint, below = _asymmetric(given, found)
        return Floating(written, start, low, high, constraint, error_below=below)
    return Floating(written, start, low, high, _constraint(given, distribution), distribution)


def _constraint(given: object, distribution: str) -> Input | str:
    match read_value(given), distribution == "poisson":
        case Formula(tree=count), True:
            return Input(given, count, apply("sqrt", apply("max", count, number(1))))
        case _, True:
            raise InputError("a Poisson constraint is the number of events that were counted.")
        case Input() as constraint, _:
            return constraint
        case Formula(tree=Node(op="name", leaf=name)), _:
            return str(name)
    raise InputError(
        "a constraint is 'A +- B', 'A +B -C', or the name of a fit's result. For a count of "
        "events, add 'distribution: poisson'."
    )


def _asymmetric(written: str, found: re.Match[str]) -> tuple[Input, Node]:
    """Return 'A +B -C' as the input 'A +- B', and the error C."""
    below, above = sorted(float(found[key].replace(" ", "")) for key in ("first", "second"))
    if not below < 0 < above:
        raise InputError(
            f"in '{written}', one error needs a '+' and the other a '-'. Neither can be 0."
        )
    unit = parse(found["unit"] or "1")
    centre, up, down = (
        apply("*", number(x), unit) for x in (float(found["centre"]), above, -below)
    )
    return Input(written, centre, up), down
