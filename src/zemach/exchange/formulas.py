"""Formulas in the notation of the format: reading them, and writing them from numpy code."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from zemach.amplitudes.shared_work import SquaredMasses
from zemach.core.arrays import Array, Numeric
from zemach.core.errors import InputError
from zemach.expressions.parsing import parse

_OPERATORS = {"add": "+", "subtract": "-", "multiply": "*", "divide": "/", "power": "^"}
_PATTERNS = {"negative": "(-{})", "square": "({}^2)", "reciprocal": "(1 / {})"}
_PATTERNS |= {name: f"{name}({{}})" for name in ("sqrt", "exp", "log", "sin", "cos")}
_COMPARISONS = ("less", "less_equal", "greater", "greater_equal")


def read_formula(text: str) -> str:
    """Return a formula of the format as an expression of `s`, `m` and the imaginary unit `i`."""
    own = re.sub(
        r"(?<![\w.])(\d+\.?\d*(?:[eE][-+]?\d+)?)im?\b", r"(\1 * i)", text.replace("^", "**")
    )
    own = re.sub(r"\bm_\d+_sq\b|\bσ\d*(?!\w)", "s", re.sub(r"\bim\b", "i", own))
    # Roots and logarithms of negative numbers are complex in the format.
    own = re.sub(r"\b(sqrt|log)\(", r"\1(0 * i + ", re.sub(r"\bm_\d+\b", "m", own))
    if unknown := set(parse(own).names) - {"s", "m", "i", "pi"}:
        raise InputError(
            f"a formula may use only the resonance's own mass, and not '{min(unknown)}'."
        )
    return own


class InexpressibleError(Exception):
    """Raised where numpy code does what one formula cannot, such as to jump."""


class TracedText(NDArrayOperatorsMixin):
    """A formula that numpy's operations extend, with its values at some masses.

    The values decide each comparison that comes out the same at all of them.
    """

    def __init__(self, text: str, values: Array) -> None:
        self.text, self.values, self.size, self.shape = text, values, values.size, values.shape

    def reshape(self, *_: object) -> TracedText:
        """Return itself, as it has one axis."""
        return self

    def __array__(self, *_: object, **__: object) -> Array:
        raise InexpressibleError

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **options: Any) -> Any:
        name, values = ufunc.__name__, ufunc(*(getattr(each, "values", each) for each in args))
        if name in _COMPARISONS and values.all() == values.any():
            return values.all()
        if name in ("maximum", "minimum", "absolute"):
            for each in (*args, -args[0]):
                if (values == getattr(each, "values", each)).all():
                    return each
        if name in _OPERATORS:
            for own, other in (args, args[::-1]) if name in ("add", "multiply") else (args,):
                if not isinstance(other, TracedText) and other == (name not in ("add", "subtract")):
                    return own
            return TracedText(f"({_text(args[0])} {_OPERATORS[name]} {_text(args[1])})", values)
        if name in _PATTERNS:
            return TracedText(_PATTERNS[name].format(_text(args[0])), values)
        raise InexpressibleError

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        if function in (np.ravel, np.broadcast_to):
            return self
        if function is np.ones_like:
            return 1.0
        if function in (np.ndim, np.min):
            return function(self.values, **options)
        raise InexpressibleError


def _text(x: Numeric) -> str:
    if isinstance(x, TracedText):
        return x.text
    if np.ndim(x):
        raise InexpressibleError
    z = complex(x)
    if z.imag:
        return f"({z.real!r} + {z.imag!r} * i)" if z.real else f"({z.imag!r} * i)"
    return f"({z.real!r})" if z.real < 0 else repr(z.real)


def written_formula(
    shape: Callable[[SquaredMasses], Numeric], variable: str, s: Array
) -> str | None:
    """Return a function of s as text, or None if it is no single formula at these values."""
    traced: Any = TracedText(variable, s)
    try:
        with np.errstate(all="ignore"):
            return _text(shape(SquaredMasses(traced)))
    except (InexpressibleError, InputError, TypeError, AttributeError):
        return None
