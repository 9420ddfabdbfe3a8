"""Values that carry their first and second derivatives through numpy formulas.

Only small things are differentiated this way: parameters, lineshape tables and one-dimensional
shapes. Each depends on a few parameters, so derivatives are kept sparse, by parameter index.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from operator import mul, neg
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from zemach.autodiff.tape import Symbol
from zemach.core.arrays import Numeric


class Jet(NDArrayOperatorsMixin):
    """A number or an array with its first and second derivatives, by parameter index.

    `second[i, j]` is stored for i <= j. A missing entry is zero.
    """

    __slots__ = ("first", "second", "value")

    def __init__(
        self, value: Numeric, first: dict[int, Numeric], second: dict[tuple[int, int], Numeric]
    ) -> None:
        self.value, self.first, self.second = value, first, second

    @classmethod
    def variable(cls, value: float, index: int) -> Jet:
        """Return the jet of the parameter with this index, whose only derivative is 1."""
        return cls(np.float64(value), {index: 1.0}, {})

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **options: Any) -> Any:
        if method != "__call__" or options:
            return NotImplemented
        name = ufunc.__name__
        if name in _STEPS:
            return ufunc(*map(value_of, args))
        if name in _SMOOTH:
            return chain(self, *_SMOOTH[name](self.value))
        return _RULES[name](*args) if name in _RULES else NotImplemented

    # The usual operators skip numpy's dispatch, which costs more than small jets' arithmetic.
    def __add__(self, other: Numeric) -> Jet:
        return _add(self, other)

    def __sub__(self, other: Numeric) -> Jet:
        return _add(self, -other)

    def __rsub__(self, other: Numeric) -> Jet:
        return _add(-self, other)

    def __neg__(self) -> Jet:
        return linear(neg, self)

    def __mul__(self, other: Numeric) -> Jet:
        return product(self, other)

    __radd__ = __iadd__ = __add__
    __rmul__ = __imul__ = __mul__
    __isub__ = __sub__
    __itruediv__ = NDArrayOperatorsMixin.__truediv__  # or it would ask for an update in place


def value_of(x: Numeric) -> Numeric:
    """Return a jet's value without its derivatives. Anything else is returned as it is."""
    return x.value if isinstance(x, Jet) else x


def as_jet(x: Numeric) -> Jet:
    """Return a number or an array as a jet without derivatives. A jet is returned as it is."""
    return x if isinstance(x, Jet) else Jet(x, {}, {})


def complex_of(real: Numeric, imag: Numeric) -> Numeric:
    """Return real + i imag. The usual case of two separate parameters takes a short cut."""
    if isinstance(real, Jet) and isinstance(imag, Jet) and not (real.second or imag.second):
        first = {i: 1j * d for i, d in imag.first.items()} | real.first
        if len(first) == len(real.first) + len(imag.first):
            return Jet(np.complex128(complex(real.value, imag.value)), first, {})
    return real + 1j * imag


def linear(function: Callable[[Numeric], Numeric], x: Numeric) -> Numeric:
    """Apply a map that is linear over the reals, such as a sum or a conjugation."""
    if not isinstance(x, Jet):
        return function(x)
    return Jet(
        function(x.value),
        {i: function(d) for i, d in x.first.items()},
        {ij: function(d) for ij, d in x.second.items()},
    )


def stacked(parts: Sequence[Numeric], shape: tuple[int, ...]) -> Numeric:
    """Return numbers, arrays or jets, each spread out to this shape, along a new first axis."""
    jets = list(map(as_jet, parts))

    def joined(entries: Sequence[Numeric]) -> Numeric:
        found = np.empty((len(entries), *shape), np.result_type(*entries))
        for index, entry in enumerate(entries):
            found[index] = entry
        return found

    first, second = (
        {key: joined([d.get(key, 0.0) for d in each]) for key in sorted(set().union(*each))}
        for each in ([jet.first for jet in jets], [jet.second for jet in jets])
    )
    value = joined([jet.value for jet in jets])
    return Jet(value, first, second) if first else value


