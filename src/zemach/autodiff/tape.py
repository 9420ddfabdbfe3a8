"""A record of the arithmetic that a formula does, made by running it once on symbols.

A jet of symbols goes through the same code as a jet of arrays, so the tape gets the derivatives
too. An operation that is already on the tape is not added again.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from enum import IntEnum
from typing import Any, NamedTuple, NoReturn

import numpy as np

from zemach.core.arrays import Numeric

#: The functions of one number that a tape can hold, by their names in C and in `math`.
FUNCTIONS = {
    *("exp", "log", "sqrt", "fabs", "floor", "ceil", "log1p", "expm1", "log10", "erf", "erfc"),
    *("sin", "cos", "tan", "sinh", "cosh", "tanh", "asin", "acos", "atan", "asinh"),
}
#: The operations whose results are true or false.
TRUTHS = {"less", "less_equal", "equal", "not_equal", "and", "or", "not"}
#: What numpy makes of a sum or a product of two truths.
_ON_TRUTHS = {"add": "or", "multiply": "and"}
_ROUNDED_ALIKE = {"add", "subtract", "negative", "fabs", "sqrt", "floor", "ceil"}
#: A longer tape takes more time to compile than it can save, so tracing stops there.
_MOST_OPERATIONS = 20_000
_HIGHEST_WHOLE_POWER = 64


class UntraceableError(TypeError):
    """A formula does something that a tape cannot hold."""


class Ancestry(IntEnum):
    """What a symbol is made from."""

    #: Constants, or a choice between them.
    CONSTANTS = 0
    #: Columns, by operations that a compiled loop rounds as numpy does.
    COLUMN = 1
    #: Columns, by other operations.
    ROUNDED = 2
    #: Among other things, an input.
    INPUT = 3


_LEAVES = {"column": Ancestry.COLUMN, "input": Ancestry.INPUT}


class Operation(NamedTuple):
    """One step of a tape.

    `arguments` are the places of earlier steps. An "input" or a "column" has its own index in
    `leaf`, and a "constant" has its value there.
    """

    name: str
    arguments: tuple[int, ...] = ()
    leaf: float = 0.0


class Tape:
    """The operations of a formula, and the branches that it took.

    An input is one number for all events, such as a parameter. A column has one for each event.
    """

    def __init__(self) -> None:
        self.operations: list[Operation] = []
        #: The outcome of each condition that the formula branched on. The tape holds only for
        #: inputs that give the same outcomes.
        self.guards: dict[int, bool] = {}
        self.inputs = 0
        self._known: dict[Operation, Symbol] = {}

    def _recorded(self, operation: Operation, value: Any) -> Symbol:
        if len(self.operations) > _MOST_OPERATIONS:
            raise UntraceableError("the formula is too long")
        symbol = self._known[operation] = Symbol(self, operation, value)
        self.operations.append(operation)
        return symbol

    def input(self, value: float) -> Symbol:
        """Return the next input. Its value decides the branches that are taken."""
        self.inputs += 1
        return self._recorded(Operation("input", (), self.inputs - 1), np.float64(value))

    def column(self, index: int) -> Symbol:
        """Return the column with this index."""
        operation = Operation("column", (), index)
        known = self._known.get(operation)
        return self._recorded(operation, None) if known is None else known

    def symbol(self, x: Numeric) -> Symbol:
        """Return a symbol as it is, and a real number as a constant."""
        if isinstance(x, Symbol):
            return x
        if not isinstance(x, float) and (np.ndim(x) or np.asarray(x).dtype.kind not in "biuf"):
            raise UntraceableError("a tape holds neither arrays nor complex numbers")
        operation = Operation("constant", (), float(x))
        known = self._known.get(operation)
        return self._recorded(operation, np.float64(x)) if known is None else known

    def applied(self, name: str, *arguments: Numeric) -> Symbol:
        """Return the result of an operation on symbols and numbers."""
        symbols = [self.symbol(each) for each in arguments]
        if name in _ON_TRUTHS and all(self.operations[s.place].name in TRUTHS for s in symbols):
            name = _ON_TRUTHS[name]
        if name in ("add", "multiply"):
            a, b = symbols = sorted(symbols, key=lambda each: each.place)
            for one, other in ((a, b), (b, a)):
                truth = self.operations[other.place].name in TRUTHS
                if one.constant == (name == "multiply") and not truth:
                    return other
        elif name == "where" and symbols[1] is symbols[2]:
            return symbols[1]
        operation = Operation(name, tuple([each.place for each in symbols]))
        if (known := self._known.get(operation)) is not None:
            return known
        values = [each.value for each in symbols]
        per_event = any(value is None for value in values)
        symbol = self._recorded(operation, None if per_event else _on_numbers(name, values))
        symbol.ancestry = _ancestry(name, [each.ancestry for each in symbols])
        return symbol

    def needed(self, place: int, done: set[int]) -> Iterator[int]:
        """Yield the operations that a result needs, in a valid order, and add them to `done`."""
        waiting = [place]
        while waiting:
            if missing := [a for a in self.operations[waiting[-1]].arguments if a not in done]:
                waiting += missing
            elif (ready := waiting.pop()) not in done:
                done.add(ready)
                yield ready


def _ancestry(name: str, arguments: list[Ancestry]) -> Ancestry:
    """Return the ancestry of an operation's result."""
    if (most := max(arguments)) == Ancestry.INPUT:
        return most
    if name in TRUTHS:
        return Ancestry.CONSTANTS
    if name == "where":
        return max(arguments[1:])
    return Ancestry.ROUNDED if most == Ancestry.COLUMN and name not in _ROUNDED_ALIKE else most


