"""Carries jets and symbols through a user's numpy function, which then has exact derivatives.

The function gets `Operand`s. They allow only what works on each entry by itself. Anything else
raises an exception, so that no derivative is lost in silence.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from zemach.autodiff.jets import linear, value_of, where
from zemach.autodiff.tape import Symbol, UntraceableError
from zemach.core.arrays import Numeric


class Operand(NDArrayOperatorsMixin):
    """A number, an array, a symbol or a jet, which behaves as an array of numpy does."""

    __slots__ = ("content",)

    def __init__(self, content: Numeric) -> None:
        self.content = content

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **options: Any) -> Any:
        (target,) = options.pop("out", (None,))
        if method != "__call__" or options or ufunc.signature:
            raise UntraceableError(f"this use of '{ufunc.__name__}' has no derivatives")
        result = ufunc(*map(_content, args))
        if target is None or (isinstance(target, Operand) and not _per_event(target.content)):
            return Operand(result)  # As in numpy, `a += b` leaves a single number as it was.
        if not isinstance(target, Operand):
            raise UntraceableError("an array cannot hold derivatives")
        target.content = result
        return target

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        if function not in _FUNCTIONS or options:
            raise UntraceableError(f"'{function.__name__}' has no derivatives")
        return Operand(_FUNCTIONS[function](*map(_content, args)))

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        raise UntraceableError("an array cannot hold derivatives")

    def __bool__(self) -> bool:
        return bool(value_of(self.content))

    @property
    def real(self) -> Operand:
        return Operand(linear(np.real, self.content))

    @property
    def imag(self) -> Operand:
        return Operand(linear(np.imag, self.content))


def _content(x: Any) -> Numeric:
    return x.content if isinstance(x, Operand) else x


def _per_event(x: Numeric) -> bool:
    value = value_of(x)
    return value.value is None if isinstance(value, Symbol) else np.ndim(value) > 0


def _filled(like: Numeric, number: float) -> Numeric:
    """Return the number at each entry of `like`, whatever that entry is."""
    value = value_of(like)
    if isinstance(value, Symbol):
        return where(np.isnan(value), value, number)
    return np.full_like(value, number)


_FUNCTIONS: dict[Any, Callable[..., Numeric]] = {
    np.where: where,
    np.clip: lambda x, low, high: np.minimum(np.maximum(x, low), high),
    np.ones_like: lambda x: _filled(x, 1.0),
    np.zeros_like: lambda x: _filled(x, 0.0),
    np.real: lambda x: linear(np.real, x),
    np.imag: lambda x: linear(np.imag, x),
}


def followed(function: Callable[..., Any], arguments: Mapping[str, Numeric]) -> Numeric:
    """Return the function's result for arguments that may be jets or symbols.

    It raises `UntraceableError` if the function does something that those cannot follow.
    """
    try:
        with np.errstate(all="ignore"):
            result = function(**{name: Operand(each) for name, each in arguments.items()})
    except Exception as error:
        raise UntraceableError(str(error)) from None
    if not isinstance(result, Operand):
        raise UntraceableError("the result does not come from the arguments")
    return result.content