def concatenated(parts: Sequence[Numeric]) -> Numeric:
    """Join arrays, or jets of arrays that have the same derivatives, along their first axis."""
    if not isinstance(parts[0], Jet):
        return np.concatenate(parts)
    return Jet(
        np.concatenate([part.value for part in parts]),
        {i: np.concatenate([part.first[i] for part in parts]) for i in parts[0].first},
        {ij: np.concatenate([part.second[ij] for part in parts]) for ij in parts[0].second},
    )


def chain(x: Jet, value: Numeric, slope: Numeric, curvature: Numeric) -> Jet:
    """Return the jet of f(x) by the chain rule, given f, f' and f'' at the value of x."""
    second = {ij: slope * d for ij, d in x.second.items()}
    for i, di in x.first.items():
        bent = curvature * di
        for j, dj in x.first.items():
            if i <= j:
                _add_to(second, (i, j), bent * dj)
    return Jet(value, {i: slope * d for i, d in x.first.items()}, second)


def chain2(x: Numeric, y: Numeric, value: Numeric, slopes: Any, curvatures: Any) -> Jet:
    """Return the jet of f(x, y), given f, (f_x, f_y) and (f_xx, f_xy, f_yy) at their values."""
    return chain_of((x, y), value, slopes, dict(zip(_PAIRS, curvatures, strict=True)))


def chain_of(arguments: Sequence[Numeric], value: Numeric, slopes: Any, curvatures: Any) -> Jet:
    """Return the jet of a function f of several arguments, given f and its derivatives.

    `slopes[a]` is that by argument a, and `curvatures[a, b]` that by a and b, for a <= b. Only
    those by arguments that are jets are needed.
    """
    first: dict[int, Numeric] = {}
    second: dict[tuple[int, int], Numeric] = {}
    jets = [(a, each) for a, each in enumerate(arguments) if isinstance(each, Jet)]
    for a, jet in jets:
        for ij, d in jet.second.items():
            _add_to(second, ij, _scaled(slopes[a], d))
        for i, di in jet.first.items():
            _add_to(first, i, _scaled(slopes[a], di))
            for b, other in jets:
                for j, dj in other.first.items():
                    if i <= j:
                        _add_to(second, (i, j), _scaled(curvatures[min(a, b), max(a, b)], di * dj))
    return Jet(value, first, second)


def _scaled(values: Numeric, factor: Numeric) -> Numeric:
    return values if isinstance(factor, float) and factor == 1 else values * factor


def where(condition: Numeric, a: Numeric, b: Numeric) -> Numeric:
    """Choose `a` where the condition holds and `b` elsewhere, as numpy does, but also for jets.

    A NaN on the side not taken reaches neither the value nor the derivatives.
    """
    if not isinstance(a, Jet) and not isinstance(b, Jet):
        chosen: Any = np.where(condition, a, b)
        return chosen if isinstance(chosen, Symbol) else chosen[()]
    a, b = as_jet(a), as_jet(b)

    def choose(left: dict[Any, Numeric], right: dict[Any, Numeric]) -> dict[Any, Numeric]:
        return {k: where(condition, left.get(k, 0.0), right.get(k, 0.0)) for k in left | right}

    value = where(condition, a.value, b.value)
    return Jet(value, choose(a.first, b.first), choose(a.second, b.second))


def branch(condition: Numeric, then: Callable[[], Numeric], otherwise: Numeric) -> Numeric:
    """Return `where(condition, then(), otherwise)`. If the condition is one number for all events,
    only the side that is taken is worked out."""
    each_event = condition.value is None if isinstance(condition, Symbol) else np.ndim(condition)
    if each_event:
        return where(condition, then(), otherwise)
    return then() if condition else otherwise


def erfc(x: Numeric) -> Numeric:
    """Return the complementary error function of a number, an array or a jet."""
    if isinstance(x, Jet):
        slope = -2 / math.sqrt(math.pi) * np.exp(-x.value * x.value)
        return chain(x, erfc(x.value), slope, -2 * x.value * slope)
    if isinstance(x, Symbol):
        return x.tape.applied("erfc", x)
    if isinstance(x, float):
        return np.float64(math.erfc(x))
    from scipy import special

    return special.erfc(x)