_IN_NUMPY = {"and": "logical_and", "or": "logical_or", "not": "logical_not"}


def _on_numbers(name: str, values: list[Any]) -> Any:
    function = getattr(np, _IN_NUMPY.get(name, name), None) or getattr(math, name)
    return np.float64(function(*values))


def _operator(name: str, reflected: bool = False) -> Callable[[Symbol, Numeric], Any]:
    def method(self: Symbol, other: Numeric) -> Any:
        if not isinstance(other, _OPERANDS):
            return NotImplemented
        return _RULES[name](self.tape, *((other, self) if reflected else (self, other)))

    return method


class Symbol:
    """A number on a tape. Python's operators and numpy's functions on it add to the tape.

    `value` is what it is for the inputs of the trace, or None if it differs between events.
    """

    __slots__ = ("ancestry", "constant", "place", "tape", "value")

    def __init__(self, tape: Tape, operation: Operation, value: Any) -> None:
        self.tape, self.place, self.value = tape, len(tape.operations), value
        self.constant = operation.leaf if operation.name == "constant" else None
        self.ancestry = _LEAVES.get(operation.name, Ancestry.CONSTANTS)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **options: Any) -> Any:
        if not all(isinstance(each, _OPERANDS) for each in args):
            return NotImplemented
        name = _OTHER_NAMES.get(ufunc.__name__, ufunc.__name__)
        if method != "__call__" or options or not (name in _RULES or name in FUNCTIONS):
            raise UntraceableError(f"a tape has no '{name}'")
        return _RULES[name](self.tape, *args) if name in _RULES else self.tape.applied(name, *args)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        if function is np.where and len(args) == 3:
            return self.tape.applied("where", *args)
        if function is np.clip and len(args) == 3:
            return np.minimum(np.maximum(args[0], args[1]), args[2])
        if function is np.real:
            return self
        if function is np.iscomplexobj:
            return False
        if function is np.shape:
            return ()
        raise UntraceableError(f"a tape has no '{function.__name__}'")

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        raise UntraceableError("a symbol cannot be made an array")

    def __bool__(self) -> bool:
        """Take the branch that the inputs of the trace give, and note it as a guard."""
        if self.value is None:
            raise UntraceableError("the formula branches on a value of the events")
        self.tape.guards[self.place] = outcome = bool(self.value)
        return outcome

    __add__, __radd__ = _operator("add"), _operator("add", True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", True)
    __pow__, __rpow__ = _operator("power"), _operator("power", True)
    __lt__, __le__ = _operator("less"), _operator("less_equal")
    __gt__, __ge__ = _operator("greater"), _operator("greater_equal")
    __eq__, __ne__ = _operator("equal"), _operator("not_equal")
    __and__ = __rand__ = _operator("and")
    __or__ = __ror__ = _operator("or")

    def __neg__(self) -> Symbol:
        return self.tape.applied("negative", self)

    def __abs__(self) -> Symbol:
        return self.tape.applied("fabs", self)

    def __invert__(self) -> Symbol:
        return self.tape.applied("not", self)


_OPERANDS = (Symbol, float, int, complex, np.generic, np.ndarray)


class ComplexSymbol:
    """Two symbols as a complex number, which can be added, multiplied, and scaled by a real one."""

    __array_ufunc__ = None

    def __init__(self, real: Symbol, imag: Symbol) -> None:
        self.real, self.imag = real, imag

    def __add__(self, other: Numeric) -> ComplexSymbol:
        if not isinstance(other, ComplexSymbol):
            return ComplexSymbol(self.real + self.real.tape.symbol(other), self.imag)
        return ComplexSymbol(self.real + other.real, self.imag + other.imag)

    def __neg__(self) -> ComplexSymbol:
        return ComplexSymbol(-self.real, -self.imag)

    def __sub__(self, other: Numeric) -> ComplexSymbol:
        return self + -other

    def __rsub__(self, other: Numeric) -> ComplexSymbol:
        return -self + other

    def __mul__(self, factor: Numeric) -> ComplexSymbol:
        if isinstance(factor, ComplexSymbol):
            (a, b), (c, d) = (self.real, self.imag), (factor.real, factor.imag)
            return ComplexSymbol(a * c - b * d, a * d + b * c)
        real = self.real.tape.symbol(factor)
        return ComplexSymbol(self.real * real, self.imag * real)

    __radd__, __rmul__ = __add__, __mul__


def _power(tape: Tape, base: Numeric, exponent: Numeric) -> Symbol:
    """Return a power as products and a root if its exponent allows it, and else by logarithms."""
    base, fixed = tape.symbol(base), tape.symbol(exponent).constant
    if fixed is None or (2 * fixed) % 1 or abs(fixed) > _HIGHEST_WHOLE_POWER:
        return tape.applied("exp", tape.applied("log", base) * exponent)
    whole, half = divmod(abs(fixed), 1)
    found = tape.applied("sqrt", base) if half else tape.symbol(1.0)
    for bit in reversed(f"{int(whole):b}"):
        found, base = found * base if bit == "1" else found, base * base
    return 1 / found if fixed < 0 else found


def _divide(tape: Tape, a: Numeric, b: Numeric) -> Symbol:
    """Multiply by the inverse, as a division is slow and a divisor is often used again."""
    return tape.applied("multiply", a, tape.applied("divide", 1.0, b))


def _extreme(tape: Tape, a: Numeric, b: Numeric, beyond: Symbol) -> Symbol:
    """Return b if it is `beyond` a, and else a. A NaN in either is passed on, as numpy does."""
    return tape.applied("where", beyond | tape.applied("not_equal", b, b), b, a)


def _plain(name: str) -> Callable[..., Symbol]:
    return lambda tape, *arguments: tape.applied(name, *arguments)


def _step(name: str, turned: bool = False) -> Callable[..., Symbol]:
    """Return the rule for a comparison, or for another function that jumps.

    Data with few digits can lie exactly on a fixed step, where the last bit decides their side.
    """

    def rule(tape: Tape, *arguments: Numeric) -> Symbol:
        if max(tape.symbol(each).ancestry for each in arguments) == Ancestry.ROUNDED:
            raise UntraceableError("rounding could move events across a step")
        return tape.applied(name, *arguments[:: -1 if turned else 1])

    return rule


_OTHER_NAMES = {
    **{f"arc{name}": f"a{name}" for name in ("sin", "cos", "tan", "sinh")},
    **{f"{kind}_{name}": name for kind in ("logical", "bitwise") for name in ("and", "or")},
    **{"absolute": "fabs", "logical_not": "not", "invert": "not"},
}
_RULES: dict[str, Callable[..., Symbol]] = {
    **{name: _plain(name) for name in ("add", "subtract", "multiply", "negative")},
    **{name: _plain(name) for name in ("and", "or", "not")},
    **{name: _step(name) for name in ("less", "less_equal", "equal", "not_equal", "floor", "ceil")},
    "greater": _step("less", turned=True),
    "greater_equal": _step("less_equal", turned=True),
    "divide": _divide,
    "power": _power,
    "reciprocal": lambda tape, a: 1 / a,
    "square": lambda tape, a: a * a,
    "conjugate": lambda tape, a: a,
    "hypot": lambda tape, a, b: tape.applied("sqrt", a * a + b * b),
    "maximum": lambda tape, a, b: _extreme(tape, a, b, tape.applied("less", a, b)),
    "minimum": lambda tape, a, b: _extreme(tape, a, b, tape.applied("less", b, a)),
    "sign": lambda tape, a: tape.applied("where", a > 0, 1.0, tape.applied("where", a < 0, -1, a)),
    "isnan": lambda tape, a: tape.applied("not_equal", a, a),
    "isinf": lambda tape, a: tape.applied("equal", abs(a), np.inf),
    "isfinite": lambda tape, a: tape.applied("less", abs(a), np.inf),
}
