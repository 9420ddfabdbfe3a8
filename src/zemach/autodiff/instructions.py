"""The operations of a tape as instructions in LLVM's language."""

from __future__ import annotations

import math
import struct
from collections.abc import Callable, Sequence

from zemach.autodiff.tape import FUNCTIONS

_ARITHMETIC = {"add": "fadd", "subtract": "fsub", "multiply": "fmul", "divide": "fdiv"}
_COMPARISONS = {"less": "olt", "less_equal": "ole", "equal": "oeq", "not_equal": "une"}
_INSTRUCTIONS = ("sqrt", "fabs", "floor", "ceil")
#: log 2 in two parts. The first has so few digits that its whole multiples are exact.
_LOG_2_HEAD = round(math.log(2) * 2**32) / 2**32
_LOG_2_REST = -4.2009150726810846e-11
#: Adding this rounds a number to a whole one, which is then in the lowest bits of the sum.
_ROUNDER = 1.5 * 2**52


def literal(x: float) -> str:
    """Return a number as LLVM writes it, with all its bits."""
    return f"0x{struct.unpack('Q', struct.pack('d', x))[0]:016X}"


class Writer:
    """Writes instructions on single numbers, or on vectors with one number in each lane."""

    def __init__(self, prefix: str, lanes: int, declared: dict[str, None]) -> None:
        self.lines: list[str] = []
        self._prefix, self.lanes, self._declared = prefix, lanes, declared
        self.real, self.truth, self.whole = (
            f"<{lanes} x {kind}>" if lanes > 1 else kind for kind in ("double", "i1", "i64")
        )

    def emit(self, text: str) -> str:
        """Add an instruction, and return the name of its result."""
        name = f"%{self._prefix}{len(self.lines)}"
        self.lines.append(f"{name} = {text}")
        return name

    def number(self, x: float) -> str:
        return f"splat (double {literal(x)})" if self.lanes > 1 else literal(x)

    def arithmetic(self, kind: str, a: str, b: str) -> str:
        # Single numbers are rounded as in numpy, so that a guard takes the branch of the trace.
        return self.emit(f"{kind} {'contract' if self.lanes > 1 else ''} {self.real} {a}, {b}")

    def compared(self, kind: str, a: str, b: str) -> str:
        return self.emit(f"fcmp {kind} {self.real} {a}, {b}")

    def chosen(self, condition: str, a: str, b: str) -> str:
        return self.emit(f"select {self.truth} {condition}, {self.real} {a}, {self.real} {b}")

    def call(self, result: str, function: str, *arguments: tuple[str, str]) -> str:
        """Call a function, given the type and the name of each argument."""
        types = ", ".join(kind for kind, _ in arguments)
        self._declared[f"declare {result.removeprefix('reassoc ')} @{function}({types})"] = None
        text = f"call {result} @{function}({', '.join(map(' '.join, arguments))})"
        if result != "void":
            return self.emit(text)
        self.lines.append(text)
        return ""

    def lane_sum(self, start: str, x: str, lanes: int) -> str:
        """Return a single number plus the sum of a vector's lanes."""
        function, vector = f"llvm.vector.reduce.fadd.v{lanes}f64", f"<{lanes} x double>"
        return self.call("reassoc double", function, ("double", start), (vector, x))

    def function(self, name: str, x: str) -> str:
        """Apply one of the tape's functions. Those that are rare go to C, a lane at a time."""
        if name in _INSTRUCTIONS:
            suffix = f"v{self.lanes}f64" if self.lanes > 1 else "f64"
            return self.call(self.real, f"llvm.{name}.{suffix}", (self.real, x))
        if self.lanes == 1:
            return self.call("double", name, ("double", x))
        if name in ("exp", "log"):
            return self._exp(x) if name == "exp" else self._log(x)
        found = "poison"
        for lane in range(self.lanes):
            one = self.emit(f"extractelement {self.real} {x}, i32 {lane}")
            one = self.call("double", name, ("double", one))
            found = self.emit(f"insertelement {self.real} {found}, double {one}, i32 {lane}")
        return found

    def _with(self, kind: str, x: str, constant: float) -> str:
        return self.arithmetic(kind, x, self.number(constant))

    def _with_bits(self, kind: str, bits: str, constant: int) -> str:
        return self.emit(f"{kind} {self.whole} {bits}, splat (i64 {constant})")

    def _bits(self, x: str) -> str:
        return self.emit(f"bitcast {self.real} {x} to {self.whole}")

    def _from_bits(self, bits: str) -> str:
        return self.emit(f"bitcast {self.whole} {bits} to {self.real}")

    def _series(self, x: str, coefficients: Sequence[float]) -> str:
        found = self.number(coefficients[-1])
        for coefficient in coefficients[-2::-1]:
            found = self._with("fadd", self.arithmetic("fmul", found, x), coefficient)
        return found

    def _exp(self, x: str) -> str:
        """Return 2ᵏ exp(x − k log 2), with the whole number k for which the series is shortest.

        It is 0 below 10⁻³⁰⁷, and infinite above 10³⁰⁷.
        """
        rounded = self._with("fadd", self._with("fmul", x, 1 / math.log(2)), _ROUNDER)
        k, rest = self._with("fsub", rounded, _ROUNDER), x
        for part in (_LOG_2_HEAD, _LOG_2_REST):
            rest = self.arithmetic("fsub", rest, self._with("fmul", k, part))
        power = self._with_bits("shl", self._with_bits("add", self._bits(rounded), 1023), 52)
        series = self._series(rest, [1 / math.factorial(n) for n in range(14)])
        found = self.arithmetic("fmul", series, self._from_bits(power))
        found = self.chosen(self.compared("olt", x, self.number(-708)), self.number(0), found)
        return self.chosen(self.compared("ogt", x, self.number(709)), self.number(math.inf), found)

    def _log(self, x: str) -> str:
        """Return k log 2 + 2 atanh((m − 1) / (m + 1)), for x = 2ᵏ m with m between √½ and √2.

        It is NaN for a positive x below 10⁻³⁰⁷, which has too few bits for this.
        """
        bits, lowest = self._bits(x), int(literal(math.sqrt(0.5)), 16)
        k = self._with_bits("ashr", self._with_bits("sub", bits, lowest), 52)
        m = self._from_bits(self.emit(f"sub {self.whole} {bits}, {self._with_bits('shl', k, 52)}"))
        k = self._from_bits(self._with_bits("add", k, int(literal(_ROUNDER), 16)))
        k = self._with("fsub", k, _ROUNDER)
        ratio = self.arithmetic("fdiv", self._with("fsub", m, 1), self._with("fadd", m, 1))
        square = self.arithmetic("fmul", ratio, ratio)
        series = self._series(square, [2 / (2 * n + 1) for n in range(11)])
        found = self.arithmetic(
            "fadd", self.arithmetic("fmul", ratio, series), self._with("fmul", k, math.log(2))
        )
        found = self.chosen(self.compared("olt", x, self.number(math.inf)), found, x)
        zero = self.compared("oeq", x, self.number(0))
        special = self.chosen(zero, self.number(-math.inf), self.number(math.nan))
        return self.chosen(self.compared("oge", x, self.number(2.0**-1022)), found, special)

    def operation(
        self, name: str, arguments: Sequence[int], get: Callable[[int, bool], str]
    ) -> str:
        """Write one operation of a tape. `get` gives an argument, as a truth or as a number."""
        if name in ("and", "or", "not"):
            a, b = (get(place, True) for place in (arguments[0], arguments[-1]))
            if name == "not":
                name, b = "xor", "splat (i1 true)" if self.lanes > 1 else "true"
            return self.emit(f"{name} {self.truth} {a}, {b}")
        if name == "where":
            condition, *options = arguments
            return self.chosen(get(condition, True), *(get(place, False) for place in options))
        numbers = [get(place, False) for place in arguments]
        if name in FUNCTIONS:
            return self.function(name, *numbers)
        if name in _COMPARISONS:
            return self.compared(_COMPARISONS[name], *numbers)
        if name == "negative":
            return self.emit(f"fneg {self.real} {numbers[0]}")
        return self.arithmetic(_ARITHMETIC[name], *numbers)

    def converted(self, x: str, to_truth: bool) -> str:
        """Turn a number into whether it is not zero, or a truth into 1 or 0."""
        if to_truth:
            return self.compared("une", x, self.number(0))
        return self.chosen(x, self.number(1), self.number(0))

    def at(self, base: str, offset: str | int, kind: str = "double") -> str:
        return self.emit(f"getelementptr {kind}, ptr {base}, i64 {offset}")

    def loaded(self, base: str, offset: str | int, kind: str = "double") -> str:
        return self.emit(f"load {kind}, ptr {self.at(base, offset, kind)}")

    def spread(self, x: str, kind: str, lanes: int) -> str:
        """Return a vector with this number in each lane."""
        vector = f"<{lanes} x {kind}>"
        first = self.emit(f"insertelement {vector} poison, {kind} {x}, i32 0")
        return self.emit(
            f"shufflevector {vector} {first}, {vector} poison, <{lanes} x i32> zeroinitializer"
        )