def bell(offset: Numeric, sigma: Numeric) -> Numeric:
    """Return exp(-offset² / 2σ²). It is in most fits, so its derivatives are written out."""
    inverse = 1 / value_of(sigma)
    z = value_of(offset) * inverse
    z2 = z * z
    value = np.exp(-0.5 * z2)
    if not isinstance(sigma, Jet):
        if not isinstance(offset, Jet):
            return value
        return chain(offset, value, -inverse * z * value, (inverse * inverse * value) * (z2 - 1))
    once, twice = inverse * value, inverse * inverse * value
    curvatures = ((z2 - 1) * twice, z * (2 - z2) * twice, z2 * (z2 - 3) * twice)
    return chain2(offset, sigma, value, (-z * once, z2 * once), curvatures)


def exprel(x: Numeric) -> Numeric:
    """Return (exp(x) - 1) / x. It is smooth through zero."""

    def series() -> Numeric:
        total = 1.0
        for order in range(11, 1, -1):
            total = 1 + x * total / order
        return total

    small = abs(value_of(x)) <= 0.05
    return branch(small, series, branch(np.logical_not(small), lambda: (np.exp(x) - 1) / x, 1.0))


def _add_to(entries: dict[Any, Numeric], key: Any, term: Numeric) -> None:
    entries[key] = entries[key] + term if key in entries else term


def _add(a: Numeric, b: Numeric) -> Jet:
    if not isinstance(b, Jet):
        return Jet(a.value + b, a.first, a.second)
    a = as_jet(a)
    first, second = dict(a.first), dict(a.second)
    for i, d in b.first.items():
        _add_to(first, i, d)
    for ij, d in b.second.items():
        _add_to(second, ij, d)
    return Jet(a.value + b.value, first, second)


def product(a: Numeric, b: Numeric, times: Callable[[Any, Any], Numeric] = mul) -> Numeric:
    """Return `times(a, b)`, with its derivatives by the product rule.

    `times` is any product that is linear in both factors, such as that of matrices.
    """
    if not isinstance(a, Jet):
        return linear(lambda d: times(a, d), b)
    if not isinstance(b, Jet):
        return linear(lambda d: times(d, b), a)
    first = {i: times(d, b.value) for i, d in a.first.items()}
    second = {ij: times(d, b.value) for ij, d in a.second.items()}
    for ij, d in b.second.items():
        _add_to(second, ij, times(a.value, d))
    for j, dj in b.first.items():
        _add_to(first, j, times(a.value, dj))
        for i, di in a.first.items():
            _add_to(second, (min(i, j), max(i, j)), times(2 * di if i == j else di, dj))
    return Jet(times(a.value, b.value), first, second)


def _anywhere(condition: Numeric) -> bool:
    """Tell whether a condition holds for some entry. On a tape it always may."""
    return isinstance(condition, Symbol) or bool(np.count_nonzero(condition))


def _power(base: Numeric, exponent: Numeric) -> Numeric:
    if isinstance(exponent, Jet):
        zero = value_of(base) == 0
        if not _anywhere(zero):
            return np.exp(exponent * np.log(base))
        # A power of zero stays as it is when the exponent moves, though log 0 is infinite.
        elsewhere = np.exp(exponent * np.log(where(zero, 1.0, base)))
        return where(zero, np.power(0.0, exponent.value), elsewhere)
    v, n = base.value, exponent
    # The exponents are guarded so that x**1 and x**0 stay finite at x = 0.
    slope = n * v ** np.where(n == 0, 0, n - 1)
    curvature = n * (n - 1) * v ** np.where(n * (n - 1) == 0, 0, n - 2)
    if not isinstance(n, Symbol) and np.ndim(n) == 0 and n >= 2:
        return chain(base, v**n, slope, curvature)
    return _steep_chain(base, v == 0, v**n, slope, curvature)


def _steep_chain(x: Jet, steep: Numeric, value: Numeric, slope: Numeric, curvature: Numeric) -> Jet:
    """Apply `chain` to an f whose derivatives may be infinite where `steep` is true.

    Where x is constant too, as max(x, 0) is below zero, the derivatives are 0, and not 0 × ∞.
    """
    if _anywhere(steep):
        for derivative in (*x.first.values(), *x.second.values()):
            steep = steep & (derivative == 0)
        slope, curvature = where(steep, 0.0, slope), where(steep, 0.0, curvature)
    return chain(x, value, slope, curvature)


def _exp(x: Jet) -> Jet:
    value = np.exp(x.value)
    found = chain(x, value, value, value)
    if isinstance(value, Symbol):  # A tape whose result is not finite hands over to numpy.
        return found
    # At x = -∞, as in exp(a log 0), the derivatives of x are not finite, and those of exp are 0.
    return where(zero, 0.0, found) if np.count_nonzero(zero := value == 0) else found


def _arctan2(y: Numeric, x: Numeric) -> Jet:
    angle = linear(np.imag, np.log(x + 1j * y))
    return Jet(np.arctan2(value_of(y), value_of(x)), angle.first, angle.second)


def _absolute(a: Jet) -> Jet:
    if np.iscomplexobj(a.value):
        return np.sqrt(linear(np.real, a * linear(np.conjugate, a)))
    return where(a.value < 0, -a, a)


def _reciprocal(v: Numeric) -> tuple[Numeric, ...]:
    inverse = 1 / v
    square = inverse * inverse
    return inverse, -square, 2 * square * inverse


def _sqrt(x: Jet) -> Jet:
    root = np.sqrt(x.value)
    return _steep_chain(x, root == 0, root, 0.5 / root, -0.25 / (root * x.value))


def _arcsin(x: Jet) -> Jet:
    rest = 1 - x.value * x.value
    return _steep_chain(x, rest == 0, np.arcsin(x.value), rest**-0.5, x.value * rest**-1.5)


_PAIRS = (0, 0), (0, 1), (1, 1)
_STEPS = {
    *("less", "less_equal", "greater", "greater_equal", "equal", "not_equal"),
    *("floor", "ceil", "floor_divide", "sign", "isnan", "isfinite"),
}
_SMOOTH: dict[str, Callable[[Numeric], tuple[Numeric, ...]]] = {
    "reciprocal": _reciprocal,
    "log": lambda v: (np.log(v), 1 / v, -1 / (v * v)),
    "log1p": lambda v: (np.log1p(v), 1 / (1 + v), -1 / (1 + v) ** 2),
    "expm1": lambda v: (np.expm1(v), np.exp(v), np.exp(v)),
    "sin": lambda v: (np.sin(v), np.cos(v), -np.sin(v)),
    "cos": lambda v: (np.cos(v), -np.sin(v), -np.cos(v)),
    "sinh": lambda v: (np.sinh(v), np.cosh(v), np.sinh(v)),
    "cosh": lambda v: (np.cosh(v), np.sinh(v), np.cosh(v)),
    "tanh": lambda v: (np.tanh(v), np.cosh(v) ** -2, -2 * np.tanh(v) * np.cosh(v) ** -2),
    "arcsinh": lambda v: (np.arcsinh(v), (1 + v * v) ** -0.5, -v * (1 + v * v) ** -1.5),
    "arctan": lambda v: (np.arctan(v), 1 / (1 + v * v), -2 * v / (1 + v * v) ** 2),
}
_RULES: dict[str, Callable[..., Numeric]] = {
    "add": _add,
    "subtract": lambda a, b: _add(a, -b),
    "negative": lambda a: linear(np.negative, a),
    "conjugate": lambda a: linear(np.conjugate, a),
    "multiply": product,
    "divide": lambda a, b: product(a, np.reciprocal(b) if isinstance(b, Jet) else 1 / b),
    "power": _power,
    "square": lambda a: a * a,
    "erf": lambda a: 1 - erfc(a),
    "erfc": erfc,
    "sqrt": _sqrt,
    "exp": _exp,
    "arcsin": _arcsin,
    "remainder": lambda a, b: a - (a // b) * b,
    "absolute": _absolute,
    "minimum": lambda a, b: where(value_of(b) < value_of(a), b, a),
    "maximum": lambda a, b: where(value_of(b) > value_of(a), b, a),
    "hypot": lambda a, b: np.sqrt(a * a + b * b),
    "arctan2": _arctan2,
    "arccos": lambda a: np.pi / 2 - np.arcsin(a),
    "tan": lambda a: np.sin(a) / np.cos(a),
    "log10": lambda a: np.log(a) / np.log(10),
}
